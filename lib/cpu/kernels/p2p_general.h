/* The near field with dipoles or Hessians, under any law. */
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

/* Spoils the sums, which are six entries and two zeros. */
INLINE void add_to_hessian(general_field *with, int target, vec sum[2 * FIELDS]) {
  const near_field *near = &with->near;
  fs_hessian *hessian = &near->job->hessians[near->target_index[target]];
  quad part[2];
  UNROLLED for (int i = 0; i < 2; i++) sum_lanes(sum + i * FIELDS, &part[i]);
  const double unit = near->unit[0] * near->unit[POTENTIAL];
  UNROLLED for (int k = 0; k < 6; k++) {
    ADD_CARRYING(double, hessian->entry[k], with->carry[target].hessian.entry[k],
                 part[k / FIELDS][k % FIELDS] * unit);
  }
}

INLINE void meet_target(general_field *with, int target, int law, bool dipoles, bool hessian) {
  near_field *near = &with->near;
  const int own = law == FS_NEWTON ? -1 : own_slot(near, target);
  vec sum[3 * FIELDS];
  UNROLLED for (int k = 0; k < 3 * FIELDS; k++) sum[k] = splat(0);
  for (int v = 0, vectors = whole_vectors(near->stage.count); v < vectors; v++) {
    vec d[3], square, moment[FS_MOMENTS] = {near->stage.source[CHARGE][v]};
    const lane_mask far = measure_pairs(near, v, target, law, d, &square);
    radial pair = radial_of(FS_NEWTON, inverse_root(square, far), splat(0));
    lane_bits kept = bits_of(far);
    if (law != FS_NEWTON && kept != ALL_LANES) {
      if (own >= 0 && own / LANES == v) kept |= 1U << own % LANES;
      const radial softened = softened_radial(near, v, target, law, dot(d, d), &kept);
      UNROLLED for (int k = 0; k < 4; k++) pair.f[k] += softened.f[k];
    }
    UNROLLED for (int k = 0; k < 3 * dipoles; k++) moment[FS_DIPOLE + k] = near->stage.source[DIPOLE + k][v];
    add_source(sum, hessian, dipoles, moment, (vec[]){-d[0], -d[1], -d[2]}, pair.f, splat(1), splat(1));
    near->stage.kept[v] = kept;
  }
  add_to_target(near, target, sum, &with->carry[target].field);
  if (hessian) add_to_hessian(with, target, sum + FS_SUM_HESSIAN);
}

INLINE void meet_targets(near_field *near, int law) {
  general_field *with = (general_field *)near;
  for (int target = 0; target < near->targets; target++) {
    if (!near->job->hessians)
      meet_target(with, target, law, true, false);
    else if (near->job->dipole[0])
      meet_target(with, target, law, true, true);
    else
      meet_target(with, target, law, false, true);
    add_close_pairs(near, target, 1);
  }
}

#define MEET_TARGETS_IF(NAME, name) near->law == FARSUM_##NAME ? meet_targets(near, FARSUM_##NAME):
static void meet_general(near_field *near) {
  FS_SOFTENING_LAWS(MEET_TARGETS_IF) meet_targets(near, FS_NEWTON);
}

static void p2p_general(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  general_field with;
  use_kernel(&with.near, meet_general, STAGE_VECTORS / 2, with.carry, sizeof with.carry[0]);
  sum_chunk(&with.near, context, begin, end);
}

#endif
#endif
