/* A text table of pairs: i, j, and perhaps a scale. */
#include "console.h"
#include "io/layout.h"
#include <math.h>
#include <string.h>
#include <strings.h>

/* Names in another order than ours, or pandas' unnamed index, would be misread. */
static bool check_heading(const text_line *line) {
  fields names;
  split_fields(line->text, strpbrk(line->text, ",;\t") ? ",;\t" : BLANKS, &names);
  for (int i = 0; i < PAIR_SCALE && names.filled > PAIR_SCALE; i++)
    if (!*names.field[i] || strncasecmp(names.field[i], "scale", 5) == 0)
      return FAIL_AT(line, "the columns must be i, j and perhaps a scale, in that order and with no others");
  return true;
}

static bool read_line(const text_line *line, void *state) {
  rows *pairs = state;
  fields row;
  if (is_comment(line)) return true;
  split_best(line, &row);
  if (row.filled == 0) return true;
  bool is_heading = !pairs->count && count_numbers(&row) < 2 && !strspn(row.field[0], DIGITS);
  if (is_heading) return check_heading(line);
  if (row.filled < PAIR_SCALE || row.filled > PAIR_SCALE + 1)
    return FAIL_AT(line, "%d field%s; a pair is i, j and perhaps a scale", row.filled,
                   row.filled == 1 ? "" : "s");
  double values[ROW_WIDTH] = {0};
  for (int i = 0; i < row.filled; i++) {
    if (!parse_number(row.field[i], &values[i]) || !isfinite(values[i]))
      return FAIL_AT(line, "column %d (%s) is '%.40s', not a finite number", i + 1, pair_column_name(i),
                     row.field[i]);
    if (i < PAIR_SCALE && comma_may_group(row.field[i]))
      return FAIL_AT(line, "'%.40s' is no index; do not group digits", row.field[i]);
  }
  return rows_append(pairs, values);
}

bool read_text_pairs(FILE *file, const read_request *request, rows *pairs) {
  return rows_resize(pairs, 0) && for_each_line(file, request->path, read_line, pairs);
}
