/* The energy and the forces of permanent multipoles, induced dipoles and Kirkwood's solvent (model.h), from
 * several long-ranged sums and corrections between close pairs. Over MPI, all that takes the sum is
 * collective. */
#ifndef FS_POLAR_H
#define FS_POLAR_H

#include "molecules/polar/owners.h"
#include "molecules/polar/parameters.h"
#include "molecules/polar/steps.h"
#include "sum/engine.h"
#include "sum/higher.h"

/* One long-ranged sum, with the plan's exclusions and without its prefactor. All is in the back end's memory.
 */
typedef struct {
  const double *charge; /* or null */
  const fs_vector *dipole;
  fs_higher *higher;       /* or null */
  bool potential, hessian; /* are wanted, besides the gradient */
  fs_field *field;         /* [row] */
} fs_field_order;

/* The first two have room for all rows. The first is left for the caller's own use. */
enum { FS_OUTPUT_FIELD, FS_SPARE_FIELD, FS_BARE_FIELD, FS_REACTING_FIELD, FS_POLAR_FIELDS };
enum { FS_POLAR_VECTORS = 5 };

/* One evaluation. The caller sets the first part. */
typedef struct fs_polar_sum {
  fs_engine *engine;
  fs_polar_terms *terms;
  fs_polar_room *room;
  farsum_status (*sum_field)(const struct fs_polar_sum *sum, const fs_field_order *order);
  double tolerance, prefactor;
  int64_t rows, samples;
  int64_t exclusions_version; /* over ranks, it changes with the global indices too */
  int64_t move;               /* counts the plan's points while it refits; else 0 */

  fs_polar_model model;
  bool has_quadrupoles;
  fs_composing sources;
  fs_field *field[FS_POLAR_FIELDS];
  fs_third *third[2];                   /* for the caller's rows, and for the forces */
  fs_vector *vectors[FS_POLAR_VECTORS]; /* [atom], for one stage at a time */
  fs_vector *dipoles[FS_INDUCED_SETS];
  fs_close_sums *corrections; /* [atom]: the latest of the close pairs; null without any */
  fs_owner owner, solutes;    /* of the close pairs, and of the Born radii: where these two jobs run */
  fs_close_job close;
  fs_born_job born;
  double largest_born_radius;
  fs_totalling totals;
  fs_staging staging;

  double energy[FARSUM_TERMS];
  double measured_error; /* NaN without samples */
  int iterations;
} fs_polar_sum;

/* table.c. Points the model to its parameters. */
farsum_status fs_load_polar_table(fs_polar_sum *sum);

/* sum.c. Reads the atoms, and turns their moments into the laboratory's frame. */
farsum_status fs_begin_polar_sum(fs_polar_sum *sum, const fs_lattice *lattice, fs_atom_reading given);

/* The field of the moments and of any induced dipoles so far, with each degree times its factor. Null is
 * ones. */
farsum_status fs_sum_moments_field(fs_polar_sum *sum, const double factor[FS_DEGREES], bool hessian,
                                   fs_field *field);

/* Likewise the third derivatives. */
farsum_status fs_sum_thirds(fs_polar_sum *sum, const double factor[FS_DEGREES], fs_third *third);

/* neighbours.c. Prepares the close pairs, and finds the Born radii. */
farsum_status fs_find_neighbours(fs_polar_sum *sum);

/* Sets the lists of a job at the owner; or those of the verification's samples. Not collective. */
farsum_status fs_list_pairs(const fs_polar_sum *sum, bool sampled, fs_close_job *close);

/* Sets the corrections. `trial` is null for the other kinds. */
farsum_status fs_correct_close_pairs(fs_polar_sum *sum, fs_close_kind kind, const fs_vector *trial);

/* These run a step of close.h, and one of born.h, at so many places. */
#define FS_RUN_TEAMS(engine, step, job, places)                                                              \
  FS_RUN_STEP(engine, step, job, fs_items_for_teams(engine, places, FS_POLAR_TEAM))
#define FS_RUN_IN_TEAMS(engine, step, job, places)                                                           \
  FS_RUN_STEP(engine, step, job, fs_ceil_div(places, FS_POLAR_TEAM) * FS_POLAR_TEAM)

/* hierarchy.c. Over the model's first atoms; `half` is as in fs_hierarchy_job. The second gives the sites and
 * the nodes the model's Born radii. */
farsum_status fs_build_hierarchy(const fs_engine *engine, fs_buffer *room, const fs_polar_model *model,
                                 int32_t atoms, const fs_vector *half, fs_hierarchy *built);
farsum_status fs_note_born_radii(const fs_engine *engine, const fs_polar_model *model,
                                 const fs_hierarchy *all);

/* solvent.c. The second follows the first, and sets the energy's gradient through the radii. */
farsum_status fs_find_born_radii(fs_polar_sum *sum);
farsum_status fs_find_born_pulls(fs_polar_sum *sum, const double *response, fs_vector *pull);

/* verify.c. Repeats the close pairs' and the Born radii's sums at some atoms, leaving nothing out.
 * `squared_forces` are this rank's. */
farsum_status fs_verify_neighbours(fs_polar_sum *sum, double squared_forces);

/* induction.c. Follows fs_find_neighbours, and sets the induced dipoles and their energy. `guess` may be
 * absent. */
farsum_status fs_induce_dipoles(fs_polar_sum *sum, fs_view guess);

/* sum.c. Comes last, and sets the energies and the torques; and with `forces` those. */
farsum_status fs_total_polar_sum(fs_polar_sum *sum, bool forces);

#endif
