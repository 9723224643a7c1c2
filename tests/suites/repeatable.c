/* The same input gives the same bits, whatever else is going on or went before. */
#include "support/cells.h"
#include "support/molecules.h"

#include <omp.h>
#include <pthread.h>

enum { CALLERS = 4 };

static void any_thread_count(void) {
  static const options cases[] = {{.tolerance = 1e-3, .leaf_size = 24},
                                  {.tolerance = 1e-7, .leaf_size = 100},
                                  {.tolerance = 1e-3, .method = FARSUM_TREECODE, .leaf_size = 64},
                                  {.tolerance = 1e-3, .method = FARSUM_DIRECT}};
  static const int thread_counts[] = {1, 2, 7};
  for (int i = 0; i < COUNT(cases); i++) {
    const problem p = new_problem(BINARIES, SIGNED, i ? 3000 : 40000, 1);
    result first;
    double energy[COUNT(thread_counts)] = {0};
    for (int j = 0; j < COUNT(thread_counts); j++) {
      describe("case %d, %d threads", i, thread_counts[j]);
      farsum_plan *plan = new_plan(cases[i]);
      CHECK_OK(plan, farsum_set_threads(plan, thread_counts[j]));
      const result r = solved(plan, &p);
      CHECK_OK(plan, farsum_energy(plan, &energy[j]));
      if (j == 0) first = r;
      CHECK(same_bits(&r, &first) && energy[j] == energy[0]);
    }
  }
}

static const int features[] = {WITH_DIPOLES | WITH_HESSIAN,
                               WITH_SUBSET,
                               WITH_PLUMMER,
                               0,
                               DIPOLES_ALONE | WITH_SUBSET,
                               WITH_SPLINE | OWN_LENGTHS | WITH_HESSIAN,
                               0};

static void any_thread_count_with_every_feature(void) {
  for (int i = 0; i < COUNT(features) - 1; i++) {
    describe("features %d", features[i]);
    const problem p =
        with_vectors(with_features(new_problem(BINARIES, SIGNED, 2500, 1), features[i]), features[i] ? 1 : 3);
    const result one = solved_afresh((options){.tolerance = 1e-3, .leaf_size = 32, .threads = 1}, &p);
    const result five = solved_afresh((options){.tolerance = 1e-3, .leaf_size = 32, .threads = 5}, &p);
    CHECK(same_bits(&one, &five));
  }
}

static void any_history_of_features(void) {
  farsum_plan *veteran = new_plan(small_options());
  for (int step = 0; step < 3 * COUNT(features); step++) {
    describe("step %d", step);
    const problem plain = new_problem(DUPLICATES, SIGNED, 150 + 60 * (step % 4), step);
    const problem p = with_vectors(with_features(plain, features[step % COUNT(features)]), 1 + step % 3);
    problem bare = p;
    bare.charge = plain.charge, bare.dipole = NULL, bare.active = NULL;
    bare.vectors = bare.n_active = 0, bare.hessian = false;
    const result r = solved(veteran, &p), fresh = solved_afresh(small_options(), &p);
    const result next = evaluated(veteran, &bare), fresh_next = solved_afresh(small_options(), &bare);
    CHECK(same_bits(&r, &fresh));
    CHECK(same_bits(&next, &fresh_next));
  }
}

/* The library chooses the leaves, and whether to have a tree at all. */
static void any_accuracy_set_after_the_points(void) {
  static const options accuracies[] = {{.tolerance = 1e-9},
                                       {.tolerance = 1e-2},
                                       {.order = 12},
                                       {.order = 12, .precision = FARSUM_FLOAT},
                                       {.tolerance = 1e-5}};
  for (int kind = 0; kind < 4; kind++) {
    problem p = new_problem(kind ? CUBE : DUPLICATES, SIGNED, kind == 3 ? 2000 : on_gpu() ? 30000 : 6000, 1);
    move_points(p.sources, p.source, kind == 3 ? 1 : 1e-3, kind == 3 ? 0 : 7);
    if (kind == 1) add_targets(&p, SPHERE, p.sources, 2), p = with_features(p, WITH_SPLINE | OWN_LENGTHS);
    if (kind == 2) p = with_exclusions(p, 1);
    if (kind == 3) p = in_cell(p, TRICLINIC, "xyz");
    farsum_plan *plan = new_plan((options){.tolerance = 1e-4});
    CHECK_OK(plan, farsum_set_frozen(plan, 1));
    CHECK_OK(plan, set_points(plan, &p));
    CHECK_OK(plan, farsum_set_frozen(plan, 0));
    for (int i = -1; i < COUNT(accuracies); i++) {
      const int mark = ownership_mark();
      const options o = i < 0 ? (options){.tolerance = 1e-4} : accuracies[i];
      describe("kind %d, accuracy %d", kind, i);
      CHECK_OK(plan, configure(plan, o));
      const result later = evaluated(plan, &p), fresh = solved_afresh(o, &p);
      CHECK(same_bits(&later, &fresh));
      release_since(mark);
    }
  }
}

