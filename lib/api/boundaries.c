/* The options that change which pairs are summed: the periodic cell, and the exclusions. */
#include "api/arrays.h"
#include "api/plan.h"

static farsum_status set_cell(farsum_plan *plan, const double cell[9], const int periodic[3]) {
  fs_lattice lattice;
  FS_TRY(fs_make_lattice(&plan->context.error, cell, periodic, &lattice));
  bool same = lattice.periodic == plan->lattice.periodic;
  for (int i = 0; i < 9; i++) same &= lattice.edge[i / 3][i % 3] == plan->lattice.edge[i / 3][i % 3];
  if (!same) fs_discard_points(plan);
  plan->lattice = lattice;
  return FARSUM_OK;
}

farsum_status farsum_set_cell(farsum_plan *plan, const double cell[9], const int periodic[3]) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_call(plan, &call);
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
  if (!count && !plan->exclusions.count) return FARSUM_OK;
  FS_TRY(fs_take_exclusions(&plan->exclusions, &plan->context.host, indices, &factors));
  plan->request.excludes = count > 0;
  fs_discard_points(plan);
  return FARSUM_OK;
}

farsum_status farsum_set_exclusions(farsum_plan *plan, int64_t count, const farsum_input *first,
                                    const farsum_input *second, const farsum_input *scales) {
  fs_call call;
  if (!plan) return FARSUM_ERROR_NULL;
  fs_begin_call(plan, &call);
  return fs_end_call(&call, set_exclusions(plan, count, first, second, scales));
}
