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

/* The shortest time step. A body's own is a power of two of those: at most LONGEST_STEP, and at most a share
 * of the time that an orbit takes for a radian. */
#define TICK 0.15
#define SHARE_OF_RADIAN 0.2
enum { LONGEST_STEP = 8 };

typedef struct {
  double acceleration[3], depth; /* the latter is minus the gravitational potential */
} field;

typedef struct {
  double position[3], velocity[3], mass, softening;
  double birth_radius; /* of a star in its disc, which sets its colour; 0 for dark matter */
  field felt;          /* when its step began */
  int step, left;      /* in ticks */
} body;

/* Ticks since all bodies began a step together, and until they must all end one. */
typedef struct {
  int passed, left;
} moment;

ON_BOTH static inline void half_kick(body *one) {
  for (int k = 0; k < 3; k++) one->velocity[k] += one->step * TICK / 2 * one->felt.acceleration[k];
}

/* Every body drifts by a tick. Returns whether that ends its step. */
ON_BOTH static inline bool drift(body *one, moment now) {
  if (!one->left) {
    const double longest = SHARE_OF_RADIAN / (one->felt.depth * sqrt(one->felt.depth));
    one->step = LONGEST_STEP;
    while (one->step > 1 && (one->step * TICK > longest || now.passed % one->step || one->step > now.left))
      one->step /= 2;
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
  int (*drift_all)(swarm taken, moment now);  /* lists the active ones, and returns their number */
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
