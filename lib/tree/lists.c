/* Makes the host's lists in two walks: one to count, and one to write. */
#include "tree/lists.h"

#include "tree/builder.h"

typedef struct {
  fs_tree tree;
  fs_tree_spec spec;
  fs_chunks chunks;
  int64_t p2p[FS_MAX_CHUNKS], m2p[FS_MAX_CHUNKS], p2l[FS_MAX_CHUNKS]; /* in each chunk, and then before it */
  int64_t leaves[FS_MAX_CHUNKS];
  int32_t largest_leaf[FS_MAX_CHUNKS];
} listing;

static void mark_groups(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_tree *tree = context;
  for (int32_t group = (int32_t)begin; group < end; group++) {
    uint32_t leaves = 0;
    for (int direction = 0; direction < FS_NEIGHBOURS; direction++)
      leaves |= (uint32_t)fs_is_leaf_neighbour(tree, group, direction) << direction;
    tree->group[group].leaf_neighbours = leaves;
  }
}

__attribute__((flatten)) static fs_cursors walk_cells(const listing *job, int32_t begin, int32_t end,
                                                      fs_cursors lists) {
  const fs_tree tree = job->tree;
  const fs_tree_spec spec = job->spec;
  for (int32_t cell = begin; cell < end; cell++) {
    fs_list_parts(&tree, &spec, cell, FS_ALL_PARTS, &lists);
    tree.p2p.offset[cell + 1] = lists.p2p.next;
    tree.m2p.offset[cell + 1] = lists.m2p.next;
    tree.p2l.offset[cell + 1] = lists.p2l.next;
  }
  return lists;
}

static void count_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  listing *job = context;
  const int64_t chunk = begin / job->chunks.grain;
  const fs_cursors counts = walk_cells(job, (int32_t)begin, (int32_t)end, (fs_cursors){0});
  job->p2p[chunk] = counts.p2p.next;
  job->m2p[chunk] = counts.m2p.next;
  job->p2l[chunk] = counts.p2l.next;
  int32_t leaves = 0, largest = 0;
  for (int32_t cell = (int32_t)begin; cell < end; cell++) {
    leaves += fs_counts_as_leaf(&job->tree, cell);
    largest = FS_MAX(largest, fs_leaf_load(&job->tree, cell));
  }
  job->leaves[chunk] = leaves;
  job->largest_leaf[chunk] = largest;
}

static void write_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const listing *job = context;
  const int64_t chunk = begin / job->chunks.grain;
  const fs_cursors lists = {{job->tree.p2p.source, job->p2p[chunk]},
                            {job->tree.m2p.source, job->m2p[chunk]},
                            {job->tree.p2l.source, job->p2l[chunk]}};
  (void)walk_cells(job, (int32_t)begin, (int32_t)end, lists);
}

farsum_status fs_make_lists(fs_builder *builder) {
  fs_tree *tree = &builder->built->tree;
  fs_tree_shape *shape = &builder->built->shape;
  fs_parallel_for(builder->threads, tree->groups, FS_CELL_GRAIN, mark_groups, tree);

  listing job;
  job.tree = *tree;
  job.spec = builder->draft.spec;
  job.chunks = fs_cut(8 * (int64_t)tree->groups, FS_CELL_GRAIN, FS_MAX_CHUNKS);
  fs_for_chunks(builder->threads, job.chunks, count_chunk, &job);
  shape->p2p_entries = fs_scan_chunks(job.chunks, job.p2p);
  shape->m2p_entries = fs_scan_chunks(job.chunks, job.m2p);
  shape->p2l_entries = fs_scan_chunks(job.chunks, job.p2l);
  shape->leaves = fs_scan_chunks(job.chunks, job.leaves);
  for (int64_t chunk = 0; chunk < job.chunks.count; chunk++)
    shape->largest_leaf = FS_MAX(shape->largest_leaf, job.largest_leaf[chunk]);

  FS_TRY(fs_store_entries(builder->built, builder->arena));
  job.tree = *tree;
  tree->p2p.offset[0] = tree->m2p.offset[0] = tree->p2l.offset[0] = 0;
  fs_for_chunks(builder->threads, job.chunks, write_chunk, &job);
  return FARSUM_OK;
}
