/* What tree.h promises, checked from coordinates and with none of the builders' rules. */
#include "tree_cases.h"

#include <stdlib.h>

static double face(const fs_tree *tree, int32_t cell, int axis, int side) {
  return fs_cell_centre(tree, cell, axis) + 0.5 * side * fs_cell_side(tree, cell);
}

static double gap(const fs_tree *tree, int32_t a, int32_t b) {
  double widest = -INFINITY;
  for (int k = 0; k < 3; k++)
    widest = fmax(
        widest, fmax(face(tree, a, k, -1) - face(tree, b, k, 1), face(tree, b, k, -1) - face(tree, a, k, 1)));
  return widest;
}

static int64_t points_in(const fs_tree *tree, int32_t cell) {
  return tree->cell[cell].sources + (tree->separate_targets ? tree->cell[cell].targets : 0);
}

static double coordinate(const fs_tree *tree, int32_t cell, int64_t i, int axis) {
  const fs_cell range = tree->cell[cell];
  return i < range.sources ? tree->source[axis][range.first_source + i]
                           : tree->target[axis][range.first_target + i - range.sources];
}

static bool all_coincide(const fs_tree *tree, int32_t cell) {
  for (int k = 0; k < 3; k++)
    for (int64_t i = 1; i < points_in(tree, cell); i++)
      if (coordinate(tree, cell, i, k) != coordinate(tree, cell, 0, k)) return false;
  return true;
}

static bool all_in_one_octant(const fs_tree *tree, int32_t cell) {
  for (int k = 0; k < 3; k++) {
    const double centre = fs_cell_centre(tree, cell, k);
    for (int64_t i = 1; i < points_in(tree, cell); i++)
      if ((coordinate(tree, cell, i, k) < centre) != (coordinate(tree, cell, 0, k) < centre)) return false;
  }
  return true;
}

static bool near_the_limit_of_depth(const fs_tree *tree, int32_t cell) {
  for (int k = 0; k < 3; k++)
    if (fs_cell_side(tree, cell) < 0x1p-42 * fabs(fs_cell_centre(tree, cell, k))) return true;
  return tree->group[cell >> 3].level == FS_MAX_LEVELS - 1;
}

static bool check_verdict(const tree_case *input, const fs_tree *tree, int32_t cell) {
  const int64_t points = points_in(tree, cell), leaf_size = input->spec.leaf_size;
  const bool throng = points > 8 * leaf_size;
  REQUIRE((tree->child[cell] == FS_PILE) == (throng && all_coincide(tree, cell)), cell);
  int chain = 0; /* of splits above that parted nothing */
  for (int32_t above = tree->group[cell / 8].parent; above != FS_NO_CELL && points_in(tree, above) == points;
       above = tree->group[above / 8].parent)
    chain++;
  const bool worth_splitting = points > leaf_size && (throng || chain < 2 || !all_in_one_octant(tree, cell));
  if (tree->child[cell] == FS_LEAF) REQUIRE(!worth_splitting || near_the_limit_of_depth(tree, cell), cell);
  if (tree->child[cell] > 0) REQUIRE(worth_splitting && tree->group[tree->child[cell]].parent == cell, cell);
  return true;
}

static bool check_leaf_holds_its_points(const tree_case *input, const fs_tree *tree, int32_t cell) {
  for (int k = 0; k < 3; k++)
    for (int64_t i = 0; i < points_in(tree, cell); i++) {
      const double x = coordinate(tree, cell, i, k);
      REQUIRE(face(tree, cell, k, -1) <= x && x < face(tree, cell, k, 1), cell);
    }
  return true;
}

static bool check_group(const tree_case *input, const fs_tree *tree, int32_t group) {
  const fs_group own = tree->group[group];
  REQUIRE(own.parent > tree->group[group - 1].parent && tree->child[own.parent] == group, group);
  REQUIRE(own.level == tree->group[own.parent >> 3].level + 1, group);
  REQUIRE(own.side == ldexp(input->spec.frame.side, -own.level), group);
  const fs_cell whole = tree->cell[own.parent];
  int32_t source = whole.first_source, target = whole.first_target;
  for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++) {
    REQUIRE(tree->cell[cell].first_source == source && tree->cell[cell].first_target == target, cell);
    source += tree->cell[cell].sources;
    target += tree->cell[cell].targets;
    for (int k = 0; k < 3; k++) {
      const int outer = cell >> k & 1 ? 1 : -1;
      REQUIRE(face(tree, cell, k, outer) == face(tree, own.parent, k, outer), cell);
      REQUIRE(face(tree, cell, k, -outer) == own.centre[k], cell);
      REQUIRE(fabs(fs_cell_centre(tree, cell, k) - own.centre[k]) == own.side / 2, cell);
    }
  }
  REQUIRE(source == whole.first_source + whole.sources && target == whole.first_target + whole.targets,
          group);
  return true;
}

