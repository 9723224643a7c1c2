/* The near field with dipoles or Hessians: in double under any law, and in float under Newton's. */
#ifndef FS_KERNELS_P2P_GENERAL_H
#define FS_KERNELS_P2P_GENERAL_H

#include "cpu/kernels/close.h"
#include "cpu/kernels/radial.h"

enum { PADDED_SUMS = 3 * FIELDS };

typedef struct {
  near_field near;
  vec reaction[STAGE_VECTORS][FS_SUMS];
  double hessian_unit;
  struct {
    quad field;
    fs_hessian hessian;
  } carry[TARGET_BLOCK];
} general_field;

/* What a loop is compiled for. */
typedef struct {
  int law;
  bool dipoles, hessian, potential_alone;
} variety;

/* From a target to a vector of sources. */
typedef struct {
  vec d[3], square, estimate;
  lane_bits kept;
} sighting;

INLINE sighting sight(const near_field *near, int v, int target, int law) {
  sighting seen;
  const lane_mask far = measure_pairs(near, v, target, law, seen.d, &seen.square);
  seen.estimate = estimate_root(seen.square, far);
  seen.kept = bits_of(far);
  return seen;
}

/* Notes the pairs that it covers as kept. `own` is the target's slot. */
INLINE radial law_of_pairs(near_field *near, int v, int target, int own, int law, const sighting *seen) {
  radial pair = radial_of(FS_NEWTON, refine_root(seen->square, seen->estimate) / (real)ROOT_GAIN, splat(0));
  lane_bits kept = seen->kept;
  if (law != FS_NEWTON && kept != ALL_LANES) {
    if (own >= 0 && own / LANES == v) kept |= 1U << own % LANES;
    const radial softened = softened_radial(near, v, target, law, dot(seen->d, seen->d), &kept);
    UNROLLED for (int k = 0; k < 4; k++) pair.f[k] += softened.f[k];
  }
  near->stage.kept[v] = kept;
  return pair;
}

/* Spoils the sums, which are six entries and two zeros. */
INLINE void add_to_hessian(general_field *with, int target, vec sum[2 * FIELDS]) {
  const near_field *near = &with->near;
  fs_hessian *hessian = &near->job->hessians[near->target_index[target]];
  quad part[2];
  UNROLLED for (int i = 0; i < 2; i++) sum_lanes(sum + i * FIELDS, &part[i]);
  UNROLLED for (int k = 0; k < 6; k++) {
    const double term = part[k / FIELDS][k % FIELDS] * with->hessian_unit;
    if (FS_FLOAT)
      hessian->entry[k] += term;
    else
      ADD_CARRYING(double, hessian->entry[k], with->carry[target].hessian.entry[k], term);
  }
}

INLINE void finish_target(general_field *with, int target, bool hessian, vec sum[PADDED_SUMS]) {
  add_to_target(&with->near, target, sum, &with->carry[target].field);
  if (hessian) add_to_hessian(with, target, sum + FS_SUM_HESSIAN);
  add_close_pairs(&with->near, target, 1);
}

static void add_hessian_reactions(const general_field *with, int v) {
  const near_field *near = &with->near;
  typedef VECTOR_OF(double, FIELDS) UNALIGNED wide_quad;
  vec entries[2 * FIELDS];
  UNROLLED for (int k = 0; k < 2 * FIELDS; k++) entries[k] = with->reaction[v][FS_SUM_HESSIAN + FS_MIN(k, 5)];
  make_quads(entries), make_quads(entries + FIELDS);
  for (int lane = 0; lane < FS_MIN(LANES, near->stage.reacting - v * LANES); lane++) {
    double *entry = hessian_reaction_at(near, v * LANES + lane)->entry;
    *(wide_quad *)entry += __builtin_convertvector(*lane_quad(entries, lane), wide_quad) * with->hessian_unit;
    UNROLLED for (int k = FIELDS; k < 6; k++) entry[k] +=
        (*lane_quad(entries + FIELDS, lane))[k - FIELDS] * with->hessian_unit;
  }
}

