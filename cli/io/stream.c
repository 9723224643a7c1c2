#define _GNU_SOURCE /* for fopencookie */
#include "io/stream.h"

#include "console.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef HAVE_ZLIB
#define HAVE_ZLIB 0
#endif

enum { CHUNK_SIZE = 1 << 16 };

static bool is_damaged;

ssize_t stream_damaged(void) {
  is_damaged = true;
  return -1;
}

const char *stream_failure(void) {
  return is_damaged ? "the compressed data is damaged or cut short; copy the file again" : strerror(errno);
}

FILE *stream_unpacking(void *source, ssize_t (*read)(void *, char *, size_t), int (*close)(void *)) {
  FILE *file =
      source ? fopencookie(source, "rb", (cookie_io_functions_t){.read = read, .close = close}) : NULL;
  if (source && !file) close(source);
  return file;
}

#if HAVE_ZLIB
#include <zlib.h>

static ssize_t read_gzip(void *source, char *bytes, size_t size) {
  int count = gzread(source, bytes, size < CHUNK_SIZE ? (unsigned)size : CHUNK_SIZE), status;
  gzerror(source, &status);
  return count > 0 || status == Z_OK ? count : status == Z_ERRNO ? -1 : stream_damaged();
}

static int close_gzip(void *source) { return gzclose(source); }

/* zlib passes other data through. */
static FILE *open_descriptor(int number) {
  return stream_unpacking(gzdopen(number, "rb"), read_gzip, close_gzip);
}
#else
static FILE *open_descriptor(int number) { return fdopen(number, "rb"); }
#endif

static bool is_sound(FILE *file, const char *path) {
  return !ferror(file) || FAIL("%s: %s", path, stream_failure());
}

static bool peek(FILE *file, const char *path, stream_head *head) {
  *head = (stream_head){0};
  head->size = fread(head->byte, 1, HEAD_SIZE, file);
  if (!is_sound(file, path)) return false;
  for (size_t i = head->size; i-- > 0;)
    if (ungetc((unsigned char)head->byte[i], file) == EOF) return FAIL("out of memory");
  if (!HAVE_ZLIB && memcmp(head->byte, "\x1F\x8B", 2) == 0) return FAIL_WITHOUT(path, "zlib", "zlib1g-dev");
  return head->size || FAIL("%s: the file is empty", path);
}

FILE *stream_open(const char *path, stream_head *head) {
  int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);
  FILE *file = descriptor < 0 ? NULL : open_descriptor(descriptor);
  if (!file) console_message("%s: %s", path, strerror(errno));
  if (!file || peek(file, input_name(path), head)) return file;
  fclose(file);
  return NULL;
}

const char *input_name(const char *path) { return strcmp(path, "-") == 0 ? "standard input" : path; }

bool stream_read(FILE *file, const char *path, void *bytes, size_t size) {
  return fread(bytes, 1, size, file) == size ||
         (is_sound(file, path) && FAIL("%s: the file is cut short; save or copy it again", path));
}

unsigned char *stream_read_up_to(FILE *file, const char *path, size_t most, size_t *size) {
  unsigned char *bytes = NULL;
  size_t room = *size = 0;
  do {
    room = most - room > room + CHUNK_SIZE ? 2 * room + CHUNK_SIZE : most;
    unsigned char *grown = realloc(bytes, room + 1);
    if (!grown) {
      free(bytes);
      console_message("%s: out of memory", path);
      return NULL;
    }
    bytes = grown;
    *size += fread(bytes + *size, 1, room - *size, file);
  } while (*size == room && room < most);
  if (is_sound(file, path)) return bytes;
  free(bytes);
  return NULL;
}

bool stream_drain(FILE *file, const char *path) {
  char chunk[CHUNK_SIZE];
  while (fread(chunk, 1, sizeof chunk, file)) continue;
  return is_sound(file, path);
}
