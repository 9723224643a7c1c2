/* Clumps that are small beside their leaf. P2P in float rounds a target's position by a share of the leaf's
 * side, and so errs alike in the terms of all of a clump's sources, even where those cancel another clump's.
 * A cell's crowding is the factor by which that outweighs the error of one pair. It is the number of others
 * with which a source, on average, shares a cell of 1/16 of the side, beyond those that it would have in an
 * even sheet; and at least 1. */
#ifndef FS_CROWDING_H
#define FS_CROWDING_H

#include "base/team.h"
#include "tree/tree.h"

enum { FS_CLUMPS_ACROSS = 16, FS_CLUMP_SLOT_BITS = 7, FS_CLUMP_SLOTS = 1 << FS_CLUMP_SLOT_BITS };
enum { FS_CROWDING_TEAM = FS_TEAM_OF(32) };

/* Counts the collisions in the team's hash table of those cells, less the ones that chance accounts for. */
FS_SHARED float fs_crowding_of_cell(const fs_tree *tree, int32_t number, int32_t held[FS_CLUMP_SLOTS]) {
  const fs_cell cell = fs_acting(tree, number);
  const int member = fs_team_member(FS_CROWDING_TEAM);
  if (fs_is_merged_pile(tree, number)) return (float)FS_MAX(tree->cell[number].sources, 1);
  if (cell.sources < 3) return 1;
  const double unit = FS_CLUMPS_ACROSS / fs_cell_side(tree, number);
  double corner[3], collisions = 0;
  FS_UNROLL for (int k = 0; k < 3; k++) corner[k] =
      fs_cell_centre(tree, number, k) - 0.5 * fs_cell_side(tree, number);
  fs_team_meet(FS_CROWDING_TEAM);
  for (int slot = member; slot < FS_CLUMP_SLOTS; slot += FS_CROWDING_TEAM) held[slot] = 0;
  fs_team_meet(FS_CROWDING_TEAM);
  FS_LOAD_AHEAD for (int32_t j = cell.first_source + member; j < cell.first_source + cell.sources;
                     j += FS_CROWDING_TEAM) {
    uint32_t hash = 0;
    FS_UNROLL for (int k = 0; k < 3; k++) hash =
        (FS_CLUMPS_ACROSS + 1) * hash + (uint32_t)(int32_t)((tree->source[k][j] - corner[k]) * unit);
    hash *= 0x9E3779B1U;
    collisions += fs_team_count(&held[(hash ^ hash >> 15) * 0x85EBCA6BU >> (32 - FS_CLUMP_SLOT_BITS)]);
  }
  fs_team_add(FS_CROWDING_TEAM, &collisions, 1);
  const float usual = 1.0F / FS_CLUMP_SLOTS + 1.0F / (FS_CLUMPS_ACROSS * FS_CLUMPS_ACROSS);
  const float others = 2 * (float)collisions / (float)cell.sources - usual * (float)(cell.sources - 1);
  return FS_MAX(others, 1.0F);
}

/* How crowded a cell is for a leaf at `level`, if its `own` crowding is that. A larger cell thins out as a
 * sheet would, and a much smaller one is a clump by itself. */
FS_SHARED float fs_crowding_seen(const fs_tree *tree, int level, int32_t cell, float own) {
  const int finer = tree->group[cell >> 3].level - level;
  if (finer < 2) return finer < 0 && tree->child[cell] != FS_PILE ? ldexpf(own, 2 * finer) : own;
  const float share = finer == 2 ? 1.0F / 64 : finer == 3 ? 1.0F / 8 : 1;
  return FS_MAX(own, share * (float)tree->cell[cell].sources);
}

#endif
