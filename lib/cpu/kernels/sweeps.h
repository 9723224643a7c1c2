/* M2M, L2L and M2L: which pairs of cells board the translator, and in what order. */
#ifndef FS_KERNELS_SWEEPS_H
#define FS_KERNELS_SWEEPS_H

#include "cpu/kernels/translate.h"

static void m2m(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  const fs_tree *tree = job->tree;
  translator run = new_translator(job, worker, &job->operators->shift[FS_M2M_SHIFT]);
  for (int32_t group = job->first_group + begin; group < job->first_group + end; group++) {
    const int32_t parent = tree->group[group].parent;
    if (!tree->cell[parent].sources) continue;
    clear_expansion(job, job->multipoles, parent);
    for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++)
      if (tree->cell[cell].sources)
        board(&run, expansion_of(job, job->multipoles, cell), expansion_of(job, job->multipoles, parent),
              &job->operators->to_child[cell & 7]);
  }
  depart(&run);
}

static void l2l(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  const fs_tree *tree = job->tree;
  translator run = new_translator(job, worker, &job->operators->shift[FS_L2L_SHIFT]);
  for (int32_t cell = 8 * (job->first_group + begin); cell < 8 * (job->first_group + end); cell++)
    if (tree->cell[cell].targets)
      board(&run, expansion_of(job, job->locals, tree->group[cell >> 3].parent),
            expansion_of(job, job->locals, cell), &job->operators->to_child[cell & 7]);
  depart(&run);
}

/* What a batch of groups sees. Bit g of a mask is about the batch's group g. */
typedef struct {
  uint32_t has_targets[8], has_sources[FS_NEIGHBOURS][8];
  const real *multipoles[FS_NEIGHBOURS][FS_CPU_BATCH]; /* of a group's first cell */
  real *locals[FS_CPU_BATCH];
} neighbourhood;

static void survey_group(neighbourhood *around, const fs_job *job, int32_t group, int g) {
  const fs_tree *tree = job->tree;
  around->locals[g] = expansion_of(job, job->locals, 8 * group);
  for (int octant = 0; octant < 8; octant++) {
    if (!tree->cell[8 * group + octant].targets) continue;
    around->has_targets[octant] |= 1U << g;
    clear_expansion(job, job->locals, 8 * group + octant);
  }
  for (int direction = 0; group && direction < FS_NEIGHBOURS; direction++) {
    const int32_t other = fs_neighbour_group(tree, group, direction);
    if (!other) continue;
    around->multipoles[direction][g] = expansion_of(job, job->multipoles, 8 * other);
    UNROLLED for (int octant = 0; octant < 8; octant++) {
      around->has_sources[direction][octant] |= (uint32_t)(tree->cell[8 * other + octant].sources > 0) << g;
    }
  }
}

static void board_links(translator *run, const fs_job *job, const neighbourhood *around, uint32_t groups) {
  const ptrdiff_t terms = fs_padded_terms(job->order);
  const fs_link *first = job->operators->link + run->shift->first_link, *last = first + run->shift->links;
  for (const fs_link *link = first; link < last; link++) {
    const real *const *multipoles = around->multipoles[link->direction];
    const ptrdiff_t from = link->source_octant * terms, to = link->target_octant * terms;
    uint32_t left = groups & around->has_targets[link->target_octant] &
                    around->has_sources[link->direction][link->source_octant];
    for (; left; left &= left - 1) {
      const int g = __builtin_ctz(left);
      board(run, multipoles[g] + from, around->locals[g] + to, &link->heading);
    }
  }
}

/* How many groups take all links of a shift together, so that their expansions stay in the cache. */
INLINE int groups_together(int order) {
  const size_t bytes = fs_terms(order) * sizeof(real);
  return bytes <= 256 ? FS_CPU_BATCH : bytes <= 1024 ? 8 : 1;
}

/* About the line between two cells, order m of a pair's potential falls at least as fast as degree 2m does.
 * Orders above this one are therefore far below the error of the degrees left out. */
INLINE int axial_order(int order) { return FS_MIN(order, order / 2 + 1); }

static void m2l(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  neighbourhood around;
  memset(around.has_targets, 0, sizeof around.has_targets);
  memset(around.has_sources, 0, sizeof around.has_sources);
  for (int32_t group = begin; group < end; group++) survey_group(&around, job, group, group - begin);

  const uint8_t *orders = job->orders->order[job->grades ? job->grades[begin / FS_CPU_BATCH] : 0];
  translator run = new_translator(job, worker, NULL);
  for (int i = 0; i < FS_M2L_SHIFTS; i++) {
    run.shift = &job->operators->shift[i];
    run.order = orders[run.shift->offset_square];
    run.axial_order = job->graded ? axial_order(run.order) : run.order;
    const int together = groups_together(run.order);
    for (int g = 0; g < end - begin; g += together)
      board_links(&run, job, &around, UINT32_MAX >> (32 - together) << g);
    depart(&run);
  }
}

#endif
