/* What an input says of its particles beyond their rows, in the terms of a GADGET snapshot. */
#ifndef CLI_SNAPSHOT_H
#define CLI_SNAPSHOT_H

#include <stdbool.h>
#include <stdint.h>

enum { MOST_TYPES = 64, GAS_TYPE = 0, HALO_TYPE = 1, STAR_TYPE = 4, USUAL_TYPES = 6 };

#define SPLINE_SUPPORT 2.8 /* in Plummer-equivalent lengths */

typedef enum { NO_IDS, UNSIGNED_IDS, SIGNED_IDS } id_kind;

typedef struct {
  int count; /* 0 if the header lacks the attribute */
  double value[MOST_TYPES];
} header_values;

/* The entries of a header that an output repeats. */
enum { SNAPSHOT_TIME, REDSHIFT, BOX_SIZE, OMEGA_MATTER, OMEGA_LAMBDA, HUBBLE_PARAMETER, HEADER_ENTRIES };

typedef struct {
  int64_t first, count; /* its rows; the types follow each other */
  id_kind ids;
  bool has_velocities;
  char *origin; /* the first HDF5 file that has such particles, or null */
} particle_type;

typedef struct {
  int types; /* as many as the header lists, or up to the last that has particles; 0 in other inputs */
  particle_type type[MOST_TYPES]; /* an input without types describes its particles as HALO_TYPE */
  header_values header[HEADER_ENTRIES];
  double gravity; /* G in its units; 0 if they are not stated */
  enum { SPLINE_LENGTHS, PLUMMER_LENGTHS, GAUSSIAN_LENGTHS, TIPSY_LENGTHS } softening;
} snapshot;

#endif
