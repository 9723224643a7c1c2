/* Finds the pairs within a range that depends on the pair. The atoms are sorted along Hilbert's curve; runs
 * of them are the leaves, and runs of nodes the nodes of the next level. Each node has a box around its
 * atoms. */
#ifndef FS_POLAR_HIERARCHY_H
#define FS_POLAR_HIERARCHY_H

#include "base/team.h"
#include "math/hilbert.h"
#include "molecules/polar/model.h"
#include "sum/column_steps.h"

enum { FS_LEAF_ATOMS = 8, FS_BRANCH_BITS = 2, FS_BRANCHES = 1 << FS_BRANCH_BITS, FS_NODE_LEVELS = 16 };
enum { FS_POLAR_TEAM = 32 }; /* smaller ones would drift apart, and take turns in their warp */
enum { FS_DIGIT_BITS = 15, FS_KEY_DIGITS = 4, FS_CURVE_LEVELS = FS_DIGIT_BITS * FS_KEY_DIGITS / 3 };

typedef struct {
  double position[3]; /* wrapped into the cell */
  double thole, damping, born_radius;
  int32_t atom;
} fs_site;

typedef struct {
  double centre[3], half[3];
  double damping, born_radius; /* the largest */
} fs_node;

typedef struct {
  int32_t atoms, top; /* the root's level */
  int32_t level_start[FS_NODE_LEVELS + 1];
  fs_site *site; /* [place] */
  fs_node *node;
} fs_hierarchy;

FS_SHARED int64_t fs_atoms_in_node(int level) { return (int64_t)FS_LEAF_ATOMS << FS_BRANCH_BITS * level; }

FS_SHARED int32_t fs_nodes_at(const fs_hierarchy *all, int level) {
  return all->level_start[level + 1] - all->level_start[level];
}

FS_SHARED int32_t fs_count_nodes(const fs_hierarchy *all) { return all->level_start[all->top + 1]; }

/* A walk is at a node, and starts at the root. */
typedef struct {
  int32_t level, number;
} fs_visit;

FS_SHARED bool fs_is_visiting(const fs_hierarchy *all, fs_visit at) {
  return at.number * fs_atoms_in_node(at.level) < all->atoms;
}

FS_SHARED int32_t fs_visited(const fs_hierarchy *all, fs_visit at) {
  return all->level_start[at.level] + at.number;
}

FS_SHARED fs_visit fs_next_visit(const fs_hierarchy *all, fs_visit at, bool opens) {
  const fs_visit child = {at.level - 1, at.number * FS_BRANCHES};
  if (opens && at.level) return child;
  for (at.number++; at.number % FS_BRANCHES == 0 && at.level < all->top; at.level++) at.number /= FS_BRANCHES;
  return at;
}

FS_SHARED double fs_squared_gap_to_node(const fs_node *node, const double point[3]) {
  double square = 0;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const double gap = fabs(point[k] - node->centre[k]) - node->half[k];
    square += gap > 0 ? gap * gap : 0;
  }
  return square;
}

typedef struct {
  fs_polar_model model;
  fs_hierarchy hierarchy;
  const fs_vector *half;        /* [atom]: of the sides of a box that it stands for; null for points */
  double corner[3], per_length; /* of the curve's cube, and its finest cells */
  uint64_t *key;                /* [atom] */
  int32_t *digit;               /* [place]: of its key */
  const int32_t *order;         /* [place]: its atom, by the digits before; null at first */
  const int32_t *reorder;       /* [new place]: its place, by the latest digit */
  int32_t *next_order;
  int shift, level;
} fs_hierarchy_job;

FS_SHARED fs_vector fs_wrapped_position(const fs_polar_model *model, int64_t atom) {
  fs_vector at = model->position[atom];
  fs_fraction by = fs_fraction_of(&model->lattice, at.along);
  FS_UNROLL for (int k = 0; k < 3; k++) by.along[k] = k < model->lattice.periodic ? -floor(by.along[k]) : 0;
  fs_move(&model->lattice, by, at.along);
  return at;
}

