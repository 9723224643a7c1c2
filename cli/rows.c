#include "rows.h"

#include "console.h"
#include <farsum.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An array that cannot grow is freed. */
static void *regrow(void *array, int64_t capacity, size_t size, bool *ok) {
  void *grown = (uint64_t)capacity <= SIZE_MAX / size ? realloc(array, (size_t)capacity * size) : NULL;
  if (!grown) free(array), *ok = false;
  return grown;
}

bool rows_resize(rows *all, int64_t count) {
  if (count > FARSUM_MAX_COUNT) return FAIL("more than %d particles", FARSUM_MAX_COUNT);
  if (!all->row || count > all->capacity) {
    int64_t capacity = all->capacity = count + all->capacity / 2 + 1;
    bool ok = true;
    all->row = regrow(all->row, capacity, sizeof *all->row, &ok);
    if (all->length) all->length = regrow(all->length, capacity, sizeof *all->length, &ok);
    if (all->velocity) all->velocity = regrow(all->velocity, capacity, sizeof *all->velocity, &ok);
    if (all->id) all->id = regrow(all->id, capacity, sizeof *all->id, &ok);
    if (!ok) return FAIL("out of memory for %" PRId64 " particles", count);
  }
  all->count = count;
  return true;
}

bool rows_carry(rows *all, bool lengths, bool velocities, bool ids) {
  size_t capacity = (size_t)all->capacity + 1;
  if (lengths && !all->length) all->length = calloc(capacity, sizeof *all->length);
  if (velocities && !all->velocity) all->velocity = calloc(capacity, sizeof *all->velocity);
  if (ids && !all->id) all->id = calloc(capacity, sizeof *all->id);
  return ((!lengths || all->length) && (!velocities || all->velocity) && (!ids || all->id)) ||
         FAIL("out of memory");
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

static void move_to_front(void *array, size_t size, const frame *kept) {
  if (array) memmove(array, (char *)array + (size_t)kept->first * size, (size_t)kept->count * size);
}

void rows_keep_frame(rows *all, int64_t index) {
  frame *kept = all->frames.frame;
  *kept = all->frames.frame[index];
  move_to_front(all->row, sizeof *all->row, kept);
  move_to_front(all->length, sizeof *all->length, kept);
  move_to_front(all->velocity, sizeof *all->velocity, kept);
  move_to_front(all->id, sizeof *all->id, kept);
  kept->first = 0;
  all->count = kept->count;
  all->frames.count = 1;
}

void rows_free(rows *all) {
  free(all->frames.frame);
  free(all->frames.species);
  free(all->row);
  free(all->length);
  free(all->velocity);
  free(all->id);
  for (int type = 0; type < MOST_TYPES; type++) free(all->labels.type[type].origin);
  *all = (rows){0};
}
