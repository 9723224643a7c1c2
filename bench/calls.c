/* Times calls on the CPU for cpu.py, where Python's own time and memory would hide the answer. Prints JSON.
 *
 *   calls fmm|direct|race FILE N TOL THREADS DOWNGRADE REPEATS
 *
 * FILE has rows of four doubles, x, y, z and charge, of which the first N count. DOWNGRADE is how many steps
 * plainer than the best the kernels are. `race` sets one call against one direct sum, at sizes up to N. */
#define _DEFAULT_SOURCE
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/plan.h"
#include "base/parallel.h"

typedef struct {
  int64_t n;
  double tolerance, *positions, *charges, *potential, *gradient;
  int threads, downgrade, repeats;
} problem;

static void require(bool met, const char *what) {
  if (met) return;
  (void)fprintf(stderr, "calls: %s\n", what);
  exit(1);
}

static void read_particles(problem *p, const char *path) {
  FILE *file = fopen(path, "rb");
  p->positions = malloc(8 * p->n * sizeof(double));
  require(file && p->positions, "cannot load the particles");
  p->charges = p->positions + 3 * p->n;
  p->potential = p->charges + p->n;
  p->gradient = p->potential + p->n;
  for (int64_t i = 0; i < p->n; i++)
    require(fread(p->positions + 3 * i, sizeof(double), 3, file) == 3 &&
                fread(p->charges + i, sizeof(double), 1, file) == 1,
            "too few particles");
  (void)fclose(file);
  memset(p->potential, 1, 4 * p->n * sizeof(double)); /* resident before any clock starts */
}

static void step(const problem *p, farsum_plan *plan) {
  const bool done =
      !farsum_set_points(plan, p->n, &(farsum_input){.data = p->positions}, 0, NULL) &&
      !farsum_evaluate(plan, &(farsum_input){.data = p->charges}, &(farsum_output){.data = p->potential},
                       &(farsum_output){.data = p->gradient});
  require(done, farsum_message(plan));
}

typedef struct {
  double cold, warm; /* a plan's whole life with one step; its fastest further step */
} timing;

static timing time_plan(const problem *p, farsum_method method, int warm_steps) {
  double start = fs_seconds();
  farsum_plan *plan = NULL;
  require(!farsum_plan_create(&plan), "out of memory");
  const bool set = !farsum_set_backend(plan, FARSUM_BACKEND_CPU) && !farsum_set_method(plan, method) &&
                   !farsum_set_tolerance(plan, p->tolerance) && !farsum_set_threads(plan, p->threads);
  require(set, farsum_message(plan));
  fs_plan_context(plan)->kernel_downgrade = p->downgrade;
  step(p, plan);
  timing time = {fs_seconds() - start, INFINITY};
  for (int i = 0; i < warm_steps; i++) {
    start = fs_seconds();
    step(p, plan);
    time.warm = fmin(time.warm, fs_seconds() - start);
  }
  start = fs_seconds();
  farsum_plan_destroy(plan);
  time.cold += fs_seconds() - start;
  return time;
}

static void measure(const problem *p, farsum_method method) {
  const timing time = time_plan(p, method, p->repeats);
  struct rusage usage;
  require(!getrusage(RUSAGE_SELF, &usage), "no resource usage");
  printf("{\"cold\": %g, \"warm\": %g, \"peak\": %ld}\n", time.cold, time.warm, 1024 * usage.ru_maxrss);
}

/* The two take turns, so that they meet the same noise. It ends once the call has clearly won. */
static void race(problem p) {
  const int64_t most = p.n;
  printf("{\"sizes\": [");
  for (p.n = 1; p.n <= most; p.n = p.n < 1000 ? 2 * p.n : p.n + p.n / 8) {
    double call = INFINITY, direct = INFINITY;
    const double start = fs_seconds();
    for (int turn = 0; turn <= p.repeats || fs_seconds() < start + 0.01; turn++) {
      call = fmin(call, time_plan(&p, FARSUM_FMM, 0).cold);
      direct = fmin(direct, time_plan(&p, FARSUM_DIRECT, 0).cold);
    }
    printf("%s[%lld, %g, %g]", p.n > 1 ? ", " : "", (long long)p.n, call, direct);
    if (p.n > 1000 && 1.5 * call < direct) break;
  }
  printf("]}\n");
}

int main(int argc, char **argv) {
  require(argc == 8, "usage: calls fmm|direct|race FILE N TOL THREADS DOWNGRADE REPEATS");
  problem p = {.n = (int64_t)strtod(argv[3], NULL),
               .tolerance = strtod(argv[4], NULL),
               .threads = (int)strtol(argv[5], NULL, 10),
               .downgrade = (int)strtol(argv[6], NULL, 10),
               .repeats = (int)strtol(argv[7], NULL, 10)};
  require(p.n > 0 && p.repeats > 0, "N and REPEATS must be positive");
  /* The peak that a process inherits from its launcher survives exec, but not fork. */
  const pid_t child = fork();
  int status = 0;
  if (child) return child < 0 || waitpid(child, &status, 0) < 0 || status;
  read_particles(&p, argv[2]);
  if (!strcmp(argv[1], "race"))
    race(p);
  else
    measure(&p, strcmp(argv[1], "direct") ? FARSUM_FMM : FARSUM_DIRECT);
  free(p.positions);
  return 0;
}
