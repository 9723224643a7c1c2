/* Which columns of a table hold x, y, z and the charge. */
#ifndef CLI_IO_COLUMNS_H
#define CLI_IO_COLUMNS_H

#include "io/fields.h"
#include "io/formats.h"

enum { COLUMN_MISSING = -1, COLUMN_REPEATED = -2 };

typedef struct {
  int index[ROW_WIDTH]; /* from 0, or one of the two above */
} columns;

/* "x", "y", "z" or "charge or mass". */
const char *quantity_name(int quantity);

/* "i", "j" or "scale". */
const char *pair_column_name(int column);

/* The quantity that a column's name stands for, or COLUMN_MISSING. */
int quantity_named(const char *name);

columns columns_named(const fields *names);

/* The first of the `needed` quantities that has no single column; `needed` if all have. */
int columns_first_fault(const columns *found, int needed);

/* For a table of `width` columns with no header: those that the request lists, or else the usual order.
 * `place` starts the messages. */
bool columns_requested(const read_request *request, long long width, const char *place, columns *result);

#endif
