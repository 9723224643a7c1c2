/* How the rest of the library sees boxed points: as one leaf, in the caller's order. */
#include "boxes/boxes.h"
#include "boxes/steps.h"
#include "sum/columns.h"

static farsum_status take_rows(fs_engine *engine, const fs_view *active) {
  fs_boxes *boxes = engine->boxes;
  const fs_bins *bins = &boxes->points.bins;
  const int32_t targets = (int32_t)engine->targets,
                counts = targets + (bins->start ? bins->grid.numbering.boxes : 0);
  FS_TRY(
      fs_reserve(fs_arena_of(engine), &boxes->row_room, ((size_t)counts + active->count) * sizeof(int32_t)));
  int32_t *room = boxes->row_room.data;
  fs_row_taking job = {*active, room + counts, room,
                       bins->start ? bins->box + boxes->points.first_target : NULL, room + targets};
  FS_TRY(fs_bring(engine, &job.active, &engine->work->staged));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){room, counts}), counts));
  engine->work->arrays.rows = (fs_rows){(int32_t)active->count, job.target, job.copies},
  boxes->wanted = job.wanted;
  return FS_RUN_STEP(engine, fs_take_active_row, &job, active->count);
}

static farsum_status begin(fs_engine *engine, const fs_request *request, const fs_view *active) {
  fs_workspace *work = engine->work;
  FS_TRY(fs_reserve(work->arena, &engine->boxes->charge_room, engine->boxes->points.count * sizeof(double)));
  FS_TRY(fs_make_room_for_sum(engine, request->form));
  work->arrays.rows = (fs_rows){(int32_t)engine->targets, engine->boxes->points.copy.identity, NULL};
  engine->boxes->wanted = NULL;
  FS_TRY(fs_count_over(engine->context->ranks, &engine->whole.rows));
  /* Another rank's subset does not give this one a list. */
  const bool all = !active->component[0] && active->count == engine->targets;
  return all ? FARSUM_OK : take_rows(engine, active);
}

/* Each round reads the charges as it loads its points. */
static farsum_status load(fs_engine *engine, const fs_view *charges, double charge_scale,
                          const fs_view *dipoles, double dipole_scale) {
  FS_TRY(fs_load_dipoles(engine, dipoles, dipole_scale));
  fs_sorting *job = &engine->boxes->charges;
  *job = (fs_sorting){.given = *charges,
                      .scale = charge_scale,
                      .most = fs_largest_scaled_charge(engine),
                      .sorted = engine->boxes->charge_room.data};
  engine->work->arrays.charge = job->sorted; /* with zeros for separate targets */
  return fs_bring(engine, &job->given, &engine->boxes->staged[0]);
}

void fs_pose_as_a_leaf(fs_boxes *boxes, fs_engine *engine, fs_softening softening) {
  static const fs_port port = {.begin = begin, .load = load, .store = fs_store_results};
  const fs_boxed_points *points = &boxes->points;
  const fs_point_copy *copy = &points->copy;
  const int32_t first = points->first_target;
  fs_tree tree = {.sources = (int32_t)engine->particles,
                  .targets = points->count - first,
                  .separate_targets = points->separate_targets,
                  .source_index = copy->identity,
                  .target_rank = copy->identity};
  for (int k = 0; k < 3; k++) tree.source[k] = copy->position[k], tree.target[k] = copy->position[k] + first;
  softening.source = copy->length, softening.target = copy->length ? copy->length + first : NULL;
  engine->work->arrays =
      (fs_arrays){.tree = tree, .rows = {tree.targets, copy->identity, NULL}, .softening = softening};
  boxes->shape = (fs_tree_shape){.levels = 1, .leaves = points->bins.grid.numbering.boxes};
  engine->whole.shape = boxes->shape, engine->shape = &boxes->shape;
  engine->whole.direct = points->ewald, engine->whole.most_held = (int64_t)tree.sources + tree.targets;
  engine->sources = tree.sources, engine->targets = tree.targets;
  engine->frame = (fs_frame){.scale = 1, .side = 1}, engine->longest_softening = softening.longest;
  engine->boxes = boxes, engine->port = &port;
  engine->feature[0] = &fs_box_feature, engine->feature[1] = NULL;
}
