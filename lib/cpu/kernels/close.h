/* A pair too close for a kernel's vector arithmetic is left out of the stage's `kept`, and summed here from
 * the original doubles. */
#ifndef FS_KERNELS_CLOSE_H
#define FS_KERNELS_CLOSE_H

#include "cpu/kernels/stage.h"

enum { NONE_CLOSE = -1, FEW_CLOSE = 16 };

/* The terms of a clump are alike, so the errors of adding them to a float would not average out. Past a few,
 * those of one stage are collected here. */
typedef struct close_sums {
  int pairs;
  double at_target[TARGET_BLOCK][FIELDS], at_source[STAGE_VECTORS * LANES][FIELDS];
} close_sums;

static bool collect_close_pair(const near_field *near, int target, int slot, const fs_field *unit) {
  close_sums *sums = near->close;
  if (!sums || ++sums->pairs <= FEW_CLOSE) return false;
  if (sums->pairs == FEW_CLOSE + 1) {
    memset(sums->at_target, 0, near->targets * sizeof *sums->at_target);
    memset(sums->at_source, 0, near->stage.count * sizeof *sums->at_source);
  }
  const double of_source = near->job->charge[near->stage.index[slot]],
               of_target = slot < near->stage.reacting ? near->job->charge[near->target_index[target]] : 0;
  for (int k = 0; k < 3; k++) {
    sums->at_target[target][k] += of_source * unit->gradient[k];
    sums->at_source[slot][k] -= of_target * unit->gradient[k];
  }
  sums->at_target[target][POTENTIAL] += of_source * unit->potential;
  sums->at_source[slot][POTENTIAL] += of_target * unit->potential;
  return true;
}

INLINE void add_collected(quad *result, const double sum[FIELDS]) {
  *result += (quad){sum[0], sum[1], sum[2], sum[3]};
}

INLINE void add_close_sums(const near_field *near) {
  close_sums *sums = near->close;
  if (!sums) return;
  if (sums->pairs > FEW_CLOSE) {
    for (int i = 0; i < near->targets; i++)
      add_collected(results_of(near->job, 0) + near->target_index[i], sums->at_target[i]);
    for (int i = 0; i < near->stage.reacting; i++)
      add_collected(reaction_at(near, outlets_of(near->job, 0), i), sums->at_source[i]);
  }
  sums->pairs = 0;
}

/* A pair whose distance and length underflow gets an infinite law, which the driver reports. */
INLINE fs_radial exact_law(const fs_job *job, int32_t target, int32_t source, const double apart[3]) {
  const double length = fs_pair_length(&job->softening, target, source);
  const fs_radial law = fs_radial_at(job->softening.kernel, fs_dot(apart, apart), length);
  const bool acts = length > 0 || apart[0] != 0 || apart[1] != 0 || apart[2] != 0;
  return law.inverse == 0 && acts ? fs_newton_radial(INFINITY) : law;
}

__attribute__((flatten, noinline)) static void add_exact_source(const fs_job *job, int32_t source,
                                                                fs_radial law, const double apart[3],
                                                                quad *result, fs_hessian *hessian) {
  double dipole[3] = {0, 0, 0};
  for (int k = 0; job->dipole[0] && k < 3; k++) dipole[k] = job->dipole[k][source];
  const fs_field field = fs_source_field(law, apart, job->charge[source], dipole);
  *result += (quad){field.gradient[0], field.gradient[1], field.gradient[2], field.potential};
  for (int k = 0; hessian && k < 6; k++) hessian->entry[k] += field.hessian.entry[k];
}

static void add_exact_pair(const near_field *near, int staged_target, int slot) {
  const fs_job *job = near->job;
  const int32_t target = near->target_index[staged_target], source = near->stage.index[slot];
  const bool reacting = slot < near->stage.reacting;
  double apart[3];
  for (int k = 0; k < 3; k++) apart[k] = job->tree->target[k][target] - job->tree->source[k][source];
  const fs_radial law = exact_law(job, target, source, apart);
  if (law.inverse == 0) return;
  if (job->dipole[0] || job->hessians) {
    add_exact_source(job, source, law, apart, results_of(job, 0) + target,
                     job->hessians ? job->hessians + target : NULL);
    if (reacting)
      add_exact_source(job, target, law, (double[]){-apart[0], -apart[1], -apart[2]},
                       reaction_at(near, outlets_of(job, 0), slot),
                       job->hessians ? hessian_reaction_at(near, slot) : NULL);
    return;
  }
  const fs_field field = fs_source_field(law, apart, 1, (double[]){0, 0, 0});
  if (collect_close_pair(near, staged_target, slot, &field)) return;
  const quad unit = {field.gradient[0], field.gradient[1], field.gradient[2], field.potential};
  for (int k = 0; k < job->vectors; k++) {
    results_of(job, k)[target] += unit * (real)charges_of(job, k)[source];
    if (reacting)
      *reaction_at(near, outlets_of(job, k), slot) +=
          unit * (quad){-1, -1, -1, 1} * (real)charges_of(job, k)[target];
  }
}

/* Where a target is staged as a source, or -1. Its own leaf is listed last, so that is in the last range. */
INLINE int own_slot(const near_field *near, int target) {
  const source_stage *stage = &near->stage;
  if (near->job->tree->separate_targets || target >= near->targets) return -1;
  const int last = stage->count - 1;
  const unsigned slot = last - (stage->index[last] - near->target_index[target]);
  return slot <= (unsigned)last && stage->index[slot] == near->target_index[target] ? (int)slot : -1;
}

/* Of the stage's `kept` for a tile, once each target's pair with itself has been passed over: the first word
 * of masks that leaves out a pair, or NONE_CLOSE. */
INLINE int first_close_word(near_field *near, int first, int tile) {
  source_stage *stage = &near->stage;
  const uint64_t all_kept = UINT64_MAX / (lane_bits)-1 * ALL_LANES;
  const int count = whole_vectors(stage->count) * tile;
  memcpy(stage->kept + count, &all_kept, sizeof all_kept);
  UNROLLED for (int t = 0; t < tile; t++) {
    const int slot = own_slot(near, first + t);
    if (slot >= 0) stage->kept[slot / LANES * tile + t] |= 1U << slot % LANES;
  }
  for (int i = 0; i < count; i += MASKS_IN_A_WORD) {
    uint64_t word;
    memcpy(&word, stage->kept + i, sizeof word);
    if (word != all_kept) return i;
  }
  return NONE_CLOSE;
}

static void add_close_lanes(const near_field *near, int first, int tile, int first_mask) {
  const source_stage *stage = &near->stage;
  for (int i = first_mask; i < whole_vectors(stage->count) * tile; i++)
    for (unsigned close = stage->kept[i] ^ ALL_LANES; close; close &= close - 1) {
      const int slot = i / tile * LANES + __builtin_ctz(close), target = first + i % tile;
      if (slot < stage->count && target < near->targets) add_exact_pair(near, target, slot);
    }
}

INLINE void add_close_pairs(near_field *near, int first, int tile) {
  const int first_mask = first_close_word(near, first, tile);
  if (first_mask != NONE_CLOSE) add_close_lanes(near, first, tile, first_mask);
}

#endif
