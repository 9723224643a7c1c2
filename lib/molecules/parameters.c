#include "molecules/parameters.h"

#include <stdlib.h>
#include <string.h>

#include "exclusions/table.h"

farsum_status fs_reserve_spare(fs_arena *host, fs_replaceable *rooms, size_t bytes, void **data) {
  FS_TRY(fs_reserve(host, &rooms->room[!rooms->turn], bytes));
  *data = rooms->room[!rooms->turn].data;
  return FARSUM_OK;
}

static void replace(fs_lennard_jones_terms *terms, fs_replaceable *rooms) {
  rooms->turn = !rooms->turn, terms->version++;
}

farsum_status fs_check_size(fs_error *error, const char *prefix, const char *name, int64_t i, double value) {
  if (value >= 0 && value < INFINITY) return FARSUM_OK;
  return fs_fail(error, isfinite(value) ? FARSUM_ERROR_VALUE : FARSUM_ERROR_NOT_FINITE,
                 "%s%s: the value at index %lld, %g, is %s", prefix, name, (long long)i, value,
                 isfinite(value) ? "negative" : "not finite");
}

farsum_status fs_read_well(fs_error *error, const char *prefix, const fs_view given[2], int64_t i,
                           fs_well *well) {
  *well = (fs_well){fs_view_read(&given[0], i, 0), fs_view_read(&given[1], i, 0)};
  FS_TRY(fs_check_size(error, prefix, "sigmas", i, well->sigma));
  return fs_check_size(error, prefix, "epsilons", i, well->epsilon);
}

farsum_status fs_take_wells(fs_lennard_jones_terms *terms, fs_arena *host, fs_ranks *ranks,
                            const fs_view given[2], farsum_combination combination) {
  if (combination != FARSUM_LORENTZ_BERTHELOT && combination != FARSUM_GEOMETRIC)
    return fs_fail(host->error, FARSUM_ERROR_OPTION, "rule: %d is not a farsum_combination",
                   (int)combination);
  void *room = NULL;
  FS_TRY(fs_reserve_spare(host, &terms->atom_room, given->count * sizeof(fs_well), &room));
  fs_well *well = room;
  for (int64_t i = 0; i < given->count; i++) FS_TRY(fs_read_well(host->error, "", given, i, &well[i]));
  int64_t atoms = given->count;
  FS_TRY(fs_count_over(ranks, &atoms));
  FS_TRY(fs_require_alike(ranks, "rule", (double[]){combination}, 1));
  terms->on_all_ranks = atoms, terms->atoms = given->count, terms->combination = combination,
  terms->well = well;
  replace(terms, &terms->atom_room);
  return FARSUM_OK;
}

static farsum_status check_table(fs_error *error, const char *name, const double *table, int64_t types) {
  if (!table) return fs_fail(error, FARSUM_ERROR_NULL, "lennard_jones_table: %s is a null pointer", name);
  for (int64_t i = 0; i < types; i++)
    for (int64_t j = 0; j < types; j++) {
      const double value = table[i * types + j], mirrored = table[j * types + i];
      if (!isfinite(value))
        return fs_fail(error, FARSUM_ERROR_NOT_FINITE, "lennard_jones_table: %s[%d][%d] is not finite", name,
                       (int)i, (int)j);
      if (fabs(value - mirrored) > 1e-13 * fabs(value))
        return fs_fail(error, FARSUM_ERROR_VALUE,
                       "lennard_jones_table: %s[%d][%d] is %g, but its mirror is %g", name, (int)i, (int)j,
                       value, mirrored);
    }
  return FARSUM_OK;
}

