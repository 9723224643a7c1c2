/* The suites of a plan over MPI. Every rank runs every test. */
#include "support/runner.h"
#include "team.h"

#define ACCURACY_SUITES(X)                                                                                   \
  X(contract)                                                                                                \
  X(features)                                                                                                \
  X(cells)                                                                                                   \
  X(bricks) X(force_fields) X(quadrupoles) X(polarization) X(exclusions) X(totals) X(dominant) X(property)
#define SUITES(X)                                                                                            \
  X(transport)                                                                                               \
  X(routes) ACCURACY_SUITES(X) X(arrays) X(steps) X(domains) X(reports) X(bad_input) X(faults) X(fallback)

SUITES(DECLARE_SUITE)

int rank, ranks;

int main(int argc, char **argv) {
  static const test_suite suites[] = {SUITES(LIST_SUITE){0}};
  int thread_level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  settings.cases = 12;
  const int status = run_suites(argc, argv, suites, rank == 0);
  MPI_Finalize();
  return status;
}
