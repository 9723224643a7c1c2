#include "cpu/boxes.h"

#include "cpu/kernels.h"

enum { BOX_GRAIN = 64, WAVE_GRAIN = 64, PRODUCT_GRAIN = 1024 };

void fs_cpu_add_up(const fs_counts *job) {
  for (int32_t i = 0, total = 0; i < job->items; i++) {
    const int32_t count = job->count[i];
    job->count[i] = total, total += count;
  }
}

void fs_cpu_multiply(fs_context *context, const fs_product_job *job) {
  fs_product_job shared = *job;
  fs_watched_for(&context->progress, context->threads, job->outer * job->width, PRODUCT_GRAIN,
                 fs_choose_kernels(job->single, context->kernel_downgrade)->box_product, &shared);
}

static farsum_status run_pass(fs_workspace *work, int phase, fs_chunk_function *pass, void *job,
                              int64_t items, int64_t grain) {
  fs_context *context = work->context;
  fs_report_phase(&context->progress, phase);
  fs_cpu_backend()->mark(work, phase);
  fs_watched_for(&context->progress, context->threads, items, grain, pass, job);
  return fs_check_progress(&context->progress, &context->error);
}

/* The transforms count as M2M and L2L, whose work they do. */
static farsum_status transform(fs_workspace *work, int phase, const fs_product_job stage[], int stages) {
  fs_report_phase(&work->context->progress, phase);
  fs_cpu_backend()->mark(work, phase);
  for (int i = 0; i < stages; i++) fs_cpu_multiply(work->context, &stage[i]);
  return fs_check_progress(&work->context->progress, &work->context->error);
}

farsum_status fs_cpu_sum_boxes(fs_workspace *work, const fs_box_sum *sum) {
  fs_box_sum job = *sum;
  const fs_kernels *kernels = fs_choose_kernels(job.passes.single, work->context->kernel_downgrade);
  const int32_t boxes = job.passes.numbering.boxes;
  FS_TRY(run_pass(work, FARSUM_REPORT_P2P_SECONDS, kernels->box_near, &job, boxes, BOX_GRAIN));
  FS_TRY(run_pass(work, FARSUM_REPORT_P2M_SECONDS, kernels->box_p2m, &job.passes, boxes, BOX_GRAIN));
  FS_TRY(transform(work, FARSUM_REPORT_M2M_SECONDS, job.forward, job.digits));
  FS_TRY(
      run_pass(work, FARSUM_REPORT_M2L_SECONDS, kernels->box_m2l, &job.passes, job.passes.waves, WAVE_GRAIN));
  FS_TRY(transform(work, FARSUM_REPORT_L2L_SECONDS, job.backward, job.digits));
  return run_pass(work, FARSUM_REPORT_L2P_SECONDS, kernels->box_l2p, &job.passes, boxes, BOX_GRAIN);
}
