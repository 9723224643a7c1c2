/* A hash table from global indices to local ones. */
#ifndef FS_INDEX_MAP_H
#define FS_INDEX_MAP_H

#include <string.h>

#include "base/arena.h"
#include "mpi/owners.h"

typedef struct {
  int64_t index;
  int32_t value; /* negative while the entry is free */
} fs_map_entry;

typedef struct {
  fs_map_entry *entry;
  uint64_t mask;
} fs_index_map;

static inline farsum_status fs_start_map(fs_index_map *map, fs_arena *host, fs_buffer *room, int64_t most) {
  uint64_t size = 2;
  while (size < (uint64_t)(most + most / 2 + 1)) size *= 2;
  FS_TRY(fs_reserve(host, room, size * sizeof(fs_map_entry)));
  *map = (fs_index_map){memset(room->data, -1, size * sizeof(fs_map_entry)), size - 1};
  return FARSUM_OK;
}

/* The index's value. If that is negative there is none yet, and the caller may set one. */
static inline int32_t *fs_look_up(const fs_index_map *map, int64_t index) {
  uint64_t at = fs_scramble((uint64_t)index) & map->mask;
  while (map->entry[at].value >= 0 && map->entry[at].index != index) at = (at + 1) & map->mask;
  map->entry[at].index = index;
  return &map->entry[at].value;
}

#endif
