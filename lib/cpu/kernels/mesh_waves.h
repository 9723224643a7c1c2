/* The transforms of softening's meshes (soft/mesh/waves.h). */
#ifndef FS_KERNELS_MESH_WAVES_H
#define FS_KERNELS_MESH_WAVES_H

#include "cpu/kernels/simd.h"
#include "soft/mesh/waves.h"

enum { MADE_AT_ONCE = 4, QUICK_SCRATCH = 512 }; /* numbers of a line; complex numbers */

INLINE void transform_line(const fs_line_transform *job, double *from, double *to, int first) {
  const fs_lines *in = &job->in, *out = &job->out;
  vec sum[MADE_AT_ONCE][2] = {0};
  for (int i = 0; i < in->count; i++) {
    const double weight = fs_weight_in_line(job, i);
    const vec a = weight * *fs_run_at(from + i * in->along),
              b = weight * *fs_run_at(from + i * in->along + (in->real ? 0 : FS_REAL));
    UNROLLED for (int k = 0; k < MADE_AT_ONCE; k++) {
      const fs_factor factor = fs_factor_between(job, i, FS_MIN(first + k, out->count - 1));
      sum[k][0] += factor.real * a, sum[k][1] += factor.imaginary * a;
      if (!in->real) sum[k][0] -= factor.imaginary * b, sum[k][1] += factor.real * b;
    }
  }
  UNROLLED for (int k = 0; k < MADE_AT_ONCE; k++) {
    if (first + k >= out->count) continue;
    double *number = to + (first + k) * out->along;
    if (out->real)
      *fs_run_at(number) += sum[k][0];
    else
      *fs_run_at(number) = sum[k][0], *fs_run_at(number + FS_REAL) = sum[k][1];
  }
}

INLINE void transform(const fs_line_transform job) {
  for (int line = 0; line < job.lines; line++)
    for (int first = 0; first < job.out.count; first += MADE_AT_ONCE)
      for (int octant = 0; octant < 8; octant += LANES)
        transform_line(&job, job.in.at + line * job.in.across + octant,
                       job.out.at + line * job.out.across + octant, first);
}

INLINE void transform_plane(const fs_mesh *mesh, int64_t item, fs_piece_pass pass) {
  double scratch[QUICK_SCRATCH * FS_COMPLEX] __attribute__((aligned(64)));
  fs_line_transform job[2];
  fs_transform_plane(mesh, item, pass, scratch, QUICK_SCRATCH, job);
  transform(job[0]), transform(job[1]);
}

static void fs_to_planes(const fs_mesh *mesh, int64_t item) {
  transform(fs_transform_along_x(mesh, item, FS_TO_PLANES));
}
static void fs_to_waves(const fs_mesh *mesh, int64_t item) { transform_plane(mesh, item, FS_TO_WAVES); }
static void fs_from_waves(const fs_mesh *mesh, int64_t item) { transform_plane(mesh, item, FS_FROM_WAVES); }
static void fs_from_planes(const fs_mesh *mesh, int64_t item) {
  transform(fs_transform_along_x(mesh, item, FS_FROM_PLANES));
}

#endif
