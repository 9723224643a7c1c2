/* Each particle's softening length: from a list given to --softening, or else from the input. */
#ifndef CLI_SOFTENING_H
#define CLI_SOFTENING_H

#include "options.h"
#include "rows.h"

/* Leaves `length` Plummer-equivalent, or null if one length serves all. Says why it fails. */
bool choose_softening(const options *given, const char *path, rows *particles);

#endif
