/* The meshes' error is measured by what finer ones change. Nothing else serves every law: it depends on the
 * law's smoothness, and on how far the charges' terms and their errors cancel. */
#ifndef FS_SOFT_CHANGE_H
#define FS_SOFT_CHANGE_H

#include "soft/mesh/mesh.h"
#include "sum/pairs.h"

FS_SHARED void fs_clear_mesh_result(const fs_mesh *mesh, int64_t target) {
  const fs_mesh_result none = {{{0, 0, 0}, 0}, {{0, 0, 0}, 0}, {0, 0}};
  mesh->result[target] = none;
}

FS_SHARED fs_field fs_mesh_field(const fs_result_double *result) {
  const fs_field field = {
      result->potential, {result->gradient[0], result->gradient[1], result->gradient[2]}, {{0}}};
  return field;
}

FS_SHARED void fs_take_mesh_result(const fs_mesh *mesh, int64_t target) {
  fs_mesh_result *result = &mesh->result[target];
  const fs_field latest = fs_mesh_field(&result->latest),
                 change = fs_add_fields(latest, fs_scale_field(fs_mesh_field(&result->kept), -1));
  if (mesh->use != FS_TO_COMPARE)
    fs_add_to_result(&mesh->soft.arrays, (int32_t)target, mesh->use == FS_TO_ADD ? latest : change);
  const fs_mesh_result next = {{{0, 0, 0}, 0},
                               result->latest,
                               {fs_square(change.potential), fs_dot(change.gradient, change.gradient)}};
  *result = next;
}

FS_SHARED void fs_repeat_mesh_result(const fs_mesh *mesh, int64_t target) {
  fs_add_to_result(&mesh->soft.arrays, (int32_t)target, fs_mesh_field(&mesh->result[target].kept));
}

/* The squared changes of a target's potential and gradient, in tolerances of their scales. */
FS_SHARED fs_squares fs_relative_change(const fs_mesh *mesh, int32_t target) {
  const fs_soft *soft = &mesh->soft;
  const double *change = mesh->result[target].change, allowed = fs_square(soft->tolerance);
  const fs_field field = fs_field_at(&soft->arrays, target);
  fs_squares terms = {{0, 0, 0}};
  if (change[FS_POTENTIAL] > allowed * fs_square(field.potential) ||
      change[FS_GRADIENT] > allowed * fs_dot(field.gradient, field.gradient))
    terms = fs_nearby_terms(soft, fs_leaf_around(&soft->arrays.tree, target), target);
  fs_squares relative = fs_inverse_scales(soft, &field, terms);
  FS_UNROLL for (int k = 0; k < FS_HESSIAN; k++) relative.of[k] =
      change[k] == 0 ? 0 : relative.of[k] * change[k] / allowed;
  return relative;
}

enum { FS_CHANGED_ROWS = FS_HESSIAN }; /* a tally's sum, after those of the changes */

FS_SHARED void fs_sum_changes(const fs_mesh *mesh, int64_t target, fs_tally *tally) {
  const double *change = mesh->result[target].change;
  if (change[FS_POTENTIAL] == 0 && change[FS_GRADIENT] == 0) return;
  const fs_squares relative = fs_relative_change(mesh, (int32_t)target);
  const int32_t copies = fs_copies_of(&mesh->soft.arrays, (int32_t)target);
  FS_UNROLL for (int k = 0; k < FS_HESSIAN; k++) tally->sum[k] += copies * relative.of[k];
  tally->sum[FS_CHANGED_ROWS] += copies;
}

/* Adds a member's share of a cell's terms at a target; if they are `far`, less what expansions gave. */
FS_SHARED void fs_add_linked_cell(const fs_arrays *arrays, int32_t target, fs_cell from, bool far,
                                  fs_result_double *sum) {
  const double no_dipole[3] = {0, 0, 0};
  for (int32_t i = fs_team_member(FS_WIDE_TEAM); i < from.sources; i += FS_WIDE_TEAM) {
    const int32_t source = from.first_source + i;
    if (source == target && !arrays->tree.separate_targets) continue;
    const fs_image image = fs_image_at(&arrays->tree, target, source);
    const fs_radial law = fs_radial_at(arrays->softening.kernel, fs_dot(image.apart, image.apart),
                                       fs_pair_length(&arrays->softening, target, source));
    fs_field term = fs_source_field(law, image.apart, arrays->charge[source], no_dipole);
    if (far) term = fs_add_fields(term, fs_charge_field(image.apart, -arrays->charge[source]));
    sum->potential += term.potential;
    FS_UNROLL for (int axis = 0; axis < 3; axis++) sum->gradient[axis] += term.gradient[axis];
  }
}

/* The same for all that the meshes of a cell's level should give a target in it. */
FS_SHARED void fs_add_linked_cells(const fs_mesh *mesh, int32_t cell, int32_t target, fs_result_double *sum) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const bool touching = mesh->level.touching && arrays->tree.group[cell >> 3].level == mesh->level.number;
  const double squared_reach = fs_square(mesh->soft.reach * arrays->softening.longest);
  for (int slot = 0; slot < 8 * FS_NEIGHBOURS; slot++) {
    const int32_t group = fs_linked_group(mesh, cell >> 3, slot / 8), from = 8 * group + slot % 8;
    const bool far = fs_offset_is_far(fs_stencil_offset(cell & 7, slot / 8, slot % 8));
    if (group && (far ? fs_squared_gap_to(&arrays->tree, target, from) < squared_reach : touching))
      fs_add_linked_cell(arrays, target, arrays->tree.cell[from], far, sum);
  }
}

/* The last resort, for the targets at which the finest meshes still changed too much. The level is the finest
 * with links. */
FS_SHARED void fs_replace_mesh_result(const fs_mesh *mesh, int64_t item) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const int32_t target = (int32_t)item;
  const fs_squares relative = fs_relative_change(mesh, target);
  if (relative.of[FS_POTENTIAL] <= 1 && relative.of[FS_GRADIENT] <= 1) return;
  fs_result_double sum = {{0, 0, 0}, 0};
  for (int32_t cell = fs_leaf_around(tree, target); cell > 0; cell = tree->group[cell >> 3].parent)
    fs_add_linked_cells(mesh, cell, target, &sum);
  fs_team_add(FS_WIDE_TEAM, &sum.potential, 1);
  fs_team_add(FS_WIDE_TEAM, sum.gradient, 3);
  if (fs_team_member(FS_WIDE_TEAM)) return;
  fs_add_to_result(
      &mesh->soft.arrays, target,
      fs_add_fields(fs_mesh_field(&sum), fs_scale_field(fs_mesh_field(&mesh->result[target].kept), -1)));
  const fs_mesh_result exact = {{{0, 0, 0}, 0}, sum, {0, 0}};
  mesh->result[target] = exact;
}

#endif
