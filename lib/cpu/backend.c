/* The CPU back end: it owns the arrays, and hands each pass to the kernels in chunks. */
#include "schedule/backend.h"

#include "cpu/control.h"
#include "cpu/kernels.h"
#include "cpu/transfer.h"
#include "tree/build.h"

enum { PARTICLE_GRAIN = 1024, GROUP_GRAIN = 16, CELL_GRAIN = 64 };

typedef struct {
  fs_context *context;
  fs_host_tree built;
  bool treecode, single_results, has_ladder;
  fs_accuracy accuracy;
  fs_order_ladder orders;
  fs_operators operators[2]; /* in double, and in float */
  fs_buffer charge, multipoles, locals, scratch, lent;
  fs_buffer results[2]; /* in double, and in float */
} cpu_state;

/* Measured. P2P costs a particle in proportion to the occupancy, and M2L in inverse proportion; this is where
 * they balance. A small tree must also pay for its operators. */
static fs_tuning tuning(double digits, bool single) {
  const double occupancy = FS_MAX(24, single ? 9 * pow(digits, 1.1) : 6.5 * pow(digits, 1.25));
  return (fs_tuning){.occupancy = occupancy,
                     .leaf_size = 2.2 * occupancy,
                     .term_cost = 0.5,
                     .direct_below = 1100 + occupancy * occupancy / 2};
}

static int threads_of(const cpu_state *cpu) { return cpu->context->threads; }

static farsum_status reserve(const cpu_state *cpu, fs_buffer *buffer, size_t bytes) {
  return fs_reserve(&cpu->context->host, buffer, bytes);
}

static farsum_status create(fs_context *context, void **state) {
  cpu_state *cpu = context->host.allocator->allocate(sizeof *cpu);
  if (!cpu)
    return fs_fail(&context->error, FARSUM_ERROR_OUT_OF_MEMORY, "out of host memory for the CPU back end");
  *cpu = (cpu_state){.context = context};
  *state = cpu;
  return FARSUM_OK;
}

/* Its buffers are in the context's arena, which must have been cleared. */
static void destroy(void *state) { ((cpu_state *)state)->context->host.allocator->release(state); }

static farsum_status survey(void *state, const fs_points *points, fs_extent *extent) {
  *extent = fs_survey_points(points, threads_of(state));
  return FARSUM_OK;
}

static farsum_status build(void *state, const fs_points *points, const fs_tree_spec *spec,
                           const fs_tree_shape **shape) {
  cpu_state *cpu = state;
  cpu->treecode = spec->treecode;
  *shape = &cpu->built.shape;
  return fs_build_tree(&cpu->built, points, spec, &cpu->context->host, &cpu->locals, threads_of(cpu));
}

static farsum_status inspect_charges(void *state, const fs_view *charges, fs_charge_summary *summary) {
  *summary = fs_cpu_inspect(charges, threads_of(state));
  return FARSUM_OK;
}

static farsum_status load_charges(void *state, const fs_view *charges, double scale) {
  cpu_state *cpu = state;
  FS_TRY(reserve(cpu, &cpu->charge, cpu->built.tree.sources * sizeof(double)));
  fs_cpu_sort_charges(&cpu->built.tree, charges, scale, cpu->charge.data, threads_of(cpu));
  return FARSUM_OK;
}

static bool single_expansions(const cpu_state *cpu) { return cpu->accuracy.arithmetic == FS_SINGLE; }

static const fs_kernels *kernels_in(const cpu_state *cpu, bool single) {
  return fs_choose_kernels(single, cpu->context->kernel_downgrade);
}

static const fs_kernels *far_kernels(const cpu_state *cpu) { return kernels_in(cpu, single_expansions(cpu)); }

static farsum_status near_job(cpu_state *cpu, bool single, fs_job *job) {
  const fs_tree *tree = &cpu->built.tree;
  const size_t size = single ? sizeof(fs_result_float) : sizeof(fs_result_double);
  FS_TRY(reserve(cpu, &cpu->results[single], tree->targets * size));
  cpu->single_results = single;
  *job =
      (fs_job){.tree = tree, .charge = cpu->charge.data, .results = cpu->results[cpu->single_results].data};
  return FARSUM_OK;
}

/* Larger chunks share more of their pairs, and smaller ones balance the threads. */
static int64_t near_grain(int32_t targets) {
  const int64_t chunks = 16 * FS_MAX(2, lround(sqrt(targets) / 450));
  return FS_MAX(256, fs_ceil_div(targets, chunks));
}

