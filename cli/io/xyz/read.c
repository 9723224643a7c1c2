/* Extended XYZ: frames of a count, a header, and a line for each atom. */
#include "console.h"
#include "io/xyz/header.h"
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const read_request *request;
  rows *particles;
  FILE *species;
  enum { COUNT, HEADER, ATOMS } next;
  long long count, count_line; /* of the frame being read */
  xyz_header header;
} xyz_reader;

typedef struct {
  int count;
  const char *word[LINE_SIZE / 2];
  char storage[LINE_SIZE];
} words;

/* Unlike in a table, quotes and # mean nothing here. */
static void split_words(const text_line *line, words *all) {
  char *rest;
  memcpy(all->storage, line->text, strlen(line->text) + 1);
  all->count = 0;
  for (char *word = strtok_r(all->storage, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest))
    all->word[all->count++] = word;
}

static frame *current_frame(const xyz_reader *self) {
  const frame_list *frames = &self->particles->frames;
  return &frames->frame[frames->count - 1];
}

static bool read_count(xyz_reader *self, const text_line *line) {
  const char *text = line->text + strspn(line->text, BLANKS), *end = text + strspn(text, DIGITS);
  if (!*text) return true;
  if (end[strspn(end, BLANKS)]) {
    if (self->count_line)
      return FAIL_AT(line, "expected the next frame's count of atoms, as line %lld lists only %lld",
                     self->count_line, self->count);
    return FAIL_AT(line, "XYZ starts with the count of atoms, alone on its line; for a table of numbers pass "
                         "--format text");
  }
  self->count = strtoll(text, NULL, 10);
  self->count_line = line->number;
  self->next = HEADER;
  return true;
}

static bool read_header(xyz_reader *self, const text_line *line) {
  if (!parse_xyz_header(line, &self->header)) return false;
  self->next = self->count ? ATOMS : COUNT;
  return rows_add_frame(self->particles, &(frame){.first = self->particles->count,
                                                  .cell = self->header.cell,
                                                  .species_property = self->header.species_property,
                                                  .first_species = (size_t)ftello(self->species)});
}

static bool check_properties(const xyz_header *header, const read_request *request, const char *place) {
  const int *index = header->columns.index;
  if (index[0] == COLUMN_MISSING) return FAIL("%s: Properties has no pos:R:3", place);
  if (request->needed <= CHARGE) return true;
  if (index[CHARGE] == COLUMN_MISSING)
    return FAIL("%s: Properties has no charge, charges or initial_charges; add them, or give the number of "
                "another column, as in %s %d,%d,%d,%d",
                place, request->columns_option, index[0] + 1, index[1] + 1, index[2] + 1, index[2] + 2);
  return header->second_charge == COLUMN_MISSING ||
         FAIL("%s: Properties has charges in columns %d and %d; choose, as in %s %d,%d,%d,%d", place,
              index[CHARGE] + 1, header->second_charge + 1, request->columns_option, index[0] + 1,
              index[1] + 1, index[2] + 1, index[CHARGE] + 1);
}

/* At a frame's first atom, which shows how wide plain XYZ is. */
static bool choose_columns(xyz_reader *self, const text_line *line, int width) {
  const read_request *request = self->request;
  xyz_header *header = &self->header;
  char place[PATH_MAX + 32];
  snprintf(place, sizeof place, "%s:%lld", line->path, self->count_line + 1);
  bool is_plain = !header->width;
  if (is_plain) header->width = width > 4 ? width : 4;
  if (request->columns) return columns_requested(request, header->width, place, &header->columns);
  if (!is_plain) return check_properties(header, request, place);
  return request->needed <= CHARGE ||
         FAIL(
             "%s: plain XYZ has no charges; put them in a fifth column and pass %s species,x,y,z,q, or write "
             "extended XYZ with Properties=species:S:1:pos:R:3:charge:R:1",
             place, request->columns_option);
}

static bool read_atom(xyz_reader *self, const text_line *line) {
  const xyz_header *header = &self->header;
  frame *current = current_frame(self);
  words atom;
  split_words(line, &atom);
  if (current->count == 0 && !choose_columns(self, line, atom.count)) return false;
  if (atom.count != header->width)
    return FAIL_AT(line, "%d field%s where atom %lld of the %lld that line %lld lists should have %d",
                   atom.count, atom.count == 1 ? "" : "s", (long long)current->count + 1, self->count,
                   self->count_line, header->width);
  double values[ROW_WIDTH] = {0};
  for (int quantity = 0; quantity < self->request->needed; quantity++) {
    int column = header->columns.index[quantity];
    const char *text = atom.word[column];
    if (strchr(text, ',') || !parse_number(text, &values[quantity]) || !isfinite(values[quantity]))
      return FAIL_AT(line, "column %d (%s) is '%.40s', not a finite number with a decimal point", column + 1,
                     quantity_name(quantity), text);
  }
  if (header->species != COLUMN_MISSING) fprintf(self->species, "%s%c", atom.word[header->species], '\0');
  if (++current->count == self->count) self->next = COUNT;
  return rows_append(self->particles, values);
}

static bool read_line(const text_line *line, void *state) {
  static bool (*const readers[])(xyz_reader *, const text_line *) = {read_count, read_header, read_atom};
  xyz_reader *self = state;
  return readers[self->next](self, line);
}

bool read_xyz(FILE *file, const read_request *request, rows *particles) {
  size_t size;
  xyz_reader self = {request, particles, .species = open_memstream(&particles->frames.species, &size)};
  if (!self.species) return FAIL("out of memory");
  bool ok = rows_resize(particles, 0) && for_each_line(file, request->path, read_line, &self);
  bool kept = !ferror(self.species);
  if (fclose(self.species) != 0 || !kept) return FAIL("out of memory");
  if (ok && self.next != COUNT)
    return FAIL("%s:%lld: the frame lists %lld atoms, but the file ends after %lld; it is cut short",
                request->path, self.count_line, self.count,
                self.next == ATOMS ? (long long)current_frame(&self)->count : 0);
  return ok && (particles->frames.count || FAIL("%s: the file has no frames", request->path));
}
