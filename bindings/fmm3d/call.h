/* What the entry points pass on. */
#ifndef FS_FMM3D_CALL_H
#define FS_FMM3D_CALL_H

#include <farsum.h>
#include <stdint.h>

#define FS_ONE_OVER_4_PI 0.079577471545947667884

/* The caller's arguments by name; those that its function lacks are null. In Fortran's order, positions are
 * (3, n) and all other arrays (nd, components, n). */
typedef struct {
  const int64_t *nd, *nsource, *ntarg;
  const double *eps, *source, *charge, *dipvec, *targ;
  double *pot, *grad, *hess, *pottarg, *gradtarg, *hesstarg;
  farsum_progress *progress;
} fs_fmm3d_call;

/* Overwrites the outputs, and returns `ier`. Exported for farsum/fmm3d.py, which repeats the structure. */
int64_t fs_fmm3d_fast(const fs_fmm3d_call *call);

/* Adds to the outputs at the targets, leaving out pairs closer than `thresh`. */
void fs_fmm3d_direct(const fs_fmm3d_call *call, double thresh);

#endif
