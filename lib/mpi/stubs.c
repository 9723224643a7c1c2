/* What a stub's owner tells of it: its multipole, and its summary for the error control. */
#include "base/chunks.h"
#include "control/sources.h"
#include "mpi/spread.h"

/* The back end has a cell for each stub that is sent, in the order of the route, and then for each received.
 */
farsum_status fs_find_stubs(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const fs_route *route = &spread->halo.stubs;
  const size_t count = (size_t)route->sent + route->received;
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, count * sizeof(fs_stub)));
  fs_stub *stub = spread->scratch->data;
  FS_TRY(fs_move_records(&spread->ranks, route,
                         (fs_moves){spread->halo.offered_stub.data, route->item, route->place,
                                    fs_records_at(stub, sizeof *stub)},
                         route->entries));
  memcpy(stub + route->sent, spread->halo.received_stub.data, route->received * sizeof *stub);
  FS_TRY(fs_upload(engine, &room->stubs, stub, count * sizeof *stub));
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->stub_cells, count * sizeof(int32_t)));
  const fs_arrays arrays = engine->work->arrays;
  return FS_RUN_STEP(engine, fs_find_stub,
                     (&(fs_stub_search){arrays.tree, room->stubs.data, room->stub_cells.data}),
                     (int64_t)count);
}

/* A back end on the host works on the buffers that MPI does. */
static farsum_status move_multipoles(fs_engine *engine, int order, bool inward, size_t *each) {
  fs_halo *halo = &engine->spread->halo;
  fs_spread_room *room = fs_room_of(engine);
  const bool copies = fs_is_on_device(engine);
  const int64_t count = inward ? halo->stubs.received : halo->stubs.sent;
  fs_multipole_move job = {.cell = (const int32_t *)room->stub_cells.data + (inward ? halo->stubs.sent : 0),
                           .order = order,
                           .inward = inward};
  job.arrays = engine->work->arrays;
  const int32_t runs = fs_term_runs(order, job.arrays.single_multipoles);
  *each = runs * sizeof(fs_term_run);
  const size_t bytes = count * *each;
  fs_buffer *on_host = &halo->multipoles[inward];
  FS_TRY(fs_reserve(&engine->context->host, on_host, bytes));
  if (copies) FS_TRY(fs_upload(engine, &room->multipoles, on_host->data, inward ? bytes : 0));
  if (copies) FS_TRY(fs_reserve(fs_arena_of(engine), &room->multipoles, bytes));
  job.packed = copies ? room->multipoles.data : on_host->data;
  FS_TRY(FS_RUN_STEP(engine, fs_move_terms, &job, count * runs));
  return copies && !inward ? fs_copy(engine, on_host->data, job.packed, bytes) : FARSUM_OK;
}

farsum_status fs_post_multipoles(fs_engine *engine, int order) {
  fs_halo *halo = &engine->spread->halo;
  size_t each = 0;
  FS_TRY(move_multipoles(engine, order, false, &each));
  FS_TRY(fs_reserve(&engine->context->host, &halo->multipoles[1], halo->stubs.received * each));
  return fs_post(&engine->spread->ranks, each, halo->multipoles[0].data, halo->stubs.sent_start,
                 halo->multipoles[1].data, halo->stubs.received_start, true);
}

farsum_status fs_receive_multipoles(fs_engine *engine, int order) {
  size_t each = 0;
  FS_TRY(fs_wait_for_ranks(&engine->spread->ranks));
  return move_multipoles(engine, order, true, &each);
}

const fs_summary *fs_summaries_of_stubs(const fs_engine *engine) {
  return (const fs_summary *)fs_room_of(engine)->summary.data +
         (int64_t)engine->work->vector * engine->spread->halo.stubs.received;
}

static void count_leaves(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_model *model = context;
  memset(model->summary + begin, 0, (end - begin) * sizeof *model->summary);
  for (int32_t cell = (int32_t)begin; cell < end; cell++)
    if (fs_is_leaf(&model->arrays.tree, cell)) fs_count_leaf(model, cell);
}

static void count_owned_cells(const fs_engine *engine, fs_summary summary[]) {
  fs_model model = {.arrays = fs_arrays_of_slots(engine), .kin = engine->kin, .summary = summary};
  const int32_t groups = model.arrays.tree.groups;
  if (model.kin.original) model.kin.original = engine->spread->relations.original.data;
  fs_parallel_for(engine->context->threads, 8 * (int64_t)groups, FS_CELL_GRAIN, count_leaves, &model);
  for (int32_t group = groups - 1; group > 0; group--) fs_count_parent(&model, group);
}

farsum_status fs_send_summaries(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  fs_halo *halo = &spread->halo;
  const size_t cells = 8 * (size_t)spread->owned.tree.groups,
               bytes = halo->stubs.received * sizeof(fs_summary);
  FS_TRY(fs_reserve(spread->ranks.host, &halo->summary, (cells + halo->offers) * sizeof(fs_summary)));
  fs_summary *summary = halo->summary.data, *offered = summary + cells;
  count_owned_cells(engine, summary);
  for (int32_t i = 0; i < halo->offers; i++)
    offered[i] = summary[((const fs_offer *)halo->offer.data)[i].cell];
  FS_TRY(fs_send_into(&spread->ranks, &halo->stubs, sizeof *offered, offered, spread->scratch));
  FS_TRY(fs_reserve(fs_arena_of(engine), &fs_room_of(engine)->summary, spread->form.vectors * bytes));
  return fs_copy(engine, (void *)fs_summaries_of_stubs(engine), spread->scratch->data, bytes);
}
