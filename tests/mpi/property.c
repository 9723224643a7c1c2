/* The error contract on problems, and ways to deal them, that are drawn at random. */
#include "share.h"
#include "support/draws.h"

static void check_case(const draw *d, options o, const problem *p) {
  generator random = d->random;
  describe("%s, L2 bound %d", d->recipe, o.l2_bound);
  check_team_solution(o, p, random_below(&random, 2 * DEALS * DEALS));
}

static void random_problems(void) { check_random_problems(__func__, false, false, check_case); }

static void random_jobs(void) { check_random_problems(__func__, true, false, check_case); }

static void random_exclusions(void) { check_random_problems(__func__, true, true, check_case); }

static void random_cells(void) { check_random_cells(__func__, check_case); }

const test property_tests[] = {
    TEST(random_problems, 0), TEST(random_jobs, 0), TEST(random_exclusions, 0), TEST(random_cells, 0), {0},
};
