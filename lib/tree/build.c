#include "tree/builder.h"
#include "tree/survey.h"

typedef struct {
  const fs_points *points;
  fs_chunks chunks;
  fs_extent *partial;
} survey;

static void survey_chunk(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const survey *job = context;
  const fs_points points = *job->points;
  fs_extent extent = fs_empty_extent();
  for (int64_t i = begin; i < end; i++) extent = fs_merge_extents(extent, fs_point_extent(&points, i));
  job->partial[begin / job->chunks.grain] = extent;
}

fs_extent fs_survey_points(const fs_points *points, int threads) {
  fs_extent partial[FS_MAX_CHUNKS];
  survey job = {points, fs_cut(fs_point_count(points), FS_POINT_GRAIN, FS_MAX_CHUNKS), partial};
  fs_for_chunks(threads, job.chunks, survey_chunk, &job);
  fs_extent extent = fs_empty_extent();
  for (int64_t chunk = 0; chunk < job.chunks.count; chunk++)
    extent = fs_merge_extents(extent, partial[chunk]);
  return extent;
}

bool fs_fit_on_host(fs_tree_spec *spec, const fs_points *points, int threads) {
  if (spec->fit.state == FS_TO_FIT) {
    const fs_extent extent = fs_survey_points(points, threads);
    fs_fit_spec(spec, &extent);
  }
  return spec->fit.state == FS_FITS;
}

static size_t lay_out_scratch(fs_builder *builder, void *base) {
  const int64_t points = fs_point_count(&builder->draft.points);
  fs_layout layout = {base, 0};
  builder->sorted.key = fs_take(&layout, (size_t)points * sizeof(uint64_t));
  builder->sorted.point = fs_take(&layout, (size_t)points * sizeof(int32_t));
  builder->histograms = fs_take(&layout, fs_histogram_bytes(points));
  return layout.used;
}

farsum_status fs_build_tree(fs_host_tree *built, const fs_points *points, const fs_tree_spec *spec,
                            fs_arena *arena, fs_buffer *scratch, int threads) {
  FS_TRY(fs_start_tree(built, arena, points));
  fs_builder builder = {.draft = {.tree = built->tree, .points = *points, .spec = *spec},
                        .built = built,
                        .arena = arena,
                        .threads = threads};
  FS_TRY(fs_reserve(arena, scratch, lay_out_scratch(&builder, NULL)));
  (void)lay_out_scratch(&builder, scratch->data);
  uint64_t *bodies = built->bodies.data;
  builder.spare = (fs_keyed_points){bodies, (int32_t *)(bodies + fs_point_count(points))};
  builder.draft.sorted = (fs_sorted){.keys = builder.sorted.key, .point = builder.sorted.point};
  FS_TRY(fs_grow_levels(&builder));
  FS_TRY(fs_store_offsets(built, arena));
  builder.draft.tree = built->tree;
  fs_settle_points(&builder);
  return fs_make_lists(&builder);
}
