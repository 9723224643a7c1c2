// The CUDA back end's table, and its choice of tree builder.
#include "state.cuh"

namespace {

fs_tuning tuning(double digits, bool single) {
  const double occupancy = single ? 20 + 8 * fmax(digits - 3, 0) : 32 * pow(1.3, digits - 6);
  const double term_cost = single ? 1.5 : 0.8;
  return {occupancy, int32_t((single ? 2.4 : 2.2) * occupancy), term_cost,
          int32_t(single ? 14000 + 2000 * digits : 5500 * digits)};
}

fs_double_rate rate_doubles(int device) {
  const double float_lanes = 128, clock = 1.7e9, steps_of_a_pair = 18; // of a usual multiprocessor
  int ratio = 0, multiprocessors = 0;
  if ((device < 0 && cudaGetDevice(&device)) ||
      cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, device) ||
      cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device) || ratio < 1) {
    (void)cudaGetLastError();
    return {1, INFINITY};
  }
  return {fmax(ratio / 2.0, 1), multiprocessors * float_lanes / ratio * clock / steps_of_a_pair};
}

farsum_status survey(void *state, const fs_points *points, fs_extent *extent) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_view *const views[2] = {&gpu->points.sources, &gpu->points.targets};
  gpu->points = *points;
  if (!gpu->context->host_tree) {
    for (int i = 0; i < 2; i++) FS_TRY(fs_view_to_device(gpu, views[i], &gpu->staged[i]));
    return extent ? fs_device_survey(&gpu->device, &gpu->points, extent) : FARSUM_OK;
  }
  const int64_t moved[2] = {views[0]->on_device ? views[0]->count : 0,
                            views[1]->on_device ? views[1]->count : 0};
  FS_TRY(fs_reserve(&gpu->host, &gpu->host_copy, 3 * (moved[0] + moved[1]) * sizeof(double)));
  for (int i = 0; i < 2; i++)
    FS_TRY(
        fs_view_to_host(gpu, views[i], &gpu->staged[0], fs_data<double>(gpu->host_copy) + 3 * i * moved[0]));
  if (extent) *extent = fs_survey_points(&gpu->points, gpu->context->threads);
  return FARSUM_OK;
}

farsum_status build(void *state, const fs_points *, const fs_tree_spec *spec, const fs_tree_shape **shape) {
  fs_gpu *gpu = fs_gpu_of(state);
  if (gpu->context->host_tree) {
    FS_TRY(fs_build_tree(&gpu->host_built, &gpu->points, spec, &gpu->host, &gpu->host_scratch,
                         gpu->context->threads));
    FS_TRY(fs_device_upload(&gpu->device, &gpu->built, &gpu->host_built));
  } else {
    FS_TRY(fs_device_build(&gpu->device, &gpu->built, &gpu->points, spec));
  }
  gpu->treecode = spec->treecode;
  gpu->softening = {};
  gpu->rows = {gpu->built.tree.targets, gpu->built.tree.target_rank, nullptr};
  gpu->has_all_tasks = false;
  *shape = &gpu->built.shape;
  if (spec->confined) return FARSUM_OK;
  FS_TRY(fs_cut_tasks(gpu)); // now, so that a sum need not wait for their count
  gpu->has_all_tasks = true;
  return FARSUM_OK;
}

farsum_status begin(void *state, fs_form form, const fs_view *active) {
  fs_gpu *gpu = fs_gpu_of(state);
  fs_arena *arena = &gpu->device.arena;
  const fs_tree &tree = gpu->built.tree;
  FS_TRY(
      fs_reserve(arena, &gpu->strengths, (form.vectors + 3 * form.dipoles) * sizeof(double) * tree.sources));
  if (form.hessian) FS_TRY(fs_reserve(arena, &gpu->hessians, tree.targets * sizeof(fs_hessian)));
  gpu->form = form;
  gpu->vector = 0;
  gpu->of_all[false] = gpu->of_all[true] = false;
  return fs_take_rows(gpu, active);
}

