/* The meshes' error is measured by what finer ones change. Nothing else serves every law: it depends on the
 * law's smoothness, and on how far the charges' terms and their errors cancel. */
#ifndef FS_SOFT_CHANGE_H
#define FS_SOFT_CHANGE_H

#include "control/tuned.h"
#include "soft/mesh/mesh.h"
#include "sum/pairs.h"

FS_SHARED fs_field fs_kept_field(const fs_mesh *mesh, int32_t target) {
  const fs_result_double kept = mesh->kept[target];
  fs_field field = {kept.potential, {kept.gradient[0], kept.gradient[1], kept.gradient[2]}, {{0}}};
  if (mesh->soft.arrays.hessians) field.hessian = mesh->kept_hessians[target];
  return field;
}

/* Keeps a target's latest field, and returns how it differs from the one before. */
FS_SHARED fs_field fs_keep_field(const fs_mesh *mesh, int32_t target, fs_field latest, bool is_first) {
  const fs_field change =
      is_first ? latest : fs_add_fields(latest, fs_scale_field(fs_kept_field(mesh, target), -1));
  const fs_result_double kept = {{latest.gradient[0], latest.gradient[1], latest.gradient[2]},
                                 latest.potential};
  mesh->kept[target] = kept;
  if (mesh->soft.arrays.hessians) mesh->kept_hessians[target] = latest.hessian;
  return change;
}

FS_SHARED fs_field fs_softened_term(const fs_arrays *arrays, int32_t target, int32_t source, bool far) {
  const fs_image image = fs_image_at(&arrays->tree, target, source);
  const double square = fs_dot(image.apart, image.apart);
  double dipole[3];
  FS_UNROLL for (int axis = 0; axis < 3; axis++) dipole[axis] =
      arrays->dipole[0] ? arrays->dipole[axis][source] : 0;
  const fs_radial law =
      fs_radial_at(arrays->softening.kernel, square, fs_pair_length(&arrays->softening, target, source));
  const fs_field term = fs_source_field(law, image.apart, arrays->charge[source], dipole);
  if (!far) return term;
  const fs_field newton =
      fs_source_field(fs_newton_radial(fs_inverse_sqrt(square)), image.apart, arrays->charge[source], dipole);
  return fs_add_fields(term, fs_scale_field(newton, -1));
}

/* Whether the locals of a holder have the terms of its targets on themselves. */
FS_SHARED bool fs_holds_self(const fs_mesh *mesh, int32_t cell) {
  return mesh->linked[cell >> 3] && fs_level_of(mesh, cell >> 3)->touching &&
         !mesh->soft.arrays.tree.separate_targets;
}

/* Takes what the locals give a target. `full` is fs_soft_is_full. */
FS_SHARED void fs_take_mesh_field(const fs_mesh *mesh, int32_t target, fs_field latest, bool holds_self,
                                  bool full) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  if (holds_self && !full) /* every law is 1 / length at no distance */
    latest.potential -= arrays->charge[target] / fs_pair_length(&arrays->softening, target, target);
  else if (holds_self)
    latest = fs_add_fields(latest, fs_scale_field(fs_softened_term(arrays, target, target, false), -1));
  if (mesh->use == FS_TO_ADD_UNCHECKED) {
    fs_add_to_result(arrays, target, latest);
    return;
  }
  const fs_field change = fs_keep_field(mesh, target, latest, mesh->use == FS_TO_COMPARE);
  if (mesh->use == FS_TO_COMPARE) return;
  fs_add_to_result(arrays, target, mesh->use == FS_TO_ADD ? latest : change);
  mesh->change[target] = fs_squares_of(arrays, false, &change);
}

FS_SHARED void fs_repeat_mesh_result(const fs_mesh *mesh, int64_t target) {
  if (fs_is_taken(&mesh->soft.arrays, (int32_t)target))
    fs_add_to_result(&mesh->soft.arrays, (int32_t)target, fs_kept_field(mesh, (int32_t)target));
}

/* Below this, rounding may be a good part of the change. */
#define FS_FINEST_ABOVE_ROUNDING 1e-10

/* The change that is accepted, in tolerances. It is the coarser meshes' error, which a refinement divides by
 * at least this. Seams slow that down, and so do lengths between the species. */
FS_SHARED double fs_allowed_change(const fs_mesh *mesh) {
  return mesh->soft.endless && mesh->has_all_lengths && mesh->soft.tolerance > FS_FINEST_ABOVE_ROUNDING ? 6
                                                                                                        : 2;
}

