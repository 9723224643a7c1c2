/* The CPU back end: it hands each pass to the kernels in chunks. */
#include "sum/backend.h"

#include <string.h>

#include "all_steps.h"
#include "base/counting_sort.h"
#include "control/dominant/near.h"
#include "cpu/boxes.h"
#include "cpu/clumps.h"
#include "cpu/control.h"
#include "cpu/expansions.h"
#include "cpu/listed.h"
#include "cpu/soften.h"
#include "cpu/steps.h"
#include "cpu/subset.h"
#include "tree/build.h"

enum { PARTICLE_GRAIN = 1024, RUN_GRAIN = 64, TILE_GRAIN = 2 };

typedef struct {
  fs_workspace work;
  fs_mail mail[FS_MAIL_SLOTS];
  fs_host_tree built;
  fs_cpu_subset subset;
  bool has_ladder;
  fs_accuracy accuracy;
  fs_order_ladder orders;
  fs_operators operators[2]; /* in double, and in float */
  fs_buffer scratch, softening_room, again;
  fs_expansions expansions;
  fs_clumps clumps;
  fs_outboxes outboxes;
  fs_stopwatch watch;
} cpu_state;

static cpu_state *cpu_of(fs_workspace *work) { return (cpu_state *)work; }

/* Measured. P2P costs a particle in proportion to the occupancy, and M2L in inverse proportion; this is where
 * they balance. A small tree must also pay for its operators, and does so last on a Plummer sphere. */
static fs_tuning tuning(double digits, bool single) {
  const double occupancy = FS_MAX(29, single ? 10.8 * pow(digits, 1.1) : 7.8 * pow(digits, 1.25));
  return (fs_tuning){.occupancy = occupancy,
                     .leaf_size = 2.25 * occupancy,
                     .term_cost = 0.5,
                     .direct_below = 1900 + 0.4 * occupancy * occupancy};
}

static int threads_of(const cpu_state *cpu) { return cpu->work.context->threads; }

static void run_watched(const cpu_state *cpu, int64_t count, int64_t grain, fs_chunk_function *kernel,
                        fs_job *job) {
  fs_watched_for(&cpu->work.context->progress, threads_of(cpu), count, grain, kernel, job);
}

static void mark(fs_workspace *work, int phase) { fs_mark_phase(&cpu_of(work)->watch, phase); }

static void begin_phase(fs_workspace *work, int phase) {
  fs_report_phase(&work->context->progress, phase);
  mark(work, phase);
}

static farsum_status phase_seconds(fs_workspace *work, double seconds[FS_PHASE_END]) {
  memcpy(seconds, cpu_of(work)->watch.seconds, sizeof cpu_of(work)->watch.seconds);
  return FARSUM_OK;
}

static farsum_status create(fs_context *context, fs_workspace **work) {
  cpu_state *cpu = context->host.allocator->allocate(sizeof *cpu);
  if (!cpu)
    return fs_fail(&context->error, FARSUM_ERROR_OUT_OF_MEMORY, "out of host memory for the CPU back end");
  *cpu = (cpu_state){
      .work = {.context = context, .arena = &context->host, .mail = cpu->mail, .batch = FS_CPU_BATCH},
      .watch.phase = FS_NO_PHASE};
  cpu->work.shape = &cpu->built.shape;
  *work = &cpu->work;
  return FARSUM_OK;
}

/* Its buffers are in the context's arena, which must have been cleared. */
static void destroy(fs_workspace *work) { work->context->host.allocator->release(work); }

static farsum_status take_rows(fs_workspace *work, const fs_view *active) {
  cpu_state *cpu = cpu_of(work);
  const farsum_status status =
      fs_cpu_take_targets(&cpu->subset, &cpu->built.tree, active, work->arena, threads_of(cpu));
  work->arrays.tree = cpu->subset.tree, work->arrays.rows = cpu->subset.rows;
  return status;
}

