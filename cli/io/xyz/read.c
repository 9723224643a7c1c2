/* Extended XYZ: frames of a count, a header, and a line for each atom. */
#include "console.h"
#include "io/collector.h"
#include "io/comments.h"
#include "io/xyz/header.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  collector all;
  enum { COUNT, HEADER, ATOMS } next;
  long long count, found, count_line; /* of the frame being read */
  long long softening_line;           /* of a comment that gives a length; or 0 */
  xyz_header header;
  bool charges_differ, is_charged[2]; /* so far, where the frame has two columns of them */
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
  self->found = 0;
  if (mentions_softening(line->text, false)) self->softening_line = line->number;
  self->charges_differ = self->is_charged[0] = self->is_charged[1] = false;
  return start_frame(&self->all, &self->header.cell, self->header.species_property);
}

/* At a frame's first atom, which shows how wide plain XYZ is. */
static bool find_columns(xyz_reader *self, const text_line *line, int width) {
  const read_request *request = self->all.request;
  xyz_header *header = &self->header;
  columns *found = &self->all.columns;
  char place[PATH_MAX + 32];
  snprintf(place, sizeof place, "%s:%lld", line->path, self->count_line + 1);
  bool is_plain = !header->width;
  if (is_plain) header->width = width > 4 ? width : 4;
  if (request->columns || request->needed <= CHARGE) header->second_charge = COLUMN_MISSING;
  *found = header->columns;
  const char *soft = field_at(&header->names, found->index[SOFTENING]);
  if (*soft && request->wants_softening && !names_plain_softening(soft))
    return FAIL(UNSURE_SOFTENING, place, soft);
  if (request->columns)
    return columns_listed(request, is_plain ? NULL : &header->names, header->width, place, found);
  if (found->index[0] == COLUMN_MISSING) return FAIL("%s: Properties has no pos:R:3", place);
  return columns_first_fault(found, request->needed) == request->needed ||
         FAIL("%s: %s; give one for each species with --charges, or if a column has them, " HOW_TO_LIST,
              place,
              is_plain ? "plain XYZ has no charges" : "Properties has no charge, charges or initial_charges",
              request->columns_option);
}

/* ASE writes its initial charges beside the computed ones, and zeros for those that were never set. */
static bool merge_charges(xyz_reader *self, const text_line *line, const char *other, double *charge) {
  double second;
  if (!parse_number(other, &second) || !isfinite(second))
    return FAIL_AT(line, "the charge '%.40s' is not a finite number", other);
  self->charges_differ |= second != *charge;
  self->is_charged[0] |= *charge != 0;
  self->is_charged[1] |= second != 0;
  if (*charge == 0) *charge = second;
  return !self->charges_differ || !self->is_charged[0] || !self->is_charged[1] ||
         FAIL_AT(line, "the charges in columns %d and %d differ; to choose, " HOW_TO_LIST,
                 self->header.columns.index[CHARGE] + 1, self->header.second_charge + 1,
                 self->all.request->columns_option);
}

static bool read_atom(xyz_reader *self, const text_line *line) {
  const xyz_header *header = &self->header;
  words all;
  particle atom;
  split_words(line, &all);
  if (self->found++ == 0 && !find_columns(self, line, all.count)) return false;
  if (all.count != header->width)
    return FAIL_AT(line, "%d field%s where atom %lld of the %lld that line %lld lists should have %d",
                   all.count, all.count == 1 ? "" : "s", self->found, self->count, self->count_line,
                   header->width);
  if (self->found == self->count) self->next = COUNT;
  return parse_particle(&self->all, line, all.word, all.count, &atom) &&
         (header->second_charge < 0 ||
          merge_charges(self, line, all.word[header->second_charge], &atom.value[CHARGE])) &&
         collect_atom(&self->all, &atom);
}

static bool read_line(const text_line *line, void *state) {
  static bool (*const readers[])(xyz_reader *, const text_line *) = {read_count, read_header, read_atom};
  xyz_reader *self = state;
  return readers[self->next](self, line);
}

bool read_xyz(FILE *file, const read_request *request, rows *particles) {
  xyz_reader self = {.all = collector_for(request, particles)};
  bool ok = collect_lines(&self.all, file, read_line, &self);
  if (ok && self.next != COUNT)
    return FAIL("%s:%lld: the frame lists %lld atoms, but the file ends after %lld; it is cut short",
                request->path, self.count_line, self.count, self.next == ATOMS ? self.found : 0);
  return ok && check_softening_comment(self.softening_line, request, particles) &&
         (particles->frames.count || FAIL("%s: the file has no frames", request->path));
}
