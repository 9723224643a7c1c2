/* The steps of conjugate gradients on (1 / alpha - T) x = E, preconditioned by the polarizabilities alpha. */
#ifndef FS_POLAR_ITERATION_H
#define FS_POLAR_ITERATION_H

#include "molecules/polar/close.h"

enum { FS_REMEMBERED = 4 };

typedef struct {
  fs_polar_model model;
  const fs_field *far;        /* of the permanent moments, or of the direction */
  const fs_close_sums *close; /* likewise */
  fs_vector *field[FS_INDUCED_SETS];
  int set;
  fs_vector *solution, *residual, *direction, *response;
  double step; /* along the direction; or the share of it that the next one keeps */

  /* The start is the guess, if it is present, or a combination of earlier solutions. */
  fs_view guess;
  const fs_vector *earlier[FS_REMEMBERED];
  double weight[FS_REMEMBERED];
} fs_iteration;

FS_SHARED void fs_take_inducing_fields(const fs_iteration *job, int64_t atom) {
  FS_UNROLL for (int k = 0; k < 3; k++) {
    job->field[FS_MEAN][atom].along[k] = -job->far[atom].gradient[k] - job->close[atom].gradient[k];
    job->field[FS_GAP][atom].along[k] = -job->close[atom].pull[k];
  }
}

/* From no dipoles, with the start as the first direction. */
FS_SHARED void fs_start_iteration(const fs_iteration *job, int64_t atom) {
  fs_vector start = {{0, 0, 0}};
  job->solution[atom] = job->response[atom] = start, job->residual[atom] = job->field[job->set][atom];
  FS_UNROLL for (int k = 0; k < 3; k++) {
    if (job->guess.component[0]) start.along[k] = fs_view_read(&job->guess, atom, k);
    FS_UNROLL for (int i = 0; i < FS_REMEMBERED; i++) if (job->earlier[i]) start.along[k] +=
        job->weight[i] * job->earlier[i][atom].along[k];
    if (job->model.polarizable[atom].polarizability == 0) start.along[k] = 0;
  }
  job->direction[atom] = start;
}

/* The sums are the direction's products with its response, and with the residual. */
FS_SHARED void fs_find_response(const fs_iteration *job, int64_t atom, fs_tally *tally) {
  const double polarizability = job->model.polarizable[atom].polarizability,
               *direction = job->direction[atom].along;
  double *response = job->response[atom].along;
  FS_UNROLL for (int k = 0; k < 3; k++) response[k] =
      polarizability > 0
          ? direction[k] / polarizability + fs_far_factor(&job->model, 1, 1) * job->far[atom].gradient[k] +
                job->close[atom].gradient[k]
          : 0;
  tally->sum[0] += fs_dot(direction, response), tally->sum[1] += fs_dot(direction, job->residual[atom].along);
}

/* With z the residual times the polarizability: the sums of its products with the residual and with itself;
 * that of the squares of the solution plus z; and twice the energy that this would gain. */
enum { FS_RESIDUAL_ENERGY, FS_RESIDUAL_SQUARES, FS_SOLUTION_SQUARES, FS_TWICE_THE_GAIN };

FS_SHARED void fs_advance_solution(const fs_iteration *job, int64_t atom, fs_tally *tally) {
  const double polarizability = job->model.polarizable[atom].polarizability;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const double x = job->solution[atom].along[k] += job->step * job->direction[atom].along[k];
    const double r = job->residual[atom].along[k] -= job->step * job->response[atom].along[k],
                 z = polarizability * r;
    tally->sum[FS_RESIDUAL_ENERGY] += z * r, tally->sum[FS_RESIDUAL_SQUARES] += z * z;
    tally->sum[FS_SOLUTION_SQUARES] += fs_square(x + z);
    tally->sum[FS_TWICE_THE_GAIN] += x * (job->field[job->set][atom].along[k] + r) + z * r;
  }
}

FS_SHARED void fs_turn_direction(const fs_iteration *job, int64_t atom) {
  FS_UNROLL for (int k = 0; k < 3; k++) job->direction[atom].along[k] =
      job->model.polarizable[atom].polarizability * job->residual[atom].along[k] +
      job->step * job->direction[atom].along[k];
}

/* The last residual's own dipoles cost no sum. They are all of a direct polarization. */
FS_SHARED void fs_finish_iteration(const fs_iteration *job, int64_t atom) {
  FS_UNROLL for (int k = 0; k < 3; k++) job->solution[atom].along[k] +=
      job->model.polarizable[atom].polarizability * job->residual[atom].along[k];
}

/* From the solution to the direction. */
FS_SHARED void fs_copy_dipole(const fs_iteration *job, int64_t atom) {
  job->direction[atom] = job->solution[atom];
}

#endif
