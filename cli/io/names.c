#include "io/names.h"

#include "io/units.h"
#include <ctype.h>
#include <string.h>

#define POSITION(x)                                                                                          \
  " " x " r" x " pos" x " " x "pos position" x " " x "position positions" x " coord" x " " x                 \
  "coord coords" x " coordinate" x " " x "coordinate coordinates" x " xyz" x " points" x " "
#define SPEED(x) " v" x " vel" x " " x "vel velocity" x " " x "velocity velocities" x " "
#define MASSES " m mass masses "

static const char *const spellings[ROLES] = {
    POSITION("x"),
    POSITION("y"),
    POSITION("z"),
    [CHARGE] = " q charge charges partialcharge" MASSES,
    [VELOCITY] = SPEED("x"),
    SPEED("y"),
    SPEED("z"),
    [FRAME] = " frame frameid frameindex framenumber snapshot snap snapnum ",
    [TIME] =
        " t time step timestep iteration model modelid timefs timeps timens times timeyr timemyr timegyr ",
    [ID] = " id ids pid particleid particleids atomid iord ",
    [SPECIES] = " species element elements symbol symbols ",
    [ATOM_TYPE] = " type types atomtype "};

const char *quantity_name(int quantity) {
  static const char *const names[ROW_WIDTH] = {"x", "y", "z", "charge or mass"};
  return names[quantity];
}

const char *pair_column_name(int column) {
  static const char *const names[] = {"i", "j", "scale"};
  return names[column];
}

#define BEFORE_UNIT "([/"
#define FIRST_WORD BEFORE_UNIT "_ "

typedef struct {
  char text[24];
} key;

/* The letters and digits of `name` that come before any of `stops`. */
static key key_of(const char *name, const char *stops) {
  key result = {""};
  for (size_t length = 0; !strchr(stops, *name) && length < sizeof result.text - 1; name++)
    if (isalnum((unsigned char)*name) || (*name & 0x80)) result.text[length++] = *name;
  return result;
}

static int look_up(key name, int roles) {
  if (strcmp(name.text, "T") == 0) return NO_ROLE; /* a temperature */
  for (int role = 0; role < roles; role++)
    if (spellings[role] && is_listed(name.text, spellings[role])) return role;
  return NO_ROLE;
}

wording words_of(const char *name) {
  wording result = {""};
  size_t length = 0;
  for (const char *at = name; !strchr(BEFORE_UNIT, *at) && length < sizeof result.text - 2; at++) {
    if (!isalnum((unsigned char)*at)) continue;
    int before = length ? (unsigned char)at[-1] : 'A';
    if (!isalnum(before) || (islower(before) && isupper((unsigned char)*at))) result.text[length++] = '_';
    result.text[length++] = *at;
  }
  return result;
}

bool names_whole_cell(const char *name) {
  static pattern whole = {.source = "^((" SIZE_WORD "_)?" CELL_WORD "(" SIZE_WORD ")*|l|dimensions)$"};
  return matches(&whole, words_of(name).text, NULL);
}

bool names_plain_softening(const char *name) {
  static pattern plain = {.source = "^" SOFTENING_NAME "$"};
  wording words = words_of(name);
  for (char *last; (last = strrchr(words.text, '_')) && is_unit_word(last + 1);) *last = '\0';
  return matches(&plain, words.text, NULL);
}

int role_suggested(const char *name) {
  static pattern dipole = {.source = WORD_START "(dipole|dipvec|(dip|mu)_?[xyz]$)"},
                 box = {.source = WORD_START CELL_WORD "(" SIZE_WORD "|par(am(eter)?s?)?|[xyz])*" WORD_END
                                                       "|^(l_?[xyz]?|dimensions)$"},
                 no_size = {.source = WORD_START
                            "(ids?|i[dxyz]|idx|index|indices|n|num|number|count|type|name|"
                            "mass|charge|volume|cent(er|re)|origin|spacing|constant)" WORD_END};
  const wording words = words_of(name);
  if (matches(&dipole, words.text, NULL)) {
    int last = tolower((unsigned char)words.text[strlen(words.text) - 1]);
    return DIPOLE + last % 3; /* which parts x, y, z, and also 0, 1, 2 and 1, 2, 3 */
  }
  return matches(&box, words.text, NULL) && !matches(&no_size, words.text, NULL) ? CELL_EDGE : NO_ROLE;
}

int role_named_exactly(const char *name) {
  int role = look_up(key_of(name, BEFORE_UNIT), ROLES);
  return role == NO_ROLE && names_plain_softening(name) ? SOFTENING : role;
}

/* t_form is no time, id_host no ID, and eps_xx no length. */
int role_named(const char *name) {
  static pattern softening = {.source = "softening|^(soft|eps)_(dm|gas|stars?)$"};
  int role = role_named_exactly(name);
  if (role != NO_ROLE) return role;
  return matches(&softening, words_of(name).text, NULL) ? SOFTENING
                                                        : look_up(key_of(name, FIRST_WORD), FRAME);
}

int quantity_named(const char *name) {
  int role = role_named(name);
  return role < ROW_WIDTH ? role : NO_ROLE;
}

bool names_mass(const char *name) { return is_listed(key_of(name, FIRST_WORD).text, MASSES); }

bool names_epsilon(const char *name) {
  static pattern epsilon = {.source = "eps"}, settled = {.source = "soft|plummer|grav"};
  return matches(&epsilon, name, NULL) && !matches(&settled, name, NULL);
}

/* One telling word also occurs in prose, so it takes two. */
bool suggest_another_order(const fields *words) {
  int telling = 0, misplaced = 0;
  for (int i = 0; i < words->filled; i++) {
    const key word = key_of(words->field[i], FIRST_WORD);
    if (is_listed(words->field[i], " and or of the in at on to for from with by my ")) return false;
    int role = role_named(words->field[i]);
    bool is_axis =
        role == NO_ROLE
            ? (strlen(word.text) == 2 && strpbrk(word.text, "xyzXYZ")) ||
                  is_listed(word.text, " east north up r1 r2 r3 pos pos0 pos1 pos2 position coord ")
            : role < CHARGE;
    bool is_strength = role == CHARGE || is_listed(word.text, " w weight strength ");
    bool is_other =
        role > CHARGE || is_listed(word.text, " r rho theta phi ra dec lon lat longitude latitude "
                                              "azimuth radius dist distance index idx n ");
    telling += is_axis || is_strength || is_other;
    misplaced += is_other || (i < CHARGE ? is_strength : is_axis);
  }
  return telling >= 2 && misplaced;
}

void add_array_names(fields *names, const char *name, long long width) {
  for (int k = 0; k < width && k < MOST_FIELDS; k++)
    if (width == 1)
      add_field(names, "%s", name);
    else if (width != 3)
      add_field(names, "%s%d", name, k);
    else if (is_listed(name, " x "))
      add_field(names, "%c", "xyz"[k]);
    else
      add_field(names, "%s_%c", name, "xyz"[k]);
}
