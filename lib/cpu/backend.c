/* The CPU back end: it owns the arrays, and hands each pass to the kernels in chunks. */
#include "sum/backend.h"

#include <string.h>

#include "control/dominant/near.h"
#include "control/model.h"
#include "cpu/clumps.h"
#include "cpu/control.h"
#include "cpu/expansions.h"
#include "cpu/mend.h"
#include "cpu/results.h"
#include "cpu/soften.h"
#include "cpu/steps.h"
#include "cpu/subset.h"
#include "cpu/transfer.h"
#include "periodic/moments.h"
#include "tree/build.h"

enum { PARTICLE_GRAIN = 1024 };

typedef struct {
  fs_context *context;
  fs_host_tree built;
  fs_cpu_subset subset;
  fs_softening softening;
  fs_form form;
  int vector;
  bool held[2]; /* whether each of `results` has a place for every vector */
  bool treecode, single_results, has_ladder;
  fs_accuracy accuracy;
  fs_order_ladder orders;
  fs_operators operators[2]; /* in double, and in float */
  fs_buffer strengths;       /* [vector][source] of charges, then [axis][source] of dipoles */
  fs_buffer lengths, hessians, scratch, lent, softening_room;
  fs_buffer results[2]; /* in double, and in float */
  fs_expansions expansions;
  fs_clumps clumps;
  fs_stopwatch watch;
} cpu_state;

/* Measured. P2P costs a particle in proportion to the occupancy, and M2L in inverse proportion; this is where
 * they balance. A small tree must also pay for its operators, and does so last on a Plummer sphere. */
static fs_tuning tuning(double digits, bool single) {
  const double occupancy = FS_MAX(24, single ? 9 * pow(digits, 1.1) : 6.5 * pow(digits, 1.25));
  return (fs_tuning){.occupancy = occupancy,
                     .leaf_size = 2.7 * occupancy,
                     .term_cost = 0.5,
                     .direct_below = 1900 + 0.58 * occupancy * occupancy};
}

static int threads_of(const cpu_state *cpu) { return cpu->context->threads; }

static void run_watched(const cpu_state *cpu, int64_t count, int64_t grain, fs_chunk_function *kernel,
                        fs_job *job) {
  fs_watched_for(&cpu->context->progress, threads_of(cpu), count, grain, kernel, job);
}

static farsum_status reserve(const cpu_state *cpu, fs_buffer *buffer, size_t bytes) {
  return fs_reserve(&cpu->context->host, buffer, bytes);
}

static farsum_status create(fs_context *context, void **state) {
  cpu_state *cpu = context->host.allocator->allocate(sizeof *cpu);
  if (!cpu)
    return fs_fail(&context->error, FARSUM_ERROR_OUT_OF_MEMORY, "out of host memory for the CPU back end");
  *cpu = (cpu_state){.context = context, .watch.phase = FS_NO_PHASE};
  *state = cpu;
  return FARSUM_OK;
}

/* Its buffers are in the context's arena, which must have been cleared. */
static void destroy(void *state) { ((cpu_state *)state)->context->host.allocator->release(state); }

static farsum_status survey(void *state, const fs_points *points, fs_extent *extent) {
  if (extent) *extent = fs_survey_points(points, threads_of(state));
  return FARSUM_OK;
}

static farsum_status build(void *state, const fs_points *points, const fs_tree_spec *spec,
                           const fs_tree_shape **shape) {
  cpu_state *cpu = state;
  cpu->treecode = spec->treecode;
  cpu->clumps.found = false;
  *shape = &cpu->built.shape;
  FS_TRY(fs_build_tree(&cpu->built, points, spec, &cpu->context->host, &cpu->expansions.multipoles,
                       threads_of(cpu)));
  return fs_cpu_take_targets(&cpu->subset, &cpu->built.tree, NULL, &cpu->context->host, threads_of(cpu));
}

static farsum_status load_lengths(void *state, const fs_softening *wanted, const fs_view *sources,
                                  const fs_view *targets, double common, double scale) {
  cpu_state *cpu = state;
  const fs_tree *tree = &cpu->built.tree;
  cpu->softening = (fs_softening){.kernel = wanted->kernel};
  if (wanted->longest == 0) return FARSUM_OK;
  const size_t first_target = tree->separate_targets ? tree->sources : 0;
  FS_TRY(reserve(cpu, &cpu->lengths, (first_target + tree->targets) * sizeof(double)));
  double *lengths = cpu->lengths.data;
  fs_cpu_sort_sources(tree, (fs_column){sources, 0, common, scale}, lengths, threads_of(cpu));
  if (tree->separate_targets)
    fs_cpu_sort_targets(tree, (fs_column){targets, 0, common, scale}, lengths + first_target,
                        threads_of(cpu));
  cpu->softening = *wanted;
  cpu->softening.source = lengths;
  cpu->softening.target = lengths + first_target;
  return FARSUM_OK;
}

