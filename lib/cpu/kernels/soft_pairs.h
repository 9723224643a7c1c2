/* The pairs of the softening pass (soft/pass.h), with sources across the lanes. A law is the same from both
 * ends of a pair, so in soft/terms.h the target takes the place of the source. */
#ifndef FS_KERNELS_SOFT_PAIRS_H
#define FS_KERNELS_SOFT_PAIRS_H

#include "cpu/kernels/radial.h"
#include "soft/verdict.h"

#include "soft/terms.h"

enum { QUEUED_SQUARE = 3, QUEUED_MOMENT, QUEUED_COLUMNS = QUEUED_MOMENT + FS_QUADRUPOLE };
enum { QUEUED_VECTORS = 2048 / FS_VECTOR_BYTES, RADIALS_AT_ONCE = 16 };

/* Particles wait here, in a task's coordinates, until enough have gathered to be worth a sweep over the
 * targets. The spare vectors are for stores that overshoot. */
typedef struct {
  vec column[QUEUED_COLUMNS][QUEUED_VECTORS + 2];
  int count;
} particle_queue;

INLINE int columns_queued(bool full) { return full ? QUEUED_COLUMNS : QUEUED_MOMENT + FS_DIPOLE; }

INLINE void load_particles(const fs_soft *soft, const fs_soft_task *task, int32_t first, bool full,
                           vec column[QUEUED_COLUMNS]) {
  const fs_arrays *arrays = &soft->arrays;
  const double unit = task->inverse_side;
  vec length = splat((real)(soft->least_length * unit));
  if (soft->varied) length = larger(load_relative(arrays->softening.source + first, 0, unit), length);
  column[QUEUED_SQUARE] = length * length, column[QUEUED_MOMENT] = load_doubles(arrays->charge + first);
  UNROLLED for (int axis = 0; axis < 3; axis++) {
    column[axis] = load_relative(arrays->tree.source[axis] + first, task->origin[axis], unit);
    column[QUEUED_MOMENT + FS_DIPOLE + axis] = splat(0);
    if (full && arrays->dipole[0])
      column[QUEUED_MOMENT + FS_DIPOLE + axis] = load_relative(arrays->dipole[axis] + first, 0, unit);
  }
}

INLINE void queue_lanes(particle_queue *queue, const vec column[QUEUED_COLUMNS], bool full, lane_bits lanes) {
  UNROLLED for (int k = 0; k < columns_queued(full); k++) * from_slot(queue->column[k], queue->count) =
      gathered_lanes(column[k], lanes);
  queue->count += __builtin_popcount(lanes);
}

/* Fills the last vector with particles that do nothing, well outside the task's leaf. */
INLINE void pad_queue(particle_queue *queue) {
  UNROLLED for (int k = 0; k < QUEUED_COLUMNS; k++) * from_slot(queue->column[k], queue->count) =
      splat(k < QUEUED_SQUARE ? 1000 : (k == QUEUED_SQUARE));
}

INLINE soft_targets queued_places(const particle_queue *queue, int v) {
  return (soft_targets){{queue->column[0][v], queue->column[1][v], queue->column[2][v]},
                        queue->column[QUEUED_SQUARE][v]};
}

INLINE void add_from_lanes(soft_form form, const vec moment[FS_MOMENTS], const soft_radial *law,
                           vec sum[FS_SUMS]) {
  const vec to_target[3] = {-law->n[0], -law->n[1], -law->n[2]};
  add_source(sum, form.hessian, form.degree, moment, to_target, law->c, law->inverse, law->inverse);
}

/* Lists the vectors with a particle that the law may join to a target, and returns their count. */
INLINE int list_within_reach(const particle_queue *queue, int law, const soft_source *target, int listed[]) {
  int count = 0;
  for (int v = 0; v < whole_vectors(queue->count); v++) {
    const soft_targets from = queued_places(queue, v);
    const vec x[3] = {from.at[0] - target->at[0], from.at[1] - target->at[1], from.at[2] - target->at[2]};
    const vec square =
        (real)fs_square(fs_width(law)) * joined_square(law, from.square, splat(target->square));
    listed[count] = v;
    count += fs_is_endless(law) || bits_of(at_least(square, dot(x, x)));
  }
  return count;
}

/* Returns the vectors that it took. In several loops, more of the long chains through the roots are under way
 * at once. */
INLINE int add_queued(const particle_queue *queue, soft_form form, const soft_source *target,
                      vec sum[FS_SUMS]) {
  int listed[QUEUED_VECTORS + 1];
  const int count = list_within_reach(queue, form.law, target, listed);
  for (int first = 0; first < count; first += RADIALS_AT_ONCE) {
    const int some = FS_MIN(count - first, RADIALS_AT_ONCE);
    soft_radial law[RADIALS_AT_ONCE];
    soft_arguments arguments[RADIALS_AT_ONCE];
    for (int i = 0; i < some; i++) {
      const soft_targets from = queued_places(queue, listed[first + i]);
      measure_pair(form.law, target, &from, &law[i], &arguments[i]);
    }
    for (int i = 0; i < some; i++) apply_law(form, &arguments[i], &law[i]);
    for (int i = 0; i < some; i++) {
      vec moment[FS_MOMENTS] = {0};
      UNROLLED for (int k = QUEUED_MOMENT; k < columns_queued(form.degree); k++) moment[k - QUEUED_MOMENT] =
          queue->column[k][listed[first + i]];
      add_from_lanes(form, moment, &law[i], sum);
    }
  }
  return count;
}

#endif
