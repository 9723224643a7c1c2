/* The linked pairs of listed targets, one by one. A back end sums each target's in parts. */
#ifndef FS_SOFT_PAIRS_H
#define FS_SOFT_PAIRS_H

#include "soft/mesh/change.h"

/* On one level; and the sources that a GPU shares out at a time. */
enum { FS_CELLS_AROUND = 8 * FS_NEIGHBOURS, FS_LINKED_RUN = 512 };

typedef struct {
  int32_t first, end;
  bool far; /* expansions have their Newtonian terms */
} fs_linked_sources;

/* Those that the meshes bring to a target in `cell` from one of the cells around it, if any. */
FS_SHARED fs_linked_sources fs_linked_sources_at(const fs_mesh *mesh, int32_t cell, int32_t target,
                                                 int slot) {
  const fs_soft *soft = &mesh->soft;
  const int32_t group = fs_linked_group(mesh, cell >> 3, slot / 8), from = 8 * group + slot % 8;
  fs_linked_sources found = {0, 0, fs_offset_is_far(fs_stencil_offset(cell & 7, slot / 8, slot % 8))};
  if (!group) return found;
  const fs_box point = fs_box_at(soft->arrays.tree.target, target), box = fs_box_around(soft, from);
  if (found.far ? fs_squared_gap(&point, &box) < fs_square(soft->reach * soft->arrays.softening.longest)
                : fs_level_of(mesh, group)->touching) {
    found.first = soft->arrays.tree.cell[from].first_source;
    found.end = found.first + soft->arrays.tree.cell[from].sources;
  }
  return found;
}

/* The first of a cell and its ancestors that is in a linked group, or 0. */
FS_SHARED int32_t fs_linked_from(const fs_mesh *mesh, int32_t cell) {
  while (cell > 0 && !mesh->linked[cell >> 3]) cell = mesh->soft.arrays.tree.group[cell >> 3].parent;
  return cell;
}

FS_SHARED int32_t fs_linked_above(const fs_mesh *mesh, int32_t cell) {
  return fs_linked_from(mesh, mesh->soft.arrays.tree.group[cell >> 3].parent);
}

/* A tally's sums. */
enum { FS_LISTED_TARGETS, FS_LISTED_PAIRS };

/* No result depends on the order of the list. A sum that must be linear lists all that got their pairs
 * before. */
FS_SHARED void fs_list_for_pairs(const fs_mesh *mesh, int64_t item, fs_tally *tally) {
  const int32_t target = (int32_t)item;
  if (!mesh->any_by_pairs) mesh->by_pairs[target] = false;
  if (mesh->soft.linear
          ? !mesh->by_pairs[target] || !fs_is_taken(&mesh->soft.arrays, target)
          : !fs_has_changed(mesh, target) || fs_relative_change(mesh, target) <= mesh->most_change)
    return;
  mesh->listed[fs_claim_entry(mesh->listing)] = target;
  tally->sum[FS_LISTED_TARGETS]++;
  for (int32_t cell = fs_linked_from(mesh, fs_leaf_around(&mesh->soft.arrays.tree, target)); cell > 0;
       cell = fs_linked_above(mesh, cell))
    tally->sum[FS_LISTED_PAIRS] += mesh->pairs_each[cell >> 3];
}

/* Exchanges what the meshes gave a listed target for the sum of its parts. */
FS_SHARED void fs_replace_mesh_result(const fs_mesh *mesh, int64_t item) {
  const int32_t target = mesh->listed[item];
  const fs_squares none = {{0, 0, 0}};
  fs_field sum = fs_no_field();
  for (int part = fs_team_member(FS_WIDE_TEAM); part < mesh->parts; part += FS_WIDE_TEAM)
    sum = fs_add_fields(sum, mesh->of_part[item * mesh->parts + part]);
  fs_team_add_field(FS_WIDE_TEAM, &sum);
  if (fs_team_member(FS_WIDE_TEAM)) return;
  for (int i = 0; i < mesh->strata; i++) {
    fs_add_to_result(&mesh->soft.arrays, target,
                     fs_renew_field(&mesh->kept[i], target, i ? fs_no_field() : sum));
    mesh->change[i][target] = none;
  }
  mesh->by_pairs[target] = true;
}

#endif
