/* Options out of range, null plans, and calls out of sequence. */
#include "support/refusal.h"

#include <limits.h>
#include <string.h>

static void tolerances_out_of_range(void) {
  static const double bad[] = {0, -1e-6, 0.99e-12, 1.01e-2, NAN, INFINITY};
  const trial t = new_trial();
  for (int i = 0; i < COUNT(bad); i++) {
    describe("%g", bad[i]);
    CHECK_REFUSED(&t, farsum_set_tolerance(t.plan, bad[i]), FARSUM_ERROR_TOLERANCE, "tolerance");
    CHECK_STATUS(NULL, farsum_sum(t.p.sources, *t.p.source, t.p.charge, bad[i], t.out.potential, NULL),
                 FARSUM_ERROR_TOLERANCE);
  }
}

static void float_outputs_refuse_a_fine_tolerance(void) {
  trial t = new_trial();
  CHECK_OK(t.plan, farsum_set_tolerance(t.plan, 9e-7));
  t.before = evaluated(t.plan, &t.p);
  t.gradient.type = FARSUM_FLOAT;
  CHECK_REFUSED(&t, farsum_evaluate(t.plan, &t.charges, &t.potential, &t.gradient), FARSUM_ERROR_TOLERANCE,
                "gradient");
  CHECK_OK(t.plan, farsum_set_tolerance(t.plan, 1e-6));
  CHECK_OK(t.plan, farsum_evaluate(t.plan, &t.charges, &t.potential, &t.gradient));
}

static void other_options_out_of_range(void) {
  const trial t = new_trial();
  double value = 0;
  CHECK_REFUSED(&t, farsum_set_order(t.plan, -1, FARSUM_DOUBLE), FARSUM_ERROR_ORDER, "order");
  CHECK_REFUSED(&t, farsum_set_order(t.plan, FARSUM_MAX_ORDER + 1, FARSUM_DOUBLE), FARSUM_ERROR_ORDER,
                "order");
  CHECK_REFUSED(&t, farsum_set_order(t.plan, 4, 2), FARSUM_ERROR_OPTION, "precision");
  CHECK_REFUSED(&t, farsum_set_prefactor(t.plan, NAN), FARSUM_ERROR_NOT_FINITE, "prefactor");
  CHECK_REFUSED(&t, farsum_set_prefactor(t.plan, -INFINITY), FARSUM_ERROR_NOT_FINITE, "prefactor");
  CHECK_REFUSED(&t, farsum_set_threads(t.plan, -1), FARSUM_ERROR_OPTION, "threads");
  CHECK_REFUSED(&t, farsum_set_threads(t.plan, INT_MAX), FARSUM_ERROR_OPTION, "threads");
  CHECK_REFUSED(&t, farsum_set_verify(t.plan, -1), FARSUM_ERROR_COUNT, "samples");
  CHECK_REFUSED(&t, farsum_set_method(t.plan, 3), FARSUM_ERROR_OPTION, "method");
  CHECK_REFUSED(&t, farsum_set_method(t.plan, -1), FARSUM_ERROR_OPTION, "method");
  CHECK_REFUSED(&t, farsum_set_backend(t.plan, 3), FARSUM_ERROR_OPTION, "backend");
  CHECK_REFUSED(&t, farsum_set_leaf_size(t.plan, -1), FARSUM_ERROR_OPTION, "leaf");
  CHECK_REFUSED(&t, farsum_set_tree_builder(t.plan, 2), FARSUM_ERROR_OPTION, "");
  CHECK_REFUSED(&t, farsum_report(t.plan, 1000, &value), FARSUM_ERROR_OPTION, "item");
  CHECK_REFUSED(&t, farsum_report(t.plan, FARSUM_REPORT_ORDER, NULL), FARSUM_ERROR_NULL, "value");
  CHECK_REFUSED(&t, farsum_energy(t.plan, NULL), FARSUM_ERROR_NULL, "energy");
}

static void devices_that_do_not_exist(void) {
  const trial t = new_trial();
  const int devices = farsum_device_count();
  CHECK_REFUSED(&t, farsum_set_device(t.plan, devices), FARSUM_ERROR_NO_DEVICE, "device");
  CHECK_REFUSED(&t, farsum_set_device(t.plan, -2), FARSUM_ERROR_NO_DEVICE, "device");
  if (!devices)
    CHECK_REFUSED(&t, farsum_set_backend(t.plan, FARSUM_BACKEND_CUDA), FARSUM_ERROR_NO_DEVICE, "");
}

