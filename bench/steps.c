/* Times whole steps through the public interface, with the arrays where the back end wants them.
 *
 *   steps cpu|cuda CASE...      CASE: workload,n,tol[,leaf
 * size[,fmm|treecode|direct[,device|host[,KIND[,refit]]]]]
 *
 * With a KIND the workload is a file that ends with a periodic cell, the particles move at each step, and the
 * outputs are the gradient and the energy. It is `cell`; `water`, for which each three particles exclude each
 * other; or `pressure`, for water whose cell changes at each step and whose virial is wanted. Each three fly
 * straight, about twice as far in a step as water does in 2 fs, and return after some frames. With `refit`, a
 * step's time is the mean over those, so that it includes the steps that sort the particles anew.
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

enum { LEAST_STEPS = 5, MOST_STEPS = 101, SAMPLES = 1000, FRAMES = 3, REFIT_FRAMES = 32 };

/* Along an axis: the longest flight in a step, over the particles' spacing. */
#define FLIGHT 0.01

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
  char kind; /* the first letter of that; the rest is for a cell */
  int frame, frames;
  double cell[REFIT_FRAMES][9]; /* the frames' positions follow the gradient */
} workload;

static bool step_in_cell(workload *w, bool moves, const farsum_input *charges,
                         const farsum_output *gradient) {
  double energy = 0, virial[9];
  w->frame = (w->frame + moves) % w->frames;
  const farsum_input positions = {.data = w->data + (8 + 3 * w->frame) * w->n, .memory = w->memory};
  if (moves && (farsum_set_cell(w->plan, w->cell[w->frame], NULL) ||
                farsum_set_points(w->plan, w->n, &positions, 0, NULL)))
    return false;
  return !farsum_run(w->plan, &(farsum_job){.charges = charges,
                                            .gradient = gradient,
                                            .energies = &energy,
                                            .virials = w->kind == 'p' ? virial : NULL});
}

static double step(workload *w, bool new_tree) {
  const double start = omp_get_wtime();
  const farsum_input positions = {.data = w->data, .memory = w->memory},
                     charges = {.data = w->data + 3 * w->n, .memory = w->memory};
  const farsum_output potential = {.data = w->data + 4 * w->n, .memory = w->memory};
  const farsum_output gradient = {.data = w->data + 5 * w->n, .memory = w->memory};
  const bool done = w->kind ? step_in_cell(w, new_tree, &charges, &gradient)
                            : (!new_tree || !farsum_set_points(w->plan, w->n, &positions, 0, NULL)) &&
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

static double median_step(workload *w, bool new_tree) {
  double time[MOST_STEPS], total = 0;
  size_t steps = 0;
  const int together = new_tree && w->frames == REFIT_FRAMES ? REFIT_FRAMES : 1;
  for (; steps < LEAST_STEPS || (steps < MOST_STEPS && total < 40); total += together * time[steps++]) {
    time[steps] = 0;
    for (int i = 0; i < together; i++) time[steps] += step(w, new_tree) / together;
  }
  qsort(time, steps, sizeof *time, by_size);
  return time[steps / 2];
}

static bool is_time(farsum_report_item item) { return strstr(farsum_report_name(item), "_seconds") != NULL; }

static void print_item(farsum_plan *plan, farsum_report_item item) {
  double value = 0;
  require(!farsum_report(plan, item, &value), farsum_message(plan));
  printf(",%.4g", is_time(item) ? 1e3 * value : value);
}

static void measure(workload *w) {
  const double first = step(w, true), reused = median_step(w, false);
  printf(",%.4g,%.4g,%.4g", first, median_step(w, true), reused);
  while (w->frame < w->frames - 1) (void)step(w, true); /* the error is measured after the longest flight */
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

static void prepare_cell(workload *w, const char *name) {
  double cell[9];
  FILE *file = fopen(name, "rb");
  require(file && !fseek(file, -(long)sizeof cell, SEEK_END) && fread(cell, sizeof cell, 1, file) == 1,
          "no such cell");
  (void)fclose(file);
  uint64_t state = 1;
  const double flight = FLIGHT * cbrt(fabs(cell[0] * cell[4] * cell[8]) / (double)w->n);
  for (int frame = 0; frame < w->frames; frame++)
    for (int k = 0; k < 3; k++) {
      const double stretch = 1 + (w->kind == 'p') * 2e-4 * uniform(&state);
      for (int row = 0; row < 3; row++) w->cell[frame][3 * row + k] = stretch * cell[3 * row + k];
#pragma omp parallel for
      for (int64_t i = 0; i < w->n; i++) {
        uint64_t own = (uint64_t)(i - i % 3 + k) * 0x9E3779B97F4A7C15U;
        w->data[(8 + 3 * frame) * w->n + 3 * i + k] =
            stretch * (w->data[3 * i + k] + frame * flight * (2 * uniform(&own) - 1));
      }
    }
  if (w->kind == 'c') return;
  int64_t *pair = malloc(2 * w->n * sizeof *pair);
  require(pair, "out of memory");
  for (int64_t i = 0; i < w->n; i++) pair[i] = i, pair[w->n + i] = i - i % 3 + (i + 1) % 3;
  require(!farsum_set_exclusions(w->plan, w->n, &(farsum_input){.data = pair, .type = FARSUM_INT64},
                                 &(farsum_input){.data = pair + w->n, .type = FARSUM_INT64}, NULL),
          farsum_message(w->plan));
  free(pair);
}

static void run_case(farsum_backend backend, char *text) {
  const char *field[8] = {"", "", "", "0", "fmm", "device", "", ""};
  int fields = 0;
  for (const char *next = strtok(text, ","); next && fields < 8; next = strtok(NULL, ","))
    field[fields++] = next;
  workload w = {.n = (int64_t)strtod(field[1], NULL), .kind = field[6][0]};
  w.frames = !w.kind ? 0 : field[7][0] ? REFIT_FRAMES : FRAMES;
  require(fields >= 3 && w.n > 0, "a case is workload,n,tol");
  const size_t bytes = (8 + 3 * w.frames) * (size_t)w.n * sizeof(double);
  double *host = w.data = calloc(bytes, 1);
  require(host && !farsum_plan_create(&w.plan), "out of memory");
  generate(field[0], w.n, host);
  const farsum_method method = field[4][0] == 'd'   ? FARSUM_DIRECT
                               : field[4][0] == 't' ? FARSUM_TREECODE
                                                    : FARSUM_FMM;
  const bool set = !farsum_set_backend(w.plan, backend) &&
                   !farsum_set_tolerance(w.plan, strtod(field[2], NULL)) &&
                   !farsum_set_leaf_size(w.plan, (int)strtol(field[3], NULL, 10)) &&
                   !farsum_set_method(w.plan, method) && !farsum_set_refit(w.plan, field[7][0]);
  require(set, farsum_message(w.plan));
  if (w.kind) prepare_cell(&w, field[0]);
#ifdef HAVE_CUDA
  if (backend == FARSUM_BACKEND_CUDA && field[5][0] == 'd') {
    w.memory = FARSUM_DEVICE;
    require(!cudaMalloc((void **)&w.data, bytes) &&
                !cudaMemcpy(w.data, host, w.kind ? bytes : bytes / 2, cudaMemcpyHostToDevice),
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
  require(argc > 2, "usage: steps cpu|cuda workload,n,tol[,leaf size[,method[,arrays[,kind[,refit]]]]]...");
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
