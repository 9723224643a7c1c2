#include "molecules/lennard_jones.h"

#include <string.h>

typedef struct {
  int32_t *member, *atom, *partner;
  double *parameter[2], *listed[FS_POWERS], *table, *of_type;
  float *single_table;
  int64_t *offset;
} arrays;

/* With room for all atoms to be members, and all pairs to be listed. */
static size_t lay_out(const fs_lennard_jones_tables *tables, void *base, arrays *all) {
  const size_t atoms = tables->atoms, entries = tables->entries, types = tables->law.types;
  fs_layout layout = {base, 0};
  all->member = fs_take(&layout, atoms * sizeof *all->member);
  all->atom = fs_take(&layout, atoms * sizeof *all->atom);
  all->offset = fs_take(&layout, (atoms + 2) * sizeof *all->offset);
  all->partner = fs_take(&layout, entries * sizeof *all->partner);
  for (int k = 0; k < 2; k++) {
    all->parameter[k] = fs_take(&layout, atoms * sizeof(double));
    all->listed[k] = fs_take(&layout, entries * sizeof(double));
  }
  all->table = fs_take(&layout, FS_POWERS * types * types * sizeof *all->table);
  all->single_table = fs_take(&layout, FS_POWERS * types * types * sizeof *all->single_table);
  all->of_type = fs_take(&layout, types * sizeof *all->of_type);
  return layout.used;
}

const int32_t *fs_lay_out_lennard_jones(const fs_lennard_jones_tables *tables, void *base, bool on_device,
                                        fs_pair_sum *job) {
  arrays all;
  (void)lay_out(tables, base, &all);
  job->law = tables->law, job->law.table[0] = all.table, job->law.table[1] = all.single_table;
  job->members = (fs_members){.count = tables->members,
                              .atom = all.atom,
                              .offset = all.offset,
                              .partner = all.partner,
                              .listed = {all.listed[0], all.listed[1]}};
  for (int k = 0; k < 2; k++)
    job->members.parameter[k] =
        (fs_view){{(char *)all.parameter[k]}, sizeof(double), tables->members, 1, .on_device = on_device};
  return all.member;
}

/* Of a table's entry; zero if it has none. */
static fs_well well_of(double a, double b) {
  return a != 0 && b != 0 ? (fs_well){pow(fabs(a / b), 1.0 / 6), fabs(b / a * b) / 4} : (fs_well){0, 0};
}

static void widen(fs_well *largest, fs_well well) {
  if (well.epsilon > 0)
    *largest = (fs_well){fmax(largest->sigma, well.sigma), fmax(largest->epsilon, well.epsilon)};
}

static double unit_near(double value) { return isnormal(value) ? ldexp(1, ilogb(value)) : 1; }

static farsum_status choose_units(fs_lennard_jones_tables *tables, fs_ranks *ranks,
                                  const fs_lennard_jones_terms *terms) {
  const int64_t entries = (int64_t)tables->law.types * tables->law.types;
  fs_well largest = {0, 0};
  for (int64_t i = 0; terms->well && i < terms->atoms; i++) widen(&largest, terms->well[i]);
  for (int64_t i = 0; i < entries; i++) widen(&largest, well_of(terms->table[0][i], terms->table[1][i]));
  for (int64_t i = 0; i < terms->exceptions; i++) widen(&largest, terms->exception[i].well);
  double of_all[2] = {largest.sigma, largest.epsilon};
  FS_TRY(fs_max_over(ranks, of_all, 2));
  largest = (fs_well){of_all[0], of_all[1]};
  tables->per_length = 1 / unit_near(largest.sigma > 0 ? largest.sigma : fs_cutoff_of(terms));
  const double sixth = fs_power(tables->per_length, 6);
  for (int64_t i = 0; i < entries; i++)
    largest.epsilon = fmax(largest.epsilon,
                           fmax(fabs(terms->table[0][i] * sixth * sixth), fabs(terms->table[1][i] * sixth)));
  tables->energy = unit_near(largest.epsilon);
  return FARSUM_OK;
}

/* Marks in `of_type` those that have any term. */
static void fill_table(const fs_lennard_jones_tables *tables, const fs_lennard_jones_terms *terms,
                       const arrays *all) {
  const int64_t types = tables->law.types;
  const double sixth = fs_power(tables->per_length, 6);
  for (int64_t i = 0; i < types; i++) {
    all->of_type[i] = 0;
    for (int64_t entry = 0; entry < FS_POWERS * types; entry++) {
      const int64_t power = entry / types, j = entry % types;
      const double value = terms->table[power][FS_MIN(i, j) * types + FS_MAX(i, j)] * sixth *
                           (power == FS_REPULSION ? sixth : 1) / tables->energy;
      all->table[FS_POWERS * types * i + entry] = value,
                                         all->single_table[FS_POWERS * types * i + entry] = (float)value;
      all->of_type[i] += value != 0;
    }
  }
}

