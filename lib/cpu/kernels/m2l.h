/* M2L for a batch of groups. Where most of them have the same neighbour, they go abreast: each keeps one
 * seat, so a source is transposed once for all its targets and a target once for all its sources. The pairs
 * that are left, as on a surface or at an edge, fill convoys. */
#ifndef FS_KERNELS_M2L_H
#define FS_KERNELS_M2L_H

#include "cpu/kernels/translate.h"

enum { LEAST_PERCENT_ABREAST = 78 }; /* of the seats taken */

/* What a batch of groups sees. Bit g of a mask is about the batch's group g. */
typedef struct {
  uint32_t has_targets[8], has_sources[FS_NEIGHBOURS][8];
  const int32_t *rows[FS_NEIGHBOURS][FS_CPU_BATCH]; /* [octant] */
  real *locals[8][FS_CPU_BATCH];
  const uint8_t *orders; /* [offset squared] */
  int groups;
} neighbourhood;

/* Returns whether the group has targets. */
static bool survey_group(neighbourhood *around, const fs_job *job, int32_t group, int g) {
  const fs_tree *tree = job->tree;
  bool wanted = false;
  for (int octant = 0; octant < 8; octant++) {
    if (!tree->cell[8 * group + octant].targets) continue;
    wanted = true;
    around->has_targets[octant] |= 1U << g;
    around->locals[octant][g] = local_of(job, 8 * group + octant);
    clear_expansion(job, around->locals[octant][g]);
  }
  for (int direction = 0; group && wanted && direction < FS_NEIGHBOURS; direction++) {
    const int32_t other = fs_neighbour_group(tree, group, direction);
    if (!other) continue;
    around->rows[direction][g] = job->row + 8 * other;
    UNROLLED for (int octant = 0; octant < 8; octant++) {
      around->has_sources[direction][octant] |= (uint32_t)(tree->cell[8 * other + octant].sources > 0) << g;
    }
  }
  return wanted;
}

/* `count` groups from `first` on. */
INLINE uint32_t group_bits(int first, int count) { return UINT32_MAX >> (32 - count) << first; }

/* About the line between two cells, order m of a pair's potential falls at least as fast as degree 2m does.
 * Orders well above half the degree are therefore below the error of the degrees left out. */
INLINE void take_shift(translator *run, const fs_job *job, const neighbourhood *around, int shift) {
  run->shift = &job->operators->shift[shift];
  run->order = around->orders[run->shift->offset_square];
  run->axial_order = job->graded ? FS_MIN(run->order, run->order / 2 + 1) : run->order;
}

/* Groups that go abreast. */
typedef struct {
  translator run;
  neighbourhood *around;
  const fs_job *job;
  int worker, first;
  bool begun;
} rank;

INLINE coefficient *rank_block(const rank *groups, int index) {
  return scratch_block(groups->job, groups->worker, index);
}

/* The highest order that a source is needed to, or -1 if too many seats would be idle. */
static int order_abreast(const rank *groups, int direction, int source_octant) {
  const neighbourhood *around = groups->around;
  const fs_operators *operators = groups->job->operators;
  const uint32_t present = around->has_sources[direction][source_octant] & group_bits(groups->first, SEATS);
  if (2 * __builtin_popcount(present) < SEATS) return -1;
  int order = -1, pairs = 0, seats = 0;
  for (int octant = 0; octant < 8; octant++) {
    const int link = operators->link_at[direction][source_octant][octant];
    if (link == FS_NO_LINK) continue;
    order = FS_MAX(order, around->orders[operators->shift[operators->link[link].shift].offset_square]);
    pairs += __builtin_popcount(present & around->has_targets[octant]);
    seats += SEATS;
  }
  return 100 * pairs >= LEAST_PERCENT_ABREAST * seats ? order : -1;
}

static void load_abreast(rank *groups, int direction, int source_octant, int order) {
  neighbourhood *around = groups->around;
  const ptrdiff_t terms = fs_padded_terms(groups->job->order);
  real *zeros = (real *)rank_block(groups, FS_ZEROS_BLOCK);
  if (!groups->begun) {
    memset(zeros, 0, terms * sizeof(real));
    memset(rank_block(groups, FS_SUMS_BLOCK), 0, 8 * terms * sizeof(coefficient));
  }
  groups->begun = true;
  uint32_t *present = &around->has_sources[direction][source_octant];
  const real *from[SEATS];
  for (int seat = 0, g = groups->first; seat < SEATS; seat++, g++)
    from[seat] = *present >> g & 1 ? expansion_in(groups->job, groups->job->multipoles,
                                                  around->rows[direction][g][source_octant])
                                   : zeros;
  load_seats(from, rank_block(groups, FS_SOURCE_BLOCK), order);
  *present &= ~group_bits(groups->first, SEATS);
}

