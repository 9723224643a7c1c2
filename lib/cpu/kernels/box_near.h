/* The near field of boxes (boxes/passes.h). A box's neighbours are copied end to end, and lanes run across
 * those sources. */
#ifndef FS_KERNELS_BOX_NEAR_H
#define FS_KERNELS_BOX_NEAR_H

#include "boxes/passes.h"
#include "cpu/kernels/radial.h"

enum { BOX_STAGE = 1024, BOX_TARGETS = REGISTERS / 8, BOX_RUN = 128 / LANES };

typedef struct {
  vec source[4][BOX_STAGE / LANES + 1]; /* a spare vector takes stores that overshoot */
  int count;
  int32_t first; /* its first source's number among those of all the neighbours */
  span own;      /* the box's places. Its sources are the first of all. */
  const fs_box_passes *job;
  vec moments[6]; /* of the forces on both ends of its pairs, which give their virial */
} box_stage;

typedef struct {
  vec at[4], sum[FIELDS], closeness;
  vec potential; /* of the earlier runs. In a crystal a lane meets one sign only, and one long sum would round
                    too much. */
} box_target;

INLINE vec lane_numbers(void) { return (vec){EACH_LANE(COUNTED, 0)}; }

INLINE real largest_lane(vec x) {
  UNROLLED for (int size = 1; size < LANES; size *= 2) {
    vec other = x;
    swap_blocks(&x, &other, size);
    x = larger(x, other);
  }
  return x[0];
}

/* With `strain`, also adds the moments of the forces on the sources. */
INLINE void add_box_sources(const box_stage *stage, int v, box_target target[], int targets, int32_t self,
                            bool has_self, vec *strain) {
  const vec source[4] = {stage->source[0][v], stage->source[1][v], stage->source[2][v], stage->source[3][v]};
  const vec least = splat((real)fs_square(stage->job->close));
  vec reaction[FIELDS] = {splat(0), splat(0), splat(0), splat(0)};
  UNROLLED for (int t = 0; t < targets; t++) {
    const vec d[3] = {source[0] - target[t].at[0], source[1] - target[t].at[1], source[2] - target[t].at[2]};
    const unsigned lane = self + t - v * LANES;
    const vec square = larger(dot(d, d), least);
    const lane_bits kept = has_self && lane < LANES ? ALL_LANES ^ 1 << lane : ALL_LANES;
    const vec inverse = refine_root(square, estimate_root(square, mask_of(kept)));
    target[t].closeness = larger(target[t].closeness, inverse);
    add_newton(target[t].sum, source[FS_BOX_CHARGE], d, inverse);
    if (strain) add_newton(reaction, target[t].at[FS_BOX_CHARGE], d, inverse);
  }
  if (!strain) return;
  UNROLLED for (int a = 0; a < 3; a++) {
    UNROLLED for (int b = a; b < 3; b++) strain[fs_hessian_entry(a, b)] -=
        source[FS_BOX_CHARGE] * source[a] * reaction[b];
  }
}

INLINE void sum_box_targets(box_stage *stage, int32_t first, int targets, bool strains) {
  const fs_box_passes *job = stage->job;
  box_target target[BOX_TARGETS];
  vec strain[6];
  UNROLLED for (int i = 0; i < 6; i++) strain[i] = splat(0);
  UNROLLED for (int t = 0; t < targets; t++) {
    UNROLLED for (int k = 0; k < 4; k++) {
      target[t].at[k] = splat(((const real *)job->point[k])[first + t]);
      target[t].sum[k] = splat(0);
    }
    target[t].closeness = target[t].potential = splat(0);
  }
  const int vectors = whole_vectors(stage->count),
            with_self =
                FS_MIN(whole_vectors(FS_MAX(stage->own.end - stage->own.begin - stage->first, 0)), vectors);
  const int32_t self = first - stage->own.begin - stage->first;
  for (int v = 0; v < vectors;) {
    const int end = FS_MIN(v + BOX_RUN, vectors);
    for (; v < FS_MIN(end, with_self); v++)
      add_box_sources(stage, v, target, targets, self, true, strains ? strain : NULL);
    for (; v < end; v++) add_box_sources(stage, v, target, targets, self, false, strains ? strain : NULL);
    UNROLLED for (int t = 0; t < targets; t++) target[t].potential += target[t].sum[POTENTIAL],
        target[t].sum[POTENTIAL] = splat(0);
  }

  const real gain = (real)1 / ROOT_GAIN, cube = gain * gain * gain;
  const int axes = strains ? 3 : 0;
  UNROLLED for (int t = 0; t < targets; t++) {
    UNROLLED for (int a = 0; a < axes; a++) {
      UNROLLED for (int b = a; b < 3; b++) strain[fs_hessian_entry(a, b)] +=
          target[t].at[FS_BOX_CHARGE] * target[t].at[a] * target[t].sum[b];
    }
    quad sum, *result = (quad *)job->near_results + first + t;
    real *closeness = (real *)job->closeness + first + t;
    const real closest = gain * largest_lane(target[t].closeness);
    target[t].sum[POTENTIAL] = target[t].potential;
    sum_lanes(target[t].sum, &sum);
    sum *= (quad){cube, cube, cube, gain};
    if (stage->first) sum += *result;
    *result = sum;
    *closeness = stage->first ? FS_MAX(*closeness, closest) : closest;
  }
  if (!strains) return;
  UNROLLED for (int i = 0; i < 6; i++) stage->moments[i] += cube / 2 * strain[i];
}

