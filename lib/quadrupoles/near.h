/* What the back ends share of the sum over the quadrupoles and octupoles that no multipole covers: those of
 * P2P and of P2L, or all. A scaled pair is met with its scale, since its term may dwarf the rest. */
#ifndef FS_QUADRUPOLES_NEAR_H
#define FS_QUADRUPOLES_NEAR_H

#include "quadrupoles/sources.h"
#include "sum/result.h"

typedef struct fs_higher_on_tree {
  fs_placed_higher higher;
  fs_arrays arrays;
  int order;
  bool direct;
  const int32_t *listed; /* the places of a direct sum; null for all */
  int32_t count;         /* of the targets */
} fs_higher_on_tree;

/* The pairs of the degree, and whether there is a Hessian. */
#define FS_HIGHER_FORMS(FORM) FORM(2, false) FORM(2, true) FORM(3, true)

FS_SHARED bool fs_has_higher_form(const fs_higher_on_tree *job, int degree, bool hessian) {
  return job->higher.degree == degree && (degree == 3 || hessian == (job->arrays.hessians != NULL));
}

typedef struct {
  int32_t place, leaf, particle; /* the last is -1 for a separate target */
  int32_t lowest, highest;       /* of its partners */
  int64_t first, end;            /* of their entries */
  bool has_result;
} fs_higher_target;

FS_SHARED fs_higher_target fs_begin_higher_target(const fs_higher_on_tree *job, int64_t item) {
  const fs_tree *tree = &job->arrays.tree;
  const fs_partners *partners = &job->higher.partners;
  const int32_t place = job->listed ? job->listed[item] : (int32_t)item,
                leaf = fs_owner_of(tree, place, FS_MAX_LEVELS),
                particle = tree->separate_targets ? -1 : tree->source_index[place];
  const bool has_result = fs_is_taken(&job->arrays, place) &&
                          (!fs_is_merged_pile(tree, leaf) || place == tree->cell[leaf].first_target);
  fs_higher_target target = {place, leaf, particle, 0, -1, 0, 0, has_result};
  if (!partners->offset || particle < 0 || !has_result) return target;
  target.first = partners->offset[particle], target.end = partners->offset[particle + 1];
  if (target.first < target.end)
    target.lowest = partners->partner[target.first], target.highest = partners->partner[target.end - 1];
  for (int64_t entry = target.first; entry < target.end; entry++) job->higher.met[entry] = false;
  return target;
}

/* Returns the pair's scale. */
FS_SHARED double fs_meet_higher_source(const fs_placed_higher *job, const fs_higher_target *target,
                                       int32_t source) {
  const int64_t entry = source < target->lowest || source > target->highest
                            ? -1
                            : fs_find_partner(&job->partners, target->particle, source);
  if (entry < 0) return 1;
  job->met[entry] = true;
  return job->partners.scale[entry];
}

/* At zero distance that is nothing. */
FS_SHARED void fs_add_higher_pair(const fs_higher_on_tree *job, bool hessian, int degree, int32_t target,
                                  int32_t source, double factor, double sum[FS_SUMS]) {
  const fs_tree *tree = &job->arrays.tree;
  const fs_higher_source moments = job->higher.placed[source];
  double apart[3];
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = tree->target[k][target] - tree->source[k][source];
  const double square = fs_dot(apart, apart);
  fs_add_higher_term(sum, hessian, degree, &moments, apart,
                     square > 0 && factor != 0 ? fs_inverse_sqrt(square) : 0, factor);
}

/* Through the cells whose sources a target takes. */
typedef struct {
  int32_t cell; /* whose P2L list is being read; -1 before those */
  int64_t entry, end;
} fs_higher_walk;

FS_SHARED fs_higher_walk fs_begin_higher_walk(const fs_tree *tree, int32_t leaf) {
  const fs_higher_walk walk = {-1, tree->p2p.offset[leaf], tree->p2p.offset[leaf + 1]};
  return walk;
}

/* The next cell: of the leaf's P2P list, and then of the P2L lists up to the root. -1 after the last. */
FS_SHARED int32_t fs_next_higher_cell(const fs_tree *tree, int32_t leaf, fs_higher_walk *walk) {
  while (walk->entry == walk->end) {
    walk->cell = walk->cell < 0 ? leaf : tree->group[walk->cell >> 3].parent;
    if (walk->cell <= 0) return -1;
    walk->entry = tree->p2l.offset[walk->cell], walk->end = tree->p2l.offset[walk->cell + 1];
  }
  return (walk->cell < 0 ? tree->p2p : tree->p2l).source[walk->entry++];
}

/* The multipoles have taken the partners that were not met in full. One that the tree lacks has a scale of 1.
 */
FS_SHARED void fs_finish_higher_target(const fs_higher_on_tree *job, const fs_higher_target *target,
                                       double sum[FS_SUMS]) {
  const fs_partners *partners = &job->higher.partners;
  for (int64_t entry = target->first; !job->direct && entry < target->end; entry++)
    if (!job->higher.met[entry] && partners->scale[entry] != 1)
      fs_add_higher_pair(job, true, 3, target->place, job->arrays.tree.target_rank[partners->partner[entry]],
                         partners->scale[entry] - 1, sum);
  fs_add_to_result(&job->arrays, target->place, fs_field_of(sum, 1));
}

#endif