static farsum_status inspect(void *state, const fs_view *values, fs_value_range *range) {
  *range = fs_cpu_inspect(values, threads_of(state));
  return FARSUM_OK;
}

static farsum_status inspect_indices(void *state, const fs_view *indices, int64_t targets,
                                     int64_t *first_bad) {
  (void)state;
  *first_bad = fs_cpu_first_bad_index(indices, (int32_t)targets);
  return FARSUM_OK;
}

static void select_vector(void *state, int vector) {
  cpu_state *cpu = state;
  cpu->vector = vector;
  if (cpu->held[false] || cpu->held[true]) cpu->single_results = cpu->held[true];
}

static farsum_status begin(void *state, fs_form form, const fs_view *active) {
  cpu_state *cpu = state;
  const fs_tree *tree = &cpu->built.tree;
  const size_t columns = form.vectors + 3 * form.dipoles;
  FS_TRY(reserve(cpu, &cpu->strengths, columns * tree->sources * sizeof(double)));
  if (form.hessian) FS_TRY(reserve(cpu, &cpu->hessians, tree->targets * sizeof(fs_hessian)));
  cpu->form = form;
  cpu->vector = 0;
  cpu->held[false] = cpu->held[true] = false;
  return fs_cpu_take_targets(&cpu->subset, tree, active, &cpu->context->host, threads_of(cpu));
}

static double *strengths_of(const cpu_state *cpu, int column) {
  double *first = cpu->strengths.data;
  return first ? first + (size_t)column * cpu->built.tree.sources : NULL;
}

static double *dipoles_of(const cpu_state *cpu, int axis) {
  return cpu->form.dipoles ? strengths_of(cpu, cpu->form.vectors + axis) : NULL;
}

static farsum_status load(void *state, const fs_view *charges, double charge_scale, const fs_view *dipoles,
                          double dipole_scale) {
  const cpu_state *cpu = state;
  const fs_tree *tree = &cpu->built.tree;
  fs_cpu_sort_sources(tree, (fs_column){charges, 0, 0, charge_scale}, strengths_of(cpu, cpu->vector),
                      threads_of(cpu));
  for (int axis = 0; cpu->form.dipoles && axis < 3; axis++)
    fs_cpu_sort_sources(tree, (fs_column){dipoles, axis, 0, dipole_scale}, dipoles_of(cpu, axis),
                        threads_of(cpu));
  return FARSUM_OK;
}

static bool single_expansions(const cpu_state *cpu) { return cpu->accuracy.arithmetic == FS_SINGLE; }

static const fs_kernels *kernels_in(const cpu_state *cpu, bool single) {
  return fs_choose_kernels(single, cpu->context->kernel_downgrade);
}

static const fs_kernels *far_kernels(const cpu_state *cpu) { return kernels_in(cpu, single_expansions(cpu)); }

static size_t result_bytes(const cpu_state *cpu, bool single) {
  return cpu->built.tree.targets * (single ? sizeof(fs_result_float) : sizeof(fs_result_double));
}

/* A lone vector in float takes the start of the buffer for doubles, and is widened there. */
static bool in_float_buffer(const cpu_state *cpu, bool single) {
  return single && (cpu->held[false] || cpu->held[true]);
}

/* Vectors take turns in a buffer that does not hold them all. */
static void *results_in(const cpu_state *cpu, bool single) {
  char *first = cpu->results[in_float_buffer(cpu, single)].data;
  return cpu->held[single] ? first + cpu->vector * result_bytes(cpu, single) : first;
}

static farsum_status reserve_turn(cpu_state *cpu, bool single) {
  const bool apart = in_float_buffer(cpu, single);
  FS_TRY(reserve(cpu, &cpu->results[apart], result_bytes(cpu, apart)));
  cpu->single_results = single;
  return FARSUM_OK;
}

static fs_hessian *hessians_of(const cpu_state *cpu) { return cpu->form.hessian ? cpu->hessians.data : NULL; }

