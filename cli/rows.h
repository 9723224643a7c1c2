/* A growing array with four numbers a particle: x, y, z, q going in, potential and gradient coming out. */
#ifndef CLI_ROWS_H
#define CLI_ROWS_H

#include <stdbool.h>
#include <stdint.h>

enum { CHARGE = 3, ROW_WIDTH = 4 };

typedef struct {
  double (*row)[ROW_WIDTH];
  int64_t count, capacity;
} rows;

/* Keeps the rows that remain; new ones are not initialised. */
bool rows_resize(rows *all, int64_t count);
bool rows_append(rows *all, const double row[ROW_WIDTH]);
void rows_free(rows *all);

#endif
