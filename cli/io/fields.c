#include "io/fields.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }

bool starts_comment(const char *text) {
  if (*text != '#') return false;
  size_t length = strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
  bool is_error = length > 0 && (text[1 + length] == '!' || text[1 + length] == '?');
  return !is_error && strncmp(text, "#N/A", 4) != 0;
}

/* Copies what stands between quotes, where "" is one quote, and returns what follows them. */
static const char *copy_quoted(const char *in, char **out) {
  for (in++; *in; in++) {
    if (*in == '"' && *++in != '"') break;
    *(*out)++ = *in;
  }
  return in;
}

static void copy_trimmed(char *out, const char *in, size_t length) {
  while (length > 0 && is_blank(in[length - 1])) length--;
  memcpy(out, in, length);
  out[length] = '\0';
}

/* Returns the separator that ends the field, or an empty string at the end of the line. */
static const char *copy_field(const char *in, const char *separators, char *field) {
  char *out = field;
  while (is_blank(*in) && !strchr(separators, *in)) in++;
  if (*in == '"') in = copy_quoted(in, &out);
  size_t length = strcspn(in, separators);
  const char *hash = memchr(in, '#', length);
  if (hash) { /* after a number it starts a comment; in a label, such as "atom #7", it does not */
    double number;
    copy_trimmed(out, in, (size_t)(hash - in));
    if (parse_number(field, &number)) return "";
  }
  copy_trimmed(out, in, length);
  return in + length;
}

void split_fields(const char *text, const char *separators, fields *result) {
  bool merge = strchr(separators, ' ');
  char *out = result->storage;
  result->count = result->filled = 0;
  while (result->count < MOST_FIELDS) {
    if (merge) text += strspn(text, separators);
    if (merge && (*text == '\0' || starts_comment(text))) return;
    text = copy_field(text, separators, out);
    result->field[result->count++] = out;
    if (*out) result->filled = result->count;
    out += strlen(out) + 1;
    if (*text++ == '\0') return;
  }
}

void add_field(fields *list, const char *format, ...) {
  const char *last = list->count ? list->field[list->count - 1] : NULL;
  size_t used = last ? (size_t)(last - list->storage) + strlen(last) + 1 : 0;
  if (list->count == MOST_FIELDS || used == sizeof list->storage) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(list->storage + used, sizeof list->storage - used, format, arguments);
  va_end(arguments);
  list->field[list->count++] = list->storage + used;
  list->filled = list->count;
}

const char *field_at(const fields *list, int index) {
  return index >= 0 && index < list->count ? list->field[index] : "";
}

int find_field(const fields *list, const char *word) {
  for (int i = 0; *word && i < list->count; i++)
    if (strcasecmp(list->field[i], word) == 0) return i;
  return -1;
}

bool is_listed(const char *word, const char *list) {
  size_t length = strlen(word);
  for (; length && list[1]; list = strchr(list + 1, ' '))
    if (strncasecmp(list + 1, word, length) == 0 && list[1 + length] == ' ') return true;
  return false;
}

bool matches(pattern *sought, const char *text, match *found) {
  char start[4 * LONGEST_GROUP];
  regmatch_t at[GROUPS];
  snprintf(start, sizeof start, "%.*s", (int)sizeof start - 1, text);
  if (!sought->is_ready)
    sought->is_ready = regcomp(&sought->compiled, sought->source, REG_EXTENDED | REG_ICASE) == 0;
  if (!sought->is_ready || regexec(&sought->compiled, start, found ? GROUPS : 0, at, 0) != 0) return false;
  for (int i = 0; found && i < GROUPS; i++)
    snprintf(found->group[i], LONGEST_GROUP, "%.*s", (int)(at[i].rm_eo - at[i].rm_so),
             at[i].rm_so < 0 ? "" : start + at[i].rm_so);
  return true;
}

/* Fortran prints an exponent of three digits without its letter: 1.0-100. */
static bool is_bare_exponent(const char *text, const char *at) {
  return (*at == '+' || *at == '-') && at > text && isdigit((unsigned char)at[-1]) && strchr(text, '.') &&
         strlen(at + 1) == 3;
}

bool parse_number(const char *text, double *value) {
  char plain[512], *out = plain, *end;
  if (strlen(text) + 2 > sizeof plain || strpbrk(text, "xX")) return false;
  for (const char *in = text; *in; in++) {
    if (is_bare_exponent(text, in)) *out++ = 'e';
    *out++ = *in == ',' ? '.' : *in == 'D' || *in == 'd' ? 'e' : *in;
  }
  *out = '\0';
  *value = strtod(plain, &end);
  return end != plain && *end == '\0';
}

bool comma_may_group(const char *number) {
  number += *number == '-' || *number == '+';
  size_t whole = strspn(number, DIGITS);
  return whole >= 1 && whole <= 3 && *number != '0' && number[whole] == ',' &&
         strspn(number + whole + 1, DIGITS) == 3 && number[whole + 4] == '\0';
}
