/* Which groups are linked, and what that leaves to P2P. */
#ifndef FS_SOFT_LINKS_H
#define FS_SOFT_LINKS_H

#include "soft/mesh/mesh.h"

/* Bounds the squares that lie between the first two of the job. An item is a source and a target. */
FS_SHARED void fs_bound_squares(const fs_mesh *mesh, int64_t item, fs_tally *tally) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const double square[2] = {item < tree->sources ? fs_source_square(&mesh->soft, (int32_t)item) : 0,
                            item < tree->targets ? fs_target_square(&mesh->soft, (int32_t)item) : 0};
  FS_UNROLL for (int i = 0; i < 2; i++) {
    if (mesh->square[0] < square[i] && square[i] < mesh->square[1]) fs_tally_bounds(tally, 0, square[i]);
  }
}

FS_SHARED void fs_add_census(fs_census *sum, const fs_census *part) {
  FS_UNROLL for (int i = 0; i < FS_MESH_SPECIES; i++) {
    sum->sources[i] += part->sources[i];
    sum->targets[i] += part->targets[i];
  }
  sum->charge += part->charge, sum->squares += part->squares;
  sum->strongest = FS_MAX(sum->strongest, part->strongest);
}

FS_SHARED fs_census fs_census_of_group(const fs_mesh *mesh, int32_t group) {
  fs_census sum = mesh->census[8 * (int64_t)group];
  for (int octant = 1; octant < 8; octant++) fs_add_census(&sum, &mesh->census[8 * (int64_t)group + octant]);
  return sum;
}

FS_SHARED fs_census fs_census_of_leaf(const fs_mesh *mesh, int32_t leaf) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const fs_cell cell = arrays->tree.cell[leaf];
  fs_census sum = {{0}, {0}, 0, 0, 0};
  FS_LOAD_AHEAD for (int32_t i = fs_team_member(FS_WIDE_TEAM); i < cell.sources; i += FS_WIDE_TEAM) {
    const double square = fs_source_square(&mesh->soft, cell.first_source + i),
                 charge = arrays->charge[cell.first_source + i];
    FS_UNROLL for (int k = 0; k < FS_MESH_SPECIES; k++) sum.sources[k] += square >= mesh->square[k];
    sum.charge += charge, sum.squares += charge * charge;
    sum.strongest = FS_MAX(sum.strongest, charge * charge);
  }
  FS_LOAD_AHEAD for (int32_t i = fs_team_member(FS_WIDE_TEAM); i < cell.targets; i += FS_WIDE_TEAM) {
    const double square = fs_target_square(&mesh->soft, cell.first_target + i);
    const bool taken = fs_is_taken(arrays, cell.first_target + i);
    FS_UNROLL for (int k = 0; k < FS_MESH_SPECIES; k++) sum.targets[k] += taken && square >= mesh->square[k];
  }
  fs_team_add(FS_WIDE_TEAM, sum.sources, FS_MESH_SPECIES);
  fs_team_add(FS_WIDE_TEAM, sum.targets, FS_MESH_SPECIES);
  fs_team_add(FS_WIDE_TEAM, &sum.charge, 1);
  fs_team_add(FS_WIDE_TEAM, &sum.squares, 1);
  sum.strongest = fs_team_most(FS_WIDE_TEAM, sum.strongest);
  return sum;
}

/* An item is a cell of the level. Those below it come first. */
FS_SHARED void fs_take_census(const fs_mesh *mesh, int64_t item) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const int32_t cell = 8 * mesh->level.first_group + (int32_t)item;
  const fs_census census =
      fs_is_leaf(tree, cell) ? fs_census_of_leaf(mesh, cell) : fs_census_of_group(mesh, tree->child[cell]);
  if (fs_team_member(FS_WIDE_TEAM) == 0) mesh->census[cell] = census;
}

/* Whether one of a group's sources outweighs all the others. */
FS_SHARED bool fs_has_overwhelming_source(const fs_mesh *mesh, int32_t group) {
  const fs_census census = fs_census_of_group(mesh, group);
  const double others = fabs(census.charge) - sqrt(census.strongest);
  return census.strongest > FS_MAX(census.squares - census.strongest, others * fabs(others));
}

/* The share of the pairs of two cells that a task cannot tell to be out of a species' reach. */
FS_SHARED double fs_share_in_reach(const fs_mesh *mesh, int species, fs_offset offset) {
  if (!fs_offset_is_far(offset)) return mesh->level.touching;
  double gap = 0;
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    const int along = offset.along[axis];
    gap += fs_square(along - (along > 0) + (along < 0));
  }
  if (mesh->soft.endless) return 1;
  const double depth = mesh->soft.reach * sqrt(mesh->square[species]) / mesh->level.side - sqrt(gap);
  return depth > 0 ? FS_MIN(depth * depth, 1) : 0;
}

/* A particle with a long length costs as much for all those that share its task or its leaf. */
enum { FS_SHARING_A_LENGTH = 32 };

FS_SHARED double fs_work_of_cells(const fs_mesh *mesh, const fs_census *to, const fs_census *from,
                                  fs_offset offset) {
  const double targets = to->targets[0], sources = from->sources[0];
  double most = 0;
  for (int species = 0; species < mesh->species && targets * sources > 0; species++) {
    const double long_pairs = to->targets[species] * sources + targets * from->sources[species];
    const double terms = fs_offset_is_far(offset) ? mesh->level.most_terms[species] : sources;
    const double work = FS_MIN(targets * FS_MIN(sources, terms), FS_SHARING_A_LENGTH * long_pairs) *
                        fs_share_in_reach(mesh, species, offset);
    most = FS_MAX(most, work);
  }
  return most;
}

