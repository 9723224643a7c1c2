/* --softening with a length for each particle type. */
#ifndef CLI_SOFTENING_H
#define CLI_SOFTENING_H

#include "options.h"
#include "rows.h"

/* Gives a snapshot's particles their types' lengths, if there is more than one. Says why it fails. */
bool soften_by_type(const length_list *lengths, const char *path, rows *particles);

#endif