farsum_status fs_take_types(fs_lennard_jones_terms *terms, fs_arena *host, fs_ranks *ranks,
                            const fs_view *type, int64_t types, const double *const table[2]) {
  int64_t atoms = type->count;
  FS_TRY(fs_count_over(ranks, &atoms));
  if (!atoms) return fs_take_wells(terms, host, ranks, type, FARSUM_LORENTZ_BERTHELOT);
  if (types < 1 || types > FARSUM_MAX_TYPES)
    return fs_fail(host->error, FARSUM_ERROR_COUNT, "n_types: %lld is not from 1 to %d", (long long)types,
                   FARSUM_MAX_TYPES);
  FS_TRY(check_table(host->error, "a", table[0], types));
  FS_TRY(check_table(host->error, "b", table[1], types));
  const size_t entries = types * types;
  void *room = NULL;
  FS_TRY(fs_reserve_spare(host, &terms->atom_room,
                          2 * entries * sizeof(double) + type->count * sizeof(int32_t), &room));
  double *copy = room;
  int32_t *of_atom = (int32_t *)(copy + 2 * entries);
  for (int64_t i = 0; i < type->count; i++) {
    const int64_t value = fs_view_index(type, i);
    if (value < 0 || value >= types)
      return fs_fail(host->error, FARSUM_ERROR_VALUE,
                     "types: the value at index %lld, %lld, is not from 0 to %lld", (long long)i,
                     (long long)value, (long long)types - 1);
    of_atom[i] = (int32_t)value;
  }
  double digest[3] = {(double)types};
  for (size_t i = 0; ranks && i < 2 * entries; i++)
    digest[1 + i / entries] += sqrt((double)i + 1) * table[i / entries][i % entries];
  FS_TRY(fs_require_alike(ranks, "n_types", digest, 1));
  FS_TRY(fs_require_alike(ranks, "lennard_jones_table: a weighted sum", digest + 1, 2));
  for (int k = 0; k < 2; k++) terms->table[k] = memcpy(copy + k * entries, table[k], entries * sizeof *copy);
  terms->on_all_ranks = atoms, terms->atoms = type->count, terms->well = NULL, terms->type = of_atom,
  terms->types = (int32_t)types;
  replace(terms, &terms->atom_room);
  return FARSUM_OK;
}

int fs_order_of_pairs(const void *left, const void *right) {
  const fs_exception *a = left, *b = right;
  return a->first != b->first ? a->first - b->first : a->second - b->second;
}

farsum_status fs_take_exceptions(fs_lennard_jones_terms *terms, fs_arena *host, const fs_view indices[2],
                                 const fs_view given[2]) {
  void *room = NULL;
  FS_TRY(fs_reserve_spare(host, &terms->exception_room, indices->count * sizeof(fs_exception), &room));
  fs_exception *pair = room;
  for (int64_t k = 0; k < indices->count; k++) {
    int64_t index[2];
    FS_TRY(fs_read_pair(host->error, "exceptions", indices, k, FARSUM_MAX_COUNT, index));
    FS_TRY(fs_read_well(host->error, "exception_", given, k, &pair[k].well));
    pair[k].first = (int32_t)index[0], pair[k].second = (int32_t)index[1];
  }
  if (indices->count) qsort(pair, (size_t)indices->count, sizeof *pair, fs_order_of_pairs);
  int64_t count = 0;
  int32_t highest = -1;
  for (int64_t k = 0; k < indices->count; k++) {
    const fs_well own = pair[k].well, before = pair[FS_MAX(count - 1, 0)].well;
    const bool repeated = count && !fs_order_of_pairs(&pair[k], &pair[count - 1]);
    if (repeated && (own.epsilon != before.epsilon || (own.epsilon > 0 && own.sigma != before.sigma)))
      return fs_refuse_second_well(host->error, pair[k].first, pair[k].second);
    highest = FS_MAX(highest, pair[k].second);
    if (!repeated) pair[count++] = pair[k];
  }
  terms->exceptions = count, terms->exception = pair, terms->highest = highest;
  replace(terms, &terms->exception_room);
  return FARSUM_OK;
}

farsum_status fs_take_cutoff(fs_lennard_jones_terms *terms, fs_error *error, fs_ranks *ranks,
                             farsum_modifier modifier, double start, double cutoff) {
  const bool switches = modifier >= FARSUM_MODIFIER_SWITCH;
  if ((unsigned)modifier > FARSUM_MODIFIER_FORCE_SWITCH)
    return fs_fail(error, FARSUM_ERROR_OPTION, "modifier: %d is not a farsum_modifier", (int)modifier);
  if (!(cutoff > 0)) return fs_fail(error, FARSUM_ERROR_OPTION, "cutoff: %g is not above 0", cutoff);
  if (isinf(cutoff) && modifier != FARSUM_MODIFIER_NONE)
    return fs_fail(error, FARSUM_ERROR_OPTION, "cutoff: a modifier needs a finite one");
  const bool may_start_at_zero = modifier == FARSUM_MODIFIER_FORCE_SWITCH;
  if (switches && !((start > 0 || (may_start_at_zero && start == 0)) && start < cutoff))
    return fs_fail(error, FARSUM_ERROR_OPTION, "switch distance: %g is not between 0 and the cut-off, %g",
                   start, cutoff);
  FS_TRY(fs_require_alike(ranks, "cutoff", (double[]){cutoff, modifier, switches ? start : 0}, 3));
  terms->modifier = modifier, terms->start = switches ? start : 0, terms->cutoff = cutoff, terms->version++;
  return FARSUM_OK;
}
