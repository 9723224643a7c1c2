#include "share.h"

#include "base/parallel.h"

#include <stdlib.h>
#include <string.h>

const char *deal_name(int turn) {
  static const char *const names[DEALS] = {"shuffled",  "sorted",  "all on the last rank",
                                           "with gaps", "in turn", "all on the first rank"};
  return names[turn % DEALS];
}

/* The items of all ranks, end to end, and this rank's run of them. */
typedef struct {
  int64_t *all, *own, count;
} hand;

static int64_t first_of_rank(deal how, int64_t count, int64_t r) {
  const int64_t before = r / 2, holders = ranks / 2;
  if (r == 0 || r == ranks) return r ? count : 0;
  if (how == ON_FIRST || how == ON_LAST) return how == ON_FIRST ? count : 0;
  return how == WITH_GAPS ? count * before * before / (holders * holders) : count * r / ranks;
}

typedef struct {
  double key;
  int64_t item;
} keyed;

static int compare_keys(const void *a, const void *b) {
  const keyed *first = a, *second = b;
  if (first->key != second->key) return first->key > second->key ? 1 : -1;
  return (first->item > second->item) - (first->item < second->item);
}

static hand dealt(int turn, int64_t count, double (*points)[3]) {
  const deal how = turn % DEALS;
  generator random = {turn};
  keyed *line = scratch(count * sizeof *line);
  for (int64_t i = 0; i < count; i++)
    line[i] = (keyed){how == SORTED && points ? points[i][0] : uniform(&random, 0, 1), i};
  if (how != IN_TURN) qsort(line, count, sizeof *line, compare_keys);
  int64_t *all = scratch(count * sizeof *all);
  for (int64_t i = 0; i < count; i++) all[i] = line[i].item;
  const int64_t first = first_of_rank(how, count, rank);
  return (hand){all, all + first, first_of_rank(how, count, rank + 1) - first};
}

/* The hand's part of each of `vectors` arrays of `count` items; null if they are. */
static void *picked(const hand *h, const void *items, size_t size, int64_t count, int64_t vectors) {
  if (!items) return NULL;
  char *part = scratch(vectors * h->count * size);
  for (int64_t v = 0; v < vectors; v++)
    for (int64_t i = 0; i < h->count; i++)
      memcpy(part + (v * h->count + i) * size, (const char *)items + (v * count + h->own[i]) * size, size);
  return part;
}

static void pick_rows(share *s, const hand *targets) {
  const problem *p = &s->whole;
  s->row = targets->own;
  if (!p->active) return;
  int64_t *place = scratch(p->targets * sizeof *place); /* from 1 */
  for (int64_t i = 0; i < targets->count; i++) place[targets->own[i]] = i + 1;
  s->row = scratch(p->n_active * sizeof *s->row);
  s->own.active = scratch(p->n_active * sizeof *s->own.active);
  s->own.n_active = 0;
  for (int64_t row = 0; row < p->n_active; row++) {
    if (!place[p->active[row]]) continue;
    s->row[s->own.n_active] = row;
    s->own.active[s->own.n_active++] = place[p->active[row]] - 1;
  }
}

/* An odd factor spreads the indices over all 62 bits, and keeps them distinct. */
static void pick_pairs(share *s, const hand *sources, int turn) {
  const problem *p = &s->whole;
  const bool indexed = (turn + turn / DEALS) % 2;
  int64_t *index = scratch(p->sources * sizeof *index);
  for (int64_t i = 0; i < p->sources; i++)
    index[sources->all[i]] = indexed ? (int64_t)(sources->all[i] * 0x9e3779b97f4a7c15U << 2 >> 2) : i;
  if (indexed) s->index = picked(sources, index, sizeof *index, p->sources, 1);
  const hand pairs = dealt(turn, p->pairs, NULL);
  s->own.pairs = pairs.count;
  s->own.pair = picked(&pairs, p->pair, sizeof *p->pair, p->pairs, 1);
  s->own.pair_scale = picked(&pairs, p->pair_scale, sizeof(double), p->pairs, 1);
  for (int64_t k = 0; k < 2 * pairs.count; k++) s->own.pair[k / 2][k % 2] = index[s->own.pair[k / 2][k % 2]];
}

