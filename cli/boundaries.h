/* Which cell a sum uses: --cell and --periodic, and what the input says. */
#ifndef CLI_BOUNDARIES_H
#define CLI_BOUNDARIES_H

#include "options.h"
#include "rows.h"

/* Settles the cell of each frame, and spreads a generated cube over it. Says why it fails. */
bool choose_boundaries(const options *given, const char *name, rows *sources);

#endif