static void list_members(fs_lennard_jones_tables *tables, const fs_lennard_jones_terms *terms,
                         const arrays *all) {
  for (int32_t i = 0; i < tables->atoms; i++)
    all->member[i] = terms->well ? terms->well[i].epsilon > 0 : all->of_type[terms->type[i]] > 0;
  for (const fs_exception *pair = terms->exception; pair < terms->exception + terms->exceptions; pair++)
    if (pair->well.epsilon > 0) all->member[pair->first] = all->member[pair->second] = true;
  tables->members = 0;
  for (int32_t i = 0; i < tables->atoms; i++) {
    const int32_t member = all->member[i] = all->member[i] ? tables->members++ : -1;
    if (member < 0) continue;
    const fs_well well = terms->well ? terms->well[i] : (fs_well){0, 0};
    const double sigma = well.epsilon > 0 ? well.sigma * tables->per_length : 0;
    all->atom[member] = i;
    all->parameter[0][member] = !terms->well                           ? terms->type[i]
                                : tables->law.rule == FS_ADDING_SIGMAS ? sigma / 2
                                                                       : sqrt(sigma);
    all->parameter[1][member] = 2 * sqrt(well.epsilon / tables->energy);
  }
}

void fs_coefficients_of(const fs_lennard_jones_tables *tables, fs_well well, double coefficient[FS_POWERS]) {
  const double sixth = well.epsilon > 0 ? fs_power(well.sigma * tables->per_length, 6) : 0;
  coefficient[FS_ATTRACTION] = 4 * well.epsilon / tables->energy * sixth;
  coefficient[FS_REPULSION] = coefficient[FS_ATTRACTION] * sixth;
}

/* A counting sort, as of the exclusions: the first pass counts, and the second places. */
static void list_pair(const fs_lennard_jones_tables *tables, const arrays *all, fs_exception pair,
                      bool places) {
  const int32_t member[2] = {all->member[pair.first], all->member[pair.second]};
  double coefficient[FS_POWERS];
  fs_coefficients_of(tables, pair.well, coefficient);
  for (int k = 0; member[0] >= 0 && member[1] >= 0 && k < 2; k++) {
    const int64_t entry = all->offset[member[k] + 2 - places]++;
    if (!places) continue;
    all->partner[entry] = member[!k];
    for (int power = 0; power < FS_POWERS; power++) all->listed[power][entry] = coefficient[power];
  }
}

static void list_pairs(const fs_lennard_jones_tables *tables, const fs_lennard_jones_terms *terms,
                       const fs_exclusions *exclusions, const arrays *all, bool places) {
  const fs_excluded_pair *excluded = exclusions->pairs[exclusions->current].data;
  for (int64_t k = 0; k < terms->exceptions; k++) list_pair(tables, all, terms->exception[k], places);
  for (int64_t k = 0, next = 0; k < exclusions->count; k++) {
    const fs_exception pair = {excluded[k].first, excluded[k].second, {0, 0}};
    while (next < terms->exceptions && fs_order_of_pairs(&terms->exception[next], &pair) < 0) next++;
    const bool listed = next < terms->exceptions && !fs_order_of_pairs(&terms->exception[next], &pair);
    if (excluded[k].scale == 0 && !listed) list_pair(tables, all, pair, places);
  }
}

farsum_status fs_tabulate_lennard_jones(fs_lennard_jones_tables *tables, fs_arena *host, fs_ranks *ranks,
                                        const fs_lennard_jones_terms *terms,
                                        const fs_exclusions *exclusions) {
  const int64_t made_from[2] = {terms->version, exclusions->count ? exclusions->version : 0};
  if (!memcmp(made_from, tables->made_from, sizeof made_from)) return FARSUM_OK;
  arrays all;
  tables->made_from[0] = 0, tables->atoms = (int32_t)terms->atoms;
  tables->entries = 2 * (terms->exceptions + exclusions->count);
  tables->law = (fs_short_law){.rule = terms->well ? (fs_pair_rule)terms->combination : FS_BY_TYPES,
                               .modifier = terms->modifier,
                               .types = terms->well ? 0 : terms->types};
  tables->bytes = lay_out(tables, NULL, &all);
  FS_TRY(fs_reserve(host, &tables->room, tables->bytes));
  (void)lay_out(tables, tables->room.data, &all);
  FS_TRY(choose_units(tables, ranks, terms));
  tables->law.start = terms->start * tables->per_length,
  tables->law.cutoff = fs_cutoff_of(terms) * tables->per_length;
  fs_shape_modifier(&tables->law);
  fill_table(tables, terms, &all);
  list_members(tables, terms, &all);
  tables->has_members = tables->members > 0;
  FS_TRY(fs_any_over(ranks, &tables->has_members, 1));

  memset(all.offset, 0, (tables->members + 2) * sizeof *all.offset);
  list_pairs(tables, terms, exclusions, &all, false);
  for (int32_t i = 2; i < tables->members + 2; i++) all.offset[i] += all.offset[i - 1];
  list_pairs(tables, terms, exclusions, &all, true);

  fs_pair_sum on_host;
  (void)fs_lay_out_lennard_jones(tables, tables->room.data, false, &on_host);
  tables->tail = 0;
  if (terms->corrects && isfinite(tables->law.cutoff))
    FS_TRY(fs_dispersion_tail(&on_host, ranks, terms->on_all_ranks, all.of_type, &tables->tail));
  memcpy(tables->made_from, made_from, sizeof made_from), tables->version++;
  return FARSUM_OK;
}
