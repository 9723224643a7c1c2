#include "harness.h"

#include <CUnit/CUnit.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_TEXT = 1024, MOST_OWNED = 4096 };

test_settings settings = {.backend = FARSUM_BACKEND_CPU, .seed = 1, .cases = 40, .size = 3000};

static char description[LONGEST_TEXT];
static size_t unqualified_length;

static struct {
  void *thing;
  void (*release)(void *);
} owned[MOST_OWNED];
static int owned_count;

#define FORMAT_INTO(text, format)                                                                            \
  do {                                                                                                       \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    (void)vsnprintf(text, sizeof(text), format, arguments);                                                  \
    va_end(arguments);                                                                                       \
  } while (0)

void describe(const char *format, ...) {
  FORMAT_INTO(description, format);
  unqualified_length = strlen(description);
}

void qualify(const char *format, ...) {
  char text[LONGEST_TEXT / 4];
  FORMAT_INTO(text, format);
  (void)snprintf(description + unqualified_length, sizeof description - unqualified_length, "%s%s",
                 *text && unqualified_length ? ", " : "", text);
}

void note(const char *format, ...) {
  if (!settings.verbose) return;
  char text[LONGEST_TEXT];
  FORMAT_INTO(text, format);
  printf("    %s | %s\n", text, description);
}

bool check_at(const char *file, int line, bool holds, const char *format, ...) {
  if (!holds) {
    char text[LONGEST_TEXT];
    FORMAT_INTO(text, format);
    printf("  %s:%d: %s%s%s\n", file, line, text, *description ? " | " : "", description);
  }
  CU_assertImplementation(holds, line, format, file, "", CU_FALSE);
  return holds;
}

bool check_status_at(const char *file, int line, const char *call, const farsum_plan *plan, farsum_status got,
                     farsum_status expected) {
  return check_at(file, line, got == expected, "%s gave status %d, not %d: \"%s\"", call, got, expected,
                  plan ? farsum_message(plan) : farsum_status_text(got));
}

bool check_at_most_at(const char *file, int line, const char *name, double value, double limit) {
  return check_at(file, line, value <= limit, "%s is %.3g, above %.3g", name, value, limit);
}

void abandon(const char *why) {
  CHECK_THAT(false, "%s", why);
  CU_FAIL_FATAL("abandoned");
  abort();
}

void *own(void *thing, void (*release)(void *)) {
  if (!thing || owned_count == MOST_OWNED) abandon("the test itself ran out of memory");
  owned[owned_count].thing = thing;
  owned[owned_count++].release = release;
  return thing;
}

int ownership_mark(void) { return owned_count; }

void release_since(int mark) {
  while (owned_count > mark) {
    owned_count--;
    owned[owned_count].release(owned[owned_count].thing);
  }
}

void *scratch(size_t bytes) { return own(calloc(FS_MAX(bytes, 1), 1), free); }

void end_test(void) {
  release_since(0);
  describe("%s", "");
}
