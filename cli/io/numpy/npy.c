/* .npy files: a table, a structured array, pairs, and results. */
#include "console.h"
#include "io/numpy/array.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool read_table_array(FILE *file, const char *path, const char *each, npy_array *array) {
  if (!npy_read_header(file, path, array)) return false;
  if (array->rank != (array->record ? 1 : 2))
    return FAIL("%s: the shape is %.*s); save a two-dimensional array with a row for each %s", path,
                (int)strcspn(array->shape, ")"), array->shape, each);
  return npy_read_data(file, path, array);
}

static bool collect_array(const npy_array *array, collector *all) {
  fields names;
  view named[MOST_FIELDS], views[ROLES] = {{0}};
  if (array->record) npy_record_columns(array, &names, named);
  if (!collector_choose(all, array->record ? &names : NULL, array->record ? names.count : array->width,
                        all->request->path))
    return false;
  for (int role = 0; role < ROLES; role++) {
    int column = all->columns.index[role];
    if (column >= 0) views[role] = array->record ? named[column] : npy_column(array, column);
  }
  return collect_views(all, views, array->height) && collect_end(all);
}

bool read_npy(FILE *file, const read_request *request, rows *particles) {
  npy_array array;
  collector all = collector_for(request, particles);
  bool ok = read_table_array(file, request->path, "particle", &array) && collect_array(&array, &all);
  free(array.data);
  return ok;
}

static bool copy_pairs(const npy_array *array, const char *path, rows *pairs) {
  if (!is_number(array->type)) return FAIL("%s: the elements are not plain real numbers", path);
  if (array->width != PAIR_SCALE && array->width != PAIR_SCALE + 1)
    return FAIL("%s: %lld columns; each row is a pair: i, j and perhaps a scale", path, array->width);
  if (!rows_resize(pairs, array->height)) return false;
  memset(pairs->row, 0, (size_t)pairs->count * sizeof *pairs->row);
  for (int k = 0; k < array->width; k++) {
    view column = npy_column(array, k);
    for (int64_t i = 0; i < pairs->count; i++)
      if (!isfinite(pairs->row[i][k] = read_real(column.first + (size_t)i * column.stride, column.type)))
        return FAIL("%s: row %lld has %s = %g", path, (long long)i, pair_column_name(k), pairs->row[i][k]);
  }
  return true;
}

bool read_npy_pairs(FILE *file, const read_request *request, rows *pairs) {
  npy_array array;
  bool ok = read_table_array(file, request->path, "pair", &array) && copy_pairs(&array, request->path, pairs);
  free(array.data);
  return ok;
}

bool write_npy(FILE *file, const void *content) {
  enum { HEADER_SIZE = 128 - (sizeof NPY_MAGIC - 1) - 4 }; /* the data starts on a multiple of 64 bytes */
  const rows *field = ((const results *)content)->field;
  char header[HEADER_SIZE];
  snprintf(header, sizeof header, "{'descr': '%cf8', 'fortran_order': False, 'shape': (%lld, %d), }",
           IS_BIG_ENDIAN ? '>' : '<', (long long)field->count, ROW_WIDTH);
  fprintf(file, NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, HEADER_SIZE, 0, HEADER_SIZE - 1, header);
  fwrite(field->row, sizeof *field->row, (size_t)field->count, file);
  return true;
}
