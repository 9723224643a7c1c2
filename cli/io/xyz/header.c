#include "io/xyz/header.h"

#include "console.h"
#include "io/comments.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define QUOTES "\"'"
#define PUNCTUATION BLANKS QUOTES ",[]{}"

enum { LATTICE, PBC, PROPERTIES, KEYS };
static const char *const key_names[KEYS] = {"Lattice", "pbc", "Properties"};

typedef struct {
  const char *start, *end; /* start is null if there is none */
} span;

static const char *skip_blanks(const char *text) { return text + strspn(text, BLANKS); }

/* These two return null if the line ends first. */
static const char *after_quotes(const char *text) {
  for (const char *at = text + 1; *at; at++) {
    if (*at == *text) return at + 1;
    if (*at == '\\' && at[1]) at++;
  }
  return NULL;
}

static const char *after_brackets(const char *text) {
  for (int depth = 0; text && *text;) {
    depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
    text = *text == '"' ? after_quotes(text) : text + 1;
    if (depth == 0) return text;
  }
  return NULL;
}

static const char *after_word(const char *text) { return text + strcspn(text, BLANKS "="); }

static span key_at(const char *text) {
  const char *end = *text == '"' ? after_quotes(text) : NULL;
  return (span){text, end ? end : after_word(text)};
}

/* What follows an equals sign. Its end is null if a quote or bracket stays open. */
static span value_at(const char *after_sign) {
  const char *text = skip_blanks(after_sign);
  if (*text == '[' || *text == '{') return (span){text, after_brackets(text)};
  if (*text == '"' || (*text == '\'' && after_quotes(text))) return (span){text, after_quotes(text)};
  bool is_next_key = text > after_sign && *after_word(text) == '='; /* ASE writes an empty string so */
  return (span){text, is_next_key ? text : after_word(text)};
}

static void split_span(span text, const char *separators, fields *words) {
  char copy[LINE_SIZE];
  snprintf(copy, sizeof copy, "%.*s", (int)(text.end - text.start), text.start);
  for (char *at = copy; (at = strpbrk(at, separators)); at++) *at = ' ';
  split_fields(copy, " ", words);
}

static int key_index(span key) {
  fields words;
  split_span(key, QUOTES, &words);
  int index = 0;
  while (index < KEYS && (words.count != 1 || strcasecmp(words.field[0], key_names[index]) != 0)) index++;
  return index;
}

static bool find_values(const text_line *line, span values[KEYS]) {
  for (const char *text = skip_blanks(line->text); *text; text = skip_blanks(text)) {
    span key = key_at(text);
    text = skip_blanks(key.end);
    if (*text != '=') continue;
    span value = value_at(text + 1);
    if (!value.end)
      return FAIL_AT(line, "the value of %.*s opens with %c but is not closed", (int)(key.end - key.start),
                     key.start, *value.start);
    text = value.end;
    int index = key_index(key);
    if (index == KEYS) continue;
    if (values[index].start) return FAIL_AT(line, "%s is given twice", key_names[index]);
    values[index] = value;
  }
  return true;
}

static bool read_lattice(const text_line *line, span value, cell *box) {
  fields words;
  double numbers[9];
  split_span(value, PUNCTUATION, &words);
  for (int i = 0; i < words.count && i < LENGTH(numbers); i++)
    if (!parse_number(words.field[i], &numbers[i]) || !isfinite(numbers[i]))
      return FAIL_AT(line, "Lattice has '%.40s', which is not a finite number", words.field[i]);
  return cell_set_vectors(box, words.count, numbers) ||
         FAIL_AT(line, "Lattice has %d number%s; write nine, as in Lattice=\"ax ay az bx by bz cx cy cz\"",
                 words.count, words.count == 1 ? "" : "s");
}

static bool is_among(const char *word, const char *const *known) {
  while (*known && strcasecmp(word, *known) != 0) known++;
  return *known;
}

#define IS_AMONG(word, ...) is_among(word, (const char *const[]){__VA_ARGS__, NULL})

