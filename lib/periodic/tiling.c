#include "periodic/tiling.h"

enum { MOST_ASPECT = 4096, LEAST_NODES = 3 };
#define MOST_BOXES 4e6 /* in the block of ghosts */

int fs_size_exponent(const fs_lattice *lattice, const fs_tiling *tiling, int level, int direction) {
  const int exponent = level - tiling->halvings[direction];
  return direction < lattice->periodic ? exponent : FS_MIN(exponent, 0);
}

static fs_lattice box_at(const fs_lattice *lattice, const fs_tiling *tiling, int level) {
  double size[3];
  for (int k = 0; k < 3; k++) size[k] = ldexp(1, fs_size_exponent(lattice, tiling, level, k));
  return fs_stretch_lattice(*lattice, size);
}

fs_lattice fs_supercell(const fs_lattice *lattice, const fs_tiling *tiling) {
  return box_at(lattice, tiling, tiling->levels - 1);
}

int32_t fs_distinct_boxes(const fs_tiling *tiling, int level, int direction) {
  return 1 << FS_MAX(tiling->halvings[direction] - level, 0);
}

static int32_t boxes_at(const fs_tiling *tiling, int level) {
  return fs_distinct_boxes(tiling, level, 0) * fs_distinct_boxes(tiling, level, 1) *
         fs_distinct_boxes(tiling, level, 2);
}

int32_t fs_boxes_below(const fs_tiling *tiling, int level) {
  int32_t count = 0;
  while (level--) count += boxes_at(tiling, level);
  return count;
}

int64_t fs_nodes_below(const fs_tiling *tiling, int level) {
  int64_t count = 0;
  while (level--) count += (int64_t)boxes_at(tiling, level) * fs_product(tiling->nodes[level]);
  return count;
}

double fs_weight_of_ghosts(const fs_tiling *tiling) {
  return fs_square(cbrt((double)fs_product(tiling->span) / fs_product(tiling->boxes)) / 3);
}

int32_t fs_supercell_reach(const fs_lattice *supercell, double distance, int direction) {
  return direction < supercell->periodic
             ? (int32_t)(1.000001 * distance * fs_length(supercell->dual[direction]))
             : 0;
}

/* With several levels, the ghosts end within the ball. */
static bool is_ghost_supercell(const fs_tiling *tiling, const int32_t at[3]) {
  bool inside = true;
  for (int k = 0; k < 3; k++) {
    const int32_t reach = tiling->levels > 1 ? 1 : -tiling->low[k] >> FS_MAX(-tiling->halvings[k], 0);
    inside &= at[k] >= -reach && at[k] <= reach;
  }
  return inside;
}

bool fs_is_near_supercell(const fs_lattice *supercell, double radius, const fs_tiling *tiling,
                          const int32_t at[3]) {
  double apart[3] = {0, 0, 0};
  fs_move(supercell, (fs_fraction){{at[0], at[1], at[2]}}, apart);
  return fs_length(apart) < FS_BALL_RADIUS * radius || is_ghost_supercell(tiling, at);
}

/* A level's boxes, and those among them that touch the window. */
typedef struct {
  int32_t distinct[3], low[3], span[3], touching[3];
} shell;

/* A shell reaches as far as the next level's boxes that touch the window, or else covers the ball. */
static shell shell_at(const fs_lattice *lattice, const fs_tiling *tiling, int level) {
  const fs_lattice box = box_at(lattice, tiling, level);
  const bool top = level == tiling->levels - 1;
  const double ball = top ? FS_BALL_RADIUS * fs_lattice_radius(&box) : 0;
  shell found;
  for (int k = 0; k < 3; k++) {
    const int32_t distinct = found.distinct[k] = fs_distinct_boxes(tiling, level, k);
    const bool periodic = k < lattice->periodic;
    found.low[k] = top ? -fs_supercell_reach(&box, ball, k) : -2 * periodic;
    found.span[k] = (periodic && !top ? FS_MAX(distinct, 2) : distinct) - 2 * found.low[k];
    found.touching[k] = distinct + 2 * periodic;
  }
  return found;
}

static int32_t most_patches_at(const fs_lattice *lattice, const fs_tiling *tiling, int level) {
  const shell boxes = shell_at(lattice, tiling, level);
  if (level == tiling->levels - 1 && is_ghost_supercell(tiling, boxes.low)) return 0;
  return fs_product(boxes.span) - fs_product(boxes.touching);
}

int32_t fs_most_patches(const fs_lattice *lattice, const fs_tiling *tiling) {
  int32_t count = 0;
  for (int level = 0; level < tiling->levels; level++) count += most_patches_at(lattice, tiling, level);
  return count;
}

