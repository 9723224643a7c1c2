/* The commands. Each gets an open solver and its sources, and says why it fails. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "solver.h"

bool run_eval(const options *given, solver *fast, rows *sources);
bool run_sweep(const options *given, solver *fast, rows *sources);
bool run_bench(const options *given, solver *fast, rows *sources);

#endif
