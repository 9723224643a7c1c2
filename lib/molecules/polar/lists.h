/* Each atom's list of the others within the range of Thole's damping or of the solvent. A partner's scaled
 * image is not on it. */
#ifndef FS_POLAR_LISTS_H
#define FS_POLAR_LISTS_H

#include "boxes/pairs.h"
#include "molecules/polar/hierarchy.h"

typedef struct {
  double thole_end;    /* the exponent from which damping is left out */
  double thole_reach;  /* squared: of any pair, over the product of its dampings */
  double solvent_end;  /* squared: over the product of the Born radii; 0 in a vacuum */
  int images[3];       /* to either side, along each edge */
  int32_t own, stride; /* of so many first atoms, one in a stride has a list */
  int32_t *start;      /* [place + 1]; until they are added up, the counts */
  uint32_t *entry;     /* a place, plus the number of the target's image times the count of atoms; null while
                          counting */
} fs_close_lists;

/* The turn within a stride changes, since molecules have a period too. */
FS_SHARED bool fs_has_list(const fs_close_lists *lists, int32_t atom) {
  return atom < lists->own && (atom + atom / lists->stride) % lists->stride == 0;
}

/* The target's own place is image 0. */
FS_SHARED void fs_move_to_image(const fs_close_lists *lists, const fs_lattice *lattice, uint32_t image,
                                double point[3]) {
  fs_fraction by;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const int count = 2 * lists->images[k] + 1, step = (int)(image % count);
    by.along[k] = step > lists->images[k] ? step - count : step, image /= count;
  }
  fs_move(lattice, by, point);
}

FS_SHARED uint32_t fs_count_images(const fs_close_lists *lists) {
  return (2 * lists->images[0] + 1) * (2 * lists->images[1] + 1) * (2 * lists->images[2] + 1);
}

/* Of Thole's damping; at most `end`, and that for an undamped pair. */
FS_SHARED double fs_damping_exponent(double square, double thole, double dampings, double end) {
  const double volume = fs_power(dampings, 3), exponent = thole * square * sqrt(square);
  return exponent < end * volume ? exponent / volume : end;
}

FS_SHARED double fs_exponent_between(const fs_close_lists *lists, const fs_site *a, const fs_site *b,
                                     double square) {
  const double dampings = a->damping * b->damping;
  return square < lists->thole_reach * dampings * dampings
             ? fs_damping_exponent(square, FS_MIN(a->thole, b->thole), dampings, lists->thole_end)
             : lists->thole_end;
}

typedef struct {
  fs_polar_model model;
  fs_hierarchy hierarchy;
  fs_close_lists lists;
} fs_close_listing;

FS_SHARED bool fs_is_nearest_image(const fs_polar_model *model, int32_t atom, int32_t other,
                                   const double apart[3]) {
  double nearest[3];
  fs_separate_atoms(model, atom, other, nearest);
  return !model->lattice.periodic || fs_distance_square(nearest, apart) < fs_surely_nearest(&model->lattice);
}

FS_SHARED bool fs_is_in_range(const fs_close_lists *lists, const fs_site *own, double damping,
                              double born_radius, double square) {
  return square < lists->thole_reach * fs_square(own->damping * damping) ||
         square < lists->solvent_end * own->born_radius * born_radius;
}

FS_SHARED bool fs_reaches_node(const fs_close_lists *lists, const fs_site *own, const double point[3],
                               const fs_node *node) {
  return fs_is_in_range(lists, own, node->damping, node->born_radius, fs_squared_gap_to_node(node, point));
}

/* A team's walk goes down so many levels at a time, and then has so many nodes to look at. */
enum { FS_LEVELS_AT_ONCE = FS_TEAM_OF(2), FS_NODES_AT_ONCE = 1 << FS_BRANCH_BITS * FS_LEVELS_AT_ONCE };

/* Bit i is set for node `first` + i. */
FS_SHARED uint32_t fs_nodes_in_range(const fs_close_listing *job, const fs_site *own, const double point[3],
                                     int level, int32_t first) {
  const fs_hierarchy *all = &job->hierarchy;
  const int lanes = FS_TEAM_OF(FS_POLAR_TEAM),
            count = FS_MIN(fs_nodes_at(all, level) - first, FS_NODES_AT_ONCE);
  const fs_node *node = &all->node[all->level_start[level] + first];
  uint32_t reached = 0;
  for (int some = 0; some < count; some += lanes) {
    const int i = some + fs_team_member(lanes);
    reached |= fs_team_vote(lanes, i < count && fs_reaches_node(&job->lists, own, point, &node[i])) << some;
  }
  return reached;
}