static bool read_pbc(const text_line *line, span value, cell *box) {
  fields words;
  split_span(value, PUNCTUATION, &words);
  bool ok = words.count == 3;
  for (int axis = 0; ok && axis < 3; axis++) {
    box->periodic[axis] = IS_AMONG(words.field[axis], "T", "true", "1");
    ok = box->periodic[axis] || IS_AMONG(words.field[axis], "F", "false", "0");
  }
  return ok || FAIL_AT(line, "pbc must be three of T or F, as in pbc=\"T T F\"");
}

static void note_property(const char *name, long count, xyz_header *header) {
  int column = header->width, *index = header->columns.index;
  bool is_position = IS_AMONG(name, "pos", "positions"), is_velocity = IS_AMONG(name, "velo", "velocities");
  add_array_names(&header->names, is_position ? "x" : strcmp(name, "Z") == 0 ? "number" : name, count);
  for (int axis = 0; count == 3 && (is_position || is_velocity) && axis < 3; axis++)
    index[(is_position ? 0 : VELOCITY) + axis] = column + axis;
  for (int i = column; i < header->names.count; i++) {
    int role = role_suggested(header->names.field[i]);
    if (role != NO_ROLE) index[role] = i;
  }
  if (count != 1) return;
  if (IS_AMONG(name, "charge", "charges", "initial_charges", "q"))
    *(index[CHARGE] == COLUMN_MISSING ? &index[CHARGE] : &header->second_charge) = column;
  int role = role_named(name);
  if (role == ID || role == ATOM_TYPE || (role == SOFTENING && !names_epsilon(name))) index[role] = column;
  bool is_symbol = IS_AMONG(name, "species");
  if (is_symbol || (strcmp(name, "Z") == 0 && index[SPECIES] == COLUMN_MISSING)) {
    index[SPECIES] = column;
    header->species_property = is_symbol ? "species:S:1" : "Z:I:1";
  }
}

static bool read_properties(const text_line *line, span value, xyz_header *header) {
  fields words;
  split_span(value, QUOTES ":", &words);
  header->columns = columns_in_order(0);
  header->species_property = NULL;
  bool ok = words.count > 0 && words.count % 3 == 0;
  for (int i = 0; ok && i < words.count; i += 3) {
    char *end;
    long count = strtol(words.field[i + 2], &end, 10);
    ok = IS_AMONG(words.field[i + 1], "S", "R", "I", "L") && !*end && count > 0 && count < LINE_SIZE;
    if (!ok) break;
    note_property(words.field[i], count, header);
    header->width += (int)count;
  }
  return ok ||
         FAIL_AT(line, "Properties must list name:type:count for each, as in species:S:1:pos:R:3:charge:R:1");
}

/* Three lengths and nothing but more numbers. */
static bool lists_edges(const char *text) {
  fields words;
  double value;
  split_fields(text, BLANKS, &words);
  int lengths = 0;
  for (int i = 0; i < words.count; i++) {
    if (!parse_number(words.field[i], &value)) return false;
    lengths += value > 0;
  }
  return lengths >= 3;
}

bool parse_xyz_header(const text_line *line, xyz_header *header) {
  *header = (xyz_header){
      .columns = columns_in_order(0), .second_charge = COLUMN_MISSING, .species_property = "species:S:1"};
  for (int axis = 0; axis < 3; axis++) header->columns.index[axis] = 1 + axis;
  header->columns.index[SPECIES] = 0;
  span values[KEYS] = {{0}};
  if (!find_values(line, values)) return false;
  if (!values[LATTICE].start && !values[PBC].start && (mentions_cell(line->text) || lists_edges(line->text)))
    header->cell.doubt = "what looks like a cell in a frame's second line";
  for (int axis = 0; axis < 3; axis++) header->cell.periodic[axis] = values[LATTICE].start != NULL;
  return (!values[LATTICE].start || read_lattice(line, values[LATTICE], &header->cell)) &&
         (!values[PBC].start || read_pbc(line, values[PBC], &header->cell)) &&
         (!values[PROPERTIES].start || read_properties(line, values[PROPERTIES], header));
}
