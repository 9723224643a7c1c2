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
  ID,
  SPECIES,
  ATOM_TYPE,
  ROLES
};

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

bool names_mass(const char *name);
/* Which is a softening length to an astronomer, and something else to a chemist. */
bool names_epsilon(const char *name);

/* Whether words that we do not know as a header still read like one that is not x, y, z, q. */
bool suggest_another_order(const fields *words);

/* Adds a name for each of the `width` columns of an array: pos_x, pos_y and pos_z for three. */
void add_array_names(fields *names, const char *name, long long width);

#endif
