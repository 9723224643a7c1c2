/* LAMMPS's text dumps. Each frame is a series of items: a line "ITEM: NAME", and the lines under it. */
#include "console.h"
#include "io/collector.h"
#include <math.h>
#include <string.h>

typedef struct {
  collector all;
  enum { OTHER, COUNT, BOX, ATOMS } item;
  double count;    /* of the frame's atoms; NaN until it is given */
  long long lines; /* under the present item */
  cell box;        /* as far as it has been read */
  double bounds[3][4], origin[3];
  int numbers; /* on a line of the box: 2, 3 with tilts, or 4 for any vector and the origin */
  int width;   /* of an atom's line */
  bool is_scaled;
  double last_id;
} dump_reader;

bool looks_like_lammps(const stream_head *head) {
  const char *rest = "ITEM:";
  for (size_t i = 0; i < head->size && *rest; i++) /* past a byte-order mark, blanks and UTF-16's zeros */
    if (head->byte[i] > ' ' && head->byte[i] <= '~' && head->byte[i] != *rest++) return false;
  return !*rest;
}

static void start_box(dump_reader *self, const fields *words) {
  self->numbers = find_field(words, "abc") >= 0 ? 4 : find_field(words, "xy") >= 0 ? 3 : 2;
  self->box = (cell){0};
  int axis = 0;
  for (int i = 0; i < words->count && axis < 3; i++)
    if (strlen(words->field[i]) == 2 && strspn(words->field[i], "pfsm") == 2)
      self->box.periodic[axis++] = strcmp(words->field[i], "pp") == 0;
  if (axis < 3) self->box.doubt = "a box";
}

/* With tilts, the bounds are those of the box around the cell. */
static void finish_box(dump_reader *self) {
  double(*bounds)[4] = self->bounds, xy = bounds[0][2], xz = bounds[1][2], yz = bounds[2][2];
  double below[3] = {fmin(0, xy) + fmin(0, xz), fmin(0, yz), 0},
         beside[3] = {fabs(xy) + fabs(xz), fabs(yz), 0};
  double vectors[9] = {0, 0, 0, xy, 0, 0, xz, yz, 0};
  for (int axis = 0; axis < 3; axis++) {
    vectors[4 * axis] = bounds[axis][1] - bounds[axis][0] - beside[axis];
    self->origin[axis] = self->numbers == 4 ? bounds[axis][3] : bounds[axis][0] - below[axis];
    if (self->numbers == 4) memcpy(vectors + 3 * axis, bounds[axis], 3 * sizeof *vectors);
  }
  cell_set_vectors(&self->box, 9, vectors);
}

static bool read_bounds(dump_reader *self, const text_line *line, const fields *words) {
  bool ok = self->lines <= 3 && words->count == self->numbers;
  for (int i = 0; ok && i < 4; i++) {
    double *bound = &self->bounds[self->lines - 1][i];
    *bound = 0;
    ok = i >= self->numbers || (parse_number(words->field[i], bound) && isfinite(*bound));
  }
  if (ok && self->lines == 3) finish_box(self);
  return ok || FAIL_AT(line, "BOX BOUNDS has three lines of %d numbers", self->numbers);
}

static columns find_columns(const fields *names) {
  static const char *const exact[ROLES] = {
      [CHARGE] = "q", [VELOCITY] = "vx", "vy",      "vz",  [DIPOLE] = "mux", "muy",
      "muz",          [ID] = "id",       "element", "type"};
  columns found = columns_in_order(0);
  for (int role = 0; role < ROLES; role++)
    if (exact[role]) found.index[role] = find_field(names, exact[role]);
  if (found.index[SPECIES] < 0) found.index[SPECIES] = find_field(names, "typelabel");
  static const char *const styles[] = {"", "u", "s", "su"};
  for (int style = 0; style < LENGTH(styles) && columns_first_fault(&found, 3) < 3; style++)
    for (int axis = 0; axis < 3; axis++) {
      char name[8];
      snprintf(name, sizeof name, "%c%s", "xyz"[axis], styles[style]);
      found.index[axis] = find_field(names, name);
    }
  return found;
}

