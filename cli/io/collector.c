#include "io/collector.h"

#include "console.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

collector collector_for(const read_request *request, rows *particles) {
  return (collector){
      .request = request, .particles = particles, .columns = columns_in_order(0), .type = HALO_TYPE};
}

void set_real_id(particle *self, double id) {
  bool is_exact = id == floor(id) && fabs(id) <= 0x1p53;
  self->id = is_exact ? (uint64_t)(int64_t)id : 0;
  self->id_kind = !is_exact ? NO_IDS : id < 0 ? SIGNED_IDS : UNSIGNED_IDS;
}

static double real_or_nan(const char *word) {
  double value;
  return parse_number(word, &value) ? value : NAN;
}

static void parse_id(const char *word, particle *result) {
  char *end;
  errno = 0;
  result->id_kind = *word == '-' ? SIGNED_IDS : UNSIGNED_IDS;
  result->id = *word == '-' ? (uint64_t)strtoll(word, &end, 10) : strtoull(word, &end, 10);
  if (end == word || *end || errno) set_real_id(result, real_or_nan(word));
}

void parse_labels(const collector *self, const char *const *words, int count, particle *result) {
  for (int role = ROW_WIDTH; role < ROLES; role++) {
    int column = self->columns.index[role];
    if (column < 0 || !is_wanted(self->request, role)) continue;
    const char *word = column < count ? words[column] : "";
    if (role < ID)
      result->value[role] = real_or_nan(word);
    else if (role == ID)
      parse_id(word, result);
    else
      *(role == SPECIES ? &result->species : &result->atom_type) = word;
  }
}

bool is_wanted(const read_request *request, int role) {
  if (role < ROW_WIDTH) return role < request->needed;
  if (role == SOFTENING) return request->wants_softening;
  if (role == ATOM_TYPE) return request->charges;
  if (role >= DIPOLE && role < CELL_EDGE) return reads_sources(request) && !request->columns;
  return role == SPECIES || role == CELL_EDGE || role == FRAME || role == TIME || request->wants_labels;
}

bool parse_particle(const collector *self, const text_line *line, const char *const *words, int count,
                    particle *result) {
  *result = (particle){0};
  for (int quantity = 0; quantity < self->request->needed; quantity++) {
    int column = self->columns.index[quantity];
    const char *text = words[column];
    if (strchr(text, ',') || !isfinite(result->value[quantity] = real_or_nan(text)))
      return FAIL_AT(line, "column %d (%s) is '%.40s', not a finite number with a decimal point", column + 1,
                     quantity_name(quantity), text);
  }
  parse_labels(self, words, count, result);
  return true;
}

static bool find_charge(const read_request *request, const particle *added, double *charge) {
  const char *names[] = {added->species, added->atom_type};
  for (int i = 0; i < LENGTH(names); i++) {
    const double *listed = names[i] ? listed_charge(request->charges, names[i], strlen(names[i])) : NULL;
    if (listed) return *charge = *listed, true;
  }
  if (!names[0] && !names[1])
    return FAIL("%s: --charges needs a column that the header or --columns calls species, element or type",
                request->path);
  return FAIL("%s: --charges has no charge for '%.40s'", request->path, names[!names[0]]);
}

static bool has(const collector *self, int role) {
  return self->columns.index[role] >= 0 && is_wanted(self->request, role);
}

static bool collect_row(collector *self, const particle *added) {
  rows *all = self->particles;
  bool velocities = has(self, VELOCITY) && has(self, VELOCITY + 1) && has(self, VELOCITY + 2);
  int64_t i = all->count;
  for (int role = DIPOLE; role < DIPOLE + 3; role++)
    if (fabs(added->value[role]) > 0)
      return FAIL(
          "%s: particle %lld has a dipole, which only the library sums; to sum the charges alone, name "
          "their columns with --columns",
          self->request->path, (long long)i);
  double edge = added->value[CELL_EDGE];
  if (fabs(edge - self->edge) > 0) self->edge = edge, self->edges++;
  if (!rows_carry(all, has(self, SOFTENING), velocities, has(self, ID)) || !rows_append(all, added->value))
    return false;
  if (all->length) all->length[i] = added->value[SOFTENING];
  if (all->velocity) memcpy(all->velocity[i], &added->value[VELOCITY], sizeof *all->velocity);
  if (all->id) all->id[i] = added->id;

  particle_type *type = &all->labels.type[self->type];
  if (type->count++ == 0) *type = (particle_type){i, 1, added->id_kind, .has_velocities = true};
  if (type->ids != NO_IDS && added->id_kind != UNSIGNED_IDS) type->ids = added->id_kind;
  type->has_velocities &= velocities;
  return !self->request->charges || find_charge(self->request, added, &all->row[i][CHARGE]);
}

