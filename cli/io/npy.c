/* NumPy's .npy files: a magic string, a version, a Python dictionary that describes the array, and its data.
 */
#include "console.h"
#include "io/columns.h"
#include <errno.h>
#include <farsum.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "\x93NUMPY"
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<')

enum { MAGIC_SIZE = sizeof MAGIC - 1, LONGEST_HEADER = 1 << 16 };

typedef struct {
  bool swapped, fortran_order;
  char kind; /* f, i or u */
  int item_size;
  long long height, width;
} array_description;

/* Which of the array's columns go into the first `count` of a row. */
typedef struct {
  columns columns;
  int count;
  const char *(*name)(int quantity);
} selection;

static bool read_bytes(FILE *file, const char *path, void *bytes, size_t size) {
  if (fread(bytes, 1, size, file) == size) return true;
  return FAIL("%s: %s", path,
              ferror(file) ? strerror(errno) : "the file is cut short; save or copy it again");
}

static bool read_header(FILE *file, const char *path, char header[LONGEST_HEADER]) {
  unsigned char start[MAGIC_SIZE + 2], digits[4] = {0};
  if (!read_bytes(file, path, start, sizeof start)) return false;
  if (memcmp(start, MAGIC, MAGIC_SIZE) != 0)
    return FAIL("%s: not a .npy file; write it with numpy.save, or pass --format text", path);
  int version = start[MAGIC_SIZE];
  if (version < 1 || version > 3) return FAIL("%s: .npy version %d; only 1 to 3 are known", path, version);
  if (!read_bytes(file, path, digits, version == 1 ? 2 : 4)) return false;
  size_t size = 0;
  for (int i = 3; i >= 0; i--) size = size << 8 | digits[i];
  if (size >= LONGEST_HEADER) return FAIL("%s: the header claims %zu bytes; the file is damaged", path, size);
  header[size] = '\0';
  return read_bytes(file, path, header, size);
}

/* Where a key's value starts; an empty string if the key is missing. */
static const char *value_of(const char *header, const char *key) {
  const char *at = strstr(header, key);
  return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool parse_type(const char *text, array_description *array) {
  if (strlen(text) < 4 || !strchr("<>=", text[0]) || !strchr("fiu", text[1]) || !strchr("48", text[2]) ||
      !strchr("'\"", text[3]))
    return false;
  array->swapped = text[0] != '=' && text[0] != NATIVE_ORDER;
  array->kind = text[1];
  array->item_size = text[2] - '0';
  return true;
}

/* Python 2 wrote (10L, 4L). */
static bool parse_shape(const char *text, array_description *array) {
  long long *extents[] = {&array->height, &array->width};
  if (*text++ != '(') return false;
  for (int i = 0; i < LENGTH(extents); i++) {
    char *end;
    *extents[i] = strtoll(text, &end, 10);
    if (end == text || *extents[i] < 0) return false;
    text = end + strspn(end, "L, ");
  }
  return *text == ')';
}

static bool describe(const char *header, const char *path, const char *each, array_description *array) {
  const char *type = value_of(header, "descr"), *shape = value_of(header, "shape");
  const char *order = value_of(header, "fortran_order");
  array->fortran_order = strncmp(order, "True", 4) == 0;
  if (!*type || !*shape || (!array->fortran_order && strncmp(order, "False", 5) != 0))
    return FAIL("%s: the header lacks descr, fortran_order or shape; the file is damaged", path);
  if (!parse_type(type, array))
    return FAIL("%s: the elements are not plain real numbers of 4 or 8 bytes; save an array of float64",
                path);
  if (!parse_shape(shape, array))
    return FAIL("%s: the shape is %.*s); save a two-dimensional array with a row for each %s", path,
                (int)strcspn(shape, ")}"), shape, each);
  if (array->height > FARSUM_MAX_COUNT || array->width > FARSUM_MAX_COUNT)
    return FAIL("%s: the header claims %lld x %lld numbers; the limit is %d rows", path, array->height,
                array->width, FARSUM_MAX_COUNT);
  return true;
}

/* Refuses a lying header before any data is read. A pipe has no size, and is found out at its end. */
static bool check_size(FILE *file, const char *path, const array_description *array) {
  struct stat status;
  if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode)) return true;
  long long present = (status.st_size - ftello(file)) / array->item_size;
  if (present >= array->height * array->width) return true;
  return FAIL("%s: the header claims %lld x %lld numbers but %lld follow; the file is cut short", path,
              array->height, array->width, present);
}

