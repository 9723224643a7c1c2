/* The transforms and the product of softening's meshes (soft/mesh/waves.h). */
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

/* The rows of a line that have a neighbour in one direction. */
typedef struct {
  int count;
  int32_t to[FS_ROWS_IN_PRODUCT], from[FS_ROWS_IN_PRODUCT];
} mesh_links;

/* What so many cells of the neighbours do at a vector of cells. The law's values stay in registers. */
enum { MESH_SOURCES = REGISTERS / 4 };

INLINE void add_wave_products(const mesh_links *links, const double *const law[2], int source, int target,
                              const double *charges, double *potentials) {
  vec factor[MESH_SOURCES][2];
  UNROLLED for (int i = 0; i < 2 * MESH_SOURCES; i++) {
    const double *first = law[i % 2] + fs_part_of_octant(target) - fs_part_of_octant(source + i / 2);
#define OF_OCTANT(octant, values) (values)[fs_part_of_octant(octant)]
    factor[i / 2][i % 2] = (vec){EACH_LANE(OF_OCTANT, first)};
  }
  for (int link = 0; link < links->count; link++) {
    const double *from = charges + (int64_t)links->from[link] * FS_COMPLEX + source;
    double *to = potentials + (int64_t)links->to[link] * FS_COMPLEX + target;
    vec sum[2][2] = {{*fs_run_at(to), *fs_run_at(to + FS_REAL)},
                     {factor[0][1] * from[FS_REAL], factor[0][0] * from[FS_REAL]}};
    UNROLLED for (int i = 0; i < MESH_SOURCES; i++) {
      sum[0][0] += factor[i][0] * from[i], sum[0][1] += factor[i][1] * from[i];
      if (i) sum[1][0] += factor[i][1] * from[FS_REAL + i], sum[1][1] += factor[i][0] * from[FS_REAL + i];
    }
    *fs_run_at(to) = sum[0][0] - sum[1][0], *fs_run_at(to + FS_REAL) = sum[0][1] + sum[1][1];
  }
}

static void fs_multiply_waves(const fs_mesh *mesh, int64_t item) {
  const fs_product_line line = fs_product_line_of(mesh, item);
  mesh_links links[FS_NEIGHBOURS];
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    int count = 0;
    for (int32_t row = line.first; row < line.end; row++) {
      links[direction].to[count] = row;
      links[direction].from[count] = line.neighbour[(int64_t)direction * mesh->rows + row];
      count += links[direction].from[count] != FS_NO_ROW;
    }
    links[direction].count = count;
  }
  for (int wave = 0; wave < line.waves; wave++) {
    double law[2][FS_SIGNED_OFFSETS];
    for (int i = 0; i < FS_SIGNED_OFFSETS; i += 7) {
      UNROLLED for (int x = 0; x < 7; x++) {
        const fs_factor factor = fs_law_at(&line, wave, x - 3, i / 7 % 7 - 3, i / 49 - 3);
        law[0][i + x] = factor.real, law[1][i + x] = factor.imaginary;
      }
    }
    const int64_t start = (int64_t)wave * line.rows * FS_COMPLEX;
    memset(line.potentials + start + (int64_t)line.first * FS_COMPLEX, 0,
           (line.end - line.first) * sizeof(double[FS_COMPLEX]));
    for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
      const double *const between[2] = {law[0] + fs_part_of_direction(direction),
                                        law[1] + fs_part_of_direction(direction)};
      for (int source = 0; source < 8 && links[direction].count; source += MESH_SOURCES)
        for (int target = 0; target < 8; target += LANES)
          add_wave_products(&links[direction], between, source, target, line.charges + start,
                            line.potentials + start);
    }
  }
}

#endif
