/* --exclusions: pairs that are left out or scaled. */
#ifndef CLI_EXCLUSIONS_H
#define CLI_EXCLUSIONS_H

#include "solver.h"

/* Reads the file and gives its pairs to the solver. Says why it fails. */
bool load_exclusions(const char *path, const rows *sources, solver *fast);

#endif
