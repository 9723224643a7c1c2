#include "io/layout.h"

#include "console.h"
#include "io/comments.h"
#include "io/units.h"
#include <stdlib.h>
#include <string.h>

#define ANY_SEPARATOR BLANKS ",;|"
#define COMMENT_MARKS "#%"

bool is_comment(const text_line *line) {
  const char *text = line->text + strspn(line->text, BLANKS);
  return *text == '%' || starts_comment(text) || strncmp(text, "```", 3) == 0;
}

bool is_empty(const text_line *line) { return !line->text[strspn(line->text, ANY_SEPARATOR "\"")]; }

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

/* A unit in brackets belongs to the name before it, even with a blank between. */
static void split_names(const text_line *line, const char *separators, fields *names) {
  split_fields(without_comment_marks(line), separators, names);
  if (!strchr(separators, ' ')) return;
  int kept = 0;
  for (int i = 0; i < names->count; i++)
    if (kept && *names->field[i] && strchr("([", *names->field[i]))
      names->storage[names->field[i] - names->storage - 1] = ' ';
    else
      names->field[kept++] = names->field[i];
  names->filled -= names->filled ? names->count - kept : 0;
  names->count = kept;
}

/* Keeps only the words of a line that name a quantity: "columns: m [kg] x y z" leaves m, x, y, z. */
static void split_known_names(const text_line *line, fields *names) {
  split_names(line, ANY_SEPARATOR ":=", names);
  int kept = 0;
  for (int i = 0; i < names->count; i++)
    if (quantity_named(names->field[i]) != NO_ROLE) names->field[kept++] = names->field[i];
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

static bool reads_like_header(const text_line *line) {
  fields words;
  split_names(line, ANY_SEPARATOR, &words);
  return suggest_another_order(&words);
}

bool preamble_takes(preamble *above, const text_line *line) {
  bool comment = is_comment(line);
  if (!comment && looks_like_row(above, line)) return false;
  if (names_positions(line) && !(comment && has_plain_header(above))) above->header = *line;
  if (line->number == above->header.number + 1) above->units = *line;
  if (comment && (reads_like_header(line) || !reads_like_header(&above->remark))) above->remark = *line;
  if (mentions_another_order(line->text)) above->legend = line->number;
  if (!comment && !is_empty(line)) above->last = *line;
  return true;
}

static bool fits(const fields *names, const fields *row) {
  return row->filled <= names->filled && names->filled <= row->count;
}

bool split_header(const text_line *header, const char *separators, const fields *row, fields *names) {
  split_fields(without_comment_marks(header), separators, names);
  if (!fits(names, row)) split_names(header, ANY_SEPARATOR, names);
  const char *colon = strchr(header->text, ':');
  if (fits(names, row) || !colon) return fits(names, row);
  text_line rest;
  snprintf(rest.text, sizeof rest.text, "%s", colon + 1);
  split_names(&rest, ANY_SEPARATOR, names);
  return fits(names, row);
}

/* Under a header with a tab between its names, cells may be empty or hold spaces. */
static bool is_tab_separated(const preamble *above, const text_line *first) {
  fields row, names;
  split_fields(first->text, "\t", &row);
  split_fields(above->header.text, "\t", &names);
  return has_plain_header(above) && count_numbers(&row) >= 3 && fits(&names, &row);
}

/* Whether any quantity that the line names is out of its place in x, y, z, q. */
static bool contradicts_usual_order(const text_line *line) {
  fields names;
  split_known_names(line, &names);
  for (int i = 0; i < names.count; i++)
    if (quantity_named(names.field[i]) != i) return true;
  return false;
}

/* Whether a line heads the rows in words that we do not know. A title of four words does not. */
static bool is_foreign_header(const text_line *line, const char *separators, const fields *row,
                              const read_request *request, fields *names) {
  if (!line->number || !split_header(line, separators, row, names)) return false;
  if (request->columns && columns_are_among(request, names)) return true;
  bool is_separated = !strchr(separators, ' ') && strstr(line->text, separators);
  return suggest_another_order(names) ||
         (!is_comment(line) && (is_separated || contradicts_usual_order(line)));
}

/* The line that has a name for each of the row's fields, or null. */
static const text_line *find_names(const preamble *above, const char *separators, const fields *row,
                                   const read_request *request, fields *names) {
  const text_line *header = &above->header;
  if (!has_plain_header(above) && is_foreign_header(&above->last, separators, row, request, names))
    return &above->last;
  if (!header->number)
    return is_foreign_header(&above->remark, separators, row, request, names) ? &above->remark : NULL;
  if (split_header(header, separators, row, names)) return header;
  split_known_names(header, names);
  return names->count == row->filled ? header : NULL;
}

static bool note_row_of_units(const preamble *above, const char *separators, const fields *row,
                              collector *all) {
  fields units;
  split_fields(without_comment_marks(&above->units), separators, &units);
  if (above->units.number != above->header.number + 1 || units.count < row->filled ||
      units.filled > row->count)
    return true;
  for (int role = 0; role <= SOFTENING; role++) {
    int column = role == CHARGE ? COLUMN_MISSING : all->columns.index[role];
    const char *unit = field_at(&units, column);
    if (!note_unit_in(unit, unit, place_of(&above->units).text, all->particles)) return false;
  }
  return true;
}

/* Under pandas' labels the first column is the index, and the others have no names. */
static bool choose_after_index(const text_line *first, int width, collector *all) {
  bool is_listed = all->request->columns;
  if (!collector_choose(all, NULL, width - !is_listed, place_of(first).text)) return false;
  for (int quantity = 0; !is_listed && quantity < all->request->needed; quantity++)
    all->columns.index[quantity]++;
  return true;
}

static bool find_columns(const preamble *above, const text_line *first, const fields *row,
                         const table_layout *layout, collector *all) {
  const read_request *request = all->request;
  const text_line *header = &above->header;
  fields names;
  if (layout->has_index) return choose_after_index(first, row->filled, all);
  const text_line *named = find_names(above, layout->separators, row, request, &names);
  if (named)
    return collector_choose(all, &names, names.filled, place_of(named).text) &&
           (named != header || note_row_of_units(above, layout->separators, row, all));
  bool misfits = header->number && (contradicts_usual_order(header) ||
                                    (has_plain_header(above) && row->filled != request->needed));
  if (!request->columns && (misfits || above->legend))
    return FAIL_AT(first, "%d fields, which the header on line %lld does not match; mend it, or " HOW_TO_LIST,
                   row->filled, misfits ? header->number : above->legend, request->columns_option);
  return collector_choose(all, NULL, row->filled, place_of(first).text);
}

bool counts_from_zero(const fields *row, int first) {
  for (int i = first; i < row->filled; i++)
    if (!*row->field[i] || row->field[i][strspn(row->field[i], DIGITS)] ||
        strtol(row->field[i], NULL, 10) != i - first)
      return false;
  return row->filled - first >= 3;
}

bool find_layout(const preamble *above, const text_line *first, collector *all, table_layout *layout) {
  fields row;
  layout->separators = is_tab_separated(above, first) ? "\t" : split_best(first, &row);
  const char *labels = *first->text == '\t' ? "\t" : layout->separators;
  split_fields(first->text, labels, &row);
  layout->has_index = !above->header.number && counts_from_zero(&row, 1) &&
                      (!*row.field[0] || is_listed(row.field[0], " id index "));
  if (layout->has_index) layout->separators = labels;
  split_fields(first->text, layout->separators, &row);
  layout->count = row.count;
  layout->filled = row.filled;
  layout->first_line = first->number;
  return find_columns(above, first, &row, layout, all);
}

bool check_later_header(const preamble *above, const text_line *line, const table_layout *layout,
                        bool *repeats) {
  fields names, first;
  *repeats = above->header.number && strcmp(line->text, above->header.text) == 0;
  if (*repeats || !is_comment(line) || !names_positions(line)) return true;
  split_names(line, layout->separators, &names);
  if (names.filled != layout->filled) return true;
  split_known_names(line, &names);
  split_known_names(&above->header, &first);
  for (int i = 0; i < names.count; i++)
    if (quantity_named(names.field[i]) != (i < first.count ? quantity_named(first.field[i]) : i))
      return FAIL_AT(line,
                     "another header starts here, with the columns in a new order; give all rows one order");
  *repeats = true;
  return true;
}
