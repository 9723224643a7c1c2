/* Single pairs of the tree, as the sum has them: scaled if they are partners, and on the nearest image. */
#ifndef FS_SUM_PAIRS_H
#define FS_SUM_PAIRS_H

#include "base/team.h"
#include "sum/direct.h"
#include "sum/ghosts.h"
#include "sum/partners.h"

typedef struct {
  fs_arrays arrays; /* with partners, it has no merged piles and no separate targets */
  fs_kinship kin;
  fs_ghosts ghosts;
  fs_lattice lattice;    /* in the tree's units */
  double surely_nearest; /* the squared distance within which an image is the nearest */
  bool images_charged;
  bool direct; /* the results cover all sources, and not only the near field */
} fs_pairs;

enum { FS_LANES_A_CELL = 8 };

/* A partner's nearest image. */
typedef struct {
  int32_t place; /* -1 if a proxy stands for it */
  int32_t like;  /* a place with its charge, dipole and length */
  double apart[3];
} fs_image;

FS_SHARED fs_image fs_image_at(const fs_tree *tree, int32_t target, int32_t source) {
  fs_image image = {source, source, {0, 0, 0}};
  FS_UNROLL for (int k = 0; k < 3; k++) image.apart[k] = tree->target[k][target] - tree->source[k][source];
  return image;
}

/* The edges that bring a target nearest to a partner. A ghost takes its particle's choice, since it might
 * break a tie the other way. */
FS_SHARED fs_fraction fs_edges_to_partner(const fs_pairs *job, int32_t target, int32_t partner) {
  const fs_tree *tree = &job->arrays.tree;
  const int32_t own = tree->target_rank[fs_particle_at(&job->kin, tree, target)];
  const fs_image pair = fs_image_at(tree, own, tree->target_rank[partner]),
                 ghost = fs_image_at(tree, target, own);
  const fs_fraction away = fs_fraction_of(&job->lattice, ghost.apart);
  fs_fraction by = fs_nearest_image(&job->lattice, pair.apart);
  FS_UNROLL for (int k = 0; k < 3; k++) by.along[k] -= k < job->lattice.periodic ? rint(away.along[k]) : 0;
  return by;
}

FS_SHARED fs_image fs_find_image(const fs_pairs *job, int32_t target, int64_t entry) {
  const fs_tree *tree = &job->arrays.tree;
  const fs_partners *partners = &job->kin.partners;
  if (partners->image) {
    const fs_image none = {-1, target, {0, 0, 0}}; /* which has no effect, as its scale is 1 */
    return partners->image[entry] < 0 ? none
                                      : fs_image_at(tree, target, tree->target_rank[partners->image[entry]]);
  }
  const int32_t partner = partners->partner[entry];
  fs_image image = fs_image_at(tree, target, tree->target_rank[partner]);
  if (!job->lattice.periodic || fs_dot(image.apart, image.apart) < job->surely_nearest) return image;
  const fs_fraction by = fs_edges_to_partner(job, target, partner),
                    back = {{-by.along[0], -by.along[1], -by.along[2]}};
  const int32_t slot = fs_slot_of_image(&job->ghosts, partner, back);
  if (slot >= 0) return fs_image_at(tree, target, tree->target_rank[slot]);
  fs_move(&job->lattice, by, image.apart);
  image.place = -1;
  return image;
}

/* With `plain` a constant, the commonest sum is compiled alone. */
FS_SHARED fs_field fs_image_field(const fs_arrays *arrays, bool plain, int32_t target, const fs_image *image,
                                  double factor) {
  return plain ? fs_charge_field(image->apart, factor * arrays->charge[image->like])
               : fs_any_term(arrays, target, image->like, image->apart, factor);
}

FS_SHARED fs_field fs_term_at(const fs_arrays *arrays, int32_t target, int32_t source) {
  const fs_image image = fs_image_at(&arrays->tree, target, source);
  return fs_image_field(arrays, fs_has_only_charges(arrays), target, &image, 1);
}