static bool check_neighbours(const tree_case *input, const fs_tree *tree, int32_t group) {
  const fs_group own = tree->group[group];
  uint32_t leaves = 0;
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    const int32_t cell = tree->neighbour[group * FS_NEIGHBOURS + direction];
    if (cell == FS_NO_CELL) continue;
    REQUIRE(group > 0 && points_in(tree, cell) > 0 && fs_cell_side(tree, cell) == 2 * own.side, group);
    const fs_offset offset = fs_stencil_offset(0, direction, 0);
    for (int k = 0; k < 3; k++)
      REQUIRE(own.centre[k] - fs_cell_centre(tree, cell, k) == offset.along[k] * own.side, group);
    if (fs_is_leaf(tree, cell) && tree->cell[cell].sources) leaves |= 1U << direction;
  }
  REQUIRE(own.leaf_neighbours == leaves, group);
  return true;
}

/* Larger cells rank 0, and the leaf itself 4. Cells under one neighbour rank as that does. */
static int closeness(const fs_tree *tree, int32_t leaf, int32_t source) {
  if (fs_cell_side(tree, source) > fs_cell_side(tree, leaf)) return 0;
  int rank = 1;
  for (int k = 0; k < 3; k++)
    rank += face(tree, source, k, -1) >= face(tree, leaf, k, -1) &&
            face(tree, source, k, 1) <= face(tree, leaf, k, 1);
  return rank;
}

static bool check_p2p(const tree_case *input, const fs_tree *tree, int32_t cell) {
  const int64_t begin = tree->p2p.offset[cell], end = tree->p2p.offset[cell + 1];
  const bool receives = fs_is_leaf(tree, cell) && tree->cell[cell].targets;
  REQUIRE(receives || (begin == end && tree->m2p.offset[cell] == tree->m2p.offset[cell + 1]), cell);
  if (receives && tree->cell[cell].sources) REQUIRE(end > begin && tree->p2p.source[end - 1] == cell, cell);
  for (int64_t entry = begin; entry < end; entry++) {
    const int32_t source = tree->p2p.source[entry], sources = fs_acting(tree, source).sources;
    const bool few = sources <= input->spec.expansion_cost;
    REQUIRE(sources > 0 && (few || fs_is_leaf(tree, source)), cell);
    if (input->spec.treecode) {
      REQUIRE(few || gap(tree, cell, source) < fs_cell_side(tree, source), cell);
      continue;
    }
    if (entry > begin)
      REQUIRE(closeness(tree, cell, tree->p2p.source[entry - 1]) <= closeness(tree, cell, source), cell);
    const bool from_larger = fs_cell_side(tree, source) > fs_cell_side(tree, cell);
    const bool cheap = from_larger ? fs_acting(tree, cell).targets <= input->spec.expansion_cost : few;
    REQUIRE(cheap || gap(tree, cell, source) < 2 * fs_cell_side(tree, from_larger ? cell : source), cell);
  }
  return true;
}

static bool check_far_lists(const tree_case *input, const fs_tree *tree, int32_t cell) {
  const fs_tree_spec *spec = &input->spec;
  for (int64_t entry = tree->m2p.offset[cell]; entry < tree->m2p.offset[cell + 1]; entry++) {
    const int32_t source = tree->m2p.source[entry];
    REQUIRE(fs_acting(tree, source).sources > spec->expansion_cost, cell);
    REQUIRE(gap(tree, cell, source) >= (spec->treecode ? 1 : 2) * fs_cell_side(tree, source), cell);
  }
  for (int64_t entry = tree->p2l.offset[cell]; entry < tree->p2l.offset[cell + 1]; entry++) {
    const int32_t source = tree->p2l.source[entry];
    REQUIRE(!spec->treecode && fs_is_leaf(tree, source) && tree->cell[source].sources, cell);
    REQUIRE(fs_acting(tree, cell).targets > spec->expansion_cost, cell);
    REQUIRE(gap(tree, cell, source) >= 2 * fs_cell_side(tree, cell), cell);
  }
  return true;
}

