/* Puts the sorted points into the host's tree. */
#include "tree/builder.h"

typedef struct {
  const fs_builder *builder;
  fs_chunks chunks;
  int64_t sources[FS_MAX_CHUNKS]; /* in each chunk, and then before it */
} settling;

static bool is_source(const fs_draft *draft, int64_t place) {
  return fs_point_at(&draft->sorted, place) < draft->tree.sources;
}

static void count_sources(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  settling *job = context;
  int64_t sources = 0;
  for (int64_t place = begin; place < end; place++) sources += is_source(&job->builder->draft, place);
  job->sources[begin / job->chunks.grain] = sources;
}

/* With separate targets, each key then gives way to the number of sources before it. */
static void settle_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const settling *job = context;
  const fs_draft draft = job->builder->draft;
  uint64_t *keys = job->builder->sorted.key;
  const bool separate = draft.tree.separate_targets;
  int32_t sources = (int32_t)(separate ? job->sources[begin / job->chunks.grain] : begin);
  for (int32_t place = (int32_t)begin; place < end; place++) {
    if (place + FS_PREFETCH_DISTANCE < end) {
      const int32_t coming = fs_point_at(&draft.sorted, place + FS_PREFETCH_DISTANCE);
      fs_prefetch_point(&draft.points, coming);
      if (!separate) __builtin_prefetch(draft.tree.target_rank + coming, 1);
    }
    fs_settle_point(&draft, &draft.spec.frame, place, sources);
    fs_rank_target(&draft, place, separate ? place - sources : place);
    if (separate) keys[place] = (uint64_t)sources;
    sources += is_source(&draft, place);
  }
}

static int32_t sources_before(const fs_draft *draft, int32_t place) {
  return place < fs_point_count(&draft->points) ? (int32_t)fs_key_at(&draft->sorted, place)
                                                : draft->tree.sources;
}

static void separate_cells(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_draft *draft = context;
  for (fs_cell *cell = draft->tree.cell + begin; cell < draft->tree.cell + end; cell++)
    *cell = fs_separate_cell(*cell, sources_before(draft, cell->first_source),
                             sources_before(draft, cell->first_source + cell->sources));
}

static void redirect_piles(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_draft *draft = context;
  for (int64_t i = begin; i < end; i++) {
    const int32_t pile = draft->tree.pile[i];
    const fs_cell range = fs_joint_range(&draft->tree, pile);
    for (int32_t k = 0; k < range.sources; k++)
      fs_rank_target(draft, range.first_source + k, draft->tree.cell[pile].first_target);
  }
}

void fs_settle_points(fs_builder *builder) {
  const fs_tree *tree = &builder->draft.tree;
  settling job;
  job.builder = builder;
  job.chunks = fs_cut(fs_point_count(&builder->draft.points), FS_POINT_GRAIN, FS_MAX_CHUNKS);
  if (tree->separate_targets) {
    fs_for_chunks(builder->threads, job.chunks, count_sources, &job);
    (void)fs_scan_chunks(job.chunks, job.sources);
  }
  fs_for_chunks(builder->threads, job.chunks, settle_chunk, &job);
  if (tree->separate_targets)
    fs_parallel_for(builder->threads, 8 * (int64_t)tree->groups, FS_POINT_GRAIN, separate_cells,
                    &builder->draft);

  for (int32_t cell = 0, found = 0; found < tree->piles; cell++)
    if (tree->child[cell] == FS_PILE) tree->pile[found++] = cell;
  fs_parallel_for(builder->threads, tree->piles, 16, redirect_piles, &builder->draft);
}
