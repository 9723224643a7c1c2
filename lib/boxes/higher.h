/* The steps for quadrupoles and octupoles over boxes. */
#ifndef FS_BOXES_HIGHER_H
#define FS_BOXES_HIGHER_H

#include "boxes/pairs.h"
#include "quadrupoles/sources.h"

typedef struct {
  fs_placed_higher higher;
  fs_box_passes passes;
  fs_particles all;
  fs_bins bins;
  fs_near_boxes near;
} fs_higher_in_boxes;

/* An item is one order m of one box. */
FS_SHARED void fs_expand_higher_box(const fs_higher_in_boxes *job, int64_t item) {
  const fs_box_passes *passes = &job->passes;
  const int32_t box = (int32_t)(item / (passes->order + 1)), m = (int32_t)(item % (passes->order + 1));
  const double centre[3] = {0, 0, 0};
  fs_complex column[FS_COLUMN_ROOM];
  fs_find_column(&job->higher, passes->start[box], passes->start[box + 1], centre, 1, m, passes->order, 1,
                 column);
  fs_complex *row = passes->general.higher_multipoles + (int64_t)box * fs_row_width(passes->order, false);
  for (int n = m; n <= passes->order; n++)
    row[fs_table_index(n, m)].re = column[n].re, row[fs_table_index(n, m)].im = -column[n].im;
}

/* Adds to the near field. */
FS_SHARED void fs_sum_higher_in_boxes(const fs_higher_in_boxes *job, int64_t item) {
  const fs_box_passes *passes = &job->passes;
  const fs_placed_higher *higher = &job->higher;
  const int32_t place = (int32_t)item, particle = job->bins.index[place], box = job->bins.box[particle];
  if (!fs_is_wanted(passes, box)) return;
  const fs_box_index index = fs_index_of(&passes->numbering, box);
  fs_higher_target target = fs_begin_higher_target(higher, particle);
  for (int i = 0; i < job->near.count; i++) {
    const int8_t *offset = job->near.offset[i];
    const int32_t other = fs_box_beside(&passes->numbering, index, offset);
    double at[3];
    fs_combine(passes->shape.edge, offset[0], offset[1], offset[2], at);
    FS_UNROLL for (int k = 0; k < 3; k++) at[k] = higher->position[k][place] - at[k];
    fs_add_places(higher, &target, at, passes->start[other], passes->start[other + 1]);
  }
  for (int64_t entry = target.first; entry < target.end; entry++) {
    if (higher->met[entry]) continue;
    const int32_t partner = higher->partners.partner[entry];
    double apart[3];
    fs_nearest_separation(&job->all, particle, partner, apart);
    fs_add_higher_term(&target.sum, &higher->placed[job->bins.place[partner]], true, apart,
                       higher->partners.scale[entry] - 1);
  }
  const fs_field sum = target.sum;
  fs_result_double *result = (fs_result_double *)passes->near_results + place;
  result->potential += sum.potential;
  FS_UNROLL for (int k = 0; k < 3; k++) result->gradient[k] += sum.gradient[k];
  for (int i = 0; passes->general.near_hessians && i < 6; i++)
    passes->general.near_hessians[place].entry[i] += sum.hessian.entry[i];
}

#endif
