#include "io/columns.h"

#include "console.h"
#include "io/units.h"
#include <stdlib.h>
#include <string.h>

columns columns_in_order(int count) {
  columns result;
  for (int role = 0; role < ROLES; role++) result.index[role] = role < count ? role : COLUMN_MISSING;
  return result;
}

static int one_more(int found, int column) { return found == COLUMN_MISSING ? column : COLUMN_REPEATED; }

columns columns_named(const fields *names) {
  columns exact = columns_in_order(0), loose = exact;
  for (int i = 0; i < names->count; i++) {
    int role = role_named(names->field[i]);
    if (role == NO_ROLE) role = role_suggested(names->field[i]);
    if (role == NO_ROLE || (role > SOFTENING && loose.index[role] >= 0)) continue;
    loose.index[role] = one_more(loose.index[role], i);
    /* x beats x_err, but neither of charge and mass_amu beats the other. */
    if (role != CHARGE && role_named_exactly(names->field[i]) == role && !names_epsilon(names->field[i]))
      exact.index[role] = one_more(exact.index[role], i);
  }
  for (int role = 0; role < ROLES; role++)
    if (exact.index[role] == COLUMN_MISSING) exact.index[role] = loose.index[role];
  return exact;
}

int columns_first_fault(const columns *found, int needed) {
  int quantity = 0;
  while (quantity < needed && found->index[quantity] >= 0) quantity++;
  return quantity;
}

/* Reads a list such as 3,4,5,2, of distinct numbers. */
static bool read_numbers(const fields *list, int needed, int at[]) {
  if (list->count != needed) return false;
  for (int i = 0; i < needed; i++) {
    char *end;
    long number = strtol(list->field[i], &end, 10);
    if (*end || number < 1 || number > MOST_FIELDS) return false;
    at[i] = (int)number - 1;
    for (int earlier = 0; earlier < i; earlier++)
      if (at[earlier] == at[i]) return false;
  }
  return true;
}

/* The column of this name, or else the only one that means the same: q is a charge before it is a mass. */
static int find_like(const fields *names, const char *word) {
  int found = find_field(names, word), role = role_named(word);
  if (found != COLUMN_MISSING || role == NO_ROLE) return found;
  for (int i = 0; role == CHARGE && i < names->count; i++) {
    const char *name = names->field[i];
    if ((role_named(name) == CHARGE || strstr(name, "charge")) && names_mass(name) == names_mass(word))
      found = one_more(found, i);
  }
  return found != COLUMN_MISSING ? found : columns_named(names).index[role];
}

/* The name of a vector stands for its three columns. */
static void split_list(const read_request *request, const fields *names, fields *list) {
  fields given;
  split_fields(request->columns, ",", &given);
  list->count = 0;
  for (int i = 0; i < given.count; i++) {
    const char *word = given.field[i];
    char first[128];
    snprintf(first, sizeof first, "%s_x", word);
    bool is_vector = names && find_field(names, word) < 0 && find_field(names, first) >= 0;
    add_array_names(list, word, is_vector ? 3 : 1);
  }
}

static bool find_all(const fields *list, const fields *names, int at[]) {
  for (int i = 0; names && i < list->count; i++)
    if ((at[i] = find_like(names, list->field[i])) < 0) return false;
  return names;
}

bool columns_are_among(const read_request *request, const fields *names) {
  fields list;
  int at[MOST_FIELDS];
  split_list(request, names, &list);
  return find_all(&list, names, at);
}

/* In a list of the file's own names, those that mean nothing to us stand for what is missing, in order. */
static void fill_missing(const fields *list, int needed, columns *entries) {
  for (int i = 0, role = 0; list->count == needed && i < needed; i++) {
    if (quantity_named(list->field[i]) != NO_ROLE) continue;
    while (role < needed && entries->index[role] != COLUMN_MISSING) role++;
    if (role < needed) entries->index[role] = i;
  }
}

/* Of a list that is taken as the columns in order. */
static bool check_against_names(const read_request *request, const columns *entries, const fields *names,
                                const char *place) {
  for (int quantity = 0; names && quantity < request->needed; quantity++) {
    int column = entries->index[quantity];
    int named = role_named(field_at(names, column));
    if (named != NO_ROLE && named != quantity)
      return FAIL("%s: %s puts %s in column %d, which the header calls '%.40s'; leave the option out if the "
                  "header is right, or else " HOW_TO_LIST,
                  place, request->columns_option, quantity_name(quantity), column + 1, names->field[column],
                  request->columns_option);
  }
  return true;
}

