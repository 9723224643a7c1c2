/* Writes out, for each grade, pair of rows of tiles and target octant, the steps that the M2L kernel takes.
 */
#include <string.h>

#include "math/harmonics.h"
#include "tiles.h"
#include "tree/tree.h"

enum {
  OFFSETS = 343,
  STENCIL = 189,
  MOST_TILES = (FARSUM_MAX_ORDER + 1) * (FARSUM_MAX_ORDER + 1) / FS_TILE + 1
};
enum { HIGH, LOW };

typedef struct {
  int offset, square, direction, octant;
} stencil_entry;

/* The slices last made for a place in the present pair of rows. Grades share it while they keep the same. */
typedef struct {
  int32_t slice, order;
} made_slice;

typedef struct {
  const fs_operator_tiling *tiling;
  fs_listing *listing;
  int format, grade, pair;
  const stencil_entry *stencil;
  made_slice *made;                          /* [plane][offset] */
  uint32_t squares[2][MOST_TILES][FS_TIERS]; /* [row][column]: bits of the squared offsets at a tier */
} writer;

/* Ordered so that the eight siblings, which run side by side, want the same operator at the same time. */
static void list_stencil(int target, stencil_entry stencil[STENCIL]) {
  int count = 0;
  for (int i = 0; i < 216; i++) {
    const int wrapped[3] = {i % 6 - 2, i / 6 % 6 - 2, i / 36 - 2};
    stencil_entry entry = {0, 0, 0, 0};
    for (int k = 2; k >= 0; k--) {
      const int high = target >> k & 1, along = wrapped[k] == 3 && !high ? -3 : wrapped[k];
      const int place = high - along + 2; /* of the source, among the six cells in line */
      entry = (stencil_entry){7 * entry.offset + along + 3, entry.square + along * along,
                              3 * entry.direction + place / 2, 2 * entry.octant + place % 2};
    }
    if (entry.square > 3) stencil[count++] = entry;
  }
}

static int plane_of(const writer *w, int column, int part) {
  if (w->format == FS_LONG) return column * FS_LONG_PLANES + part;
  return part == LOW ? column : fs_low_planes(w->tiling) + column;
}

static uint32_t slices_for(const writer *w, const stencil_entry *entry, int column, int part) {
  const int top = fs_term_degree((FS_MAX(2 * w->pair + 1, column) + 1) * FS_TILE - 1);
  const int order = FS_MIN(top, fs_kept_order(w->tiling, w->grade, entry->square));
  const bool doubles = w->format == FS_LONG;
  made_slice *made = &w->made[plane_of(w, column, part) * OFFSETS + entry->offset];
  if (made->order == order) return (uint32_t)made->slice;
  const int first = column * FS_TILE + (doubles ? part * FS_TILE / FS_LONG_PLANES : 0);
  *made = (made_slice){(int32_t)w->listing->slice_count, order};
  for (int row = 2 * w->pair; row < 2 * w->pair + 2; row++)
    ((fs_slice *)w->listing->slices.data)[w->listing->slice_count++] = (fs_slice){
        (int16_t)entry->offset, (int16_t)(row * FS_TILE), (int16_t)first, (uint8_t)order, !doubles && part};
  return (uint32_t)made->slice;
}

/* A step for each offset with one of these squares. */
static void append(const writer *w, uint32_t squares, int column, int operator_part, int source_part) {
  const int plane = plane_of(w, column, source_part);
  for (const stencil_entry *entry = w->stencil; squares && entry < w->stencil + STENCIL; entry++)
    if (squares >> entry->square & 1)
      ((fs_step *)w->listing->steps.data)[w->listing->step_count++] =
          (fs_step){slices_for(w, entry, column, operator_part), (uint16_t)(8 * plane + entry->octant),
                    (uint16_t)entry->direction};
}