static farsum_status p2p(void *state, bool single, double tolerance) {
  cpu_state *cpu = state;
  fs_job job;
  FS_TRY(near_job(cpu, single, &job));
  job.tolerance = tolerance;
  job.symmetric = !job.tree->separate_targets && !cpu->treecode;
  const int32_t targets = job.tree->targets;
  fs_parallel_for(threads_of(cpu), targets, near_grain(targets), kernels_in(cpu, single)->p2p, &job);
  return FARSUM_OK;
}

static farsum_status widen(void *state) {
  cpu_state *cpu = state;
  fs_job job;
  FS_TRY(near_job(cpu, false, &job));
  fs_cpu_widen(cpu->results[true].data, job.results, job.tree->targets, threads_of(cpu));
  return FARSUM_OK;
}

static farsum_status direct(void *state) {
  cpu_state *cpu = state;
  fs_job job;
  FS_TRY(near_job(cpu, false, &job));
  const int64_t least_pairs = 1 << 16, grain = FS_MAX(96, least_pairs / (job.tree->sources + 16));
  fs_parallel_for(threads_of(cpu), job.tree->targets, grain, kernels_in(cpu, false)->direct, &job);
  return FARSUM_OK;
}

static farsum_status prepare(void *state, fs_accuracy accuracy, const fs_ladder **ladder) {
  cpu_state *cpu = state;
  const fs_accuracy old = cpu->accuracy;
  if (!cpu->has_ladder || old.order != accuracy.order || old.graded != accuracy.graded)
    fs_order_ladder_init(&cpu->orders, accuracy);
  cpu->has_ladder = true;
  cpu->accuracy = accuracy;
  *ladder = &cpu->orders.ladder;

  const bool single = single_expansions(cpu);
  const size_t cells = 8 * (size_t)cpu->built.tree.groups;
  const size_t bytes = cells * fs_padded_terms(accuracy.order) * (single ? sizeof(float) : sizeof(double));
  FS_TRY(reserve(cpu, &cpu->multipoles, bytes));
  if (!cpu->treecode) FS_TRY(reserve(cpu, &cpu->locals, bytes));
  return fs_prepare_operators(&cpu->operators[single], accuracy.order, &cpu->orders, single,
                              &cpu->context->host, threads_of(cpu));
}

static fs_job far_job(const cpu_state *cpu) {
  return (fs_job){.tree = &cpu->built.tree,
                  .charge = cpu->charge.data,
                  .results = cpu->results[cpu->single_results].data,
                  .multipoles = cpu->multipoles.data,
                  .locals = cpu->locals.data,
                  .order = cpu->accuracy.order,
                  .operators = &cpu->operators[single_expansions(cpu)],
                  .orders = &cpu->orders};
}

static farsum_status run_job(cpu_state *cpu, fs_job job, fs_chunk_function *kernel, int64_t count,
                             int64_t grain) {
  const int threads = threads_of(cpu);
  FS_TRY(reserve(cpu, &cpu->scratch, threads * fs_scratch_bytes(job.order)));
  job.scratch = cpu->scratch.data;
  fs_parallel_for(threads, count, grain, kernel, &job);
  return FARSUM_OK;
}

static farsum_status run_level(cpu_state *cpu, int level, fs_chunk_function *kernel) {
  const int32_t *start = cpu->built.shape.level_start;
  fs_job job = far_job(cpu);
  job.first_group = start[level];
  return run_job(cpu, job, kernel, start[level + 1] - start[level], GROUP_GRAIN);
}

static farsum_status p2m(void *state) {
  cpu_state *cpu = state;
  return run_job(cpu, far_job(cpu), far_kernels(cpu)->p2m, cpu->built.tree.sources, PARTICLE_GRAIN);
}

static farsum_status m2m(void *state) {
  cpu_state *cpu = state;
  for (int level = cpu->built.shape.levels - 1; level > 0; level--)
    FS_TRY(run_level(cpu, level, far_kernels(cpu)->m2m));
  return FARSUM_OK;
}

/* A treecode's locals would all be zero, so it has none. */
static farsum_status m2l(void *state, const uint8_t *grades) {
  cpu_state *cpu = state;
  if (cpu->treecode) return FARSUM_OK;
  fs_job job = far_job(cpu);
  job.grades = grades;
  job.graded = cpu->accuracy.graded;
  return run_job(cpu, job, far_kernels(cpu)->m2l, cpu->built.tree.groups, FS_CPU_BATCH);
}