bool collect_lines(collector *self, FILE *file, line_visitor *visit, void *state) {
  size_t size;
  if (!(self->species = open_memstream(&self->particles->frames.species, &size)))
    return FAIL("out of memory");
  bool ok = rows_resize(self->particles, 0) && for_each_line(file, self->request->path, visit, state);
  bool kept = !ferror(self->species);
  return ((fclose(self->species) == 0 && kept) || FAIL("out of memory")) && ok;
}

bool start_frame(collector *self, const cell *box, const char *species_property) {
  return rows_add_frame(self->particles, &(frame){.first = self->particles->count,
                                                  .cell = *box,
                                                  .species_property = species_property,
                                                  .first_species = (size_t)ftello(self->species)});
}

bool collect_atom(collector *self, const particle *added) {
  frame *current = &self->particles->frames.frame[self->particles->frames.count - 1];
  current->count++;
  if (current->species_property) fprintf(self->species, "%s%c", added->species ? added->species : "X", '\0');
  return collect_row(self, added);
}

/* Times that differ from the start are the particles' own, unless the first one comes back. */
static bool note_moment(collector *self, int role, double moment) {
  static const block_break new_frame = {.kind = NEW_FRAME},
                           new_time = {NEW_TIME, "the column of times or steps", "call that column frame"};
  int64_t row = self->particles->count;
  if (row == 0) self->first_moment = self->last_moment = moment;
  if (moment == self->last_moment || isnan(moment) ||
      (self->counts_steps && self->first_moment != floor(self->first_moment)))
    return true;
  self->last_moment = moment;
  if (moment == self->first_moment)
    return FAIL(
        "%s: the column of frames or times returns to %g at particle %lld; sort the rows by it if they "
        "are frames, or else remove or rename it",
        self->request->path, moment, (long long)row);
  self->has_own_times |= role == TIME && row == 1;
  if (!self->has_own_times) blocks_break(&self->blocks, role == FRAME ? new_frame : new_time);
  return true;
}

bool collect(collector *self, const particle *added) {
  int role = has(self, FRAME) ? FRAME : TIME;
  return (!has(self, role) || note_moment(self, role, added->value[role])) &&
         blocks_add_row(&self->blocks, self->particles) && collect_row(self, added);
}

/* Particles along x can stand at whole numbers too, but then y or z is constant, or the charges are alike. */
static bool starts_with_index(const rows *all) {
  enum { FEWEST = 4 };
  const double *first = all->row[0];
  bool varies[ROW_WIDTH] = {false}, has_gaps = false, has_fractions = false;
  for (int64_t i = 0; i < all->count; i++) {
    const double *row = all->row[i];
    if (row[0] != floor(row[0]) || row[0] < (i ? all->row[i - 1][0] + 1 : 0)) return false;
    has_gaps |= row[0] != first[0] + (double)i;
    has_fractions |= row[1] != floor(row[1]);
    for (int k = 1; k < ROW_WIDTH; k++)
      varies[k] |= fabs(row[k]) != fabs(first[k]) || (k == CHARGE && row[k] == 0);
  }
  return all->count >= FEWEST && varies[1] && varies[2] && varies[CHARGE] && (!has_gaps || has_fractions);
}

bool collect_end(collector *self) {
  const read_request *request = self->request;
  if (!rows_resize(self->particles, self->particles->count)) return false;
  if (self->may_hide_index && starts_with_index(self->particles))
    return FAIL(
        "%s: the first of four unnamed columns counts up like an index; add a header, or " HOW_TO_LIST,
        request->path, request->columns_option);
  if (!blocks_settle(&self->blocks, request, self->particles)) return false;
  /* A cell is the same throughout a frame, unlike an angular momentum Lx or the number of a mesh's cell. */
  frame_list *frames = &self->particles->frames;
  bool has_cell = self->edge > 0 && self->edges <= frames->count && self->particles->count > frames->count;
  for (int64_t k = 0; has_cell && k < frames->count; k++)
    frames->frame[k].cell.doubt = "a column for the size of a cell";
  return true;
}

bool collector_choose(collector *self, const fields *names, long long width, const char *place) {
  self->may_hide_index = !names && !self->request->columns && width == ROW_WIDTH;
  if (!choose_columns(self->request, names, width, place, self->particles, &self->columns)) return false;
  self->counts_steps = names && is_listed(field_at(names, self->columns.index[TIME]), " timestep time_step ");
  return true;
}