/* The squared offsets whose tiles in a column have the tier, and belong in a part of the program. */
static uint32_t squares_in(const writer *w, int part, int column, fs_tier tier) {
  if (part >= FS_LEADING) return w->squares[part - FS_LEADING][column][tier];
  const uint32_t both = w->squares[0][column][tier] & w->squares[1][column][tier];
  return part == FS_BOTH_ROWS ? both : w->squares[part - FS_ONE_ROW][column][tier] & ~both;
}

static void append_column(const writer *w, int part, int column) {
  const uint32_t split = squares_in(w, part, column, FS_HALVES);
  if (w->format == FS_LONG) {
    for (int plane = FS_LONG_PLANES - 1; part < FS_LEADING && plane >= 0; plane--)
      append(w, squares_in(w, part, column, FS_FULL), column, plane, plane);
  } else if (part >= FS_LEADING) {
    append(w, split, column, HIGH, HIGH);
  } else {
    append(w, split, column, HIGH, LOW);
    append(w, split, column, LOW, HIGH);
    append(w, squares_in(w, part, column, FS_HALF), column, HIGH, HIGH);
  }
}

/* Small terms come first. */
static fs_program write_program(const writer *w) {
  fs_program program = {{(int32_t)w->listing->step_count}};
  for (int part = 0; part < FS_PARTS; part++) {
    for (int column = w->tiling->side - 1; column >= 0; column--) append_column(w, part, column);
    program.start[part + 1] = (int32_t)w->listing->step_count;
  }
  return program;
}

static void index_tiers(writer *w) {
  const int side = w->tiling->side;
  memset(w->squares, 0, sizeof w->squares);
  for (int square = 4; square <= FS_MAX_OFFSET_SQUARE; square++) {
    const uint8_t *tiers = fs_tiers_at(w->tiling, w->grade, square);
    for (int row = 2 * w->pair; row < FS_MIN(2 * w->pair + 2, side); row++)
      for (int column = 0; column < side; column++)
        w->squares[row % 2][column][tiers[row * side + column]] |= 1U << square;
  }
}

static farsum_status make_room(fs_arena *arena, fs_buffer *buffer, size_t size, size_t count, size_t more) {
  return fs_extend(arena, buffer, (count + more) * size, count * size);
}

farsum_status fs_write_programs(const fs_operator_tiling *tiling, int format, fs_listing *listing,
                                fs_arena *arena, fs_buffer *scratch) {
  stencil_entry stencils[8][STENCIL];
  for (int octant = 0; octant < 8; octant++) list_stencil(octant, stencils[octant]);
  writer w = {.tiling = tiling, .listing = listing, .format = format};
  const int pairs = fs_row_pairs(tiling);
  const size_t places = (size_t)OFFSETS * (size_t)fs_planes(tiling, format);
  const size_t pair_steps = (size_t)2 * 8 * STENCIL * FS_LONG_PLANES * (size_t)tiling->side;
  listing->program_count = (size_t)8 * (size_t)(tiling->grades * pairs);
  listing->step_count = listing->slice_count = 0;
  FS_TRY(fs_reserve(arena, &listing->programs, listing->program_count * sizeof(fs_program)));
  FS_TRY(fs_reserve(arena, scratch, places * sizeof *w.made));
  w.made = scratch->data;

  fs_program *programs = listing->programs.data;
  for (w.pair = 0; w.pair < pairs; w.pair++) {
    memset(w.made, -1, places * sizeof *w.made);
    for (w.grade = 0; w.grade < tiling->grades; w.grade++) {
      FS_TRY(make_room(arena, &listing->steps, sizeof(fs_step), listing->step_count, pair_steps));
      FS_TRY(make_room(arena, &listing->slices, sizeof(fs_slice), listing->slice_count, 2 * places));
      index_tiers(&w);
      for (int octant = 0; octant < 8; octant++) {
        w.stencil = stencils[octant];
        programs[(w.grade * pairs + w.pair) * 8 + octant] = write_program(&w);
      }
    }
  }
  return FARSUM_OK;
}
