/* The linked pairs of a listed target (soft/mesh/pairs.h), with sources across the lanes. */
#ifndef FS_KERNELS_LINKED_H
#define FS_KERNELS_LINKED_H

#include "cpu/kernels/soft_pairs.h"
#include "soft/mesh/pairs.h"

/* As find_difference, for the whole softened term. */
INLINE void find_whole_term(int law, const soft_source *one, const soft_targets *others, soft_radial *found) {
  vec x[3];
  UNROLLED for (int axis = 0; axis < 3; axis++) x[axis] = others->at[axis] - one->at[axis];
  const vec square = dot(x, x),
            width = joined_square(law, splat(one->square), others->square) * fs_square(fs_width(law));
  found->inverse = reciprocal_root(larger(square, (real)fs_is_endless(law) * square + width));
  const radial factors = radial_of(law, splat(1), square * found->inverse * found->inverse);
  UNROLLED for (int k = 0; k < 4; k++) found->c[k] = factors.f[k];
  UNROLLED for (int axis = 0; axis < 3; axis++) found->n[axis] = x[axis] * found->inverse;
}

INLINE void add_linked_sources(const fs_soft *soft, soft_form form, int32_t target, fs_linked_sources sources,
                               vec sum[FS_SUMS]) {
  const fs_arrays *arrays = &soft->arrays;
  const vec self = splat(arrays->tree.separate_targets ? FS_NO_SOURCE : target), zero = splat(0);
  soft_source one = {.square = fs_target_square(soft, target)};
  UNROLLED for (int axis = 0; axis < 3; axis++) one.at[axis] = arrays->tree.target[axis][target];
  for (int32_t first = sources.first; first < sources.end; first += LANES) {
    const vec place = (vec){EACH_LANE(COUNTED, 0)} + (double)first;
    const vec counts = if_less(place, splat(sources.end), (place - self) * (place - self), zero);
#define COLUMN_OR(column, otherwise) if_less(zero, counts, load_doubles((column) + first), otherwise)
    const vec length = soft->varied ? COLUMN_OR(arrays->softening.source, zero) : splat(soft->least_length);
    soft_targets others = {.square = length * length};
    vec moment[FS_MOMENTS] = {COLUMN_OR(arrays->charge, zero)};
    UNROLLED for (int axis = 0; axis < 3; axis++) {
      others.at[axis] = COLUMN_OR(arrays->tree.source[axis], splat(2 * fabs(one.at[axis]) + 1));
      if (form.degree && arrays->dipole[0]) moment[FS_DIPOLE + axis] = COLUMN_OR(arrays->dipole[axis], zero);
    }
    soft_radial law = {0};
    if (sources.far)
      find_difference(form, &one, &others, &law);
    else
      find_whole_term(form.law, &one, &others, &law);
    add_from_lanes(form, moment, &law, sum);
  }
}

INLINE void sum_linked_in_form(const fs_mesh *mesh, int64_t item, soft_form form) {
  const int32_t target = mesh->listed[item / mesh->parts];
  vec sum[FS_SUMS] = {0};
  for (int32_t cell = fs_linked_from(mesh, fs_leaf_around(&mesh->soft.arrays.tree, target)); cell > 0;
       cell = fs_linked_above(mesh, cell))
    for (int slot = (int)(item % mesh->parts); slot < FS_CELLS_AROUND; slot += mesh->parts)
      add_linked_sources(&mesh->soft, form, target, fs_linked_sources_at(mesh, cell, target, slot), sum);
  double total[FS_SUMS];
  UNROLLED for (int k = 0; k < FS_SUMS; k++) total[k] = lane_sum(sum[k]);
  mesh->of_part[item] = fs_field_of(total, 1);
}

INLINE void sum_linked_by_law(const fs_mesh *mesh, int64_t item, int law) {
  if (law != (int)mesh->soft.arrays.softening.kernel) return;
  if (fs_soft_is_full(&mesh->soft))
    sum_linked_in_form(mesh, item, (soft_form){law, true, 1});
  else
    sum_linked_in_form(mesh, item, (soft_form){law, false, 0});
}

#define SUM_LINKED_BY_LAW(NAME, name) sum_linked_by_law(mesh, item, FARSUM_##NAME);
static void fs_sum_linked_pairs(const fs_mesh *mesh, int64_t item) { FS_SOFTENING_LAWS(SUM_LINKED_BY_LAW) }

#endif
