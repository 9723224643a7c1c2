/* All of a plan's memory is in buffers that only grow, so a steady step allocates nothing. An arena remembers
 * its buffers and frees them together, so no error path has anything to clean up. */
#ifndef FS_ARENA_H
#define FS_ARENA_H

#include "base/error.h"
FS_BEGIN_C

enum { FS_ALIGNMENT = 256 }; /* of every buffer; as many bytes past its end may be read */

/* Starts as all zeros, and must not move once it has been reserved. */
typedef struct fs_buffer {
  void *data;
  size_t capacity;
  struct fs_buffer *next;
  bool listed;
} fs_buffer;

typedef struct {
  const char *name;                /* for messages: "host", "device" */
  void *(*allocate)(size_t bytes); /* null on failure */
  void (*release)(void *data);
  const char *(*copy)(void *to, const void *from, size_t bytes); /* null, or why it failed */
} fs_allocator;

typedef struct {
  const fs_allocator *allocator;
  fs_error *error;
  fs_buffer *buffers;
  size_t bytes;
  int64_t allocations;
} fs_arena;

fs_arena fs_host_arena(fs_error *error);

/* Host memory for what holds an arena, and so cannot be in one. Null on failure; free() releases it. */
void *fs_allocate_zeros(size_t bytes);

/* Makes room for `bytes`. Growing loses the contents. */
farsum_status fs_reserve(fs_arena *arena, fs_buffer *buffer, size_t bytes);

/* The same, but the first `kept` bytes survive, even a failure. */
farsum_status fs_extend(fs_arena *arena, fs_buffer *buffer, size_t bytes, size_t kept);

/* Frees every buffer. They and the arena can be used again. */
void fs_arena_clear(fs_arena *arena);

/* Lays several arrays out in one buffer: take them once from a null base to learn the size, then again. */
typedef struct {
  char *base;
  size_t used;
} fs_layout;

static inline void *fs_take(fs_layout *layout, size_t bytes) {
  void *start = layout->base ? layout->base + layout->used : NULL;
  layout->used += (bytes + FS_ALIGNMENT - 1) / FS_ALIGNMENT * FS_ALIGNMENT;
  return start;
}

FS_END_C
#endif
