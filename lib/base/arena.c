#define _GNU_SOURCE /* madvise, also before glibc 2.19 */
#include "base/arena.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void *host_allocate(size_t bytes) {
  const size_t huge_page = (size_t)2 << 20;
  const bool large = bytes >= 2 * huge_page;
  void *data = NULL;
  if (posix_memalign(&data, large ? huge_page : FS_ALIGNMENT, bytes)) return NULL;
#ifdef MADV_HUGEPAGE /* a hint: first touch and random access are several times faster in huge pages */
  if (large) (void)madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return data;
}

void *fs_allocate_zeros(size_t bytes) {
  void *data = host_allocate(bytes);
  return data ? memset(data, 0, bytes) : NULL;
}

static const char *host_copy(void *to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
  return NULL;
}

fs_arena fs_host_arena(fs_error *error) {
  static const fs_allocator host = {"host", host_allocate, free, host_copy};
  return (fs_arena){.allocator = &host, .error = error};
}

static void release(fs_arena *arena, fs_buffer *buffer) {
  if (buffer->data) arena->allocator->release(buffer->data);
  arena->bytes -= buffer->capacity;
  buffer->data = NULL;
  buffer->capacity = 0;
}

farsum_status fs_extend(fs_arena *arena, fs_buffer *buffer, size_t bytes, size_t kept) {
  if (buffer->data && bytes <= buffer->capacity) return FARSUM_OK;
  if (!buffer->listed) {
    buffer->next = arena->buffers;
    buffer->listed = true;
    arena->buffers = buffer;
  }
  if (!kept) release(arena, buffer);

  /* Headroom absorbs a tree's changes from step to step; those of a small tree are relatively larger. */
  const size_t headroom = kept ? bytes / 2 : bytes / 32 + FS_MIN(bytes / 4, (size_t)4 << 20);
  const size_t capacity = bytes + headroom;
  void *data = arena->allocator->allocate(capacity + FS_ALIGNMENT);
  if (!data)
    return fs_fail(arena->error, FARSUM_ERROR_OUT_OF_MEMORY, "out of %s memory: %zu bytes wanted, %zu held",
                   arena->allocator->name, capacity, arena->bytes);
  const char *failure = kept ? arena->allocator->copy(data, buffer->data, kept) : NULL;
  if (failure) {
    arena->allocator->release(data);
    return fs_fail(arena->error, FARSUM_ERROR_DEVICE, "%s, in a copy of %s memory", failure,
                   arena->allocator->name);
  }
  release(arena, buffer);
  buffer->data = data;
  buffer->capacity = capacity;
  arena->bytes += capacity;
  arena->allocations++;
  return FARSUM_OK;
}

farsum_status fs_reserve(fs_arena *arena, fs_buffer *buffer, size_t bytes) {
  return fs_extend(arena, buffer, bytes, 0);
}

void fs_arena_clear(fs_arena *arena) {
  /* Newest first: a buffer may itself live in an older one. */
  for (fs_buffer *buffer = arena->buffers; buffer; buffer = buffer->next) {
    release(arena, buffer);
    buffer->listed = false;
  }
  arena->buffers = NULL;
}
