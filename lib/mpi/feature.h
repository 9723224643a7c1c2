/* Other ranks' part in a sum. */
#ifndef FS_MPI_FEATURE_H
#define FS_MPI_FEATURE_H

#include "sum/feature.h"
#include "sum/port.h"

extern const fs_feature fs_mpi_feature;
extern const fs_port fs_mpi_port;

#endif
