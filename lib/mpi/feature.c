#include "mpi/feature.h"

#include "mpi/spread.h"

static void describe(const fs_engine *engine, fs_setting *setting) {
  const fs_spread *spread = engine->spread;
  setting->owned = spread->owned.tree.sources, setting->stubs = spread->halo.stubs.received;
  setting->guide = fs_room_of(engine)->guide.data;
  setting->census_of_stubs = fs_census_of_stubs(engine);
  setting->far_pairs = fs_far_changes(engine);
  setting->slot_of_row = spread->taken;
}

static farsum_status start(fs_engine *engine, fs_round *round) {
  (void)round;
  engine->spread->fetched = false;
  return FARSUM_OK;
}

/* The near field is summed while the multipoles are on their way. */
static farsum_status post(fs_engine *engine, fs_round *round) {
  return fs_post_multipoles(engine, round->order);
}

static farsum_status receive(fs_engine *engine, fs_round *round) {
  fs_begin_phase(engine, FARSUM_REPORT_M2M_SECONDS);
  FS_TRY(fs_receive_multipoles(engine, round->order));
  FS_TRY(engine->backend->upward(engine->work, false));
  return fs_unless_cancelled(engine);
}

static farsum_status after_near(fs_engine *engine, fs_round *round) {
  return fs_apply_far_pairs(engine, round, false);
}

static farsum_status after_direct(fs_engine *engine, fs_round *round) {
  FS_TRY(fs_apply_far_pairs(engine, round, true));
  return fs_add_stubs_directly(engine, round->listed, round->count);
}

static farsum_status charge_stand_ins(fs_engine *engine, fs_round *round) {
  (void)round;
  return fs_switch_stand_ins(engine, true);
}

static farsum_status clear_stand_ins(fs_engine *engine, fs_round *round) {
  (void)round;
  return fs_switch_stand_ins(engine, false);
}

const fs_feature fs_mpi_feature = {describe,
                                   {[FS_START] = start,
                                    [FS_AFTER_UPWARD] = post,
                                    [FS_AFTER_NEAR] = after_near,
                                    [FS_AT_TOP] = receive,
                                    [FS_AFTER_FAR] = charge_stand_ins,
                                    [FS_BEFORE_ESTIMATE] = clear_stand_ins,
                                    [FS_AFTER_DIRECT] = after_direct}};

static farsum_status prepare_stores(fs_engine *engine, int64_t rows_on_device) {
  return fs_agree(engine->context->ranks, fs_reserve_stages(engine, rows_on_device));
}

const fs_port fs_mpi_port = {.begin = fs_spread_begin,
                             .load = fs_spread_load,
                             .collect = fs_fetch_results,
                             .prepare_stores = prepare_stores,
                             .store = fs_spread_store,

                             .put_strength = fs_put_owned_strength,
                             .share_strengths = fs_share_strengths,
                             .solve_exactly = fs_solve_in_parts};
