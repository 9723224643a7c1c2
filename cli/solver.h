/* The library as the commands use it. Every function says why it fails. */
#ifndef CLI_SOLVER_H
#define CLI_SOLVER_H

#include "options.h"
#include "rows.h"
#include <farsum.h>

typedef struct {
  farsum_plan *plan;
  rows results; /* of the latest solver_run */
} solver;

/* One run: its wall-clock time, tree included, and the plan's report by farsum_report_item. */
enum { REPORT_ITEMS = FARSUM_REPORT_EXCLUSION_SECONDS + 1 };
typedef struct {
  double seconds;
  double report[REPORT_ITEMS];
} run_record;

/* Whether a report item is a phase's time. */
bool is_time(int item);

typedef struct {
  const rows *sources;     /* of one frame, in whose cell they are summed */
  const rows *targets;     /* null: at the sources */
  int64_t samples;         /* targets at which errors are measured */
  const rows *field;       /* gets the results, a row for each target */
  double *energy, *virial; /* null unless wanted */
} sum_request;

/* The caller closes the solver even if this fails. */
bool solver_open(solver *self, const options *given);
void solver_close(solver *self);
bool solver_set_order(solver *self, int64_t order, int64_t precision);
/* The prefactor and the softening. */
bool solver_set_law(solver *self, const options *given);

/* Builds the tree and evaluates. */
bool solver_sum(solver *self, const sum_request *request, run_record *run);

/* The same, for the sake of its record alone. */
bool solver_run(solver *self, const rows *sources, const rows *targets, int64_t samples, run_record *run);

/* The run of median time among `repeats` of them; the slower of two middle ones. */
bool solver_time(solver *self, const rows *sources, const rows *targets, int64_t repeats, run_record *median);

/* The median warm run, with the errors of a first run that is not timed. */
bool solver_measure(solver *self, const rows *sources, const options *given, run_record *median);

#endif
