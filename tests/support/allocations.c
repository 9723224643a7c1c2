#include "allocations.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LIVE = 4096, NAN_BYTE = 0xFF };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool watching;
static int64_t doomed_attempt;
static allocation_counts counts;
static void *live[MOST_LIVE];

void watch_allocations(int64_t doomed) {
  pthread_mutex_lock(&lock);
  counts = (allocation_counts){0};
  doomed_attempt = doomed;
  watching = true;
  pthread_mutex_unlock(&lock);
}

allocation_counts allocations_so_far(void) {
  pthread_mutex_lock(&lock);
  const allocation_counts now = counts;
  pthread_mutex_unlock(&lock);
  return now;
}

allocation_counts stop_watching_allocations(void) {
  pthread_mutex_lock(&lock);
  watching = false;
  pthread_mutex_unlock(&lock);
  return allocations_so_far();
}

static bool must_fail(void) {
  pthread_mutex_lock(&lock);
  const bool fails = watching && ++counts.attempts == doomed_attempt;
  counts.refused += fails;
  pthread_mutex_unlock(&lock);
  return fails;
}

static void *remember(void *data) {
  pthread_mutex_lock(&lock);
  if (watching && data) {
    if (counts.live == MOST_LIVE) abort();
    live[counts.live++] = data;
  }
  pthread_mutex_unlock(&lock);
  return data;
}

static void *forget(void *data) {
  pthread_mutex_lock(&lock);
  for (int64_t i = 0; watching && i < counts.live; i++)
    if (live[i] == data) live[i] = live[--counts.live];
  pthread_mutex_unlock(&lock);
  return data;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker sets these names */
int __real_posix_memalign(void **data, size_t alignment, size_t bytes);
void __real_free(void *data);

/* Fresh memory is mostly zeros, which would hide a read of what was never written. */
int __wrap_posix_memalign(void **data, size_t alignment, size_t bytes) {
  const int error = must_fail() ? ENOMEM : __real_posix_memalign(data, alignment, bytes);
  if (!error) memset(remember(*data), NAN_BYTE, bytes);
  return error;
}

void __wrap_free(void *data) { __real_free(forget(data)); }

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

typedef cudaError_t cuda_allocator(void **data, size_t bytes);
cuda_allocator __real_cudaMalloc, __real_cudaMallocHost;
cudaError_t __real_cudaFree(void *data);
cudaError_t __real_cudaFreeHost(void *data);

/* The failure is a real one, of a petabyte, so that it also sets the runtime's last error. */
static cudaError_t allocate_with(cuda_allocator *allocator, void **data, size_t bytes) {
  const cudaError_t error = must_fail() ? __real_cudaMalloc(data, (size_t)1 << 50) : allocator(data, bytes);
  if (error == cudaSuccess) remember(*data);
  return error;
}

cudaError_t __wrap_cudaMalloc(void **data, size_t bytes) {
  return allocate_with(__real_cudaMalloc, data, bytes);
}

cudaError_t __wrap_cudaMallocHost(void **data, size_t bytes) {
  return allocate_with(__real_cudaMallocHost, data, bytes);
}

cudaError_t __wrap_cudaFree(void *data) { return __real_cudaFree(forget(data)); }

cudaError_t __wrap_cudaFreeHost(void *data) { return __real_cudaFreeHost(forget(data)); }
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
