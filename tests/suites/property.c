/* The error contract on problems drawn at random. */
#include "support/draws.h"
#include "support/judge.h"

static void check_case(const draw *d, options o, const problem *p) {
  describe("%s, L2 bound %d", d->recipe, o.l2_bound);
  if (p->vectors) {
    const result r = solved_afresh(o, p);
    check_each_vector(p, &r, o.tolerance);
  } else {
    const truth t = find_truth(p);
    check_solution(o, p, &t);
  }
}

static void random_problems_meet_their_tolerance(void) {
  check_random_problems(__func__, false, false, check_case);
}

static void random_jobs_meet_their_tolerance(void) {
  check_random_problems(__func__, true, false, check_case);
}

static void random_exclusions_meet_their_tolerance(void) {
  check_random_problems(__func__, true, true, check_case);
}

static void random_cells_meet_their_tolerance(void) { check_random_cells(__func__, check_case); }

/* A few masses and separate targets, where the errors of the images add up. */
static void a_treecode_in_a_cell_meets_its_tolerance(void) {
  check_random_cell((draw){.random = {1018}, .most = 600}, check_case);
}

const test property_tests[] = {
    TEST(random_problems_meet_their_tolerance, 0),     TEST(random_jobs_meet_their_tolerance, 0),
    TEST(random_exclusions_meet_their_tolerance, 0),   TEST(random_cells_meet_their_tolerance, 0),
    TEST(a_treecode_in_a_cell_meets_its_tolerance, 0), {0},
};