static farsum_status build(fs_workspace *work, const fs_points *points, fs_tree_spec *spec) {
  cpu_state *cpu = cpu_of(work);
  if (!fs_fit_on_host(spec, points, threads_of(cpu))) return FARSUM_OK;
  work->treecode = spec->treecode;
  cpu->clumps.tree = -1;
  FS_TRY(fs_build_tree(&cpu->built, points, spec, work->arena, &cpu->expansions.multipoles, threads_of(cpu)));
  return take_rows(work, NULL);
}

static const fs_kernels *kernels_in(const cpu_state *cpu, bool single) {
  return fs_choose_kernels(single, cpu->work.context->kernel_downgrade);
}

static const fs_kernels *far_kernels(const cpu_state *cpu) {
  return kernels_in(cpu, cpu->work.arrays.single_multipoles);
}

static fs_job job_of(const cpu_state *cpu) {
  const fs_arrays *arrays = &cpu->work.arrays;
  return (fs_job){.tree = &arrays->tree,
                  .copies = arrays->rows.copies,
                  .taken = cpu->subset.taken,
                  .softening = arrays->softening,
                  .vectors = 1,
                  .charge = arrays->charge,
                  .dipole = {arrays->dipole[0], arrays->dipole[1], arrays->dipole[2]},
                  .results = arrays->results,
                  .hessians = arrays->hessians};
}

static bool is_general(const cpu_state *cpu) { return cpu->work.form.dipoles || cpu->work.form.hessian; }

static fs_chunk_function *near_kernel(const cpu_state *cpu, const fs_job *job) {
  return fs_near_kernel(kernels_in(cpu, cpu->work.arrays.single_results), job);
}

/* Larger chunks owe less to each other, and smaller ones balance the threads. */
static fs_chunks near_chunks(int32_t targets) {
  return fs_cut(targets, 256, FS_MIN(16 * FS_MAX(2, lround(sqrt(targets) / 450)), FS_MAX_CHUNKS));
}

/* A symmetric sum is at all targets of the leaves that have one, and costs each about 60% of a one-sided one.
 * It also looks at all other leaves. */
static farsum_status near(fs_workspace *work, int vectors, double tolerance) {
  cpu_state *cpu = cpu_of(work);
  const fs_tree *built = &cpu->built.tree;
  const bool single = work->arrays.single_results;
  if (single) FS_TRY(fs_find_clumps(&cpu->clumps, built, work->context));
  if (vectors > 1)
    FS_TRY(fs_reserve(work->arena, &cpu->scratch, threads_of(cpu) * (size_t)FS_VECTORS_SCRATCH));
  fs_job job = job_of(cpu);
  job.vectors = vectors, job.scratch = cpu->scratch.data, job.potential_alone = work->form.potential_alone;
  job.crowding = cpu->clumps.seen;
  job.tolerance = tolerance, job.steepness = fs_steepness(work->form);
  const fs_job one_sided = job;
  const bool symmetric =
      !built->separate_targets && !work->treecode &&
      cpu->subset.taken_count >= FS_MAX(0.6 * cpu->subset.in_taken_leaves, 0.15 * built->targets);
  const int32_t targets = job.taken && !symmetric ? cpu->subset.taken_count : built->targets;
  const fs_chunks chunks = near_chunks(targets);
  fs_arrays unmasked = work->arrays;
  unmasked.tree.cell = built->cell;
  if (symmetric) {
    FS_TRY(fs_open_outboxes(&cpu->outboxes, &unmasked, vectors, chunks, work->context));
    job.symmetric = &cpu->outboxes, job.wanted = job.tree->cell, job.tree = &unmasked.tree;
    job.copies = job.taken = NULL;
  }
  run_watched(cpu, targets, chunks.grain, near_kernel(cpu, &job), &job);
  if (symmetric) fs_deliver_outboxes(&cpu->outboxes, &unmasked, vectors, threads_of(cpu));
  if (single) fs_sum_clumps_again(&one_sided, kernels_in(cpu, false), work->context);
  return FARSUM_OK;
}

