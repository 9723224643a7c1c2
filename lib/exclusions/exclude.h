/* The step that takes the excluded pairs out of a target's result. They are subtracted where that keeps the
 * digits that the tolerance needs. Elsewhere the target's near field is summed again without them. */
#ifndef FS_EXCLUDE_H
#define FS_EXCLUDE_H

#include "sum/pairs.h"
#include "sum/steps.h"

typedef struct {
  fs_pairs pairs;
  const int32_t *listed; /* the places to work on; null for all */
  bool by_leaves;        /* an item is a lane of a cell, which spares each target the search for its leaf */
  double tolerance;
} fs_excluding;

enum { FS_EXCLUDING_LANES = 16, FS_EXCLUDING_TEAM = FS_TEAM_OF(FS_EXCLUDING_LANES) };

/* Returns false, and changes nothing, where the rounding of the pairs' terms could matter. */
FS_SHARED bool fs_subtract_pairs(const fs_excluding *job, bool plain, int32_t leaf, int32_t target,
                                 int32_t particle) {
  const fs_arrays *arrays = &job->pairs.arrays;
  const fs_partners *partners = &job->pairs.kin.partners;
  const bool relative_to_leaf = arrays->single_results && !job->pairs.direct;
  const double side = relative_to_leaf ? fs_cell_side(&arrays->tree, leaf) : 0;
  const double spare = 1 / fs_square(job->tolerance);
  fs_field sum = fs_field_at(arrays, target);
  fs_squares wanted = {{0, 0, 0}}, scale = wanted;
  for (int64_t entry = partners->offset[particle]; entry < partners->offset[particle + 1]; entry++) {
    const fs_image image = fs_find_image(&job->pairs, target, entry);
    if (image.place < 0 && !job->pairs.images_charged) continue;
    const fs_field term = fs_image_field(arrays, plain, target, &image, 1);
    const fs_squares size = fs_squares_of(arrays, plain, &term);
    const double square = fs_dot(image.apart, image.apart);
    const double variance =
        !arrays->single_results
            ? fs_square(6e-16)
            : 4 * fs_single_p2p_variance(square > 0 ? (float)(side * fs_inverse_sqrt(square)) : 0, 8);
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) wanted.of[k] += spare * variance * size.of[k];
    sum = fs_add_fields(sum, fs_scale_field(term, partners->scale[entry] - 1));
  }
  if (!fs_seek_terms(&job->pairs, plain, target, wanted, 64, &scale)) return false;
  fs_set_result(arrays, target, &sum);
  return true;
}

/* False if the target must be summed again. */
FS_SHARED bool fs_try_to_exclude(const fs_excluding *job, int32_t leaf, int32_t target) {
  const fs_arrays *arrays = &job->pairs.arrays;
  if (!fs_is_taken(arrays, target)) return true;
  const int32_t particle = fs_particle_with_partners(&job->pairs, target);
  if (particle < 0) return true;
  return fs_has_only_charges(arrays) ? fs_subtract_pairs(job, true, leaf, target, particle)
                                     : fs_subtract_pairs(job, false, leaf, target, particle);
}

/* A leaf's lanes sum a target again together, since one alone would keep a whole GPU waiting. */
FS_SHARED void fs_exclude_at(const fs_excluding *job, int64_t item) {
  const fs_tree *tree = &job->pairs.arrays.tree;
  const int team = job->by_leaves ? FS_EXCLUDING_TEAM : 1, member = fs_team_member(team);
  int32_t leaf = (int32_t)(item / FS_EXCLUDING_LANES), first, end;
  if (job->by_leaves) {
    if (!fs_is_leaf(tree, leaf)) return;
    first = tree->cell[leaf].first_target + (int32_t)(item % FS_EXCLUDING_LANES) - member;
    end = tree->cell[leaf].first_target + tree->cell[leaf].targets;
  } else {
    first = job->listed ? job->listed[item] : (int32_t)item, end = first + 1;
    leaf = job->pairs.direct ? 0 : fs_leaf_around(tree, first);
  }
  for (; first < end; first += FS_EXCLUDING_LANES) {
    uint32_t again =
        fs_team_vote(team, first + member < end && !fs_try_to_exclude(job, leaf, first + member));
    for (int32_t target = first; again; target++, again >>= 1) {
      if (!(again & 1)) continue;
      fs_field field = fs_sum_again(&job->pairs, leaf, target, member, team);
      fs_team_add_field(team, &field);
      if (member == 0) fs_set_result(&job->pairs.arrays, target, &field);
    }
  }
}

#define FS_EXCLUSION_STEPS(STEP, TALLY, KERNEL) STEP(fs_exclude_at, fs_excluding)
FS_DECLARE_STEPS(FS_EXCLUSION_STEPS, 200)

#endif
