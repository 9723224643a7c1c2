/* The near field of several vectors of charges. The fields of unit charges between a tile of targets and the
 * stage are found once. What is left for each vector is two matrix products, one for each side of the pairs.
 */
#ifndef FS_KERNELS_P2P_VECTORS_H
#define FS_KERNELS_P2P_VECTORS_H

#include "cpu/kernels/close.h"
#include "cpu/kernels/radial.h"

enum {
  WIDE_TILE = REGISTERS / 8,       /* targets whose unit fields fill half the registers */
  PRODUCT_TARGETS = WIDE_TILE / 2, /* whose sums for two charge vectors do */
  SHORT_STAGE = STAGE_VECTORS / 3
};

typedef struct {
  near_field near;
  vec unit_field[SHORT_STAGE][WIDE_TILE][FIELDS]; /* at the targets */
  vec reaction[SHORT_STAGE][FS_MOST_VECTORS][FIELDS];
  vec units[2]; /* the near field's `unit`, repeated */
  quad carry[TARGET_BLOCK][FS_MOST_VECTORS];
} vectors_field;

_Static_assert(sizeof(vectors_field) <= FS_VECTORS_SCRATCH, "a worker's scratch memory holds its state");

INLINE void find_unit_fields(vectors_field *with, int v, int first) {
  vec d[WIDE_TILE][3], inverse[WIDE_TILE];
  lane_bits kept[WIDE_TILE];
  UNROLLED for (int t = 0; t < WIDE_TILE; t++) {
    vec square;
    const lane_mask far = measure_pairs(&with->near, v, first + t, FS_NEWTON, d[t], &square);
    inverse[t] = refine_root(square, estimate_root(square, far));
    kept[t] = bits_of(far);
  }
  UNROLLED for (int t = 0; t < WIDE_TILE; t++) {
    newton_terms(with->unit_field[v][t], d[t], inverse[t]);
    with->near.stage.kept[v * WIDE_TILE + t] = kept[t];
  }
}

INLINE void react(vectors_field *with, int v, int first, int charge_vectors) {
  vec field[WIDE_TILE][FIELDS];
  UNROLLED for (int t = 0; t < WIDE_TILE; t++) {
    UNROLLED for (int k = 0; k < FIELDS; k++) field[t][k] = with->unit_field[v][t][k];
  }
  for (ptrdiff_t c = 0; c < charge_vectors; c++) {
    vec sum[FIELDS];
    UNROLLED for (int k = 0; k < FIELDS; k++) sum[k] = with->reaction[v][c][k];
    UNROLLED for (int t = 0; t < WIDE_TILE; t++) {
      const real charge = ((const real *)with->near.target[CHARGE + c] + first)[t];
      UNROLLED for (int k = 0; k < 3; k++) sum[k] -= charge * field[t][k];
      sum[POTENTIAL] += charge * field[t][POTENTIAL];
    }
    UNROLLED for (int k = 0; k < FIELDS; k++) with->reaction[v][c][k] = sum[k];
  }
}

/* The totals are in the results' units. */
INLINE void add_totals(vectors_field *with, int first, int c, const quad totals[PRODUCT_TARGETS][2]) {
  const near_field *near = &with->near;
  quad *const results[2] = {results_of(near->job, c), results_of(near->job, c + 1)};
  const bool both = c + 1 < near->job->vectors;
  const int targets = near->targets - first;
  UNROLLED for (int t = 0; t < PRODUCT_TARGETS; t++) {
    if (t >= targets) break;
    const int32_t index = near->target_index[first + t];
    quad *carry = &with->carry[first + t][c];
    ADD_CARRYING(quad, results[0][index], carry[0], totals[t][0]);
    if (both) ADD_CARRYING(quad, results[1][index], carry[1], totals[t][1]);
  }
}

/* Applies charge vectors c and c + 1 to the tile's targets from `row` on. */
INLINE void act(vectors_field *with, int first, int row, int c) {
  const near_field *near = &with->near;
  enum { SUMS = PRODUCT_TARGETS * 2 * FIELDS };
  vec sum[SUMS]; /* [target][charge vector][field] */
  UNROLLED for (int i = 0; i < SUMS; i++) sum[i] = splat(0);
  for (ptrdiff_t v = 0, vectors = whole_vectors(near->stage.count); v < vectors; v++) {
    const vec charge[2] = {near->stage.source[CHARGE + c][v], near->stage.source[CHARGE + c + 1][v]};
    UNROLLED for (int i = 0; i < PRODUCT_TARGETS * FIELDS; i++) {
      const vec field = with->unit_field[v][row + i / FIELDS][i % FIELDS];
      UNROLLED for (int j = 0; j < 2; j++) sum[(i / FIELDS * 2 + j) * FIELDS + i % FIELDS] +=
          charge[j] * field;
    }
  }
  vec totals[SUMS / LANES];
  UNROLLED for (int i = 0; i < SUMS / LANES; i++) totals[i] =
      transposed_sum(sum + i * LANES, LANES) * with->units[i % 2];
  add_totals(with, first + row, c, (const quad(*)[2])totals);
}

static void meet_charge_vectors(near_field *near) {
  vectors_field *with = (vectors_field *)near;
  const int vectors = whole_vectors(near->stage.count), reacting = whole_vectors(near->stage.reacting);
  const int charge_vectors = near->job->vectors;
  for (int i = 0; i < 2 * LANES; i++) with->units[i / LANES][i % LANES] = near->unit[i % FIELDS];
  memset(with->reaction, 0, reacting * sizeof with->reaction[0]);
  for (int first = 0; first < near->targets; first += WIDE_TILE) {
    /* Each vector's long chain of dependent operations runs beside the reactions of the one before. */
    for (int v = 0; v <= vectors; v++) {
      if (v < vectors) find_unit_fields(with, v, first);
      if (v > 0 && v <= reacting) react(with, v - 1, first, charge_vectors);
    }
    for (int row = 0; row < FS_MIN(WIDE_TILE, near->targets - first); row += PRODUCT_TARGETS)
      for (int c = 0; c < charge_vectors; c += 2) act(with, first, row, c);
    add_close_pairs(near, first, WIDE_TILE);
  }
  for (int v = 0; v < reacting; v++)
    for (int c = 0; c < charge_vectors; c++) add_reactions(near, v, with->reaction[v][c], c);
}

static void p2p_vectors(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  vectors_field *with = (vectors_field *)(job->scratch + worker * (size_t)FS_VECTORS_SCRATCH);
  use_kernel(&with->near, meet_charge_vectors, SHORT_STAGE, with->carry, sizeof with->carry[0]);
  sum_chunk(&with->near, job, begin, end);
}

#endif
