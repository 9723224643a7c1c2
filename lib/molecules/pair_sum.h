/* Runs a sum of pairs.h on a back end, in two halves so that the Coulomb sum can share its wait. */
#ifndef FS_MOLECULES_PAIR_SUM_H
#define FS_MOLECULES_PAIR_SUM_H

#include "molecules/shared.h"
#include "sum/engine.h"

/* One for each back end and law. It starts as all zeros, and must not move. */
typedef struct {
  fs_pair_sum job;   /* the caller sets its law, members and atoms */
  double per_length; /* the law's units in the caller's */
  double tolerance;
  bool strains;
  fs_mail_slot slot;
  fs_tally totals; /* as fs_finish_member has them */
  fs_buffer room;
  fs_shared_pairs shared; /* over ranks, where `job` has the members at home and their results */
} fs_short_sum;

/* `lattice` is in the caller's units. `name` is that of the cut-off, for messages. */
farsum_status fs_start_short_sum(fs_short_sum *sum, const fs_engine *engine, const fs_lattice *lattice,
                                 const char *name);

/* Waits, and repeats in double a sum for which float was too coarse. */
farsum_status fs_finish_short_sum(fs_short_sum *sum, const fs_engine *engine);

/* Likewise, whatever the estimate says. */
farsum_status fs_repeat_in_double(fs_short_sum *sum, const fs_engine *engine);

/* The first part of a start. Sets the grid's lattice, which `scale` takes to the law's unit, and finds the
 * bounds that fs_choose_neighbour_grid needs. Collective. */
farsum_status fs_survey_members(fs_pair_sum *job, const fs_engine *engine, const fs_lattice *lattice,
                                double scale, fs_tally *bounds, int64_t *on_all_ranks);

#endif
