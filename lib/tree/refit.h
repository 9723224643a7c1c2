/* The step that gives a tree the same sources at new places. Its cells, order and lists stay. A source may
 * then be a little outside its leaf, which the error control sees in the multipoles and at the targets. */
#ifndef FS_TREE_REFIT_H
#define FS_TREE_REFIT_H

#include "base/tally.h"
#include "base/team.h"
#include "tree/frame.h"
#include "tree/tree.h"

enum { FS_REFIT_TEAM = 8 }; /* items to a cell */

typedef struct {
  fs_tree tree;
  fs_frame frame;
  fs_view positions;
} fs_refitting;

/* In sides of its leaf, or of a smaller cell that it meets by expansions, how far a source may stray. The
 * error of its terms is then at most 1.4 times that at a face. */
static inline double fs_furthest_stray(int order) { return 0.5 / FS_MAX(order, 7); }

/* Whether the frame still takes points in this box without rounding them (fit.h). */
static inline bool fs_is_exact_for(const fs_frame *frame, const fs_extent *extent) {
  bool exact = true;
  for (int k = 0; k < 3; k++) {
    const double a = extent->low[k] / frame->shift[k], b = extent->high[k] / frame->shift[k];
    exact &= frame->shift[k] == 0 || (fmin(a, b) > 0.5 && fmax(a, b) < 2);
  }
  return exact;
}

/* The cells that act on a leaf by M2P are those that take its sources by P2L. */
FS_SHARED double fs_finest_side_met(const fs_tree *tree, int32_t leaf) {
  double finest = fs_cell_side(tree, leaf);
  FS_LOAD_AHEAD for (int64_t entry = tree->m2p.offset[leaf]; entry < tree->m2p.offset[leaf + 1]; entry++)
      finest = FS_MIN(finest, fs_cell_side(tree, tree->m2p.source[entry]));
  return finest;
}

/* The first bound is the furthest that a source is outside its leaf, along an axis and in those sides. */
FS_SHARED void fs_refit_leaf(const fs_refitting *job, int64_t item, fs_tally *tally) {
  const fs_tree *tree = &job->tree;
  const int32_t leaf = (int32_t)(item / FS_REFIT_TEAM), team = FS_TEAM_OF(FS_REFIT_TEAM),
                member = (int32_t)(item % FS_REFIT_TEAM);
  if (member >= team || !fs_is_leaf(tree, leaf)) return;
  const fs_cell cell = tree->cell[leaf];
  double centre[3], furthest = 0;
  FS_UNROLL for (int k = 0; k < 3; k++) centre[k] = fs_cell_centre(tree, leaf, k);
  FS_LOAD_AHEAD
  for (int32_t place = cell.first_source + member; place < cell.first_source + cell.sources; place += team) {
    const int64_t ahead = tree->source_index[FS_MIN(place + FS_ITEMS_AHEAD, tree->sources - 1)];
    const fs_position at = fs_read_position(&job->positions, tree->source_index[place]);
    FS_UNROLL for (int k = 0; k < 3; k++) {
      FS_PREFETCH(job->positions.component[k] + ahead * job->positions.stride);
      const double framed = tree->source[k][place] = fs_to_frame(&job->frame, at.along[k], k);
      furthest = FS_MAX(furthest, fabs(framed - centre[k]));
    }
  }
  const double outside = furthest - fs_cell_side(tree, leaf) / 2;
  if (outside > 0) fs_tally_most(tally, 0, outside / fs_finest_side_met(tree, leaf));
}

#endif
