/* Text and CSV tables. */
#include "console.h"
#include "io/layout.h"
#include <math.h>
#include <string.h>
#include <strings.h>

/* Where each kind of decimal mark was first seen; 0 if it was not. */
typedef struct {
  long long point_line, comma_line;
  bool comma_is_decimal; /* some comma cannot have been grouping thousands */
} decimal_marks;

typedef struct {
  const read_request *request;
  rows *particles;
  preamble above;
  table_layout layout;
  decimal_marks marks;
} table_reader;

static bool note_decimal_mark(decimal_marks *marks, const text_line *line, const char *number) {
  bool comma = strchr(number, ',');
  if (!comma && !strchr(number, '.')) return true;
  long long *seen = comma ? &marks->comma_line : &marks->point_line;
  long long other = comma ? marks->point_line : marks->comma_line;
  if (!*seen) *seen = line->number;
  if (comma && !comma_may_group(number)) marks->comma_is_decimal = true;
  return !other || FAIL_AT(line,
                           "'%.40s' has a %s, but a number on line %lld has a %s; use one decimal mark, and "
                           "do not group thousands",
                           number, comma ? "comma" : "point", other, comma ? "point" : "comma");
}

static bool read_value(table_reader *table, const text_line *line, const fields *row, int quantity,
                       double *value) {
  int column = table->layout.columns.index[quantity];
  const char *name = quantity_name(quantity), *text = column < row->count ? row->field[column] : "";
  if (!*text) return FAIL_AT(line, "column %d (%s) is empty; fill it in or remove the row", column + 1, name);
  if (!parse_number(text, value))
    return FAIL_AT(line,
                   "column %d (%s) is '%.40s', not a number; write it without units or grouped digits, or "
                   "start the line with # if it is no particle",
                   column + 1, name, text);
  if (!isfinite(*value))
    return FAIL_AT(line, "column %d (%s) is '%.40s', which is not finite; mend or remove the row", column + 1,
                   name, text);
  return note_decimal_mark(&table->marks, line, text);
}

/* A spreadsheet's row of totals would pass for a particle. */
static bool is_total(const fields *row) {
  for (int i = 0; i < row->filled; i++)
    if (strncasecmp(row->field[i], "total", 5) == 0 || strcasecmp(row->field[i], "sum") == 0) return true;
  return false;
}

static bool read_row(table_reader *table, const text_line *line) {
  const table_layout *layout = &table->layout;
  fields row;
  split_fields(line->text, layout->separators, &row);
  if (row.filled == 0) return true;
  if (row.count != layout->count && row.filled != layout->filled)
    return FAIL_AT(line,
                   "%d field%s, but line %lld has %d; mend the row if it is cut short or separated "
                   "differently, or start it with # if it is no particle",
                   row.filled, row.filled == 1 ? "" : "s", layout->first_line, layout->filled);
  if (is_total(&row))
    return FAIL_AT(line, "this looks like a row of totals; remove it, or relabel the particle");
  double values[ROW_WIDTH] = {0};
  for (int quantity = 0; quantity < table->request->needed; quantity++)
    if (!read_value(table, line, &row, quantity, &values[quantity])) return false;
  return rows_append(table->particles, values);
}

static bool read_line(const text_line *line, void *state) {
  table_reader *table = state;
  if (!table->layout.first_line) {
    if (!table->request->format && strstr(line->text, "Properties=") && !is_comment(line))
      return FAIL_AT(line, "this looks like extended XYZ; end the name in .xyz, or pass --format xyz");
    if (preamble_takes(&table->above, line)) return true;
    if (!find_layout(&table->above, line, table->request, &table->layout)) return false;
  }
  return is_comment(line) || read_row(table, line);
}

bool read_table(FILE *file, const read_request *request, rows *particles) {
  table_reader table = {.request = request, .particles = particles};
  if (!for_each_line(file, request->path, read_line, &table)) return false;
  if (particles->count == 0)
    return FAIL("%s: no rows of numbers; expected a line of x, y, z%s for each particle", request->path,
                request->needed > CHARGE ? ", q" : "");
  bool comma_is_decimal =
      table.marks.comma_is_decimal || request->decimal_comma || *table.layout.separators == ';';
  if (table.marks.comma_line && !comma_is_decimal)
    return FAIL(
        "%s:%lld: each comma in a number has three digits after it, so it may group thousands; remove "
        "the commas if so, or else pass --decimal-comma",
        request->path, table.marks.comma_line);
  return true;
}
