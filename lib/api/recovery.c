#include "api/recovery.h"

#include <string.h>

#include "base/copy.h"
#include "mpi/spread.h"

static farsum_status recover_cloud(farsum_plan *plan, int kind, const fs_view *positions,
                                   const fs_view *lengths) {
  fs_engine *engine = &plan->engine;
  fs_unsorting job = {.frame = engine->frame, .positions = *positions, .lengths = *lengths};
  if (engine->spread) return fs_return_points(engine, kind, positions, lengths);
  const fs_arrays arrays = engine->work->arrays;
  memcpy(job.from, kind == FS_SOURCES ? arrays.tree.source : arrays.tree.target, sizeof job.from);
  job.length = kind == FS_SOURCES ? arrays.softening.source : arrays.softening.target;
  job.index = kind == FS_SOURCES ? arrays.tree.source_index : NULL;
  job.place = kind == FS_SOURCES ? NULL : arrays.tree.target_rank;
  return FS_RUN_STEP(engine, fs_unsort_point, &job, positions->count);
}

farsum_status fs_recover_points(farsum_plan *plan, fs_given_points *given) {
  const fs_engine *engine = &plan->engine;
  const bool on_device = fs_is_on_device(engine);
  const bool has_lengths = engine->longest_softening > 0 || plan->common_length > 0;
  const int64_t count[2] = {plan->sources, plan->separate_targets ? plan->targets : 0};
  fs_buffer *room = on_device ? &plan->cuda_room.recovered : &plan->cpu_room.recovered;
  FS_TRY(
      fs_agree(plan->context.ranks, fs_reserve(on_device ? fs_arena_of(engine) : &plan->context.host, room,
                                               (3 + has_lengths) * (count[0] + count[1]) * sizeof(double))));
  double *next = room->data;
  given->points.separate_targets = plan->separate_targets;
  for (int kind = FS_SOURCES; kind <= FS_TARGETS; next += (3 + has_lengths) * count[kind++]) {
    fs_view *positions = kind == FS_SOURCES ? &given->points.sources : &given->points.targets;
    *positions = fs_planar_view(next, count[kind], 3, on_device);
    given->lengths[kind] =
        fs_planar_view(next + 3 * count[kind], has_lengths ? count[kind] : 0, 1, on_device);
    if (kind == FS_SOURCES || plan->separate_targets)
      FS_TRY(recover_cloud(plan, kind, positions, &given->lengths[kind]));
  }
  return FARSUM_OK;
}