FS_SHARED void fs_survey_atom(const fs_polar_model *model, int64_t atom, fs_tally *tally) {
  const fs_vector at = fs_wrapped_position(model, atom);
  FS_UNROLL for (int k = 0; k < 3; k++) fs_tally_bounds(tally, k, at.along[k]);
}

FS_SHARED void fs_find_curve_key(const fs_hierarchy_job *job, int64_t atom) {
  const fs_vector at = fs_wrapped_position(&job->model, atom);
  unsigned cell[3];
  FS_UNROLL for (int k = 0; k < 3; k++) cell[k] =
      (unsigned)((at.along[k] - job->corner[k]) * job->per_length);
  fs_curve_heading way = {0, 0};
  uint64_t key = 0;
  for (int bit = FS_CURVE_LEVELS - 1; bit >= 0; bit--) {
    const unsigned step =
        fs_step_at_octant(way, (cell[0] >> bit & 1) | (cell[1] >> bit & 1) << 1 | (cell[2] >> bit & 1) << 2);
    key = key << 3 | step, way = fs_heading_within(way, step);
  }
  job->key[atom] = key;
}

/* Applies the sort by the digit before, if there was one, and takes the next. */
FS_SHARED void fs_take_digit(const fs_hierarchy_job *job, int64_t place) {
  const int32_t atom = job->next_order[place] = job->order ? job->order[job->reorder[place]] : (int32_t)place;
  job->digit[place] = (int32_t)(job->key[atom] >> job->shift & ((1 << FS_DIGIT_BITS) - 1));
}

FS_SHARED void fs_place_site(const fs_hierarchy_job *job, int64_t place) {
  const int32_t atom = job->order[job->reorder[place]];
  const fs_polarizable *polarizable = job->model.polarizable;
  const fs_vector at = fs_wrapped_position(&job->model, atom);
  const fs_site site = {{at.along[0], at.along[1], at.along[2]},
                        polarizable ? polarizable[atom].thole : 0,
                        polarizable ? polarizable[atom].damping : 0,
                        0,
                        atom};
  job->hierarchy.site[place] = site;
}

FS_SHARED void fs_note_born_radius(const fs_hierarchy_job *job, int64_t place) {
  fs_site *site = &job->hierarchy.site[place];
  site->born_radius = job->model.born_radius[site->atom];
}

/* The range of a node's atoms, or above the leaves that of its children. */
FS_SHARED void fs_find_parts(const fs_hierarchy *all, int level, int64_t number, int32_t *first,
                             int32_t *end) {
  const int parts = level ? FS_BRANCHES : FS_LEAF_ATOMS;
  *first = (int32_t)(number * parts) + (level ? all->level_start[level - 1] : 0);
  *end = FS_MIN(*first + parts, level ? all->level_start[level] : all->atoms);
}

FS_SHARED void fs_bound_node(const fs_hierarchy_job *job, int64_t number) {
  const fs_hierarchy *all = &job->hierarchy;
  double low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};
  fs_node node = {{0}, {0}, 0, 0};
  int32_t first = 0, end = 0;
  fs_find_parts(all, job->level, number, &first, &end);
  for (int32_t i = first; i < end; i++) {
    FS_UNROLL for (int k = 0; k < 3; k++) {
      const double centre = job->level ? all->node[i].centre[k] : all->site[i].position[k],
                   half = job->level  ? all->node[i].half[k]
                          : job->half ? job->half[all->site[i].atom].along[k]
                                      : 0;
      low[k] = FS_MIN(low[k], centre - half), high[k] = FS_MAX(high[k], centre + half);
    }
    node.damping = fmax(node.damping, job->level ? all->node[i].damping : all->site[i].damping);
    node.born_radius =
        fmax(node.born_radius, job->level ? all->node[i].born_radius : all->site[i].born_radius);
  }
  FS_UNROLL for (int k = 0; k < 3; k++) node.centre[k] = (low[k] + high[k]) / 2,
                                        node.half[k] = (high[k] - low[k]) / 2;
  all->node[all->level_start[job->level] + number] = node;
}

#endif
