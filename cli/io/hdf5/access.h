/* The HDF5 library, with failures as one line on standard error. Every function says why it fails. */
#ifndef CLI_IO_HDF5_ACCESS_H
#define CLI_IO_HDF5_ACCESS_H

#include "io/formats.h"
#include <hdf5.h>

/* Declares an identifier of any kind that is closed at the end of its block. It may be invalid. */
#define SCOPED_ID __attribute__((cleanup(hdf5_close))) const hid_t
void hdf5_close(const hid_t *id);

enum { TEXT_SIZE = 256 };

typedef struct {
  char text[TEXT_SIZE];
} hdf5_text;

extern const char *const hdf5_header_names[HEADER_ENTRIES];

/* "PartTypeN/name". */
hdf5_text hdf5_dataset(int type, const char *name);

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

/* The first of several names that a type has a dataset of; empty if there is none. */
hdf5_text hdf5_find(const hdf5_file *file, int type, const char *names);
#define MASS_DATASETS "DynamicalMasses Masses Mass"
#define VELOCITY_DATASETS "Velocities Velocity"

bool hdf5_has_attribute(const hdf5_file *file, const char *object, const char *name);

/* Attributes, which may be absent or of another kind: then the text is empty, the count 0 or -1, and the
 * number NaN. SWIFT writes numbers as text. These three print nothing. */
hdf5_text hdf5_read_text(const hdf5_file *file, const char *object, const char *name);
header_values hdf5_read_numbers(const hdf5_file *file, const char *object, const char *name);
double hdf5_read_number(const hdf5_file *file, const char *object, const char *name);

/* An attribute of /Header, which may be absent. */
bool hdf5_read_header(const hdf5_file *file, const char *name, header_values *values);

/* Describes a dataset of numbers, which must have `width` of them in each row. */
bool hdf5_describe(const hdf5_file *file, const char *name, int width, int64_t *height, bool *is_signed);

/* Reads a whole dataset, converted to `type`. A conversion to integers must be exact. */
bool hdf5_read(const hdf5_file *file, const char *name, hid_t type, void *values);

#endif