void select_vector(void *state, int vector) {
  fs_gpu *gpu = fs_gpu_of(state);
  gpu->vector = vector;
  if (gpu->of_all[false] || gpu->of_all[true]) gpu->single_results = gpu->of_all[true];
}

farsum_status arrays(void *state, size_t bytes, fs_arrays *arrays, void **memory) {
  fs_gpu *gpu = fs_gpu_of(state);
  FS_TRY(fs_reserve(&gpu->device.arena, &gpu->model, bytes));
  *memory = gpu->model.data;
  *arrays = fs_gpu_arrays(gpu);
  return FARSUM_OK;
}

fs_arena *arena(void *state) { return &fs_gpu_of(state)->device.arena; }

farsum_status bring(void *state, fs_view *view, fs_buffer *room) {
  return fs_view_to_device(fs_gpu_of(state), view, room);
}

const fs_backend table = {.kind = FARSUM_BACKEND_CUDA,
                          .batch = FS_GPU_BATCH,
                          .tuning = tuning,
                          .create = fs_gpu_create,
                          .destroy = fs_gpu_destroy,
                          .survey = survey,
                          .build = build,
                          .load_lengths = fs_gpu_load_lengths,
                          .inspect = fs_gpu_inspect,
                          .inspect_indices = fs_gpu_inspect_indices,
                          .begin = begin,
                          .select = select_vector,
                          .load = fs_gpu_load,
                          .p2p = fs_gpu_p2p,
                          .p2p_of_all = fs_gpu_p2p_of_all,
                          .separate = fs_gpu_separate,
                          .widen = fs_gpu_widen,
                          .direct = fs_gpu_direct,
                          .prepare = fs_gpu_prepare,
                          .p2m = fs_gpu_p2m,
                          .m2m = fs_gpu_m2m,
                          .m2l = fs_gpu_m2l,
                          .p2l = fs_gpu_p2l,
                          .l2l = fs_gpu_l2l,
                          .l2p = fs_gpu_l2p,
                          .m2p = fs_gpu_m2p,
                          .soften = fs_gpu_soften,
                          .arrays = arrays,
                          .expose = fs_gpu_expose,
                          .judge = fs_gpu_judge,
                          .mend = fs_gpu_mend,
                          .store = fs_gpu_store,
                          .store_hessian = fs_gpu_store_hessian,
                          .arena = arena,
                          .to_host = fs_gpu_to_host,
                          .from_host = fs_gpu_from_host,
                          .bring = bring,
                          .run_step = fs_gpu_run_step,
                          .sort_by_key = fs_gpu_sort_by_key,
                          .sum_moments = fs_gpu_sum_moments,
                          .host_arrays = fs_gpu_host_arrays,
                          .count_pairs = fs_gpu_count_pairs,
                          .rate_doubles = rate_doubles,
                          .enter = fs_gpu_enter,
                          .leave = fs_gpu_leave,
                          .check_view = fs_gpu_check_view,
                          .mark = fs_gpu_mark,
                          .phase_seconds = fs_gpu_phase_seconds,
                          .usage = fs_gpu_usage};

} // namespace

fs_arrays fs_gpu_arrays(const fs_gpu *gpu) {
  fs_arrays arrays = {};
  arrays.tree = gpu->built.tree;
  arrays.rows = gpu->rows;
  arrays.softening = gpu->softening;
  arrays.charge = gpu->strength(gpu->vector);
  for (int axis = 0; gpu->form.dipoles && axis < 3; axis++)
    arrays.dipole[axis] = gpu->strength(gpu->form.vectors + axis);
  arrays.multipoles = gpu->multipoles;
  arrays.results = gpu->results();
  arrays.hessians = gpu->form.hessian ? fs_data<fs_hessian>(gpu->hessians) : nullptr;
  arrays.single_multipoles = gpu->operators && fs_in_float(gpu);
  arrays.single_results = gpu->single_results;
  return arrays;
}

const fs_backend *fs_cuda_backend(void) { return &table; }
