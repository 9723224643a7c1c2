/* The moments of a periodic cell's boxes. Lanes run along the last direction's polynomials. */
#ifndef FS_KERNELS_MOMENTS_H
#define FS_KERNELS_MOMENTS_H

#include "cpu/kernels/simd.h"
#include "periodic/moments.h"

#if !FS_FLOAT

enum { MOMENT_BLOCK = 32, MOMENT_ROWS = 8 }; /* particles at a time, and sums kept in registers */

typedef struct __attribute__((aligned(FS_WIDEST_VECTOR))) {
  double place[3][MOMENT_BLOCK];
  double of[3][FS_MOST_NODES][MOMENT_BLOCK];
  double last[MOMENT_BLOCK]
             [FS_MOST_NODES + FS_WIDEST_VECTOR / sizeof(double)]; /* of[2], staggered in the cache */
} moment_series;

/* As fs_moment_series for the charges, with the lanes along the particles. */
static void series_of_charges(const fs_moment_job *job, const int32_t particle[], int count,
                              moment_series *series) {
  for (int k = 0; k < 3; k++) {
    double(*row)[MOMENT_BLOCK] = series->of[k];
    for (int i = 0; i < MOMENT_BLOCK; i++) row[0][i] = k || i >= count ? 1 : job->slots.charge[particle[i]];
    for (int n = 0; n + 1 < job->slots.tiling.nodes[0][k]; n++) {
      const double ratio = job->ratios.of[n], *before = row[FS_MAX(n - 1, 0)]; /* the first ratio is 0 */
#pragma omp simd
      for (int i = 0; i < MOMENT_BLOCK; i++)
        row[n + 1][i] = fs_next_legendre(ratio, series->place[k][i], row[n][i], before[i]);
    }
  }
}

static void series_of_dipoles(const fs_moment_job *job, const int32_t particle[], int count, int term,
                              moment_series *series) {
  for (int i = 0; i < count; i++)
    UNROLLED for (int k = 0; k < 3; k++)
        fs_moment_series(job, particle[i], series->place[k][i], term, k, &series->of[k][0][i], MOMENT_BLOCK);
}

static void add_moments(moment_series *series, int count, const int32_t nodes[3], double *moments) {
  for (int c = 0; c < nodes[2]; c++)
    for (int i = 0; i < count; i++) series->last[i][c] = series->of[2][c][i];
  for (int a = 0; a < nodes[0]; a++)
    for (int b = 0; b < nodes[1]; b += MOMENT_ROWS)
      for (int c = 0; c < nodes[2]; c += LANES) {
        const double *of_b = series->of[1][b];
        vec sum[MOMENT_ROWS];
        UNROLLED for (int row = 0; row < MOMENT_ROWS; row++) sum[row] = (vec){0};
        for (int i = 0; i < count; i++, of_b++) {
          const vec outer = series->of[0][a][i] * *(const vec *)&series->last[i][c];
          UNROLLED for (int row = 0; row < MOMENT_ROWS; row++) sum[row] +=
              of_b[(ptrdiff_t)row * MOMENT_BLOCK] * outer;
        }
        UNROLLED for (int row = 0; row < MOMENT_ROWS; row++) {
          if (b + row >= nodes[1]) break;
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
  moment_series series;
  memset(&series, 0, sizeof series);
  memset(job->moments + begin * each, 0, (end - begin) * each * sizeof(double));
  for (int64_t number = begin; number < end; number++) {
    const fs_portion portion = job->portion[number];
    int32_t box_at[3];
    fs_find_in(tiling->grid, portion.box, box_at);
    for (int32_t done = 0; done < portion.count; done += MOMENT_BLOCK) {
      const int32_t *particle = job->slots.order + portion.first + done;
      const int count = FS_MIN(MOMENT_BLOCK, portion.count - done);
      for (int i = 0; i < count; i++) {
        const fs_fraction in_box = fs_place_in_box(&job->slots, particle[i], box_at);
        UNROLLED for (int k = 0; k < 3; k++) series.place[k][i] = in_box.along[k];
      }
      for (int term = 0; term < fs_moment_terms(job); term++) {
        if (term)
          series_of_dipoles(job, particle, count, term, &series);
        else
          series_of_charges(job, particle, count, &series);
        add_moments(&series, count, tiling->nodes[0], job->moments + number * each);
      }
    }
  }
}

#endif
#endif
