/* Grows the host's tree from the root, a level at a time. */
#include "tree/builder.h"
#include "tree/neighbours.h"

typedef struct {
  const fs_draft *draft;
  int level;
  int32_t first_cell, next_group;
  fs_chunks chunks;
  int64_t splits[FS_MAX_CHUNKS], piles[FS_MAX_CHUNKS];
} level_job;

static int32_t confirmed_verdict(const fs_draft *draft, int32_t cell, int level) {
  const int32_t verdict = fs_judge_cell(draft, cell, level);
  const fs_cell range = draft->tree.cell[cell];
  for (int32_t i = 1; verdict == FS_PILE && i < range.sources; i++)
    if (!fs_places_coincide(draft, range.first_source, range.first_source + i))
      return fs_split_if_possible(&draft->tree, cell);
  return verdict;
}

static void judge_cells(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  level_job *job = context;
  int64_t splits = 0, piles = 0;
  for (int64_t i = begin; i < end; i++) {
    const int32_t cell = job->first_cell + (int32_t)i;
    const int32_t verdict = confirmed_verdict(job->draft, cell, job->level);
    job->draft->tree.child[cell] = verdict;
    splits += verdict == FS_TO_SPLIT;
    piles += verdict == FS_PILE && !job->draft->spec.unmerged_piles;
  }
  job->splits[begin / job->chunks.grain] = splits;
  job->piles[begin / job->chunks.grain] = piles;
}

static void link_group(const fs_tree *tree, int32_t group) {
  int32_t *neighbour = tree->neighbour + (int64_t)group * FS_NEIGHBOURS;
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++)
    neighbour[direction] = fs_find_neighbour(tree, group, direction);
}

static void share_out_points(const fs_draft *draft, int32_t group) {
  const fs_tree *tree = &draft->tree;
  const fs_cell parent = tree->cell[tree->group[group].parent];
  const int level = tree->group[group].level;
  int32_t start[9] = {[0] = parent.first_source, [8] = parent.first_source + parent.sources};
  for (int width = 4; width > 0; width /= 2)
    for (int octant = width; octant < 8; octant += 2 * width)
      start[octant] =
          fs_octant_start(&draft->sorted, start[octant - width], start[octant + width], level, octant);
  for (int octant = 0; octant < 8; octant++)
    tree->cell[8 * group + octant] = fs_draft_cell(start[octant], start[octant + 1]);
}

static void split_cells(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const level_job *job = context;
  const fs_tree *tree = &job->draft->tree;
  int32_t group = job->next_group + (int32_t)job->splits[begin / job->chunks.grain];
  for (int64_t i = begin; i < end; i++) {
    const int32_t cell = job->first_cell + (int32_t)i;
    if (tree->child[cell] != FS_TO_SPLIT) continue;
    fs_add_group(job->draft, cell, group);
    share_out_points(job->draft, group);
    link_group(tree, group++);
  }
}

farsum_status fs_grow_levels(fs_builder *builder) {
  fs_tree *tree = &builder->built->tree;
  fs_tree_shape *shape = &builder->built->shape;
  fs_plant_root(&builder->draft);
  link_group(tree, 0);
  level_job job;
  job.draft = &builder->draft;
  for (job.level = 0;; job.level++) {
    if (job.level == builder->draft.sorted.last_level) fs_sort_level(builder, job.level);
    job.first_cell = 8 * shape->level_start[job.level];
    job.next_group = tree->groups;
    job.chunks = fs_cut(8 * tree->groups - job.first_cell, FS_CELL_GRAIN, FS_MAX_CHUNKS);
    fs_for_chunks(builder->threads, job.chunks, judge_cells, &job);
    tree->piles += (int32_t)fs_scan_chunks(job.chunks, job.piles);
    const int64_t splits = fs_scan_chunks(job.chunks, job.splits);
    if (splits == 0) return FARSUM_OK;

    FS_TRY(fs_store_groups(builder->built, builder->arena, tree->groups + splits, tree->groups));
    tree->groups += (int32_t)splits;
    shape->level_start[++shape->levels] = tree->groups;
    builder->draft.tree = *tree;
    fs_for_chunks(builder->threads, job.chunks, split_cells, &job);
  }
}