static farsum_status direct(fs_workspace *work, int32_t sources, const fs_listed *listed) {
  const cpu_state *cpu = cpu_of(work);
  const int64_t least_pairs = 1 << 16, grain = FS_MAX(96, least_pairs / (sources + 16));
  fs_job job = job_of(cpu);
  job.direct = true, job.direct_sources = sources;
  if (listed)
    fs_cpu_sum_listed(work, &job, *listed, kernels_in(cpu, false));
  else
    run_watched(cpu, cpu->subset.taken_count, grain, near_kernel(cpu, &job), &job);
  return FARSUM_OK;
}

static farsum_status prepare(fs_workspace *work, fs_accuracy accuracy, const fs_ladder **ladder) {
  cpu_state *cpu = cpu_of(work);
  const fs_accuracy old = cpu->accuracy;
  begin_phase(work, FARSUM_REPORT_OPERATOR_SECONDS);
  if (!cpu->has_ladder || old.order != accuracy.order || old.graded != accuracy.graded)
    fs_order_ladder_init(&cpu->orders, accuracy);
  cpu->has_ladder = true;
  cpu->accuracy = accuracy;
  *ladder = &cpu->orders.ladder;

  const bool single = work->arrays.single_multipoles = accuracy.arithmetic == FS_SINGLE;
  const size_t each = fs_padded_terms(accuracy.order) * fs_real_bytes(single);
  FS_TRY(fs_reserve_expansions(&cpu->expansions, &cpu->built.tree, each, !work->treecode, work->context));
  work->arrays.multipoles = cpu->expansions.multipoles.data;
  work->arrays.multipole_row = cpu->expansions.rows.data;
  FS_TRY(fs_reserve(work->arena, &cpu->scratch, threads_of(cpu) * fs_scratch_bytes(accuracy.order)));
  if (is_general(cpu)) FS_TRY(fs_prepare_derivatives(&cpu->operators[single], accuracy.order, work->arena));
  return fs_prepare_operators(&cpu->operators[single], accuracy.order, &cpu->orders, single, work->arena,
                              threads_of(cpu));
}

static fs_sweep sweep_of(cpu_state *cpu) {
  fs_job job = job_of(cpu);
  job.row = cpu->expansions.rows.data;
  job.multipoles = cpu->expansions.multipoles.data;
  job.scratch = cpu->scratch.data;
  job.order = cpu->accuracy.order;
  job.operators = &cpu->operators[cpu->work.arrays.single_multipoles];
  job.orders = &cpu->orders;
  return (fs_sweep){
      job, far_kernels(cpu), &cpu->built.shape, &cpu->watch, &cpu->work.context->progress, threads_of(cpu)};
}

static farsum_status unless_cancelled(fs_workspace *work) {
  return fs_check_progress(&work->context->progress, &work->context->error);
}

static farsum_status upward(fs_workspace *work, bool from_sources) {
  fs_sweep sweep = sweep_of(cpu_of(work));
  if (from_sources) {
    begin_phase(work, FARSUM_REPORT_P2M_SECONDS);
    run_watched(cpu_of(work), work->arrays.tree.sources, PARTICLE_GRAIN, sweep.kernels->p2m, &sweep.job);
    FS_TRY(unless_cancelled(work));
  }
  begin_phase(work, FARSUM_REPORT_M2M_SECONDS);
  fs_sweep_up(&sweep);
  return FARSUM_OK;
}

/* Locals do not last, so one sweep does all but M2P. A treecode's would be zero, and it has none. */
static farsum_status downward(fs_workspace *work, const uint8_t *grades) {
  cpu_state *cpu = cpu_of(work);
  fs_sweep sweep = sweep_of(cpu);
  fs_job job = sweep.job;
  sweep.job.grades = grades;
  sweep.job.graded = cpu->accuracy.graded;
  if (!work->treecode) {
    begin_phase(work, FARSUM_REPORT_M2L_SECONDS);
    fs_sweep_down(&sweep, &cpu->expansions);
    FS_TRY(unless_cancelled(work));
  }
  if (!work->shape->m2p_entries) return FARSUM_OK;
  begin_phase(work, FARSUM_REPORT_M2P_SECONDS);
  run_watched(cpu, work->arrays.tree.targets, PARTICLE_GRAIN, sweep.kernels->m2p, &job);
  return FARSUM_OK;
}

