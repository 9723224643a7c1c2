/* A test program's command line, and the running of the tests that it names. */
#ifndef TESTS_RUNNER_H
#define TESTS_RUNNER_H

#include "harness.h"

typedef struct {
  const char *name; /* null ends the list */
  const test *tests;
} test_suite;

#define DECLARE_SUITE(name) extern const test name##_tests[];
#define LIST_SUITE(name) {#name, name##_tests},

/* Returns the program's exit status. Unless it `announces`, it prints only failures. */
int run_suites(int argc, char **argv, const test_suite known[], bool announces);

#endif
