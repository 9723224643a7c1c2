/* The systems that an input holds, each summed on its own. */
#ifndef CLI_FRAMES_H
#define CLI_FRAMES_H

#include "cell.h"
#include <stddef.h>
#include <stdint.h>

typedef struct {
  int64_t first, count; /* its rows */
  cell cell;
  const char *species_property; /* what its species are, in the words of XYZ's Properties; null without any */
  size_t first_species;         /* an offset into the list's */
} frame;

typedef struct {
  frame *frame;
  int64_t count, capacity;
  char *species; /* a string for each row that has one, end to end; or null */
} frame_list;

#endif
