/* The matrices of a translation by rotation, laid out as fs_shift describes. */
#ifndef FS_CPU_MATRICES_H
#define FS_CPU_MATRICES_H

#include "base/portable.h"

/* An array of floats or doubles. */
typedef struct {
  void *data;
  bool single;
} fs_reals;

static inline void fs_set_real(fs_reals reals, size_t i, double value) {
  if (reals.single)
    ((float *)reals.data)[i] = (float)value;
  else
    ((double *)reals.data)[i] = value;
}

size_t fs_tilt_entries(int order);
size_t fs_axial_entries(int order);

/* The half turn that exchanges the z axis with the direction whose polar angle has this cosine. */
void fs_fill_tilt(fs_reals matrices, int order, double cosine);

/* M2L to a cell `distance` sides up the z axis. */
void fs_fill_axial_m2l(fs_reals matrices, int order, double distance);

/* M2M from, or L2L to, a child whose centre is up the z axis from its parent's. */
void fs_fill_axial_m2m(fs_reals matrices, int order);
void fs_fill_axial_l2l(fs_reals matrices, int order);

#endif
