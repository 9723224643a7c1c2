/* Counts, descriptions and values that must be refused. */
#include "support/memory.h"
#include "support/refusal.h"

enum { FIRST_BAD = 137, LATER_BAD = 251 };

/* A copy of the values with two bad particles. */
static farsum_input spoiled(const double *values, int64_t count, int components, double bad,
                            farsum_memory memory) {
  const size_t bytes = count * components * sizeof(double);
  double *copy = copy_to(FARSUM_HOST, values, bytes);
  copy[(FIRST_BAD + 1) * components - 1] = copy[LATER_BAD * components] = bad;
  return (farsum_input){.data = copy_to(memory, copy, bytes), .memory = memory};
}

static void values_that_are_not_finite(void) {
  static const double bad[] = {NAN, INFINITY, -INFINITY};
  const trial t = new_trial();
  const int64_t n = t.p.sources;
  for (farsum_memory memory = FARSUM_HOST; memory <= backend_memory(); memory++)
    for (int i = 0; i < COUNT(bad); i++) {
      describe("%g in memory %d", bad[i], memory);
      const farsum_input points = spoiled(*t.p.source, n, 3, bad[i], memory),
                         charges = spoiled(t.p.charge, n, 1, bad[i], memory);
      CHECK_REFUSED_AT(&t, farsum_set_points(t.plan, n, &points, 0, NULL), FARSUM_ERROR_NOT_FINITE, "sources",
                       FIRST_BAD);
      CHECK_REFUSED_AT(&t, farsum_set_points(t.plan, n, &t.sources, n, &points), FARSUM_ERROR_NOT_FINITE,
                       "targets", FIRST_BAD);
      CHECK_REFUSED_AT(&t, farsum_evaluate(t.plan, &charges, &t.potential, &t.gradient),
                       FARSUM_ERROR_NOT_FINITE, "charges", FIRST_BAD);
    }
}

static void negative_and_absurd_counts(void) {
  static const int64_t bad[] = {-1, INT64_MIN, FARSUM_MAX_COUNT + 1, INT64_MAX};
  const trial t = new_trial();
  for (int i = 0; i < COUNT(bad); i++) {
    describe("%lld", (long long)bad[i]);
    CHECK_REFUSED(&t, farsum_set_points(t.plan, bad[i], &t.sources, 0, NULL), FARSUM_ERROR_COUNT, "sources");
    CHECK_REFUSED(&t, farsum_set_points(t.plan, 9, &t.sources, bad[i], &t.sources), FARSUM_ERROR_COUNT,
                  "targets");
    CHECK_STATUS(NULL, farsum_sum(bad[i], *t.p.source, t.p.charge, 1e-3, t.out.potential, NULL),
                 FARSUM_ERROR_COUNT);
  }
}

static void null_arrays(void) {
  const trial t = new_trial();
  const farsum_input no_input = {0};
  const farsum_output no_output = {0};
  CHECK_REFUSED(&t, farsum_set_points(t.plan, 9, NULL, 0, NULL), FARSUM_ERROR_NULL, "sources");
  CHECK_REFUSED(&t, farsum_set_points(t.plan, 9, &no_input, 0, NULL), FARSUM_ERROR_NULL, "sources");
  CHECK_REFUSED(&t, farsum_set_points(t.plan, 9, &t.sources, 9, NULL), FARSUM_ERROR_NULL, "targets");
  CHECK_REFUSED(&t, farsum_set_points(t.plan, 9, &t.sources, 9, &no_input), FARSUM_ERROR_NULL, "targets");
  CHECK_REFUSED(&t, farsum_evaluate(t.plan, NULL, &t.potential, &t.gradient), FARSUM_ERROR_NULL, "charges");
  CHECK_REFUSED(&t, farsum_evaluate(t.plan, &no_input, &t.potential, &t.gradient), FARSUM_ERROR_NULL,
                "charges");
  CHECK_REFUSED(&t, farsum_evaluate(t.plan, &t.charges, &t.potential, &no_output), FARSUM_ERROR_NULL,
                "gradient");
  CHECK_STATUS(NULL, farsum_sum(9, NULL, t.p.charge, 1e-3, t.out.potential, NULL), FARSUM_ERROR_NULL);
  CHECK_STATUS(NULL, farsum_sum(9, *t.p.source, NULL, 1e-3, t.out.potential, NULL), FARSUM_ERROR_NULL);
}

/* Invalid descriptions of three-component data, as initialisers for either kind of array. */
#define INVALID_DESCRIPTIONS(at)                                                                             \
  {                                                                                                          \
    {.data = (at), .type = FARSUM_INT64}, {.data = (at), .memory = 2}, {.data = (at), .stride = 28},         \
        {.data = (at) + 4}, {.data = (at), .y = (at) + 8}, {.data = (at), .y = (at) + 8, .z = (at) + 17},    \
        {.data = (at), .reserved[3] = 1}, {                                                                  \
      .data = (at), .stride = INT64_MIN                                                                      \
    }                                                                                                        \
  }

static void invalid_descriptions(void) {
  const trial t = new_trial();
  const farsum_input inputs[] = INVALID_DESCRIPTIONS((char *)t.p.source);
  const farsum_output outputs[] = INVALID_DESCRIPTIONS((char *)t.out.gradient);
  for (int i = 0; i < COUNT(inputs); i++) {
    describe("description %d", i);
    CHECK_REFUSED(&t, farsum_set_points(t.plan, 9, &inputs[i], 0, NULL), FARSUM_ERROR_ARRAY, "sources");
    CHECK_REFUSED(&t, farsum_set_points(t.plan, 9, &t.sources, 9, &inputs[i]), FARSUM_ERROR_ARRAY, "targets");
    CHECK_REFUSED(&t, farsum_evaluate(t.plan, &t.charges, &t.potential, &outputs[i]), FARSUM_ERROR_ARRAY,
                  "gradient");
  }
}

static void two_particles_that_overlap(void) {
  static const int64_t strides[][2] = {{8, 8}, {16, 8}, {-16, 0}, {16, -16}};
  const trial t = new_trial();
  for (int i = 0; i < COUNT(strides); i++) {
    describe("strides %d", i);
    const farsum_input points = {
        .data = t.p.source[9], .stride = strides[i][0], .component_stride = strides[i][1]};
    CHECK_REFUSED(&t, farsum_set_points(t.plan, 2, &points, 0, NULL), FARSUM_ERROR_ARRAY, "overlap");
  }
}

static void host_arrays_described_as_on_the_device(void) {
  trial t = new_trial();
  const farsum_input charges = {.data = t.p.charge, .memory = FARSUM_DEVICE};
  t.sources.memory = t.gradient.memory = FARSUM_DEVICE;
  CHECK_REFUSED(&t, farsum_set_points(t.plan, t.p.sources, &t.sources, 0, NULL), FARSUM_ERROR_POINTER,
                "sources");
  CHECK_REFUSED(&t, farsum_evaluate(t.plan, &charges, &t.potential, NULL), FARSUM_ERROR_POINTER, "charges");
  CHECK_REFUSED(&t, farsum_evaluate(t.plan, &t.charges, &t.potential, &t.gradient), FARSUM_ERROR_POINTER,
                "gradient");
}

const test bad_arrays_tests[] = {
    TEST(values_that_are_not_finite, QUICK),
    TEST(negative_and_absurd_counts, 0),
    TEST(null_arrays, 0),
    TEST(invalid_descriptions, 0),
    TEST(two_particles_that_overlap, 0),
    TEST(host_arrays_described_as_on_the_device, 0),
    {0},
};
