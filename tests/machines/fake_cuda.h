/* A CUDA runtime and driver that stand for other people's machines, through the linker's --wrap. They run no
 * kernel, so their GPUs have too little memory for any points. */
#ifndef TESTS_FAKE_CUDA_H
#define TESTS_FAKE_CUDA_H

#include <cuda_runtime_api.h>
#include <stdbool.h>

enum { FAKE_GPUS = 2 };

typedef struct {
  cudaError_t start_error, load_error; /* on making its context, and on loading a kernel */
  bool has_context;
  int allocations; /* so far */
} fake_gpu;

/* Zero is every field's default, but the driver's version. */
typedef struct {
  int driver_version;
  cudaError_t count_error;
  fake_gpu gpu[FAKE_GPUS];
  fake_gpu *current; /* whose context is */
  int chosen;        /* by cudaSetDevice */
  cudaStream_t capturing;
  bool capture_spoiled;
  int live_allocations;
  struct {
    void *to;
    const void *from;
    size_t bytes;
  } pending; /* a copy is put off for as long as CUDA's manual allows */
} fake_machine;

extern fake_machine machine;

#endif
