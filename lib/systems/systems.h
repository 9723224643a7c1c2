/* A batch of independent systems. The rest of the library sees it as one leaf, whose particles are sorted by
 * system. Those that are small are summed together, in rounds: each system is judged by itself, and one that
 * may miss the tolerance takes part in the next, finer round. The others are left to the caller of this. */
#ifndef FS_SYSTEMS_H
#define FS_SYSTEMS_H

#include "exclusions/table.h"
#include "sum/engine.h"
#include "systems/job.h"

/* What makes a batch of some sources. */
typedef struct {
  int32_t count;
  fs_view system;            /* of each source */
  const fs_lattice *lattice; /* on the host, for as long as the points are in use; null without a batch */
  bool own_cells;            /* else there is one lattice for all */
} fs_given_systems;

typedef struct fs_systems {
  fs_given_systems given;
  fs_tree_shape shape;
  fs_system_sum job;
  const int32_t *place; /* [source] */
  double pairs;         /* of targets and sources, within the systems */

  /* On the host, for each system: its measures, and what the latest sum came to. */
  const fs_system *system;
  fs_system_outcome *outcome;

  fs_exclusions own_exclusions;                               /* of the latest slice */
  fs_buffer keys, checked, sorted, rows, round, taken, spare; /* in the back end's memory */
  fs_buffer measures, outcomes, staged, lists, sliced;        /* on the host */
} fs_systems;

/* Refuses bad indices, softening that a system's cell does not allow, and exclusions between systems. The
 * present points stay as they are. */
farsum_status fs_check_systems(fs_systems *systems, const fs_engine *engine, const fs_given_systems *given,
                               const fs_view *lengths, double common_length, const fs_softening *softening,
                               const fs_exclusions *exclusions);

/* Follows that check, and gives the engine the points. */
farsum_status fs_sort_systems(fs_systems *systems, fs_engine *engine, const fs_given_systems *given,
                              const fs_view *sources, const fs_view lengths[2], double common_length,
                              const fs_softening *softening);

/* Follows the loading of a vector. Sets every system's outcome, and the results of all but those whose way is
 * FS_SERIAL. */
farsum_status fs_sum_together(fs_engine *engine, const fs_request *request, fs_outcome *outcome);

static inline const fs_lattice *fs_given_lattice(const fs_given_systems *given, int32_t system) {
  return given->lattice + (given->own_cells ? system : 0);
}

/* One system by itself, with its particles counted from 0. */
typedef struct {
  fs_arrays arrays; /* in the back end's memory; a target has at most one row */
  const fs_exclusions *exclusions;
} fs_slice;

/* It is valid until the next. */
farsum_status fs_slice_system(const fs_engine *engine, int32_t number, fs_slice *slice);

/* Measures the error in each system that was summed together. One that misses gets the way FS_SERIAL. */
farsum_status fs_verify_systems(fs_engine *engine, const fs_request *request, fs_outcome *outcome);

#endif
