/* What a plan keeps for its molecular terms. Both start as all zeros, and must not move. */
#ifndef FS_MOLECULES_STATE_H
#define FS_MOLECULES_STATE_H

#include "molecules/lennard_jones.h"
#include "molecules/pair_sum.h"
#include "molecules/polar/parameters.h"
#include "molecules/polar/room.h"

typedef struct {
  fs_lennard_jones_terms terms;
  fs_lennard_jones_tables tables;
  fs_shared_terms shared;
  fs_polar_terms polar;
  farsum_split split;
  double split_distance;
  double measured_error; /* in the latest call; NaN if there is none */
  int iterations;        /* likewise, of the induced dipoles */
  bool multipolar;       /* that call took several sums */
} fs_molecules;

/* One for each back end. */
typedef struct {
  fs_short_sum lennard_jones, fast;
  bool pending;          /* the former is under way */
  const int32_t *member; /* [atom], likewise */
  fs_buffer tables, strengths[3], rows, verification[2];
  int64_t tables_version;
  fs_polar_room polar;
} fs_molecule_room;

#endif