/* Two charges share the terms of a unit one, but for the gradient's sign. */
INLINE void add_charges_both_ways(vec sum[], vec reaction[], vec of_sources, vec of_target, const vec d[3],
                                  const radial *pair) {
  vec unit[FS_SUMS];
  UNROLLED for (int k = 0; k < FS_SUMS; k++) unit[k] = splat((real)-0.0); /* adding to which is free */
  add_source(unit, true, 0, (vec[FS_MOMENTS]){splat(1)}, d, pair->f, splat(1), splat(1));
  UNROLLED for (int k = 0; k < FS_SUMS; k++) {
    sum[k] = k < POTENTIAL ? sum[k] - of_sources * unit[k] : sum[k] + of_sources * unit[k];
    reaction[k] += of_target * unit[k];
  }
}

INLINE void add_terms_of(vec sum[], variety kind, const vec moment[], const vec apart[3],
                         const radial *pair) {
  vec dropped[FIELDS] = {splat(0), splat(0), splat(0), sum[POTENTIAL]};
  add_source(kind.potential_alone ? dropped : sum, kind.hessian, kind.dipoles, moment, apart, pair->f,
             splat(1), splat(1));
  if (kind.potential_alone) sum[POTENTIAL] = dropped[POTENTIAL];
}

/* Each vector is sighted a step before it is summed, which shortens the chain of dependent operations. */
INLINE void meet_span(general_field *with, span vectors, int target, variety kind, bool reacting,
                      sighting *now, vec sum[]) {
  near_field *near = &with->near;
  const int own = kind.law == FS_NEWTON ? -1 : own_slot(near, target);
  for (int v = vectors.begin; v < vectors.end; v++) {
    const sighting next = sight(near, v + 1, target, kind.law);
    const radial pair = law_of_pairs(near, v, target, own, kind.law, now);
    const vec *d = now->d;
    vec of_sources[FS_MOMENTS], of_target[FS_MOMENTS];
    UNROLLED for (int k = 0; k < FS_DIPOLE + 3 * kind.dipoles; k++) {
      const int column = k < FS_DIPOLE ? CHARGE : DIPOLE + k - FS_DIPOLE;
      of_sources[k] = near->stage.source[column][v];
      if (reacting) of_target[k] = splat(target_value(near, column, target));
    }
    if (reacting && !kind.dipoles) {
      add_charges_both_ways(sum, with->reaction[v], of_sources[0], of_target[0], d, &pair);
    } else {
      add_terms_of(sum, kind, of_sources, (vec[]){-d[0], -d[1], -d[2]}, &pair);
      if (reacting) add_terms_of(with->reaction[v], kind, of_target, d, &pair);
    }
    UNROLLED for (int k = 0; k < 3; k++) now->d[k] = next.d[k];
    now->square = next.square, now->estimate = next.estimate, now->kept = next.kept;
  }
}

INLINE void meet_targets(general_field *with, variety kind) {
  near_field *near = &with->near;
  const int reacting = whole_vectors(near->stage.reacting), vectors = whole_vectors(near->stage.count);
  for (int target = 0; target < near->targets; target++) {
    vec sum[PADDED_SUMS];
    UNROLLED for (int k = 0; k < PADDED_SUMS; k++) sum[k] = splat(0);
    sighting now = sight(near, 0, target, kind.law);
    meet_span(with, (span){0, reacting}, target, kind, true, &now, sum);
    meet_span(with, (span){reacting, vectors}, target, kind, false, &now, sum);
    finish_target(with, target, kind.hessian, sum);
  }
}

/* Under Newton's law a charge's Hessian is 3 q x x / r^5 less its trace, q / r^3, on the diagonal. Until
 * finish_tides, the sums hold the former without its factor, and that trace in the place of zz. */
INLINE void add_tides(vec sum[FS_SUMS], vec charge, const vec x[3], vec inverse) {
  const vec area = inverse * inverse, potential = charge * inverse, pull = potential * area;
  sum[POTENTIAL] += potential, sum[FS_SUM_HESSIAN + fs_hessian_entry(2, 2)] += pull;
  UNROLLED for (int i = 0; i < 3; i++) sum[i] -= pull * x[i];
  UNROLLED for (int i = 0; i < 2; i++) {
    const vec row = pull * area * x[i];
    UNROLLED for (int j = i; j < 3; j++) sum[FS_SUM_HESSIAN + fs_hessian_entry(i, j)] += row * x[j];
  }
}

