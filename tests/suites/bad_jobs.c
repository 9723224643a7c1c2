/* Jobs and softening lengths that must be refused. */
#include "pair/scalar.h"
#include "support/memory.h"
#include "support/refusal.h"

static void check_job_refused(const trial *t, const problem *p, farsum_memory memory, farsum_status status,
                              const char *name, int index) {
  const result r = blank_result_for(p);
  const size_t values = FS_MAX(p->vectors, 1) * p->sources * sizeof(double);
  job_arrays arrays;
  const farsum_job job = job_for(p, &r, &arrays);
  arrays.charges.memory = arrays.dipoles.memory = arrays.active.memory = memory;
  arrays.charges.data = copy_to(memory, p->charge, values);
  if (p->dipole) arrays.dipoles.data = copy_to(memory, p->dipole, 3 * values);
  if (p->active) arrays.active.data = copy_to(memory, p->active, p->n_active * sizeof *p->active);
  CHECK_REFUSED_AT(t, farsum_run(t->plan, &job), status, name, index);
  CHECK(is_blank(&r));
}

static void a_bad_value_in_a_late_vector_writes_nothing(void) {
  const trial t = new_trial();
  for (farsum_memory memory = FARSUM_HOST; memory <= backend_memory(); memory++) {
    describe("memory %d", memory);
    const problem charges = with_vectors(t.p, 20),
                  dipoles = with_vectors(with_features(t.p, WITH_DIPOLES), 3);
    vector_of(&charges, 18).charge[137] = NAN;
    vector_of(&dipoles, 2).dipole[251][2] = -INFINITY;
    check_job_refused(&t, &charges, memory, FARSUM_ERROR_NOT_FINITE, "charges", 137);
    check_job_refused(&t, &charges, memory, FARSUM_ERROR_NOT_FINITE, "vector", 18);
    check_job_refused(&t, &dipoles, memory, FARSUM_ERROR_NOT_FINITE, "dipoles", 251);
  }
}

static void indices_that_name_no_target(void) {
  const trial t = new_trial();
  const int64_t bad[] = {-1, t.p.targets, ((int64_t)1 << 32) + 5, INT64_MIN};
  for (farsum_memory memory = FARSUM_HOST; memory <= backend_memory(); memory++)
    for (int i = 0; i < COUNT(bad); i++) {
      describe("%lld in memory %d", (long long)bad[i], memory);
      const problem p = with_features(t.p, WITH_SUBSET);
      p.active[37] = p.active[52] = bad[i];
      check_job_refused(&t, &p, memory, FARSUM_ERROR_VALUE, "active", 37);
    }
}

#define CHECK_JOB_REFUSED(t, status, name, ...)                                                              \
  CHECK_REFUSED(t, farsum_run((t)->plan, &(farsum_job){.potential = &(t)->potential, __VA_ARGS__}), status,  \
                name)

static void malformed_jobs(void) {
  const trial t = new_trial();
  const farsum_input indices = {.data = (int64_t[]){1, 2}, .type = FARSUM_INT64}, *q = &t.charges;
  const farsum_output askew = {.data = t.out.gradient, .component_stride = 12};
  CHECK_STATUS(NULL, farsum_run(NULL, &(farsum_job){.charges = q}), FARSUM_ERROR_NULL);
  CHECK_REFUSED(&t, farsum_run(t.plan, NULL), FARSUM_ERROR_NULL, "job");
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_NULL, "charges", .vectors = 1);
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_NULL, "dipoles", .charges = q, .dipoles = &(farsum_input){0});
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_NULL, "hessian", .charges = q, .hessian = &(farsum_output){0});
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_NULL, "active", .charges = q, .n_active = 2);
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_COUNT, "vectors", .charges = q, .vectors = -1);
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_COUNT, "vectors", .charges = q, .vectors = INT64_MAX);
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_COUNT, "active", .charges = q, .active = &indices, .n_active = -1);
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_ARRAY, "active", .charges = q, .active = q, .n_active = 2);
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_ARRAY, "charges", .charges = &indices);
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_ARRAY, "charges",
                    .charges = &(farsum_input){.data = q->data, .vector_stride = 4}, .vectors = 2);
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_ARRAY, "gradient", .charges = q, .gradient = &askew);
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_OPTION, "reserved", .charges = q, .reserved[5] = 1);
}