static bool start_atoms(dump_reader *self, const text_line *line) {
  const read_request *request = self->all.request;
  columns *found = &self->all.columns;
  fields names;
  if (isnan(self->count) || !self->box.has_vectors)
    return FAIL_AT(line, "the frame lacks NUMBER OF ATOMS or BOX BOUNDS");
  split_fields(strstr(line->text, "ATOMS") + strlen("ATOMS"), BLANKS, &names);
  *found = find_columns(&names);
  if (request->columns && !columns_listed(request, &names, names.count, place_of(line).text, found))
    return false;
  int fault = columns_first_fault(found, request->needed);
  if (fault < CHARGE) return FAIL_AT(line, "the atoms lack x y z, xu yu zu, xs ys zs or xsu ysu zsu");
  if (fault < request->needed)
    return FAIL_AT(line,
                   "the atoms have no charge q; give one for each type or element with --charges, or give "
                   "%s the names of x, y, z and another column",
                   request->columns_option);
  self->width = names.count;
  self->is_scaled = is_listed(names.field[found->index[0]], " xs xsu ");
  self->last_id = -INFINITY;
  return start_frame(&self->all, &self->box, found->index[SPECIES] >= 0 ? "species:S:1" : NULL);
}

static bool check_atom(dump_reader *self, const text_line *line, const fields *words) {
  double value;
  if ((double)self->lines > self->count) return FAIL_AT(line, "the frame lists only %.0f atoms", self->count);
  if (words->count != self->width)
    return FAIL_AT(line, "%d fields under %d names; is the line cut short?", words->count, self->width);
  int id = self->all.columns.index[ID];
  if (!self->all.request->indexes_rows || id < 0 || !parse_number(words->field[id], &value)) return true;
  bool is_sorted = value > self->last_id;
  self->last_id = value;
  return is_sorted ||
         FAIL_AT(line, "--exclusions counts rows, but the atoms are not in the order of their IDs; "
                       "write the dump with dump_modify sort id");
}

static bool read_atom(dump_reader *self, const text_line *line, const fields *words) {
  particle atom;
  if (!check_atom(self, line, words) || !parse_particle(&self->all, line, words->field, words->count, &atom))
    return false;
  if (self->is_scaled) {
    cell_unscale(&self->box, atom.value);
    for (int axis = 0; axis < 3; axis++) atom.value[axis] += self->origin[axis];
  }
  return collect_atom(&self->all, &atom);
}

static bool end_item(dump_reader *self, const char *place) {
  if (self->item != ATOMS) return true;
  if ((double)self->lines != self->count)
    return FAIL("%s: the frame lists %.0f atoms, but ends after %lld; it is cut short", place, self->count,
                self->lines);
  self->count = NAN;
  self->box.has_vectors = false;
  return true;
}

static bool start_item(dump_reader *self, const text_line *line, const fields *words) {
  if (!end_item(self, place_of(line).text)) return false;
  const char *name = words->count > 1 ? words->field[1] : "";
  self->lines = 0;
  self->item = !strcmp(name, "ATOMS")    ? ATOMS
               : !strcmp(name, "BOX")    ? BOX
               : !strcmp(name, "NUMBER") ? COUNT
                                         : OTHER;
  if (self->item == COUNT && find_field(words, "ATOMS") < 0)
    return FAIL_AT(line, "this is not a dump of atoms");
  if (self->item == BOX) start_box(self, words);
  return self->item != ATOMS || start_atoms(self, line);
}

static bool read_line(const text_line *line, void *state) {
  dump_reader *self = state;
  fields words;
  split_fields(line->text, BLANKS, &words);
  if (!words.count) return true;
  if (strcmp(words.field[0], "ITEM:") == 0) return start_item(self, line, &words);
  self->lines++;
  if (self->item == COUNT)
    return (parse_number(words.field[0], &self->count) && self->count >= 0) ||
           FAIL_AT(line, "expected the number of atoms; is the file cut short?");
  return self->item == OTHER || (self->item == BOX ? read_bounds : read_atom)(self, line, &words);
}

bool read_lammps(FILE *file, const read_request *request, rows *particles) {
  dump_reader self = {.all = collector_for(request, particles), .count = NAN};
  return collect_lines(&self.all, file, read_line, &self) && end_item(&self, request->path) &&
         (self.item == ATOMS ||
          FAIL("%s: the file ends before a frame's ITEM: ATOMS; it is cut short, or no LAMMPS dump",
               request->path));
}
