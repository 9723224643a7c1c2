/* galaxies [BODIES [STEPS [PICTURE.ppm]]]: a collision by leapfrog, on the GPU if there is one. */
#include "galaxies.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { REPORTS = 10 };
static const double time_step = 0.15, tolerance = 1e-3;

typedef struct {
  const processor *on;
  farsum_plan *plan;
  int count;
  body *bodies, *moving; /* on the host, and where the processor keeps them */
} simulation;

typedef struct {
  double kinetic, potential, momentum[3], summed_momenta;
} totals;

void fail(const char *message) {
  fprintf(stderr, "galaxies: %s\n", message);
  exit(1);
}

static void check(const simulation *sim, farsum_status status) {
  if (status != FARSUM_OK) fail(farsum_message(sim->plan));
}

static void find_accelerations(const simulation *sim) {
  const farsum_memory memory = sim->on->memory;
  body *first = sim->moving;
  const farsum_input positions = {.data = first->position, .memory = memory, .stride = sizeof(body)};
  const farsum_input lengths = {.data = &first->softening, .memory = memory, .stride = sizeof(body)};
  const farsum_input masses = {.data = &first->mass, .memory = memory, .stride = sizeof(body)};
  const farsum_output accelerations = {.data = first->acceleration, .memory = memory, .stride = sizeof(body)};
  check(sim, farsum_set_softened_points(sim->plan, sim->count, &positions, &lengths, 0, NULL, NULL));
  check(sim, farsum_evaluate(sim->plan, &masses, NULL, &accelerations));
}

static void step(const simulation *sim) {
  sim->on->advance(sim->moving, sim->count, time_step / 2, time_step);
  find_accelerations(sim);
  sim->on->advance(sim->moving, sim->count, time_step / 2, 0);
}

static double length(const double v[3]) { return sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]); }

/* Only this brings the bodies to the host. */
static totals measure(const simulation *sim) {
  totals sum = {0};
  double binding = 0;
  check(sim, farsum_energy(sim->plan, &binding));
  sum.potential = -binding;
  sim->on->fetch(sim->bodies, sim->moving, sim->count);
  for (const body *one = sim->bodies; one < sim->bodies + sim->count; one++) {
    const double speed = length(one->velocity);
    sum.kinetic += 0.5 * one->mass * speed * speed;
    sum.summed_momenta += one->mass * speed;
    for (int k = 0; k < 3; k++) sum.momentum[k] += one->mass * one->velocity[k];
  }
  return sum;
}

static void report(double time, totals now, totals start) {
  double change[3];
  for (int k = 0; k < 3; k++) change[k] = now.momentum[k] - start.momentum[k];
  printf("%6.2f %9.5f %10.5f %13.1e %15.1e\n", time, now.kinetic, now.potential,
         (now.kinetic + now.potential) / (start.kinetic + start.potential) - 1,
         length(change) / start.summed_momenta);
  fflush(stdout);
}

static void run(const simulation *sim, int steps) {
  printf("%d bodies on the %s\n", sim->count, sim->on == &cpu ? "CPU" : "GPU");
  puts("  time   kinetic  potential  energy drift  momentum drift");
  find_accelerations(sim);
  const totals start = measure(sim);
  report(0, start, start);
  for (int done = 1; done <= steps; done++) {
    step(sim);
    if (done % (1 + (steps - 1) / REPORTS) == 0 || done == steps)
      report(done * time_step, measure(sim), start);
  }
}

static int whole_number(const char *text, int least) {
  char *end;
  const double value = strtod(text, &end);
  if (end == text || *end || value != floor(value) || value < least || value > FARSUM_MAX_COUNT)
    fail("usage: galaxies [BODIES [STEPS [PICTURE.ppm]]], with at least 100 bodies");
  return (int)value;
}

int main(int argc, char **argv) {
  simulation sim = {.on = &cpu, .count = argc > 1 ? whole_number(argv[1], 100) : 100000};
  const int steps = argc > 2 ? whole_number(argv[2], 0) : 240;
  const char *picture = argc > 3 ? argv[3] : "galaxies.ppm";
#ifdef HAVE_CUDA
  if (farsum_device_count() > 0) sim.on = &gpu;
#endif
  sim.bodies = calloc((size_t)sim.count, sizeof(body));
  if (!sim.bodies || farsum_plan_create(&sim.plan)) fail("out of memory");
  check(&sim, farsum_set_tolerance(sim.plan, tolerance));
  check(&sim, farsum_set_backend(sim.plan, sim.on == &cpu ? FARSUM_BACKEND_CPU : FARSUM_BACKEND_CUDA));

  make_galaxies(sim.bodies, sim.count);
  sim.moving = sim.on->take(sim.bodies, sim.count);
  run(&sim, steps);
  if (!write_picture(picture, sim.bodies, sim.count)) fail("cannot write the picture");
  printf("wrote %s\n", picture);

  farsum_plan_destroy(sim.plan);
  sim.on->release(sim.moving);
  free(sim.bodies);
  return 0;
}
