/* galaxies [BODIES [TICKS [PICTURE.ppm [LONGEST]]]]: a collision by leapfrog, on the GPU if there is one. A
 * body's step takes up to LONGEST ticks. */
#include "galaxies.h"

#include <stdio.h>
#include <stdlib.h>

enum { REPORTS = 10 };
static const double tolerance = 1e-3;

typedef struct {
  const processor *on;
  farsum_plan *plan;
  int count, longest_step;
  body *bodies; /* on the host */
  swarm moving; /* where the processor keeps them */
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

/* All bodies pull, and only the active ones get a result. */
static void end_steps(const simulation *sim, int active) {
  const farsum_memory memory = sim->on->memory;
  body *first = sim->moving.bodies;
  field *fields = sim->moving.fields;
  const bool some = active < sim->count;
  const farsum_input positions = {.data = first->position, .memory = memory, .stride = sizeof(body)};
  const farsum_input lengths = {.data = &first->softening, .memory = memory, .stride = sizeof(body)};
  const farsum_input masses = {.data = &first->mass, .memory = memory, .stride = sizeof(body)};
  const farsum_input listed = {.data = sim->moving.active, .type = FARSUM_INT32, .memory = memory};
  const farsum_output depths = {.data = &fields->depth, .memory = memory, .stride = sizeof(field)};
  const farsum_output accelerations = {
      .data = fields->acceleration, .memory = memory, .stride = sizeof(field)};
  check(sim, farsum_set_softened_points(sim->plan, sim->count, &positions, &lengths, 0, NULL, NULL));
  check(sim, farsum_run(sim->plan, &(farsum_job){.charges = &masses,
                                                 .active = some ? &listed : NULL,
                                                 .n_active = some ? active : 0,
                                                 .potential = &depths,
                                                 .gradient = &accelerations}));
  sim->on->end_steps(sim->moving, active);
}

static void advance(const simulation *sim, int ticks) {
  const swarm holes = {.count = HOLES, .bodies = sim->moving.bodies};
  for (moment now = {.left = ticks, .longest = sim->longest_step}; now.left; now.passed++, now.left--) {
    sim->on->fetch(sim->bodies, holes);
    for (int i = 0; i < HOLES; i++) now.hole[i] = sim->bodies[i];
    const int active = sim->on->drift_all(sim->moving, &now);
    if (active) end_steps(sim, active);
  }
}

static double length(const double v[3]) { return sqrt(dot(v, v)); }

/* Only this brings all bodies to the host. */
static totals measure(const simulation *sim) {
  totals sum = {0};
  double binding = 0;
  check(sim, farsum_energy(sim->plan, &binding));
  sum.potential = -binding;
  sim->on->fetch(sim->bodies, sim->moving);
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

static void run(const simulation *sim, int ticks) {
  printf("%d bodies on the %s\n", sim->count, sim->on == &cpu ? "CPU" : "GPU");
  puts("  time   kinetic  potential  energy drift  momentum drift");
  end_steps(sim, sim->count);
  const totals start = measure(sim);
  report(0, start, start);
  for (int done = 0; done < ticks;) {
    const int most = (1 + (ticks - 1) / REPORTS / sim->longest_step) * sim->longest_step,
              next = most < ticks - done ? most : ticks - done;
    advance(sim, next);
    done += next;
    report(done * TICK, measure(sim), start);
  }
}

static int whole_number(const char *text, int least) {
  char *end;
  const double value = strtod(text, &end);
  if (end == text || *end || value != floor(value) || value < least || value > FARSUM_MAX_COUNT)
    fail("usage: galaxies [BODIES [TICKS [PICTURE.ppm [LONGEST]]]], with at least 100 bodies");
  return (int)value;
}

int main(int argc, char **argv) {
  simulation sim = {.on = &cpu, .count = argc > 1 ? whole_number(argv[1], 100) : 100000};
  const int ticks = argc > 2 ? whole_number(argv[2], 0) : 7200;
  const char *picture = argc > 3 ? argv[3] : "galaxies.ppm";
  sim.longest_step = argc > 4 ? whole_number(argv[4], 1) : 32;
  if (sim.longest_step & (sim.longest_step - 1)) fail("the longest step must be a power of two");
#ifdef HAVE_CUDA
  if (farsum_device_count() > 0) sim.on = &gpu;
#endif
  sim.bodies = calloc((size_t)sim.count, sizeof(body));
  if (!sim.bodies || farsum_plan_create(&sim.plan)) fail("out of memory");
  check(&sim, farsum_set_tolerance(sim.plan, tolerance));
  check(&sim, farsum_set_backend(sim.plan, sim.on == &cpu ? FARSUM_BACKEND_CPU : FARSUM_BACKEND_CUDA));

  make_galaxies(sim.bodies, sim.count);
  sim.moving = sim.on->take(sim.bodies, sim.count);
  run(&sim, ticks);
  if (!write_picture(picture, sim.bodies, sim.count)) fail("cannot write the picture");
  printf("wrote %s\n", picture);

  farsum_plan_destroy(sim.plan);
  sim.on->release(sim.moving);
  free(sim.bodies);
  return 0;
}
