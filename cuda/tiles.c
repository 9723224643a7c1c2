/* Gives each tile the cheapest format that its size allows. */
#include "tiles.h"

#include <string.h>

#include "math/harmonics.h"

#define TILE_SHARE 0.5 /* of a grade's allowance, on top of what its orders leave out */
/* Of that, for the finest grade in float. Its largest cells are few, and decide whether the order will do. */
#define FINEST_SHARE 0.3
#define SHORT_RANGE 5e5    /* fp16 tiles share one scale: the largest over the finest grade's error */
#define HALF_FLOOR 0x1p-37 /* fp16's smallest step, over a strength that fills its range */

static const double tier_cost[FS_TIERS] = {0, 1, 3, 7};

typedef struct {
  fs_variance (
      *block)[FARSUM_MAX_ORDER + 1][FARSUM_MAX_ORDER + 1]; /* [squared offset][source][target degree] */
  fs_variance *tile;                                       /* [squared offset][row][column] */
  int count[FS_MAX_OFFSET_SQUARE + 1], used[FS_MAX_OFFSET_SQUARE + 1];
  double lost[FS_TIERS]; /* the share of a tile's variance that a tier gets wrong */
  double largest_short;  /* worth */
  bool allowed[FS_TIERS];
} tile_table;

/* The share of degree n's terms that are in a row or column of tiles. */
static double share(int n, int tile) {
  return (FS_MIN(fs_terms(n), (tile + 1) * FS_TILE) - FS_MAX(n * n, tile * FS_TILE)) / (2.0 * n + 1);
}

static fs_variance *tiles_of(const tile_table *table, const fs_operator_tiling *tiling, int square) {
  return table->tile + (ptrdiff_t)square * tiling->side * tiling->side;
}

static void measure_tiles(tile_table *table, const fs_operator_tiling *tiling, int square, int order) {
  const int used = table->used[square] = fs_padded_terms(order) / FS_TILE;
  for (int row = 0; row < used; row++)
    for (int column = 0; column < used; column++) {
      fs_variance sum = {{{0}}};
      for (int k = fs_term_degree(row * FS_TILE); k <= order && k * k < (row + 1) * FS_TILE; k++)
        for (int n = fs_term_degree(column * FS_TILE); n <= order && n * n < (column + 1) * FS_TILE; n++)
          fs_variance_add(&sum, share(k, row) * share(n, column), &table->block[square][n][k]);
      tiles_of(table, tiling, square)[row * tiling->side + column] = sum;
    }
}

static fs_tier best_tier(const tile_table *table, double worth, double price) {
  fs_tier best = FS_DROPPED;
  double least = worth;
  for (fs_tier tier = FS_HALF; tier < FS_TIERS; tier++) {
    const double loss = price * tier_cost[tier] + worth * table->lost[tier];
    if (table->allowed[tier] && loss < least && (tier == FS_FULL || worth <= table->largest_short))
      best = tier, least = loss;
  }
  return best;
}

/* Sets a grade's tiers at a price, the worth that a unit of cost must save, and returns the worth lost. */
static double assign_tiers(const tile_table *table, const fs_operator_tiling *tiling, int grade,
                           double price) {
  double lost = 0;
  for (int square = 4; square <= FS_MAX_OFFSET_SQUARE; square++)
    for (int row = 0; row < table->used[square]; row++)
      for (int i = row * tiling->side; i < row * tiling->side + table->used[square]; i++) {
        const double worth = fs_variance_worth(&tiles_of(table, tiling, square)[i]);
        const fs_tier tier = best_tier(table, worth, i ? price : FS_MIN(price, worth / 8));
        fs_tiers_at(tiling, grade, square)[i] = (uint8_t)tier;
        lost += table->count[square] * worth * table->lost[tier];
      }
  return lost;
}

static void spend(const tile_table *table, const fs_operator_tiling *tiling, int grade, double budget) {
  double affordable = 1e-7 * budget, too_high = budget;
  for (int i = 0; i < 7; i++) {
    const double price = sqrt(affordable) * sqrt(too_high);
    *(assign_tiers(table, tiling, grade, price) <= budget ? &affordable : &too_high) = price;
  }
  (void)assign_tiers(table, tiling, grade, affordable);
}

