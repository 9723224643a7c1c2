#include "signals.cuh"

#include <unistd.h>

#include "state.cuh"

farsum_status fs_open_signals(fs_gpu *gpu, fs_signals *signals) {
  fs_device *device = &gpu->device;
  *signals = {};
  if (!fs_is_watched(&gpu->context->progress)) return FARSUM_OK;
  FS_TRY(fs_reserve(&gpu->pinned, &gpu->board, sizeof(fs_signal_board)));
  FS_TRY(fs_reserve(&device->arena, &gpu->relay, sizeof(int)));
  FS_CUDA(device, cudaMemsetAsync(gpu->relay.data, 0, sizeof(int), device->stream));
  *fs_data<fs_signal_board>(gpu->board) = {};
  *signals = {fs_data<fs_signal_board>(gpu->board), fs_data<int>(gpu->relay)};
  return FARSUM_OK;
}

// It spins as CUDA's own wait does, until a nap no longer adds a noticeable share.
farsum_status fs_follow(fs_gpu *gpu, fs_signals signals) {
  const double spinning = 0.1;
  if (!signals.board) return FARSUM_OK;
  for (const double start = fs_seconds();;) {
    const cudaError_t state = cudaStreamQuery(gpu->device.stream);
    if (state != cudaErrorNotReady) return fs_cuda_status(&gpu->device, state, "cudaStreamQuery");
    if (fs_report_progress(&gpu->context->progress, signals.board->done)) signals.board->cancelled = 1;
    if (fs_seconds() > start + spinning) (void)usleep(200);
  }
}
