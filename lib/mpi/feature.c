/* What the ranks do at the stages of a round. */
#include <string.h>

#include "mpi/spread.h"

static void describe(const fs_engine *engine, fs_setting *setting) {
  const fs_spread *spread = engine->spread;
  setting->owned = spread->owned.tree.sources, setting->stubs = spread->halo.stubs.received;
  setting->guide = fs_room_of(engine)->guide.data;
  setting->summaries_of_stubs = fs_summaries_of_stubs(engine);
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

/* Under Plummer's law they are charged while the softening pass runs. */
static farsum_status switch_stand_ins(fs_engine *engine, bool charged) {
  const fs_spread *spread = engine->spread;
  const size_t bytes = spread->halo.stand_ins.received * sizeof(double);
  if (!bytes || !fs_has_plummer_law(spread)) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_SOFTENING_SECONDS);
  double *charge = fs_strength_column(engine, &spread->strengths, 0) + spread->particles;
  if (charged)
    memcpy(charge, spread->halo.stand_in_charges[1].data, bytes);
  else
    memset(charge, 0, bytes);
  return fs_load_slots(engine);
}

static farsum_status charge_stand_ins(fs_engine *engine, fs_round *round) {
  (void)round;
  return switch_stand_ins(engine, true);
}

static farsum_status clear_stand_ins(fs_engine *engine, fs_round *round) {
  (void)round;
  return switch_stand_ins(engine, false);
}

const fs_feature fs_mpi_feature = {.describe = describe,
                                   .hook = {[FS_START] = start,
                                            [FS_AFTER_UPWARD] = post,
                                            [FS_AFTER_NEAR] = after_near,
                                            [FS_AT_TOP] = receive,
                                            [FS_AFTER_FAR] = charge_stand_ins,
                                            [FS_BEFORE_ESTIMATE] = clear_stand_ins,
                                            [FS_AFTER_DIRECT] = after_direct}};
