/* A caller's array once its description has been checked and its defaults filled in. */
#ifndef FS_VIEW_H
#define FS_VIEW_H

#include "base/portable.h"

typedef struct {
  char *component[3]; /* the first is null for an absent array */
  int64_t stride;     /* bytes; may be negative */
  int64_t count;
  int components; /* 1 or 3 */
  bool single;    /* floats; for indices, 32 bits */
  bool on_device, add;
  bool indices;
} fs_view;

FS_SHARED double fs_view_read(const fs_view *view, int64_t i, int component) {
  const char *at = view->component[component] + i * view->stride;
  return view->single ? (double)*(const float *)at : *(const double *)at;
}

FS_SHARED int64_t fs_view_index(const fs_view *view, int64_t i) {
  const char *at = view->component[0] + i * view->stride;
  return view->single ? *(const int32_t *)at : *(const int64_t *)at;
}

FS_SHARED void fs_view_write(const fs_view *view, int64_t i, int component, double value) {
  char *at = view->component[component] + i * view->stride;
  if (view->add) value += fs_view_read(view, i, component);
  if (view->single)
    *(float *)at = (float)value;
  else
    *(double *)at = value;
}

#define FS_NO_INDEX INT64_MAX

/* The range of an array's values. */
typedef struct {
  double least, most; /* of all components; infinite if there are none */
  int64_t first_bad;  /* not finite; or FS_NO_INDEX */
} fs_value_range;

FS_SHARED fs_value_range fs_no_values(void) {
  const fs_value_range none = {INFINITY, -INFINITY, FS_NO_INDEX};
  return none;
}

#endif
