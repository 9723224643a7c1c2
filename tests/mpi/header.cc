// farsum_mpi.h serves C++, and the installed kind of library links from it. Outside MPI's life a plan is
// refused, and one that is left over can still be destroyed.
#include <farsum_mpi.h>

#include <cmath>

static bool is_refused() {
  farsum_plan *plan = nullptr;
  return farsum_mpi_plan_create(MPI_COMM_WORLD, &plan) == FARSUM_ERROR_MPI &&
         farsum_mpi_plan_create_fortran(0, &plan) == FARSUM_ERROR_MPI && !plan;
}

// Rank r holds a charge of r + 1 at z = 2 r.
static bool sums_two_charges(farsum_plan *plan) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double position[] = {0, 0, 2.0 * rank}, charge = rank + 1, value = 0;
  farsum_input sources{}, charges{};
  farsum_output potential{};
  sources.data = position, charges.data = &charge, potential.data = &value;
  return !farsum_set_points(plan, 1, &sources, 0, nullptr) &&
         !farsum_evaluate(plan, &charges, &potential, nullptr) && std::fabs(value - (rank ? 0.5 : 1)) < 1e-6;
}

int main() {
  bool passed = is_refused();
  MPI_Init(nullptr, nullptr);
  farsum_plan *plan = nullptr;
  passed &= !farsum_mpi_plan_create(MPI_COMM_WORLD, &plan) && sums_two_charges(plan);
  MPI_Finalize();
  farsum_plan_destroy(plan);
  return passed && is_refused() ? 0 : 1;
}
