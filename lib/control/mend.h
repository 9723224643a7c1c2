/* The model's steps that mend: the few targets whose errors stand out are summed again, directly. That is far
 * cheaper than a finer sum at all of them. */
#ifndef FS_MEND_H
#define FS_MEND_H

#include "control/model.h"
#include "sum/direct.h"

typedef struct {
  const int32_t *from;
  int32_t *to;
} fs_place_copying;

FS_SHARED void fs_copy_place(const fs_place_copying *job, int64_t item) { job->to[item] = job->from[item]; }

/* The sources are cut into parts, and each (outlier, part) has a slot. */
FS_SHARED int32_t fs_mending_parts(const fs_model *model, int32_t outliers, int32_t shortest_part) {
  return (int32_t)FS_MIN(FS_MENDING_SLOTS / outliers, fs_ceil_div(model->arrays.tree.sources, shortest_part));
}

FS_SHARED int32_t fs_start_of_part(const fs_model *model, int32_t part, int32_t parts) {
  return (int32_t)((int64_t)model->arrays.tree.sources * part / parts);
}

FS_SHARED fs_field fs_sum_slot(const fs_model *model, int32_t outlier, int32_t part, int32_t parts, int lane,
                               int lanes) {
  const fs_arrays *arrays = &model->arrays;
  const int32_t first = fs_start_of_part(model, part, parts) + lane,
                end = fs_start_of_part(model, part + 1, parts);
  return fs_sum_sources(arrays, model->outlier[outlier], first, end, lanes, 0);
}

FS_SHARED fs_field fs_gather_slots(const fs_model *model, int32_t outlier, int32_t parts, int lane,
                                   int lanes) {
  fs_field sum = fs_no_field();
  for (int32_t part = lane; part < parts; part += lanes)
    sum = fs_add_fields(sum, model->slot[outlier * parts + part]);
  return sum;
}

#endif
