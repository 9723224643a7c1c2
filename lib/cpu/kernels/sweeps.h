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
    clear_expansion(job, job->multipoles, parent);
    for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++)
      if (tree->cell[cell].sources)
        board(&pairs, expansion_of(job, job->multipoles, cell), expansion_of(job, job->multipoles, parent),
              job->operators->to_child[cell & 7]);
  }
  depart(&pairs);
}

static void l2l(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  const fs_tree *tree = job->tree;
  convoy pairs = {.run = new_translator(job, worker, &job->operators->shift[FS_L2L_SHIFT])};
  for (int32_t cell = 8 * (job->first_group + begin); cell < 8 * (job->first_group + end); cell++)
    if (tree->cell[cell].targets)
      board(&pairs, expansion_of(job, job->locals, tree->group[cell >> 3].parent),
            expansion_of(job, job->locals, cell), job->operators->to_child[cell & 7]);
  depart(&pairs);
}

#endif
