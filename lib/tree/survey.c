#include "tree/survey.h"

#include "base/chunks.h"
#include "tree/build.h"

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