/* The squared changes of a target's outputs, as shares of what is allowed. */
FS_SHARED fs_squares fs_relative_change(const fs_mesh *mesh, int32_t target) {
  const fs_soft *soft = &mesh->soft;
  const fs_squares change = mesh->change[target];
  const double allowed = fs_square(fs_allowed_change(mesh) * soft->tolerance);
  const fs_field field = fs_field_at(&soft->arrays, target);
  const fs_squares size = fs_squares_of(&soft->arrays, false, &field);
  fs_squares terms = {{0, 0, 0}};
  bool large = false; /* and so worth the search for a larger scale */
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) large |=
      change.of[k] > FS_CAUTION * allowed * size.of[k];
  if (large) terms = fs_nearby_terms(soft, fs_leaf_around(&soft->arrays.tree, target), target);
  fs_squares relative = fs_inverse_scales(soft, &field, terms);
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) relative.of[k] =
      change.of[k] == 0 ? 0 : relative.of[k] * change.of[k] / allowed;
  return relative;
}

FS_SHARED bool fs_has_changed(const fs_mesh *mesh, int32_t target) {
  const double *change = mesh->change[target].of;
  return fs_is_taken(&mesh->soft.arrays, target) &&
         change[FS_POTENTIAL] + change[FS_GRADIENT] + change[FS_HESSIAN] != 0;
}

enum { FS_CHANGED_ROWS = FS_DERIVATIVES }; /* a tally's sum, after those of the changes */

FS_SHARED void fs_sum_changes(const fs_mesh *mesh, int64_t target, fs_tally *tally) {
  if (!fs_has_changed(mesh, (int32_t)target)) return;
  const fs_squares relative = fs_relative_change(mesh, (int32_t)target);
  const int32_t copies = fs_copies_of(&mesh->soft.arrays, (int32_t)target);
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) tally->sum[k] += copies * relative.of[k];
  tally->sum[FS_CHANGED_ROWS] += copies;
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) fs_tally_bounds(tally, 0, relative.of[k]);
}

/* Adds a member's share of all that the meshes of a cell's level should give a target in it. */
FS_SHARED void fs_add_linked_cells(const fs_mesh *mesh, int32_t cell, int32_t target, fs_field *sum) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const double squared_reach = fs_square(mesh->soft.reach * arrays->softening.longest);
  for (int slot = 0; slot < 8 * FS_NEIGHBOURS; slot++) {
    const int32_t group = fs_linked_group(mesh, cell >> 3, slot / 8), from = 8 * group + slot % 8;
    const bool far = fs_offset_is_far(fs_stencil_offset(cell & 7, slot / 8, slot % 8));
    if (!group || !(far ? fs_squared_gap_to(&arrays->tree, target, from) < squared_reach
                        : fs_level_of(mesh, group)->touching))
      continue;
    const fs_cell ranges = arrays->tree.cell[from];
    for (int32_t source = ranges.first_source + fs_team_member(FS_WIDE_TEAM);
         source < ranges.first_source + ranges.sources; source += FS_WIDE_TEAM)
      if (source != target || arrays->tree.separate_targets)
        *sum = fs_add_fields(*sum, fs_softened_term(arrays, target, source, far));
  }
}

/* The last resort, for the targets at which the finest meshes still changed too much. */
FS_SHARED void fs_replace_mesh_result(const fs_mesh *mesh, int64_t item) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const int32_t target = (int32_t)item;
  if (!fs_has_changed(mesh, target)) return;
  const fs_squares relative = fs_relative_change(mesh, target), none = {{0, 0, 0}};
  /* Among so many that fail, some would pass by chance. */
  if (FS_CAUTION * (relative.of[FS_POTENTIAL] + relative.of[FS_GRADIENT] + relative.of[FS_HESSIAN]) <= 1)
    return;
  fs_field sum = fs_no_field();
  for (int32_t cell = fs_leaf_around(tree, target); cell > 0; cell = tree->group[cell >> 3].parent)
    fs_add_linked_cells(mesh, cell, target, &sum);
  fs_team_add(FS_WIDE_TEAM, &sum.potential, 1);
  fs_team_add(FS_WIDE_TEAM, sum.gradient, 3);
  fs_team_add(FS_WIDE_TEAM, sum.hessian.entry, 6);
  if (fs_team_member(FS_WIDE_TEAM)) return;
  fs_add_to_result(&mesh->soft.arrays, target, fs_keep_field(mesh, target, sum, false));
  mesh->change[target] = none;
}

#endif