int32_t fs_list_patches(const fs_lattice *lattice, const fs_tiling *tiling, int level, const bool occupied[],
                        fs_patch patch[]) {
  const fs_lattice box = box_at(lattice, tiling, level);
  const shell boxes = shell_at(lattice, tiling, level);
  const double radius = fs_lattice_radius(&box);
  const int32_t first_box = fs_boxes_below(tiling, level);
  int32_t count = 0;
  double size[3];
  for (int k = 0; k < 3; k++) size[k] = ldexp(1, fs_size_exponent(lattice, tiling, level, k));
  for (int32_t number = 0; number < fs_product(boxes.span); number++) {
    int32_t at[3];
    bool touches = true;
    fs_find_in(boxes.span, number, at);
    for (int k = 0; k < 3; k++) at[k] += boxes.low[k], touches &= at[k] >= -1 && at[k] <= boxes.distinct[k];
    const int32_t repeated = fs_repeated_box(boxes.distinct, at);
    if (touches || (occupied && !occupied[first_box + repeated])) continue;
    if (level < tiling->levels - 1 ||
        (!is_ghost_supercell(tiling, at) && fs_is_near_supercell(&box, radius, tiling, at)))
      patch[count++] = (fs_patch){
          {at[0] * size[0], at[1] * size[1], at[2] * size[2]}, {size[0], size[1], size[2]}, repeated};
  }
  return count;
}

/* The least count whose error, which falls by e^-rate for each and grows by the count for each derivative, is
 * small enough. It is `weight` times that of other sources. */
static int count_for(const fs_tiling_need *need, double weight, double rate, int least, int most) {
  int count = least;
  while (count < most && weight * exp(-rate * count) * fs_power(count, need->derivatives) > need->error)
    count++;
  return count;
}

double fs_weight_of_box(const fs_lattice *lattice, const fs_tiling *tiling, int level) {
  int doublings = 0;
  for (int k = 0; k < 3; k++) doublings += FS_MAX(fs_size_exponent(lattice, tiling, level, k), 0);
  return sqrt(ldexp(1, doublings));
}

/* A net charge is spread evenly along the lattice, or meets a background. Along an open direction it may lie
 * in one sheet or line, whose terms all err alike. */
static double weight_along(const fs_lattice *lattice, const fs_tiling_need *need, const fs_tiling *tiling,
                           int level, int direction) {
  return fs_weight_of_box(lattice, tiling, level) *
         (direction < lattice->periodic ? 1 : fmax(need->net_charge, 1));
}

double fs_gap_at(const fs_lattice *lattice, const fs_tiling *tiling, int level) {
  const fs_lattice box = box_at(lattice, tiling, level);
  return tiling->gap * fs_smallest_width(&box);
}

/* Interpolation along an edge converges as fast as the nearest target allows, by Bernstein's ellipse. */
double fs_convergence(const fs_lattice *lattice, const fs_tiling *tiling, int direction) {
  const fs_lattice box = box_at(lattice, tiling, 0);
  const double beside = tiling->gap, beyond = sqrt(beside * (beside + 1));
  double least = INFINITY;
  for (int k = 0; k < lattice->periodic; k++)
    least = fmin(least, (k == direction ? beyond : beside) / fs_length(box.dual[k]));
  return asinh(2 * least / fs_length(box.edge[direction]));
}

/* Sets the block of ghosts to `depth` boxes of level 0, and returns its size in boxes of the grid. */
static double choose_block(const fs_lattice *lattice, const int32_t depth[3], fs_tiling *tiling) {
  double low[3], span[3], size = 1;
  for (int k = 0; k < 3; k++) {
    const double cells = k < lattice->periodic ? ldexp(1, FS_MAX(-tiling->halvings[k], 0)) : 0;
    low[k] = -depth[k] * cells;
    span[k] = fmax(ldexp(1, FS_MAX(tiling->halvings[k], 0)), cells) - 2 * low[k];
    size *= span[k];
  }
  for (int k = 0; size <= MOST_BOXES && k < 3; k++) {
    tiling->grid[k] = tiling->boxes[k] = fs_distinct_boxes(tiling, 0, k);
    tiling->low[k] = (int32_t)low[k], tiling->span[k] = (int32_t)span[k];
  }
  return size;
}

