#include "periodic/images.h"
#include "periodic/steps.h"
#include "ranks/ranks.h"
#include "sum/feature.h"
#include "sum/port.h"

/* Of the tolerance. A term's relative error is up to four times that of its separation. */
#define HARMLESS_SHARE 0.06

static farsum_status has_low_parts(const fs_engine *engine, const fs_view low[2], bool *any) {
  for (int i = 0; i < 2; i++) {
    fs_value_range range = fs_no_values();
    if (low[i].count) FS_TRY(fs_inspect(engine, &low[i], &range));
    *any |= range.least < 0 || range.most > 0;
  }
  return fs_any_over(engine->context->ranks, any, 1);
}

farsum_status fs_amend_rounded(fs_images *images, fs_engine *engine, const fs_request *request) {
  const fs_slots *slots = &images->slots;
  const fs_view low[2] = {
      fs_view_of_columns(engine, slots->low, 3, 0, slots->count),
      fs_view_of_columns(engine, slots->wrapped_low, 3, slots->particles, images->targets)};
  bool any = false;
  images->low = (fs_low_parts){0};
  if (!engine->whole.rows) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_IMAGE_SECONDS);
  FS_TRY(has_low_parts(engine, low, &any));
  if (!any) return FARSUM_OK;
  FS_TRY(engine->port->load_low_parts(engine, low, engine->frame.scale, &images->sorted_low, &images->low));

  const fs_tree_shape *shape = engine->shape;
  const int32_t *start = shape->level_start;
  FS_TRY(fs_reserve(fs_arena_of(engine), &images->low_bounds,
                    8 * (size_t)start[shape->levels] * sizeof(fs_low_bounds)));
  fs_amending job = {.pairs = fs_pairs_of(engine),
                     .bounds = images->low_bounds.data,
                     .end = shape->levels > 1 ? (int32_t)engine->sources
                                              : FS_MIN(slots->first_proxy, fs_setting_of(engine).charged),
                     .harmless = HARMLESS_SHARE * fs_nominal_tolerance(request),
                     .largest_charge = images->largest_charge,
                     .typical_charge = fs_adapts(request) ? images->typical_charge : INFINITY};
  job.pairs.arrays.low = images->low;
  for (int level = shape->levels - 1; level >= 0; level--) {
    job.first_cell = 8 * start[level];
    FS_TRY(FS_RUN_STEP(engine, fs_bound_low_parts, &job, 8 * (int64_t)(start[level + 1] - start[level])));
  }
  return FS_RUN_STEP(engine, fs_amend_target, &job, engine->targets);
}
