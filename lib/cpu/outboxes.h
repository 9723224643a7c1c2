/* A symmetric P2P computes a pair of leaves once, in the chunk of targets that holds the later one. Chunks
 * run side by side, so what they owe to leaves elsewhere waits in an outbox of their own. Those are delivered
 * in the order of the chunks, whatever the threads. */
#ifndef FS_CPU_OUTBOXES_H
#define FS_CPU_OUTBOXES_H

#include "base/chunks.h"
#include "sum/backend.h"

typedef struct {
  int32_t leaf, first_slot;
} fs_address;

/* It starts as all zeros. */
typedef struct {
  fs_chunks chunks;
  int32_t fullest;                          /* leaf whose pairs with later ones are shared */
  int64_t first_address[FS_MAX_CHUNKS + 1]; /* [chunk] */
  int64_t first_slot[FS_MAX_CHUNKS + 1];
  fs_address *address; /* a chunk's are in ascending order */
  void *results;       /* [vector][slot] */
  fs_hessian *hessians;
  fs_buffer marks, room;
} fs_outboxes;

/* Whether the later of two leaves takes their pairs for both. */
static inline bool fs_is_shared(const fs_outboxes *outboxes, fs_cell earlier) {
  return earlier.sources <= outboxes->fullest;
}

static inline bool fs_is_within(fs_cell cell, int64_t begin, int64_t end) {
  return cell.first_source >= begin && cell.first_source + cell.sources <= end;
}

static inline int32_t fs_slots_of(const fs_outboxes *outboxes) {
  return (int32_t)outboxes->first_slot[outboxes->chunks.count];
}

/* Of a shared leaf that is not within the chunk. */
static inline int32_t fs_first_slot_for(const fs_outboxes *outboxes, int64_t chunk, int32_t leaf) {
  const fs_address *low = outboxes->address + outboxes->first_address[chunk];
  for (int64_t left = outboxes->first_address[chunk + 1] - outboxes->first_address[chunk]; left > 1;) {
    const int64_t half = left / 2;
    low += low[half].leaf <= leaf ? half : 0, left -= half;
  }
  return low->first_slot;
}

/* Empty ones, for so many vectors of the results in `arrays`, whose tree has no masks. */
farsum_status fs_open_outboxes(fs_outboxes *outboxes, const fs_arrays *arrays, int vectors, fs_chunks chunks,
                               fs_context *context);

void fs_deliver_outboxes(const fs_outboxes *outboxes, const fs_arrays *arrays, int vectors, int threads);

#endif
