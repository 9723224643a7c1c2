/* Runs the steps of stand_ins.h. */
#include "math/legendre.h"
#include "mpi/spread.h"

static farsum_status make_node_sets(const fs_engine *engine) {
  fs_node_set set[FS_STAND_IN_NODES] = {0};
  for (int count = 1; count <= FS_STAND_IN_NODES; count++) {
    double *node = set[count - 1].node, *factor = set[count - 1].factor;
    if (count > 1) fs_gauss_nodes(count, node, factor);
    for (int i = 0; i < count; i++) {
      factor[i] = 1;
      for (int other = 0; other < count; other++) factor[i] /= other == i ? 1 : node[i] - node[other];
    }
  }
  return fs_upload(engine, &fs_room_of(engine)->node_sets, set, sizeof set);
}

farsum_status fs_put_stand_ins(const fs_engine *engine, int32_t count[]) {
  const fs_spread *spread = engine->spread;
  const fs_spread_room *room = fs_room_of(engine);
  if (fs_has_plummer_law(spread) && !room->node_sets.data) FS_TRY(make_node_sets(engine));
  if (!room->stubs.received) return FARSUM_OK;
  FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){count, room->stubs.received})));
  const fs_stand_in_placing job = {(const fs_stub *)room->stub.data + room->stubs.sent,
                                   count,
                                   fs_has_plummer_law(spread) ? room->node_sets.data : NULL,
                                   spread->spec.frame.side,
                                   (fs_position *)room->position[FS_SOURCES].data + spread->particles,
                                   spread->rule.softening.longest > 0
                                       ? (double *)room->length[FS_SOURCES].data + spread->particles
                                       : NULL};
  return FS_RUN_STEP(engine, fs_place_stand_ins, &job, (int64_t)FS_STAND_IN_TEAM * room->stubs.received);
}

static farsum_status plan_route(const fs_engine *engine) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const int ranks = fs_rank_count(&spread->ranks);
  const size_t bytes = (room->stubs.sent + (size_t)1) * sizeof(int32_t);
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, ranks * sizeof(int64_t) + bytes));
  int64_t *count = spread->scratch->data;
  int32_t *first = (int32_t *)(count + ranks);
  FS_TRY(fs_copy(engine, first, spread->charging.first_record, bytes));
  for (int rank = 0; rank < ranks; rank++)
    count[rank] = first[room->stubs.sent_start[rank + 1]] - first[room->stubs.sent_start[rank]];
  fs_clear_route(engine, &room->stand_ins, true);
  FS_TRY(fs_plan_runs(&spread->ranks, &room->stand_ins, count));
  return fs_reserve(fs_arena_of(engine), &room->stand_in_charges, room->stand_ins.received * sizeof(double));
}

farsum_status fs_plan_stand_ins(const fs_engine *engine) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  fs_stand_in_charging *job = &spread->charging;
  const int64_t counts = room->stubs.sent + 1;
  fs_tally totals;
  if (!fs_has_plummer_law(spread)) return FARSUM_OK;
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->leaders,
                    8 * sizeof(int32_t) * engine->work->arrays.tree.groups));
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->portions, 3 * counts * sizeof(int32_t)));
  int32_t *first = room->portions.data;
  *job = (fs_stand_in_charging){engine->work->arrays, spread->rule,
                                room->node_sets.data, room->stub.data,
                                room->stub_cell.data, room->stubs.sent,
                                room->leaders.data,   first,
                                first + counts,       .first_part = first + 2 * counts};
  FS_TRY(FS_RUN_STEP(engine, fs_elect_leader, job, job->stubs));
  FS_TRY(FS_RUN_TALLY(engine, fs_count_portions, job, counts, &totals));
  for (int i = 0; i < 3; i++) {
    FS_TRY(fs_check_rank_load(&spread->ranks, (int64_t)totals.sum[i]));
    FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){first + i * counts, (int32_t)counts})));
  }
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->parts, (size_t)totals.sum[2] * sizeof(double)));
  job->part = room->parts.data, spread->portions = (int32_t)totals.sum[1];
  return plan_route(engine);
}

farsum_status fs_send_stand_in_charges(const fs_engine *engine) {
  fs_spread *spread = engine->spread;
  const fs_spread_room *room = fs_room_of(engine);
  fs_stand_in_charging *job = &spread->charging;
  fs_exchange exchange;
  if (!fs_has_plummer_law(spread)) return FARSUM_OK;
  FS_TRY(fs_open_exchange(&spread->ranks, &room->stand_ins, FS_FORTH, sizeof(double),
                          room->stand_in_charges.data, &exchange));
  job->arrays = engine->work->arrays, job->outbox = exchange.outbox;
  FS_TRY(FS_RUN_STEP(engine, fs_charge_portion, job, (int64_t)FS_STAND_IN_TEAM * spread->portions));
  FS_TRY(FS_RUN_STEP(engine, fs_add_up_portions, job, (int64_t)FS_STAND_IN_TEAM * job->stubs));
  FS_TRY(FS_RUN_STEP(engine, fs_pack_stand_ins, job, (int64_t)FS_STAND_IN_TEAM * job->stubs));
  return fs_complete_exchange(&spread->ranks, &exchange);
}

farsum_status fs_charge_stand_ins(fs_engine *engine, bool charged) {
  const fs_spread_room *room = fs_room_of(engine);
  if (!fs_has_plummer_law(engine->spread)) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_SOFTENING_SECONDS);
  const fs_stand_in_switch job = {engine->work->arrays,
                                  (const int32_t *)room->stub_cell.data + room->stubs.sent,
                                  charged ? room->stand_in_charges.data : NULL, engine->spread->particles};
  return FS_RUN_STEP(engine, fs_switch_stand_ins, &job, (int64_t)FS_STAND_IN_TEAM * room->stubs.received);
}