static void a_subset_has_no_energy(void) {
  const trial t = new_trial();
  const problem p = with_features(t.p, WITH_SUBSET);
  const farsum_input indices = {.data = p.active, .type = FARSUM_INT64};
  double energy = 7;
  CHECK_JOB_REFUSED(&t, FARSUM_ERROR_OPTION, "energies", .charges = &t.charges, .active = &indices,
                    .n_active = 2, .energies = &energy);
  evaluated(t.plan, &p);
  CHECK_REFUSED(&t, farsum_energy(t.plan, &energy), FARSUM_ERROR_SEQUENCE, "farsum_energy");
  CHECK(energy == 7);
}

static void lengths_that_are_refused(void) {
  static const double bad[] = {-1, -1e-300, NAN, INFINITY};
  const trial t = new_trial();
  const problem other = with_features(new_problem(CUBE, EQUAL, 200, 2), OWN_LENGTHS);
  const farsum_input points = {.data = other.source};
  CHECK_REFUSED(&t, farsum_set_softened_points(t.plan, 200, &points, NULL, 0, NULL, &t.charges),
                FARSUM_ERROR_NULL, "target_lengths");
  other.source_length[137] = 1e60;
  CHECK_REFUSED(&t, set_points(t.plan, &other), FARSUM_ERROR_RANGE, "softening");
  for (int i = 0; i < COUNT(bad); i++) {
    describe("%g", bad[i]);
    const farsum_status status = bad[i] < 0 ? FARSUM_ERROR_VALUE : FARSUM_ERROR_NOT_FINITE;
    CHECK_REFUSED(&t, farsum_set_softening(t.plan, FARSUM_PLUMMER, bad[i]), status, "softening");
    other.source_length[137] = bad[i];
    for (farsum_memory memory = FARSUM_HOST; memory <= backend_memory(); memory++) {
      const farsum_input lengths = {.data = copy_to(memory, other.source_length, 200 * sizeof(double)),
                                    .memory = memory};
      CHECK_REFUSED(&t, farsum_set_softened_points(t.plan, 200, &points, &lengths, 0, NULL, NULL), status,
                    "source_lengths");
      CHECK_REFUSED(&t, farsum_set_softened_points(t.plan, 200, &points, NULL, 200, &points, &lengths),
                    status, "target_lengths");
    }
  }
}

static void dipoles_out_of_range_keep_the_results(void) {
  const trial t = new_trial();
  const problem p = with_features(t.p, WITH_DIPOLES);
  const farsum_input dipoles = {.data = p.dipole};
  double energy[2] = {0};
  for (int64_t i = 0; i < 3 * p.sources; i++) p.dipole[i / 3][i % 3] = 1e-320;
  CHECK_OK(t.plan, farsum_energy(t.plan, &energy[0]));
  CHECK_STATUS(t.plan, farsum_run(t.plan, &(farsum_job){.dipoles = &dipoles}), FARSUM_ERROR_RANGE);
  CHECK_OK(t.plan, farsum_energy(t.plan, &energy[1]));
  CHECK(energy[0] != 0 && energy[1] == energy[0]);
}

static void options_of_jobs_out_of_range(void) {
  const trial t = new_trial();
#define LAW_VALUE(NAME, name) FARSUM_##NAME,
  const farsum_softening known[] = {FS_SOFTENING_LAWS(LAW_VALUE)};
  CHECK_REFUSED(&t, farsum_set_softening(t.plan, COUNT(known), 0.1), FARSUM_ERROR_OPTION, "kernel");
  CHECK_REFUSED(&t, farsum_set_expected_vectors(t.plan, -1), FARSUM_ERROR_COUNT, "vectors");
  CHECK_OK(t.plan, farsum_set_softening(t.plan, FARSUM_SPLINE, 0.1));
  CHECK_STATUS(t.plan, evaluate(t.plan, &t.p, &t.out), FARSUM_ERROR_SEQUENCE);
}

const test bad_jobs_tests[] = {
    TEST(a_bad_value_in_a_late_vector_writes_nothing, 0),
    TEST(indices_that_name_no_target, QUICK),
    TEST(malformed_jobs, 0),
    TEST(a_subset_has_no_energy, 0),
    TEST(lengths_that_are_refused, 0),
    TEST(dipoles_out_of_range_keep_the_results, 0),
    TEST(options_of_jobs_out_of_range, 0),
    {0},
};
