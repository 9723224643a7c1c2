/* An input's bytes, with gzip undone. */
#ifndef CLI_IO_STREAM_H
#define CLI_IO_STREAM_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

enum { HEAD_SIZE = 32 };

/* The first bytes of a stream, followed by zeros. */
typedef struct {
  char byte[HEAD_SIZE + 1];
  size_t size;
} stream_head;

/* "-" is standard input. The head is read again by whoever reads the stream. Says why it fails. */
FILE *stream_open(const char *path, stream_head *head);

/* What messages call it. */
const char *input_name(const char *path);

/* A stream of what `read` unpacks from `source`. It closes `source`, also if it fails. */
FILE *stream_unpacking(void *source, ssize_t (*read)(void *, char *, size_t), int (*close)(void *));

/* For such a `read` to return when the data is at fault. */
ssize_t stream_damaged(void);

/* Why a stream has an error. */
const char *stream_failure(void);

/* These say why they fail. */
bool stream_read(FILE *file, const char *path, void *bytes, size_t size);
/* Memory follows the bytes that arrive, and not `most`. The caller frees the result. */
unsigned char *stream_read_up_to(FILE *file, const char *path, size_t most, size_t *size);
/* Reads to the end, where a checksum stands. */
bool stream_drain(FILE *file, const char *path);

#endif
