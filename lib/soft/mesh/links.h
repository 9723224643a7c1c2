/* Which groups are linked, and what that leaves to P2P. */
#ifndef FS_SOFT_LINKS_H
#define FS_SOFT_LINKS_H

#include "base/atomics.h"
#include "soft/mesh/mesh.h"

/* Bounds the squares that are not among the job's. An item is a source and a target. */
FS_SHARED void fs_bound_squares(const fs_mesh *mesh, int64_t item, fs_tally *tally) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const double square[2] = {item < tree->sources ? fs_source_square(&mesh->soft, (int32_t)item) : 0,
                            item < tree->targets ? fs_target_square(&mesh->soft, (int32_t)item) : 0};
  for (int i = 0; i <= tree->separate_targets; i++)
    if (fs_membership_among(mesh->square, mesh->squares, square[i]).beyond > 0)
      fs_tally_bounds(tally, 0, square[i]);
}

enum { FS_SAMPLED_LENGTHS = 512 };

/* In lengths: a law that ends there changes a force about as much as Plummer's. */
#define FS_WIDTH_WITH_TAIL 2.0

/* The smallest cell around a particle that is wider than its law stands for its surroundings, and the cells
 * above that for the rest of its system. Separate targets are half of the sample. */
FS_SHARED void fs_sample_length(const fs_mesh *mesh, int64_t item) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const bool target = tree->separate_targets && item % 2;
  const double *lengths = target ? mesh->soft.arrays.softening.target : mesh->soft.arrays.softening.source;
  const int32_t particle = (int32_t)(item * (target ? tree->targets : tree->sources) / FS_SAMPLED_LENGTHS);
  fs_sampled_length own = {fs_square_of(&mesh->soft, lengths, particle), 0, 0, 0};
  const double width = (mesh->soft.endless ? FS_WIDTH_WITH_TAIL : mesh->soft.reach) * sqrt(own.square);
  double strongest = 0; /* of the cells' pulls */
  int32_t cell = 0;
  for (;; cell = fs_child_owning(tree, cell, particle, target)) {
    strongest = FS_MAX(strongest, tree->cell[cell].sources / fs_square(fs_cell_side(tree, cell)));
    if (fs_is_leaf(tree, cell) || fs_cell_side(tree, cell) <= 2 * width) break;
  }
  const fs_cell around = tree->cell[cell];
  const int32_t first = target ? around.first_target : around.first_source,
                count = FS_MAX(target ? around.targets : around.sources, 1); /* a subset empties some */
  const double side = fs_cell_side(tree, cell), sides = FS_MIN(1.6 * width / side, 2);
  own.neighbours = fs_square_of(&mesh->soft, lengths, first + (particle - first + count / 2) % count);
  own.spanned = around.sources * fs_power(sides, 3);
  own.pull = FS_MIN(around.sources * sides / (side * side * strongest), 1);
  mesh->sample[item] = own;
}

/* A group's census is that of the whole chunks in its range, and of the particles at both ends. So no team
 * waits for another, or for a leaf of any size. */
enum { FS_CENSUS_CHUNK = 512 };

FS_SHARED void fs_add_census(fs_census *sum, fs_census part) {
  sum->count += part.count, sum->cubes += part.cubes, sum->longest = FS_MAX(sum->longest, part.longest);
  sum->charge += part.charge, sum->squares += part.squares;
  sum->place = part.strongest > sum->strongest ? part.place : sum->place;
  sum->strongest = FS_MAX(sum->strongest, part.strongest);
}

FS_SHARED void fs_count_particles(const fs_mesh *mesh, bool targets, int32_t first, int32_t end,
                                  fs_census *sum) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const double *lengths = targets ? arrays->softening.target : arrays->softening.source;
  FS_LOAD_AHEAD for (int32_t i = first + fs_team_member(FS_WIDE_TEAM); i < end; i += FS_WIDE_TEAM) {
    const double count = !targets || fs_is_taken(arrays, i), charge = targets ? 0 : arrays->charge[i];
    const double length = count * FS_MAX(mesh->soft.varied ? lengths[i] : 0, arrays->softening.shortest);
    const fs_census own = {count,           length * length * length, length,   charge,
                           charge * charge, charge * charge,          (double)i};
    fs_add_census(sum, own);
  }
}

FS_SHARED void fs_store_census(fs_census own, fs_census *stored) {
  double sum[4] = {own.count, own.cubes, own.charge, own.squares};
  fs_team_add(FS_WIDE_TEAM, sum, 4);
  const double strongest = fs_team_most(FS_WIDE_TEAM, own.strongest);
  const fs_census all = {sum[0],
                         sum[1],
                         fs_team_most(FS_WIDE_TEAM, own.longest),
                         sum[2],
                         sum[3],
                         strongest,
                         fs_team_most(FS_WIDE_TEAM, own.strongest == strongest ? own.place : 0)};
  if (fs_team_member(FS_WIDE_TEAM) == 0) *stored = all;
}

