// How the host follows a kernel that may run for long, and stops it (base/progress.h).
#ifndef FS_SIGNALS_CUH
#define FS_SIGNALS_CUH

#include "device.cuh"

// In pinned memory.
struct fs_signal_board {
  int cancelled;
  float done;
};

// Both are null where nobody watches. Few blocks cross the bus, and they leave word for the rest in `relay`.
struct fs_signals {
  volatile fs_signal_board *board;
  volatile int *relay;
};

// For a whole warp, before its item.
__device__ __forceinline__ bool fs_is_cancelled(fs_signals signals, int64_t item, int64_t items) {
  if (!signals.board) return false;
  int cancelled = 0;
  if (threadIdx.x % 32 == 0) {
    if (item % 128 == 0) {
      signals.board->done = float(item) / float(items);
      if (signals.board->cancelled) *signals.relay = 1;
    }
    cancelled = *signals.relay;
  }
  return __shfl_sync(FS_ALL_LANES, cancelled, 0);
}

struct fs_gpu;

// Precedes such kernels. No earlier one may be running.
farsum_status fs_open_signals(fs_gpu *gpu, fs_signals *signals);

// Follows them. If anybody watches, waits for them and reports meanwhile.
farsum_status fs_follow(fs_gpu *gpu, fs_signals signals);

#endif
