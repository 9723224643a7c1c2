/* Columns of numbers where they lie in a file's bytes. */
#ifndef CLI_IO_BINARY_H
#define CLI_IO_BINARY_H

#include "io/collector.h"

#define IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef struct {
  char kind; /* as in NumPy: f, i, u and b are numbers, S and U text */
  int size;  /* in bytes */
  bool swapped;
} item_type;

typedef struct {
  const unsigned char *first; /* null if there is no such column */
  size_t stride;
  item_type type;
} view;

bool is_number(item_type type);

double read_real(const unsigned char *bytes, item_type type);

/* Three columns that lie side by side. */
void view_vector(view axes[3], const unsigned char *first, size_t stride, item_type type);

/* Collects `count` particles from a view for each role. Says why it fails. */
bool collect_views(collector *self, const view views[ROLES], int64_t count);

#endif