FS_SHARED int64_t fs_census_chunks(const fs_tree *tree) {
  return FS_MAX(tree->sources, tree->targets) / FS_CENSUS_CHUNK;
}

/* Of this and the next, the odd items count targets. */
FS_SHARED void fs_count_chunk(const fs_mesh *mesh, int64_t item) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const bool targets = item % 2;
  const int32_t first = (int32_t)(item / 2 * FS_CENSUS_CHUNK);
  if (first + FS_CENSUS_CHUNK > (targets ? tree->targets : tree->sources)) return;
  fs_census sum = {0, 0, 0, 0, 0, 0, 0};
  fs_count_particles(mesh, targets, first, first + FS_CENSUS_CHUNK, &sum);
  fs_store_census(sum, &mesh->of_chunk[targets][item / 2]);
}

FS_SHARED void fs_count_group(const fs_mesh *mesh, int64_t item) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const bool targets = item % 2;
  const int32_t group = (int32_t)(item / 2);
  if (!fs_level_of(mesh, group)) return;
  const fs_cell all = tree->cell[tree->group[group].parent];
  const int32_t first = targets ? all.first_target : all.first_source,
                end = first + (targets ? all.targets : all.sources);
  const int32_t first_chunk = (int32_t)fs_ceil_div(first, FS_CENSUS_CHUNK), end_chunk = end / FS_CENSUS_CHUNK;
  fs_census sum = {0, 0, 0, 0, 0, 0, 0};
  fs_count_particles(mesh, targets, first, first_chunk < end_chunk ? first_chunk * FS_CENSUS_CHUNK : end,
                     &sum);
  FS_LOAD_AHEAD for (int32_t i = first_chunk + fs_team_member(FS_WIDE_TEAM); i < end_chunk; i += FS_WIDE_TEAM)
      fs_add_census(&sum, mesh->of_chunk[targets][i]);
  if (first_chunk < end_chunk) fs_count_particles(mesh, targets, end_chunk * FS_CENSUS_CHUNK, end, &sum);
  fs_store_census(sum, &mesh->of_group[targets][group]);
}

/* Whether a few sources each outweigh all the others. The squares tell how many are like the strongest. */
FS_SHARED bool fs_has_overwhelming_source(const fs_census *sources) {
  const double few = 4, strongest = sqrt(sources->strongest);
  return sources->squares < few * sources->strongest &&
         fabs(sources->charge) - sources->squares / strongest < strongest;
}

/* Work is counted in a task's pairs. P2P's are quicker. */
#define FS_COST_OF_NEAR_PAIR 0.4

/* A particle with a long length costs so many times its own pairs, in the search for them. */
enum { FS_SHARING_A_LENGTH = 8 };

/* The mean work for a target and a source of neighbouring groups, of which one has this length. An eighth of
 * their cells touch, and a task takes the others that it cannot tell to be out of reach. */
FS_SHARED double fs_work_of_pair(const fs_mesh *mesh, const fs_mesh_level *level, double length) {
  const double depth =
      mesh->soft.endless ? 2
                         : (mesh->soft.reach * length - fs_least_gap(&mesh->soft, level->side)) / level->side;
  return 0.875 * FS_MIN(FS_MAX(0.5 * depth, 0), 1) + (level->touching ? 0.125 * FS_COST_OF_NEAR_PAIR : 0);
}

FS_SHARED double fs_work_between(const fs_mesh *mesh, const fs_mesh_level *level, const fs_census *targets,
                                 const fs_census *sources) {
  if (targets->count * sources->count == 0) return 0;
  const double longest = FS_MAX(targets->longest, sources->longest);
  const double with_longest =
      (targets->cubes * sources->count + targets->count * sources->cubes) / fs_power(longest, 3);
  const double pairs = targets->count * FS_MIN(sources->count, level->most_pairs);
  const double most =
      FS_MIN(FS_SHARING_A_LENGTH * with_longest, pairs) * fs_work_of_pair(mesh, level, longest);
  const double least = pairs * fs_work_of_pair(mesh, level, mesh->soft.arrays.softening.shortest);
  return FS_MAX(most, least);
}

FS_SHARED void fs_clear_account(const fs_mesh *mesh, int64_t level) {
  const fs_level_account empty = {0, 0, 0, 0};
  mesh->account[level] = empty;
}

FS_SHARED void fs_add_to_account(uint64_t *entry, double amount) {
#ifdef __CUDA_ARCH__
  atomicAdd((unsigned long long *)entry, (unsigned long long)amount);
#else
  __atomic_fetch_add(entry, (uint64_t)amount, __ATOMIC_RELAXED);
#endif
}

