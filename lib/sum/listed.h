/* The direct sum at a few listed targets. The sources are cut into parts, and each (target, part) has a slot.
 */
#ifndef FS_SUM_LISTED_H
#define FS_SUM_LISTED_H

#include "sum/backend.h"
#include "sum/direct.h"

enum { FS_MOST_LISTED = 1024, FS_LISTED_SLOTS = 16 * FS_MOST_LISTED };

typedef struct {
  fs_arrays arrays;
  fs_listed listed;
  int32_t parts;
  fs_field *slot; /* [target][part] */
} fs_listed_sum;

static inline fs_listed_sum fs_cut_listed_sum(const fs_workspace *work, fs_listed listed,
                                              int32_t shortest_part) {
  const int64_t parts =
      FS_MIN(FS_LISTED_SLOTS / listed.count, fs_ceil_div(work->arrays.tree.sources, shortest_part));
  const fs_listed_sum sum = {work->arrays, listed, (int32_t)parts, listed.slots};
  return sum;
}

FS_SHARED int32_t fs_start_of_part(const fs_listed_sum *sum, int32_t part) {
  return (int32_t)((int64_t)sum->arrays.tree.sources * part / sum->parts);
}

FS_SHARED fs_field fs_sum_slot(const fs_listed_sum *sum, int32_t target, int32_t part, int lane, int lanes) {
  return fs_sum_sources(&sum->arrays, sum->listed.place[target], fs_start_of_part(sum, part) + lane,
                        fs_start_of_part(sum, part + 1), lanes, 0);
}

FS_SHARED fs_field fs_gather_slots(const fs_listed_sum *sum, int32_t target, int lane, int lanes) {
  fs_field field = fs_no_field();
  for (int32_t part = lane; part < sum->parts; part += lanes)
    field = fs_add_fields(field, sum->slot[target * sum->parts + part]);
  return field;
}

#endif
