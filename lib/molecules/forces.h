/* The step that puts each row's force together, and its field where only a part is wanted. */
#ifndef FS_MOLECULES_FORCES_H
#define FS_MOLECULES_FORCES_H

#include "sum/column_steps.h"

/* A sum of pairs.h, with the factors that bring it to the caller's units. */
typedef struct {
  const fs_result_double *result; /* null if there is none */
  double potential, gradient;
} fs_pair_results;

/* In the caller's units. */
typedef struct {
  fs_view charges, dipoles, active; /* any may be absent */
  fs_result_double *field;          /* [row]: if `has_whole`, it starts as the whole sum's */
  fs_hessian *hessian;              /* [row]; with dipoles */
  bool has_whole;
  fs_pair_results fast, lennard_jones;
  const int32_t *member; /* [atom]: of the latter, or negative */
  fs_result_double *force;
  int32_t *row; /* [row]: itself */
} fs_force_job;

FS_SHARED void fs_assemble_force(const fs_force_job *job, int64_t row) {
  const int64_t atom = job->active.component[0] ? fs_view_index(&job->active, row) : row;
  fs_result_double field = {{0, 0, 0}, 0}, force = field;
  if (job->has_whole) field = job->field[row];
  if (job->fast.result) {
    const fs_result_double fast = job->fast.result[atom];
    field.potential += job->fast.potential * fast.potential;
    FS_UNROLL for (int k = 0; k < 3; k++) field.gradient[k] += job->fast.gradient * fast.gradient[k];
    job->field[row] = field;
  }
  const double charge = job->charges.component[0] ? fs_view_read(&job->charges, atom, 0) : 0;
  const int32_t member = job->lennard_jones.result ? job->member[atom] : -1;
  FS_UNROLL for (int a = 0; a < 3; a++) {
    force.gradient[a] = -charge * field.gradient[a];
    for (int b = 0; job->dipoles.component[0] && b < 3; b++)
      force.gradient[a] -=
          job->hessian[row].entry[fs_hessian_entry(a, b)] * fs_view_read(&job->dipoles, atom, b);
    if (member >= 0)
      force.gradient[a] -= job->lennard_jones.gradient * job->lennard_jones.result[member].gradient[a];
  }
  job->force[row] = force, job->row[row] = (int32_t)row;
}

#endif
