/* Two galaxies collide. G, each galaxy's mass and its halo's scale radius are 1. */
#ifndef GALAXIES_H
#define GALAXIES_H

#include <farsum.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define ON_BOTH __host__ __device__
extern "C" {
#else
#define ON_BOTH
#endif

typedef struct {
  double position[3], velocity[3], acceleration[3], mass, softening;
  double birth_radius; /* of a star in its disc, which sets its colour; 0 for dark matter */
} body;

ON_BOTH static inline void kick_and_drift(body *one, double kick, double drift) {
  for (int k = 0; k < 3; k++) {
    one->velocity[k] += kick * one->acceleration[k];
    one->position[k] += drift * one->velocity[k];
  }
}

/* Where the bodies live while they move. */
typedef struct {
  farsum_memory memory;
  body *(*take)(body *on_host, int count);
  void (*advance)(body *taken, int count, double kick, double drift);
  void (*fetch)(body *on_host, const body *taken, int count);
  void (*release)(body *taken);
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
