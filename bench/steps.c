/* Times whole steps through the public interface, with the arrays where the back end wants them.
 *
 *   steps cpu|cuda CASE...      CASE: workload,n,tol[,leaf size[,fmm|treecode|direct[,host]]]
 *
 * Prints a CSV row for each case: the first call, the medians of warm steps with and without the tree, the
 * error measured at up to 1000 targets, and the plan's report. Times are in milliseconds. */
#include <farsum.h>
#include <math.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

enum { LEAST_STEPS = 5, MOST_STEPS = 101, SAMPLES = 1000 };

static void require(bool met, const char *what) {
  if (met) return;
  (void)fprintf(stderr, "steps: %s\n", what);
  exit(1);
}

static double uniform(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

/* Positions, then charges. Any other name is a file of such doubles. */
static void generate(const char *name, int64_t n, double *data) {
  const bool plummer = !strcmp(name, "plummer"), sphere = !strcmp(name, "sphere"),
             neutral = !strcmp(name, "neutral");
  if (!plummer && !sphere && !neutral && strcmp(name, "cube") != 0) {
    FILE *file = fopen(name, "rb");
    require(file && fread(data, 4 * sizeof *data, (size_t)n, file) == (size_t)n, "no such workload");
    (void)fclose(file);
    return;
  }
#pragma omp parallel for
  for (int64_t i = 0; i < n; i++) {
    uint64_t state = 8 * (uint64_t)i * 0x9E3779B97F4A7C15U;
    double *x = data + 3 * i;
    for (int k = 0; k < 3; k++) x[k] = uniform(&state);
    data[3 * n + i] = sphere || neutral ? 2 * uniform(&state) - 1 : 1 / (double)n;
    if (!plummer && !sphere) continue;
    const double radius = sphere ? 1 : 1 / sqrt(pow(0.999 * x[0], -2.0 / 3) - 1);
    const double z = 2 * x[2] - 1, across = radius * sqrt(1 - z * z), angle = 2 * acos(-1) * x[1];
    x[0] = across * cos(angle), x[1] = across * sin(angle), x[2] = radius * z;
  }
}

typedef struct {
  farsum_plan *plan;
  int64_t n;
  double *data; /* positions, charges, potential, gradient */
  farsum_memory memory;
} workload;

static double step(const workload *w, bool new_tree) {
  const double start = omp_get_wtime();
  const farsum_input positions = {.data = w->data, .memory = w->memory},
                     charges = {.data = w->data + 3 * w->n, .memory = w->memory};
  const farsum_output potential = {.data = w->data + 4 * w->n, .memory = w->memory};
  const farsum_output gradient = {.data = w->data + 5 * w->n, .memory = w->memory};
  const bool done = (!new_tree || !farsum_set_points(w->plan, w->n, &positions, 0, NULL)) &&
                    !farsum_evaluate(w->plan, &charges, &potential, &gradient);
  require(done, farsum_message(w->plan));
#ifdef HAVE_CUDA
  if (w->memory == FARSUM_DEVICE) require(!cudaDeviceSynchronize(), "the device failed");
#endif
  return 1e3 * (omp_get_wtime() - start);
}

static int by_size(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_step(const workload *w, bool new_tree) {
  double time[MOST_STEPS], total = 0;
  size_t steps = 0;
  while (steps < LEAST_STEPS || (steps < MOST_STEPS && total < 40))
    total += time[steps++] = step(w, new_tree);
  qsort(time, steps, sizeof *time, by_size);
  return time[steps / 2];
}

static bool is_time(farsum_report_item item) { return strstr(farsum_report_name(item), "_seconds") != NULL; }

static void print_item(farsum_plan *plan, farsum_report_item item) {
  double value = 0;
  require(!farsum_report(plan, item, &value), farsum_message(plan));
  printf(",%.4g", is_time(item) ? 1e3 * value : value);
}

static void measure(const workload *w) {
  const double first = step(w, true), reused = median_step(w, false);
  printf(",%.4g,%.4g,%.4g", first, median_step(w, true), reused);
  for (int item = 0; farsum_report_name(item); item++) print_item(w->plan, item);
  require(!farsum_set_verify(w->plan, w->n > 20000000  ? SAMPLES / 20
                                      : w->n > 2000000 ? SAMPLES / 4
                                                       : SAMPLES),
          "verify");
  (void)step(w, false);
  print_item(w->plan, FARSUM_REPORT_POTENTIAL_ERROR);
  print_item(w->plan, FARSUM_REPORT_GRADIENT_ERROR);
  print_item(w->plan, FARSUM_REPORT_RECOMPUTED);
  printf("\n");
  (void)fflush(stdout);
}

static void run_case(farsum_backend backend, char *text) {
  const char *field[6] = {"", "", "", "0", "fmm", "device"};
  int fields = 0;
  for (const char *next = strtok(text, ","); next && fields < 6; next = strtok(NULL, ","))
    field[fields++] = next;
  workload w = {.n = (int64_t)strtod(field[1], NULL)};
  require(fields >= 3 && w.n > 0, "a case is workload,n,tol");
  const size_t bytes = 8 * (size_t)w.n * sizeof(double);
  double *host = w.data = malloc(bytes);
  require(host && !farsum_plan_create(&w.plan), "out of memory");
  generate(field[0], w.n, host);
  const farsum_method method = field[4][0] == 'd'   ? FARSUM_DIRECT
                               : field[4][0] == 't' ? FARSUM_TREECODE
                                                    : FARSUM_FMM;
  const bool set =
      !farsum_set_backend(w.plan, backend) && !farsum_set_tolerance(w.plan, strtod(field[2], NULL)) &&
      !farsum_set_leaf_size(w.plan, (int)strtol(field[3], NULL, 10)) && !farsum_set_method(w.plan, method);
  require(set, farsum_message(w.plan));
#ifdef HAVE_CUDA
  if (backend == FARSUM_BACKEND_CUDA && field[5][0] == 'd') {
    w.memory = FARSUM_DEVICE;
    require(!cudaMalloc((void **)&w.data, bytes) &&
                !cudaMemcpy(w.data, host, bytes / 2, cudaMemcpyHostToDevice),
            "out of device memory");
  }
#endif
  printf("%s,%s,%s,%s,%s", field[0], field[1], field[2], field[3],
         w.memory == FARSUM_DEVICE ? "device" : "host");
  measure(&w);
  farsum_plan_destroy(w.plan);
#ifdef HAVE_CUDA
  if (w.memory == FARSUM_DEVICE) (void)cudaFree(w.data);
#endif
  free(host);
}

int main(int argc, char **argv) {
  require(argc > 2, "usage: steps cpu|cuda workload,n,tol[,leaf size[,method[,host]]]...");
  printf("workload,n,tol,leaf_size,arrays,first,step,reused");
  for (int item = 0; farsum_report_name(item); item++) {
    const char *name = farsum_report_name(item);
    printf(",%.*s", (int)(is_time(item) ? strcspn(name, "_") : strlen(name)), name);
  }
  printf(",measured_potential,measured_gradient,misses\n");
  for (int i = 2; i < argc; i++)
    run_case(strcmp(argv[1], "cuda") ? FARSUM_BACKEND_CPU : FARSUM_BACKEND_CUDA, argv[i]);
  return 0;
}
