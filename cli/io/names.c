#include "io/names.h"

#include "io/units.h"
#include <ctype.h>
#include <string.h>

#define POSITION(x)                                                                                          \
  " " x " r" x " pos" x " " x "pos position" x " " x "position positions" x " coord" x " " x                 \
  "coord coords" x " coordinate" x " " x "coordinate coordinates" x " xyz" x " points" x " "
#define SPEED(x) " v" x " vel" x " " x "vel velocity" x " " x "velocity velocities" x " "
#define MASSES " m mass masses "
#define EPSILONS " eps epsilon "

static const char *const spellings[ROLES] = {
    POSITION("x"),
    POSITION("y"),
    POSITION("z"),
    [CHARGE] = " q charge charges partialcharge" MASSES,
    [SOFTENING] = " softening softenings soft softeninglength softeninglengths hsoft rsoft gravsoft epssoft "
                  "epsgrav" EPSILONS,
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
    if (is_listed(name.text, spellings[role])) return role;
  return NO_ROLE;
}

int role_named_exactly(const char *name) { return look_up(key_of(name, BEFORE_UNIT), ROLES); }

/* t_form is no time, id_host no ID, and eps_xx no length. */
int role_named(const char *name) {
  int role = role_named_exactly(name);
  if (role != NO_ROLE) return role;
  const key word = key_of(name, FIRST_WORD);
  role = look_up(word, FRAME);
  return role != SOFTENING || is_listed(word.text, " softening ") || length_unit_in(name) != 0 ? role
                                                                                               : NO_ROLE;
}

int quantity_named(const char *name) {
  int role = role_named(name);
  return role < ROW_WIDTH ? role : NO_ROLE;
}

bool names_mass(const char *name) { return is_listed(key_of(name, FIRST_WORD).text, MASSES); }

bool names_epsilon(const char *name) { return is_listed(key_of(name, FIRST_WORD).text, EPSILONS); }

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
