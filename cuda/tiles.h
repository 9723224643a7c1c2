/* M2L as a block-sparse product. Each offset's operator is cut into tiles of 32 x 32 terms, and at each grade
 * a tile is, by its size, dropped, or multiplied in fp16, in split fp16 (high and low parts) or in fp64. This
 * is the host's part: those choices, and the programs that walk the tiles. */
#ifndef FS_TILES_H
#define FS_TILES_H

#include "base/arena.h"
#include "sum/ladder.h"
FS_BEGIN_C

enum { FS_TILE = 32 };
enum { FS_SHORT, FS_LONG, FS_FORMATS }; /* fp16 and fp64 */

typedef enum { FS_DROPPED, FS_HALF, FS_HALVES, FS_FULL, FS_TIERS } fs_tier;

/* The operands come in planes of 64 bytes a cell: 32 terms' high parts, their low parts, or 8 doubles. */
enum { FS_PLANE_BYTES = 64, FS_LONG_PLANES = 4 /* to a tile */ };

/* One multiplication: a slice (32 rows by one plane) times that plane of one source of each target. Rows of
 * tiles go in pairs, and so do their slices. */
typedef struct __attribute__((aligned(8))) {
  uint32_t slice; /* of the pair's first row */
  uint16_t slab;  /* 8 plane + the source's octant */
  uint16_t direction;
} fs_step;

/* The parts of a program: steps for both rows of the pair, for the first or the second alone, and then each
 * row's large products of split tiles. */
enum { FS_BOTH_ROWS, FS_ONE_ROW, FS_LEADING = FS_ONE_ROW + 2, FS_PARTS = FS_LEADING + 2 };

/* [grade][pair of rows][target octant] */
typedef struct {
  int32_t start[FS_PARTS + 1];
} fs_program;

typedef struct {
  int16_t offset; /* 49 (z + 3) + 7 (y + 3) + x + 3 */
  int16_t row, column;
  uint8_t order; /* higher degrees are left out */
  bool low;
} fs_slice;

/* Operators map multipoles divided by `source_size` to locals times `target_size`, per degree, so that an
 * entry is as large as its effect. */
FS_SHARED double fs_source_size(const fs_spectrum *cube, int n) {
  return sqrt(fs_term_power(cube, n, FS_POTENTIAL));
}

FS_SHARED double fs_target_size(const fs_spectrum *cube, int n) {
  return sqrt(2 * fs_term_power(cube, n, FS_POTENTIAL) + fs_term_power(cube, n, FS_GRADIENT));
}

typedef struct {
  fs_accuracy accuracy;
  uint8_t columns[FS_TIERS]; /* of tiles, up to the last that has the tier at some grade */
  fs_order_ladder orders;    /* its ladder includes what the tiles add */
  int grades, side;          /* an operator is side x side tiles */
  double short_scale;        /* brings the fp16 tiles to the top of that format's range */
  fs_buffer tiers;           /* [grade][squared offset][row][column] */
} fs_operator_tiling;

static inline int fs_row_pairs(const fs_operator_tiling *tiling) { return (tiling->side + 1) / 2; }

/* In fp16 the planes of low parts come first, then those of high parts. */
static inline int fs_low_planes(const fs_operator_tiling *tiling) { return tiling->columns[FS_HALVES]; }

static inline int fs_planes(const fs_operator_tiling *tiling, int format) {
  if (format == FS_LONG) return FS_LONG_PLANES * tiling->columns[FS_FULL];
  return fs_low_planes(tiling) + FS_MAX(fs_low_planes(tiling), tiling->columns[FS_HALF]);
}

/* `scratch` is on the host, like `arena`. */
farsum_status fs_choose_tiles(fs_operator_tiling *tiling, fs_accuracy accuracy, fs_arena *arena,
                              fs_buffer *scratch);

typedef struct {
  fs_buffer programs, steps, slices;
  size_t program_count, step_count, slice_count;
} fs_listing;

farsum_status fs_write_programs(const fs_operator_tiling *tiling, int format, fs_listing *listing,
                                fs_arena *arena, fs_buffer *scratch);

/* Between the two files that implement this one. */

static inline uint8_t *fs_tiers_at(const fs_operator_tiling *tiling, int grade, int offset_square) {
  const size_t tiles = (size_t)tiling->side * (size_t)tiling->side;
  return (uint8_t *)tiling->tiers.data + (size_t)(grade * (FS_MAX_OFFSET_SQUARE + 1) + offset_square) * tiles;
}

/* At the nearest offsets a high degree's terms largely cancel, so part of a degree is worse than none of it.
 * Elsewhere a tile keeps all that it has room for. */
static inline int fs_kept_order(const fs_operator_tiling *tiling, int grade, int offset_square) {
  const int order = tiling->orders.order[grade][offset_square];
  return offset_square <= 5 && order >= 7 ? order : tiling->accuracy.order;
}

FS_END_C
#endif
