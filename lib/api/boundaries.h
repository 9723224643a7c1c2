#ifndef FS_BOUNDARIES_H
#define FS_BOUNDARIES_H

#include "farsum.h"

/* farsum_mpi_set_indices. */
farsum_status fs_set_indices(farsum_plan *plan, int64_t count, const farsum_input *indices);

#endif
