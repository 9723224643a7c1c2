/* PQR files. An atom's record ends in x, y, z, charge and radius; what comes before varies, so it is read
 * from the right. */
#include "console.h"
#include "io/blocks.h"
#include "io/comments.h"
#include "io/fields.h"
#include "io/units.h"
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { RADIUS = ROW_WIDTH, NUMBERS };

typedef struct {
  rows *particles;
  blocks blocks;
  cell box;            /* of the latest CRYST1 */
  int words;           /* in the latest atom's record */
  int64_t pdb_records; /* atoms that end like those of PDB */
  bool is_crystal, remarks_on_cell;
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

/* Where x would stand. */
static int first_number(const fields *words) {
  return words->count - NUMBERS - (words->count > 0 && is_element_symbol(words->field[words->count - 1]));
}

static bool is_integer(const char *word) { return word[strspn(word, "-" DIGITS)] == '\0'; }

static size_t decimals(const char *word) { return strchr(word, '.') ? strlen(strchr(word, '.') + 1) : 0; }

static bool is_fraction(const char *word) {
  double number;
  return strchr(word, '.') && parse_number(word, &number);
}

/* A missing number would make the residue's number x, and an extra one would put x before it. A numbered
 * chain hides the first, but then y, z and the charge are written like three coordinates. */
static bool follows_residue(const char *const *x, bool is_like_last) {
  if (is_fraction(x[-1])) return false;
  bool is_shifted =
      decimals(x[1]) >= 3 && decimals(x[1]) == decimals(x[2]) && decimals(x[2]) == decimals(x[3]);
  return !is_integer(*x) || (is_integer(x[-1]) && (is_like_last || !is_shifted));
}

/* An occupancy and a temperature factor, in their columns. */
static bool ends_like_pdb(const char *text, const char *const *x, const double values[NUMBERS]) {
  return strlen(text) > 63 && text[57] == '.' && text[63] == '.' && decimals(x[CHARGE]) == 2 &&
         decimals(x[RADIUS]) == 2 && values[CHARGE] >= 0 && values[CHARGE] <= 1;
}

static bool read_atom(pqr_reader *self, const text_line *line) {
  fields words;
  if (!split_record(line, &words)) return false;
  int first = first_number(&words);
  for (int i = 3; i < first; i++)
    if (is_fraction(words.field[i]) && is_fraction(words.field[i + 1]))
      return FAIL_AT(line, "more numbers than x, y, z, charge and radius; are two records on this line?");
  const char *const *x = words.field + (first < 3 ? 0 : first);
  if (first < 3 || !follows_residue(x, words.count == self->words))
    return FAIL_AT(line, "the record does not end in exactly x, y, z, charge and radius, after the residue's "
                         "number; is it cut short?");
  double values[NUMBERS];
  for (int i = 0; i < NUMBERS; i++)
    if (!parse_number(x[i], &values[i]) || !isfinite(values[i]))
      return FAIL_AT(
          line, "'%.40s' is not a finite number; the record must end in x, y, z, charge and radius", x[i]);
  if (values[RADIUS] < 0)
    return FAIL_AT(line, "the radius is %.40s; the record must end in the charge and then the radius",
                   x[RADIUS]);
  self->words = words.count;
  self->pdb_records += ends_like_pdb(line->text, x, values);
  if (!blocks_add_row(&self->blocks, self->particles)) return false;
  self->particles->frames.frame[self->particles->frames.count - 1].cell = self->box;
  return rows_append(self->particles, values);
}

/* Simulations write their box with the space group P 1, but a few crystals have that too. A unit cube stands
 * for no cell. */
static bool read_cryst1(pqr_reader *self, const text_line *line) {
  enum { GROUP = 7 };
  fields words;
  double numbers[GROUP - 1];
  if (!split_record(line, &words)) return false;
  self->box = (cell){0};
  for (int i = 1; i < GROUP; i++)
    if (i >= words.count || !parse_number(words.field[i], &numbers[i - 1])) return true;
  const char *const *group = words.field + GROUP;
  int rest = words.count - GROUP; /* the group's symbol, and perhaps a count of molecules */
  bool is_p1 = rest == 0 || (rest <= 2 && is_listed(group[0], " P1 1 ")) ||
               (rest >= 2 && rest <= 3 && is_listed(group[0], " P ") && is_listed(group[1], " 1 "));
  bool is_placeholder = numbers[0] == 1 && numbers[1] == 1 && numbers[2] == 1;
  self->is_crystal = !is_p1;
  if (is_p1 && !is_placeholder && cell_set_parameters(&self->box, numbers))
    self->box.doubt = "a CRYST1 cell in P 1";
  return true;
}

static bool check_no_atom(const text_line *line, const char *text) {
  if (hides_atom(text)) return FAIL_AT(line, "stray characters before the record's name");
  if (*text == '#' || strncasecmp(text, "REMARK", 6) == 0 || is_record(text, "SIGATM")) return true;
  fields words;
  if (!split_record(line, &words)) return false;
  int first = first_number(&words), fractions = 0;
  while (first >= 3 && fractions < NUMBERS && is_fraction(words.field[first + fractions])) fractions++;
  return fractions < NUMBERS ||
         FAIL_AT(line, "'%.20s' ends like an atom, but is no ATOM or HETATM", words.field[0]);
}

/* Other lines are skipped, so an escape code that hid a record's name would lose the atom unnoticed. */
static bool read_record(const text_line *line, void *state) {
  pqr_reader *self = state;
  if (strchr(line->text, '\033'))
    return FAIL_AT(line, "write the file without colours, as by grep --color=never");
  const char *text = line->text + strspn(line->text, BLANKS);
  if (is_atom(text)) return read_atom(self, line);
  if (is_record(text, "CRYST1")) return read_cryst1(self, line);
  if (*text == '#' || strncasecmp(text, "REMARK", 6) == 0) self->remarks_on_cell |= mentions_cell(text);
  if (is_record(text, "ENDMDL") || is_record(text, "MODEL"))
    blocks_break(&self->blocks, (block_break){.kind = NEW_FRAME});
  if (is_record(text, "END"))
    blocks_break(&self->blocks,
                 (block_break){SEAM, "END", "replace it by ENDMDL or choose one with --frame"});
  return check_no_atom(line, text);
}

bool read_pqr(FILE *file, const read_request *request, rows *particles) {
  pqr_reader self = {.particles = particles};
  particles->length_unit = ANGSTROM;
  if (!for_each_line(file, request->path, read_record, &self)) return false;
  if (!particles->count) return FAIL("%s: no ATOM or HETATM records", request->path);
  if (self.pdb_records == particles->count && request->needed > CHARGE)
    return FAIL(
        "%s: this is PDB, with occupancies and temperature factors where charges and radii should be; "
        "assign charges first, as pdb2pqr does",
        request->path);
  if (!blocks_settle(&self.blocks, request, particles)) return false;
  cell *first = &particles->frames.frame->cell;
  if (!first->has_vectors && particles->frames.count == 1) *first = self.box;
  if (self.remarks_on_cell && !self.is_crystal && !first->doubt)
    for (int64_t k = 0; k < particles->frames.count; k++)
      particles->frames.frame[k].cell.doubt = "a box or cell in a remark";
  return true;
}
