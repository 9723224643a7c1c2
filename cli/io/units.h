/* The units of length that an input names. Nothing is converted, so they must agree. */
#ifndef CLI_IO_UNITS_H
#define CLI_IO_UNITS_H

#include "rows.h"

#define ANGSTROM 1e-8
#define BOHR (0.529177210544 * ANGSTROM)

/* In cm, of the first word in `text` that is a unit of length; 0 if none is. */
double length_unit_in(const char *text);

/* Whether the word can be part of a unit of length. */
bool is_unit_word(const char *word);

/* Of two values of rows.scaling. */
bool scalings_differ(const char *first, const char *second);

/* Beyond the digits in which codes differ. 0 is an unknown unit, which differs from none. */
bool units_differ(double first, double second);

/* Fails if the lengths so far had another unit. `what` has this one, and `place` starts the message. */
bool note_length_unit(double unit, const char *what, const char *place, rows *particles);
/* The same for the unit that `text` names, if any. */
bool note_unit_in(const char *text, const char *what, const char *place, rows *particles);

#endif