static fs_job job_of(const cpu_state *cpu) {
  return (fs_job){.tree = &cpu->subset.tree,
                  .copies = cpu->subset.rows.copies,
                  .taken = cpu->subset.taken,
                  .softening = cpu->softening,
                  .vectors = 1,
                  .charge = strengths_of(cpu, cpu->vector),
                  .dipole = {dipoles_of(cpu, 0), dipoles_of(cpu, 1), dipoles_of(cpu, 2)},
                  .results = results_in(cpu, cpu->single_results),
                  .hessians = hessians_of(cpu)};
}

static bool is_general(const cpu_state *cpu) { return cpu->form.dipoles || cpu->form.hessian; }

static fs_chunk_function *near_kernel(const cpu_state *cpu, const fs_job *job) {
  const fs_kernels *kernels = kernels_in(cpu, cpu->single_results);
  return job->vectors > 1 ? kernels->p2p_vectors : is_general(cpu) ? kernels->p2p_general : kernels->p2p;
}

/* Larger chunks share more of their pairs, and smaller ones balance the threads. */
static int64_t near_grain(int32_t targets) {
  const int64_t chunks = 16 * FS_MAX(2, lround(sqrt(targets) / 450));
  return FS_MAX(256, fs_ceil_div(targets, chunks));
}

/* A symmetric sum is at all targets of the leaves that have one, and costs each about 60% of a one-sided one.
 * It also looks at all other leaves. */
static farsum_status sum_near(cpu_state *cpu, fs_job job, double tolerance) {
  const fs_tree *built = &cpu->built.tree;
  if (cpu->single_results) FS_TRY(fs_find_clumps(&cpu->clumps, built, cpu->context));
  job.crowding = cpu->clumps.seen;
  job.tolerance = tolerance;
  const fs_job one_sided = job;
  job.symmetric = !built->separate_targets && !cpu->treecode && !is_general(cpu) &&
                  cpu->subset.taken_count >= FS_MAX(0.6 * cpu->subset.in_taken_leaves, 0.15 * built->targets);
  if (job.symmetric) {
    job.wanted = job.tree->cell;
    job.tree = built;
    job.copies = job.taken = NULL;
  }
  const int32_t targets = job.taken ? cpu->subset.taken_count : built->targets;
  run_watched(cpu, targets, near_grain(targets), near_kernel(cpu, &job), &job);
  if (cpu->single_results) fs_sum_clumps_again(&one_sided, kernels_in(cpu, false), cpu->context);
  return FARSUM_OK;
}

static farsum_status p2p(void *state, bool single, double tolerance) {
  cpu_state *cpu = state;
  FS_TRY(reserve_turn(cpu, single));
  return sum_near(cpu, job_of(cpu), tolerance);
}

static farsum_status p2p_of_all(void *state, bool single, double tolerance) {
  cpu_state *cpu = state;
  cpu->held[false] = cpu->held[true] = false;
  FS_TRY(reserve(cpu, &cpu->scratch, threads_of(cpu) * (size_t)FS_VECTORS_SCRATCH));
  FS_TRY(reserve(cpu, &cpu->results[single], cpu->form.vectors * result_bytes(cpu, single)));
  cpu->single_results = single;
  cpu->held[single] = true;
  fs_job job = job_of(cpu);
  job.vectors = cpu->form.vectors;
  job.charge = strengths_of(cpu, 0);
  job.results = cpu->results[single].data;
  job.scratch = cpu->scratch.data;
  return sum_near(cpu, job, tolerance);
}

static farsum_status separate(void *state, const fs_separating *given, double tolerance) {
  fs_separating job = *given;
  if (tolerance > 0)
    job.most_position_variance = fs_single_p2p_variance((float)(1 / fs_close_distance(tolerance, 1)), 0);
  fs_parallel_for(threads_of(state), job.pairs.arrays.tree.groups, 16, kernels_in(state, false)->separate,
                  &job);
  return FARSUM_OK;
}

static farsum_status widen(void *state) {
  cpu_state *cpu = state;
  FS_TRY(reserve_turn(cpu, false));
  fs_cpu_widen(results_in(cpu, true), results_in(cpu, false), cpu->built.tree.targets, threads_of(cpu));
  return FARSUM_OK;
}

