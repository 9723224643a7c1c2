#include "memory.h"

#include <string.h>

static void *copy_on_host(const void *data, size_t bytes) {
  void *copy = scratch(bytes);
  return bytes ? memcpy(copy, data, bytes) : copy;
}

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

static void free_on_device(void *data) { CHECK(cudaFree(data) == cudaSuccess); }

void *copy_to(farsum_memory memory, const void *data, size_t bytes) {
  if (memory == FARSUM_HOST) return copy_on_host(data, bytes);
  void *copy = NULL;
  CHECK(cudaMalloc(&copy, FS_MAX(bytes, 1)) == cudaSuccess);
  own(copy, free_on_device);
  CHECK(cudaMemcpy(copy, data, bytes, cudaMemcpyHostToDevice) == cudaSuccess);
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  return copy;
}

void *copy_from(farsum_memory memory, const void *data, size_t bytes) {
  if (memory == FARSUM_HOST) return copy_on_host(data, bytes);
  void *copy = scratch(bytes);
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK(cudaMemcpy(copy, data, bytes, cudaMemcpyDeviceToHost) == cudaSuccess);
  return copy;
}
#else
void *copy_to(farsum_memory memory, const void *data, size_t bytes) {
  if (memory != FARSUM_HOST) abandon("a build without CUDA has no device memory");
  return copy_on_host(data, bytes);
}

void *copy_from(farsum_memory memory, const void *data, size_t bytes) { return copy_to(memory, data, bytes); }
#endif
