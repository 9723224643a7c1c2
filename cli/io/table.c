/* Text and CSV tables. */
#include "console.h"
#include "io/comments.h"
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
  collector all;
  preamble above;
  table_layout layout;
  decimal_marks marks;
  text_line unfinished; /* a row with a line break in a quoted field; its number is 0 if there is none */
  bool may_have_labels; /* the first row is 0, 1, 2, ... */
  bool has_cell;
  long long softening_line; /* of a comment that gives a length; or 0 */
  double moment;            /* the latest time that a comment gave */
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
  int column = table->all.columns.index[quantity];
  const char *name = quantity_name(quantity), *text = field_at(row, column);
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
  if (layout->has_index && !*row.field[0])
    return FAIL_AT(line,
                   "no index, though line %lld looks like the header that pandas writes; if that is a "
                   "particle, write 0.0 in it",
                   layout->first_line);
  if (is_total(&row))
    return FAIL_AT(line, "this looks like a row of totals; remove it, or relabel the particle");
  particle next = {0};
  for (int quantity = 0; quantity < table->all.request->needed; quantity++)
    if (!read_value(table, line, &row, quantity, &next.value[quantity])) return false;
  parse_labels(&table->all, row.field, row.count, &next);
  if (!table->all.particles->count)
    table->may_have_labels = table->all.particles->is_bare && counts_from_zero(&row, 0);
  return collect(&table->all, &next);
}

static bool read_comment(table_reader *table, const text_line *line) {
  double moment;
  break_kind kind = mentioned_moment(line->text, &moment);
  if (kind && moment != table->moment) {
    table->moment = moment;
    blocks_break(&table->all.blocks,
                 (block_break){kind, "a comment with a time or step", "write '# frame K' above each"});
  }
  table->softening_line = mentions_softening(line->text, true) ? line->number : table->softening_line;
  table->has_cell |= mentions_cell(line->text);
  return note_ecsv_unit(line, table->all.request, table->all.particles);
}

static bool read_whole_line(table_reader *table, const text_line *line) {
  bool repeats;
  if (!table->layout.first_line) {
    if (!table->all.request->format && strstr(line->text, "Properties=") && !is_comment(line))
      return FAIL_AT(line, "this looks like extended XYZ; end the name in .xyz, or pass --format xyz");
    if (preamble_takes(&table->above, line)) return read_comment(table, line);
    if (!find_layout(&table->above, line, &table->all, &table->layout)) return false;
    if (table->layout.has_index) return true;
  }
  if (!check_later_header(&table->above, line, &table->layout, &repeats)) return false;
  if (repeats)
    blocks_break(&table->all.blocks,
                 (block_break){SEAM, "a repeated header", "write '# frame K' above each"});
  return is_comment(line) ? read_comment(table, line) : repeats || read_row(table, line);
}

/* Spreadsheets quote a field that has a line break. */
static bool ends_inside_quotes(const char *text) {
  const char *open = NULL;
  for (const char *at = text; (at = strchr(at, '"')); at++)
    if (open && at[1] == '"')
      at++;
    else
      open = !open && (at == text || strchr(",;\t", at[-1])) ? at : NULL;
  return open;
}

static bool read_line(const text_line *line, void *state) {
  table_reader *table = state;
  text_line *joined = &table->unfinished;
  if (!joined->number) {
    bool may_be_row = (table->layout.first_line || table->above.header.number) && !is_comment(line);
    if (!may_be_row || !ends_inside_quotes(line->text)) return read_whole_line(table, line);
    *joined = *line;
    return true;
  }
  size_t used = strlen(joined->text);
  if (snprintf(joined->text + used, LINE_SIZE - used, " %s", line->text) >= (int)(LINE_SIZE - used))
    return FAIL_AT(joined, "a quote is not closed");
  if (ends_inside_quotes(joined->text)) return true;
  bool ok = read_whole_line(table, joined);
  joined->number = 0;
  return ok;
}

bool read_table(FILE *file, const read_request *request, rows *particles) {
  table_reader table = {.all = collector_for(request, particles), .moment = NAN};
  if (!for_each_line(file, request->path, read_line, &table)) return false;
  if (table.unfinished.number) return FAIL_AT(&table.unfinished, "a quote is not closed");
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
  if (table.may_have_labels && particles->count > 1 &&
      (table.marks.point_line || !strchr(table.layout.separators, ' ')))
    return FAIL(
        "%s:%lld: 0, 1, 2, ... may be the header that pandas writes for unnamed columns; remove it if so, "
        "or write 0.0 if it is a particle",
        request->path, table.layout.first_line);
  if (!check_softening_comment(table.softening_line, request, particles) || !collect_end(&table.all))
    return false;
  for (int64_t k = 0; table.has_cell && k < particles->frames.count; k++)
    particles->frames.frame[k].cell.doubt = "a box or cell in a comment";
  return true;
}
