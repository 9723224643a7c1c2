/* farsum as the gravity solver of REBOUND 5. This header is the whole adapter, so it is compiled against your
 * REBOUND, which libfarsum never links. doc/gravity.md is the manual.
 * SPDX-License-Identifier: BSD-3-Clause */
#ifndef FARSUM_REBOUND_H
#define FARSUM_REBOUND_H

#include <farsum.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <rebound.h>

/* Makes farsum the simulation's gravity. Call it after choosing the integrator, which resets that. The plan
 * is returned for further options and reports; it lives in sim->extras, and is freed with the simulation. On
 * failure the result is null, REBOUND has the message, and the gravity is as it was. */
static inline farsum_plan *farsum_rebound_attach(struct reb_simulation *sim, double tolerance);

/* The work of a gravity_custom callback, for one of your own, as where REBOUNDx holds sim->extras. It sets
 * the plan's prefactor, softening and points. A failure leaves zero accelerations and ends the integration
 * with REB_STATUS_GENERIC_ERROR. */
static inline farsum_status farsum_rebound_gravity(struct reb_simulation *sim, farsum_plan *plan);

/* Names that start with fs_ are private. */

typedef struct {
  size_t begin, end;
} fs_rebound_range;

static inline size_t fs_rebound_min(size_t a, size_t b) { return a < b ? a : b; }

static inline fs_rebound_range fs_rebound_span(size_t begin, size_t end) {
  const fs_rebound_range range = {fs_rebound_min(begin, end), end};
  return range;
}

static inline farsum_input fs_rebound_field(const double *first) {
  farsum_input field;
  memset(&field, 0, sizeof field);
  field.data = first;
  field.stride = sizeof(struct reb_particle);
  return field;
}

/* Adds the pull of `sources` on `targets`, which are either the same particles or others. */
static inline farsum_status fs_rebound_pull(farsum_plan *plan, struct reb_particle *particles,
                                            fs_rebound_range sources, fs_rebound_range targets) {
  const int64_t n_sources = (int64_t)(sources.end - sources.begin);
  const int64_t n_targets = (int64_t)(targets.end - targets.begin);
  if (!n_sources || !n_targets) return FARSUM_OK;
  const farsum_input from = fs_rebound_field(&particles[sources.begin].x);
  const farsum_input masses = fs_rebound_field(&particles[sources.begin].m);
  const farsum_input at = fs_rebound_field(&particles[targets.begin].x);
  farsum_output accelerations;
  memset(&accelerations, 0, sizeof accelerations);
  accelerations.data = &particles[targets.begin].ax;
  accelerations.stride = sizeof *particles;
  accelerations.add = 1;
  const farsum_status status = sources.begin == targets.begin
                                   ? farsum_set_points(plan, n_sources, &from, 0, NULL)
                                   : farsum_set_points(plan, n_sources, &from, n_targets, &at);
  return status ? status : farsum_evaluate(plan, &masses, NULL, &accelerations);
}

/* The pairs of REBOUND's direct sum. Wisdom-Holman integrators leave the first particle out, or the pair of
 * the first two, which then lead: they pull the rest but not each other. */
static inline farsum_status fs_rebound_sum(struct reb_simulation *sim, farsum_plan *plan) {
  const size_t ignored = (size_t)sim->gravity_ignore_terms, first = ignored == 1 ? 2 : ignored == 2;
  const size_t n_active = fs_rebound_min(sim->N_active, sim->N);
  const fs_rebound_range leaders = fs_rebound_span(0, ignored == 1 ? fs_rebound_min(2, n_active) : 0);
  const fs_rebound_range active = fs_rebound_span(first, n_active);
  const fs_rebound_range test = fs_rebound_span(first > n_active ? first : n_active, sim->N);
  const size_t pulling = sim->testparticle_type ? sim->N : n_active;
  const fs_rebound_range pulls[][2] = {{leaders, fs_rebound_span(first, sim->N)},
                                       {fs_rebound_span(first, pulling), leaders},
                                       {active, test},
                                       {fs_rebound_span(test.begin, pulling), active},
                                       {active, active}};
  farsum_status status = farsum_set_prefactor(plan, sim->G);
  if (!status) status = farsum_set_softening(plan, FARSUM_PLUMMER, fabs(sim->softening));
  for (size_t i = 0; !status && i < sizeof pulls / sizeof *pulls; i++)
    status = fs_rebound_pull(plan, sim->particles, pulls[i][0], pulls[i][1]);
  return status;
}

