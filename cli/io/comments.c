#include "io/comments.h"

#include "console.h"
#include "io/names.h"
#include "io/units.h"
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define WORD_START "(^|[^a-z])"
#define NUMBER "[-+]?[0-9]*[.]?[0-9]+(e[-+]?[0-9]+)?"
#define OPENING "[][ \t\"'({]*"
#define BETWEEN "[][ \t,;x]+"

enum { GROUPS = 6, LONGEST = 256 };

typedef struct {
  const char *source;
  regex_t compiled;
  bool is_ready;
} pattern;

typedef struct {
  char group[GROUPS][LONGEST];
} match;

/* Looks only at the start of a long text, which bounds the time. */
static bool matches(pattern *sought, const char *text, match *found) {
  char start[4 * LONGEST];
  regmatch_t at[GROUPS];
  if (!strpbrk(text, DIGITS ":")) return false;
  snprintf(start, sizeof start, "%.*s", (int)sizeof start - 1, text);
  if (!sought->is_ready)
    sought->is_ready = regcomp(&sought->compiled, sought->source, REG_EXTENDED | REG_ICASE) == 0;
  if (!sought->is_ready || regexec(&sought->compiled, start, found ? GROUPS : 0, at, 0) != 0) return false;
  for (int i = 0; found && i < GROUPS; i++)
    snprintf(found->group[i], LONGEST, "%.*s", (int)(at[i].rm_eo - at[i].rm_so),
             at[i].rm_so < 0 ? "" : start + at[i].rm_so);
  return true;
}

#define CELL_WORD WORD_START "(l?box|(unit|super)?cell|lattice|pbc|cryst1)"
#define SIZE_WORD "[ _,-]*(size|side|length|edge|vector|dimension|dim|bound|parameter|lx|l)s?"
#define UNIT " ?([[(][^])]*[])])?[ \t]*"
#define NOT_ZERO "[-+]?[0.]*[1-9]"
#define THREE_NUMBERS "[-+0.e \t]*" NOT_ZERO "[-+0-9.e]*" BETWEEN NUMBER BETWEEN NUMBER

bool mentions_cell(const char *text) {
  static pattern open = {.source = WORD_START "(non|not)[ -]?periodic|periodic ?[=:] ?(0|f|no)"};
  static pattern cell[] = {
      {.source = CELL_WORD "(" SIZE_WORD ")*" UNIT "[=:]" OPENING "([a-z]+ ?= ?)?" NOT_ZERO},
      {.source = CELL_WORD "(" SIZE_WORD ")*" UNIT "[=:]?" OPENING THREE_NUMBERS},
      {.source = "box(" SIZE_WORD ")+ (of |is )?" NOT_ZERO},
      {.source = WORD_START "(l[xyz] ?= ?" NOT_ZERO "|periodic.*[ =:]" NOT_ZERO ")|[1-9].* periodic"}};
  for (int i = 0; i < LENGTH(cell); i++)
    if (matches(&cell[i], text, NULL)) return !matches(&open, text, NULL);
  return false;
}

bool mentions_softening(const char *text) {
  static pattern length = {.source = "softening([ _]length)?" UNIT "[=:] ?" NOT_ZERO};
  return matches(&length, text, NULL);
}

break_kind mentioned_moment(const char *text, double *moment) {
  static pattern stamp = {.source = WORD_START
                          "(t ?=|(time ?step|time|step|iteration|model|snapshot|frame)[ \t]*[=:#]?)"
                          "[ \t]*(" NUMBER ")"};
  match found;
  if (!matches(&stamp, text, &found) || (found.group[2][0] == 'T' && !found.group[3][0])) return NO_BREAK;
  *moment = strtod(found.group[4], NULL);
  return strcasecmp(found.group[3], "frame") == 0 ? NEW_FRAME : NEW_TIME;
}

/* Without the word "column", the name must not start a sentence. */
bool mentions_another_order(const char *text) {
  static pattern entry = {.source = "^[#% \t]*(col(umn)?[ .]*)?[[(]?([1-4])[]):.= \t-]+([a-z_]+)( [a-z])?"};
  match found;
  if (!matches(&entry, text, &found) || (!found.group[1][0] && found.group[5][0])) return false;
  int role = role_named(found.group[4]);
  return role != NO_ROLE && role != found.group[3][0] - '1' && (role < ROW_WIDTH || role == ID);
}

bool note_ecsv_unit(const text_line *line, const read_request *request, rows *particles) {
  static pattern entry = {.source = "^# - [{]name: ([^,]+), unit: ([^,}]+)"};
  match found;
  if (!matches(&entry, line->text, &found)) return true;
  int role = role_named_exactly(found.group[1]);
  bool is_length = (role >= 0 && role < CHARGE) || (role == SOFTENING && request->wants_softening);
  return !is_length ||
         note_length_unit(length_unit_in(found.group[2]), found.group[1], line->path, particles);
}
