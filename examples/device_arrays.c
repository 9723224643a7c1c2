/* The potential of a charged sphere, from float arrays that stay on the GPU, on the program's own stream. */
#include <cuda_runtime_api.h>
#include <farsum.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 200000, NO_GPU = 77 };

static float particles[POINTS][4], potential[POINTS]; /* x, y, z and charge, as in a float4 */

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check_cuda(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

static void cover_unit_sphere(void) {
  for (int i = 0; i < POINTS; i++) {
    const double z = 1 - (2 * i + 1.0) / POINTS, across = sqrt(1 - z * z), angle = 2.399963229728653 * i;
    particles[i][0] = (float)(across * cos(angle));
    particles[i][1] = (float)(across * sin(angle));
    particles[i][2] = (float)z;
    particles[i][3] = 1.0F / POINTS;
  }
}

int main(void) {
  if (farsum_device_count() == 0) {
    puts("no usable GPU");
    return NO_GPU;
  }
  cover_unit_sphere();
  cudaStream_t stream = NULL;
  void *device_particles = NULL, *device_potential = NULL;
  check_cuda(cudaStreamCreate(&stream));
  check_cuda(cudaMalloc(&device_particles, sizeof particles));
  check_cuda(cudaMalloc(&device_potential, sizeof potential));
  check_cuda(cudaMemcpyAsync(device_particles, particles, sizeof particles, cudaMemcpyHostToDevice, stream));

  const farsum_input positions = {
      .data = device_particles, .type = FARSUM_FLOAT, .memory = FARSUM_DEVICE, .stride = sizeof particles[0]};
  farsum_input charges = positions;
  charges.data = (float *)device_particles + 3;
  const farsum_output output = {.data = device_potential, .type = FARSUM_FLOAT, .memory = FARSUM_DEVICE};

  farsum_plan *plan = NULL;
  if (farsum_plan_create(&plan)) fail("out of memory");
  if (farsum_set_tolerance(plan, 1e-4) || farsum_set_stream(plan, stream) ||
      farsum_set_points(plan, POINTS, &positions, 0, NULL) || farsum_evaluate(plan, &charges, &output, NULL))
    fail(farsum_message(plan));

  check_cuda(cudaMemcpyAsync(potential, device_potential, sizeof potential, cudaMemcpyDeviceToHost, stream));
  check_cuda(cudaStreamSynchronize(stream));
  farsum_plan_destroy(plan);
  check_cuda(cudaFree(device_particles));
  check_cuda(cudaFree(device_potential));
  check_cuda(cudaStreamDestroy(stream));

  printf("potential on the sphere %.4f (evenly charged: 1)\n", potential[POINTS / 2]);
  return fabsf(potential[POINTS / 2] - 1) < 0.01F ? 0 : 1;
}