/* Enters a grade's tiles in the ladder, and returns the largest worth among its fp16 ones. */
static double account(const tile_table *table, fs_operator_tiling *tiling, int grade) {
  fs_ladder *ladder = &tiling->orders.ladder;
  double largest = 0, all_short = 0;
  for (int square = 4; square <= FS_MAX_OFFSET_SQUARE; square++)
    for (int row = 0; row < table->used[square]; row++)
      for (int i = row * tiling->side; i < row * tiling->side + table->used[square]; i++) {
        const fs_variance *variance = &tiles_of(table, tiling, square)[i];
        const fs_tier tier = fs_tiers_at(tiling, grade, square)[i];
        fs_ladder_add(ladder, grade, square, table->count[square] * table->lost[tier], variance);
        tiling->columns[tier] = (uint8_t)FS_MAX(tiling->columns[tier], i - row * tiling->side + 1);
        if (tier != FS_HALF && tier != FS_HALVES) continue;
        largest = fmax(largest, fs_variance_worth(variance));
        all_short += table->count[square] * fs_variance_worth(variance);
      }
  ladder->shared_scale_error = fmax(ladder->shared_scale_error, HALF_FLOOR * sqrt(all_short));
  return largest;
}

farsum_status fs_choose_tiles(fs_operator_tiling *tiling, fs_accuracy accuracy, fs_arena *arena,
                              fs_buffer *scratch) {
  const int order = accuracy.order, squares = FS_MAX_OFFSET_SQUARE + 1;
  const bool single = accuracy.arithmetic == FS_SINGLE, any_short = accuracy.arithmetic != FS_DOUBLE;
  const fs_spectrum cube = fs_cube_spectrum();
  const double finest = fs_grade_allowance(&cube, order);
  tiling->accuracy = accuracy;
  tiling->grades = accuracy.graded ? FS_GRADES : 1;
  tiling->side = fs_padded_terms(order) / FS_TILE;
  memset(tiling->columns, 0, sizeof tiling->columns);
  fs_order_ladder_above(&tiling->orders, accuracy, 4);

  /* In float the split product's rounding is the arithmetic's own, which the error control counts itself. */
  tile_table table = {.lost = {1, fs_square(3e-4), single ? 0 : fs_square(3e-7), 0},
                      .largest_short = single ? INFINITY : finest * fs_square(SHORT_RANGE),
                      .allowed = {true, any_short, any_short, !single}};
  const size_t tiles = (size_t)squares * (size_t)(tiling->side * tiling->side);
  FS_TRY(fs_reserve(arena, &tiling->tiers, (size_t)tiling->grades * tiles));
  FS_TRY(fs_reserve(arena, scratch, squares * sizeof *table.block + tiles * sizeof *table.tile));
  memset(tiling->tiers.data, FS_DROPPED, (size_t)tiling->grades * tiles);
  table.block = scratch->data;
  table.tile = (fs_variance *)(table.block + squares);
  fs_count_offsets(table.count);
  for (int square = 4; square < squares; square++)
    for (int n = 0; n <= order && table.count[square]; n++)
      fs_block_variances(&cube, square, n, order, table.block[square][n]);

  double largest_short = 0;
  for (int grade = 0; grade < tiling->grades; grade++) {
    for (int square = 4; square < squares; square++)
      if (table.count[square]) measure_tiles(&table, tiling, square, tiling->orders.order[grade][square]);
    /* A fixed order loses only what is far below the arithmetic's rounding. */
    if (accuracy.graded)
      spend(&table, tiling, grade,
            TILE_SHARE * finest * (single && !grade ? FINEST_SHARE : fs_grade_step(grade)));
    else
      spend(&table, tiling, grade, fs_square(single ? 1e-8 : 1e-17));
    largest_short = fmax(largest_short, account(&table, tiling, grade));
  }
  tiling->short_scale = largest_short > 0 ? ldexp(1, 12 - ilogb(sqrt(largest_short))) : 1;
  return FARSUM_OK;
}
