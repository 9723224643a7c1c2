/* The bodies stay on the GPU. Both this file and farsum work on CUDA's default stream, so in order. */
#include "galaxies.h"

static void check(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

static body *take(body *on_host, int count) {
  body *taken = nullptr;
  check(cudaMalloc(&taken, count * sizeof(body)));
  check(cudaMemcpy(taken, on_host, count * sizeof(body), cudaMemcpyHostToDevice));
  return taken;
}

static __global__ void advance_each(body *bodies, int count, double kick, double drift) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) kick_and_drift(&bodies[i], kick, drift);
}

static void advance(body *taken, int count, double kick, double drift) {
  const int threads = 256;
  advance_each<<<(count + threads - 1) / threads, threads>>>(taken, count, kick, drift);
  check(cudaGetLastError());
}

static void fetch(body *on_host, const body *taken, int count) {
  check(cudaMemcpy(on_host, taken, count * sizeof(body), cudaMemcpyDeviceToHost));
}

static void release(body *taken) { check(cudaFree(taken)); }

const processor gpu = {FARSUM_DEVICE, take, advance, fetch, release};
