/* The near field of boxes (boxes/passes.h). A box's neighbours are copied end to end, and lanes run across
 * those sources. A pair of boxes within the cell is summed once for both; one across a face, by each. */
#ifndef FS_KERNELS_BOX_NEAR_H
#define FS_KERNELS_BOX_NEAR_H

#include "cpu/boxes.h"
#include "cpu/kernels/radial.h"

enum {
  BOX_STAGE = 4096 / sizeof(real),
  BOX_TARGETS = REGISTERS / 8,
  BOX_RUN = 128 / LANES,
  CLOSENESS = FIELDS
};

typedef struct {
  int32_t place, slot, count, neighbour;
  bool mutual;
} box_run;

typedef struct {
  /* A spare vector takes stores that overshoot. */
  vec source[4][BOX_STAGE / LANES + 1], reaction[CLOSENESS + 1][BOX_STAGE / LANES + 1];
  box_run run[FS_MOST_NEAR];
  real shift[FS_MOST_NEAR][3];
  int count, runs;
  int32_t first; /* its first source's number among those of all the neighbours */
  span own;      /* the box's places. Its sources are the first of all. */
  const fs_box_sum *sum;
  fs_hessian strain;
} box_stage;

typedef struct {
  vec at[4], sum[FIELDS], closeness;
  vec potential; /* of the earlier runs. In a crystal a lane meets one sign only, and one long sum would round
                    too much. */
} box_target;

/* From some targets to a vector of sources. */
typedef struct {
  vec square[BOX_TARGETS], estimate[BOX_TARGETS];
} box_distances;

INLINE void separate_in_box(const box_stage *stage, int v, const box_target *target, vec d[3]) {
  UNROLLED for (int k = 0; k < 3; k++) d[k] = stage->source[k][v] - target->at[k];
}

INLINE void measure_box_sources(const box_stage *stage, int v, const box_target target[], int targets,
                                int32_t self, bool has_self, vec least, box_distances *to) {
  UNROLLED for (int t = 0; t < targets; t++) {
    vec d[3];
    separate_in_box(stage, v, &target[t], d);
    const unsigned lane = self + t - v * LANES;
    const lane_bits kept = has_self && lane < LANES ? ALL_LANES ^ 1 << lane : ALL_LANES;
    to->square[t] = larger(dot(d, d), least), to->estimate[t] = estimate_root(to->square[t], mask_of(kept));
  }
}

/* A pair is one long chain of dependent operations, so each vector is measured a step before it is added. */
INLINE void add_box_sources(box_stage *stage, int v, box_target target[], int targets, int32_t self,
                            bool next_has_self, vec least, box_distances *now) {
  box_distances next;
  measure_box_sources(stage, v + 1, target, targets, self, next_has_self, least, &next);
  vec reaction[CLOSENESS + 1];
  UNROLLED for (int k = 0; k <= CLOSENESS; k++) reaction[k] = stage->reaction[k][v];
  UNROLLED for (int t = 0; t < targets; t++) {
    vec d[3];
    separate_in_box(stage, v, &target[t], d);
    const vec inverse = refine_root(now->square[t], now->estimate[t]), cube = inverse * inverse * inverse;
    target[t].closeness = larger(target[t].closeness, inverse);
    reaction[CLOSENESS] = larger(reaction[CLOSENESS], inverse);
    add_charge(target[t].sum, stage->source[FS_BOX_CHARGE][v], d, inverse, cube, 1);
    add_charge(reaction, target[t].at[FS_BOX_CHARGE], d, inverse, cube, -1);
    now->square[t] = next.square[t], now->estimate[t] = next.estimate[t];
  }
  UNROLLED for (int k = 0; k <= CLOSENESS; k++) stage->reaction[k][v] = reaction[k];
}

INLINE real without_gain(int field) {
  return (real)1 / (field < POTENTIAL ? ROOT_GAIN * ROOT_GAIN * ROOT_GAIN : ROOT_GAIN);
}

