#include "io/comments.h"

#include "console.h"
#include "io/names.h"
#include "io/units.h"
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NUMBER "[-+]?[0-9]*[.]?[0-9]+(e[-+]?[0-9]+)?"
#define OPENING "[][ \t\"'({]*"
#define BETWEEN "[][ \t,;x]+"

#define CELL_NAME WORD_START "(" CELL_WORD "|pbc|cryst1)(" SIZE_WORD "|" JOINT "(bound|parameter|lx)s?)*"
#define UNIT " ?([[(][^])]*[])])?[ \t]*"
#define NOT_ZERO "[-+]?[0.]*[1-9]"
#define THREE_NUMBERS "[-+0.e \t]*" NOT_ZERO "[-+0-9.e]*" BETWEEN NUMBER BETWEEN NUMBER
#define LENGTH_UNIT " ?(a|ang[a-z]*|\u00C5|bohr|nm|[km]?pc)" WORD_END
/* Unlike the count in "water box 216 molecules". */
#define MEASURE "([0-9]*[.]0*[1-9]|[1-9][0-9]*([.][0-9]|e[-+0-9]|" LENGTH_UNIT "|[ \t.]*($|[],;)])))"

bool mentions_cell(const char *text) {
  static pattern open = {.source = WORD_START "(non|not)[ -]?periodic|periodic ?[=:] ?(0|f|no)"};
  static pattern cell[] = {
      {.source = CELL_NAME UNIT "([=:]" OPENING "([a-z]+ ?= ?)?" NOT_ZERO "|(of |is )?" MEASURE ")"},
      {.source = "(" CELL_NAME "|" WORD_START "abc)" UNIT "[=:]?" OPENING THREE_NUMBERS},
      {.source = "box(" SIZE_WORD ")+ (of |is )?" NOT_ZERO "|[0-9]" LENGTH_UNIT "([a-z]+ )?box" WORD_END},
      {.source = WORD_START "a ?= ?" NOT_ZERO "[^=]*[ ,;]b ?= ?" NOT_ZERO "[^=]*[ ,;]c ?= ?" NOT_ZERO},
      {.source = WORD_START "(l_?[xyz] ?= ?" NOT_ZERO "|periodic.*[ =:]" NOT_ZERO ")|[1-9].* periodic"}};
  static pattern edge = {.source = "(^|[^a-z_/:])(l)" UNIT "[=:]" OPENING NOT_ZERO};
  if (!strpbrk(text, DIGITS)) return false;
  match found;
  bool any = matches(&edge, text, &found) && *found.group[2] == 'L'; /* l is a degree or a longitude */
  for (int i = 0; i < LENGTH(cell) && !any; i++) any = matches(&cell[i], text, NULL);
  return any && !matches(&open, text, NULL);
}

bool mentions_softening(const char *text, bool may_be_epsilon) {
  static pattern length = {.source = "(softening[a-z_]*( length)?|(^|[^a-z_])" SOFTENING_NAME ")" UNIT
                                     "([=:][ \t\"]*" NOT_ZERO "|(of |is )?" MEASURE ")"},
                 chemists = {.source = "sigma|dielectric|permittivity"};
  match found;
  return matches(&length, text, &found) &&
         (!names_epsilon(found.group[0]) || (may_be_epsilon && !matches(&chemists, text, NULL)));
}

bool check_softening_comment(long long line, const read_request *request, const rows *particles) {
  return !line || !request->wants_softening || !reads_sources(request) || particles->length ||
         FAIL("%s:%lld: the comment gives a softening, it seems; pass its Plummer-equivalent length to "
              "--softening, or 0 for none",
              request->path, line);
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
  return !is_length || note_unit_in(found.group[2], found.group[1], line->path, particles);
}
