/* The bodies stay on the GPU. Both this file and farsum work on CUDA's default stream, so in order. */
#include "galaxies.h"

static void check(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

enum { THREADS = 256 };

/* The list of the active bodies is followed by its length. */
static swarm take(body *on_host, int count) {
  swarm taken = {count, nullptr, nullptr, nullptr};
  check(cudaMalloc(&taken.bodies, count * sizeof(body)));
  check(cudaMalloc(&taken.active, (count + 1) * sizeof(int32_t)));
  check(cudaMalloc(&taken.fields, count * sizeof(field)));
  check(cudaMemcpy(taken.bodies, on_host, count * sizeof(body), cudaMemcpyHostToDevice));
  return taken;
}

static __global__ void drift_each(swarm taken, moment now) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  if (i < taken.count && drift(&taken.bodies[i], &now))
    taken.active[atomicAdd(&taken.active[taken.count], 1)] = i;
}

static int drift_all(swarm taken, const moment *now) {
  int32_t active = 0;
  check(cudaMemset(&taken.active[taken.count], 0, sizeof active));
  drift_each<<<taken.count / THREADS + 1, THREADS>>>(taken, *now);
  check(cudaGetLastError());
  check(cudaMemcpy(&active, &taken.active[taken.count], sizeof active, cudaMemcpyDeviceToHost));
  return active;
}

static __global__ void end_each(swarm taken, int active) {
  const int row = blockIdx.x * THREADS + threadIdx.x;
  if (row < active)
    end_step(&taken.bodies[active == taken.count ? row : taken.active[row]], taken.fields[row]);
}

static void end_steps(swarm taken, int active) {
  end_each<<<active / THREADS + 1, THREADS>>>(taken, active);
  check(cudaGetLastError());
}

static void fetch(body *on_host, swarm taken) {
  check(cudaMemcpy(on_host, taken.bodies, taken.count * sizeof(body), cudaMemcpyDeviceToHost));
}

static void release(swarm taken) {
  check(cudaFree(taken.bodies)), check(cudaFree(taken.active)), check(cudaFree(taken.fields));
}

const processor gpu = {FARSUM_DEVICE, take, drift_all, end_steps, fetch, release};
