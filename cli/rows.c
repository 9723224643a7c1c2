#include "rows.h"

#include "console.h"
#include <farsum.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool rows_resize(rows *all, int64_t count) {
  if (count > FARSUM_MAX_COUNT) return FAIL("more than %d particles", FARSUM_MAX_COUNT);
  if (!all->row || count > all->capacity) {
    int64_t capacity = count + all->capacity / 2 + 1;
    bool addressable = (uint64_t)capacity <= SIZE_MAX / sizeof *all->row;
    void *grown = addressable ? realloc(all->row, (size_t)capacity * sizeof *all->row) : NULL;
    if (!grown) return FAIL("out of memory for %" PRId64 " particles", count);
    all->row = grown;
    all->capacity = capacity;
  }
  all->count = count;
  return true;
}

bool rows_append(rows *all, const double row[ROW_WIDTH]) {
  if (!rows_resize(all, all->count + 1)) return false;
  memcpy(all->row[all->count - 1], row, sizeof *all->row);
  return true;
}

bool rows_add_frame(rows *all, const frame *added) {
  frame_list *frames = &all->frames;
  if (frames->count == frames->capacity) {
    int64_t capacity = 2 * frames->capacity + 1;
    frame *grown = realloc(frames->frame, (size_t)capacity * sizeof *grown);
    if (!grown) return FAIL("out of memory for %" PRId64 " frames", capacity);
    frames->frame = grown;
    frames->capacity = capacity;
  }
  frames->frame[frames->count++] = *added;
  return true;
}

rows rows_of_frame(const rows *all, int64_t index) {
  frame *chosen = &all->frames.frame[index];
  return (rows){.row = all->row + chosen->first,
                .count = chosen->count,
                .length = all->length ? all->length + chosen->first : NULL,
                .frames = {.frame = chosen, .count = 1, .species = all->frames.species}};
}

void rows_keep_frame(rows *all, int64_t index) {
  frame *kept = all->frames.frame;
  *kept = all->frames.frame[index];
  memmove(all->row, all->row + kept->first, (size_t)kept->count * sizeof *all->row);
  kept->first = 0;
  all->count = kept->count;
  all->frames.count = 1;
}

void rows_free(rows *all) {
  free(all->frames.frame);
  free(all->frames.species);
  free(all->row);
  free(all->length);
  free(all->labels.id);
  *all = (rows){0};
}