static farsum_status summarise(fs_workspace *work, const struct fs_model *model) {
  fs_cpu_summarise(model, kernels_in(cpu_of(work), true), work->context->threads);
  return FARSUM_OK;
}

/* The shared loop that sums a near field again has vectors only for charges, so the others take the kernel.
 */
static farsum_status separate(fs_workspace *work, const fs_separating *given, double tolerance) {
  cpu_state *cpu = cpu_of(work);
  fs_separating job = *given;
  int32_t agains = 0;
  if (tolerance > 0 && is_general(cpu)) {
    FS_TRY(fs_reserve(work->arena, &cpu->again, work->arrays.tree.targets * sizeof *job.again));
    job.agains = &agains, job.again = cpu->again.data;
  }
  if (tolerance > 0)
    job.most_position_variance =
        fs_single_p2p_variance((float)(1 / fs_close_distance(tolerance, 1, fs_steepness(work->form))), 0);
  fs_parallel_for(work->context->threads, job.pairs.arrays.tree.groups, 16, kernels_in(cpu, false)->separate,
                  &job);
  const fs_job in_double = job_of(cpu);
  if (agains) fs_sum_rests_again(&in_double, &job, kernels_in(cpu, false), threads_of(cpu));
  return FARSUM_OK;
}

static farsum_status judge(fs_workspace *work, const struct fs_model *model, struct fs_error_totals *totals) {
  fs_cpu_judge(model, work->context->threads, totals);
  return FARSUM_OK;
}

static farsum_status fs_soften_kernel(cpu_state *cpu, const fs_far_softening *job) {
  return fs_cpu_soften(cpu->work.context, &cpu->softening_room, job->soft, &cpu->built.shape, job->pairs);
}

static farsum_status fs_run_mesh_pass_kernel(cpu_state *cpu, const fs_mesh_pass *job) {
  enum { CHUNKS = 1024 }; /* an item may be one product or thousands of particles */
  FS_TRY(fs_reserve(cpu->work.arena, &cpu->scratch, threads_of(cpu) * (size_t)FS_MESH_SCRATCH));
  fs_mesh_pass shared = *job;
  shared.scratch = cpu->scratch.data;
  if (job->items)
    fs_watched_for(&cpu->work.context->progress, threads_of(cpu), job->items, fs_ceil_div(job->items, CHUNKS),
                   kernels_in(cpu, false)->mesh_pass, &shared);
  return FARSUM_OK;
}

static farsum_status fs_sort_by_key_kernel(cpu_state *cpu, const fs_key_sort *sort) {
  return fs_sort_items((fs_counting_sort){sort->key, sort->count, sort->keys, sort->start, NULL, sort->order},
                       cpu->work.arena, &cpu->scratch, threads_of(cpu));
}

static farsum_status fs_sum_moments_kernel(cpu_state *cpu, const fs_moment_job *job) {
  fs_moment_job shared = *job;
  fs_parallel_for(threads_of(cpu), job->portions, 8, kernels_in(cpu, false)->moments, &shared);
  return FARSUM_OK;
}

static farsum_status fs_add_up_kernel(cpu_state *cpu, const fs_counts *job) {
  (void)cpu;
  fs_cpu_add_up(job);
  return FARSUM_OK;
}

static farsum_status fs_sum_boxes_kernel(cpu_state *cpu, const fs_box_sum *job) {
  return fs_cpu_sum_boxes(&cpu->work, job);
}

static void run_over_systems(const cpu_state *cpu, fs_chunk_function *kernel, const fs_system_sum *job,
                             int64_t items, int64_t grain) {
  fs_watched_for(&cpu->work.context->progress, threads_of(cpu), items, grain, kernel, (void *)job);
}

