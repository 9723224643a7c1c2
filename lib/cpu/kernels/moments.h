/* The moments of a periodic cell's boxes. Lanes run along the last direction's polynomials. */
#ifndef FS_KERNELS_MOMENTS_H
#define FS_KERNELS_MOMENTS_H

#include "cpu/kernels/simd.h"
#include "periodic/moments.h"

#if !FS_FLOAT

enum { MOMENT_BLOCK = 32, MOMENT_ROWS = 8 }; /* particles at a time, and sums kept in registers */

typedef struct {
  double of[3][FS_MOST_NODES] __attribute__((aligned(FS_WIDEST_VECTOR)));
  char stagger[FS_WIDEST_VECTOR]; /* keeps particles out of each other's cache sets */
} moment_series;

static void add_moments(const moment_series series[], int count, const int32_t nodes[3], double *moments) {
  for (int a = 0; a < nodes[0]; a++)
    for (int b = 0; b < nodes[1]; b += MOMENT_ROWS)
      for (int c = 0; c < nodes[2]; c += LANES) {
        vec sum[MOMENT_ROWS] = {{0}};
        for (int i = 0; i < count; i++) {
          const vec outer = series[i].of[0][a] * *(const vec *)&series[i].of[2][c];
          UNROLLED for (int row = 0; row < MOMENT_ROWS; row++) sum[row] += series[i].of[1][b + row] * outer;
        }
        for (int row = 0; row < FS_MIN(MOMENT_ROWS, nodes[1] - b); row++) {
          double *to = moments + (ptrdiff_t)(a * nodes[1] + b + row) * nodes[2] + c;
          if (c + LANES <= nodes[2])
            *(unaligned_vec *)to += sum[row];
          else
            for (int lane = 0; lane < nodes[2] - c; lane++) to[lane] += sum[row][lane];
        }
      }
}

static void moments(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_moment_job *job = context;
  const fs_tiling *tiling = &job->slots.tiling;
  const size_t each = fs_product(tiling->nodes[0]);
  moment_series series[MOMENT_BLOCK];
  fs_fraction in_box[MOMENT_BLOCK];
  memset(series, 0, sizeof series);
  memset(job->moments + begin * each, 0, (end - begin) * each * sizeof(double));
  for (int64_t number = begin; number < end; number++) {
    const fs_portion portion = job->portion[number];
    int32_t box_at[3];
    fs_find_in(tiling->grid, portion.box, box_at);
    for (int32_t done = 0; done < portion.count; done += MOMENT_BLOCK) {
      const int32_t *particle = job->slots.order + portion.first + done;
      const int count = FS_MIN(MOMENT_BLOCK, portion.count - done);
      for (int i = 0; i < count; i++) in_box[i] = fs_place_in_box(&job->slots, particle[i], box_at);
      for (int term = 0; term < fs_moment_terms(job); term++) {
        for (int i = 0; i < count; i++)
          UNROLLED for (int k = 0; k < 3; k++)
              fs_moment_series(job, particle[i], in_box[i], term, k, series[i].of[k], 1);
        add_moments(series, count, tiling->nodes[0], job->moments + number * each);
      }
    }
  }
}

#endif
#endif
