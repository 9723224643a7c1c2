#include "io/columns.h"

#include "console.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *quantity_name(int quantity) {
  static const char *const names[ROW_WIDTH] = {"x", "y", "z", "charge or mass"};
  return names[quantity];
}

const char *pair_column_name(int column) {
  static const char *const names[PAIR_SCALE + 1] = {"i", "j", "scale"};
  return names[column];
}

/* Looks up the letters and digits of `name` that come before any of `stops`. */
static int look_up(const char *name, const char *stops) {
  static const char *const spellings[ROW_WIDTH] = {
      " x rx posx xpos positionx xposition coordx xcoord coordinatex xcoordinate ",
      " y ry posy ypos positiony yposition coordy ycoord coordinatey ycoordinate ",
      " z rz posz zpos positionz zposition coordz zcoord coordinatez zcoordinate ",
      " q charge charges partialcharge m mass masses "};
  char key[24] = " ";
  size_t length = 1;
  for (; !strchr(stops, *name) && length < sizeof key - 2; name++)
    if (isalnum((unsigned char)*name) || (*name & 0x80)) key[length++] = (char)tolower((unsigned char)*name);
  key[length] = ' ';
  for (int quantity = 0; quantity < ROW_WIDTH; quantity++)
    if (strstr(spellings[quantity], key)) return quantity;
  return COLUMN_MISSING;
}

static int exactly_named(const char *name) { return look_up(name, "([/"); }

/* By its first word, as in x_kpc. */
static int loosely_named(const char *name) { return look_up(name, "([/_ "); }

int quantity_named(const char *name) {
  int quantity = exactly_named(name);
  return quantity != COLUMN_MISSING ? quantity : loosely_named(name);
}

static int find_column(const fields *names, int quantity, int (*meaning)(const char *)) {
  int found = COLUMN_MISSING;
  for (int i = 0; i < names->count; i++)
    if (meaning(names->field[i]) == quantity) found = found == COLUMN_MISSING ? i : COLUMN_REPEATED;
  return found;
}

columns columns_named(const fields *names) {
  columns result;
  for (int quantity = 0; quantity < ROW_WIDTH; quantity++) {
    /* x beats x_err, but neither of charge and mass_amu beats the other. */
    int exact = quantity == CHARGE ? COLUMN_MISSING : find_column(names, quantity, exactly_named);
    result.index[quantity] = exact != COLUMN_MISSING ? exact : find_column(names, quantity, quantity_named);
  }
  return result;
}

int columns_first_fault(const columns *found, int needed) {
  int quantity = 0;
  while (quantity < needed && found->index[quantity] >= 0) quantity++;
  return quantity;
}

/* Reads a list such as 3,4,5,2, of distinct numbers. */
static bool columns_numbered(const fields *list, int needed, columns *result) {
  if (list->count != needed) return false;
  for (int i = 0; i < needed; i++) {
    char *end;
    long number = strtol(list->field[i], &end, 10);
    if (*end || number < 1 || number > MOST_FIELDS) return false;
    result->index[i] = (int)number - 1;
    for (int earlier = 0; earlier < i; earlier++)
      if (result->index[earlier] == result->index[i]) return false;
  }
  return true;
}

static bool columns_listed(const read_request *request, long long width, const char *place, columns *result) {
  fields list;
  if (strlen(request->columns) >= LINE_SIZE) return FAIL("%s is too long", request->columns_option);
  split_fields(request->columns, ",", &list);
  if (!columns_numbered(&list, request->needed, result)) *result = columns_named(&list);
  int fault = columns_first_fault(result, request->needed);
  if (fault < request->needed)
    return FAIL("%s must give exactly one column for %s, by name (id,m,x,y,z) or by number (%s)",
                request->columns_option, quantity_name(fault),
                request->needed > CHARGE ? "3,4,5,2" : "3,4,5");
  for (int quantity = 0; quantity < request->needed; quantity++)
    if (result->index[quantity] >= width)
      return FAIL("%s: %s puts %s in column %d, but there are only %lld", place, request->columns_option,
                  quantity_name(quantity), result->index[quantity] + 1, width);
  return true;
}

bool columns_requested(const read_request *request, long long width, const char *place, columns *result) {
  if (request->columns) return columns_listed(request, width, place, result);
  *result = (columns){{0, 1, 2, 3}};
  if (width < request->needed)
    return FAIL("%s: only %lld columns; each row needs x, y, z%s", place, width,
                request->needed > CHARGE ? " and a charge or mass" : "");
  if (width > request->widest_unnamed)
    return FAIL("%s: %lld columns and no header that names them; with one particle in each row, list them in "
                "order, as in %s id,m,x,y,z",
                place, width, request->columns_option);
  return true;
}
