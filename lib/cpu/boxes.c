#include "cpu/boxes.h"

#include <stdlib.h>
#include <string.h>

#include "boxes/steps.h"
#include "cpu/kernels.h"
#include "cpu/steps.h"

enum { BOX_GRAIN = 64, WAVE_GRAIN = 64, PRODUCT_GRAIN = 1024, TILE_LENGTH = 16 };

void fs_cpu_add_up(const fs_counts *job) {
  for (int32_t i = 0, total = 0; i < job->items; i++) {
    const int32_t count = job->count[i];
    job->count[i] = total, total += count;
  }
}

static void multiply(fs_context *context, const fs_box_transform *job) {
  for (int i = 0; i < job->stages; i++) {
    fs_product_job stage = job->stage[i];
    fs_watched_for(&context->progress, context->threads, stage.outer * stage.width, PRODUCT_GRAIN,
                   fs_choose_kernels(stage.single, context->kernel_downgrade)->box_product, &stage);
  }
}

static farsum_status run_pass(fs_workspace *work, int phase, fs_chunk_function *pass, void *job,
                              int64_t items, int64_t grain) {
  fs_context *context = work->context;
  fs_report_phase(&context->progress, phase);
  fs_cpu_backend()->mark(work, phase);
  fs_watched_for(&context->progress, context->threads, items, grain, pass, job);
  return fs_check_progress(&context->progress, &context->error);
}

static void clear_near_field(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_box_passes *job = context;
  const size_t real = fs_real_bytes(job->single_near), first = real * job->start[begin],
               bytes = real * job->start[end] - first;
  memset((char *)job->near_results + 4 * first, 0, 4 * bytes);
  memset((char *)job->closeness + first, 0, bytes);
}

/* The first half of the near boxes lie at or before a box along the first axis. */
static farsum_status sum_near(fs_workspace *work, fs_box_sum *sum) {
  const fs_kernels *kernels = fs_choose_kernels(sum->passes.single_near, work->context->kernel_downgrade);
  if (fs_is_general(&sum->passes))
    return run_pass(work, FARSUM_REPORT_P2P_SECONDS, kernels->box_general_near, sum,
                    sum->passes.numbering.boxes, BOX_GRAIN / 8);
  const fs_numbering *numbering = &sum->passes.numbering;
  fs_box_tiles tiles = {sum, {1, 1, TILE_LENGTH}, {0}, 0};
  for (int i = 0; i < sum->near.count; i++)
    for (int a = 0; a < 3; a++)
      tiles.size[a] = FS_MAX(tiles.size[a], (a ? 2 : 1) * abs(sum->near.offset[i][a]));
  FS_TRY(run_pass(work, FARSUM_REPORT_P2P_SECONDS, clear_near_field, &sum->passes, numbering->boxes,
                  (int64_t)TILE_LENGTH * BOX_GRAIN));
  for (; tiles.colour < 8; tiles.colour++) {
    for (int a = 0; a < 3; a++)
      tiles.count[a] =
          (int32_t)(fs_ceil_div(numbering->wrap[a][a], tiles.size[a]) + 1 - (tiles.colour >> a & 1)) / 2;
    FS_TRY(run_pass(work, FARSUM_REPORT_P2P_SECONDS, kernels->box_near, &tiles,
                    (int64_t)tiles.count[0] * tiles.count[1] * tiles.count[2], 1));
  }
  return FARSUM_OK;
}

/* The transforms count as M2M and L2L, whose work they do. */
static farsum_status transform(fs_workspace *work, int phase, const fs_box_transform *job) {
  if (!job->stages) return FARSUM_OK;
  fs_report_phase(&work->context->progress, phase);
  fs_cpu_backend()->mark(work, phase);
  multiply(work->context, job);
  return fs_check_progress(&work->context->progress, &work->context->error);
}

static farsum_status make_table(fs_workspace *work, const fs_table_work *table) {
  const fs_table_job *job = &table->job;
  const int threads = work->context->threads;
  fs_cpu_backend()->mark(work, FARSUM_REPORT_OPERATOR_SECONDS);
  fs_cpu_run_step(fs_start_table_number, job, fs_teams_for(job->offsets) + job->waves, NULL, threads);
  FS_TRY(transform(work, FARSUM_REPORT_OPERATOR_SECONDS, &table->transform));
  fs_cpu_run_step(fs_add_aliases_number, job, fs_teams_for(job->waves), NULL, threads);
  return FARSUM_OK;
}

static farsum_status strain_table(fs_workspace *work, const fs_table_work *strain) {
  const fs_table_job *job = &strain->job;
  FS_TRY(transform(work, FARSUM_REPORT_M2L_SECONDS, &strain->transform));
  fs_cpu_run_step(fs_strain_table_number, job, fs_teams_for(job->offsets + job->waves), NULL,
                  work->context->threads);
  return FARSUM_OK;
}

static farsum_status expand(fs_workspace *work, const fs_kernels *kernels, const fs_box_passes *job) {
  for (int part = 0; part < fs_source_parts(job); part++) {
    fs_box_passes own = *job;
    if (part)
      own.point[FS_BOX_CHARGE] = fs_charges_of_part(job, part), own.multipoles = fs_part_at(job, part),
      own.totals = NULL;
    FS_TRY(
        run_pass(work, FARSUM_REPORT_P2M_SECONDS, kernels->box_p2m, &own, job->numbering.boxes, BOX_GRAIN));
  }
  if (fs_source_parts(job) > 1)
    fs_cpu_run_step(fs_add_source_parts_number, job, fs_terms_in_boxes(job), NULL, work->context->threads);
  return FARSUM_OK;
}

static farsum_status evaluate(fs_workspace *work, const fs_kernels *kernels, const fs_box_passes *job) {
  if (fs_local_parts(job) > 1)
    fs_cpu_run_step(fs_differentiate_local_number, job, fs_terms_in_boxes(job), NULL, work->context->threads);
  for (int part = 0; part < fs_local_parts(job); part++) {
    fs_box_passes own = *job;
    if (part)
      own.locals = fs_part_at(job, part), own.far_results = job->general.far_rows[part - 1], own.power = NULL;
    FS_TRY(
        run_pass(work, FARSUM_REPORT_L2P_SECONDS, kernels->box_l2p, &own, job->numbering.boxes, BOX_GRAIN));
  }
  return FARSUM_OK;
}

farsum_status fs_cpu_sum_boxes(fs_workspace *work, const fs_box_sum *sum) {
  fs_box_sum job = *sum;
  const fs_kernels *kernels = fs_choose_kernels(job.passes.single, work->context->kernel_downgrade);
  if (sum->table) FS_TRY(make_table(work, sum->table));
  if (sum->due & FS_BOX_EARLY_P2P) FS_TRY(sum_near(work, &job));
  if (sum->due & FS_BOX_P2M) FS_TRY(expand(work, kernels, &job.passes));
  FS_TRY(transform(work, FARSUM_REPORT_M2M_SECONDS, &job.forward));
  if (sum->due & FS_BOX_M2L)
    FS_TRY(run_pass(work, FARSUM_REPORT_M2L_SECONDS, kernels->box_m2l, &job.passes, job.passes.waves,
                    WAVE_GRAIN));
  if (sum->strain) FS_TRY(strain_table(work, sum->strain));
  FS_TRY(transform(work, FARSUM_REPORT_L2L_SECONDS, &job.backward));
  return sum->due & FS_BOX_L2P ? evaluate(work, kernels, &job.passes) : FARSUM_OK;
}