/* The same bits from either end, since P2P may sum a pair once for both. */
FS_SHARED double fs_work_of_link(const fs_mesh *mesh, int32_t group, int direction) {
  const int32_t other = fs_neighbour_group(&mesh->soft.arrays.tree, group, direction);
  if (!other) return 0;
  const int32_t end[2] = {FS_MIN(group, other), FS_MAX(group, other)};
  const fs_census low = fs_census_of_group(mesh, end[0]), high = fs_census_of_group(mesh, end[1]);
  if (low.targets[0] * high.sources[0] + high.targets[0] * low.sources[0] < mesh->level.least_work) return 0;
  double work = 0;
  for (int pair = 0; pair < 64; pair++) {
    const fs_census *a = &mesh->census[8 * (int64_t)end[0] + pair / 8],
                    *b = &mesh->census[8 * (int64_t)end[1] + pair % 8];
    const fs_offset offset =
        fs_stencil_offset(pair / 8, group < other ? direction : FS_NEIGHBOURS - 1 - direction, pair % 8);
    work += fs_work_of_cells(mesh, a, b, offset) + fs_work_of_cells(mesh, b, a, offset);
  }
  return work / 2;
}

FS_SHARED void fs_unlink(const fs_mesh *mesh, int64_t item) {
  mesh->linked[(int64_t)mesh->level.first_group * FS_NEIGHBOURS + item] = false;
}

enum { FS_LINKS_MADE, FS_LINKS_REFUSED, FS_LINKED_WORK, FS_LINKED_PAIRS }; /* a tally's sums */

/* An item is one of the level's entries of `neighbour`. */
FS_SHARED void fs_decide_link(const fs_mesh *mesh, int64_t item, fs_tally *tally) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const int64_t entry = (int64_t)mesh->level.first_group * FS_NEIGHBOURS + item;
  const int32_t group = (int32_t)(entry / FS_NEIGHBOURS);
  const double work = fs_work_of_link(mesh, group, (int)(entry % FS_NEIGHBOURS));
  if (item == 0) *mesh->claimed = 0;
  mesh->linked[entry] = false;
  if (work < mesh->level.least_work) return;
  const int32_t other = tree->child[tree->neighbour[entry]];
  /* A dominant term can be set aside only from P2P's lists. */
  if (mesh->level.touching && !mesh->soft.linear &&
      (fs_has_overwhelming_source(mesh, group) || fs_has_overwhelming_source(mesh, other))) {
    tally->sum[FS_LINKS_REFUSED]++;
    return;
  }
  mesh->linked[entry] = true;
  const double pairs =
      fs_census_of_group(mesh, group).targets[0] * tree->cell[tree->neighbour[entry]].sources;
  tally->sum[FS_LINKS_MADE]++, tally->sum[FS_LINKED_WORK] += work;
  tally->sum[FS_LINKED_PAIRS] += mesh->soft.endless ? pairs : work;
}

/* Sums the rows, and their particles. No result depends on the order of the rows. */
FS_SHARED void fs_claim_row(const fs_mesh *mesh, int64_t item, fs_tally *tally) {
  const int32_t group = mesh->level.first_group + (int32_t)item;
  bool linked = false;
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++)
    linked |= mesh->linked[(int64_t)group * FS_NEIGHBOURS + direction];
  mesh->row[group] = linked ? fs_claim_entry(mesh->claimed) : (int32_t)FS_NO_ROW;
  if (!linked) return;
  mesh->group[mesh->level.first_group + mesh->row[group]] = group;
  const fs_census census = fs_census_of_group(mesh, group);
  tally->sum[0]++, tally->sum[1] += census.sources[0] + census.targets[0];
}

/* For an entry of a leaf's P2P list. The level is the last, and touching. */
FS_SHARED bool fs_are_linked(const fs_mesh *mesh, int32_t leaf, int32_t source) {
  const fs_group *own = &mesh->soft.arrays.tree.group[leaf >> 3],
                 *theirs = &mesh->soft.arrays.tree.group[source >> 3];
  if (own->level != mesh->level.number || theirs->level != own->level) return false;
  int direction = 0;
  FS_UNROLL for (int axis = 2; axis >= 0; axis--) {
    const double apart = theirs->centre[axis] - own->centre[axis];
    direction = 3 * direction + 1 + (apart > own->side) - (apart < -own->side);
  }
  return mesh->linked[(int64_t)(leaf >> 3) * FS_NEIGHBOURS + direction];
}

FS_SHARED void fs_append_unlinked(const fs_mesh *mesh, int32_t cell, fs_cursor *kept) {
  const fs_list *list = &mesh->soft.arrays.tree.p2p;
  for (int64_t entry = list->offset[cell]; entry < list->offset[cell + 1]; entry++)
    if (!fs_are_linked(mesh, cell, list->source[entry])) fs_append(kept, list->source[entry]);
}

FS_SHARED void fs_count_unlinked(const fs_mesh *mesh, int64_t cell) {
  fs_cursor counted = {NULL, 0};
  fs_append_unlinked(mesh, (int32_t)cell, &counted);
  mesh->unlinked.offset[cell] = counted.next;
}

FS_SHARED void fs_list_unlinked(const fs_mesh *mesh, int64_t cell) {
  fs_cursor kept = {mesh->unlinked.source, mesh->unlinked.offset[cell]};
  fs_append_unlinked(mesh, (int32_t)cell, &kept);
}

#endif
