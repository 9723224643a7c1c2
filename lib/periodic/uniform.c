#include <string.h>

#include "periodic/images.h"
#include "periodic/steps.h"

/* By Gauss's rule, over one octant. Only even degrees, with cosines of multiples of four, have the cube's
 * symmetry. */
static void expand_cube(int order, double multipole[]) {
  const int half = order / 4 + 1;
  double node[FS_MOST_NODES], weight[FS_MOST_NODES];
  fs_gauss_nodes(2 * half, node, weight);
  memset(multipole, 0, fs_terms(order) * sizeof *multipole);
  for (int number = 0; number < half * half * half; number++) {
    int32_t at[3];
    fs_find_in((int32_t[]){half, half, half}, number, at);
    const double x = node[at[0]] / 2, y = node[at[1]] / 2, z = node[at[2]] / 2;
    const double fourth[2] = {fs_square(x * x - y * y) - fs_square(2 * x * y), 4 * x * y * (x * x - y * y)};
    double power[2] = {weight[at[0]] * weight[at[1]] * weight[at[2]], 0}; /* times (x + i y)^m */
    for (int m = 0; m <= order; m += 4) {
      double value = power[0], before = 0;
      for (int n = m; n <= order; n++) {
        const double next = z * value - fs_recurrence(n, m) * (x * x + y * y + z * z) * before;
        multipole[fs_term(n, m)] += value;
        before = value, value = next;
      }
      const double real = power[0] * fourth[0] - power[1] * fourth[1];
      power[1] = power[0] * fourth[1] + power[1] * fourth[0], power[0] = real;
    }
  }
  for (int n = 0; n <= order; n += 2)
    for (int m = 0; m <= n; m += 4) multipole[fs_term(n, m)] *= fs_monic_scale(n, m);
  multipole[0] = 1;
}

static int64_t cells_down_to(const fs_engine *engine, int level) {
  return 8 * (int64_t)engine->shape->level_start[level + 1];
}

farsum_status fs_find_full_depth(const fs_images *images, const fs_engine *engine, int *depth) {
  fs_uniform_job job = {.window = images->even};
  fs_tally found;
  job.arrays = engine->work->arrays;
  FS_TRY(FS_RUN_TALLY(engine, fs_count_occupied, &job, cells_down_to(engine, job.window.level), &found));
  for (*depth = 0; *depth < FS_TALLY_SUMS && found.sum[*depth] == ldexp(8, 3 * *depth);) ++*depth;
  return FARSUM_OK;
}

farsum_status fs_neutralise_multipoles(fs_images *images, const fs_engine *engine, int order) {
  if (images->background.density == 0 || !images->background.depth) return FARSUM_OK;
  const size_t bytes = fs_terms(order) * sizeof(double);
  FS_TRY(fs_reserve(&engine->context->host, &images->host_cube, bytes));
  FS_TRY(fs_reserve(fs_arena_of(engine), &images->cube, bytes));
  expand_cube(order, images->host_cube.data);
  FS_TRY(fs_copy(engine, images->cube.data, images->host_cube.data, bytes));
  fs_uniform_job job = {.window = images->even,
                        .order = order,
                        .of_cube = images->cube.data,
                        .density = images->background.density};
  job.arrays = engine->work->arrays;
  return FS_RUN_STEP(engine, fs_add_uniform, &job,
                     cells_down_to(engine, FS_WINDOW_LEVEL + images->background.depth));
}