static void translate_abreast(rank *groups, const fs_m2l_link *link) {
  translator *run = &groups->run;
  take_shift(run, groups->job, groups->around, link->shift);
  UNROLLED for (int h = 0; h < PAIR; h++) {
    run->cosine.half[h] = splat(link->heading.cosine);
    run->sine.half[h] = splat(link->heading.sine);
    run->odd_sign.half[h] = splat(link->heading.odd_sign);
  }
  translate(run, rank_block(groups, FS_SOURCE_BLOCK),
            rank_block(groups, FS_SUMS_BLOCK + link->target_octant));
}

static void add_abreast(const rank *groups, int octant) {
  const neighbourhood *around = groups->around;
  const int order = groups->job->order;
  real *to[SEATS];
  for (int seat = 0, g = groups->first; seat < SEATS; seat++, g++)
    to[seat] = around->has_targets[octant] >> g & 1 ? around->locals[octant][g] : (real *)groups->run.spare;
  add_seats(rank_block(groups, FS_SUMS_BLOCK + octant), to, order);
}

/* Strikes the source from the neighbourhood if it takes it. */
static void try_abreast(rank *groups, int direction, int source_octant) {
  const fs_operators *operators = groups->job->operators;
  const int order = order_abreast(groups, direction, source_octant);
  if (order < 0) return;
  load_abreast(groups, direction, source_octant, order);
  for (int octant = 0; octant < 8; octant++) {
    const int link = operators->link_at[direction][source_octant][octant];
    if (link != FS_NO_LINK) translate_abreast(groups, &operators->link[link]);
  }
}

/* Corners first and faces last, so that sums start with their small terms. */
static void go_abreast(rank *groups) {
  for (int steps = 3; steps > 0; steps--)
    for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
      if (fs_offset_square(fs_stencil_offset(0, direction, 0)) != 4 * steps) continue;
      for (int octant = 0; octant < 8; octant++) try_abreast(groups, direction, octant);
    }
  for (int octant = 0; groups->begun && octant < 8; octant++) add_abreast(groups, octant);
}

static void board_links(convoy *pairs, const fs_job *job, const neighbourhood *around, uint32_t groups) {
  const ptrdiff_t terms = fs_padded_terms(job->order);
  const real *multipoles = job->multipoles;
  const fs_shift *shift = pairs->run.shift;
  const fs_m2l_link *first = job->operators->link + shift->first_link, *last = first + shift->links;
  for (const fs_m2l_link *link = first; link < last; link++) {
    uint32_t left = groups & around->has_targets[link->target_octant] &
                    around->has_sources[link->direction][link->source_octant];
    if (!left) continue;
    const int32_t *const *rows = around->rows[link->direction];
    real *const *locals = around->locals[link->target_octant];
    const int from = link->source_octant;
    const fs_heading heading = link->heading;
    for (; left; left &= left - 1) {
      const int g = __builtin_ctz(left);
      board(pairs, multipoles + rows[g][from] * terms, locals[g], heading);
    }
  }
}

/* How many groups take all links of a shift together, so that their expansions stay in the cache. */
INLINE int groups_together(int order) {
  const size_t bytes = fs_terms(order) * sizeof(real);
  return bytes <= 256 ? FS_CPU_BATCH : bytes <= 1024 ? 8 : 1;
}

static void go_in_convoys(const fs_job *job, const neighbourhood *around, int worker) {
  convoy pairs = {.run = new_translator(job, worker, NULL)};
  for (int shift = 0; shift < FS_M2L_SHIFTS; shift++) {
    take_shift(&pairs.run, job, around, shift);
    const int together = groups_together(pairs.run.order);
    for (int g = 0; g < around->groups; g += together)
      board_links(&pairs, job, around, group_bits(g, together));
    depart(&pairs);
  }
}

static void m2l(void *context, int64_t begin, int64_t end, int worker) {
  const fs_job *job = context;
  const int32_t first = job->first_group + begin;
  neighbourhood around = {.orders = job->orders->order[job->grades ? job->grades[first / FS_CPU_BATCH] : 0],
                          .groups = end - begin};
  bool wanted = false;
  for (int g = 0; g < around.groups; g++) wanted |= survey_group(&around, job, first + g, g);
  if (!wanted) return;
  for (int g = 0; job->order <= FS_HIGHEST_ORDER_ABREAST && g < around.groups; g += SEATS)
    go_abreast(&(rank){new_translator(job, worker, NULL), &around, job, worker, g, false});
  go_in_convoys(job, &around, worker);
}

#endif
