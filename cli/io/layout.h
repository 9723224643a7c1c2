/* How a text table is laid out, worked out from its first row of numbers and the lines above it. */
#ifndef CLI_IO_LAYOUT_H
#define CLI_IO_LAYOUT_H

#include "io/columns.h"

/* What stands above the first row. A line's number is 0 if there is none. */
typedef struct {
  text_line header; /* the last line that names x, y and z; a comment only if no other does */
  text_line last;   /* the last line that is not a comment */
} preamble;

typedef struct {
  const char *separators;
  columns columns;
  int count, filled; /* of the first row's fields */
  long long first_line;
} table_layout;

bool is_comment(const text_line *line);

int count_numbers(const fields *row);

/* Splits the line by the separator that yields the most numbers, and returns that. */
const char *split_best(const text_line *line, fields *row);

/* True if the line is a title, header or comment, which `above` then remembers; false at the first row. */
bool preamble_takes(preamble *above, const text_line *line);

bool find_layout(const preamble *above, const text_line *first, const read_request *request,
                 table_layout *layout);

#endif