/* Returns the count of the list so far. The walk stops at nodes that have an atom for each of the team. */
FS_SHARED int32_t fs_list_around_image(const fs_close_listing *job, const fs_site *own, uint32_t image,
                                       uint32_t *entry, int32_t count) {
  const fs_hierarchy *all = &job->hierarchy;
  const fs_close_lists *lists = &job->lists;
  const int lanes = FS_TEAM_OF(FS_POLAR_TEAM), lane = fs_team_member(lanes),
            lowest = lanes > FS_LEAF_ATOMS && all->top > 0,
            highest = all->top - (all->top - lowest) % FS_LEVELS_AT_ONCE;
  const fs_partner_list partners = fs_partners_of(&job->model.partners, own->atom);
  double point[3] = {own->position[0], own->position[1], own->position[2]};
  fs_move_to_image(lists, &job->model.lattice, image, point);
  uint32_t left[FS_NODE_LEVELS]; /* to be visited */
  left[highest] = fs_nodes_in_range(job, own, point, highest, 0);
  for (int32_t level = highest, first = 0; level <= highest;) {
    if (!left[level]) {
      level += FS_LEVELS_AT_ONCE, first = first / FS_NODES_AT_ONCE & -FS_NODES_AT_ONCE;
      continue;
    }
    const int32_t number = first + fs_lowest_bit(left[level]);
    left[level] &= left[level] - 1;
    if (level > lowest) {
      level -= FS_LEVELS_AT_ONCE, first = number * FS_NODES_AT_ONCE;
      left[level] = fs_nodes_in_range(job, own, point, level, first);
      continue;
    }
    const int64_t end = FS_MIN((number + 1) * fs_atoms_in_node(level), all->atoms);
    for (int64_t some = number * fs_atoms_in_node(level); some < end; some += lanes) {
      const fs_site site = all->site[FS_MIN(some + lane, end - 1)];
      const double apart[3] = {point[0] - site.position[0], point[1] - site.position[1],
                               point[2] - site.position[2]};
      const bool listed = some + lane < end &&
                          fs_is_in_range(lists, own, site.damping, site.born_radius, fs_dot(apart, apart)) &&
                          !(fs_is_listed(&partners, site.atom) &&
                            fs_is_nearest_image(&job->model, own->atom, site.atom, apart));
      const uint32_t votes = fs_team_vote(lanes, listed);
      if (entry && listed)
        entry[count + fs_count_votes(votes & ((1U << lane) - 1))] =
            image * all->atoms + (uint32_t)(some + lane);
      count += fs_count_votes(votes);
    }
  }
  return count;
}

/* A team counts a list, or fills it. */
FS_SHARED void fs_list_close_pairs(const fs_close_listing *job, int64_t item) {
  const fs_hierarchy *all = &job->hierarchy;
  const fs_close_lists *lists = &job->lists;
  const int lanes = FS_TEAM_OF(FS_POLAR_TEAM), lane = fs_team_member(lanes);
  const int64_t list = item / lanes;
  const fs_site own = all->site[list];
  uint32_t *entry = lists->entry ? lists->entry + lists->start[list] : NULL;
  int32_t count = 0;
  const uint32_t images = fs_has_list(lists, own.atom) ? fs_count_images(lists) : 0;
  for (uint32_t some = 0; some < images; some += lanes) {
    double point[3] = {own.position[0], own.position[1], own.position[2]};
    fs_move_to_image(lists, &job->model.lattice, some + lane, point);
    uint32_t votes =
        fs_team_vote(lanes, some + lane < images &&
                                fs_reaches_node(lists, &own, point, &all->node[all->level_start[all->top]]));
    for (; votes; votes &= votes - 1)
      count = fs_list_around_image(job, &own, some + fs_lowest_bit(votes), entry, count);
  }
  if (!lists->entry && !lane) lists->start[list] = count;
}

FS_SHARED void fs_count_close_pairs(const fs_close_lists *lists, int64_t list, fs_tally *tally) {
  tally->sum[0] += lists->start[list];
}

#endif