static double decode(const unsigned char *bytes, const array_description *array) {
  union {
    unsigned char bytes[8];
    float f4;
    double f8;
    int32_t i4;
    int64_t i8;
    uint32_t u4;
    uint64_t u8;
  } item = {{0}};
  for (int i = 0; i < array->item_size; i++)
    item.bytes[i] = bytes[array->swapped ? array->item_size - 1 - i : i];
  if (array->kind == 'u') return array->item_size == 4 ? item.u4 : (double)item.u8;
  if (array->kind == 'i') return array->item_size == 4 ? item.i4 : (double)item.i8;
  return array->item_size == 4 ? item.f4 : item.f8;
}

/* Rows grow as their data arrives, so memory follows the file and not its header. */
static bool store(double value, long long row, long long column, const selection *chosen, const char *path,
                  rows *particles) {
  for (int quantity = 0; quantity < chosen->count; quantity++) {
    if (chosen->columns.index[quantity] != column) continue;
    if (!isfinite(value))
      return FAIL("%s: element [%lld, %lld] (%s) is %g; mend or remove the row", path, row, column,
                  chosen->name(quantity), value);
    if (row == particles->count && !rows_append(particles, (double[ROW_WIDTH]){0})) return false;
    particles->row[row][quantity] = value;
  }
  return true;
}

static bool read_data(FILE *file, const char *path, const array_description *array, const selection *chosen,
                      rows *particles) {
  enum { BATCH = 1024 };
  unsigned char bytes[BATCH * sizeof(double)];
  if (!check_size(file, path, array) || !rows_resize(particles, 0)) return false;
  long long total = array->height * array->width, run = array->fortran_order ? array->height : array->width;
  for (long long slow = 0, fast = 0, i = 0; i < total; i++) {
    size_t batch = total - i < BATCH ? (size_t)(total - i) : BATCH;
    if (i % BATCH == 0 && !read_bytes(file, path, bytes, batch * array->item_size)) return false;
    double value = decode(bytes + i % BATCH * array->item_size, array);
    long long row = array->fortran_order ? fast : slow, column = array->fortran_order ? slow : fast;
    if (!store(value, row, column, chosen, path, particles)) return false;
    if (++fast == run) fast = 0, slow++;
  }
  return getc(file) == EOF || FAIL("%s: data follows the array; save one array in the file", path);
}

bool read_npy(FILE *file, const read_request *request, rows *particles) {
  char header[LONGEST_HEADER];
  array_description array;
  selection chosen = {.count = request->needed, .name = quantity_name};
  return read_header(file, request->path, header) && describe(header, request->path, "particle", &array) &&
         columns_requested(request, array.width, request->path, &chosen.columns) &&
         read_data(file, request->path, &array, &chosen, particles);
}

bool read_npy_pairs(FILE *file, const read_request *request, rows *pairs) {
  char header[LONGEST_HEADER];
  array_description array;
  if (!read_header(file, request->path, header) || !describe(header, request->path, "pair", &array))
    return false;
  if (array.width != PAIR_SCALE && array.width != PAIR_SCALE + 1)
    return FAIL("%s: %lld columns; each row is a pair: i, j and perhaps a scale", request->path, array.width);
  return read_data(file, request->path, &array, &(selection){{{0, 1, 2}}, (int)array.width, pair_column_name},
                   pairs);
}

bool write_npy(FILE *file, const void *content) {
  enum { HEADER_SIZE = 128 - MAGIC_SIZE - 4 }; /* the data starts on a multiple of 64 bytes */
  const rows *field = ((const results *)content)->field;
  char header[HEADER_SIZE];
  snprintf(header, sizeof header, "{'descr': '%cf8', 'fortran_order': False, 'shape': (%lld, %d), }",
           NATIVE_ORDER, (long long)field->count, ROW_WIDTH);
  fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, HEADER_SIZE, 0, HEADER_SIZE - 1, header);
  fwrite(field->row, sizeof *field->row, (size_t)field->count, file);
  return true;
}
