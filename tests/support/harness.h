/* What a test needs from the test program: its settings, checks that explain themselves, and clean-up. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include "base/portable.h"
#include "farsum.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef struct {
  farsum_backend backend;
  bool verbose;
  uint64_t seed; /* these three are the property test's */
  int64_t cases, size;
  double tolerance; /* of the structures; 0 takes their own */
} test_settings;

extern test_settings settings;

static inline bool on_gpu(void) { return settings.backend == FARSUM_BACKEND_CUDA; }

/* QUICK tests are small enough for compute-sanitizer, and together they launch every kernel. */
enum { QUICK = 1, GPU_ONLY = 2 };

typedef struct {
  const char *name; /* null ends a suite */
  void (*run)(void);
  int flags;
} test;

#define TEST(function, flags)                                                                                \
  { #function, function, flags }

/* Names the case in hand, for the messages of the checks that follow. */
void describe(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Adds to that name, in place of the previous addition. */
void qualify(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* With --verbose, prints a line about the case in hand. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A failed check lets the test go on, and returns false. Only the main thread may check. */
bool check_at(const char *file, int line, bool holds, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
bool check_status_at(const char *file, int line, const char *call, const farsum_plan *plan, farsum_status got,
                     farsum_status expected);
bool check_at_most_at(const char *file, int line, const char *name, double value, double limit);

#define CHECK_THAT(holds, ...) check_at(__FILE__, __LINE__, holds, __VA_ARGS__)
#define CHECK(holds) CHECK_THAT(holds, "%s", #holds)
#define CHECK_AT_MOST(value, limit) check_at_most_at(__FILE__, __LINE__, #value, value, limit)
#define CHECK_STATUS(plan, call, expected) check_status_at(__FILE__, __LINE__, #call, plan, call, expected)
#define CHECK_OK(plan, call) CHECK_STATUS(plan, call, FARSUM_OK)

/* Ends the test: for what the rest of it cannot do without. */
_Noreturn void abandon(const char *why);

/* Owned things are released, newest first, when the test ends or at release_since an earlier mark. */
void *own(void *thing, void (*release)(void *));
int ownership_mark(void);
void release_since(int mark);

/* Owned, zeroed host memory. */
void *scratch(size_t bytes);

/* Called by the test program after each test. */
void end_test(void);

#endif