INLINE void sum_box_targets(box_stage *stage, int32_t first, int targets) {
  const fs_box_passes *job = &stage->sum->passes;
  const vec least = splat((real)fs_square(job->close));
  box_target target[BOX_TARGETS];
  UNROLLED for (int t = 0; t < targets; t++) {
    UNROLLED for (int k = 0; k < 4; k++) {
      target[t].at[k] = splat(((const real *)job->near_point[k])[first + t]);
      target[t].sum[k] = splat(0);
    }
    target[t].closeness = target[t].potential = splat(0);
  }
  const int vectors = whole_vectors(stage->count),
            with_self =
                FS_MIN(whole_vectors(FS_MAX(stage->own.end - stage->own.begin - stage->first, 0)), vectors);
  const int32_t self = first - stage->own.begin - stage->first;
  box_distances now;
  measure_box_sources(stage, 0, target, targets, self, true, least, &now);
  for (int v = 0; v < vectors;) {
    const int end = FS_MIN(v + BOX_RUN, vectors);
    for (; v < FS_MIN(end, with_self - 1); v++)
      add_box_sources(stage, v, target, targets, self, true, least, &now);
    for (; v < end; v++) add_box_sources(stage, v, target, targets, self, false, least, &now);
    UNROLLED for (int t = 0; t < targets; t++) target[t].potential += target[t].sum[POTENTIAL],
        target[t].sum[POTENTIAL] = splat(0);
  }
  UNROLLED for (int t = 0; t < targets; t++) {
    quad sum;
    real *closeness = (real *)job->closeness + first + t;
    const real closest = without_gain(CLOSENESS) * largest_lane(target[t].closeness);
    target[t].sum[POTENTIAL] = target[t].potential;
    sum_lanes(target[t].sum, &sum);
    ((quad *)job->near_results)[first + t] +=
        sum * (quad){without_gain(0), without_gain(1), without_gain(2), without_gain(POTENTIAL)};
    *closeness = FS_MAX(*closeness, closest);
  }
}

/* Gives the sources what the box's targets do to them. */
INLINE void hand_back_reactions(box_stage *stage) {
  const fs_box_passes *job = &stage->sum->passes;
  quad field[BOX_STAGE + LANES];
  for (int v = 0; v < whole_vectors(stage->count); v++) {
    vec fields[FIELDS];
    UNROLLED for (int k = 0; k < FIELDS; k++) fields[k] = without_gain(k) * stage->reaction[k][v];
    make_quads(fields);
    UNROLLED for (int lane = 0; lane < LANES; lane++) field[v * LANES + lane] = *lane_quad(fields, lane);
    stage->reaction[CLOSENESS][v] *= without_gain(CLOSENESS);
  }
  for (const box_run *run = stage->run; run < stage->run + stage->runs; run++) {
    const real *charge = (const real *)stage->source[FS_BOX_CHARGE] + run->slot,
               *closest = (const real *)stage->reaction[CLOSENESS] + run->slot;
    real *closeness = (real *)job->closeness + run->place;
    quad *result = (quad *)job->near_results + run->place, total = {0};
    for (int i = 0, count = run->mutual ? run->count : 0; i < count; i++)
      result[i] += field[run->slot + i], closeness[i] = FS_MAX(closeness[i], closest[i]);
    if (!job->near_strain || run->neighbour >= fs_half_of(&stage->sum->near)) continue;
    for (int i = 0; i < run->count; i++) total += charge[i] * field[run->slot + i];
    const real *shift = stage->shift[run->neighbour];
    fs_add_moment(stage->strain.entry, 1, (double[]){shift[0], shift[1], shift[2]},
                  (double[]){total[0], total[1], total[2]});
  }
}

