/* A text table of pairs: i, j, and perhaps a scale. */
#include "console.h"
#include "io/layout.h"
#include <math.h>
#include <string.h>

enum { PAIR_WIDTH = PAIR_SCALE + 1 };

typedef struct {
  rows *pairs;
  text_line heading; /* the last line above the rows; a comment only if no other is */
  int column[PAIR_WIDTH];
  int widest;
} pair_reader;

static void find_named(const fields *names, int column[PAIR_WIDTH]) {
  static const char *const spellings[PAIR_WIDTH] = {" i ai atom1 atom_i ", " j aj atom2 atom_j ",
                                                    " scale factor "};
  for (int k = 0; k < PAIR_WIDTH; k++) {
    column[k] = COLUMN_MISSING;
    for (int i = 0; i < names->count; i++)
      if (is_listed(names->field[i], spellings[k])) column[k] = i;
  }
}

/* Beside i and j, a column that is neither named scale nor pandas' index could be the scale or not. */
static bool choose_pair_columns(pair_reader *self, const char *separators, const fields *row) {
  fields names;
  int named[PAIR_WIDTH];
  if (!self->heading.number) return true;
  /* A row may leave its scale out, so only a comment must match it to be a header. */
  if (is_comment(&self->heading)) {
    if (!split_header(&self->heading, separators, row, &names)) return true;
  } else {
    split_fields(self->heading.text, strpbrk(self->heading.text, ",;\t|") ? ",;\t|" : BLANKS, &names);
    if (names.filled > row->count + 1) return true; /* a title */
  }
  find_named(&names, named);
  bool has_index = !*names.field[0], has_scale = named[PAIR_SCALE] >= 0;
  if (named[0] >= 0 && named[1] >= 0 && (has_scale || names.filled == PAIR_SCALE + has_index)) {
    memcpy(self->column, named, sizeof named);
    self->widest = names.filled;
    return true;
  }
  return (!has_index && named[0] < PAIR_SCALE && named[1] < PAIR_SCALE &&
          (!has_scale || named[PAIR_SCALE] == PAIR_SCALE)) ||
         FAIL_AT(&self->heading, "call the columns i, j and scale, or put them in that order with no others");
}

static bool read_pair(const pair_reader *self, const text_line *line, const fields *row) {
  if (row->filled <= self->column[0] || row->filled <= self->column[1] || row->filled > self->widest)
    return FAIL_AT(line, "%d field%s; a pair is i, j and perhaps a scale", row->filled,
                   row->filled == 1 ? "" : "s");
  double values[ROW_WIDTH] = {0};
  for (int k = 0; k < PAIR_WIDTH; k++) {
    int column = self->column[k];
    const char *text = field_at(row, column);
    if (k == PAIR_SCALE && !*text) break;
    if (!parse_number(text, &values[k]) || !isfinite(values[k]))
      return FAIL_AT(line, "column %d (%s) is '%.40s', not a finite number", column + 1, pair_column_name(k),
                     text);
    if (k < PAIR_SCALE && comma_may_group(text))
      return FAIL_AT(line, "'%.40s' is no index; do not group digits", text);
  }
  return rows_append(self->pairs, values);
}

static bool read_line(const text_line *line, void *state) {
  pair_reader *self = state;
  fields row;
  bool is_first = !self->pairs->count;
  if (is_first && is_comment(line) && (!self->heading.number || is_comment(&self->heading)))
    self->heading = *line;
  if (is_comment(line) || is_empty(line)) return true;
  const char *separators = split_best(line, &row);
  if (is_first && count_numbers(&row) < 2 && !strspn(row.field[0], DIGITS))
    return self->heading = *line, true;
  return (!is_first || choose_pair_columns(self, separators, &row)) && read_pair(self, line, &row);
}

bool read_text_pairs(FILE *file, const read_request *request, rows *pairs) {
  pair_reader self = {pairs, .column = {0, 1, PAIR_SCALE}, .widest = PAIR_WIDTH};
  return rows_resize(pairs, 0) && for_each_line(file, request->path, read_line, &self);
}
