#include "batches.h"

#include "judge.h"
#include "memory.h"
#include "molecules.h"

#include <string.h>

static void shuffle_systems(batch *b) {
  generator random = {b->count};
  for (int64_t i = 0, system = 0; system < b->count; system++)
    for (int64_t own = 0; own < b->part[system].sources; own++, i++) {
      const int other = random_below(&random, (int)i + 1);
      b->system[i] = b->system[other], b->system[other] = (int32_t)system;
    }
  for (int system = 0; system < b->count; system++) {
    b->index[system] = scratch(b->part[system].sources * sizeof(int64_t));
    for (int64_t i = 0, own = 0; i < b->whole.sources; i++)
      if (b->system[i] == system) b->index[system][own++] = i;
  }
}

static void copy_part(batch *b, int system) {
  const problem *p = &b->part[system];
  const int64_t *index = b->index[system];
  problem *whole = &b->whole;
  for (int64_t i = 0; i < p->sources; i++) {
    memcpy(whole->source[index[i]], p->source[i], sizeof *p->source);
    if (whole->source_length) whole->source_length[index[i]] = p->source_length[i];
    for (int64_t v = 0; v < FS_MAX(p->vectors, 1); v++) {
      const int64_t from = v * p->sources + i, to = v * whole->sources + index[i];
      if (whole->charge) whole->charge[to] = p->charge[from];
      if (whole->dipole) memcpy(whole->dipole[to], p->dipole[from], sizeof *p->dipole);
    }
  }
  for (int64_t i = 0; i < p->pairs; i++)
    add_pair(whole, index[p->pair[i][0]], index[p->pair[i][1]], p->pair_scale ? p->pair_scale[i] : 0);
  for (int64_t i = 0; i < p->n_active; i++) whole->active[whole->n_active++] = index[p->active[i]];
  if (p->cell) memcpy(b->cells[system], p->cell, sizeof *b->cells);
  if (p->cell) memcpy(b->periodic[system], p->periodic, sizeof p->periodic);
}

batch join(const problem *parts, int count) {
  int64_t sources = 0, pairs = 0, rows = 0;
  for (int i = 0; i < count; i++)
    sources += parts[i].sources, pairs += parts[i].pairs, rows += parts[i].n_active;
  const int64_t values = FS_MAX(parts->vectors, 1) * sources;
  batch b = {count,
             parts,
             blank_problem(sources),
             scratch(sources * sizeof *b.system),
             scratch(count * sizeof *b.index),
             scratch(count * sizeof *b.cells),
             scratch(count * sizeof *b.periodic)};
  problem *whole = &b.whole;
  whole->kernel = parts->kernel, whole->length = parts->length;
  whole->vectors = parts->vectors, whole->hessian = parts->hessian;
  whole->charge = parts->charge ? scratch(values * sizeof(double)) : NULL;
  if (parts->dipole) whole->dipole = scratch(values * sizeof *whole->dipole);
  if (parts->source_length) whole->source_length = scratch(sources * sizeof(double));
  if (rows) whole->active = scratch(rows * sizeof *whole->active);
  if (pairs) allow_pairs(whole, pairs);
  shuffle_systems(&b);
  for (int i = 0; i < count; i++) copy_part(&b, i);
  return b;
}

static farsum_input copied(farsum_memory memory, const void *data, size_t bytes, farsum_type type) {
  return (farsum_input){.data = data ? copy_to(memory, data, bytes) : NULL, .type = type, .memory = memory};
}

farsum_status set_batch(farsum_plan *plan, const batch *b, farsum_memory memory) {
  const problem *p = &b->whole;
  const farsum_input sources = copied(memory, p->source, p->sources * sizeof *p->source, FARSUM_DOUBLE),
                     systems = copied(memory, b->system, p->sources * sizeof *b->system, FARSUM_INT32),
                     lengths = copied(memory, p->source_length, p->sources * sizeof(double), FARSUM_DOUBLE);
  FS_TRY(farsum_set_softening(plan, p->kernel, p->length));
  if (p->pair) FS_TRY(set_exclusions(plan, p));
  return farsum_set_batch(plan, &(farsum_batch){.n_systems = b->count,
                                                .n_sources = p->sources,
                                                .sources = &sources,
                                                .systems = &systems,
                                                .source_lengths = lengths.data ? &lengths : NULL,
                                                .cells = **b->cells,
                                                .periodic = *b->periodic});
}

result solved_batch(farsum_plan *plan, const batch *b) {
  return CHECK_OK(plan, set_batch(plan, b, backend_memory())) ? evaluated(plan, &b->whole)
                                                              : blank_result_for(&b->whole);
}

result result_of_system(const batch *b, const result *r, int system) {
  const problem *p = &b->part[system];
  const result own = blank_result_for(p);
  int64_t first_row = 0;
  for (int i = 0; i < system; i++) first_row += b->part[i].n_active;
  for (int64_t i = 0; i < own.count; i++) {
    const int64_t row = i % rows_of(p), from = i / rows_of(p) * rows_of(&b->whole) +
                                               (p->active ? first_row + row : b->index[system][row]);
    for (int output = 0; output < outputs_of(r); output++)
      memcpy(row_of(&own, output, i), row_of(r, output, from), components_of(output) * sizeof(double));
  }
  return own;
}

void check_each_system(const batch *b, const result *r, double tolerance) {
  for (int system = 0; system < b->count; system++) {
    const int mark = ownership_mark();
    const problem *p = &b->part[system];
    const result own = result_of_system(b, r, system);
    for (int v = 0; rows_of(p) && v < FS_MAX(p->vectors, 1); v++) {
      const problem one = vector_of(p, v);
      const result its = result_of_vector(p, &own, v);
      const truth t = find_truth(&one);
      qualify("system %d, vector %d", system, v);
      note("error/tol %.2g", check_contract(&t, &its, tolerance));
    }
    release_since(mark);
  }
  qualify("%s", "");
}