FS_SHARED double fs_squared_gap_to(const fs_tree *tree, int32_t target, int32_t cell) {
  double square = 0;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const double gap =
        fabs(tree->target[k][target] - fs_cell_centre(tree, cell, k)) - fs_cell_side(tree, cell) / 2;
    square += gap > 0 ? gap * gap : 0;
  }
  return square;
}

/* From a target to the nearest face of a cell that holds it. */
FS_SHARED double fs_depth_in_cell(const fs_tree *tree, int32_t cell, int32_t target) {
  double off_centre = 0;
  FS_UNROLL for (int k = 0; k < 3; k++) off_centre =
      FS_MAX(off_centre, fabs(tree->target[k][target] - fs_cell_centre(tree, cell, k)));
  return fs_cell_side(tree, cell) / 2 - off_centre;
}

FS_SHARED int32_t fs_leaf_around(const fs_tree *tree, int32_t target) {
  return fs_owner_of(tree, target, FS_MAX_LEVELS);
}

FS_SHARED bool fs_reaches(const fs_squares *sizes, const fs_squares *wanted) {
  return sizes->of[0] >= wanted->of[0] && sizes->of[1] >= wanted->of[1] && sizes->of[2] >= wanted->of[2];
}

/* Raises a target's squared scales to the terms of the sources beside it in the sorted order, until they are
 * as large as wanted. Returns whether they are. */
FS_SHARED bool fs_seek_terms(const fs_pairs *job, bool plain, int32_t target, fs_squares wanted, int tries,
                             fs_squares *scale) {
  const fs_arrays *arrays = &job->arrays;
  const fs_tree *tree = &arrays->tree;
  if (fs_reaches(scale, &wanted)) return true;
  const int32_t particle = fs_particle_of_target(&job->kin, tree, target);
  const int32_t middle =
      tree->separate_targets ? tree->cell[fs_leaf_around(tree, target)].first_source : target;
  for (int tried = 1; tried < tries; tried++) {
    const int32_t source = middle + (tried % 2 ? tried / 2 : -tried / 2);
    if (source < 0 || source >= tree->sources || !fs_bounds_scale(&job->kin, tree, particle, source))
      continue;
    const fs_image image = fs_image_at(tree, target, source);
    const fs_field term = fs_image_field(arrays, plain, target, &image, 1);
    const fs_squares found = fs_squares_of(arrays, plain, &term);
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) scale->of[k] = FS_MAX(scale->of[k], found.of[k]);
    if (fs_reaches(scale, &wanted)) return true;
  }
  return false;
}

/* 1, unless the source is the nearest image of one of the partners of the target's particle. */
FS_SHARED double fs_scale_of_pair(const fs_pairs *job, int32_t target, int32_t particle, int32_t source) {
  const int32_t other = fs_particle_at(&job->kin, &job->arrays.tree, source);
  const int64_t entry = other < 0 ? -1 : fs_find_partner(&job->kin.partners, particle, other);
  return entry >= 0 && fs_find_image(job, target, entry).place == source ? job->kin.partners.scale[entry] : 1;
}

/* A lane's share of a cell's sources, with each partner's nearest image scaled. None is further than the root
 * of `reach`, which is negative if there are none. */
FS_SHARED fs_field fs_sum_scaled(const fs_pairs *job, int32_t target, int32_t particle, int32_t cell,
                                 double reach, int lane, int lanes) {
  const fs_arrays *arrays = &job->arrays;
  const fs_tree *tree = &arrays->tree;
  const fs_cell from = fs_acting(tree, cell);
  const int32_t first = from.first_source + lane, end = from.first_source + from.sources;
  const bool plain = fs_has_only_charges(arrays);
  const double gap = fs_squared_gap_to(tree, target, cell);
  if (gap > 1.01 * reach) return fs_sum_sources(arrays, target, first, end, lanes, gap);
  fs_field sum = fs_no_field();
  for (int32_t source = first; source < end; source += lanes) {
    const fs_image image = fs_image_at(tree, target, source);
    const double scale = fs_dot(image.apart, image.apart) <= 1.01 * reach
                             ? fs_scale_of_pair(job, target, particle, source)
                             : 1;
    if (source != target && scale != 0)
      sum = fs_add_fields(sum, fs_image_field(arrays, plain, target, &image, scale));
  }
  return sum;
}

