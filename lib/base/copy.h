/* Copies between arrays on the host, of any types and layouts. */
#ifndef FS_COPY_H
#define FS_COPY_H

#include "base/parallel.h"
#include "base/view.h"

/* Doubles, a component at a time. */
static inline fs_view fs_planar_view(double *data, int64_t count, int components, bool on_device) {
  fs_view view = {{NULL}, sizeof(double), count, components, false, on_device, false, false};
  for (int k = 0; count && k < components; k++) view.component[k] = (char *)(data + k * count);
  return view;
}

static inline void fs_copy_part(void *to_and_from, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_view to = ((const fs_view *)to_and_from)[0], from = ((const fs_view *)to_and_from)[1];
  if (from.indices) {
    for (int64_t i = begin; i < end; i++)
      *(int64_t *)(to.component[0] + i * to.stride) = fs_view_index(&from, i);
    return;
  }
  for (int k = 0; k < from.components; k++)
    for (int64_t i = begin; i < end; i++) fs_view_write(&to, i, k, fs_view_read(&from, i, k));
}

/* `from` gives the count and the components. Indices arrive with 64 bits. */
static inline void fs_copy_view(fs_view to, fs_view from, int threads) {
  fs_view to_and_from[2] = {to, from};
  fs_parallel_for(threads, from.count, 1 << 13, fs_copy_part, to_and_from);
}

#endif
