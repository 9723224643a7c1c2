/* A sum that is spread over ranks, as the driver sees it. state.h has the design. All calls are collective,
 * unless they say otherwise. */
#ifndef FS_SPREAD_H
#define FS_SPREAD_H

#include "mpi/state.h"
#include "periodic/stress.h"
#include "sum/feature.h"
#include "sum/port.h"

extern const fs_feature fs_mpi_feature;
extern const fs_port fs_mpi_port;

/* The caller's points, in its units. */
typedef struct {
  const fs_points *points;
  const fs_view *lengths; /* of the sources and of separate targets; an absent one gives the common length */
  double common_length;
} fs_points_at_home;

/* points.c. In place of a back end's `build` and `load_lengths`. Also sets the engine's counts and kin, which
 * is all that it does after a refit. */
farsum_status fs_spread_points(fs_engine *engine, const fs_request *request, fs_points_at_home given,
                               const fs_tree_spec *spec, const fs_softening *softening);

/* For a refit: the same sources go to the same slots, in the halo too, and `job` gets those. Their lengths
 * must be as they were, or else they are `unfit` on some rank. */
farsum_status fs_move_slots(const fs_engine *engine, fs_points_at_home given, fs_refitting *job, bool *unfit);

/* Writes the points, as they were given, to views in the back end's memory. */
farsum_status fs_return_points(const fs_engine *engine, int kind, const fs_view *positions,
                               const fs_view *lengths);

/* essential.c. Whether the halo serves such a sum. After a refit only new points can make another. Not
 * collective. */
bool fs_halo_suits(const fs_engine *engine, const fs_request *request);

/* stubs.c. The first follows M2M; the second gives the stubs their multipoles and summaries, and runs M2M
 * again. No other exchange may come between. */
farsum_status fs_post_multipoles(fs_engine *engine, int order);
farsum_status fs_receive_multipoles(fs_engine *engine, int order);

/* stand_ins.c. Not collective. */
farsum_status fs_charge_stand_ins(fs_engine *engine, bool charged);

/* direct.c. Adds what a direct sum over the tree lacks, at `count` listed places or else at all. */
farsum_status fs_add_stubs_directly(fs_engine *engine, const int32_t *listed, int32_t count);

/* kin.c. What exclusions add to the results, and to the stress, beyond what the back end knows of them. Not
 * collective. */
farsum_status fs_apply_far_pairs(fs_engine *engine, const fs_round *round, bool direct);
const fs_field *fs_far_changes(const fs_engine *engine); /* as in fs_far_pairs; null if there are none */
void fs_add_crossing_ends(const fs_engine *engine, const double centre[3], fs_tally *tally);

/* port.c. In a cell: brings the results of the latest sum home, and puts them and the images' positions in
 * the place of the job's arrays. */
farsum_status fs_describe_home(fs_engine *engine, fs_stress_job *job);

/* reference.c. The reference at this rank's targets, whose `self` is a place. The task has the kernel, the
 * cell and the low parts. */
farsum_status fs_solve_in_parts(fs_engine *engine, const fs_exact_task *task, int64_t count,
                                fs_exact exact[]);

/* The same for a sum whose back end has the particles as they were given. */
farsum_status fs_solve_at_home(fs_engine *engine, const fs_exact_task *task, int64_t count, fs_exact exact[]);

#endif
