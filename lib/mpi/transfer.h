/* The steps (sum/steps.h) that take data for other ranks out of a back end's arrays, and put theirs in.
 */
#ifndef FS_MPI_TRANSFER_H
#define FS_MPI_TRANSFER_H

#include <string.h>

#include "sum/pairs.h"
#include "sum/steps.h"

typedef struct {
  fs_view from, to;
  double shift[3], factor; /* the former is subtracted first */
} fs_copying;

FS_SHARED void fs_copy_value(const fs_copying *job, int64_t item) {
  for (int k = 0; k < 3; k++) {
    if (k >= job->to.components) break;
    const double value =
        job->from.indices ? (double)fs_view_index(&job->from, item) : fs_view_read(&job->from, item, k);
    fs_view_write(&job->to, item, k, job->factor * (value - job->shift[k]));
  }
}

enum { FS_MOST_SPECIES = 4 };

/* A cell that one rank owns, and of which another holds only the multipole. There it is a leaf with stand-ins
 * for sources, which have no charge: nodes^3 for each softening length. */
typedef struct {
  double centre[3];
  int32_t level;
  int16_t nodes, species;
  double length[FS_MOST_SPECIES];
} fs_stub;

FS_SHARED int32_t fs_stand_ins(const fs_stub *stub) {
  return stub->species * stub->nodes * stub->nodes * stub->nodes;
}

typedef struct {
  fs_tree tree;
  const fs_stub *stub;
  int32_t *cell;
} fs_stub_search;

FS_SHARED void fs_find_stub(const fs_stub_search *job, int64_t item) {
  const fs_stub *stub = &job->stub[item];
  int32_t cell = 0;
  for (int level = 0; level < stub->level; level++) {
    const int32_t group = job->tree.child[cell];
    cell = 8 * group +
           fs_octant_around(job->tree.group[group].centre, stub->centre[0], stub->centre[1], stub->centre[2]);
  }
  job->cell[item] = cell;
}

/* A multipole is a whole number of these, in either type. */
typedef struct __attribute__((aligned(16))) {
  char bytes[32 * sizeof(float)];
} fs_term_run;

FS_SHARED int32_t fs_term_runs(int order, bool single) { return fs_padded_terms(order) / (single ? 32 : 16); }

typedef struct {
  fs_arrays arrays;
  const int32_t *cell;
  fs_term_run *packed;
  int32_t order;
  bool inward;
} fs_multipole_move;

FS_SHARED void fs_move_terms(const fs_multipole_move *job, int64_t item) {
  const bool single = job->arrays.single_multipoles;
  const int32_t runs = fs_term_runs(job->order, single);
  const int64_t start = fs_multipole_start(&job->arrays, job->cell[item / runs], job->order);
  char *held = (char *)job->arrays.multipoles + start * (single ? sizeof(float) : sizeof(double)) +
               item % runs * sizeof(fs_term_run);
  if (job->inward)
    memcpy(held, &job->packed[item], sizeof(fs_term_run));
  else
    memcpy(&job->packed[item], held, sizeof(fs_term_run));
}

/* A target at which other ranks sum their stubs' sources directly. */
typedef struct {
  double at[3], length;
  int32_t place; /* -1 if no row takes it */
  int32_t slot;  /* -1 for a separate target */
} fs_visitor;

typedef struct {
  fs_arrays arrays;
  const int32_t *listed; /* places; null for all */
  int32_t first;         /* among those */
  fs_visitor *visitor;
  fs_field *field;
} fs_visiting;

FS_SHARED void fs_read_visitor(const fs_visiting *job, int64_t item) {
  const fs_arrays *arrays = &job->arrays;
  const int32_t place = job->listed ? job->listed[job->first + item] : job->first + (int32_t)item;
  const fs_visitor visitor = {
      {arrays->tree.target[0][place], arrays->tree.target[1][place], arrays->tree.target[2][place]},
      arrays->softening.target ? arrays->softening.target[place] : 0,
      fs_is_taken(arrays, place) ? place : -1,
      arrays->tree.separate_targets ? -1 : arrays->tree.source_index[place]};
  job->visitor[item] = visitor;
}

FS_SHARED void fs_add_visited(const fs_visiting *job, int64_t item) {
  if (job->visitor[item].place >= 0)
    fs_add_to_result(&job->arrays, job->visitor[item].place, job->field[item]);
}

/* Excluded pairs whose other end the tree does not hold. */
typedef struct {
  fs_arrays arrays;
  fs_partners partners;
  const int32_t *listed;
  int32_t owned; /* slots */
  const fs_field *change;
} fs_far_pairs;

FS_SHARED void fs_add_far_pairs(const fs_far_pairs *job, int64_t item) {
  const int32_t place = job->listed ? job->listed[item] : (int32_t)item,
                slot = job->arrays.tree.source_index[place];
  if (slot < job->owned && fs_is_taken(&job->arrays, place))
    fs_add_to_result(&job->arrays, place, fs_sum_far_pairs(&job->partners, job->change, slot));
}

#define FS_MPI_STEPS(STEP, TALLY, KERNEL)                                                                    \
  STEP(fs_copy_value, fs_copying)                                                                            \
  STEP(fs_find_stub, fs_stub_search)                                                                         \
  STEP(fs_move_terms, fs_multipole_move)                                                                     \
  STEP(fs_read_visitor, fs_visiting)                                                                         \
  STEP(fs_add_visited, fs_visiting)                                                                          \
  STEP(fs_add_far_pairs, fs_far_pairs)
FS_DECLARE_STEPS(FS_MPI_STEPS, 400)

#endif