/* Finds each role's entry in the list, and each entry's column. */
static bool read_names(const read_request *request, const fields *list, const fields *names,
                       const char *place, columns *entries, int at[]) {
  bool picks = find_all(list, names, at), is_usual = list->count == request->needed;
  *entries = columns_named(list);
  if (picks) fill_missing(list, request->needed, entries);
  int fault = columns_first_fault(entries, request->needed);
  if (fault < request->needed)
    return FAIL("%s must give exactly one column for %s: by the names in the header, by number, or by naming "
                "the file's columns in order",
                request->columns_option, quantity_name(fault));
  for (int quantity = 0; quantity < request->needed; quantity++)
    is_usual &= entries->index[quantity] == quantity;
  if (picks && (is_usual || list->count != names->filled)) return true;
  for (int i = 0; !picks && i < list->count; i++) at[i] = i;
  return check_against_names(request, entries, names, place);
}

bool columns_listed(const read_request *request, const fields *names, long long width, const char *place,
                    columns *result) {
  fields list;
  int at[MOST_FIELDS] = {0};
  columns entries = columns_in_order(request->needed);
  split_list(request, names, &list);
  if (!read_numbers(&list, request->needed, at) && !read_names(request, &list, names, place, &entries, at))
    return false;
  for (int role = ROW_WIDTH; role < ROLES; role++)
    for (int i = 0; i < list.count; i++) {
      if (result->index[role] == at[i] && role != SPECIES) result->index[role] = COLUMN_MISSING;
      if (i < request->needed && entries.index[role] == entries.index[i])
        entries.index[role] = COLUMN_MISSING;
    }
  for (int role = 0; role < ROLES; role++) {
    int entry = entries.index[role];
    if (entry >= 0 && at[entry] < width)
      result->index[role] = at[entry];
    else if (role < request->needed)
      return FAIL("%s: %s puts %s in column %d, but there are only %lld", place, request->columns_option,
                  quantity_name(role), at[entry] + 1, width);
  }
  return true;
}

static bool check_unnamed(const read_request *request, long long width, const char *place) {
  if (width < request->needed)
    return FAIL("%s: only %lld columns; each row needs x, y, z%s", place, width,
                request->needed > CHARGE ? " and a charge or mass" : "");
  return width <= request->widest_unnamed ||
         FAIL("%s: %lld columns and no header that names them; with one particle in each row, " HOW_TO_LIST,
              place, width, request->columns_option);
}

static bool check_named(const read_request *request, const columns *found, const char *place) {
  int fault = columns_first_fault(found, request->needed);
  return fault == request->needed || FAIL("%s: the header has %s column for %s; " HOW_TO_LIST, place,
                                          found->index[fault] == COLUMN_MISSING ? "no" : "more than one",
                                          quantity_name(fault), request->columns_option);
}

/* Beside sigma, epsilon is Lennard-Jones's. */
static bool settle_softening(const read_request *request, const fields *names, const char *place,
                             columns *found) {
  int *column = &found->index[SOFTENING];
  bool is_epsilon = names_epsilon(field_at(names, *column));
  if (!request->wants_softening || (is_epsilon && find_field(names, "sigma") >= 0)) *column = COLUMN_MISSING;
  if (*column == COLUMN_REPEATED)
    return FAIL("%s: more than one column has softening lengths; keep one, or pass --softening", place);
  const char *name = field_at(names, *column);
  return *column < 0 ||
         (names_plain_softening(name) &&
          (!is_epsilon || names_mass(field_at(names, found->index[CHARGE])))) ||
         FAIL(UNSURE_SOFTENING, place, name);
}

static bool note_units(const fields *names, const columns *found, const char *place, rows *particles) {
  for (int role = 0; role <= SOFTENING; role++) {
    const char *name = field_at(names, found->index[role]);
    if (role != CHARGE && !note_unit_in(name + strcspn(name, "([/_ "), name, place, particles)) return false;
  }
  return true;
}

bool choose_columns(const read_request *request, const fields *names, long long width, const char *place,
                    rows *particles, columns *result) {
  particles->is_bare = !names;
  *result = names ? columns_named(names) : columns_in_order(request->needed);
  if (!(request->columns ? columns_listed(request, names, width, place, result)
        : names          ? check_named(request, result, place)
                         : check_unnamed(request, width, place)))
    return false;
  fields list;
  if (!names && !request->columns) return true;
  if (!names) split_list(request, NULL, &list), names = &list;
  for (int role = DIPOLE; role < DIPOLE + 3; role++) /* beside masses, mu is a proper motion */
    if (names_mass(field_at(names, result->index[CHARGE])) &&
        strncmp(field_at(names, result->index[role]), "mu", 2) == 0)
      result->index[role] = COLUMN_MISSING;
  return settle_softening(request, names, place, result) && note_units(names, result, place, particles);
}
