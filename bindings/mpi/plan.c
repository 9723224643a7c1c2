/* The functions of farsum_mpi.h. */
#include "farsum_mpi.h"

#include <string.h>

#include "link.h"

static bool is_intracommunicator(MPI_Comm comm) {
  int inter = 1;
  /* Zero is what an unset handle holds, and what Open MPI makes of a Fortran handle that it does not know. */
  return comm != MPI_COMM_NULL && comm != (MPI_Comm)0 && MPI_Comm_test_inter(comm, &inter) == MPI_SUCCESS &&
         !inter;
}

static farsum_status create_alone(farsum_plan **plan) {
  return strcmp(farsum_version(), PACKAGE_VERSION) ? FARSUM_ERROR_MPI : farsum_plan_create(plan);
}

farsum_status farsum_mpi_plan_create(MPI_Comm comm, farsum_plan **plan) {
  if (plan) *plan = NULL;
  if (!fs_mpi_is_running() || !is_intracommunicator(comm)) return FARSUM_ERROR_MPI;
  fs_transport transport;
  const farsum_status status = fs_open_link(comm, FS_PIECE_BYTES, create_alone(plan), &transport);
  if (!plan || !*plan) return status;
  if (status == FARSUM_OK) {
    fs_services_of(*plan)->join(*plan, &transport);
  } else {
    farsum_plan_destroy(*plan);
    *plan = NULL;
  }
  return status;
}

farsum_status farsum_mpi_plan_create_fortran(MPI_Fint comm, farsum_plan **plan) {
  return farsum_mpi_plan_create(fs_mpi_is_running() ? MPI_Comm_f2c(comm) : MPI_COMM_NULL, plan);
}

farsum_status farsum_mpi_set_indices(farsum_plan *plan, int64_t n_sources, const farsum_input *indices) {
  return plan ? fs_services_of(plan)->set_indices(plan, n_sources, indices) : FARSUM_ERROR_NULL;
}
