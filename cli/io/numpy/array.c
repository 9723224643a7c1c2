#include "io/numpy/array.h"

#include "console.h"
#include "io/stream.h"
#include <stdlib.h>
#include <string.h>

#define QUOTES "'\""

enum { MAGIC_SIZE = sizeof NPY_MAGIC - 1, NAME_SIZE = 128, LARGEST_ITEM = 1 << 24 };

typedef struct {
  char name[NAME_SIZE];
  item_type type;
  long long width;
} record_field;

static bool read_dictionary(FILE *file, const char *path, char header[LONGEST_HEADER]) {
  unsigned char start[MAGIC_SIZE + 2], digits[4] = {0};
  if (!stream_read(file, path, start, sizeof start)) return false;
  if (memcmp(start, NPY_MAGIC, MAGIC_SIZE) != 0)
    return FAIL("%s: not a .npy file; write it with numpy.save, or pass --format text if it is text", path);
  int version = start[MAGIC_SIZE];
  if (version < 1 || version > 3) return FAIL("%s: .npy version %d; only 1 to 3 are known", path, version);
  if (!stream_read(file, path, digits, version == 1 ? 2 : 4)) return false;
  size_t size = (size_t)read_real(digits, (item_type){'u', sizeof digits, IS_BIG_ENDIAN});
  if (size >= LONGEST_HEADER) return FAIL("%s: the header claims %zu bytes; the file is damaged", path, size);
  header[size] = '\0';
  return stream_read(file, path, header, size);
}

/* Where a key's value starts; an empty string if the key is missing. A field may have the same name. */
static const char *value_of(const char *header, const char *key) {
  for (const char *at = header; (at = strstr(at, key));) {
    at += strlen(key);
    at += strspn(at, QUOTES " ");
    if (*at == ':') return at + strspn(at, ": ");
  }
  return "";
}

/* These parsers return what follows, or null. */
static const char *parse_string(const char *text, char value[NAME_SIZE]) {
  const char *end = *text && strchr(QUOTES, *text) ? strchr(text + 1, *text) : NULL;
  if (end) snprintf(value, NAME_SIZE, "%.*s", (int)(end - text - 1), text + 1);
  return end ? end + 1 + strspn(end + 1, ", ") : NULL;
}

/* A pickled object has no size. */
static const char *parse_type(const char *text, item_type *type) {
  char code[NAME_SIZE];
  if (!text || !(text = parse_string(text, code)) || strlen(code) < 2 || !strchr("<>=|", code[0]))
    return NULL;
  long size = strtol(code + 2, NULL, 10);
  if (size < 0 || size > LARGEST_ITEM) return NULL;
  *type = (item_type){code[1], (int)size * (code[1] == 'U' ? 4 : 1), code[0] == (IS_BIG_ENDIAN ? '<' : '>')};
  return text;
}

/* Extents beyond the limit stop just past it. Python 2 wrote (10L, 4L). */
static const char *parse_shape(const char *text, int *rank, long long *height, long long *width) {
  const double limit = FARSUM_MAX_COUNT + 1.0;
  if (*text++ != '(') return NULL;
  for (*rank = 0, *height = *width = 1; *text != ')'; ++*rank) {
    char *end;
    long long extent = strtoll(text, &end, 10), *product = *rank ? width : height;
    if (end == text || extent < 0) return NULL;
    *product = (double)*product * (double)extent < limit ? *product * extent : (long long)limit;
    text = end + strspn(end, "L, ");
  }
  return text + 1;
}

static const char *parse_field(const char *text, record_field *field) {
  int rank;
  long long height = field->width = 1;
  if (*text != '(' || !(text = parse_type(parse_string(text + 1, field->name), &field->type))) return NULL;
  if (*text == '(' && !(text = parse_shape(text, &rank, &height, &field->width))) return NULL;
  if (*text != ')' || field->type.kind == 'O' || (double)height * (double)field->width > LARGEST_ITEM)
    return NULL;
  field->width *= height;
  return text + 1 + strspn(text + 1, ", ");
}

static bool measure_record(const char *text, item_type *type) {
  long long size = 0;
  for (record_field field; *text != ']'; size += field.width * field.type.size)
    if (size > LARGEST_ITEM || !(text = parse_field(text, &field))) return false;
  *type = (item_type){.kind = 'V', .size = (int)size};
  return size > 0 && size <= LARGEST_ITEM;
}

bool npy_read_header(FILE *file, const char *path, npy_array *array) {
  array->data = NULL;
  if (!read_dictionary(file, path, array->header)) return false;
  const char *type = value_of(array->header, "descr"), *order = value_of(array->header, "fortran_order");
  array->shape = value_of(array->header, "shape");
  array->fortran_order = strncmp(order, "True", 4) == 0;
  array->record = *type == '[' ? type + 1 : NULL;
  if (!*type || (!array->fortran_order && strncmp(order, "False", 5) != 0) ||
      !parse_shape(array->shape, &array->rank, &array->height, &array->width))
    return FAIL("%s: the header lacks a valid descr, fortran_order or shape; the file is damaged", path);
  if (!(array->record ? measure_record(array->record, &array->type) : parse_type(type, &array->type) != NULL))
    array->type = (item_type){.kind = 'O'};
  return true;
}

bool npy_read_data(FILE *file, const char *path, npy_array *array) {
  if (array->type.kind == 'O' || !array->type.size)
    return FAIL("%s: the array has Python objects or nested fields, not plain real numbers; leave those out",
                path);
  double bytes = (double)array->height * (double)array->width * array->type.size;
  if (array->height > FARSUM_MAX_COUNT || array->width > FARSUM_MAX_COUNT || bytes > (double)(SIZE_MAX / 2))
    return FAIL("%s: the header claims the shape %.*s); the limit is %d rows", path,
                (int)strcspn(array->shape, ")"), array->shape, FARSUM_MAX_COUNT);
  size_t size, wanted = (size_t)(array->height * array->width * array->type.size);
  if (!(array->data = stream_read_up_to(file, path, wanted + 1, &size))) return false;
  if (size > wanted) return FAIL("%s: data follows the array; save one array in the file", path);
  return size == wanted ||
         FAIL("%s: the header claims %lld x %lld numbers but %zu follow; the file is cut short", path,
              array->height, array->width, size / (size_t)array->type.size);
}

view npy_column(const npy_array *array, long long column) {
  size_t size = (size_t)array->type.size;
  size_t across = array->fortran_order ? (size_t)array->height : 1,
         down = array->fortran_order ? 1 : (size_t)array->width;
  return (view){array->data + (size_t)column * across * size, array->rank ? down * size : 0, array->type};
}

void npy_record_columns(const npy_array *array, fields *names, view views[MOST_FIELDS]) {
  const unsigned char *start = array->data;
  record_field field;
  names->count = names->filled = 0;
  for (const char *text = array->record; (text = parse_field(text, &field));
       start += field.width * field.type.size) {
    int first = names->count;
    if (*field.name) add_array_names(names, field.name, field.width); /* padding has no name */
    for (int i = first; i < names->count; i++)
      views[i] = (view){array->height ? start + (i - first) * field.type.size : array->data,
                        (size_t)array->type.size, field.type};
    if (!array->height) field.width = 0;
  }
}