static farsum_status p2l(void *state) {
  cpu_state *cpu = state;
  if (!cpu->built.shape.p2l_entries) return FARSUM_OK;
  return run_job(cpu, far_job(cpu), far_kernels(cpu)->p2l, 8 * (int64_t)cpu->built.tree.groups, CELL_GRAIN);
}

static farsum_status l2l(void *state) {
  cpu_state *cpu = state;
  if (cpu->treecode) return FARSUM_OK;
  for (int level = 1; level < cpu->built.shape.levels; level++)
    FS_TRY(run_level(cpu, level, far_kernels(cpu)->l2l));
  return FARSUM_OK;
}

static farsum_status l2p(void *state) {
  cpu_state *cpu = state;
  if (cpu->treecode) return FARSUM_OK;
  return run_job(cpu, far_job(cpu), far_kernels(cpu)->l2p, cpu->built.tree.targets, PARTICLE_GRAIN);
}

static farsum_status m2p(void *state) {
  cpu_state *cpu = state;
  if (!cpu->built.shape.m2p_entries) return FARSUM_OK;
  return run_job(cpu, far_job(cpu), far_kernels(cpu)->m2p, cpu->built.tree.targets, PARTICLE_GRAIN);
}

static fs_arrays arrays_of(const cpu_state *cpu) {
  return (fs_arrays){.tree = cpu->built.tree,
                     .charge = cpu->charge.data,
                     .multipoles = cpu->multipoles.data,
                     .results = cpu->results[cpu->single_results].data,
                     .single_multipoles = single_expansions(cpu),
                     .single_results = cpu->single_results};
}

static farsum_status host_arrays(void *state, fs_arrays *arrays) {
  *arrays = arrays_of(state);
  return FARSUM_OK;
}

static farsum_status lend_arrays(void *state, size_t bytes, fs_arrays *arrays, void **memory) {
  cpu_state *cpu = state;
  FS_TRY(reserve(cpu, &cpu->lent, bytes));
  *memory = cpu->lent.data;
  return host_arrays(state, arrays);
}

static farsum_status expose(void *state, const struct fs_model *model) {
  fs_cpu_expose(model, threads_of(state));
  return FARSUM_OK;
}

static farsum_status judge(void *state, const struct fs_model *model, struct fs_outlook *outlook) {
  fs_cpu_judge(model, threads_of(state), outlook);
  return FARSUM_OK;
}

static farsum_status largest_results(void *state, double largest[FS_OUTPUTS]) {
  const fs_arrays arrays = arrays_of(state);
  fs_cpu_largest(&arrays, largest, threads_of(state));
  return FARSUM_OK;
}

static farsum_status store(void *state, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS]) {
  const fs_arrays arrays = arrays_of(state);
  fs_cpu_store(&arrays, outputs, factor, threads_of(state));
  return FARSUM_OK;
}

static farsum_status charge_times_potential(void *state, double *sum) {
  const fs_arrays arrays = arrays_of(state);
  *sum = fs_cpu_charge_times_potential(&arrays, threads_of(state));
  return FARSUM_OK;
}

static farsum_status compare(void *state, const struct fs_sample *samples, int64_t count,
                             struct fs_misfit *misfit) {
  const fs_arrays arrays = arrays_of(state);
  fs_cpu_compare(&arrays, samples, count, misfit);
  return FARSUM_OK;
}

static farsum_status count_pairs(void *state, fs_pair_counts *counts) {
  const cpu_state *cpu = state;
  *counts = fs_cpu_count_pairs(&cpu->built.tree, cpu->treecode, threads_of(cpu));
  return FARSUM_OK;
}

const fs_backend *fs_cpu_backend(void) {
  static const fs_backend backend = {.kind = FARSUM_BACKEND_CPU,
                                     .batch = FS_CPU_BATCH,
                                     .tuning = tuning,
                                     .create = create,
                                     .destroy = destroy,
                                     .survey = survey,
                                     .build = build,
                                     .inspect_charges = inspect_charges,
                                     .load_charges = load_charges,
                                     .p2p = p2p,
                                     .widen = widen,
                                     .direct = direct,
                                     .prepare = prepare,
                                     .p2m = p2m,
                                     .m2m = m2m,
                                     .m2l = m2l,
                                     .p2l = p2l,
                                     .l2l = l2l,
                                     .l2p = l2p,
                                     .m2p = m2p,
                                     .arrays = lend_arrays,
                                     .expose = expose,
                                     .judge = judge,
                                     .largest_results = largest_results,
                                     .store = store,
                                     .charge_times_potential = charge_times_potential,
                                     .host_arrays = host_arrays,
                                     .compare = compare,
                                     .count_pairs = count_pairs};
  return &backend;
}