static farsum_status direct(void *state, int32_t sources) {
  cpu_state *cpu = state;
  FS_TRY(reserve_turn(cpu, false));
  fs_job job = job_of(cpu);
  job.direct = true;
  job.direct_sources = sources;
  const int64_t least_pairs = 1 << 16, grain = FS_MAX(96, least_pairs / (sources + 16));
  run_watched(cpu, cpu->subset.taken_count, grain, near_kernel(cpu, &job), &job);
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
  const size_t each = fs_padded_terms(accuracy.order) * (single ? sizeof(float) : sizeof(double));
  FS_TRY(fs_reserve_expansions(&cpu->expansions, &cpu->built.tree, each, !cpu->treecode, cpu->context));
  FS_TRY(reserve(cpu, &cpu->scratch, threads_of(cpu) * fs_scratch_bytes(accuracy.order)));
  if (is_general(cpu))
    FS_TRY(fs_prepare_derivatives(&cpu->operators[single], accuracy.order, &cpu->context->host));
  return fs_prepare_operators(&cpu->operators[single], accuracy.order, &cpu->orders, single,
                              &cpu->context->host, threads_of(cpu));
}

static fs_job far_job(const cpu_state *cpu) {
  fs_job job = job_of(cpu);
  job.row = cpu->expansions.rows.data;
  job.multipoles = cpu->expansions.multipoles.data;
  job.scratch = cpu->scratch.data;
  job.order = cpu->accuracy.order;
  job.operators = &cpu->operators[single_expansions(cpu)];
  job.orders = &cpu->orders;
  return job;
}

static farsum_status run_on_particles(const cpu_state *cpu, fs_chunk_function *kernel, int32_t count) {
  fs_job job = far_job(cpu);
  run_watched(cpu, count, PARTICLE_GRAIN, kernel, &job);
  return FARSUM_OK;
}

static farsum_status p2m(void *state) {
  const cpu_state *cpu = state;
  return run_on_particles(cpu, far_kernels(cpu)->p2m, cpu->built.tree.sources);
}

static fs_sweep sweep_of(cpu_state *cpu) {
  return (fs_sweep){far_job(cpu), far_kernels(cpu),        &cpu->built.shape,
                    &cpu->watch,  &cpu->context->progress, threads_of(cpu)};
}

static farsum_status m2m(void *state) {
  fs_sweep sweep = sweep_of(state);
  fs_sweep_up(&sweep);
  return FARSUM_OK;
}

/* Locals do not last, so this also does P2L, L2L and L2P. A treecode's would all be zero, and it has none. */
static farsum_status m2l(void *state, const uint8_t *grades) {
  cpu_state *cpu = state;
  if (cpu->treecode) return FARSUM_OK;
  fs_sweep sweep = sweep_of(cpu);
  sweep.job.grades = grades;
  sweep.job.graded = cpu->accuracy.graded;
  fs_sweep_down(&sweep, &cpu->expansions);
  return FARSUM_OK;
}

static farsum_status done_with_m2l(void *state) {
  (void)state;
  return FARSUM_OK;
}

static farsum_status m2p(void *state) {
  const cpu_state *cpu = state;
  if (!cpu->built.shape.m2p_entries) return FARSUM_OK;
  return run_on_particles(cpu, far_kernels(cpu)->m2p, cpu->built.tree.targets);
}

static fs_arrays arrays_of(const cpu_state *cpu) {
  return (fs_arrays){.tree = cpu->subset.tree,
                     .rows = cpu->subset.rows,
                     .softening = cpu->softening,
                     .charge = strengths_of(cpu, cpu->vector),
                     .dipole = {dipoles_of(cpu, 0), dipoles_of(cpu, 1), dipoles_of(cpu, 2)},
                     .multipoles = cpu->expansions.multipoles.data,
                     .multipole_row = cpu->expansions.rows.data,
                     .results = results_in(cpu, cpu->single_results),
                     .hessians = hessians_of(cpu),
                     .single_multipoles = single_expansions(cpu),
                     .single_results = cpu->single_results};
}

static farsum_status soften(void *state, double tolerance, bool linear, const int32_t *set_aside,
                            int64_t *pairs) {
  cpu_state *cpu = state;
  fs_arrays arrays = arrays_of(cpu);
  arrays.set_aside = set_aside;
  return fs_cpu_soften(cpu->context, &cpu->softening_room,
                       fs_soft_pass(&arrays, tolerance, linear, cpu->treecode), &cpu->built.shape, pairs);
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

static farsum_status mend(void *state, const struct fs_model *model, int32_t outliers) {
  fs_cpu_mend(model, outliers, kernels_in(state, false), threads_of(state));
  return FARSUM_OK;
}

static farsum_status judge(void *state, const struct fs_model *model, struct fs_outlook *outlook) {
  fs_cpu_judge(model, threads_of(state), outlook);
  return FARSUM_OK;
}

static farsum_status store(void *state, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS]) {
  const fs_arrays arrays = arrays_of(state);
  fs_cpu_store(&arrays, outputs, factor, threads_of(state));
  return FARSUM_OK;
}