static void any_history(void) {
  static const struct {
    geometry shape;
    charge_law law;
    int64_t sources, targets;
    options o;
  } steps[] = {
      {CUBE, EQUAL, 900, 0, {.tolerance = 1e-3, .leaf_size = 16}},
      {DISC, FIRST_HEAVY, 500, 0, {.tolerance = 1e-8, .leaf_size = 16}},
      {NESTED, SIGNED, 1500, 200, {.tolerance = 1e-4, .leaf_size = 16}},
      {CUBE, EQUAL, 0, 0, {.tolerance = 1e-4, .leaf_size = 16}},
      {DUPLICATES, SIGNED, 700, 0, {.order = 5, .precision = FARSUM_FLOAT, .leaf_size = 16}},
      {SPHERE, SIGNED, 700, 0, {.order = 5, .leaf_size = 16}},
      {LINE, EQUAL, 60, 900, {.tolerance = 1e-6, .method = FARSUM_DIRECT}},
      {PLUMMER, FEW_HEAVY, 800, 0, {.tolerance = 1e-5, .method = FARSUM_TREECODE, .leaf_size = 16}},
  };
  farsum_plan *veteran = new_plan(small_options());
  for (int step = 0; step < 2 * COUNT(steps); step++) {
    const int i = step < COUNT(steps) ? step : 2 * COUNT(steps) - 1 - step;
    describe("step %d", step);
    problem p = new_problem(steps[i].shape, steps[i].law, steps[i].sources, step);
    if (steps[i].targets) add_targets(&p, CUBE, steps[i].targets, 99);
    const problem earlier = with_new_charges(&p, step % 2 ? FEW_HEAVY : EQUAL, step);
    CHECK_OK(veteran, configure(veteran, steps[i].o));
    solved(veteran, &earlier);
    const result r = evaluated(veteran, &p), fresh = solved_afresh(steps[i].o, &p);
    CHECK(same_bits(&r, &fresh));
  }
}

typedef struct {
  problem p;
  result expected, got;
  farsum_status status;
} job;

static job *new_jobs(void) {
  job *jobs = scratch(CALLERS * sizeof *jobs);
  for (int i = 0; i < CALLERS; i++) {
    jobs[i].p = new_problem(i % 2 ? CUBE : PLUMMER, SIGNED, 1000, i);
    jobs[i].expected = solved_afresh(small_options(), &jobs[i].p);
    jobs[i].got = blank_result(jobs[i].p.targets);
  }
  return jobs;
}

static void *run_job(void *argument) {
  job *j = argument;
  for (int round = 0; round < 3 && j->status == FARSUM_OK; round++)
    j->status = solve_in_own_plan(small_options(), &j->p, &j->got);
  return NULL;
}

static void check_jobs(const job *jobs) {
  for (int i = 0; i < CALLERS; i++)
    CHECK(jobs[i].status == FARSUM_OK && same_bits(&jobs[i].got, &jobs[i].expected));
}

static void plans_in_several_threads(void) {
  job *jobs = new_jobs();
  pthread_t threads[CALLERS];
  int started = 0;
  while (started < CALLERS && !pthread_create(&threads[started], NULL, run_job, &jobs[started])) started++;
  for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
  check_jobs(jobs);
}

static void plans_inside_a_parallel_region(void) {
  const int levels = omp_get_max_active_levels();
  for (int nesting = 1; nesting <= 2; nesting++) {
    job *jobs = new_jobs();
    omp_set_max_active_levels(nesting);
#pragma omp parallel for num_threads(CALLERS)
    for (int i = 0; i < CALLERS; i++) run_job(&jobs[i]);
    check_jobs(jobs);
  }
  omp_set_max_active_levels(levels);
}

const test repeatable_tests[] = {
    TEST(any_thread_count, 0),
    TEST(any_accuracy_set_after_the_points, 0),
    TEST(any_history, 0),
    TEST(any_thread_count_with_every_feature, 0),
    TEST(any_history_of_features, 0),
    TEST(plans_in_several_threads, 0),
    TEST(plans_inside_a_parallel_region, 0),
    {0},
};
