/* The latest sum's results, written to the caller's arrays in the caller's units. */
#ifndef FS_OUTPUTS_H
#define FS_OUTPUTS_H

#include "api/short_range.h"

/* A rank that does not want it passes null. */
farsum_status fs_sum_energy(farsum_plan *plan, double *energy);

/* `by_strain` is the energy's derivative, if the job wants the virial. */
farsum_status fs_store_vector(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                              const double largest[FS_DERIVATIVES], const fs_hessian *by_strain);

/* The same where no Coulomb sum was made. */
farsum_status fs_store_fast_part(farsum_plan *plan, const fs_checked_job *job, int64_t vector);

/* Begins a vector's outputs. */
void fs_store_totals(farsum_plan *plan, const fs_checked_job *job, int64_t vector, const fs_totals *totals);

#endif
