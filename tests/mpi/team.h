/* The ranks that run the tests. All must make the same collective calls, even after a check has failed on
 * one. */
#ifndef TESTS_TEAM_H
#define TESTS_TEAM_H

#include "farsum_mpi.h"
#include "support/problem.h"

extern int rank, ranks;

static inline bool is_last(void) { return rank == ranks - 1; }

/* The reference is costly, so only one rank calls it. */
static inline bool is_judge(void) { return rank == 0; }

/* The test owns these. */
farsum_plan *new_plan_on(MPI_Comm comm, options o);
farsum_plan *new_team_plan(options o);

double sum_over_ranks(double value);
double largest_over_ranks(double value);

/* Whether these are the bytes that rank 0 has. */
bool is_as_on_first(const void *data, size_t bytes);

/* All ranks have one message, which starts by naming this one. */
void check_blame(const farsum_plan *plan, int culprit);

#endif