INLINE void finish_tides(vec sum[FS_SUMS]) {
  vec *entry = sum + FS_SUM_HESSIAN;
  UNROLLED for (int k = 0; k < 2; k++) entry[k] = 3 * entry[k] - entry[2];
  UNROLLED for (int k = 3; k < 6; k++) entry[k] *= 3;
  entry[2] = -(entry[0] + entry[1]);
}

/* Sets the inverse distances of all staged sources. */
INLINE void find_tides_at_target(general_field *with, int target, vec inverse[]) {
  near_field *near = &with->near;
  const int vectors = whole_vectors(near->stage.count);
  for (int v = 0; v < vectors; v++) {
    const sighting seen = sight(near, v, target, FS_NEWTON);
    inverse[v] = law_of_pairs(near, v, target, -1, FS_NEWTON, &seen).f[0];
  }
  vec sum[PADDED_SUMS];
  UNROLLED for (int k = 0; k < PADDED_SUMS; k++) sum[k] = splat(0);
  for (int v = 0; v < vectors; v++) {
    vec x[3];
    UNROLLED for (int k = 0; k < 3; k++) x[k] = target_value(near, k, target) - near->stage.source[k][v];
    add_tides(sum, near->stage.source[CHARGE][v], x, inverse[v]);
  }
  finish_tides(sum);
  finish_target(with, target, true, sum);
}

/* The Hessians of plain charges. The sums of both ends would not fit in the registers, so each end has a loop
 * of its own, and they share only the roots. */
__attribute__((noinline)) static void meet_for_tides(general_field *with) {
  enum { IN_TURN = 12 }; /* targets */
  const near_field *near = &with->near;
  const int reacting = whole_vectors(near->stage.reacting);
  for (int first = 0; first < near->targets; first += IN_TURN) {
    const int targets = FS_MIN(near->targets - first, IN_TURN);
    vec inverse[IN_TURN][STAGE_VECTORS + 1];
    for (int t = 0; t < targets; t++) find_tides_at_target(with, first + t, inverse[t]);
    for (int v = 0; v < reacting; v++) {
      vec sum[FS_SUMS], x[3];
      UNROLLED for (int k = 0; k < FS_SUMS; k++) sum[k] = with->reaction[v][k];
      for (int t = 0; t < targets; t++) {
        UNROLLED for (int k = 0; k < 3; k++) x[k] =
            near->stage.source[k][v] - target_value(near, k, first + t);
        add_tides(sum, splat(target_value(near, CHARGE, first + t)), x, inverse[t][v]);
      }
      UNROLLED for (int k = 0; k < FS_SUMS; k++) with->reaction[v][k] = sum[k];
    }
  }
  for (int v = 0; v < reacting; v++) finish_tides(with->reaction[v]);
}

INLINE void meet_by_form(general_field *with, int law) {
  const fs_job *job = with->near.job;
  if (law == FS_NEWTON && job->potential_alone)
    meet_targets(with, (variety){law, true, false, true});
  else if (!job->hessians)
    meet_targets(with, (variety){law, true, false, false});
  else if (job->dipole[0])
    meet_targets(with, (variety){law, true, true, false});
  else if (law == FS_NEWTON)
    meet_for_tides(with);
  else
    meet_targets(with, (variety){law, false, true, false});
}

static void meet_general(near_field *near) {
  general_field *with = (general_field *)near;
  const int reacting = whole_vectors(near->stage.reacting);
  memset(with->reaction, 0, reacting * sizeof with->reaction[0]);
  with->hessian_unit = (double)near->unit[0] * near->unit[POTENTIAL];
#define MEET_BY_FORM_IF(NAME, name)                                                                          \
  !FS_FLOAT && near->law == FARSUM_##NAME ? meet_by_form(with, FARSUM_##NAME):
  FS_SOFTENING_LAWS(MEET_BY_FORM_IF) meet_by_form(with, FS_NEWTON);
  for (int v = 0; v < reacting; v++) {
    add_reactions(near, v, with->reaction[v], 0);
    if (near->job->hessians) add_hessian_reactions(with, v);
  }
}

static void p2p_general(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  general_field with;
  use_kernel(&with.near, meet_general, STAGE_VECTORS, with.carry, sizeof with.carry[0]);
  with.near.gain = 1;
  sum_chunk(&with.near, context, begin, end);
}

#endif