/* What the results cover: a list of cells. */
typedef struct {
  const int32_t *source; /* null for the root alone */
  int32_t count;
} fs_covered;

FS_SHARED bool fs_covers(const fs_tree *tree, fs_covered cover, int32_t place) {
  for (int32_t i = 0; i < cover.count; i++) {
    const fs_cell *cell = &tree->cell[cover.source ? cover.source[i] : 0];
    if (place >= cell->first_source && place < cell->first_source + cell->sources) return true;
  }
  return false;
}

/* The target's particle, if that has partners; or -1. Over MPI a ghost has none. */
FS_SHARED int32_t fs_particle_with_partners(const fs_pairs *job, int32_t target) {
  const fs_partners *partners = &job->kin.partners;
  const int32_t particle = partners->offset ? fs_particle_at(&job->kin, &job->arrays.tree, target) : -1;
  if (particle < 0 || (partners->image && particle != job->arrays.tree.source_index[target])) return -1;
  return partners->offset[particle] < partners->offset[particle + 1] ? particle : -1;
}

FS_SHARED void fs_team_add_field(int team, fs_field *sum) {
  fs_team_add(team, &sum->potential, 1);
  fs_team_add(team, sum->gradient, 3);
  fs_team_add(team, sum->hessian.entry, 6);
}

/* A lane's share of what a result covers, in double and with the target's exclusions. */
FS_SHARED fs_field fs_sum_again(const fs_pairs *job, int32_t leaf, int32_t target, int lane, int lanes) {
  const fs_tree *tree = &job->arrays.tree;
  const fs_partners *partners = &job->kin.partners;
  const int32_t particle = fs_particle_with_partners(job, target);
  const int64_t first = particle < 0 ? 0 : partners->offset[particle],
                end = particle < 0 ? 0 : partners->offset[particle + 1];
  fs_covered cover = {NULL, 1};
  if (!job->direct) {
    const int64_t *offset = &tree->p2p.offset[leaf];
    cover.source = tree->p2p.source + offset[0], cover.count = (int32_t)(offset[1] - offset[0]);
  }
  fs_field sum = fs_no_field();
  double reach = -1;
  for (int64_t entry = first; entry < end; entry++) {
    const fs_image image = fs_find_image(job, target, entry);
    if (fs_covers(tree, cover, image.place))
      reach = fmax(reach, fs_dot(image.apart, image.apart));
    else if (lane == 0 && (image.place >= 0 || job->images_charged))
      sum =
          fs_add_fields(sum, fs_image_field(&job->arrays, false, target, &image, partners->scale[entry] - 1));
  }
  const int together = FS_MIN(lanes, FS_LANES_A_CELL);
  for (int32_t i = lane / together; i < cover.count; i += lanes / together)
    sum = fs_add_fields(sum, fs_sum_scaled(job, target, particle, cover.source ? cover.source[i] : 0, reach,
                                           lane % together, together));
  return sum;
}

/* Of a slot's partners that the tree does not hold. */
FS_SHARED fs_field fs_sum_far_pairs(const fs_partners *partners, const fs_field change[], int32_t slot) {
  fs_field sum = fs_no_field();
  for (int64_t entry = partners->offset[slot]; entry < partners->offset[slot + 1]; entry++)
    if (partners->image[entry] < 0) sum = fs_add_fields(sum, change[~partners->image[entry]]);
  return sum;
}

#endif