static void sum_box_stage(box_stage *stage) {
  const real far_away = 1000;
  for (int k = 0; k < 4; k++)
    *(unaligned_vec *)((real *)stage->source[k] + stage->count) = splat(k == FS_BOX_CHARGE ? 0 : far_away);
  int32_t first = stage->own.begin;
  const int32_t end = stage->own.end;
  if (stage->job->near_strain) {
    for (; first + BOX_TARGETS / 2 <= end; first += BOX_TARGETS / 2)
      sum_box_targets(stage, first, BOX_TARGETS / 2, true);
    for (; first < end; first++) sum_box_targets(stage, first, 1, true);
  } else {
    for (; first + BOX_TARGETS <= end; first += BOX_TARGETS)
      sum_box_targets(stage, first, BOX_TARGETS, false);
    for (; first < end; first++) sum_box_targets(stage, first, 1, false);
  }
  stage->first += stage->count, stage->count = 0;
}

INLINE void stage_box(box_stage *stage, int32_t box, const real shift[3]) {
  const fs_box_passes *job = stage->job;
  for (int32_t place = job->start[box], end = job->start[box + 1]; place < end;) {
    if (stage->count == BOX_STAGE) sum_box_stage(stage);
    const int count = stage->count, taken = FS_MIN(FS_MIN(LANES, end - place), BOX_STAGE - count);
    UNROLLED for (int k = 0; k < 4; k++) {
      const vec values = *(const unaligned_vec *)((const real *)job->point[k] + place);
      *(unaligned_vec *)((real *)stage->source[k] + count) = values + (k == FS_BOX_CHARGE ? 0 : shift[k]);
    }
    place += taken, stage->count = count + taken;
  }
}

static void box_near(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_box_sum *sum = context;
  const fs_box_passes *job = &sum->passes;
  real shift[FS_MOST_NEAR][3];
  box_stage stage;
  flush_denormals();
  for (int i = 0; i < sum->near.count; i++) {
    double exact[3];
    fs_combine(job->shape.edge, sum->near.offset[i][0], sum->near.offset[i][1], sum->near.offset[i][2],
               exact);
    for (int k = 0; k < 3; k++) shift[i][k] = (real)exact[k];
  }
  for (int32_t box = (int32_t)begin; box < end; box++) {
    const fs_box_index index = fs_index_of(&job->numbering, box);
    stage.job = job, stage.own = (span){job->start[box], job->start[box + 1]}, stage.first = stage.count = 0;
    UNROLLED for (int i = 0; i < 6; i++) stage.moments[i] = splat(0);
    for (int i = 0; stage.own.begin < stage.own.end && i < sum->near.count; i++)
      stage_box(&stage, fs_box_beside(&job->numbering, index, sum->near.offset[i]), shift[i]);
    sum_box_stage(&stage);
    for (int i = 0; job->near_strain && i < 6; i++) {
      double total = 0;
      for (int lane = 0; lane < LANES; lane++) total += stage.moments[i][lane];
      job->near_strain[box].entry[i] = total;
    }
  }
}

#endif
