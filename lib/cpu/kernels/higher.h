/* The near field of quadrupoles and octupoles on a tree (quadrupoles/near.h). Lanes run across targets. */
#ifndef FS_KERNELS_HIGHER_H
#define FS_KERNELS_HIGHER_H

#include "cpu/kernels/radial.h"
#include "quadrupoles/near.h"

typedef struct {
  vec at[3], lowest, highest, sum[FS_SUMS];
  fs_higher_target of[LANES];
  int count;
} higher_targets;

INLINE vec higher_scales(const fs_placed_higher *higher, const higher_targets *targets, int32_t source) {
  const vec number = splat((real)source);
  vec scale = splat(1);
  for (unsigned lanes =
           bits_of(at_least(number, targets->lowest)) & bits_of(at_least(targets->highest, number));
       lanes; lanes &= lanes - 1)
    scale[__builtin_ctz(lanes)] = fs_meet_higher_source(higher, &targets->of[__builtin_ctz(lanes)], source);
  return scale;
}

INLINE void add_higher_as(const fs_higher_on_tree *job, int degree, bool hessian, int32_t first, int32_t end,
                          higher_targets *targets) {
  const fs_tree *tree = &job->arrays.tree;
  vec sum[FS_SUMS];
  UNROLLED for (int i = 0; i < FS_SUMS; i++) sum[i] = targets->sum[i];
  for (int32_t place = first; place < end; place++) {
    vec w[3], moment[FS_HIGHER_MOMENTS];
    UNROLLED for (int k = 0; k < 3; k++) w[k] = targets->at[k] - tree->source[k][place];
    FS_UNROLL for (int i = 0; i < fs_moments_to(degree); i++) moment[i] =
        splat(fs_higher_moment(&job->higher.placed[place], i));
    const vec square = dot(w, w), scale = higher_scales(&job->higher, targets, job->higher.index[place]),
              inverse = if_less(splat(0), square * scale * scale, reciprocal_root(square), splat(0));
    UNROLLED for (int k = 0; k < 3; k++) w[k] *= inverse;
    add_multipole(sum, hessian, degree, moment, w, inverse, scale * inverse);
  }
  UNROLLED for (int i = 0; i < FS_SUMS; i++) targets->sum[i] = sum[i];
}

static void add_higher_sources(const fs_higher_on_tree *job, int32_t first, int32_t count,
                               higher_targets *targets) {
#define ADD_IF(degree, hessian)                                                                              \
  if (fs_has_higher_form(job, degree, hessian))                                                              \
    add_higher_as(job, degree, hessian, first, first + count, targets);
  FS_HIGHER_FORMS(ADD_IF)
#undef ADD_IF
}

static void sum_higher_lanes(const fs_higher_on_tree *job, higher_targets *targets) {
  const fs_tree *tree = &job->arrays.tree;
  const int32_t leaf = targets->of[0].leaf;
  if (job->direct) {
    add_higher_sources(job, 0, tree->sources, targets);
  } else {
    fs_higher_walk walk = fs_begin_higher_walk(tree, leaf);
    for (int32_t cell; (cell = fs_next_higher_cell(tree, leaf, &walk)) >= 0;)
      add_higher_sources(job, tree->cell[cell].first_source, tree->cell[cell].sources, targets);
  }
  for (int lane = 0; lane < targets->count; lane++) {
    double sum[FS_SUMS];
    UNROLLED for (int i = 0; i < FS_SUMS; i++) sum[i] = targets->sum[i][lane];
    fs_finish_higher_target(job, &targets->of[lane], sum);
  }
}

static void sum_higher(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_higher_on_tree *job = context;
  for (int64_t item = begin; item < end;) {
    higher_targets targets = {.highest = splat(-1)};
    for (; item < end && targets.count < LANES; item++) {
      const fs_higher_target target = fs_begin_higher_target(job, item);
      const int lane = targets.count;
      if (!target.has_result) continue;
      if (lane && !job->direct && target.leaf != targets.of[0].leaf) break;
      for (int k = 0; k < 3; k++) targets.at[k][lane] = job->arrays.tree.target[k][target.place];
      targets.lowest[lane] = target.lowest, targets.highest[lane] = target.highest;
      targets.of[targets.count++] = target;
    }
    if (targets.count) sum_higher_lanes(job, &targets);
  }
}

#endif
