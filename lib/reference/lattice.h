/* The reference's geometry of a periodic cell. Lattice vectors are subtracted in twice the precision of a
 * double, so that a close pair keeps its separation however many cells apart it was given. */
#ifndef FS_REFERENCE_LATTICE_H
#define FS_REFERENCE_LATTICE_H

#include "reference/wide.h"

typedef struct {
  double high[3], low[3];
} fs_wide_vector;

/* Open space is all zeros. */
typedef struct {
  int rank;                /* how many directions are periodic */
  fs_wide_vector basis[3]; /* the shortest one, in ascending order; then unit vectors across it */
  double dual[3][3];
  double volume; /* or a slab's area, or a wire's period */
  /* One of each opposite pair of the lattice vectors that bound the points nearest to the origin. */
  int faces;
  fs_wide_vector face[13];
  double face_dual[13][3]; /* its product with a point rounds to the multiple that brings that closest */
} fs_reference_lattice;

fs_reference_lattice fs_reference_lattice_of(const double *cell, const double *cell_low,
                                             const int periodic[3]);

/* The image in the cell around the origin. */
fs_wide_vector fs_reference_wrap(const fs_reference_lattice *lattice, const double position[3],
                                 const double low[3]);

/* Rounding could otherwise send a far point to and fro between two images for ever. */
enum { FS_REFERENCE_SWEEPS = 64 };

/* The shortest image of a - b. */
void fs_reference_separation(const fs_reference_lattice *lattice, const fs_wide_vector *a,
                             const fs_wide_vector *b, double separation[3]);

/* The components of a - b along the basis. */
void fs_reference_coordinates(const fs_reference_lattice *lattice, const fs_wide_vector *a,
                              const fs_wide_vector *b, double coordinate[3]);

static inline double fs_reference_norm(const double v[3]) { return sqrt(fs_dot(v, v)); }

#endif
