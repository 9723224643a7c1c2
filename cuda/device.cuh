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
  fs_buffer scratch; // the tree builder's, and between builds the expansions'
  fs_buffer small;   // for reductions
  void *mailbox;     // pinned host memory for small results
};

farsum_status fs_cuda_status(fs_device *device, cudaError_t error, const char *what);

#define FS_CUDA(device, call) FS_TRY(fs_cuda_status(device, call, #call))

inline farsum_status fs_launched(fs_device *device, const char *kernel) {
  return fs_cuda_status(device, cudaGetLastError(), kernel);
}

inline unsigned fs_blocks(int64_t items, int per_block) {
  return (unsigned)FS_MAX(fs_ceil_div(items, per_block), 1);
}

// Waits for the stream, and copies one small value from the device.
template <class T> farsum_status fs_fetch(fs_device *device, T *value, const void *on_device) {
  static_assert(sizeof(T) <= FS_MAILBOX_BYTES);
  FS_CUDA(device,
          cudaMemcpyAsync(device->mailbox, on_device, sizeof(T), cudaMemcpyDeviceToHost, device->stream));
  FS_CUDA(device, cudaStreamSynchronize(device->stream));
  *value = *static_cast<const T *>(device->mailbox);
  return FARSUM_OK;
}

#endif
