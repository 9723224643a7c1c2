// The CUDA back end's table, and its choice of tree builder.
#include "state.cuh"

namespace {

fs_tuning tuning(double digits, bool single) {
  const double occupancy = single ? 20 + 8 * fmax(digits - 3, 0) : 32 * pow(1.3, digits - 6);
  const double term_cost = single ? 1.5 : 0.8;
  return {occupancy, int32_t((single ? 2.4 : 2.2) * occupancy), term_cost,
          int32_t(single ? 14000 + 2000 * digits : 5500 * digits)};
}

farsum_status build_on_host(fs_gpu *gpu, fs_points points, fs_tree_spec *spec) {
  fs_view *const views[2] = {&points.sources, &points.targets};
  const int64_t moved[2] = {views[0]->on_device ? views[0]->count : 0,
                            views[1]->on_device ? views[1]->count : 0};
  FS_TRY(fs_reserve(&gpu->host, &gpu->host_copy, 3 * (moved[0] + moved[1]) * sizeof(double)));
  for (int i = 0; i < 2; i++)
    FS_TRY(fs_view_to_host(gpu, views[i], &gpu->staged, fs_data<double>(gpu->host_copy) + 3 * i * moved[0]));
  if (!fs_fit_on_host(spec, &points, gpu->context->threads)) return FARSUM_OK;
  FS_TRY(
      fs_build_tree(&gpu->host_built, &points, spec, &gpu->host, &gpu->host_scratch, gpu->context->threads));
  return fs_device_upload(&gpu->device, &gpu->built, &gpu->host_built);
}

farsum_status build_on_device(fs_gpu *gpu, fs_points points, fs_tree_spec *spec) {
  FS_TRY(fs_view_to_device(gpu, &points.sources, &gpu->staged));
  FS_TRY(fs_view_to_device(gpu, &points.targets, &gpu->staged_targets));
  return fs_device_build(&gpu->device, &gpu->built, &points, spec);
}

farsum_status build(fs_gpu *gpu, const fs_points *points, fs_tree_spec *spec) {
  FS_TRY((gpu->context->host_tree ? build_on_host : build_on_device)(gpu, *points, spec));
  if (spec->fit.state != FS_FITS) return FARSUM_OK;
  gpu->treecode = spec->treecode;
  gpu->arrays.tree = gpu->built.tree;
  gpu->arrays.rows = {gpu->built.tree.targets, gpu->built.tree.target_rank, nullptr};
  gpu->has_all_tasks = false;
  return FARSUM_OK;
}

farsum_status run_phase(fs_gpu *gpu, int phase, fs_pass *pass) {
  fs_gpu_mark(gpu, phase);
  return pass(gpu);
}

template <class Phases> farsum_status fork(fs_gpu *gpu, Phases phases) {
  FS_TRY(fs_fork(gpu));
  return fs_on_branch(gpu, [=] {
    FS_TRY(phases());
    fs_gpu_mark(gpu, FS_NO_PHASE);
    return FARSUM_OK;
  });
}

farsum_status upward(fs_gpu *gpu, bool from_sources) {
  if (!from_sources) return fs_gpu_m2m(gpu);
  return fork(gpu, [=] {
    FS_TRY(run_phase(gpu, FARSUM_REPORT_P2M_SECONDS, fs_gpu_p2m));
    return run_phase(gpu, FARSUM_REPORT_M2M_SECONDS, fs_gpu_m2m);
  });
}

farsum_status summarise(fs_gpu *gpu, const fs_model *model) {
  return fs_on_branch(gpu, [=] { return fs_gpu_summarise(gpu, model); });
}

// M2P has added to the results by the time that L2P does.
farsum_status downward(fs_gpu *gpu, const uint8_t *grades) {
  if (gpu->shape->m2p_entries)
    FS_TRY(fork(gpu, [=] { return run_phase(gpu, FARSUM_REPORT_M2P_SECONDS, fs_gpu_m2p); }));
  if (gpu->treecode) return fs_join(gpu);
  fs_gpu_mark(gpu, FARSUM_REPORT_M2L_SECONDS);
  FS_TRY(fs_gpu_m2l(gpu, grades));
  if (gpu->shape->p2l_entries) FS_TRY(run_phase(gpu, FARSUM_REPORT_P2L_SECONDS, fs_gpu_p2l));
  FS_TRY(run_phase(gpu, FARSUM_REPORT_L2L_SECONDS, fs_gpu_l2l));
  FS_TRY(fs_join(gpu));
  return run_phase(gpu, FARSUM_REPORT_L2P_SECONDS, fs_gpu_l2p);
}

farsum_status direct(fs_gpu *gpu, int32_t sources, const fs_listed *listed) {
  return listed ? fs_gpu_sum_listed(gpu, *listed) : fs_gpu_direct(gpu, sources);
}

// An entry of the table, for a function that may run beside the branch.
template <auto FUNCTION, class Result, class... Arguments>
Result entry(fs_workspace *work, Arguments... arguments) {
  return FUNCTION(static_cast<fs_gpu *>(work), arguments...);
}

// The same for one that comes after it.
template <auto FUNCTION, class... Arguments>
farsum_status joined(fs_workspace *work, Arguments... arguments) {
  FS_TRY(fs_join(static_cast<fs_gpu *>(work)));
  return FUNCTION(static_cast<fs_gpu *>(work), arguments...);
}

const fs_backend table = {.kind = FARSUM_BACKEND_CUDA,
                          .tuning = tuning,
                          .create = fs_gpu_create,
                          .destroy = entry<fs_gpu_destroy>,
                          .enter = entry<fs_gpu_enter>,
                          .leave = entry<fs_gpu_leave>,
                          .check_view = entry<fs_gpu_check_view>,
                          .bring = joined<fs_view_to_device>,
                          .copy = joined<fs_gpu_copy>,
                          .run_step = joined<fs_gpu_run_step>,
                          .wait = joined<fs_gpu_wait>,
                          .store = joined<fs_gpu_store>,
                          .mark = entry<fs_gpu_mark>,
                          .phase_seconds = entry<fs_gpu_phase_seconds>,
                          .build = joined<build>,
                          .take_rows = joined<fs_take_rows>,
                          .prepare = joined<fs_gpu_prepare>,
                          .upward = joined<upward>,
                          .near = entry<fs_gpu_p2p>,
                          .downward = joined<downward>,
                          .direct = joined<direct>,
                          .summarise = entry<summarise>,
                          .separate = joined<fs_gpu_separate>,
                          .judge = joined<fs_gpu_judge>};

} // namespace

const fs_backend *fs_cuda_backend(void) { return &table; }

fs_double_rate fs_cuda_rate_doubles(int device) {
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
