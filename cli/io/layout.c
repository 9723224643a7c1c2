#include "io/layout.h"

#include "console.h"
#include <limits.h>
#include <string.h>

#define ANY_SEPARATOR BLANKS ",;|"
#define COMMENT_MARKS "#%"

bool is_comment(const text_line *line) {
  const char *text = line->text + strspn(line->text, BLANKS);
  return *text == '%' || starts_comment(text);
}

static const char *without_comment_marks(const text_line *line) {
  const char *text = line->text + strspn(line->text, BLANKS);
  return is_comment(line) ? text + strspn(text, COMMENT_MARKS) : line->text;
}

int count_numbers(const fields *row) {
  int numbers = 0;
  double value;
  for (int i = 0; i < row->count; i++) numbers += parse_number(row->field[i], &value);
  return numbers;
}

const char *split_best(const text_line *line, fields *row) {
  static const char *const candidates[] = {";", ",", BLANKS, "|"};
  int best = 0, most = -1;
  for (int i = 0; i < LENGTH(candidates); i++) {
    split_fields(line->text, candidates[i], row);
    int numbers = count_numbers(row);
    if (numbers > most) best = i, most = numbers;
  }
  split_fields(line->text, candidates[best], row);
  return candidates[best];
}

/* Keeps only the words of a line that name a quantity: "columns: m [kg] x y z" leaves m, x, y, z. */
static void split_known_names(const text_line *line, fields *names) {
  split_fields(without_comment_marks(line), ANY_SEPARATOR ":=", names);
  int kept = 0;
  for (int i = 0; i < names->count; i++)
    if (quantity_named(names->field[i]) != COLUMN_MISSING) names->field[kept++] = names->field[i];
  names->count = names->filled = kept;
}

static bool names_positions(const text_line *line) {
  fields names;
  split_known_names(line, &names);
  columns found = columns_named(&names);
  return found.index[0] != COLUMN_MISSING && found.index[1] != COLUMN_MISSING &&
         found.index[2] != COLUMN_MISSING;
}

static bool has_plain_header(const preamble *above) {
  return above->header.number && !is_comment(&above->header);
}

/* Errs towards rows, so that a damaged first row is reported and not skipped as a title. */
static bool looks_like_row(const preamble *above, const text_line *line) {
  fields row;
  split_best(line, &row);
  int numbers = count_numbers(&row), words = -numbers;
  for (int i = 0; i < row.count; i++) words += row.field[i][0] != '\0';
  if (numbers >= 3 || (numbers == 2 && words <= 2) || (numbers == 1 && has_plain_header(above))) return true;
  split_fields(line->text, ANY_SEPARATOR, &row);
  return row.count >= 3 && 2 * count_numbers(&row) > row.count;
}

bool preamble_takes(preamble *above, const text_line *line) {
  bool comment = is_comment(line);
  if (!comment && looks_like_row(above, line)) return false;
  if (names_positions(line) && !(comment && has_plain_header(above))) above->header = *line;
  if (!comment && line->text[strspn(line->text, ANY_SEPARATOR "\"")]) above->last = *line;
  return true;
}

/* Splits a header, and tells whether it has a name for each field of the row. */
static bool split_header(const text_line *header, const char *separators, const fields *row, fields *names) {
  split_fields(without_comment_marks(header), separators, names);
  return row->filled <= names->filled && names->filled <= row->count;
}

/* Under a header with a tab between its names, cells may be empty or hold spaces. */
static bool is_tab_separated(const preamble *above, const text_line *first) {
  fields row, names;
  split_fields(first->text, "\t", &row);
  return has_plain_header(above) && count_numbers(&row) >= 3 &&
         split_header(&above->header, "\t", &row, &names);
}

static bool columns_from_names(const text_line *header, const fields *names, const read_request *request,
                               columns *result) {
  *result = columns_named(names);
  int fault = columns_first_fault(result, request->needed);
  if (fault == request->needed) return true;
  return FAIL_AT(header, "the header has %s column for %s; list the columns in order, as in %s id,q,x,y,z",
                 result->index[fault] == COLUMN_MISSING ? "no" : "more than one", quantity_name(fault),
                 request->columns_option);
}

/* Whether any quantity that the line names is out of its place in x, y, z, q. */
static bool contradicts_usual_order(const text_line *line) {
  fields names;
  split_known_names(line, &names);
  for (int i = 0; i < names.count; i++)
    if (quantity_named(names.field[i]) != i) return true;
  return false;
}

/* Whether the line above the rows heads them in words that we do not know. A title of four words does not. */
static bool has_foreign_header(const preamble *above, const char *separators, const fields *row,
                               fields *names) {
  return above->last.number && split_header(&above->last, separators, row, names) &&
         (!strchr(separators, ' ') || contradicts_usual_order(&above->last));
}

static bool find_columns(const preamble *above, const text_line *first, const fields *row,
                         const read_request *request, table_layout *layout) {
  const text_line *header = &above->header;
  fields names;
  if (!request->columns && !has_plain_header(above) &&
      has_foreign_header(above, layout->separators, row, &names))
    return columns_from_names(&above->last, &names, request, &layout->columns);
  if (!request->columns && header->number) {
    bool fits = split_header(header, layout->separators, row, &names);
    if (!fits) split_known_names(header, &names);
    if (fits || names.count == row->filled)
      return columns_from_names(header, &names, request, &layout->columns);
    if (contradicts_usual_order(header) || (has_plain_header(above) && row->filled != request->needed))
      return FAIL_AT(first,
                     "%d fields, which the header on line %lld does not match; mend it, or list the "
                     "columns in order, as in %s id,q,x,y,z",
                     row->filled, header->number, request->columns_option);
  }
  char place[PATH_MAX + 32];
  snprintf(place, sizeof place, "%s:%lld", first->path, first->number);
  return columns_requested(request, row->filled, place, &layout->columns);
}

bool find_layout(const preamble *above, const text_line *first, const read_request *request,
                 table_layout *layout) {
  fields row;
  layout->separators = is_tab_separated(above, first) ? "\t" : split_best(first, &row);
  split_fields(first->text, layout->separators, &row);
  layout->count = row.count;
  layout->filled = row.filled;
  layout->first_line = first->number;
  return find_columns(above, first, &row, request, layout);
}
