/* Finds the first difference between two trees, in the order in which a builder makes things. */
#include "tree_cases.h"

#define SAME_AT(field, index)                                                                                \
  do {                                                                                                       \
    if (expected->field != found->field)                                                                     \
      return report_fault(input, "%s is %.17g, not %.17g, for %s = %lld", #field, (double)found->field,      \
                          (double)expected->field, #index, (long long)(index));                              \
  } while (0)

static bool same_group(const tree_case *input, const fs_tree *expected, const fs_tree *found, int32_t g) {
  SAME_AT(group[g].parent, g);
  SAME_AT(group[g].level, g);
  SAME_AT(group[g].side, g);
  for (int k = 0; k < 3; k++) SAME_AT(group[g].centre[k], g);
  for (int32_t c = 8 * g; c < 8 * g + 8; c++) {
    SAME_AT(cell[c].first_source, c);
    SAME_AT(cell[c].sources, c);
    SAME_AT(cell[c].first_target, c);
    SAME_AT(cell[c].targets, c);
    SAME_AT(child[c], c);
  }
  for (int32_t i = FS_NEIGHBOURS * g; i < FS_NEIGHBOURS * (g + 1); i++) SAME_AT(neighbour[i], i);
  SAME_AT(group[g].leaf_neighbours, g);
  return true;
}

static bool same_lists(const tree_case *input, const fs_tree *expected, const fs_tree *found) {
  const int32_t cells = 8 * expected->groups;
  for (int32_t c = 0; c <= cells; c++) {
    SAME_AT(p2p.offset[c], c);
    SAME_AT(m2p.offset[c], c);
    SAME_AT(p2l.offset[c], c);
  }
  for (int64_t i = 0; i < expected->p2p.offset[cells]; i++) SAME_AT(p2p.source[i], i);
  for (int64_t i = 0; i < expected->m2p.offset[cells]; i++) SAME_AT(m2p.source[i], i);
  for (int64_t i = 0; i < expected->p2l.offset[cells]; i++) SAME_AT(p2l.source[i], i);
  return true;
}

bool same_structure(const tree_case *input, const fs_host_tree *expected, const fs_host_tree *found) {
  const int32_t groups = FS_MIN(expected->tree.groups, found->tree.groups);
  for (int32_t g = 0; g < groups; g++)
    if (!same_group(input, &expected->tree, &found->tree, g)) return false;
  SAME_AT(tree.groups, groups);
  SAME_AT(tree.piles, groups);
  SAME_AT(shape.levels, groups);
  for (int level = 0; level <= expected->shape.levels; level++) SAME_AT(shape.level_start[level], level);
  for (int32_t i = 0; i < expected->tree.piles; i++) SAME_AT(tree.pile[i], i);
  SAME_AT(shape.leaves, groups);
  SAME_AT(shape.largest_leaf, groups);
  SAME_AT(shape.p2p_entries, groups);
  SAME_AT(shape.m2p_entries, groups);
  SAME_AT(shape.p2l_entries, groups);
  return same_lists(input, &expected->tree, &found->tree);
}

bool same_order(const tree_case *input, const fs_tree *expected, const fs_tree *found) {
  for (int32_t i = 0; i < expected->sources; i++) SAME_AT(source_index[i], i);
  for (int32_t i = 0; i < expected->targets; i++) SAME_AT(target_rank[i], i);
  return true;
}
