/* M2M and L2L, between a level and the one above. */
#ifndef FS_KERNELS_SWEEPS_H
#define FS_KERNELS_SWEEPS_H

#include "cpu/kernels/translate.h"

static void m2m(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  const fs_tree *tree = job->tree;
  convoy pairs = {.run = new_translator(job, worker, &job->operators->shift[FS_M2M_SHIFT])};
  for (int32_t group = job->first_group + begin; group < job->first_group + end; group++) {
    const int32_t parent = tree->group[group].parent;
    if (!tree->cell[parent].sources) continue;
    clear_expansion(job, multipole_of(job, parent));
    for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++)
      if (tree->cell[cell].sources)
        board(&pairs, multipole_of(job, cell), multipole_of(job, parent), job->operators->to_child[cell & 7]);
  }
  depart(&pairs);
}

/* Completes the cells' locals, and keeps those that have children to pass on to. */
static void l2l(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  const fs_tree *tree = job->tree;
  convoy pairs = {.run = new_translator(job, worker, &job->operators->shift[FS_L2L_SHIFT])};
  const span cells = cells_of(job, begin, end);
  for (int32_t cell = FS_MAX(cells.begin, 8); cell < cells.end; cell++)
    if (tree->cell[cell].targets)
      board(&pairs, expansion_in(job, job->parents, cell >> 3), local_of(job, cell),
            job->operators->to_child[cell & 7]);
  depart(&pairs);
  for (int32_t cell = cells.begin; cell < cells.end; cell++)
    if (tree->cell[cell].targets && !fs_is_leaf(tree, cell))
      memcpy(expansion_in(job, job->parents, tree->child[cell]), local_of(job, cell),
             fs_padded_terms(job->order) * sizeof(real));
}

#endif