/* Completes a tiling, and returns its cost in sources. `all_ghosts` fills the ball with those. */
static double complete(const fs_lattice *lattice, const fs_tiling_need *need, bool all_ghosts,
                       fs_tiling *tiling) {
  const fs_lattice supercell = fs_supercell(lattice, tiling);
  int32_t depth[3] = {1, 1, 1};
  for (int k = 0; all_ghosts && k < 3; k++)
    depth[k] = fs_supercell_reach(&supercell, FS_BALL_RADIUS * fs_lattice_radius(&supercell), k);
  const double block = choose_block(lattice, depth, tiling);
  tiling->gap = all_ghosts ? 2 : 1;
  const double to_sphere = (FS_BALL_RADIUS - 2) * fs_lattice_radius(&supercell);
  if (block > MOST_BOXES || fmin(fs_gap_at(lattice, tiling, 0), to_sphere) < need->least_gap) return INFINITY;
  for (int k = 0; k < 3; k++) {
    const double rate = fs_convergence(lattice, tiling, k);
    for (int level = 0; level < tiling->levels;
         level++) /* where there are no proxies, more nodes cost little */
      tiling->nodes[level][k] =
          2 * all_ghosts + count_for(need, weight_along(lattice, need, tiling, level, k), rate, LEAST_NODES,
                                     FS_MOST_NODES - 2);
  }
  tiling->degree = count_for(need, weight_along(lattice, need, tiling, tiling->levels - 1, 2),
                             log(FS_BALL_RADIUS - 1), 4, FS_MOST_NODES - 1);
  double cost = block * (1 + (double)need->particles / fs_product(tiling->boxes)) +
                (double)fs_nodes_below(tiling, tiling->levels);
  for (int level = 0; level < tiling->levels; level++)
    cost += (double)fs_product(tiling->nodes[level]) * most_patches_at(lattice, tiling, level);
  return cost;
}

static double fold(const fs_lattice *lattice, const fs_tiling_need *need, fs_tiling *tiling) {
  *tiling = (fs_tiling){.levels = 1, .folded = need->folding};
  const double whole = complete(lattice, need, false, tiling);
  for (int k = 0; k < 3; k++) tiling->boxes[k] = 4, tiling->span[k] = 6;
  return whole - (27 - fs_power(1 + ldexp(2, -need->folding), 3)) * (double)need->particles;
}

/* Among the tilings whose supercell is about 2^doublings times the shortest edge. Returns its cost. */
static double choose_levels(const fs_lattice *lattice, const fs_tiling_need *need, int doublings,
                            fs_tiling *tiling) {
  double least_cost = INFINITY;
  const double shortest = fs_length(lattice->edge[0]);
  const bool thin = need->thin && lattice->periodic == 3;
  fs_tiling tried = {0};
  /* The cost falls with the size of the boxes, and then rises. */
  for (int levels = 0; levels <= FS_MOST_LEVELS; levels++) {
    tried.levels = FS_MAX(levels, 1);
    for (int k = 0; k < 3; k++)
      tried.halvings[k] =
          tried.levels - 1 + (int)lround(log2(fs_length(lattice->edge[k]) / shortest)) - doublings;
    const double cost = complete(lattice, need, levels == 0, &tried);
    if (cost < least_cost || (thin && tried.halvings[0] <= 1 && cost < INFINITY))
      least_cost = cost, *tiling = tried;
    else if (levels > 1 && least_cost < INFINITY)
      break;
  }
  return least_cost;
}

farsum_status fs_choose_tiling(fs_error *error, const fs_lattice *lattice, const fs_tiling_need *need,
                               fs_tiling *tiling) {
  double longest = 0, least_cost = INFINITY;
  for (int k = 0; k < 3; k++) longest = fmax(longest, fs_length(lattice->edge[k]));
  const double shortest = fs_length(lattice->edge[0]);
  /* The supercell is as long as the longest edge, unless a law that reaches further needs more ghosts. */
  for (int doublings = (int)lround(log2(longest / shortest));
       least_cost == INFINITY && longest <= MOST_ASPECT * shortest && doublings <= ilogb(MOST_ASPECT);
       doublings++)
    least_cost = choose_levels(lattice, need, doublings, tiling);
  fs_tiling tried;
  if (lattice->cubic && need->folding && (fold(lattice, need, &tried) < least_cost || need->thin))
    *tiling = tried;
  if (least_cost < INFINITY) return FARSUM_OK;
  return fs_fail(
      error, FARSUM_ERROR_CELL, "cell: %s is %.4g times its shortest lattice vector; the limit is %d",
      longest > fs_length(lattice->edge[lattice->periodic - 1]) ? "the points' extent along an open direction"
                                                                : "its longest",
      longest / shortest, MOST_ASPECT);
}
