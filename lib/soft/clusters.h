/* Summaries of a cell's sources: a leaf's from its particles, any other's from its children. */
#ifndef FS_SOFT_CLUSTERS_H
#define FS_SOFT_CLUSTERS_H

#include "pair/higher.h"
#include "soft/pass.h"

/* At one side of its leaf, a dipole's terms are at most those of a charge this many times as large. */
#define FS_DIPOLE_WEIGHT 5

/* A particle or a child, as a part of a cluster. */
typedef struct {
  double centre[3];
  fs_box box;
  fs_moments moments;
  int degree; /* above which its moments are zero */
} fs_part;

FS_SHARED fs_box fs_cluster_box(const fs_cluster *cluster) {
  fs_box box;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    box.low[axis] = cluster->centre[axis] + cluster->low[axis];
    box.high[axis] = cluster->centre[axis] + cluster->high[axis];
  }
  return box;
}

FS_SHARED double fs_third_norm(const double third[10]) {
  double square = 0;
  FS_UNROLL for (int i = 0; i < 3; i++) FS_UNROLL for (int j = i; j < 3; j++) {
    FS_UNROLL for (int k = j; k < 3; k++) {
      const int copies = i == k ? 1 : (i == j || j == k ? 3 : 6);
      square += copies * fs_square(third[fs_third_entry(i, j, k)]);
    }
  }
  return sqrt(square);
}

FS_SHARED void fs_add_third(fs_moments *sum, const fs_part *part, const double d[3], int i, int j, int k) {
  const fs_moments *own = &part->moments;
  double third = own->charge * d[i] * d[j] * d[k];
  if (part->degree > 0)
    third += own->first[i] * d[j] * d[k] + own->first[j] * d[i] * d[k] + own->first[k] * d[i] * d[j];
  if (part->degree > 1)
    third += own->second[fs_hessian_entry(i, j)] * d[k] + own->second[fs_hessian_entry(i, k)] * d[j] +
             own->second[fs_hessian_entry(j, k)] * d[i] + own->third[fs_third_entry(i, j, k)];
  sum->third[fs_third_entry(i, j, k)] += third;
}

FS_SHARED void fs_add_part(fs_moments *sum, const fs_part *part, const double centre[3]) {
  const fs_moments *own = &part->moments;
  const double d[3] = {part->centre[0] - centre[0], part->centre[1] - centre[1], part->centre[2] - centre[2]};
  sum->charge += own->charge;
  FS_UNROLL for (int i = 0; i < 3; i++) {
    sum->first[i] += own->charge * d[i] + own->first[i];
    FS_UNROLL for (int j = i; j < 3; j++) {
      double second = own->charge * d[i] * d[j];
      if (part->degree > 0)
        second += own->first[i] * d[j] + own->first[j] * d[i] + own->second[fs_hessian_entry(i, j)];
      sum->second[fs_hessian_entry(i, j)] += second;
      FS_UNROLL for (int k = j; k < 3; k++) fs_add_third(sum, part, d, i, j, k);
    }
  }
  /* The fourth moment takes the part as round. */
  const double square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
  sum->weight += own->weight;
  sum->weight_second += own->weight * square + own->weight_second;
  sum->weight_fourth += (own->weight * square + 10.0 / 3 * own->weight_second) * square + own->weight_fourth;
}

FS_SHARED void fs_team_add_moments(fs_moments *sum) {
  fs_team_add(FS_SOFT_TEAM, &sum->charge, 1);
  fs_team_add(FS_SOFT_TEAM, sum->first, 3);
  fs_team_add(FS_SOFT_TEAM, sum->second, 6);
  fs_team_add(FS_SOFT_TEAM, sum->third, 10);
  fs_team_add(FS_SOFT_TEAM, &sum->weight, 1);
  fs_team_add(FS_SOFT_TEAM, &sum->weight_second, 1);
  fs_team_add(FS_SOFT_TEAM, &sum->weight_fourth, 1);
}

FS_SHARED fs_moments fs_no_moments(void) {
  const fs_moments none = {0, {0}, {0}, {0}, 0, 0, 0};
  return none;
}

FS_SHARED fs_part fs_particle_part(const fs_soft *soft, int guise, int32_t leaf, int32_t source) {
  const fs_arrays *arrays = &soft->arrays;
  const double factor = guise == FS_BY_SOURCE ? fs_source_square(soft, source) : 1;
  fs_part part;
  part.degree = arrays->dipole[0] != NULL;
  part.moments = fs_no_moments();
  part.moments.charge = factor * arrays->charge[source];
  double dipole = 0;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    part.centre[axis] = part.box.low[axis] = part.box.high[axis] = arrays->tree.source[axis][source];
    if (part.degree) part.moments.first[axis] = factor * arrays->dipole[axis][source];
    dipole += fabs(part.moments.first[axis]);
  }
  part.moments.weight = soft->linear ? factor : fabs(part.moments.charge);
  if (part.degree && !soft->linear) {
    const double side = fs_cell_side(&arrays->tree, leaf);
    part.moments.weight += FS_DIPOLE_WEIGHT * dipole / side;
    part.moments.weight_second = 0.5 * dipole * side;
  }
  return part;
}

FS_SHARED fs_part fs_child_part(const fs_soft *soft, int guise, int32_t child) {
  const fs_cluster *cluster = &soft->cluster[guise][child];
  const fs_part part = {{cluster->centre[0], cluster->centre[1], cluster->centre[2]},
                        fs_cluster_box(cluster),
                        soft->moments[guise][child],
                        3};
  return part;
}

