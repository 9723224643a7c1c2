/* The lattice of boxes, cut along each axis into slots. A brick is one slot of each, and each rank owns one.
 */
#ifndef FS_BRICKS_PARTITION_H
#define FS_BRICKS_PARTITION_H

#include "boxes/grid.h"

typedef struct {
  fs_numbering numbering; /* of all boxes */
  int32_t slots[3];
  int32_t *slot[3]; /* [index along that axis] */
  int32_t *cut[3];  /* [slots + 1]: each one's first index. A slot may be empty. */
  int32_t *rank;    /* [brick], which are numbered as boxes are */
} fs_partition;

typedef struct {
  int32_t rank, box; /* the latter in that rank's brick */
} fs_owned_box;

FS_SHARED fs_owned_box fs_owner_of_box(const fs_partition *partition, int32_t box) {
  const fs_box_index index = fs_index_of(&partition->numbering, box);
  int32_t brick = 0, number = 0;
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const int32_t slot = partition->slot[a][index.along[a]], *cut = partition->cut[a] + slot;
    brick = brick * partition->slots[a] + slot;
    number = number * (cut[1] - cut[0]) + index.along[a] - cut[0];
  }
  const fs_owned_box owned = {partition->rank[brick], number};
  return owned;
}

typedef struct {
  int32_t slot[3], first[3], count[3];
} fs_brick;

FS_SHARED fs_brick fs_brick_at(const fs_partition *partition, int32_t number) {
  fs_brick brick;
  FS_UNROLL for (int a = 2; a >= 0; a--) {
    const int32_t *cut = partition->cut[a] + (brick.slot[a] = number % partition->slots[a]);
    brick.first[a] = cut[0], brick.count[a] = cut[1] - cut[0];
    number /= partition->slots[a];
  }
  return brick;
}

#endif
