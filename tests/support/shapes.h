/* Particle sets: geometries and laws of charge, which tests combine. */
#ifndef TESTS_SHAPES_H
#define TESTS_SHAPES_H

#include "random.h"

typedef enum {
  CUBE,
  PLUMMER,
  SPHERE,
  EVEN_SHELL,
  LINE,
  SHEET,
  LATTICE, /* with an odd side, so that ALTERNATING charges make rock salt */
  DISC,    /* around the first particle */
  HELIX,
  BINARIES,
  NESTED, /* over twelve decades of radius */
  CLUMPS,
  FAR_CLUSTERS,
  DUPLICATES,
  HALO, /* a cluster of the first tenth, with the rest far around it */
  GEOMETRIES
} geometry;

typedef enum { EQUAL, SIGNED, ALTERNATING, FIRST_HEAVY, FEW_HEAVY, FIRST_TENTH, CHARGE_LAWS } charge_law;

typedef enum {
  SCATTERED,
  ALIGNED,   /* with z */
  STAGGERED, /* with z and against it, in turn */
  OUTWARD,   /* from the origin: a double layer on a sphere */
  DIPOLE_LAWS
} dipole_law;

const char *geometry_name(geometry shape);
const char *charge_law_name(charge_law law);
const char *dipole_law_name(dipole_law law);

/* The bulk of each geometry is of about unit size. */
void draw_points(generator *random, geometry shape, int64_t count, double (*points)[3]);
void draw_charges(generator *random, charge_law law, int64_t count, double *charges);
/* Of unit length. */
void draw_dipoles(generator *random, dipole_law law, int64_t count, double (*points)[3],
                  double (*dipoles)[3]);

/* Scales about the origin, then shifts by `distance` along (1, 0.9, 0.8). */
void move_points(int64_t count, double (*points)[3], double scale, double distance);
void scale_values(int64_t count, double *values, double factor);
void round_to_float(int64_t count, double *values);

#endif
