/* The near field of one vector of charges, plain or softened: potential and gradient. */
#ifndef FS_KERNELS_P2P_H
#define FS_KERNELS_P2P_H

#include "cpu/kernels/close.h"
#include "cpu/kernels/radial.h"

enum { TILE = 2 };              /* targets in registers */
enum { SOFTENED_AT_ONCE = 16 }; /* vectors */

typedef struct {
  near_field near;
  vec reaction[STAGE_VECTORS][FIELDS];
  quad carry[TARGET_BLOCK];
} charge_field;

/* From each target of a tile to a vector of sources. */
typedef struct {
  vec d[TILE][3], square[TILE], estimate[TILE];
} separations;

INLINE void separate(near_field *near, int v, int first, int tile, int law, separations *to) {
  lane_mask kept[TILE];
  UNROLLED for (int t = 0; t < tile; t++) kept[t] =
      measure_pairs(near, v, first + t, law, to->d[t], &to->square[t]);
  UNROLLED for (int t = 0; t < tile; t++) {
    to->estimate[t] = estimate_root(to->square[t], kept[t]);
    near->stage.kept[v * tile + t] = bits_of(kept[t]);
  }
}

INLINE void interact(charge_field *with, int v, int first, int tile, bool pulls, bool reacting,
                     const separations *by, vec sum[][FIELDS]) {
  const near_field *near = &with->near;
  const int first_field = pulls ? 0 : POTENTIAL;
  vec reaction[FIELDS];
  UNROLLED for (int k = 0; k < FIELDS; k++) reaction[k] = reacting ? with->reaction[v][k] : splat(0);
  UNROLLED for (int t = 0; t < tile; t++) {
    const vec inverse = refine_root(by->square[t], by->estimate[t]), cube = inverse * inverse * inverse;
    add_charge(sum[t], near->stage.source[CHARGE][v], by->d[t], inverse, cube, 1);
    if (reacting)
      add_charge(reaction, splat(target_value(near, CHARGE, first + t)), by->d[t], inverse, cube, -1);
  }
  if (reacting) UNROLLED for (int k = first_field; k < FIELDS; k++) with->reaction[v][k] = reaction[k];
}

/* A pair is one long chain of dependent operations, so each vector is begun a step before it is finished. Two
 * steps at a time spare the copying from `next` to `now`. */
INLINE void meet_vectors(charge_field *with, span vectors, int first, int tile, int law, bool pulls,
                         bool reacting, separations *now, vec sum[][FIELDS]) {
  int v = vectors.begin;
  separations next;
  for (; REGISTERS > 16 && tile == TILE && v + 1 < vectors.end; v += 2) {
    separate(&with->near, v + 1, first, tile, law, &next);
    interact(with, v, first, tile, pulls, reacting, now, sum);
    separate(&with->near, v + 2, first, tile, law, now);
    interact(with, v + 1, first, tile, pulls, reacting, &next, sum);
  }
  for (; v < vectors.end; v++) {
    separate(&with->near, v + 1, first, tile, law, &next);
    interact(with, v, first, tile, pulls, reacting, now, sum);
    UNROLLED for (int t = 0; t < tile; t++) {
      UNROLLED for (int k = 0; k < 3; k++) now->d[t][k] = next.d[t][k];
      now->square[t] = next.square[t];
      now->estimate[t] = next.estimate[t];
    }
  }
}

/* Takes the pairs that the tile's loop left out for their softening alone, and notes them as kept. Returns
 * whether any others are left. In several loops, more of the long chains are under way at once. */
