/* The caller's floating-point mode and OpenMP settings neither change nor matter. */
#define _GNU_SOURCE /* feenableexcept */
#include "support/problem.h"

#include <fenv.h>
#include <omp.h>

#ifdef __x86_64__
#include <xmmintrin.h>
static unsigned control_register(void) { return _mm_getcsr(); }
static void flush_to_zero(void) { _mm_setcsr(_mm_getcsr() | 0x8040); }
#elif defined(__aarch64__)
static unsigned control_register(void) {
  uint64_t value;
  __asm__ volatile("mrs %0, fpcr" : "=r"(value));
  return (unsigned)value;
}
static void flush_to_zero(void) {
  __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)control_register() | 1U << 24));
}
#else
static unsigned control_register(void) { return 0; }
static void flush_to_zero(void) {}
#endif

enum { THREADS = 2 };

static void round_up(void) { (void)fesetround(FE_UPWARD); }
static void round_toward_zero(void) { (void)fesetround(FE_TOWARDZERO); }
static void trap(void) { (void)feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW); }
static void raise_a_flag(void) { (void)feraiseexcept(FE_DIVBYZERO); }

typedef struct {
  int rounding, traps, flags;
  unsigned control;
} mode;

/* Applies `change` in the caller's thread and in the OpenMP worker that the library will borrow. */
static void read_modes(void (*change)(void), mode modes[THREADS]) {
  if (change) change(); /* LLVM's runtime undoes what the caller's thread changes within a region */
#pragma omp parallel num_threads(THREADS)
  {
    if (change) change();
    modes[omp_get_thread_num()] =
        (mode){fegetround(), fegetexcept(), fetestexcept(FE_ALL_EXCEPT), control_register()};
  }
}

static void reset(void) { (void)fesetenv(FE_DFL_ENV); }

static void floating_point_modes(void) {
  static void (*const changes[])(void) = {reset,         round_up, round_toward_zero,
                                          flush_to_zero, trap,     raise_a_flag};
  const options o = {.tolerance = 1e-4, .leaf_size = 16, .threads = THREADS};
  const problem p = new_problem(DUPLICATES, SIGNED, 2000, 1), bad = small_problem();
  scale_values(p.sources, p.charge, 1e-306); /* some charges and results are subnormal */
  bad.source[5][1] = NAN;
  const result expected = solved_afresh(o, &p);
  for (int i = 0; i < COUNT(changes); i++) {
    describe("mode %d", i);
    const result r = blank_result(p.targets);
    mode before[THREADS] = {0}, after[THREADS] = {0}, ignored[THREADS];
    read_modes(reset, ignored);
    read_modes(changes[i], before);
    const farsum_status refused = solve_in_own_plan(o, &bad, &r), status = solve_in_own_plan(o, &p, &r);
    read_modes(NULL, after);
    read_modes(reset, ignored);
    CHECK(refused == FARSUM_ERROR_NOT_FINITE && status == FARSUM_OK);
    CHECK(same_bits(&r, &expected));
    for (int j = 0; j < THREADS; j++) {
      CHECK(after[j].rounding == before[j].rounding && after[j].traps == before[j].traps);
      CHECK(after[j].flags == before[j].flags && after[j].control == before[j].control);
    }
  }
}

static void openmp_settings(void) {
  const problem p = new_problem(CUBE, SIGNED, 2000, 1);
  options o = small_options();
  const result expected = solved_afresh(o, &p);
  const int threads = omp_get_max_threads(), dynamic = omp_get_dynamic();
  omp_set_num_threads(5);
  omp_set_dynamic(1);
  omp_set_schedule(omp_sched_guided, 3);
  for (o.threads = 0; o.threads <= 3; o.threads += 3) {
    const result r = solved_afresh(o, &p);
    omp_sched_t schedule;
    int chunk;
    omp_get_schedule(&schedule, &chunk);
    CHECK(omp_get_max_threads() == 5 && omp_get_dynamic() && schedule == omp_sched_guided && chunk == 3);
    CHECK(same_bits(&r, &expected));
  }
  omp_set_num_threads(threads);
  omp_set_dynamic(dynamic);
}

const test environment_tests[] = {
    TEST(floating_point_modes, 0),
    TEST(openmp_settings, 0),
    {0},
};
