#include "cpu/outboxes.h"

#include <string.h>

/* Every chunk around a leaf holds a copy of its results, so a leaf that is large beside a chunk is not
 * shared. */
enum { ALWAYS_SHARED = 4096, SHARED_IN_A_CHUNK = 8 };

typedef struct {
  fs_outboxes *outboxes;
  const fs_arrays *arrays;
  int vectors;
  uint64_t *marks; /* [chunk][word]: a bit for each leaf that it owes to */
  int64_t words;
} opening;

static size_t result_bytes(const fs_arrays *arrays) {
  return arrays->single_results ? sizeof(fs_result_float) : sizeof(fs_result_double);
}

static void mark_leaves(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const opening *job = context;
  const fs_tree *tree = &job->arrays->tree;
  const int64_t grain = job->outboxes->chunks.grain;
  for (int32_t leaf = (int32_t)begin; leaf < end; leaf++) {
    if (tree->p2p.offset[leaf] == tree->p2p.offset[leaf + 1]) continue;
    const fs_cell own = fs_acting(tree, leaf);
    for (int64_t chunk = own.first_target / grain; chunk * grain < own.first_target + own.targets; chunk++)
      for (int64_t entry = tree->p2p.offset[leaf]; entry < tree->p2p.offset[leaf + 1]; entry++) {
        const int32_t cell = tree->p2p.source[entry];
        const fs_cell other = fs_acting(tree, cell);
        uint64_t *word = &job->marks[chunk * job->words + cell / 64], bit = (uint64_t)1 << cell % 64;
        const bool elsewhere = !fs_is_within(other, chunk * grain, (chunk + 1) * grain),
                   unmarked = !(__atomic_load_n(word, __ATOMIC_RELAXED) & bit);
        if ((cell < leaf) & elsewhere & unmarked && fs_is_leaf(tree, cell) &&
            fs_is_shared(job->outboxes, other))
          __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
      }
  }
}

/* Counts a chunk's addresses and slots or, once there is room for them, fills them in. */
static void address_chunk(void *context, int64_t chunk, int64_t end, int worker) {
  (void)end, (void)worker;
  const opening *job = context;
  fs_outboxes *outboxes = job->outboxes;
  const int64_t first = outboxes->address ? outboxes->first_slot[chunk] : 0;
  int64_t addresses = 0, slots = 0;
  for (int64_t word = 0; word < job->words; word++)
    for (uint64_t left = job->marks[chunk * job->words + word]; left; left &= left - 1, addresses++) {
      const int32_t leaf = (int32_t)(64 * word + __builtin_ctzll(left));
      if (outboxes->address)
        outboxes->address[outboxes->first_address[chunk] + addresses] =
            (fs_address){leaf, (int32_t)(first + slots)};
      slots += fs_acting(&job->arrays->tree, leaf).sources;
    }
  if (!outboxes->address) {
    outboxes->first_address[chunk] = addresses, outboxes->first_slot[chunk] = slots;
    return;
  }
  const size_t each = result_bytes(job->arrays);
  for (int64_t vector = 0; vector < job->vectors; vector++)
    memset((char *)outboxes->results + (vector * fs_slots_of(outboxes) + first) * each, 0, slots * each);
  if (outboxes->hessians) memset(outboxes->hessians + first, 0, slots * sizeof(fs_hessian));
}

static size_t lay_out(const opening *job, void *base) {
  fs_outboxes *outboxes = job->outboxes;
  const size_t slots = fs_slots_of(outboxes);
  fs_layout layout = {base, 0};
  outboxes->address =
      fs_take(&layout, (outboxes->first_address[outboxes->chunks.count] + 1) * sizeof(fs_address));
  outboxes->results = fs_take(&layout, job->vectors * slots * result_bytes(job->arrays));
  outboxes->hessians = job->arrays->hessians ? fs_take(&layout, slots * sizeof(fs_hessian)) : NULL;
  return layout.used;
}

farsum_status fs_open_outboxes(fs_outboxes *outboxes, const fs_arrays *arrays, int vectors, fs_chunks chunks,
                               fs_context *context) {
  const int64_t cells = 8 * (int64_t)arrays->tree.groups;
  opening job = {outboxes, arrays, vectors, NULL, fs_ceil_div(cells, 64)};
  const size_t bytes = chunks.count * job.words * sizeof *job.marks;
  FS_TRY(fs_reserve(&context->host, &outboxes->marks, bytes));
  job.marks = outboxes->marks.data, outboxes->chunks = chunks, outboxes->address = NULL;
  for (outboxes->fullest = (int32_t)FS_MAX(ALWAYS_SHARED, chunks.grain / SHARED_IN_A_CHUNK);;
       outboxes->fullest /= 8) {
    memset(job.marks, 0, bytes);
    fs_parallel_for(context->threads, cells, FS_CELL_GRAIN, mark_leaves, &job);
    fs_parallel_for(context->threads, chunks.count, 1, address_chunk, &job);
    outboxes->first_address[chunks.count] = fs_scan_chunks(chunks, outboxes->first_address);
    outboxes->first_slot[chunks.count] = fs_scan_chunks(chunks, outboxes->first_slot);
    if (outboxes->first_slot[chunks.count] <= INT32_MAX) break;
  }
  FS_TRY(fs_reserve(&context->host, &outboxes->room, lay_out(&job, NULL)));
  (void)lay_out(&job, outboxes->room.data);
  fs_parallel_for(context->threads, chunks.count, 1, address_chunk, &job);
  return FARSUM_OK;
}

typedef struct {
  const fs_outboxes *outboxes;
  const fs_arrays *arrays;
  int vectors;
} delivery;

static void add_floats(float *to, const float *from, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) to[i] += from[i];
}

static void add_doubles(double *to, const double *from, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) to[i] += from[i];
}

/* To the leaves that start in a range of the targets. */
static void deliver(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const delivery *job = context;
  const fs_outboxes *outboxes = job->outboxes;
  const fs_arrays *arrays = job->arrays;
  const size_t each = result_bytes(arrays);
  const fs_address *last = outboxes->address + outboxes->first_address[outboxes->chunks.count];
  for (const fs_address *address = outboxes->address; address < last; address++) {
    const fs_cell leaf = fs_acting(&arrays->tree, address->leaf);
    if (leaf.first_target < begin || leaf.first_target >= end) continue;
    for (int64_t vector = 0; vector < job->vectors; vector++) {
      void *to = (char *)arrays->results + (vector * arrays->tree.targets + leaf.first_target) * each;
      const void *from =
          (char *)outboxes->results + (vector * fs_slots_of(outboxes) + address->first_slot) * each;
      if (arrays->single_results)
        add_floats(to, from, 4 * (int64_t)leaf.targets);
      else
        add_doubles(to, from, 4 * (int64_t)leaf.targets);
    }
    if (arrays->hessians)
      add_doubles((double *)(arrays->hessians + leaf.first_target),
                  (const double *)(outboxes->hessians + address->first_slot), 6 * (int64_t)leaf.targets);
  }
}

void fs_deliver_outboxes(const fs_outboxes *outboxes, const fs_arrays *arrays, int vectors, int threads) {
  fs_for_chunks(threads, fs_cut(arrays->tree.targets, FS_POINT_GRAIN, threads), deliver,
                &(delivery){outboxes, arrays, vectors});
}
