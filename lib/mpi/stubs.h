/* The steps (sum/steps.h) that give the stubs cells in a tree, and move their multipoles out and in. A rank's
 * stubs are those that it sends, in the order of their route, and then those that it receives. */
#ifndef FS_MPI_STUBS_H
#define FS_MPI_STUBS_H

#include "control/sources.h"
#include "mpi/owners.h"
#include "mpi/stand_ins.h"

/* A guide (tree/frame.h) starts with these rows. The root is always split, so that all ranks run the same
 * passes, and the last of them has its children. */
enum { FS_GUIDE_ROOT = 8, FS_FIRST_GUIDE_ROWS = 3 };

typedef struct {
  const fs_stub *stub;
  int32_t sent;
  int32_t *first_row;      /* [stub]; at first the counts */
  int32_t *first_stand_in; /* [stub that was received]; likewise */
  int32_t *guide;
  fs_domain root;
} fs_guiding;

enum { FS_GUIDE_ROWS, FS_STAND_IN_COUNT };

/* Each stub has a row for each ancestor below the root, which it uses unless another stub's is there first.
 * The bound is on the levels. */
FS_SHARED void fs_size_stub(const fs_guiding *job, int64_t item, fs_tally *tally) {
  const fs_stub *stub = &job->stub[item];
  tally->sum[FS_GUIDE_ROWS] += job->first_row[item] = stub->level - 1;
  if (item >= job->sent)
    tally->sum[FS_STAND_IN_COUNT] += job->first_stand_in[item - job->sent] = fs_stand_ins(stub);
  fs_tally_most(tally, 0, stub->level);
}

FS_SHARED void fs_guide_to_stub(const fs_guiding *job, int64_t item) {
  const fs_stub *stub = &job->stub[item];
  fs_position centre = {{job->root.centre[0], job->root.centre[1], job->root.centre[2]}};
  double side = job->root.side;
  int32_t *entry = job->guide + FS_GUIDE_ROOT;
  for (int level = 0; level < stub->level; level++, side /= 2) {
    int32_t row = fs_peek(entry);
    if (!row) {
      const int32_t own = FS_FIRST_GUIDE_ROWS + job->first_row[item] + level - 1;
      for (int octant = 0; octant < 8; octant++) job->guide[8 * (int64_t)own + octant] = 0;
      row = fs_set_if_zero(entry, own);
      if (!row) row = own;
    }
    const int octant = fs_octant_holding(centre.along, stub->centre);
    entry = job->guide + 8 * (int64_t)row + octant;
    centre = fs_child_centre(centre.along, side, octant);
  }
  if (item >= job->sent) *entry = ~(int32_t)(item - job->sent);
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
    cell = 8 * group + fs_octant_holding(job->tree.group[group].centre, stub->centre);
  }
  job->cell[item] = cell;
}

/* The error control's summaries, as far as they come from the sources. */
typedef struct {
  fs_model model; /* only the arrays, the kin and the summaries */
  int32_t first_group;
} fs_summarising;

FS_SHARED void fs_summarise_leaf(const fs_summarising *job, int64_t cell) {
  const fs_summary none = {0, {0, 0, 0}, 0, 0, 0, 0};
  job->model.summary[cell] = none;
  if (fs_is_leaf(&job->model.arrays.tree, (int32_t)cell)) fs_count_leaf(&job->model, (int32_t)cell);
}

FS_SHARED void fs_summarise_parent(const fs_summarising *job, int64_t item) {
  fs_count_parent(&job->model, job->first_group + (int32_t)item);
}

/* A stub's record is a whole number of these: its multipole in either type, and then its summary. */
typedef struct __attribute__((aligned(16), may_alias)) {
  uint64_t word[sizeof(fs_summary) / sizeof(uint64_t)];
} fs_stub_piece;

typedef struct {
  fs_arrays arrays;
  const int32_t *cell; /* [stub] */
  int32_t order, pieces;
  fs_summary *summary; /* [cell] on the way out, and [stub] on the way in */
  fs_outbox records;
} fs_stub_move;

FS_SHARED size_t fs_term_bytes(const fs_arrays *arrays) { return fs_real_bytes(arrays->single_multipoles); }

FS_SHARED fs_stub_piece *fs_piece_of(const fs_stub_move *job, int32_t cell, int64_t summary, int64_t piece) {
  if (piece == job->pieces - 1) return (fs_stub_piece *)&job->summary[summary];
  return (fs_stub_piece *)((char *)job->arrays.multipoles +
                           fs_multipole_start(&job->arrays, cell, job->order) * fs_term_bytes(&job->arrays)) +
         piece;
}

FS_SHARED void fs_pack_multipole(const fs_stub_move *job, int64_t item) {
  const int64_t stub = item / job->pieces, piece = item % job->pieces;
  ((fs_stub_piece *)fs_record_in(&job->records, stub))[piece] =
      *fs_piece_of(job, job->cell[stub], job->cell[stub], piece);
}

FS_SHARED void fs_unpack_multipole(const fs_stub_move *job, int64_t item) {
  const int64_t stub = item / job->pieces, piece = item % job->pieces;
  *fs_piece_of(job, job->cell[stub], stub, piece) =
      ((fs_stub_piece *)fs_record_in(&job->records, stub))[piece];
}

#endif
