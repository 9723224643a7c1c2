/* What the name of a column means. */
#ifndef CLI_IO_NAMES_H
#define CLI_IO_NAMES_H

#include "io/fields.h"
#include "rows.h"

/* What a column may hold, after x, y, z and CHARGE. Those before ID are real numbers. */
enum {
  NO_ROLE = -1,
  SOFTENING = ROW_WIDTH,
  VELOCITY,
  FRAME = VELOCITY + 3,
  TIME,
  DIPOLE,
  CELL_EDGE = DIPOLE + 3,
  ID,
  SPECIES,
  ATOM_TYPE,
  ROLES
};

/* Patterns for the words of names and of comments, which may also run together. */
#define WORD_START "(^|[^a-z])"
#define WORD_END "($|[^a-z])"
#define JOINT "[ _,-]*"
#define CELL_WORD "(l?box|(sim|unit|super)?" JOINT "cell|simbox|lattice)"
#define SIZE_WORD JOINT "(size|side|length|len|edge|width|vector|vec|matrix|dimension|di?m|l)s?"
#define SOFT_WORD "(([rh]_?)?soft(ening)?s?|eps(ilon)?)"
#define SOFT_DETAIL "(grav(ity|itational)?|force|plummer|equivalent|particle|radius|scale|len(gths?)?)"
#define SOFTENING_NAME "(" SOFT_DETAIL JOINT ")*" SOFT_WORD "(" JOINT "(" SOFT_WORD "|" SOFT_DETAIL "))*"

/* A name in words, without its unit in brackets: "BoxSize [kpc]" gives Box_Size. */
typedef struct {
  char text[128];
} wording;
wording words_of(const char *name);

/* "x", "y", "z" or "charge or mass". */
const char *quantity_name(int quantity);

/* "i", "j" or "scale". */
const char *pair_column_name(int column);

/* By all of the name, less a unit in brackets or after a slash. */
int role_named_exactly(const char *name);
/* Also by its first word, as in x_kpc. */
int role_named(const char *name);
/* The same, but only x, y, z or CHARGE. */
int quantity_named(const char *name);

/* DIPOLE or one of the next two, or CELL_EDGE. These are only suggested, so the values must bear them out. */
int role_suggested(const char *name);

/* Whether the name has no word that could change the meaning, as in box_angles or AGS-Softening. */
bool names_whole_cell(const char *name);
bool names_plain_softening(const char *name);

bool names_mass(const char *name);
/* With no word that settles it: a softening length to an astronomer, and something else to a chemist. */
bool names_epsilon(const char *name);

/* Whether words that we do not know as a header still read like one that is not x, y, z, q. */
bool suggest_another_order(const fields *words);

/* Adds a name for each of the `width` columns of an array: pos_x, pos_y and pos_z for three. */
void add_array_names(fields *names, const char *name, long long width);

#endif
