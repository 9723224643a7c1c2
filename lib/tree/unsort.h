/* The step that takes a point out of a tree's frame and order. Neither rounds. */
#ifndef FS_UNSORT_H
#define FS_UNSORT_H

#include "tree/frame.h"

typedef struct {
  fs_frame frame;
  double *from[3];
  const double *length;         /* null if all are 0 */
  const int32_t *index, *place; /* of an item: where it goes, and where it is; null for its own number */
  fs_view positions, lengths;   /* the latter may be absent */
} fs_unsorting;

FS_SHARED void fs_unsort_point(const fs_unsorting *job, int64_t item) {
  const int64_t from = job->place ? job->place[item] : item, to = job->index ? job->index[item] : item;
  FS_UNROLL for (int k = 0; k < 3; k++)
      fs_view_write(&job->positions, to, k, job->from[k][from] / job->frame.scale + job->frame.shift[k]);
  if (job->lengths.count)
    fs_view_write(&job->lengths, to, 0, job->length ? job->length[from] / job->frame.scale : 0);
}

#endif
