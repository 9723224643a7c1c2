/* The meshes' error is measured by what finer ones change. Nothing else serves every law: it depends on the
 * law's smoothness, and on how far the charges' terms and their errors cancel. */
#ifndef FS_SOFT_CHANGE_H
#define FS_SOFT_CHANGE_H

#include "control/tuned.h"
#include "soft/mesh/mesh.h"
#include "sum/pairs.h"

FS_SHARED fs_field fs_field_in(const fs_fields *fields, int32_t target) {
  const fs_result_double own = fields->results[target];
  fs_field field = {own.potential, {own.gradient[0], own.gradient[1], own.gradient[2]}, {{0}}};
  if (fields->hessians) field.hessian = fields->hessians[target];
  return field;
}

FS_SHARED void fs_put_field(const fs_fields *fields, int32_t target, const fs_field *field) {
  const fs_result_double own = {{field->gradient[0], field->gradient[1], field->gradient[2]},
                                field->potential};
  fields->results[target] = own;
  if (fields->hessians) fields->hessians[target] = field->hessian;
}

/* Keeps a target's latest field, and returns how it differs from the one before. */
FS_SHARED fs_field fs_renew_field(const fs_fields *kept, int32_t target, fs_field latest) {
  const fs_field change = fs_add_fields(latest, fs_scale_field(fs_field_in(kept, target), -1));
  fs_put_field(kept, target, &latest);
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
         !mesh->soft.arrays.tree.separate_targets && mesh->stratum == FS_FINE_STRATUM;
}

/* Takes what the locals give a target. `full` is fs_soft_is_full. */
FS_SHARED void fs_take_mesh_field(const fs_mesh *mesh, int32_t target, fs_field latest, bool holds_self,
                                  bool full) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  latest = fs_scale_field(latest, mesh->sign);
  if (!mesh->first_turn) latest = fs_add_fields(latest, fs_field_in(&mesh->so_far, target));
  if (!mesh->last_turn) {
    fs_put_field(&mesh->so_far, target, &latest);
    return;
  }
  if (holds_self && !full)
    latest.potential -= arrays->charge[target] / (fs_core(arrays->softening.kernel) *
                                                  fs_pair_length(&arrays->softening, target, target));
  else if (holds_self)
    latest = fs_add_fields(latest, fs_scale_field(fs_softened_term(arrays, target, target, false), -1));
  if (mesh->use == FS_TO_KEEP) {
    fs_put_field(&mesh->kept[mesh->stratum], target, &latest);
    return;
  }
  const fs_field change = fs_renew_field(&mesh->kept[mesh->stratum], target, latest);
  fs_add_to_result(arrays, target, mesh->use == FS_TO_ADD ? latest : change);
  mesh->change[mesh->stratum][target] = fs_squares_of(arrays, false, &change);
}

FS_SHARED void fs_repeat_mesh_result(const fs_mesh *mesh, int64_t target) {
  for (int i = 0; i < mesh->strata && fs_is_taken(&mesh->soft.arrays, (int32_t)target); i++)
    fs_add_to_result(&mesh->soft.arrays, (int32_t)target, fs_field_in(&mesh->kept[i], (int32_t)target));
}

FS_SHARED fs_squares fs_change_at(const fs_mesh *mesh, int32_t target) {
  fs_squares sum = {{0, 0, 0}};
  for (int i = mesh->stratum; i < mesh->strata; i++) {
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) sum.of[k] += mesh->change[i][target].of[k];
  }
  return sum;
}

/* Below this, rounding may be a good part of the change. */
#define FS_FINEST_ABOVE_ROUNDING 1e-10

/* The change that is accepted, in tolerances. It is the coarser meshes' error, which a refinement divides by
 * at least this. Seams slow that down, and so do lengths between the species. */
FS_SHARED double fs_allowed_change(const fs_mesh *mesh) {
  return mesh->soft.endless && mesh->has_all_lengths && mesh->soft.tolerance > FS_FINEST_ABOVE_ROUNDING ? 6
                                                                                                        : 2;
}

/* The largest squared change of a target's outputs, as a share of what is allowed. */
FS_SHARED double fs_relative_change(const fs_mesh *mesh, int32_t target) {
  const fs_soft *soft = &mesh->soft;
  const fs_squares change = fs_change_at(mesh, target);
  const double allowed = fs_square(fs_allowed_change(mesh) * soft->tolerance);
  const fs_field field = fs_field_at(&soft->arrays, target);
  const fs_squares size = fs_squares_of(&soft->arrays, false, &field);
  fs_squares terms = {{0, 0, 0}};
  bool large = false; /* and so worth the search for a larger scale */
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) large |=
      change.of[k] > FS_CAUTION * allowed * size.of[k];
  if (large) terms = fs_nearby_terms(soft, fs_leaf_around(&soft->arrays.tree, target), target);
  const fs_squares inverse = fs_inverse_scales(soft, &field, terms);
  double most = 0;
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) {
    if (change.of[k] > 0) most = FS_MAX(most, inverse.of[k] * change.of[k] / allowed);
  }
  return most;
}

FS_SHARED bool fs_has_changed(const fs_mesh *mesh, int32_t target) {
  if (!fs_is_taken(&mesh->soft.arrays, target)) return false;
  const fs_squares change = fs_change_at(mesh, target);
  return change.of[FS_POTENTIAL] + change.of[FS_GRADIENT] + change.of[FS_HESSIAN] != 0;
}

/* The changes from which targets may get their pairs instead. The first is the most that one may have which
 * people watch. The last is for meshes that fail outright. */
enum { FS_LAST_CUT = 5 };

FS_SHARED double fs_change_at_cut(int cut) {
  return cut < FS_LAST_CUT ? fs_square(FS_WATCHED_LIMIT / FS_PART_SHARE) / fs_power(8, cut) : 1 / FS_CAUTION;
}

/* A tally's sums after that of the changes at each cut: the rows, and the logarithms of the changes that are
 * too large. Its first bound is the largest. */
enum { FS_CHANGED_ROWS = FS_LAST_CUT, FS_LOG_OF_EXCESS };

/* A target above a cut counts as at it, since others as bad will have changed less by chance. */
FS_SHARED void fs_sum_changes(const fs_mesh *mesh, int64_t target, fs_tally *tally) {
  if (!fs_has_changed(mesh, (int32_t)target)) return;
  const double relative = fs_relative_change(mesh, (int32_t)target);
  const int32_t copies = fs_copies_of(&mesh->soft.arrays, (int32_t)target);
  FS_UNROLL for (int cut = 0; cut < FS_LAST_CUT; cut++) tally->sum[cut] +=
      copies * FS_MIN(relative, fs_change_at_cut(cut));
  tally->sum[FS_CHANGED_ROWS] += copies;
  if (relative > 1) tally->sum[FS_LOG_OF_EXCESS] += copies * log(relative);
  fs_tally_most(tally, 0, relative);
}

#endif