static void sum_box_stage(box_stage *stage) {
  const real far_away = 1000;
  for (int k = 0; k < 4; k++)
    *(unaligned_vec *)((real *)stage->source[k] + stage->count) = splat(k == FS_BOX_CHARGE ? 0 : far_away);
  for (int v = 0; v < whole_vectors(stage->count); v++) {
    UNROLLED for (int k = 0; k <= CLOSENESS; k++) stage->reaction[k][v] = splat(0);
  }
  int32_t first = stage->own.begin;
  for (; first + BOX_TARGETS <= stage->own.end; first += BOX_TARGETS)
    sum_box_targets(stage, first, BOX_TARGETS);
  if (BOX_TARGETS > 2 && first + 2 <= stage->own.end) sum_box_targets(stage, first, 2), first += 2;
  if (first < stage->own.end) sum_box_targets(stage, first, 1);
  hand_back_reactions(stage);
  stage->first += stage->count, stage->count = stage->runs = 0;
}

INLINE void stage_box(box_stage *stage, int32_t box, int neighbour, bool mutual) {
  const fs_box_passes *job = &stage->sum->passes;
  for (int32_t place = job->start[box], end = job->start[box + 1]; place < end;) {
    if (stage->count == BOX_STAGE) sum_box_stage(stage);
    const int slot = stage->count, count = FS_MIN(end - place, BOX_STAGE - slot);
    for (int i = 0; i < count; i += LANES) {
      UNROLLED for (int k = 0; k < 4; k++) {
        const vec values = *(const unaligned_vec *)((const real *)job->near_point[k] + place + i);
        *(unaligned_vec *)((real *)stage->source[k] + slot + i) =
            values + (k == FS_BOX_CHARGE ? 0 : stage->shift[neighbour][k]);
      }
    }
    stage->run[stage->runs++] = (box_run){place, slot, count, neighbour, mutual};
    place += count, stage->count += count;
  }
}

INLINE void sum_near_box(box_stage *stage, fs_box_index index) {
  const fs_box_passes *job = &stage->sum->passes;
  const fs_near_boxes *near = &stage->sum->near;
  const int32_t box = fs_number_of(&job->numbering, index);
  stage->own = (span){job->start[box], job->start[box + 1]}, stage->count = stage->runs = 0;
  stage->first = fs_is_wanted(job, box) ? 0 : stage->own.end - stage->own.begin; /* as if its own were done */
  stage->strain = (fs_hessian){{0}};
  for (int i = 0; stage->own.begin < stage->own.end && i < near->count; i++) {
    bool mutual = i > 0;
    UNROLLED for (int a = 0; a < 3; a++) mutual &=
        (uint32_t)(index.along[a] + near->offset[i][a]) < (uint32_t)job->numbering.wrap[a][a];
    if (mutual && i >= fs_half_of(near)) continue;
    const int32_t other = fs_box_beside(&job->numbering, index, near->offset[i]);
    if (fs_is_wanted(job, box) || (mutual && fs_is_wanted(job, other))) stage_box(stage, other, i, mutual);
  }
  if (stage->count) sum_box_stage(stage);
  if (job->near_strain) job->near_strain[box] = stage->strain;
}

static void box_near(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_box_tiles *tiles = context;
  const fs_box_sum *sum = tiles->sum;
  box_stage stage;
  stage.sum = sum;
  flush_denormals();
  for (int i = 0; i < sum->near.count; i++) {
    double exact[3];
    fs_combine(sum->passes.shape.edge, sum->near.offset[i][0], sum->near.offset[i][1], sum->near.offset[i][2],
               exact);
    for (int k = 0; k < 3; k++) stage.shift[i][k] = (real)exact[k];
  }
  for (int64_t tile = begin; tile < end; tile++) {
    span range[3];
    for (int32_t a = 2, number = (int32_t)tile; a >= 0; number /= tiles->count[a--]) {
      range[a].begin = tiles->size[a] * (2 * (number % tiles->count[a]) + (tiles->colour >> a & 1));
      range[a].end = FS_MIN(range[a].begin + tiles->size[a], sum->passes.numbering.wrap[a][a]);
    }
    for (int32_t a = range[0].begin; a < range[0].end; a++)
      for (int32_t b = range[1].begin; b < range[1].end; b++)
        for (int32_t c = range[2].begin; c < range[2].end; c++)
          sum_near_box(&stage, (fs_box_index){{a, b, c}});
  }
}

#endif
