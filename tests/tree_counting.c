/* The whole method with a kernel of 1. Each source has a random weight, so a pair that is missed cannot make
 * up for one that is counted twice. */
#include "support/random.h"
#include "tree/counts.h"
#include "tree_cases.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const fs_tree *tree;
  uint64_t *weight, *multipole, *local;
  fs_pair_counts pairs;
} counting;

static void add_counts(fs_pair_counts *sum, fs_pair_counts more) {
  sum->p2p += more.p2p, sum->m2l += more.m2l, sum->m2p += more.m2p, sum->p2l += more.p2l;
}

static uint64_t sum_weights(const counting *run, fs_cell range) {
  uint64_t sum = 0;
  for (int32_t i = 0; i < range.sources; i++) sum += run->weight[range.first_source + i];
  return sum;
}

/* A pile's other sources keep their weights, which spoil any sum that reads them. */
static void merge_piles(counting *run) {
  for (int32_t i = 0; i < run->tree->piles; i++) {
    const fs_cell range = run->tree->cell[run->tree->pile[i]];
    if (range.sources) run->weight[range.first_source] = sum_weights(run, range);
  }
}

static void pass_upward(counting *run) {
  const fs_tree *tree = run->tree;
  for (int32_t cell = 8 * tree->groups - 1; cell >= 0; cell--) {
    if (fs_is_leaf(tree, cell)) run->multipole[cell] = sum_weights(run, fs_acting(tree, cell));
    if (cell >= 8) run->multipole[tree->group[cell >> 3].parent] += run->multipole[cell];
  }
}

static uint64_t take_m2l(counting *run, int32_t cell) {
  uint64_t sum = 0;
  for (int i = 0; i < 8 * FS_NEIGHBOURS; i++) {
    const int32_t source = 8 * fs_neighbour_group(run->tree, cell >> 3, i / 8) + i % 8;
    if (source < 8 || !fs_offset_is_far(fs_stencil_offset(cell & 7, i / 8, i % 8))) continue;
    sum += run->multipole[source];
    run->pairs.m2l += run->tree->cell[source].sources > 0;
  }
  return sum;
}

static uint64_t take_particles(const counting *run, fs_list list, int32_t cell, int64_t each,
                               int64_t *pairs) {
  uint64_t sum = 0;
  for (int64_t entry = list.offset[cell]; entry < list.offset[cell + 1]; entry++) {
    const fs_cell range = fs_acting(run->tree, list.source[entry]);
    sum += sum_weights(run, range);
    *pairs += each * range.sources;
  }
  return sum;
}

static void pass_downward(counting *run, bool treecode) {
  const fs_tree *tree = run->tree;
  for (int32_t cell = 0; cell < 8 * tree->groups; cell++) {
    const int32_t targets = fs_acting(tree, cell).targets;
    if (!targets) continue;
    uint64_t sum = cell ? run->local[tree->group[cell >> 3].parent] : 0;
    if (!treecode) sum += take_m2l(run, cell) + take_particles(run, tree->p2l, cell, 1, &run->pairs.p2l);
    if (fs_is_leaf(tree, cell)) {
      sum += take_particles(run, tree->p2p, cell, targets, &run->pairs.p2p);
      for (int64_t entry = tree->m2p.offset[cell]; entry < tree->m2p.offset[cell + 1]; entry++) {
        sum += run->multipole[tree->m2p.source[entry]];
        run->pairs.m2p += targets;
      }
    }
    run->local[cell] = sum;
  }
}

static bool check_sums(const tree_case *input, const counting *run, uint64_t total) {
  const fs_tree *tree = run->tree;
  fs_pair_counts reported = {0};
  for (int32_t cell = 0; cell < 8 * tree->groups; cell++) {
    if (fs_is_leaf(tree, cell) && tree->cell[cell].targets) REQUIRE(run->local[cell] == total, cell);
    add_counts(&reported, fs_cell_pair_counts(tree, cell, input->spec.treecode));
  }
  REQUIRE(!memcmp(&reported, &run->pairs, sizeof reported), reported.p2p);
  return true;
}

bool covers_each_pair_once(const tree_case *input, const fs_tree *tree) {
  const size_t cells = 8 * (size_t)tree->groups;
  uint64_t *memory = calloc(2 * cells + (size_t)tree->sources, sizeof *memory);
  if (!memory) abort();
  counting run = {.tree = tree, .multipole = memory, .local = memory + cells, .weight = memory + 2 * cells};
  generator random = {1};
  uint64_t total = 0;
  for (int32_t i = 0; i < tree->sources; i++) total += run.weight[i] = random_bits(&random);
  merge_piles(&run);
  pass_upward(&run);
  pass_downward(&run, input->spec.treecode);
  const bool right = check_sums(input, &run, total);
  free(memory);
  return right;
}
