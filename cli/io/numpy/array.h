/* One array in NumPy's format: a magic string, a version, a Python dictionary that describes the array, and
 * its data. The functions that take a `path` say why they fail. */
#ifndef CLI_IO_NUMPY_ARRAY_H
#define CLI_IO_NUMPY_ARRAY_H

#include "io/binary.h"

#define NPY_MAGIC "\x93NUMPY"

enum { LONGEST_HEADER = 1 << 16 };

typedef struct {
  char header[LONGEST_HEADER];
  const char *record; /* the list of a structured array's fields, in the header; or null */
  const char *shape;  /* likewise */
  item_type type;     /* of an element */
  bool fortran_order;
  int rank;
  long long height, width; /* the first extent and the product of the others; 1 where there is none */
  unsigned char *data;     /* the caller frees it */
} npy_array;

bool npy_read_header(FILE *file, const char *path, npy_array *array);
bool npy_read_data(FILE *file, const char *path, npy_array *array);

/* Of an array whose data has been read. A scalar stands for a column of equal values. */
view npy_column(const npy_array *array, long long column);

/* Names the columns of a structured array whose data has been read. */
void npy_record_columns(const npy_array *array, fields *names, view views[MOST_FIELDS]);

#endif
