#include "molecules/polar/owners.h"

#include <string.h>

#include "molecules/pair_sum.h"
#include "mpi/state.h"

farsum_status fs_find_owner(const fs_engine *engine, fs_owner_room *room, const fs_polar_model *at_home,
                            double range, fs_owner *owner) {
  *owner = (fs_owner){engine, room, at_home->atoms, at_home->atoms, *at_home};
  if (!engine->spread) return FARSUM_OK;
  fs_pair_sum job = {
      .atoms = {fs_view_of_positions(engine, (const fs_position *)at_home->position, at_home->atoms), NULL,
                1},
      .members.count = at_home->atoms,
      .law.cutoff = range};
  fs_tally bounds;
  fs_neighbours found;
  int64_t atoms = 0;
  FS_TRY(fs_survey_members(&job, engine, &at_home->lattice, 1, &bounds, &atoms));
  fs_close_open_directions(&bounds, range, &job.grid);
  FS_TRY(fs_gather_members(&room->shared, engine, &job, atoms, &found));
  fs_polar_model *model = &owner->model;
  owner->own = found.own, owner->placed = found.placed, model->atoms = found.all;
  model->partners = (fs_partners){.offset = found.offset, .partner = found.partner, .scale = found.value[0]};
  model->scales = (const fs_induction_scales *)found.value[1];
  return fs_send_to_owner(owner, FS_HELD_POSITIONS, sizeof *model->position, at_home->position,
                          &model->position);
}

static farsum_status point_to_room(const fs_owner *owner, int column, size_t bytes, const void *at_home,
                                   void *held) {
  fs_buffer *room = &owner->room->column[column];
  const bool moves = owner->engine->spread && at_home;
  if (moves) FS_TRY(fs_reserve(fs_arena_of(owner->engine), room, bytes));
  const void *first = moves ? room->data : at_home;
  memcpy(held, (const void *)&first, sizeof first);
  return FARSUM_OK;
}

farsum_status fs_send_to_owner(const fs_owner *owner, int column, size_t bytes, const void *at_home,
                               void *held) {
  FS_TRY(point_to_room(owner, column, bytes * owner->model.atoms, at_home, held));
  if (!owner->engine->spread || !at_home) return FARSUM_OK;
  return fs_spread_column(&owner->room->shared.bricks, owner->engine, bytes, at_home,
                          owner->room->column[column].data);
}

farsum_status fs_room_at_owner(const fs_owner *owner, int column, size_t bytes, void *at_home, void *held) {
  return point_to_room(owner, column, bytes * owner->own, at_home, held);
}

farsum_status fs_send_home(const fs_owner *owner, size_t bytes, const void *held, void *at_home) {
  if (!owner->engine->spread) return FARSUM_OK;
  return fs_bring_column_home(&owner->room->shared.bricks, owner->engine, bytes, held, 0, at_home);
}
