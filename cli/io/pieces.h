/* The files of a snapshot that is split: snap.0, snap.1, ..., with or without an extension. */
#ifndef CLI_IO_PIECES_H
#define CLI_IO_PIECES_H

#include "io/formats.h"

/* Where the number stands in the name of one of `files` pieces; null if it is none. */
const char *piece_number(const char *path, double files);

/* The name of another piece; the same name if `number` is null. */
void piece_path(const char *path, const char *number, long long piece, char result[PATH_MAX]);

/* These say why they fail. */
bool is_no_output(const char *path, const read_request *request);
bool piece_is_readable(const char *path, const read_request *request);

#endif
