/* The options that change which pairs are summed: the periodic cell, and the exclusions. */
#include "api/boundaries.h"

#include "exclusions/feature.h"

#include "api/arrays.h"
#include "api/plan.h"

static farsum_status set_cell(farsum_plan *plan, const double cell[9], const int periodic[3]) {
  fs_lattice lattice;
  FS_TRY(fs_make_lattice(&plan->context.error, cell, periodic, &lattice));
  double alike[10] = {lattice.periodic};
  for (int i = 0; i < 9; i++) alike[1 + i] = lattice.edge[i / 3][i % 3];
  FS_TRY(fs_require_alike(plan->context.ranks, "cell", alike, 10));
  bool same = lattice.periodic == plan->lattice.periodic;
  for (int i = 0; i < 9; i++) same &= lattice.edge[i / 3][i % 3] == plan->lattice.edge[i / 3][i % 3];
  if (!same) fs_discard_points(plan);
  plan->lattice = lattice;
  return FARSUM_OK;
}

farsum_status farsum_set_cell(farsum_plan *plan, const double cell[9], const int periodic[3]) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_joint_call(plan, &call, "farsum_set_cell", FS_FOR_OTHERS);
  return fs_end_call(&call, set_cell(plan, cell, periodic));
}

static farsum_status set_exclusions(farsum_plan *plan, int64_t count, const farsum_input *first,
                                    const farsum_input *second, const farsum_input *scales) {
  fs_error *error = &plan->context.error;
  fs_view indices[2], factors;
  FS_TRY(fs_check_count(error, "exclusions: count", count));
  FS_TRY(fs_view_indices(error, "exclusions: first", first, count, &indices[0]));
  FS_TRY(fs_view_indices(error, "exclusions: second", second, count, &indices[1]));
  FS_TRY(fs_view_input(error, "exclusions: scales", scales, scales ? count : 0, 1, &factors));
  if (indices[0].on_device || indices[1].on_device || factors.on_device)
    return fs_fail(error, FARSUM_ERROR_POINTER, "exclusions: the arrays must be on the host");
  fs_ranks *ranks = plan->context.ranks;
  FS_TRY(fs_count_over(ranks, &count));
  if (!count && !plan->excludes) return FARSUM_OK;
  FS_TRY(ranks ? fs_file_exclusions(&plan->spread.directory, ranks, indices, &factors)
               : fs_take_exclusions(&plan->exclusions, &plan->context.host, indices, &factors));
  plan->excludes = count > 0;
  fs_take_scaled_pairs(&plan->molecules.polar, (fs_checked_scales){0});
  fs_suit_exclusions(&plan->request, plan->excludes);
  fs_discard_points(plan);
  return FARSUM_OK;
}

farsum_status farsum_set_exclusions(farsum_plan *plan, int64_t count, const farsum_input *first,
                                    const farsum_input *second, const farsum_input *scales) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_joint_call(plan, &call, "farsum_set_exclusions", FS_FOR_OTHERS);
  return fs_end_call(&call, set_exclusions(plan, count, first, second, scales));
}

static farsum_status set_indices(farsum_plan *plan, int64_t count, const farsum_input *indices) {
  fs_error *error = &plan->context.error;
  fs_view view;
  if (!plan->context.ranks)
    return fs_fail(error, FARSUM_ERROR_SEQUENCE, "indices: the plan is not from farsum_mpi_plan_create");
  FS_TRY(fs_check_count(error, "n_sources", count));
  FS_TRY(fs_view_indices(error, "indices", indices, indices ? count : 0, &view));
  if (view.on_device) return fs_fail(error, FARSUM_ERROR_POINTER, "indices: the array must be on the host");
  fs_directory *directory = &plan->spread.directory;
  const int64_t version = directory->version;
  FS_TRY(fs_file_indices(directory, plan->context.ranks, &view));
  if (directory->version != version) fs_discard_points(plan);
  return FARSUM_OK;
}

farsum_status fs_set_indices(farsum_plan *plan, int64_t count, const farsum_input *indices) {
  fs_call call;
  fs_begin_joint_call(plan, &call, "farsum_mpi_set_indices", FS_FOR_OTHERS);
  return fs_end_call(&call, set_indices(plan, count, indices));
}
