/* Two galaxies collide. G, each galaxy's mass and its halo's scale radius are 1. */
#ifndef GALAXIES_H
#define GALAXIES_H

#include <farsum.h>
#include <math.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define ON_BOTH __host__ __device__
extern "C" {
#else
#define ON_BOTH
#endif

/* The shortest time step. A body's own is a power of two of those, and at most a share of the time that an
 * orbit around a black hole takes for a radian. */
#define TICK 0.005
#define SHARE_OF_RADIAN 0.2

enum { HOLES = 2 }; /* they are the first bodies */

typedef struct {
  double acceleration[3], depth; /* the latter is minus the gravitational potential */
} field;

typedef struct {
  double position[3], velocity[3], mass, softening;
  double birth_radius; /* of a star in its disc, which sets its colour; 0 for dark matter */
  field felt;          /* when its step began */
  int step, left;      /* in ticks */
} body;

typedef struct {
  int passed, left; /* ticks since all bodies began a step together, and until they must all end one */
  int longest;      /* step */
  body hole[HOLES];
} moment;

ON_BOTH static inline void half_kick(body *one) {
  for (int k = 0; k < 3; k++) one->velocity[k] += one->step * TICK / 2 * one->felt.acceleration[k];
}

ON_BOTH static inline double dot(const double a[3], const double b[3]) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* A step is judged where it comes nearest to the hole, and so alike from both its ends. Judged where they
 * begin, steps would make the energy drift (Quinn, Katz, Stadel and Lake 1997, arXiv:astro-ph/9710043). */
ON_BOTH static inline bool is_too_long(const body *one, const body *hole, double time) {
  double from[3], way[3];
  for (int k = 0; k < 3; k++) {
    from[k] = one->position[k] - hole->position[k];
    way[k] = time * (one->velocity[k] + time / 2 * one->felt.acceleration[k] - hole->velocity[k]);
  }
  const double share = fmin(fmax(-dot(from, way) / dot(way, way), 0.0), 1.0);
  for (int k = 0; k < 3; k++) from[k] += share * way[k];
  const double nearest = sqrt(dot(from, from));
  return time > SHARE_OF_RADIAN * nearest * sqrt(nearest / hole->mass);
}

ON_BOTH static inline bool may_take(const body *one, const moment *now, int step) {
  return now->passed % step == 0 && step <= now->left && !is_too_long(one, &now->hole[0], step * TICK) &&
         !is_too_long(one, &now->hole[1], step * TICK);
}

/* Every body drifts by a tick. Returns whether that ends its step. */
ON_BOTH static inline bool drift(body *one, const moment *now) {
  if (!one->left) {
    one->step = now->longest;
    while (one->step > 1 && !may_take(one, now, one->step)) one->step /= 2;
    one->left = one->step;
    half_kick(one);
  }
  for (int k = 0; k < 3; k++) one->position[k] += TICK * one->velocity[k];
  return --one->left == 0;
}

ON_BOTH static inline void end_step(body *one, field felt) {
  one->felt = felt;
  half_kick(one);
}

/* The bodies, those whose step has ended, and the fields at these. */
typedef struct {
  int count;
  body *bodies;
  int32_t *active;
  field *fields;
} swarm;

/* Where the bodies live while they move. */
typedef struct {
  farsum_memory memory;
  swarm (*take)(body *on_host, int count);
  int (*drift_all)(swarm taken, const moment *now); /* lists the active ones, and returns their number */
  void (*end_steps)(swarm taken, int active); /* if all are active, their fields are in their own order */
  void (*fetch)(body *on_host, swarm taken);
  void (*release)(swarm taken);
} processor;

extern const processor cpu, gpu;

/* Prints the message and exits. */
void fail(const char *message);

void make_galaxies(body *bodies, int count);

/* A binary PPM file of the stars, seen from above the orbit. */
bool write_picture(const char *path, const body *bodies, int count);

#ifdef __CUDACC__
}
#endif
#endif
