/* Leapfrog steps of a star and its disc, with one plan that reads and writes the program's own structs. */
#include <farsum.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BODIES = 5000, STEPS = 20 };

typedef struct {
  double position[3], velocity[3], acceleration[3], mass;
} body;

static body bodies[BODIES];
static const double gravity = 39.478, step = 0.002; /* in astronomical units, years and solar masses */

static void check(const farsum_plan *plan, farsum_status status) {
  if (status == FARSUM_OK) return;
  fprintf(stderr, "farsum: %s\n", plan ? farsum_message(plan) : farsum_status_text(status));
  exit(1);
}

static void start_on_circular_orbits(void) {
  bodies[0].mass = 1;
  for (int i = 1; i < BODIES; i++) {
    const double radius = sqrt(1 + 24.0 * i / BODIES), angle = 2.39996 * i, speed = sqrt(gravity / radius);
    bodies[i] = (body){.position = {radius * cos(angle), radius * sin(angle), 0},
                       .velocity = {-speed * sin(angle), speed * cos(angle), 0},
                       .mass = 1e-3 / BODIES};
  }
}

static void find_accelerations(farsum_plan *plan) {
  const farsum_input positions = {.data = bodies[0].position, .stride = sizeof(body)};
  const farsum_input masses = {.data = &bodies[0].mass, .stride = sizeof(body)};
  const farsum_output accelerations = {.data = bodies[0].acceleration, .stride = sizeof(body)};
  check(plan, farsum_set_points(plan, BODIES, &positions, 0, NULL));
  check(plan, farsum_evaluate(plan, &masses, NULL, &accelerations));
}

static void kick_and_drift(double kick, double drift) {
  for (int i = 0; i < BODIES; i++)
    for (int k = 0; k < 3; k++) {
      bodies[i].velocity[k] += kick * bodies[i].acceleration[k];
      bodies[i].position[k] += drift * bodies[i].velocity[k];
    }
}

static double total_energy(farsum_plan *plan) {
  double binding = 0, kinetic = 0;
  check(plan, farsum_energy(plan, &binding));
  for (int i = 0; i < BODIES; i++)
    for (int k = 0; k < 3; k++)
      kinetic += 0.5 * bodies[i].mass * bodies[i].velocity[k] * bodies[i].velocity[k];
  return kinetic - binding;
}

int main(void) {
  farsum_plan *plan = NULL;
  check(NULL, farsum_plan_create(&plan));
  check(plan, farsum_set_tolerance(plan, 1e-6));
  check(plan, farsum_set_prefactor(plan, gravity));

  start_on_circular_orbits();
  find_accelerations(plan);
  const double initial = total_energy(plan);
  for (int i = 0; i < STEPS; i++) {
    kick_and_drift(step / 2, step);
    find_accelerations(plan);
    kick_and_drift(step / 2, 0);
  }
  const double change = total_energy(plan) / initial - 1;
  farsum_plan_destroy(plan);

  printf("relative change of energy in %d steps: %.1e\n", STEPS, change);
  return fabs(change) < 1e-5 ? 0 : 1;
}
