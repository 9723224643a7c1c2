/* Copies what gives a snapshot's numbers their meaning from the input to an output. Negative on failure. */
#ifndef CLI_IO_HDF5_COPY_H
#define CLI_IO_HDF5_COPY_H

#include "io/hdf5/access.h"

/* The attributes of a type's datasets. */
herr_t copy_dataset_units(const char *origin, int type, hid_t output);

/* The groups of units and parameters, and the units in the header; nothing if the input was not HDF5. */
herr_t copy_run(const snapshot *labels, hid_t output);

#endif
