/* The fields of a line, and the numbers in them. */
#ifndef CLI_IO_FIELDS_H
#define CLI_IO_FIELDS_H

#include "io/lines.h"
#include <regex.h>

#define BLANKS " \t\f\v"
#define DIGITS "0123456789"

enum { MOST_FIELDS = 2048 }; /* later ones are dropped */

typedef struct {
  int count;
  int filled; /* the count without empty fields at the end */
  const char *field[MOST_FIELDS];
  char storage[LINE_SIZE + MOST_FIELDS];
} fields;

/* A # does, except in a spreadsheet's error value such as #N/A. */
bool starts_comment(const char *text);

/* Splits at any of `separators`; if a space is among them, a run of them is one. Fields lose their quotes and
 * outer blanks, and a comment at the end is dropped. */
void split_fields(const char *text, const char *separators, fields *result);

/* Appends to a list that only this function has filled; a full list stays as it is. */
__attribute__((format(printf, 2, 3))) void add_field(fields *list, const char *format, ...);

/* Empty if there is none. */
const char *field_at(const fields *list, int index);

/* The first that is `word`, in any case; -1 if none is. */
int find_field(const fields *list, const char *word);

/* Whether `word` is one of those in `list`, which has a space before and after each. Case is ignored. */
bool is_listed(const char *word, const char *list);

/* An extended regular expression that ignores case, and is compiled at its first use. */
typedef struct {
  const char *source;
  regex_t compiled;
  bool is_ready;
} pattern;

enum { GROUPS = 6, LONGEST_GROUP = 256 };

typedef struct {
  char group[GROUPS][LONGEST_GROUP];
} match;

/* Looks only at the start of a long text, which bounds the time. `found` may be null. */
bool matches(pattern *sought, const char *text, match *found);

/* Reads all of `text`: C's and Fortran's spellings, with a decimal point or comma. */
bool parse_number(const char *text, double *value);

/* Whether the comma of a number could be grouping thousands, as in 12,345. */
bool comma_may_group(const char *number);

#endif
