/* A text file, line by line in constant memory. Lines end in LF, CRLF or CR. A byte-order mark selects UTF-16
 * or UTF-32; other text is taken as it is, since all that matters in it is ASCII. */
#ifndef CLI_IO_LINES_H
#define CLI_IO_LINES_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

enum { LINE_SIZE = 1 << 15 };

typedef struct {
  const char *path;
  long long number; /* from 1 */
  char text[LINE_SIZE];
} text_line;

/* Like FAIL, with the file and line in front. */
#define FAIL_AT(line, ...) (line_message(line, __VA_ARGS__), false)
__attribute__((format(printf, 2, 3))) void line_message(const text_line *line, const char *format, ...);

/* "FILE:LINE", to start a message. */
typedef struct {
  char text[PATH_MAX + 32];
} line_place;
line_place place_of(const text_line *line);

typedef bool line_visitor(const text_line *line, void *state);

/* Calls `visit` on each line until it returns false. */
bool for_each_line(FILE *file, const char *path, line_visitor *visit, void *state);

#endif
