/* How a text table is laid out, worked out from its first row of numbers and the lines above it. */
#ifndef CLI_IO_LAYOUT_H
#define CLI_IO_LAYOUT_H

#include "io/collector.h"

/* What stands above the first row. A line's number is 0 if there is none. */
typedef struct {
  text_line header; /* the last line that names x, y and z; a comment only if no other does */
  text_line units;  /* the line just under it */
  text_line last;   /* the last line that is not a comment */
  text_line remark; /* the last comment; one that reads like a header is preferred */
  long long legend; /* a line such as "column 1: mass" */
} preamble;

typedef struct {
  const char *separators;
  int count, filled; /* of the first row's fields */
  long long first_line;
  bool has_index; /* the first line is pandas' labels: that of the index, and 0, 1, 2, ... */
} table_layout;

bool is_comment(const text_line *line);

/* Nothing but separators. */
bool is_empty(const text_line *line);

int count_numbers(const fields *row);

/* Splits the line by the separator that yields the most numbers, and returns that. */
const char *split_best(const text_line *line, fields *row);

/* Splits a header, and tells whether it has a name for each field of the row. It may start with a label. */
bool split_header(const text_line *header, const char *separators, const fields *row, fields *names);

/* True if the line is a title, header or comment, which `above` then remembers; false at the first row. */
bool preamble_takes(preamble *above, const text_line *line);

/* Also chooses the collector's columns. Says why it fails. */
bool find_layout(const preamble *above, const text_line *first, collector *all, table_layout *layout);

/* Whether the line is the header once more. Says why it fails, if it names the columns in another way. */
bool check_later_header(const preamble *above, const text_line *line, const table_layout *layout,
                        bool *repeats);

/* Whether a row is 0, 1, 2, ...: what pandas writes above columns that have no names. */
bool counts_from_zero(const fields *row, int first);

#endif