/* Why the simulation cannot be served; null if it can. */
static inline const char *fs_rebound_obstacle(const struct reb_simulation *sim) {
  static const char *const own_gravity[] = {"mercurius", "trace", "eos", "whfast512"};
  if (sim->N_ghost_x || sim->N_ghost_y || sim->N_ghost_z) return "ghost boxes are not supported";
  if (sim->N_var) return "variational particles are not supported";
  for (size_t i = 0; i < sizeof own_gravity / sizeof *own_gravity; i++)
    if (sim->integrator.name && strcmp(sim->integrator.name, own_gravity[i]) == 0)
      return "this integrator computes gravity itself; take leapfrog, ias15 or whfast";
  return NULL;
}

static inline void fs_rebound_complain(struct reb_simulation *sim, const char *cause) {
  char text[REB_STRING_SIZE_MAX - 2];
  snprintf(text, sizeof text, "farsum: %s", cause);
  reb_simulation_error(sim, text);
}

static inline void fs_rebound_clear(struct reb_simulation *sim) {
  for (size_t i = 0; i < sim->N; i++) sim->particles[i].ax = sim->particles[i].ay = sim->particles[i].az = 0;
}

static inline farsum_status farsum_rebound_gravity(struct reb_simulation *sim, farsum_plan *plan) {
  if (!sim) return FARSUM_ERROR_NULL;
  fs_rebound_clear(sim);
  const char *obstacle = plan ? fs_rebound_obstacle(sim) : "the plan is null";
  const farsum_status status = !plan      ? FARSUM_ERROR_NULL
                               : obstacle ? FARSUM_ERROR_OPTION
                                          : fs_rebound_sum(sim, plan);
  if (status == FARSUM_OK) {
    if (sim->additional_forces) sim->additional_forces(sim); /* REBOUND leaves these to a custom gravity */
    return status;
  }
  fs_rebound_clear(sim);
  /* A step may ask many times, and each message would end one more integration. */
  if (sim->status != REB_STATUS_GENERIC_ERROR)
    fs_rebound_complain(sim, obstacle ? obstacle : farsum_message(plan));
  sim->status = REB_STATUS_GENERIC_ERROR;
  return status;
}

static inline void fs_rebound_cleanup(struct reb_simulation *sim) {
  farsum_plan_destroy((farsum_plan *)sim->extras);
  sim->extras = NULL;
}

static inline void fs_rebound_callback(struct reb_simulation *sim) {
  farsum_rebound_gravity(sim, sim->extras_cleanup == fs_rebound_cleanup ? (farsum_plan *)sim->extras : NULL);
}

static inline farsum_plan *farsum_rebound_attach(struct reb_simulation *sim, double tolerance) {
  if (!sim) return NULL;
  const char *obstacle = fs_rebound_obstacle(sim);
  if (sim->extras && sim->extras_cleanup != fs_rebound_cleanup)
    obstacle = "sim->extras is in use; call farsum_rebound_gravity from a callback of your own";
  farsum_plan *plan = (farsum_plan *)sim->extras;
  if (!obstacle && !plan && farsum_plan_create(&plan)) obstacle = "out of memory";
  if (!obstacle && farsum_set_tolerance(plan, tolerance)) obstacle = farsum_message(plan);
  if (obstacle) {
    fs_rebound_complain(sim, obstacle);
    if (plan != sim->extras) farsum_plan_destroy(plan);
    return NULL;
  }
  sim->extras = plan;
  sim->extras_cleanup = fs_rebound_cleanup;
  sim->gravity_custom = fs_rebound_callback;
#ifdef __cplusplus
  sim->gravity = reb_simulation::REB_GRAVITY_CUSTOM;
#else
  sim->gravity = REB_GRAVITY_CUSTOM;
#endif
  return plan;
}

#ifdef __cplusplus
}
#endif
#endif
