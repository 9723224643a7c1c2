/* What sweep and bench produce: a row for each measurement, shown as a table, CSV or a plot. */
#ifndef CLI_STUDY_H
#define CLI_STUDY_H

#include "solver.h"
#include <stdio.h>

enum { MOST_COLUMNS = 32, CELL_SIZE = 24 };

typedef struct {
  int height, width;
  int first_phase;                                      /* the columns from here on are the phases' times */
  char cell[1 + LONGEST_LIST][MOST_COLUMNS][CELL_SIZE]; /* the first row has the names */
} study;

/* Starts a row with what the run did, its time and its errors. */
void study_begin_row(study *self, int64_t count, const run_record *run);
__attribute__((format(printf, 3, 4))) void study_add(study *self, const char *name, const char *format, ...);
void study_end_row(study *self, const run_record *run);

bool study_check_outputs(const options *given);

/* Prints the rows with `remarks` under them, and writes the files that the options name. `drawing` is the
 * gnuplot script of --plot: see plot.h. */
bool study_show(const study *self, const options *given, const char *remarks, const char *drawing);

#endif
