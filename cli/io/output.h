/* Writes a file whole or not at all. "-" is standard output; devices and pipes are written in place. */
#ifndef CLI_IO_OUTPUT_H
#define CLI_IO_OUTPUT_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* Need not report the stream's errors, which output_write checks. */
typedef bool output_writer(FILE *file, const void *content);

/* Whether the path can be written, without touching it. */
bool output_check(const char *path);
bool output_write(const char *path, output_writer *write, const void *content);

/* Under any of its names. */
bool is_standard_output(const char *path);

/* Fails if both paths name one regular file. Either may be null. */
bool output_spares(const char *output, const char *input);

/* The path of `name` as seen from the folder that holds `path`. `result` may be `path`. */
bool path_beside(const char *path, const char *name, char result[PATH_MAX]);

#endif