share share_of(const problem *p, int turn) {
  const int other_turn = turn + 3 + turn / DEALS;
  const int64_t vectors = FS_MAX(p->vectors, 1);
  const hand sources = dealt(turn, p->sources, p->source);
  const hand targets = has_separate_targets(p) ? dealt(other_turn, p->targets, p->target) : sources;
  share s = {.whole = *p, .own = *p, .source = sources.own};
  s.own.sources = sources.count, s.own.targets = targets.count;
  s.own.source = s.own.target = picked(&sources, p->source, sizeof *p->source, p->sources, 1);
  if (has_separate_targets(p)) s.own.target = picked(&targets, p->target, sizeof *p->target, p->targets, 1);
  s.own.charge = picked(&sources, p->charge, sizeof(double), p->sources, vectors);
  s.own.dipole = picked(&sources, p->dipole, sizeof *p->dipole, p->sources, vectors);
  s.own.source_length = picked(&sources, p->source_length, sizeof(double), p->sources, 1);
  s.own.target_length = picked(&targets, p->target_length, sizeof(double), p->targets, 1);
  pick_rows(&s, &targets);
  if (p->pair) pick_pairs(&s, &sources, other_turn);
  return s;
}

farsum_status set_share(farsum_plan *plan, const share *s) {
  const farsum_input indices = {.data = s->index, .type = FARSUM_INT64};
  if (s->own.pair) FS_TRY(farsum_mpi_set_indices(plan, s->own.sources, s->index ? &indices : NULL));
  return set_points(plan, &s->own);
}

result gathered(const share *s, const result *r) {
  const result whole = blank_result_for(&s->whole);
  const int64_t rows = rows_of(&s->own);
  for (int output = 0; output < outputs_of(&whole); output++) {
    const size_t bytes = components_of(output) * sizeof(double);
    double *values = memset(row_of(&whole, output, 0), 0, whole.count * bytes);
    for (int64_t i = 0; rows && i < r->count; i++)
      memcpy(row_of(&whole, output, i / rows * rows_of(&s->whole) + s->row[i % rows]), row_of(r, output, i),
             bytes);
    MPI_Allreduce(MPI_IN_PLACE, values, (int)(whole.count * bytes), MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
  }
  return whole;
}

void *own_part(const share *s, const void *whole, size_t bytes) {
  return picked(&(hand){NULL, s->source, s->own.sources}, whole, bytes, s->whole.sources, 1);
}

void *gathered_rows(const share *s, const void *own, size_t bytes) {
  char *whole = scratch(rows_of(&s->whole) * bytes);
  for (int64_t i = 0; i < rows_of(&s->own); i++)
    memcpy(whole + s->row[i] * bytes, (const char *)own + i * bytes, bytes);
  MPI_Allreduce(MPI_IN_PLACE, whole, (int)(rows_of(&s->whole) * bytes), MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
  return whole;
}

result evaluated_by_team(farsum_plan *plan, const share *s) {
  const result r = evaluated(plan, &s->own);
  return gathered(s, &r);
}

result solved_by_team(farsum_plan *plan, const share *s) {
  return CHECK_OK(plan, set_share(plan, s)) ? evaluated_by_team(plan, s) : blank_result_for(&s->whole);
}

void check_whole(const problem *p, const result *r, double tolerance) {
  if (!is_judge()) return;
  if (p->vectors) {
    check_each_vector(p, r, tolerance);
  } else {
    const truth t = find_truth(p);
    note("error/tol %7.2g", check_contract(&t, r, tolerance));
  }
}

void check_team_solution(options o, const problem *p, int turn) {
  const int mark = ownership_mark();
  qualify("method %d, tolerance %g, leaf size %d, %s (turn %d)", o.method, o.tolerance, o.leaf_size,
          deal_name(turn), turn);
  const share s = share_of(p, turn);
  farsum_plan *plan = new_team_plan(o);
  const double start = fs_seconds();
  const result r = solved_by_team(plan, &s);
  note("%.3f s", fs_seconds() - start);
  check_whole(p, &r, o.tolerance);
  release_since(mark);
}
