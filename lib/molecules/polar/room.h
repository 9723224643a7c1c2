/* What a plan keeps for its polarizable multipoles. */
#ifndef FS_POLAR_ROOM_H
#define FS_POLAR_ROOM_H

#include "base/arena.h"

/* One for each back end. Starts as all zeros, and must not move. */
typedef struct {
  fs_buffer table, staged_table, work, neighbours, lists[2], checks, higher, inputs[5];
  int64_t version[2]; /* of the terms and of the exclusions in the table */

  /* The induced dipoles of earlier steps, for a refit. */
  fs_buffer history;
  int remembered, latest;
  int64_t remembered_version, remembered_move;
} fs_polar_room;

#endif