/* Sets `asks` and `pairs_each`, and clears `linked`. */
FS_SHARED void fs_weigh_group(const fs_mesh *mesh, int64_t item) {
  const int32_t group = (int32_t)item;
  const bool leads = fs_team_member(FS_WIDE_TEAM) == 0;
  const fs_mesh_level *level = fs_level_of(mesh, group);
  if (leads) mesh->asks[group] = mesh->linked[group] = false;
  if (!level) return;
  const fs_census *sources = mesh->of_group[0], *targets = mesh->of_group[1];
  double work = 0, around = 0;
  for (int direction = fs_team_member(FS_WIDE_TEAM); direction < FS_NEIGHBOURS; direction += FS_WIDE_TEAM) {
    const int32_t other = fs_neighbour_group(&mesh->soft.arrays.tree, group, direction);
    if (!other) continue;
    work += 0.5 * (fs_work_between(mesh, level, &targets[group], &sources[other]) +
                   fs_work_between(mesh, level, &targets[other], &sources[group]));
    around += sources[other].count;
  }
  fs_team_add(FS_WIDE_TEAM, &work, 1), fs_team_add(FS_WIDE_TEAM, &around, 1);
  if (leads)
    mesh->pairs_each[group] = around * fs_work_of_pair(mesh, level, mesh->soft.arrays.softening.longest);
  const double cost = mesh->caution * (level->row_cost +
                                       level->particle_cost * (sources[group].count + targets[group].count));
  if (!leads || !(work > cost)) return;
  fs_level_account *account = &mesh->account[level - mesh->level];
  /* A dominant term can be set aside only from P2P's lists, or with its source. */
  if (level->touching && !mesh->soft.linear && fs_has_overwhelming_source(&sources[group])) {
    const fs_candidate strongest = {sources[group].strongest, (int32_t)sources[group].place};
    mesh->overwhelming[fs_claim_entry(&account->overwhelmed)] = strongest;
    return;
  }
  mesh->asks[group] = true;
  fs_add_to_account(&account->gain, work - cost);
}

/* Whether a group asks, on a level where those that do spare more than its laws cost. */
FS_SHARED bool fs_is_granted(const fs_mesh *mesh, int32_t group) {
  if (!mesh->asks[group]) return false;
  const fs_mesh_level *level = fs_level_of(mesh, group);
  return (double)mesh->account[level - mesh->level].gain > mesh->caution * level->law_cost;
}

/* Which other threads may be raising too. */
FS_SHARED void fs_raise_flag(bool *flag) {
#ifdef __CUDA_ARCH__
  *flag = true;
#else
  __atomic_store_n(flag, true, __ATOMIC_RELAXED);
#endif
}

/* Links a group that is granted, and those between it and any ancestor that is, so that series can pass. */
FS_SHARED void fs_link_group(const fs_mesh *mesh, int64_t item) {
  const fs_group *groups = mesh->soft.arrays.tree.group;
  if (!fs_is_granted(mesh, (int32_t)item)) return;
  int32_t above = groups[item].parent >> 3;
  while (above && !fs_is_granted(mesh, above)) above = groups[above].parent >> 3;
  mesh->linked[item] = true;
  for (int32_t group = groups[item].parent >> 3; above && group != above; group = groups[group].parent >> 3)
    fs_raise_flag(&mesh->linked[group]);
}

/* No result depends on the order of the rows. */
FS_SHARED void fs_claim_row(const fs_mesh *mesh, int64_t group) {
  mesh->row[group] = FS_NO_ROW;
  if (!mesh->linked[group]) return;
  const fs_mesh_level *level = fs_level_of(mesh, (int32_t)group);
  fs_level_account *account = &mesh->account[level - mesh->level];
  fs_raise_to(&account->longest, FS_MAX(mesh->of_group[0][group].longest, mesh->of_group[1][group].longest));
  mesh->row[group] = fs_claim_entry(&account->rows);
  mesh->group[level->first_group + mesh->row[group]] = (int32_t)group;
}

/* An item is an entry of `neighbour`. */
FS_SHARED void fs_find_neighbouring_row(const fs_mesh *mesh, int64_t item) {
  const int32_t group = fs_group_of_row(mesh, (int32_t)(item % mesh->rows));
  mesh->neighbour[item] = mesh->row[fs_linked_group(mesh, group, (int)(item / mesh->rows))];
}

/* For an entry of a leaf's P2P list. The last level is touching. */
FS_SHARED bool fs_are_linked(const fs_mesh *mesh, int32_t leaf, int32_t source) {
  const int32_t first = mesh->level[mesh->levels - 1].first_group;
  return leaf >> 3 >= first && source >> 3 >= first && mesh->linked[leaf >> 3] && mesh->linked[source >> 3];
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

/* The first bound is the most sources in a leaf that P2P takes. */
FS_SHARED void fs_size_near_field(const fs_tree *tree, int64_t leaf, fs_tally *tally) {
  for (int64_t entry = tree->p2p.offset[leaf]; entry < tree->p2p.offset[leaf + 1]; entry++)
    if (fs_is_leaf(tree, tree->p2p.source[entry]))
      fs_tally_most(tally, 0, tree->cell[tree->p2p.source[entry]].sources);
}

#endif
