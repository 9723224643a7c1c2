/* Generated particles, and random order. */
#ifndef CLI_WORKLOAD_H
#define CLI_WORKLOAD_H

#include "rows.h"

typedef enum { CUBE, NEUTRAL, PLUMMER, SPHERE } workload;
extern const char *const workload_names[]; /* ends in null */

bool generate_workload(workload shape, int64_t count, uint32_t seed, rows *particles);

/* Maps the unit cube onto the cell. */
bool fill_cell(const cell *box, rows *particles);

/* Afterwards the first n rows are a fair sample, for any n, and a snapshot's labels no longer apply. */
void shuffle_rows(rows *particles, uint32_t seed);

#endif