static bool check_shape(const tree_case *input, const fs_tree *tree, const fs_tree_shape *shape) {
  REQUIRE(shape->level_start[0] == 0 && shape->level_start[shape->levels] == tree->groups, shape->levels);
  for (int32_t group = 0; group < tree->groups; group++) {
    const int32_t *start = shape->level_start + tree->group[group].level;
    REQUIRE(start[0] <= group && group < start[1], group);
  }
  const int32_t cells = 8 * tree->groups;
  int32_t leaves = 0, piles = 0, largest = 0;
  for (int32_t cell = 0; cell < cells; cell++) {
    leaves += fs_is_leaf(tree, cell) && points_in(tree, cell);
    if (tree->child[cell] == FS_PILE) REQUIRE(piles < tree->piles && tree->pile[piles++] == cell, cell);
    if (tree->child[cell] == FS_LEAF)
      largest = FS_MAX(largest, FS_MAX(tree->cell[cell].sources, tree->cell[cell].targets));
  }
  REQUIRE(leaves == shape->leaves && piles == tree->piles && largest == shape->largest_leaf, leaves);
  REQUIRE(!tree->p2p.offset[0] && tree->p2p.offset[cells] == shape->p2p_entries, cells);
  REQUIRE(!tree->m2p.offset[0] && tree->m2p.offset[cells] == shape->m2p_entries, cells);
  REQUIRE(!tree->p2l.offset[0] && tree->p2l.offset[cells] == shape->p2l_entries, cells);
  return true;
}

static bool holds(const tree_case *input, double *const arrays[3], int32_t place, int64_t point) {
  const fs_frame *frame = &input->spec.frame;
  for (int k = 0; k < 3; k++)
    if (arrays[k][place] / frame->scale + frame->shift[k] != input->xyz[3 * point + k]) return false;
  return true;
}

/* `uses` starts as zeros. Every place is taken once, but for a pile's targets. */
static bool check_particles(const tree_case *input, const fs_tree *tree, int32_t *uses) {
  int32_t *source_uses = uses, *target_uses = uses + tree->sources;
  for (int32_t place = 0; place < tree->sources; place++) {
    const int32_t point = tree->source_index[place];
    REQUIRE(point >= 0 && point < tree->sources && !source_uses[point]++, place);
    REQUIRE(holds(input, tree->source, place, point), place);
  }
  for (int32_t target = 0; target < tree->targets; target++) {
    const int32_t place = tree->target_rank[target];
    REQUIRE(place >= 0 && place < tree->targets, target);
    REQUIRE(holds(input, tree->target, place, target + (tree->separate_targets ? tree->sources : 0)), target);
    target_uses[place]++;
  }
  for (int32_t cell = 0; cell < 8 * tree->groups; cell++) {
    const fs_cell range = fs_acting(tree, cell);
    const int32_t expected = tree->child[cell] == FS_PILE ? tree->cell[cell].targets : 1;
    for (int32_t i = 0; fs_is_leaf(tree, cell) && i < range.targets; i++)
      REQUIRE(target_uses[range.first_target + i] == expected, cell);
  }
  return true;
}

bool keeps_invariants(const tree_case *input, const fs_tree *tree, const fs_tree_shape *shape) {
  REQUIRE(tree->cell[0].sources == input->points.sources.count && tree->cell[0].targets == tree->targets,
          tree->sources);
  for (int32_t group = 0; group < tree->groups; group++)
    if ((group && !check_group(input, tree, group)) || !check_neighbours(input, tree, group)) return false;
  for (int32_t cell = 0; cell < 8 * tree->groups; cell++) {
    if (fs_is_leaf(tree, cell) && !check_leaf_holds_its_points(input, tree, cell)) return false;
    if (!check_verdict(input, tree, cell) || !check_p2p(input, tree, cell) ||
        !check_far_lists(input, tree, cell))
      return false;
  }
  int32_t *uses = calloc((size_t)tree->sources + (size_t)tree->targets + 1, sizeof *uses);
  if (!uses) abort();
  const bool right = check_shape(input, tree, shape) && check_particles(input, tree, uses);
  free(uses);
  return right;
}
