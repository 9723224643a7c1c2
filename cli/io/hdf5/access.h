/* The HDF5 library, with failures as one line on standard error. Every function says why it fails. */
#ifndef CLI_IO_HDF5_ACCESS_H
#define CLI_IO_HDF5_ACCESS_H

#include "io/formats.h"
#include <hdf5.h>

/* Declares an identifier of any kind that is closed at the end of its block. It may be invalid. */
#define SCOPED_ID __attribute__((cleanup(hdf5_close))) const hid_t
void hdf5_close(const hid_t *id);

/* Stops the library from printing its error stack. Call it first. */
void hdf5_silence(void);

/* The library's reason for the failure of the call just before. */
const char *hdf5_cause(void);

typedef struct {
  hid_t id;
  const char *path;
  const read_request *request;
} hdf5_file;

/* Negative on failure, also if the file is one of the request's outputs. */
hid_t hdf5_open(const char *path, const read_request *request);

/* Whether a link of this name, at any depth, exists. */
bool hdf5_has(const hdf5_file *file, const char *name);

/* An attribute of /Header, which may be absent. */
bool hdf5_read_header(const hdf5_file *file, const char *name, header_values *values);

/* Describes a dataset of numbers, which must have `width` of them in each row. */
bool hdf5_describe(const hdf5_file *file, const char *name, int width, int64_t *height, bool *is_signed);

/* Reads a whole dataset, converted to `type`. A conversion to integers must be exact. */
bool hdf5_read(const hdf5_file *file, const char *name, hid_t type, void *values);

#endif
