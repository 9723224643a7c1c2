// What every part of the CUDA back end works with: a stream, memory, and a way to report failure.
#ifndef FS_DEVICE_CUH
#define FS_DEVICE_CUH

#include <cuda_runtime.h>

#include "base/arena.h"

enum { FS_MAILBOX_BYTES = 4096 };
constexpr unsigned FS_ALL_LANES = ~0U;

struct fs_device {
  int number, multiprocessors, capability; // capability: 90 for sm_90
  cudaStream_t stream;
  fs_error *error;
  fs_arena arena;
  fs_buffer scratch;     // the tree builder's, and between builds the expansions'
  fs_buffer counter;     // holds `blocks_done`
  fs_buffer small;       // for reductions
  unsigned *blocks_done; // zero between the kernels that use fs_is_last_block; and another for a siding
  void *mailbox;         // pinned host memory for small results
};

farsum_status fs_cuda_status(fs_device *device, cudaError_t error, const char *what);

#define FS_CUDA(device, call) FS_TRY(fs_cuda_status(device, call, #call))

inline farsum_status fs_launched(fs_device *device, const char *kernel) {
  return fs_cuda_status(device, cudaGetLastError(), kernel);
}

inline unsigned fs_blocks(int64_t items, int per_block) {
  return (unsigned)FS_MAX(fs_ceil_div(items, per_block), 1);
}

// Gives a device whose arena and mailbox are set the rest of its memory.
farsum_status fs_equip(fs_device *device);

inline farsum_status fs_wait_for(fs_device *device) {
  FS_CUDA(device, cudaStreamSynchronize(device->stream));
  return FARSUM_OK;
}

// For all threads of a block. The last block to ask sees what the first threads of the others wrote before.
__device__ inline bool fs_is_last_block(unsigned *blocks_done) {
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(blocks_done, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  return __syncthreads_or(last);
}

// Waits for the stream, and copies one small value from the device.
template <class T> farsum_status fs_fetch(fs_device *device, T *value, const void *on_device) {
  static_assert(sizeof(T) <= FS_MAILBOX_BYTES);
  FS_CUDA(device,
          cudaMemcpyAsync(device->mailbox, on_device, sizeof(T), cudaMemcpyDeviceToHost, device->stream));
  FS_TRY(fs_wait_for(device));
  *value = *static_cast<const T *>(device->mailbox);
  return FARSUM_OK;
}

#endif
