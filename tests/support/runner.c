#include "runner.h"

#include "base/parallel.h"

#include <CUnit/CUnit.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77 };

static const char usage[] =
    "usage: %s [OPTION]... [SUITE | TEST | quick]...\n"
    "Runs the named tests, or all. `quick` names small ones that between them launch every kernel.\n"
    "  --list      print each selected test's suite and name, and run nothing\n"
    "  --cuda      use the CUDA back end, as a program whose name ends in \"cuda\" does anyway\n"
    "  --verbose   print each case's error, order, precision, passes and time\n"
    "  --seed S    the property test's first seed\n"
    "  --cases N   how many cases it draws\n"
    "  --size N    the most particles in a part of one, and the size of the structures\n"
    "  --tol T     the only tolerance for the structures\n";

static const test_suite *suites;
static bool announcing, list_only;
static double test_start;

static bool parse_options(int argc, char **argv) {
  static const struct option known[] = {
      {"list", no_argument, NULL, 'l'},        {"cuda", no_argument, NULL, 'g'},
      {"verbose", no_argument, NULL, 'v'},     {"seed", required_argument, NULL, 's'},
      {"cases", required_argument, NULL, 'c'}, {"size", required_argument, NULL, 'n'},
      {"tol", required_argument, NULL, 't'},   {0}};
  for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
    if (option == '?') return false;
    if (option == 'l') list_only = true;
    if (option == 'g') settings.backend = FARSUM_BACKEND_CUDA;
    if (option == 'v') settings.verbose = announcing;
    if (option == 's') settings.seed = strtoull(optarg, NULL, 10);
    if (option == 'c') settings.cases = strtoll(optarg, NULL, 10);
    if (option == 't') settings.tolerance = strtod(optarg, NULL);
    if (option == 'n') settings.size = strtoll(optarg, NULL, 10);
  }
  return settings.cases > 0 && settings.size > 0;
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static bool is_named(const char *name, const char *suite, const test *t) {
  return !strcmp(name, suite) || !strcmp(name, t->name) || (!strcmp(name, "quick") && t->flags & QUICK);
}

static bool names_a_test(const char *name) {
  for (int s = 0; suites[s].name; s++)
    for (const test *t = suites[s].tests; t->name; t++)
      if (is_named(name, suites[s].name, t)) return true;
  return false;
}

static bool is_selected(char **names, const char *suite, const test *t) {
  bool named = !*names;
  for (; *names; names++) named |= is_named(*names, suite, t);
  return named && (on_gpu() || !(t->flags & GPU_ONLY));
}

static void register_tests(char **names) {
  for (int s = 0; suites[s].name; s++) {
    CU_pSuite suite = CU_add_suite_with_setup_and_teardown(suites[s].name, NULL, NULL, NULL, end_test);
    for (const test *t = suites[s].tests; t->name; t++) {
      if (!is_selected(names, suites[s].name, t)) continue;
      if (list_only && announcing) printf("%s %s\n", suites[s].name, t->name);
      CU_add_test(suite, t->name, t->run);
    }
  }
}

/* The name goes out first, so that a crash shows which test it was in. */
static void announce(CU_pTest t, CU_pSuite suite) {
  if (announcing) printf("%s %s\n", suite->pName, t->pName);
  test_start = fs_seconds();
}

static void conclude(CU_pTest t, CU_pSuite suite, CU_pFailureRecord failure) {
  if (failure) printf("  FAILED: %s %s\n", suite->pName, t->pName);
  if (settings.verbose) printf("  took %.2f s\n", fs_seconds() - test_start);
}

static bool run_tests(void) {
  CU_set_test_start_handler(announce);
  CU_set_test_complete_handler(conclude);
  CU_run_all_tests();
  if (announcing)
    printf("%u tests, %u failed; %u checks, %u failed\n", CU_get_number_of_tests_run(),
           CU_get_number_of_tests_failed(), CU_get_number_of_asserts(), CU_get_number_of_failures());
  return CU_get_number_of_tests_run() > 0 && CU_get_number_of_failure_records() == 0;
}

int run_suites(int argc, char **argv, const test_suite known[], bool announces) {
  suites = known, announcing = announces;
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  if (ends_with(argv[0], "cuda")) settings.backend = FARSUM_BACKEND_CUDA;
  bool understood = parse_options(argc, argv);
  for (int i = optind; i < argc; i++) understood &= names_a_test(argv[i]);
  if (!understood) {
    if (announcing) (void)fprintf(stderr, usage, argv[0]);
    return EXIT_USAGE;
  }
  if (on_gpu() && !list_only && farsum_device_count() == 0) {
    puts("skipped: no usable GPU");
    return EXIT_SKIPPED;
  }
  CU_set_error_action(CUEA_ABORT);
  CU_initialize_registry();
  register_tests(argv + optind);
  const bool passed = list_only || run_tests();
  CU_cleanup_registry();
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
