/* The near field with dipoles or Hessians, under any law: fs_source_field, with lanes across sources. */
#ifndef FS_KERNELS_P2P_GENERAL_H
#define FS_KERNELS_P2P_GENERAL_H

#include "cpu/kernels/close.h"
#include "cpu/kernels/radial.h"

#if !FS_FLOAT

typedef struct {
  near_field near;
  struct {
    quad field;
    fs_hessian hessian;
  } carry[TARGET_BLOCK];
} general_field;

typedef struct {
  vec field[FIELDS], hessian[2 * FIELDS]; /* six entries, and zeros */
} general_sums;

/* `d` points from the target to the sources, against the x of math/laws.h. */
INLINE void add_sources(general_sums *sum, const source_stage *stage, int v, const vec d[3], radial law,
                        bool dipoles, bool hessian) {
  vec dipole[3], strength[3]; /* the latter multiply 1, x and x x */
  UNROLLED for (int k = 0; k < 3; k++) dipole[k] = dipoles ? stage->source[DIPOLE + k][v] : splat(0);
  UNROLLED for (int k = 0; k < 3; k++) {
    strength[k] = stage->source[CHARGE][v] * law.f[k];
    if (dipoles) strength[k] += dot(dipole, d) * law.f[k + 1];
  }
  sum->field[POTENTIAL] += strength[0];
  UNROLLED for (int i = 0; i < 3; i++) {
    sum->field[i] -= strength[1] * d[i];
    if (dipoles) sum->field[i] -= law.f[1] * dipole[i];
    if (!hessian) continue;
    const vec row = dipoles ? strength[2] * d[i] + law.f[2] * dipole[i] : strength[2] * d[i];
    UNROLLED for (int j = i; j < 3; j++) {
      vec *entry = &sum->hessian[fs_hessian_entry(i, j)];
      *entry += i == j ? row * d[j] + strength[1] : row * d[j];
      if (dipoles) *entry += law.f[2] * dipole[j] * d[i];
    }
  }
}

/* Spoils the sums. */
INLINE void add_general_sums(general_field *with, int target, general_sums *sum, bool hessian) {
  const near_field *near = &with->near;
  const int32_t index = near->target_index[target];
  quad part[2];
  sum_lanes(sum->field, &part[0]);
  ADD_CARRYING(quad, results_of(near->job, 0)[index], with->carry[target].field, part[0] * near->unit);
  if (!hessian) return;
  UNROLLED for (int i = 0; i < 2; i++) sum_lanes(sum->hessian + i * FIELDS, &part[i]);
  const double unit = near->unit[0] * near->unit[POTENTIAL];
  UNROLLED for (int k = 0; k < 6; k++) {
    ADD_CARRYING(double, near->job->hessians[index].entry[k], with->carry[target].hessian.entry[k],
                 part[k / FIELDS][k % FIELDS] * unit);
  }
}

INLINE void meet_target(general_field *with, int target, bool dipoles, bool hessian) {
  near_field *near = &with->near;
  const pair_law kind = near->law;
  const int vectors = whole_vectors(near->stage.count), own = kind == PLAIN ? -1 : own_slot(near, target);
  general_sums sum;
  UNROLLED for (int k = 0; k < FIELDS; k++) sum.field[k] = sum.hessian[k] = sum.hessian[FIELDS + k] =
      splat(0);
  for (int v = 0; v < vectors; v++) {
    vec d[3], square;
    const lane_mask far = measure_pairs(near, v, target, kind, d, &square);
    radial law = newton_radial(inverse_root(square, far));
    lane_bits kept = bits_of(far);
    if (kind != PLAIN && kept != ALL_LANES) {
      if (own >= 0 && own / LANES == v) kept |= 1U << own % LANES;
      const radial softened = softened_radial(near, v, target, dot(d, d), &kept);
      UNROLLED for (int k = 0; k < 4; k++) law.f[k] += softened.f[k];
    }
    add_sources(&sum, &near->stage, v, d, law, dipoles, hessian);
    near->stage.kept[v] = kept;
  }
  add_general_sums(with, target, &sum, hessian);
}

static void meet_general(near_field *near) {
  general_field *with = (general_field *)near;
  for (int target = 0; target < near->targets; target++) {
    if (!near->job->hessians)
      meet_target(with, target, true, false);
    else if (near->job->dipole[0])
      meet_target(with, target, true, true);
    else
      meet_target(with, target, false, true);
    add_close_pairs(near, target, 1);
  }
}

static void p2p_general(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  general_field with;
  use_kernel(&with.near, meet_general, STAGE_VECTORS / 2, with.carry, sizeof with.carry[0]);
  sum_chunk(&with.near, context, begin, end);
}

#endif
#endif