static farsum_status fs_sum_system_waves_kernel(cpu_state *cpu, const fs_system_sum *job) {
  run_over_systems(cpu, kernels_in(cpu, false)->system_waves, job, job->runs, RUN_GRAIN);
  return FARSUM_OK;
}

static farsum_status fs_sum_system_pairs_kernel(cpu_state *cpu, const fs_system_sum *job) {
  for (int way = FS_PLAIN_IN_FLOAT; way <= FS_PLAIN_IN_DOUBLE; way++)
    if (job->ways >> way & 1)
      run_over_systems(cpu, kernels_in(cpu, way == FS_PLAIN_IN_FLOAT)->system_plain, job, job->tiles,
                       TILE_GRAIN);
  if (job->ways >> FS_OPEN_PAIRS)
    run_over_systems(cpu, kernels_in(cpu, false)->system_images, job, job->tiles, TILE_GRAIN);
  return FARSUM_OK;
}

static farsum_status fs_sum_short_pairs_kernel(cpu_state *cpu, const fs_pair_sum *job) {
  fs_pair_sum shared = *job;
  fs_watched_for(&cpu->work.context->progress, threads_of(cpu), job->members.count, 256,
                 kernels_in(cpu, job->single)->short_pairs, &shared);
  return FARSUM_OK;
}

static farsum_status fs_divert_kernel(cpu_state *cpu, const bool *aside) {
  (void)cpu, (void)aside;
  return FARSUM_OK;
}

static farsum_status fs_sum_higher_kernel(cpu_state *cpu, const fs_higher_on_tree *job) {
  fs_higher_on_tree shared = *job;
  fs_watched_for(&cpu->work.context->progress, threads_of(cpu), job->count, 128,
                 kernels_in(cpu, false)->higher, &shared);
  return FARSUM_OK;
}

#define RUN_KERNEL(kernel, job_type)                                                                         \
  if (step == kernel##_number) return kernel##_kernel(cpu_of(work), job);

static farsum_status run_step(fs_workspace *work, int step, const void *job, int64_t items, fs_tally *tally) {
  FS_ALL_STEPS(FS_SKIP_STEP, FS_SKIP_STEP, RUN_KERNEL)
  fs_cpu_run_step(step, job, items, tally, work->context->threads);
  return FARSUM_OK;
}

static farsum_status store(fs_workspace *work, const fs_storing *job) {
  if (!job->output[FS_POTENTIAL].component[0] && !job->output[FS_GRADIENT].component[0]) return FARSUM_OK;
  return run_step(work, fs_store_row_number, job, job->arrays.rows.count, NULL);
}

static farsum_status copy(fs_workspace *work, void *to, const void *from, size_t bytes) {
  (void)work;
  memcpy(to, from, bytes);
  return FARSUM_OK;
}

static farsum_status is_done(fs_workspace *work) {
  (void)work;
  return FARSUM_OK;
}

static void sum_range(int kernel_downgrade, const fs_arrays *arrays, int32_t first, int32_t sources,
                      double *const target[3], int32_t targets, fs_result_double sum[]) {
  fs_cpu_sum_range(fs_choose_kernels(false, kernel_downgrade), arrays, first, sources, target, targets, sum,
                   NULL);
}

const fs_host_loops *fs_cpu_loops(void) {
  static const fs_host_loops loops = {fs_cpu_run_step, sum_range};
  return &loops;
}

const fs_backend *fs_cpu_backend(void) {
  static const fs_backend backend = {.kind = FARSUM_BACKEND_CPU,
                                     .tuning = tuning,
                                     .create = create,
                                     .destroy = destroy,
                                     .copy = copy,
                                     .run_step = run_step,
                                     .wait = is_done,
                                     .store = store,
                                     .mark = mark,
                                     .phase_seconds = phase_seconds,
                                     .build = build,
                                     .take_rows = take_rows,
                                     .prepare = prepare,
                                     .upward = upward,
                                     .near = near,
                                     .downward = downward,
                                     .direct = direct,
                                     .summarise = summarise,
                                     .separate = separate,
                                     .judge = judge};
  return &backend;
}