static void null_plans(void) {
  double value;
  const farsum_status statuses[] = {farsum_plan_create(NULL),
                                    farsum_set_tolerance(NULL, 1e-3),
                                    farsum_set_order(NULL, 4, FARSUM_DOUBLE),
                                    farsum_set_prefactor(NULL, 1),
                                    farsum_set_threads(NULL, 1),
                                    farsum_set_stream(NULL, NULL),
                                    farsum_set_verify(NULL, 1),
                                    farsum_set_frozen(NULL, 1),
                                    farsum_set_method(NULL, FARSUM_FMM),
                                    farsum_set_backend(NULL, FARSUM_BACKEND_CPU),
                                    farsum_set_device(NULL, -1),
                                    farsum_set_leaf_size(NULL, 1),
                                    farsum_set_tree_builder(NULL, FARSUM_HOST),
                                    farsum_set_points(NULL, 0, NULL, 0, NULL),
                                    farsum_evaluate(NULL, NULL, NULL, NULL),
                                    farsum_energy(NULL, &value),
                                    farsum_report(NULL, FARSUM_REPORT_ORDER, &value)};
  for (int i = 0; i < COUNT(statuses); i++)
    CHECK_THAT(statuses[i] == FARSUM_ERROR_NULL, "call %d gave status %d", i, statuses[i]);
  CHECK(farsum_message(NULL) != NULL);
  farsum_plan_destroy(NULL);
}

static void calls_out_of_sequence(void) {
  problem p = small_problem();
  const result out = blank_result(p.targets);
  farsum_plan *plan = new_plan(small_options());
  double energy = 7;
  CHECK_STATUS(plan, evaluate(plan, &p, &out), FARSUM_ERROR_SEQUENCE);
  CHECK(strstr(farsum_message(plan), "farsum_set_points") && is_blank(&out));
  CHECK_STATUS(plan, farsum_energy(plan, &energy), FARSUM_ERROR_SEQUENCE);
  solved(plan, &p);
  CHECK_OK(plan, set_points(plan, &p));
  CHECK_STATUS(plan, farsum_energy(plan, &energy), FARSUM_ERROR_SEQUENCE);
  add_targets(&p, CUBE, 10, 2);
  solved(plan, &p);
  CHECK_STATUS(plan, farsum_energy(plan, &energy), FARSUM_ERROR_SEQUENCE);
  CHECK(energy == 7);
}

static void check_discards_points(const trial *t, farsum_status set) {
  CHECK(set == FARSUM_OK);
  CHECK_STATUS(t->plan, evaluate(t->plan, &t->p, &t->out), FARSUM_ERROR_SEQUENCE);
  solved(t->plan, &t->p);
}

static void options_that_shape_the_tree_discard_the_points(void) {
  const trial t = new_trial();
  check_discards_points(&t, farsum_set_leaf_size(t.plan, 9));
  check_discards_points(&t, farsum_set_method(t.plan, FARSUM_TREECODE));
  check_discards_points(&t, farsum_set_tree_builder(t.plan, FARSUM_HOST));
  if (on_gpu()) check_discards_points(&t, farsum_set_device(t.plan, 0));
  check_discards_points(&t, farsum_set_backend(t.plan, FARSUM_BACKEND_AUTO));
}

static void every_status_has_its_own_text(void) {
  for (farsum_status a = FARSUM_OK; a <= FARSUM_ERROR_CONVERGENCE; a++)
    for (farsum_status b = a + 1; b <= FARSUM_ERROR_CONVERGENCE + 1; b++)
      CHECK(strcmp(farsum_status_text(a), farsum_status_text(b)) != 0);
}

const test bad_options_tests[] = {
    TEST(tolerances_out_of_range, 0),
    TEST(float_outputs_refuse_a_fine_tolerance, 0),
    TEST(other_options_out_of_range, 0),
    TEST(devices_that_do_not_exist, 0),
    TEST(null_plans, 0),
    TEST(calls_out_of_sequence, 0),
    TEST(options_that_shape_the_tree_discard_the_points, 0),
    TEST(every_status_has_its_own_text, 0),
    {0},
};
