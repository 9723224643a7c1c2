#include "io/binary.h"

#include "console.h"
#include <math.h>
#include <string.h>

enum { LABEL_SIZE = 64 };

bool is_number(item_type type) {
  bool is_wide = type.size == 4 || type.size == 8;
  return type.kind == 'f' ? is_wide
                          : strchr("iub", type.kind) && (is_wide || type.size == 1 || type.size == 2);
}

/* A signed integer is extended to 64 bits. */
static uint64_t read_bits(const unsigned char *bytes, item_type type) {
  bool big_end_first = type.swapped != IS_BIG_ENDIAN;
  uint64_t bits = type.kind == 'i' && bytes[big_end_first ? 0 : type.size - 1] >> 7 ? UINT64_MAX : 0;
  for (int i = 0; i < type.size; i++) bits = bits << 8 | bytes[big_end_first ? i : type.size - 1 - i];
  return bits;
}

double read_real(const unsigned char *bytes, item_type type) {
  union {
    uint64_t bits;
    int64_t whole;
    double real;
  } wide = {read_bits(bytes, type)};
  union {
    uint32_t bits;
    float real;
  } narrow = {(uint32_t)wide.bits};
  if (type.kind == 'f') return type.size == 4 ? narrow.real : wide.real;
  return type.kind == 'i' ? (double)wide.whole : (double)wide.bits;
}

void view_vector(view axes[3], const unsigned char *first, size_t stride, item_type type) {
  for (int axis = 0; axis < 3; axis++) axes[axis] = (view){first + axis * type.size, stride, type};
}

static const char *read_label(const unsigned char *bytes, item_type type, char text[LABEL_SIZE]) {
  item_type letter = {'u', type.kind == 'U' ? 4 : 1, type.swapped};
  int length = 0;
  for (; length < type.size / letter.size && length < LABEL_SIZE - 1; length++)
    text[length] = (char)read_bits(bytes + length * letter.size, letter);
  text[length] = '\0';
  if (is_number(type)) snprintf(text, LABEL_SIZE, "%.17g", read_real(bytes, type));
  return text;
}

static void read_role(const unsigned char *bytes, item_type type, int role, char labels[2][LABEL_SIZE],
                      particle *result) {
  if (role < ID)
    result->value[role] = read_real(bytes, type);
  else if (role > ID)
    *(role == SPECIES ? &result->species : &result->atom_type) =
        read_label(bytes, type, labels[role - SPECIES]);
  else if (type.kind == 'f')
    set_real_id(result, read_real(bytes, type));
  else
    result->id = read_bits(bytes, type), result->id_kind = type.kind == 'i' ? SIGNED_IDS : UNSIGNED_IDS;
}

bool collect_views(collector *self, const view views[ROLES], int64_t count) {
  const read_request *request = self->request;
  int roles[ROLES], used = 0;
  for (int role = 0; role < ROLES; role++) {
    const view *column = &views[role];
    bool usable =
        column->first && (is_number(column->type) || (role > ID && strchr("SU", column->type.kind)));
    if (!usable && role < request->needed)
      return FAIL("%s: the elements for %s are not plain real numbers of up to 8 bytes; save them as float64",
                  request->path, quantity_name(role));
    self->columns.index[role] = usable ? role : COLUMN_MISSING;
    if (usable && is_wanted(request, role)) roles[used++] = role;
  }
  for (int64_t i = 0; i < count; i++) {
    particle next = {0};
    char labels[2][LABEL_SIZE];
    for (const int *role = roles; role < roles + used; role++) {
      read_role(views[*role].first + (size_t)i * views[*role].stride, views[*role].type, *role, labels,
                &next);
      if (*role < ROW_WIDTH && !isfinite(next.value[*role]))
        return FAIL("%s: row %lld has %s = %g; mend or remove it", request->path,
                    (long long)self->particles->count, quantity_name(*role), next.value[*role]);
    }
    if (!collect(self, &next)) return false;
  }
  return true;
}
