/* What the entry points pass on. */
#ifndef FS_FMM3D_CALL_H
#define FS_FMM3D_CALL_H

#include <farsum.h>

#include "farsum_fmm3d.h"

#ifdef FARSUM_FMM3D_V1
#define FS_KERNEL_FACTOR 1.0
#else
#define FS_KERNEL_FACTOR 0.079577471545947667884 /* 1 / (4 pi) */
#endif

/* The caller's arguments by name; those that its function lacks are null. In Fortran's order, positions are
 * (3, n) and all other arrays (nd, components, n). */
typedef struct {
  const farsum_fmm3d_int *nd, *nsource, *ntarg;
  const double *eps, *source, *charge, *dipvec, *targ;
  double *pot, *grad, *hess, *pottarg, *gradtarg, *hesstarg;
  farsum_progress *progress;
} fs_fmm3d_call;

/* Overwrites the outputs, and returns `ier`. Exported for farsum/fmm3d.py, which repeats the structure. */
farsum_fmm3d_int fs_fmm3d_fast(const fs_fmm3d_call *call);

/* Adds to the outputs at the targets, leaving out pairs closer than `thresh`. */
void fs_fmm3d_direct(const fs_fmm3d_call *call, double thresh);

#endif