INLINE bool soften_by_law(charge_field *with, int target, lane_bits kept[], int tile, int law) {
  const near_field *near = &with->near;
  const int vectors = whole_vectors(near->stage.count), reacting = whole_vectors(near->stage.reacting);
  uint8_t listed[STAGE_VECTORS + 1];
  int count = 0;
  for (int v = 0; v < vectors; v++) listed[count] = (uint8_t)v, count += kept[v * tile] != ALL_LANES;
  if (!count) return false;
  vec sum[FIELDS] = {splat(0), splat(0), splat(0), splat(0)};
  lane_bits always_kept = ALL_LANES;
  for (const uint8_t *first = listed; first < listed + count; first += SOFTENED_AT_ONCE) {
    const int some = FS_MIN((int)(listed + count - first), SOFTENED_AT_ONCE);
    law_arguments arguments[SOFTENED_AT_ONCE];
    vec d[SOFTENED_AT_ONCE][3], inverse[SOFTENED_AT_ONCE], cube[SOFTENED_AT_ONCE];
    for (int i = 0; i < some; i++) {
      vec square;
      (void)measure_pairs(near, first[i], target, FS_NEWTON, d[i], &square);
      arguments[i] = softened_arguments(near, first[i], target, law, square, &kept[first[i] * tile]);
      always_kept &= kept[first[i] * tile];
    }
    for (int i = 0; i < some; i++) {
      const radial pair = radial_from(law, arguments[i]);
      inverse[i] = (real)ROOT_GAIN * pair.f[0],
      cube[i] = (real)(-ROOT_GAIN * ROOT_GAIN * ROOT_GAIN) * pair.f[1];
    }
    const vec own = splat(reacting ? target_value(near, CHARGE, target) : 0);
    for (int i = 0; i < some; i++) {
      add_charge(sum, near->stage.source[CHARGE][first[i]], d[i], inverse[i], cube[i], 1);
      if (first[i] < reacting) add_charge(with->reaction[first[i]], own, d[i], inverse[i], cube[i], -1);
    }
  }
  add_to_target(near, target, sum, &with->carry[target]);
  return always_kept != ALL_LANES;
}

static bool add_softened_lanes(charge_field *with, int target, lane_bits kept[], int tile) {
#define SOFTEN_IF(NAME, name)                                                                                \
  with->near.law == FARSUM_##NAME ? soften_by_law(with, target, kept, tile, FARSUM_##NAME):
  return FS_SOFTENING_LAWS(SOFTEN_IF) true;
}

/* Without `pulls`, the gradient's terms are dead code. */
INLINE void meet_tile(charge_field *with, int first, int tile, int law, bool pulls) {
  near_field *near = &with->near;
  const int reacting = whole_vectors(near->stage.reacting), last = whole_vectors(near->stage.count) - 1;
  vec sum[TILE][FIELDS];
  UNROLLED for (int i = 0; i < tile * FIELDS; i++) sum[i / FIELDS][i % FIELDS] = splat(0);
  separations now;
  separate(near, 0, first, tile, law, &now);
  meet_vectors(with, (span){0, FS_MIN(reacting, last)}, first, tile, law, pulls, true, &now, sum);
  meet_vectors(with, (span){reacting, last}, first, tile, law, pulls, false, &now, sum);
  if (last < reacting)
    interact(with, last, first, tile, pulls, true, &now, sum);
  else
    interact(with, last, first, tile, pulls, false, &now, sum);
  UNROLLED for (int i = 0; i < 3 * tile; i++) sum[i / 3][i % 3] = pulls ? sum[i / 3][i % 3] : splat(0);
  UNROLLED for (int t = 0; t < tile; t++) add_to_target(near, first + t, sum[t], &with->carry[first + t]);

  const int first_mask = first_close_word(near, first, tile);
  if (first_mask == NONE_CLOSE) return;
  bool any_left = law == FS_NEWTON;
  for (int t = 0; law != FS_NEWTON && t < tile; t++)
    any_left |= add_softened_lanes(with, first + t, near->stage.kept + t, tile);
  if (any_left) add_close_lanes(near, first, tile, first_mask);
}

INLINE void meet_by_law(charge_field *with, int law, bool pulls) {
  const int targets = with->near.targets;
  int first = 0;
  for (; first + TILE <= targets; first += TILE) meet_tile(with, first, TILE, law, pulls);
  if (first < targets) meet_tile(with, first, 1, law, pulls);
}

static void meet_charges(near_field *near) {
  charge_field *with = (charge_field *)near;
  const int reacting = whole_vectors(near->stage.reacting);
  memset(with->reaction, 0, reacting * sizeof with->reaction[0]);
#define MEET_IF(NAME, name) near->law == FARSUM_##NAME ? meet_by_law(with, FARSUM_##NAME, true):
  FS_SOFTENING_LAWS(MEET_IF)
  near->job->potential_alone ? meet_by_law(with, FS_NEWTON, false) : meet_by_law(with, FS_NEWTON, true);
  for (int v = 0; v < reacting; v++) add_reactions(near, v, with->reaction[v], 0);
  add_close_sums(near);
}

static void p2p(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  charge_field with;
  use_kernel(&with.near, meet_charges, STAGE_VECTORS, with.carry, sizeof with.carry[0]);
  close_sums close;
  close.pairs = 0;
  if (FS_FLOAT) with.near.close = &close;
  sum_chunk(&with.near, context, begin, end);
}

#endif
