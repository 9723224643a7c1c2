/* Writes out, for each grade, row of tiles and target octant, the steps that the M2L kernel takes. */
#include <string.h>

#include "math/harmonics.h"
#include "tiles.h"
#include "tree/tree.h"

enum { OFFSETS = 343, STENCIL = 189, READ_AHEAD = 2 };

typedef struct {
  int offset, square, direction, octant;
} stencil_entry;

/* The slice last made for a place in the present row of tiles. Grades share it while they keep the same. */
typedef struct {
  int32_t slice, order;
} made_slice;

typedef struct {
  const fs_tiling *tiling;
  fs_listing *listing;
  int planes_per_tile, grade, row;
  const stencil_entry *stencil;
  made_slice *made; /* [offset][plane] */
  uint32_t squares[(FARSUM_MAX_ORDER + 1) * (FARSUM_MAX_ORDER + 1) / FS_TILE]
                  [FS_TIERS]; /* [column]: bits of the squared offsets at a tier */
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

static uint32_t slice_for(const writer *w, const stencil_entry *entry, int column, int part) {
  const int top = fs_term_degree((FS_MAX(w->row, column) + 1) * FS_TILE - 1);
  const int order = FS_MIN(top, fs_kept_order(w->tiling, w->grade, entry->square));
  const bool doubles = w->planes_per_tile == FS_LONG_PLANES;
  made_slice *made = &w->made[(entry->offset * w->tiling->side + column) * w->planes_per_tile + part];
  if (made->order != order) {
    const int first = column * FS_TILE + (doubles ? part * FS_TILE / FS_LONG_PLANES : 0);
    *made = (made_slice){(int32_t)w->listing->slice_count++, order};
    ((fs_slice *)w->listing->slices.data)[made->slice] =
        (fs_slice){(int16_t)entry->offset, (int16_t)(w->row * FS_TILE), (int16_t)first, (uint8_t)order,
                   !doubles && part};
  }
  return (uint32_t)made->slice;
}

/* A step for each offset whose tile in this column has the tier. */
static void append(const writer *w, int column, fs_tier tier, int operator_part, int source_part) {
  const int plane = column * w->planes_per_tile + source_part;
  const uint32_t squares = w->squares[column][tier];
  for (const stencil_entry *entry = w->stencil; squares && entry < w->stencil + STENCIL; entry++) {
    if (!(squares >> entry->square & 1)) continue;
    ((fs_step *)w->listing->steps.data)[w->listing->step_count++] =
        (fs_step){slice_for(w, entry, column, operator_part), (uint16_t)(8 * plane + entry->octant),
                  (uint16_t)entry->direction};
    w->listing->planes = FS_MAX(w->listing->planes, (column + 1) * w->planes_per_tile);
  }
}

/* Small terms come first. */
static fs_program write_program(const writer *w, int format) {
  enum { HIGH, LOW };
  fs_program program = {.first = (int32_t)w->listing->step_count};
  for (int column = w->tiling->side - 1; column >= 0; column--) {
    for (int part = FS_LONG_PLANES - 1; format == FS_LONG && part >= 0; part--)
      append(w, column, FS_FULL, part, part);
    if (format == FS_LONG) continue;
    append(w, column, FS_SPLIT, HIGH, LOW);
    append(w, column, FS_SPLIT, LOW, HIGH);
    append(w, column, FS_HALF, HIGH, HIGH);
  }
  program.leading = (int32_t)w->listing->step_count;
  for (int column = w->tiling->side - 1; format == FS_SHORT && column >= 0; column--)
    append(w, column, FS_SPLIT, HIGH, HIGH);
  program.end = (int32_t)w->listing->step_count;
  return program;
}

static void index_tiers(writer *w) {
  memset(w->squares, 0, sizeof w->squares);
  for (int square = 4; square <= FS_MAX_OFFSET_SQUARE; square++)
    for (int column = 0; column < w->tiling->side; column++)
      w->squares[column][fs_tiers_at(w->tiling, w->grade, square)[w->row * w->tiling->side + column]] |=
          1U << square;
}

static farsum_status make_room(fs_arena *arena, fs_buffer *buffer, size_t size, size_t count, size_t more) {
  return fs_extend(arena, buffer, (count + more) * size, count * size);
}

farsum_status fs_write_programs(const fs_tiling *tiling, int format, fs_listing *listing, fs_arena *arena,
                                fs_buffer *scratch) {
  stencil_entry stencils[8][STENCIL];
  for (int octant = 0; octant < 8; octant++) list_stencil(octant, stencils[octant]);
  writer w = {.tiling = tiling,
              .listing = listing,
              .planes_per_tile = format == FS_LONG ? FS_LONG_PLANES : FS_SHORT_PLANES};
  const size_t row_slices = (size_t)OFFSETS * (size_t)(tiling->side * w.planes_per_tile);
  const size_t row_steps = (size_t)8 * STENCIL * FS_LONG_PLANES * (size_t)tiling->side + READ_AHEAD;
  listing->program_count = (size_t)8 * (size_t)(tiling->grades * tiling->side);
  listing->step_count = listing->slice_count = 0;
  listing->planes = 0;
  FS_TRY(fs_reserve(arena, &listing->programs, listing->program_count * sizeof(fs_program)));
  FS_TRY(fs_reserve(arena, scratch, row_slices * sizeof *w.made));
  w.made = scratch->data;

  fs_program *programs = listing->programs.data;
  for (w.row = 0; w.row < tiling->side; w.row++) {
    memset(w.made, -1, row_slices * sizeof *w.made);
    for (w.grade = 0; w.grade < tiling->grades; w.grade++) {
      FS_TRY(make_room(arena, &listing->steps, sizeof(fs_step), listing->step_count, row_steps));
      FS_TRY(make_room(arena, &listing->slices, sizeof(fs_slice), listing->slice_count, row_slices));
      index_tiers(&w);
      for (int octant = 0; octant < 8; octant++) {
        w.stencil = stencils[octant];
        programs[(w.grade * tiling->side + w.row) * 8 + octant] = write_program(&w, format);
      }
    }
  }
  memset((fs_step *)listing->steps.data + listing->step_count, 0, READ_AHEAD * sizeof(fs_step));
  listing->step_count += READ_AHEAD;
  return FARSUM_OK;
}
