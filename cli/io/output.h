/* Writes a file whole or not at all. "-" is standard output; devices and pipes are written in place. */
#ifndef CLI_IO_OUTPUT_H
#define CLI_IO_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

/* Need not report the stream's errors, which output_write checks. */
typedef bool output_writer(FILE *file, const void *content);

/* Whether the path can be written, without touching it. */
bool output_check(const char *path);
bool output_write(const char *path, output_writer *write, const void *content);

/* Whether both paths name one regular file. Either may be null. */
bool same_regular_file(const char *a, const char *b);

#endif
