/* A rank asks the owners for the boxes around its brick, and gets their particles in order. */
#include "boxes/steps.h"
#include "bricks/state.h"

farsum_status fs_plan_answers(fs_bricks *bricks, const fs_engine *engine, const int64_t first[],
                              fs_route *answers) {
  fs_ranks *ranks = engine->context->ranks;
  const int all = fs_rank_count(ranks);
  FS_TRY(fs_reserve(ranks->host, &bricks->host_scratch[1], all * sizeof(int64_t)));
  int64_t *count = bricks->host_scratch[1].data;
  for (int rank = 0; rank < all; rank++) count[rank] = first[rank + 1] - first[rank];
  fs_clear_route(engine, answers, true);
  FS_TRY(fs_plan_runs(ranks, answers, count));
  FS_TRY(fs_reserve(fs_arena_of(engine), &answers->items, answers->entries * sizeof(int32_t)));
  answers->item = answers->items.data;
  return FARSUM_OK;
}

static farsum_status ask_for_boxes(fs_bricks *bricks, const fs_engine *engine, fs_lending *lending) {
  fs_ranks *ranks = engine->context->ranks;
  fs_route *asking = &bricks->asking;
  fs_numbering *brick = &bricks->bins.grid.numbering;
  int64_t entries = brick->boxes > 0;
  for (int a = 0; a < 3; a++) entries *= fs_width_with_halo(brick, a);
  fs_clear_route(engine, asking, true);
  FS_TRY(fs_make_entries(ranks, asking, entries, false));
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->around, entries * sizeof(int32_t)));
  const int32_t *first = bricks->own.first;
  fs_surrounding job = {
      bricks->on_back_end, *brick, {first[0], first[1], first[2]}, ranks->transport.rank, bricks->around.data,
      asking->destination, NULL};
  FS_TRY(FS_RUN_STEP(engine, fs_find_box_around, &job, entries));
  FS_TRY(fs_plan_route(ranks, asking));
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->scratch,
                    (3 * (size_t)asking->received + 1) * sizeof(int32_t)));
  int32_t *asked = bricks->scratch.data;
  *lending =
      (fs_lending){bricks->bins, asked, asked + asking->received, asked + 2 * (size_t)asking->received, NULL};
  FS_TRY(fs_send(ranks, asking, sizeof *asked, job.around, asked));
  job.place = asking->place, brick->around = job.around;
  return FS_RUN_STEP(engine, fs_number_box_around, &job, entries);
}

static farsum_status lend_boxes(fs_bricks *bricks, const fs_engine *engine, fs_lending job) {
  const fs_route *asking = &bricks->asking;
  const int ranks = fs_rank_count(engine->context->ranks);
  const size_t bytes = (asking->received + 1) * sizeof *job.first;
  FS_TRY(fs_reserve(&engine->context->host, &bricks->host_scratch[0], (ranks + 1) * sizeof(int64_t) + bytes));
  int64_t *of_rank = bricks->host_scratch[0].data;
  int32_t *first = (int32_t *)(of_rank + ranks + 1);
  FS_TRY(FS_RUN_STEP(engine, fs_count_lent, &job, asking->received));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){job.first + asking->received, 1}), 1));
  FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){job.first, asking->received + 1})));
  FS_TRY(fs_copy(engine, first, job.first, bytes));
  for (int rank = 0; rank <= ranks; rank++) of_rank[rank] = first[asking->received_start[rank]];
  FS_TRY(fs_plan_answers(bricks, engine, of_rank, &bricks->halo));
  job.particle = bricks->halo.item;
  return FS_RUN_STEP(engine, fs_list_lent, &job, asking->received);
}

static farsum_status append_boxes(fs_bricks *bricks, const fs_engine *engine, const int32_t *lent) {
  fs_ranks *ranks = engine->context->ranks;
  fs_bins *bins = &bricks->bins;
  const size_t boxes = bins->grid.numbering.boxes, own = bricks->points.received, word = sizeof(int32_t);
  fs_appending job = {
      NULL, NULL, bricks->asking.sent, bricks->halo.received, (int32_t)own, fs_first_in_halo(bricks)};
  FS_TRY(fs_check_rank_load(ranks, (int64_t)job.first_particle + job.places));
  FS_TRY(fs_append_room(engine, &bricks->start, (boxes + 1) * word, job.boxes * word));
  FS_TRY(fs_append_room(engine, &bricks->index, own * word, job.places * word));
  bins->start = bricks->start.data, bins->index = bricks->index.data;
  job.start = bins->start + boxes, job.index = bins->index + own;
  fs_exchange counts;
  FS_TRY(fs_post_records(ranks, &bricks->asking, FS_BACK, word, lent, job.start, &counts));
  FS_TRY(fs_await_exchange(ranks, &counts));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){job.start + job.boxes, 1}), 1));
  FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){job.start, job.boxes + 1})));
  return FS_RUN_STEP(engine, fs_append_halo, &job, FS_MAX(job.boxes + 1, job.places));
}

farsum_status fs_surround_brick(fs_bricks *bricks, const fs_engine *engine) {
  fs_lending lending;
  FS_TRY(ask_for_boxes(bricks, engine, &lending));
  FS_TRY(lend_boxes(bricks, engine, lending));
  FS_TRY(append_boxes(bricks, engine, lending.count));
  if (!fs_has_links(bricks, engine)) return FARSUM_OK;
  const size_t named = fs_first_in_halo(bricks), bytes = sizeof(int64_t);
  FS_TRY(fs_append_room(engine, &bricks->names, named * bytes, bricks->halo.received * bytes));
  return fs_send(engine->context->ranks, &bricks->halo, bytes, bricks->names.data,
                 (int64_t *)bricks->names.data + named);
}
