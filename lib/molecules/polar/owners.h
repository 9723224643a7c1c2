/* Pairs are summed where their atoms are together. Over MPI that is at the owners of bricks
 * (bricks/neighbours.h): columns go there from the atoms' homes, and results come back. A lone plan owns all
 * its atoms, so its columns are those at home and nothing moves. All of it is collective. */
#ifndef FS_POLAR_OWNERS_H
#define FS_POLAR_OWNERS_H

#include "molecules/polar/hierarchy.h"
#include "molecules/polar/room.h"

typedef struct {
  const fs_engine *engine;
  fs_owner_room *room;
  int32_t own, placed;  /* the halo follows the former, and partners from afar the latter */
  fs_polar_model model; /* of all these; a column that was not sent says only whether there is such a term */
} fs_owner;

/* With a halo of the atoms within `range`. Sets the model's count, positions, partners and scales. */
farsum_status fs_find_owner(const fs_engine *engine, fs_owner_room *room, const fs_polar_model *at_home,
                            double range, fs_owner *owner);

/* Points `held` to the owner's copy of a column, or to null if that is null. */
farsum_status fs_send_to_owner(const fs_owner *owner, int column, size_t bytes, const void *at_home,
                               void *held);

/* Points `held` to room for a result of each own atom, which the second brings home. */
farsum_status fs_room_at_owner(const fs_owner *owner, int column, size_t bytes, void *at_home, void *held);
farsum_status fs_send_home(const fs_owner *owner, size_t bytes, const void *held, void *at_home);

#endif