static farsum_status store_hessian(void *state, const fs_view *output, const int entries[3], double factor) {
  const fs_arrays arrays = arrays_of(state);
  fs_cpu_store_hessian(&arrays, output, entries, factor, threads_of(state));
  return FARSUM_OK;
}

static fs_arena *arena(void *state) { return &((cpu_state *)state)->context->host; }

static farsum_status copy(void *state, void *to, const void *from, size_t bytes) {
  (void)state;
  memcpy(to, from, bytes);
  return FARSUM_OK;
}

static farsum_status bring(void *state, fs_view *view, fs_buffer *room) {
  (void)state, (void)view, (void)room;
  return FARSUM_OK;
}

static farsum_status run_step(void *state, int step, const void *job, int64_t items, fs_tally *tally) {
  fs_cpu_run_step(step, job, items, tally, threads_of(state));
  return FARSUM_OK;
}

static farsum_status sort_by_key(void *state, const fs_key_sort *sort) {
  cpu_state *cpu = state;
  FS_TRY(reserve(cpu, &cpu->scratch, fs_cpu_sort_bytes(sort->count, sort->keys)));
  fs_cpu_sort_by_key(sort, cpu->scratch.data, threads_of(cpu));
  return FARSUM_OK;
}

static farsum_status sum_moments(void *state, const fs_moment_job *job) {
  fs_moment_job shared = *job;
  fs_parallel_for(threads_of(state), job->portions, 8, kernels_in(state, false)->moments, &shared);
  return FARSUM_OK;
}

static farsum_status count_pairs(void *state, fs_pair_counts *counts) {
  const cpu_state *cpu = state;
  *counts = fs_cpu_count_pairs(&cpu->subset.tree, cpu->treecode, threads_of(cpu));
  return FARSUM_OK;
}

static void mark(void *state, int phase) { fs_mark_phase(&((cpu_state *)state)->watch, phase); }

static farsum_status phase_seconds(void *state, int phase, double *seconds) {
  *seconds = ((const cpu_state *)state)->watch.seconds[phase];
  return FARSUM_OK;
}

static void sum_range(int kernel_downgrade, const fs_arrays *arrays, int32_t first, int32_t sources,
                      double *const target[3], int32_t targets, fs_result_double sum[]) {
  fs_cpu_sum_range(fs_choose_kernels(false, kernel_downgrade), arrays, first, sources, target, targets, sum);
}

const fs_host_loops *fs_cpu_loops(void) {
  static const fs_host_loops loops = {fs_cpu_run_step, fs_cpu_store, fs_cpu_store_hessian, sum_range};
  return &loops;
}

const fs_backend *fs_cpu_backend(void) {
  static const fs_backend backend = {.kind = FARSUM_BACKEND_CPU,
                                     .batch = FS_CPU_BATCH,
                                     .tuning = tuning,
                                     .create = create,
                                     .destroy = destroy,
                                     .survey = survey,
                                     .build = build,
                                     .load_lengths = load_lengths,
                                     .inspect = inspect,
                                     .inspect_indices = inspect_indices,
                                     .begin = begin,
                                     .select = select_vector,
                                     .load = load,
                                     .p2p = p2p,
                                     .p2p_of_all = p2p_of_all,
                                     .separate = separate,
                                     .widen = widen,
                                     .direct = direct,
                                     .prepare = prepare,
                                     .p2m = p2m,
                                     .m2m = m2m,
                                     .m2l = m2l,
                                     .p2l = done_with_m2l,
                                     .l2l = done_with_m2l,
                                     .l2p = done_with_m2l,
                                     .m2p = m2p,
                                     .soften = soften,
                                     .arrays = lend_arrays,
                                     .expose = expose,
                                     .judge = judge,
                                     .mend = mend,
                                     .store = store,
                                     .store_hessian = store_hessian,
                                     .arena = arena,
                                     .to_host = copy,
                                     .from_host = copy,
                                     .bring = bring,
                                     .run_step = run_step,
                                     .sort_by_key = sort_by_key,
                                     .sum_moments = sum_moments,
                                     .host_arrays = host_arrays,
                                     .count_pairs = count_pairs,
                                     .mark = mark,
                                     .phase_seconds = phase_seconds};
  return &backend;
}
