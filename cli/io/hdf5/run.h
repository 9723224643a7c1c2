/* What a snapshot records of the run that wrote it, in the words of GADGET, AREPO, GIZMO, SWIFT or farsum. */
#ifndef CLI_IO_HDF5_RUN_H
#define CLI_IO_HDF5_RUN_H

#include "io/hdf5/access.h"

void run_boundaries(const hdf5_file *file, const header_values *box_size, cell *box);

/* Whether the run softened a type. The length is Plummer-equivalent, and NaN if it was adaptive. */
bool run_softening(const hdf5_file *file, int type, double *length);
bool run_has_kernel(const hdf5_file *file, int kernel);

/* In cm; 0 if it is not recorded. */
double run_length_unit(const hdf5_file *file);

/* G in the snapshot's units; 0 if they are not known. The arguments are those of its datasets in cgs, or 0.
 */
double run_gravity(const hdf5_file *file, double length, double mass, double speed);

#endif
