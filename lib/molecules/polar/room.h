/* What a plan keeps for its polarizable multipoles. */
#ifndef FS_POLAR_ROOM_H
#define FS_POLAR_ROOM_H

#include "molecules/shared.h"

/* An owner's columns (owners.h). */
enum {
  FS_HELD_POSITIONS,
  FS_HELD_PARAMETERS,
  FS_HELD_MOMENTS,
  FS_HELD_RADII,
  FS_HELD_INPUTS, /* two, for one stage at a time */
  FS_HELD_RESULTS = FS_HELD_INPUTS + 2,
  FS_HELD_CHECKS,
  FS_HELD_COLUMNS
};

typedef struct {
  fs_shared_pairs shared;
  fs_buffer column[FS_HELD_COLUMNS], hierarchy;
} fs_owner_room;

/* Between the ranks whose atoms share a frame. */
typedef struct {
  fs_route asking;            /* on the host: an entry for each atom and role */
  fs_route positions, forces; /* their items are in the table */
  fs_buffer homes, asked, counts;
} fs_frame_routes;

typedef struct {
  fs_route route;
  fs_buffer on_host, listing, arrivals, hierarchy, weights;
} fs_guest_room;

/* One for each back end. Starts as all zeros, and must not move. */
typedef struct {
  fs_buffer table, staged_table, work, sums, weights, starts[2], lists[2], checks[2], higher, moments[4],
      guess;
  int64_t version[2]; /* of the terms and of the exclusions in the table */
  fs_frame_routes frames;
  fs_owner_room solutes, close;
  fs_guest_room guests;

  /* The induced dipoles of earlier steps, for a refit. */
  fs_buffer history;
  int remembered, latest;
  int64_t remembered_version, remembered_move;
} fs_polar_room;

#endif
