/* A job's Lennard-Jones terms and fast part, beside its Coulomb sum. */
#ifndef FS_API_SHORT_RANGE_H
#define FS_API_SHORT_RANGE_H

#include "api/job.h"
#include "molecules/forces.h"

/* Wherever the Coulomb sum keeps them. Only their differences count. With separate targets, those of a tree
 * in open space are in its order, in a lone plan. Collective. */
farsum_status fs_find_atoms(farsum_plan *plan, double per_length, fs_atoms *atoms);

/* Sets the part. Refuses a job that the plan or its molecular terms do not suit. */
farsum_status fs_check_short_range(farsum_plan *plan, const farsum_job *given, fs_checked_job *job);

/* Once the plan has its points in order. The terms are the same for all vectors. */
farsum_status fs_start_lennard_jones(farsum_plan *plan, const fs_checked_job *job);

/* In the caller's units. */
typedef struct {
  double energy[FARSUM_TERMS], virial[9];
  double largest[FS_DERIVATIVES],
      largest_force; /* bounds on the field, and on the force of Lennard-Jones terms */
} fs_totals;

/* Adds to the totals of a vector's Coulomb sum, and sets the results in `forces`. */
farsum_status fs_add_short_range(farsum_plan *plan, const fs_checked_job *job, fs_force_job *forces,
                                 fs_totals *totals);

#endif
