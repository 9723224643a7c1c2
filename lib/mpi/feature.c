/* What the ranks do at the stages of a round. */
#include "mpi/spread.h"

static void describe(const fs_engine *engine, fs_setting *setting) {
  const fs_spread_room *room = fs_room_of(engine);
  setting->owned = engine->spread->owned, setting->stubs = room->stubs.received;
  setting->guide = room->guide.data, setting->summaries_of_stubs = room->stub_summaries.data;
  setting->far_pairs = fs_far_changes(engine);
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
  return fs_unless_cancelled(engine);
}

static farsum_status after_near(fs_engine *engine, fs_round *round) {
  return fs_apply_far_pairs(engine, round, false);
}

static farsum_status after_direct(fs_engine *engine, fs_round *round) {
  FS_TRY(fs_apply_far_pairs(engine, round, true));
  return fs_add_stubs_directly(engine, round->listed, round->count);
}

/* Under Plummer's law they are charged while the softening pass runs. */
static farsum_status charge_stand_ins(fs_engine *engine, fs_round *round) {
  (void)round;
  return fs_charge_stand_ins(engine, true);
}

static farsum_status clear_stand_ins(fs_engine *engine, fs_round *round) {
  (void)round;
  return fs_charge_stand_ins(engine, false);
}

const fs_feature fs_mpi_feature = {.describe = describe,
                                   .hook = {[FS_START] = start,
                                            [FS_AFTER_UPWARD] = post,
                                            [FS_AFTER_NEAR] = after_near,
                                            [FS_AT_TOP] = receive,
                                            [FS_AFTER_FAR] = charge_stand_ins,
                                            [FS_BEFORE_ESTIMATE] = clear_stand_ins,
                                            [FS_AFTER_DIRECT] = after_direct}};