/* The parts of a cell are numbered from `first` up to `end`. Children without sources are not among them. */
typedef struct {
  int32_t cell, first, end;
  bool leaf;
} fs_parts;

FS_SHARED bool fs_is_part(const fs_soft *soft, fs_parts parts, int32_t i) {
  return parts.leaf || soft->arrays.tree.cell[i].sources;
}

FS_SHARED fs_part fs_part_at(const fs_soft *soft, int guise, fs_parts parts, int32_t i) {
  return parts.leaf ? fs_particle_part(soft, guise, parts.cell, i) : fs_child_part(soft, guise, i);
}

/* Sets the centre, which is that of the weights, and the box. */
FS_SHARED void fs_locate_cluster(const fs_soft *soft, int guise, fs_parts parts, fs_cluster *cluster) {
  double weight = 0, lever[3] = {0, 0, 0}, origin[3];
  FS_UNROLL for (int axis = 0; axis < 3; axis++) origin[axis] =
      fs_cell_centre(&soft->arrays.tree, parts.cell, axis);
  fs_box box = fs_no_box();
  for (int32_t i = parts.first + fs_team_member(FS_SOFT_TEAM); i < parts.end; i += FS_SOFT_TEAM) {
    if (!fs_is_part(soft, parts, i)) continue;
    const fs_part part = fs_part_at(soft, guise, parts, i);
    weight += part.moments.weight;
    FS_UNROLL for (int axis = 0; axis < 3; axis++) {
      lever[axis] += part.moments.weight * (part.centre[axis] - origin[axis]);
      fs_enclose(&box, axis, part.box.low[axis], part.box.high[axis]);
    }
  }
  fs_team_add(FS_SOFT_TEAM, &weight, 1);
  fs_team_add(FS_SOFT_TEAM, lever, 3);
  fs_team_box(FS_SOFT_TEAM, &box);
  const double outwards = 1 + 1e-6; /* more than a float's rounding */
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    cluster->centre[axis] = weight > 0 ? origin[axis] + lever[axis] / weight : box.low[axis];
    cluster->low[axis] = (float)(outwards * (box.low[axis] - cluster->centre[axis]));
    cluster->high[axis] = (float)(outwards * (box.high[axis] - cluster->centre[axis]));
  }
}

FS_SHARED void fs_summarise_guise(const fs_soft *soft, int guise, fs_parts parts) {
  fs_cluster cluster;
  fs_locate_cluster(soft, guise, parts, &cluster);
  fs_moments sum = fs_no_moments();
  for (int32_t i = parts.first + fs_team_member(FS_SOFT_TEAM); i < parts.end; i += FS_SOFT_TEAM) {
    if (!fs_is_part(soft, parts, i)) continue;
    const fs_part part = fs_part_at(soft, guise, parts, i);
    fs_add_part(&sum, &part, cluster.centre);
  }
  fs_team_add_moments(&sum);
  const double share = sum.weight > 0 ? 1 / sum.weight : 0, fourth = sqrt(sqrt(share * sum.weight_fourth));
  cluster.weight = sum.weight;
  cluster.fourth = (float)fourth;
  cluster.third = (float)(soft->linear ? fourth : cbrt(share * fs_third_norm(sum.third)));
  soft->cluster[guise][parts.cell] = cluster;
  soft->moments[guise][parts.cell] = sum;
}

FS_SHARED void fs_summarise_lengths(const fs_soft *soft, fs_parts parts) {
  fs_interval squares = fs_no_interval();
  double heavy = 0; /* the sum of weight times square squared */
  for (int32_t i = parts.first + fs_team_member(FS_SOFT_TEAM); i < parts.end; i += FS_SOFT_TEAM) {
    if (!fs_is_part(soft, parts, i)) continue;
    const double own = parts.leaf ? fs_source_square(soft, i) : 0;
    const fs_cell_lengths particle = {{own, own}, own, own}, part = parts.leaf ? particle : soft->lengths[i];
    squares = fs_widened(squares, part.squares.least, part.squares.most);
    if (soft->endless) heavy += fs_part_at(soft, FS_BY_SOURCE, parts, i).moments.weight * part.stand_in;
  }
  squares = fs_team_interval(FS_SOFT_TEAM, squares);
  fs_team_add(FS_SOFT_TEAM, &heavy, 1);
  fs_cell_lengths lengths = {squares, squares.least, squares.least};
  if (heavy > 0) {
    const double by_source = soft->cluster[FS_BY_SOURCE][parts.cell].weight;
    lengths.mean = fs_clamped(by_source / soft->cluster[FS_BY_TARGET][parts.cell].weight, squares);
    lengths.stand_in = fs_clamped(heavy / by_source, squares);
  }
  soft->lengths[parts.cell] = lengths;
}

FS_SHARED void fs_summarise(const fs_soft *soft, fs_parts parts) {
  if (!soft->arrays.tree.cell[parts.cell].sources) return;
  for (int guise = 0; guise < fs_guises(soft); guise++) fs_summarise_guise(soft, guise, parts);
  if (soft->varied) fs_summarise_lengths(soft, parts);
}

FS_SHARED void fs_summarise_leaf(const fs_soft *soft, int32_t leaf) {
  const fs_cell ranges = soft->arrays.tree.cell[leaf];
  const fs_parts parts = {leaf, ranges.first_source, ranges.first_source + ranges.sources, true};
  fs_summarise(soft, parts);
}

FS_SHARED void fs_summarise_parent(const fs_soft *soft, int32_t group) {
  const fs_parts parts = {soft->arrays.tree.group[group].parent, 8 * group, 8 * group + 8, false};
  fs_summarise(soft, parts);
}

#endif
