/* farsum over MPI: one sum whose particles are spread over the ranks of a communicator. doc/mpi.md is the
 * manual.
 * SPDX-License-Identifier: BSD-3-Clause */
#ifndef FARSUM_MPI_H
#define FARSUM_MPI_H

#include <mpi.h>

#include "farsum.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Makes a plan on a duplicate of `comm`, for the functions of farsum.h. Each rank passes the particles that
 * it holds, and gets their results.
 *
 * Every call on the plan but farsum_message and farsum_report is collective, and returns the same status on
 * all ranks. Destroy the plan before MPI_Finalize. */
farsum_status farsum_mpi_plan_create(MPI_Comm comm, farsum_plan **plan);

/* The same from a communicator's Fortran handle. */
farsum_status farsum_mpi_plan_create_fortran(MPI_Fint comm, farsum_plan **plan);

/* The global indices by which exclusions, exceptions and frames name this rank's sources: any numbers from 0
 * to 2^62 - 1, each used once, in a host array. A change on any rank discards the plan's points. Null on all
 * ranks, the default, counts through rank 0's sources, then rank 1's, and so on. */
farsum_status farsum_mpi_set_indices(farsum_plan *plan, int64_t n_sources, const farsum_input *indices);

#ifdef __cplusplus
}
#endif
#endif
