#include "team.h"

#include <stdio.h>
#include <string.h>

enum { MOST_COMPARED = 512 };

farsum_plan *new_plan_on(MPI_Comm comm, options o) {
  farsum_plan *plan = NULL;
  CHECK_OK(NULL, farsum_mpi_plan_create(comm, &plan));
  return adopted_plan(plan, o);
}

farsum_plan *new_team_plan(options o) { return new_plan_on(MPI_COMM_WORLD, o); }

static double over_ranks(double value, MPI_Op how) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, how, MPI_COMM_WORLD);
  return value;
}

double sum_over_ranks(double value) { return over_ranks(value, MPI_SUM); }

double largest_over_ranks(double value) { return over_ranks(value, MPI_MAX); }

bool is_as_on_first(const void *data, size_t bytes) {
  char first[MOST_COMPARED];
  if (bytes > sizeof first) abandon("too much to compare");
  MPI_Bcast(memcpy(first, data, bytes), (int)bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
  return !memcmp(first, data, bytes);
}

void check_blame(const farsum_plan *plan, int culprit) {
  char message[MOST_COMPARED] = "", start[32];
  (void)snprintf(message, sizeof message, "%s", farsum_message(plan));
  const int length = snprintf(start, sizeof start, "rank %d: ", culprit);
  CHECK_THAT(is_as_on_first(message, sizeof message), "rank %d has its own message, \"%s\"", rank, message);
  CHECK_THAT(!strncmp(message, start, length), "\"%s\" does not name rank %d", message, culprit);
}
