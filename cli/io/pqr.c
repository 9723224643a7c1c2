/* PQR files. An atom's record ends in x, y, z, charge and radius; what comes before varies, so it is read
 * from the right. */
#include "console.h"
#include "io/fields.h"
#include "io/formats.h"
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { NUMBERS = 5 };

typedef struct {
  rows *particles;
  bool model_ended;
} pqr_reader;

static bool is_record(const char *text, const char *name) {
  size_t length = strlen(name);
  return strncasecmp(text, name, length) == 0 && !isalpha((unsigned char)text[length]);
}

static bool is_atom(const char *text) { return is_record(text, "ATOM") || is_record(text, "HETATM"); }

/* As after a quote, a line's number or an invisible character. A # comments a record out. */
static bool hides_atom(const char *text) {
  while (*text && *text != '#' && !isalpha((unsigned char)*text)) text++;
  return is_atom(text);
}

/* Whether a number starts at `at` with no blank before it: -100.123-200.456, or 999.0001000.000 in %8.3f. */
static bool starts_fused_number(const char *text, const char *at) {
  if (at == text || !isdigit((unsigned char)at[-1])) return false;
  if (*at == '-') return true;
  return at - text >= 4 && at[-4] == '.' && strspn(at - 3, DIGITS) == 7 && at[4] == '.';
}

static bool split_record(const text_line *line, fields *words) {
  char spaced[LINE_SIZE], *out = spaced;
  if (strlen(line->text) >= LINE_SIZE / 2) return FAIL_AT(line, "the record is too long for one atom");
  for (const char *in = line->text; *in; in++) {
    if (starts_fused_number(line->text, in)) *out++ = ' ';
    *out++ = *in;
  }
  *out = '\0';
  split_fields(spaced, BLANKS, words);
  return true;
}

static bool is_element_symbol(const char *word) { return isalpha((unsigned char)*word) && strlen(word) <= 2; }

static bool is_integer(const char *word) { return word[strspn(word, "-" DIGITS)] == '\0'; }

/* A missing number would make the residue's number x, and an extra one would put x before it. */
static bool follows_residue(const char *before, const char *x) {
  double number;
  if (strchr(before, '.') && parse_number(before, &number)) return false;
  return !is_integer(x) || is_integer(before);
}

static bool read_atom(const text_line *line, rows *particles) {
  fields words;
  if (!split_record(line, &words)) return false;
  int first = words.count - NUMBERS - (words.count > 0 && is_element_symbol(words.field[words.count - 1]));
  if (first < 3 || !follows_residue(words.field[first - 1], words.field[first]))
    return FAIL_AT(line, "the record does not end in exactly x, y, z, charge and radius; is it cut short?");
  double values[NUMBERS];
  for (int i = 0; i < NUMBERS; i++)
    if (!parse_number(words.field[first + i], &values[i]) || !isfinite(values[i]))
      return FAIL_AT(line,
                     "'%.40s' is not a finite number; the record must end in x, y, z, charge and radius",
                     words.field[first + i]);
  return rows_append(particles, values);
}

/* Other lines are skipped, so an escape code that hid a record's name would lose the atom unnoticed. */
static bool read_record(const text_line *line, void *state) {
  pqr_reader *pqr = state;
  if (strchr(line->text, '\033'))
    return FAIL_AT(line,
                   "a terminal's escape code; write the file without colours, as by grep --color=never");
  const char *text = line->text + strspn(line->text, BLANKS);
  if (is_record(text, "ENDMDL") || is_record(text, "MODEL")) pqr->model_ended = pqr->particles->count > 0;
  if (!is_atom(text)) return !hides_atom(text) || FAIL_AT(line, "stray characters before the record's name");
  if (pqr->model_ended) return FAIL_AT(line, "a second MODEL starts; keep one model in the file");
  return read_atom(line, pqr->particles);
}

bool read_pqr(FILE *file, const read_request *request, rows *particles) {
  if (request->columns)
    return FAIL("%s: %s does not apply to PQR files", request->path, request->columns_option);
  pqr_reader pqr = {.particles = particles};
  return for_each_line(file, request->path, read_record, &pqr) &&
         (particles->count > 0 || FAIL("%s: no ATOM or HETATM records", request->path));
}
