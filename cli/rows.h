/* A growing array with four numbers a particle: x, y, z, q going in, potential and gradient coming out. */
#ifndef CLI_ROWS_H
#define CLI_ROWS_H

#include "frames.h"
#include "snapshot.h"
#include <stdbool.h>
#include <stdint.h>

enum { CHARGE = 3, ROW_WIDTH = 4 };

typedef struct {
  double (*row)[ROW_WIDTH];
  int64_t count, capacity;
  double *length;        /* each particle's softening, NaN where the input lacks it; or null */
  double (*velocity)[3]; /* or null */
  uint64_t *id;          /* a signed one in two's complement; or null */
  double length_unit;    /* in cm; 0 if the input does not say */
  const char *scaling; /* whether that unit is comoving or over h, in words; null if the input does not say */
  bool is_bare;        /* the input is numbers without names */
  snapshot labels;
  frame_list frames;
} rows;

/* Keeps the rows that remain; new ones are not initialised. */
bool rows_resize(rows *all, int64_t count);
/* Adds those of the optional arrays that are wanted and missing, filled with zeros. */
bool rows_carry(rows *all, bool lengths, bool velocities, bool ids);
bool rows_append(rows *all, const double row[ROW_WIDTH]);
bool rows_add_frame(rows *all, const frame *added);
/* A frame's rows where they lie, as an input of that one frame. Not to be resized or freed. */
rows rows_of_frame(const rows *all, int64_t index);
/* Drops the other frames. */
void rows_keep_frame(rows *all, int64_t index);
void rows_free(rows *all);

#endif
