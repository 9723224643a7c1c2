/* Which columns of a table hold x, y, z, the charge, and what else matters. The functions that take a `place`
 * say why they fail, after it. */
#ifndef CLI_IO_COLUMNS_H
#define CLI_IO_COLUMNS_H

#include "io/formats.h"
#include "io/names.h"

enum { COLUMN_MISSING = -1, COLUMN_REPEATED = -2 };

/* An example of a list could be wrong for the file at hand. Its %s is the option. */
#define HOW_TO_LIST "tell %s where x, y, z and any charge or mass are, as numbers from 1"

/* Takes a place and a name. */
#define UNSURE_SOFTENING                                                                                     \
  "%s: '%.40s' may be a softening length; call it softening if it is a Plummer-equivalent one, or else "     \
  "pass --softening, which may be 0"

typedef struct {
  int index[ROLES]; /* from 0, or one of the two above */
} columns;

/* The first `count` roles, in the first columns. */
columns columns_in_order(int count);

columns columns_named(const fields *names);

/* The first of the `needed` quantities that has no single column; `needed` if all have. */
int columns_first_fault(const columns *found, int needed);

/* Whether the request's list picks from these names. */
bool columns_are_among(const read_request *request, const fields *names);

/* Changes `result`, which has what the file says, by the request's list. `names` may be null. */
bool columns_listed(const read_request *request, const fields *names, long long width, const char *place,
                    columns *result);

/* By the list, or else the names, or else the usual order. Notes what the names say in `particles`. */
bool choose_columns(const read_request *request, const fields *names, long long width, const char *place,
                    rows *particles, columns *result);

#endif
