#include "io/lines.h"

#include "console.h"
#include "io/stream.h"
#include <iconv.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

enum { CHUNK_SIZE = 4096 };

typedef struct {
  text_line line;
  size_t length;
  char previous;
  line_visitor *visit;
  void *state;
} splitter;

line_place place_of(const text_line *line) {
  line_place place;
  snprintf(place.text, sizeof place.text, "%s:%lld", line->path, line->number);
  return place;
}

void line_message(const text_line *line, const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  console_message("%s: %s%s", place_of(line).text, text,
                  strchr(line->text, '\033') ? " (the line has a terminal's escape codes)" : "");
}

/* What word processors, web pages and DOS leave among numbers. */
static void replace_typography(char *text) {
  static const struct {
    const char *fancy;
    char plain;
  } table[] = {{"\xE2\x88\x92", '-'}, {"\xC2\xA0", ' '}, {"\xEF\xBB\xBF", ' '}, {"\x1A", ' '}};
  char *out = text + strcspn(text, "\xE2\xC2\xEF\x1A");
  for (const char *in = out; *in; out++) {
    int i = 0;
    while (i < LENGTH(table) && strncmp(in, table[i].fancy, strlen(table[i].fancy)) != 0) i++;
    *out = i < LENGTH(table) ? table[i].plain : *in;
    in += i < LENGTH(table) ? strlen(table[i].fancy) : 1;
  }
  *out = '\0';
}

static bool end_line(splitter *lines) {
  lines->line.text[lines->length] = '\0';
  replace_typography(lines->line.text);
  bool ok = lines->visit(&lines->line, lines->state);
  lines->length = 0;
  lines->line.number++;
  return ok;
}

static bool split(splitter *lines, const char *text, size_t size) {
  for (size_t i = 0; i < size; lines->previous = text[i++]) {
    if (text[i] == '\n' && lines->previous == '\r') continue;
    if (text[i] == '\n' || text[i] == '\r') {
      if (!end_line(lines)) return false;
    } else if (text[i] == '\0') {
      return FAIL_AT(&lines->line,
                     "a zero byte, so this is not text; unpack the file if it is compressed, or "
                     "save it as CSV in UTF-8");
    } else if (lines->length == LINE_SIZE - 1) {
      return FAIL_AT(&lines->line, "longer than %d bytes; give each particle its own line", LINE_SIZE - 1);
    } else {
      lines->line.text[lines->length++] = text[i];
    }
  }
  return true;
}

/* The encoding that a byte-order mark declares, if it needs converting. */
static const char *declared_encoding(const char *start, size_t size) {
  if (size >= 4 && (!memcmp(start, "\xFF\xFE\0\0", 4) || !memcmp(start, "\0\0\xFE\xFF", 4))) return "UTF-32";
  if (size >= 2 && (!memcmp(start, "\xFF\xFE", 2) || !memcmp(start, "\xFE\xFF", 2))) return "UTF-16";
  return NULL;
}

/* Goes through the file, whose first `size` bytes are in `chunk`. */
static bool convert_and_split(splitter *lines, FILE *file, const char *encoding, char *chunk, size_t size) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1) return FAIL_AT(&lines->line, "cannot decode %s; save it as UTF-8", encoding);
  bool ok = true;
  while (ok && size > 0) {
    char text[2 * CHUNK_SIZE], *in = chunk, *out = text;
    size_t room = sizeof text;
    iconv(converter, &in, &size, &out, &room);
    ok = (in != chunk || FAIL_AT(&lines->line, "the %s text is damaged or cut short", encoding)) &&
         split(lines, text, sizeof text - room);
    memmove(chunk, in, size);
    size += fread(chunk + size, 1, CHUNK_SIZE - size, file);
  }
  iconv_close(converter);
  return ok;
}

bool for_each_line(FILE *file, const char *path, line_visitor *visit, void *state) {
  splitter lines = {.line = {.path = path, .number = 1}, .visit = visit, .state = state};
  char chunk[CHUNK_SIZE];
  size_t size = fread(chunk, 1, sizeof chunk, file);
  const char *encoding = declared_encoding(chunk, size);
  if (encoding) {
    if (!convert_and_split(&lines, file, encoding, chunk, size)) return false;
  } else {
    for (; size > 0; size = fread(chunk, 1, sizeof chunk, file))
      if (!split(&lines, chunk, size)) return false;
  }
  if (ferror(file)) return FAIL_AT(&lines.line, "%s", stream_failure());
  return lines.length == 0 || end_line(&lines);
}
