/* Times whole steps over MPI, and counts what the ranks exchange and hold. The particles do not depend on the
 * number of ranks. Prints one CSV row, for the quickest step:
 *
 *   seconds             farsum_set_points and farsum_evaluate, on the slowest rank
 *   plain_*             of an ordinary plan for all the particles, on rank 0 and with the threads of all
 *   *_balance           the largest rank's over the mean; that of time leaves out the time in MPI
 *   the rest            the largest of any rank
 *   private_bytes       resident, less the pages that are shared, as MPI's buffers are by all ranks of a node
 *   *_error             the contract's, at sampled targets
 *
 * A launcher may bind a rank to fewer cores than it has threads, which the column "cores" shows. */
#define _POSIX_C_SOURCE 200809L /* nanosleep */
#include <farsum_mpi.h>
#include <getopt.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

#include "support/random.h"

static const char usage[] =
    "usage: mpiexec -n RANKS mpi [OPTION]...\n"
    "  --workload cube|plummer|periodic   equal masses; default cube\n"
    "  --workload water                   periodic molecules that keep their distance\n"
    "  --signed                           charges of both signs instead\n"
    "  --molecules                        neutral, of three atoms whose pairs are excluded\n"
    "  --n N | --n-each N                 particles in all, or for each rank; default 1e5 for each\n"
    "  --deal random|bricks|slabs|one     who passes which; `one` gives rank 0 all; default random\n"
    "  --softening L [--varied]           Plummer's law; varied, each length is drawn from L / 2 to L\n"
    "  --refit                            of points that stand still\n"
    "  --tol T                            default 1e-6\n"
    "  --backend cpu|cuda                 default cpu\n"
    "  --device-arrays                    and not the host's\n"
    "  --threads T                        of each rank; default 1\n"
    "  --steps S                          timed ones, after a first; default 3\n"
    "  --samples S                        targets at which the error is measured; default 300\n"
    "  --finer                            instead, in the L2 norm against a sum 100 times finer\n"
    "  --plain                            also times an ordinary plan\n"
    "  --phases                           adds a table of each rank's whole report\n"
    "  --no-header";

enum { CUBE, PLUMMER, PERIODIC, WATER };
enum { RANDOM, BRICKS, SLABS, ONE };
static const char *const workloads[] = {"cube", "plummer", "periodic", "water", NULL};
static const char *const deals[] = {"random", "bricks", "slabs", "one", NULL};
static const char *const backends[] = {"cpu", "cuda", NULL};

static int rank, ranks;
static struct {
  int workload, deal, cuda, threads, steps, samples;
  int signed_charges, molecules, varied, refit, device_arrays, finer, plain, phases, no_header;
  int64_t n;
  double tolerance, softening;
} chosen = {.threads = 1, .steps = 3, .samples = 300, .tolerance = 1e-6};

/* For what holds on all ranks or on none. */
static void require(bool met, const char *what) {
  if (met) return;
  if (rank == 0) (void)fprintf(stderr, "%s\n", what);
  MPI_Finalize();
  exit(1);
}

static _Noreturn void abandon(const char *why) {
  (void)fprintf(stderr, "rank %d: %s\n", rank, why);
  MPI_Abort(MPI_COMM_WORLD, 1);
  abort();
}

static void *allocate(int64_t count, size_t size) {
  void *data = calloc(count + 1, size);
  if (!data) abandon("out of memory");
  return data;
}

static int choice(const char *const names[]) {
  int i = 0;
  while (names[i] && strcmp(names[i], optarg) != 0) i++;
  require(names[i], usage);
  return i;
}

static double number(void) {
  char *end = NULL;
  const double value = strtod(optarg, &end);
  require(end != optarg && !*end && value >= 0 && value < 1e15, usage);
  return value;
}

/* Water has a molecule near each site of a cubic lattice. */
static int64_t sites_across(void) { return (int64_t)round(cbrt((double)chosen.n / 3)); }

static void parse_options(int argc, char **argv) {
  static const struct option known[] = {{"workload", required_argument, NULL, 'w'},
                                        {"n", required_argument, NULL, 'n'},
                                        {"n-each", required_argument, NULL, 'e'},
                                        {"deal", required_argument, NULL, 'd'},
                                        {"tol", required_argument, NULL, 't'},
                                        {"backend", required_argument, NULL, 'b'},
                                        {"threads", required_argument, NULL, 'j'},
                                        {"steps", required_argument, NULL, 's'},
                                        {"samples", required_argument, NULL, 'm'},
                                        {"signed", no_argument, &chosen.signed_charges, 1},
                                        {"molecules", no_argument, &chosen.molecules, 1},
                                        {"softening", required_argument, NULL, 'l'},
                                        {"varied", no_argument, &chosen.varied, 1},
                                        {"refit", no_argument, &chosen.refit, 1},
                                        {"device-arrays", no_argument, &chosen.device_arrays, 1},
                                        {"finer", no_argument, &chosen.finer, 1},
                                        {"plain", no_argument, &chosen.plain, 1},
                                        {"phases", no_argument, &chosen.phases, 1},
                                        {"no-header", no_argument, &chosen.no_header, 1},
                                        {0}};
  chosen.n = (int64_t)100000 * ranks;
  opterr = 0;
  for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
    require(option != '?', usage);
    if (option == 'w') chosen.workload = choice(workloads);
    if (option == 'n') chosen.n = (int64_t)number();
    if (option == 'e') chosen.n = (int64_t)number() * ranks;
    if (option == 'd') chosen.deal = choice(deals);
    if (option == 't') chosen.tolerance = number();
    if (option == 'l') chosen.softening = number();
    if (option == 'b') chosen.cuda = choice(backends);
    if (option == 'j') chosen.threads = (int)fmin(number(), 1e6);
    if (option == 's') chosen.steps = (int)fmin(number(), 1e6);
    if (option == 'm') chosen.samples = (int)fmin(number(), 1e6);
  }
  require(optind == argc && chosen.n > 1 && chosen.threads > 0 && chosen.steps > 0, usage);
  if (chosen.finer) chosen.samples = 0;
  if (chosen.workload == WATER) chosen.molecules = true, chosen.n = 3 * (int64_t)pow(sites_across(), 3);
  require(!chosen.device_arrays || chosen.cuda, "--device-arrays is for the CUDA back end");
  require(chosen.n / (chosen.deal == ONE || chosen.plain ? 1 : ranks) < FARSUM_MAX_COUNT,
          "too many particles for a rank");
}

typedef struct {
  double position[3], charge;
} particle;

typedef struct {
  int64_t count;
  particle *particles;
  double *lengths; /* null unless they vary */
  int64_t *indices;
  double *potential, (*gradient)[3];
} share;

static particle lone_particle(int64_t index) {
  generator random = {random_bits(&(generator){(uint64_t)index})};
  particle p = {.charge = 1 / (double)chosen.n};
  double *x = p.position;
  for (int k = 0; k < 3; k++) x[k] = uniform(&random, 0, 1);
  if (chosen.signed_charges) p.charge = uniform(&random, -1, 1);
  if (chosen.workload != PLUMMER) return p;
  const double root = cbrt(0.999 * x[0]), radius = root / sqrt(1 - root * root);
  const double height = 2 * x[2] - 1, across = radius * sqrt(1 - height * height), angle = 2 * PI * x[1];
  x[0] = across * cos(angle), x[1] = across * sin(angle), x[2] = radius * height;
  return p;
}

/* A large prime scatters the molecules over the sites. Their spacing stands for 0.31 nm. */
static particle atom_of_water(int64_t index) {
  const int64_t across = sites_across(), atom = index % 3;
  int64_t site = index / 3 % (across * across * across) * 15485863 % (across * across * across);
  generator random = {random_bits(&(generator){(uint64_t)index / 3})};
  const double height = uniform(&random, -1, 1), around = uniform(&random, 0, 2 * PI),
               twist = uniform(&random, 0, 2 * PI), width = sqrt(1 - height * height),
               forward = atom ? 0.189 : 0, aside = atom ? 0.244 * (double)(2 * atom - 3) : 0;
  const double radial = forward * width + aside * cos(twist) * height, tangent = aside * sin(twist);
  const double bond[3] = {radial * cos(around) - tangent * sin(around),
                          radial * sin(around) + tangent * cos(around),
                          forward * height - aside * cos(twist) * width};
  particle p = {.charge = atom ? 0.417 : -0.834};
  for (int k = 0; k < 3; k++, site /= across) {
    const double at = ((double)(site % across) + uniform(&random, 0.35, 0.65) + bond[k]) / (double)across;
    p.position[k] = at - floor(at);
  }
  return p;
}

/* A bond is about a third of the distance between molecules, as in water. */
static particle particle_number(int64_t index) {
  if (chosen.workload == WATER) return atom_of_water(index);
  if (!chosen.molecules) return lone_particle(index);
  const int atom = (int)(index % 3);
  particle p = lone_particle(index - atom);
  generator random = {random_bits(&(generator){~(uint64_t)index})};
  for (int k = 0; atom && k < 3; k++) p.position[k] += uniform(&random, -0.5, 0.5) / cbrt((double)chosen.n);
  p.charge = atom ? 0.4 : -0.8;
  return p;
}

static int by_x(const void *a, const void *b) {
  const double first = *(const double *)a, second = *(const double *)b;
  return (first > second) - (first < second);
}

static int by_y(const void *a, const void *b) { return by_x((const double *)a + 1, (const double *)b + 1); }
static int by_z(const void *a, const void *b) { return by_x((const double *)a + 2, (const double *)b + 2); }

/* This rank's, when space is halved again and again by the counts of a sample: along x alone for slabs. */
static void find_region(double low[3], double high[3]) {
  int64_t count = (int64_t)fmin((double)chosen.n, 2e5);
  particle *const sample = allocate(count, sizeof *sample), *inside = sample;
  for (int64_t i = 0; i < count; i++) sample[i] = particle_number(i);
  for (int k = 0; k < 3; k++) low[k] = -INFINITY, high[k] = INFINITY;
  for (int first = 0, among = ranks, axis = 0; among > 1; axis = chosen.deal == SLABS ? 0 : (axis + 1) % 3) {
    const int lower = among / 2;
    const int64_t below = count * lower / among;
    qsort(inside, count, sizeof *inside, axis == 0 ? by_x : axis == 1 ? by_y : by_z);
    if (rank < first + lower)
      high[axis] = inside[below].position[axis], count = below, among = lower;
    else
      low[axis] = inside[below].position[axis], inside += below, count -= below, first += lower,
      among -= lower;
  }
  free(sample);
}

static int64_t first_of_rank(int r) { return chosen.deal == ONE ? (r ? chosen.n : 0) : chosen.n * r / ranks; }

/* Of those from `first` up to `end`, the ones in a box. */
static share make_share(int64_t first, int64_t end, const double low[3], const double high[3]) {
  share own = {.particles = allocate(end - first, sizeof(particle)),
               .indices = allocate(end - first, sizeof(int64_t))};
  generator random = {(uint64_t)rank};
  for (int64_t i = first; i < end; i++) {
    const particle p = particle_number(i);
    bool inside = true;
    for (int k = 0; k < 3; k++) inside &= low[k] <= p.position[k] && p.position[k] < high[k];
    if (inside) own.indices[own.count] = i, own.particles[own.count++] = p;
  }
  if (chosen.varied) own.lengths = allocate(own.count, sizeof *own.lengths);
  for (int64_t i = 0; own.lengths && i < own.count; i++)
    own.lengths[i] = chosen.softening * uniform(&random, 0.5, 1);
  own.potential = allocate(own.count, sizeof *own.potential);
  own.gradient = allocate(own.count, sizeof *own.gradient);
  return own;
}

static share deal_particles(bool alone) {
  double low[3] = {-INFINITY, -INFINITY, -INFINITY}, high[3] = {INFINITY, INFINITY, INFINITY};
  const bool by_region = !alone && (chosen.deal == BRICKS || chosen.deal == SLABS);
  if (by_region) find_region(low, high);
  return alone || by_region ? make_share(0, chosen.n, low, high)
                            : make_share(first_of_rank(rank), first_of_rank(rank + 1), low, high);
}

static void free_share(const share *own) {
  free(own->particles), free(own->lengths), free(own->indices), free(own->potential), free(own->gradient);
}

#ifdef HAVE_CUDA
static void *on_device(const void *data, size_t bytes) {
  void *copy = NULL;
  if (data && (cudaMalloc(&copy, bytes + 1) || cudaMemcpy(copy, data, bytes, cudaMemcpyDefault)))
    abandon("the device's memory is not to be had");
  return copy;
}

/* The arrays that the plan gets. */
static share hand_over(const share *own) {
  int devices = 0;
  if (!chosen.device_arrays) return *own;
  if (cudaGetDeviceCount(&devices) || cudaSetDevice(rank % devices)) abandon("there is no device");
  return (share){own->count,
                 on_device(own->particles, own->count * sizeof(particle)),
                 on_device(own->lengths, own->count * sizeof(double)),
                 NULL,
                 on_device(own->potential, own->count * sizeof(double)),
                 on_device(own->gradient, own->count * sizeof *own->gradient)};
}

static void take_back(const share *handed, const share *own) {
  if (!chosen.device_arrays) return;
  if (cudaMemcpy(own->potential, handed->potential, own->count * sizeof(double), cudaMemcpyDefault) ||
      cudaMemcpy(own->gradient, handed->gradient, own->count * sizeof *own->gradient, cudaMemcpyDefault) ||
      cudaFree(handed->particles) || cudaFree(handed->lengths) || cudaFree(handed->potential) ||
      cudaFree(handed->gradient))
    abandon("the device failed");
}

static void wait_for_device(void) {
  if (chosen.device_arrays && cudaDeviceSynchronize()) abandon("the device failed");
}
#else
static share hand_over(const share *own) { return *own; }
static void take_back(const share *handed, const share *own) { (void)handed, (void)own; }
static void wait_for_device(void) {}
#endif

/* Those that take the present steps: all, or rank 0 with the ordinary plan. */
static MPI_Comm team;

static double over_ranks(double value, MPI_Op how) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, how, team);
  return value;
}

static double balance(double value) {
  const double total = over_ranks(value, MPI_SUM);
  return total > 0 ? over_ranks(value, MPI_MAX) * ranks / total : 1;
}

static void check(farsum_plan *plan, farsum_status status) {
  if (status != FARSUM_OK) abandon(plan ? farsum_message(plan) : farsum_status_text(status));
}

static void exclude_within_molecules(farsum_plan *plan, bool alone) {
  const int64_t first = first_of_rank(rank), end = alone ? chosen.n : first_of_rank(rank + 1);
  int64_t(*pairs)[2] = allocate(end - first, sizeof *pairs), count = 0;
  for (int64_t atom = first; atom < end; atom++) {
    pairs[count][0] = atom, pairs[count][1] = atom - atom % 3 + (atom + 1) % 3;
    count += pairs[count][1] < chosen.n;
  }
  const farsum_input one = {.data = pairs[0], .type = FARSUM_INT64, .stride = sizeof *pairs};
  const farsum_input other = {.data = pairs[0] + 1, .type = FARSUM_INT64, .stride = sizeof *pairs};
  check(plan, farsum_set_exclusions(plan, count, &one, &other, NULL));
  free(pairs);
}

static farsum_plan *make_plan(bool alone) {
  farsum_plan *plan = NULL;
  check(NULL, alone ? farsum_plan_create(&plan) : farsum_mpi_plan_create(team, &plan));
  check(plan, farsum_set_backend(plan, chosen.cuda ? FARSUM_BACKEND_CUDA : FARSUM_BACKEND_CPU));
  check(plan, farsum_set_threads(plan, alone ? ranks * chosen.threads : chosen.threads));
  check(plan, farsum_set_refit(plan, chosen.refit));
  if (chosen.softening > 0) check(plan, farsum_set_softening(plan, FARSUM_PLUMMER, chosen.softening));
  check(plan, farsum_set_tolerance(plan, chosen.tolerance));
  if (chosen.workload >= PERIODIC)
    check(plan, farsum_set_cell(plan, (double[9]){1, 0, 0, 0, 1, 0, 0, 0, 1}, NULL));
  if (chosen.molecules) exclude_within_molecules(plan, alone);
  return plan;
}

enum { ITEMS = FARSUM_REPORT_EXCHANGE_SECONDS + 1 };

typedef struct {
  double seconds, report[ITEMS]; /* of one rank */
} step;

static step take_step(farsum_plan *plan, const share *own) {
  const farsum_memory memory = chosen.device_arrays ? FARSUM_DEVICE : FARSUM_HOST;
  const farsum_input positions = {.data = own->particles->position,
                                  .stride = sizeof(particle),
                                  .memory = memory},
                     charges = {.data = &own->particles->charge,
                                .stride = sizeof(particle),
                                .memory = memory},
                     lengths = {.data = own->lengths, .memory = memory};
  const farsum_output potential = {.data = own->potential, .memory = memory},
                      gradient = {.data = own->gradient, .memory = memory};
  MPI_Barrier(team);
  const double start = MPI_Wtime();
  check(plan, farsum_set_softened_points(plan, own->count, &positions, own->lengths ? &lengths : NULL, 0,
                                         NULL, NULL));
  check(plan, farsum_evaluate(plan, &charges, &potential, &gradient));
  wait_for_device();
  step done = {.seconds = MPI_Wtime() - start};
  for (int item = 0; item < ITEMS; item++)
    if (farsum_report(plan, item, &done.report[item])) done.report[item] = NAN;
  return done;
}

typedef struct {
  double residual[4]; /* the result less the direct sum: potential, then gradient */
  double exact[4];
} sample;

/* The part of the direct sum that is this rank's, and its largest term in the potential and the gradient. */
static void sum_directly(const share *own, const double target[3], sample *s, double largest[2]) {
  enum { BLOCK = 4096 }; /* keeps the rounding of a long sum small */
  for (int64_t first = 0; first < own->count; first += BLOCK) {
    const int64_t end = first + BLOCK < own->count ? first + BLOCK : own->count;
    double sum[4] = {0};
    for (const particle *p = own->particles + first; p < own->particles + end; p++) {
      double d[3];
      for (int k = 0; k < 3; k++) d[k] = p->position[k] - target[k];
      const double square = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
      if (square == 0) continue;
      const double inverse = 1 / sqrt(square), term = p->charge * inverse, pull = term * inverse;
      sum[0] += term;
      for (int k = 0; k < 3; k++) sum[1 + k] += pull * inverse * d[k];
      if (fabs(term) > largest[0]) largest[0] = fabs(term);
      if (fabs(pull) > largest[1]) largest[1] = fabs(pull);
    }
    for (int k = 0; k < 4; k++) s->exact[k] += sum[k], s->residual[k] -= sum[k];
  }
}

static double norm(const double v[3]) { return hypot(hypot(v[0], v[1]), v[2]); }

/* The samples are evenly spaced through the ranks' arrays, taken end to end. */
static void measure_in_open_space(const share *own, int threads, double errors[2]) {
  const int count = chosen.samples, values = count * (int)(sizeof(sample) / sizeof(double));
  sample *samples = allocate(count, sizeof *samples);
  double(*positions)[3] = allocate(count, sizeof *positions),
  (*largest)[2] = allocate(count, sizeof *largest);
  int64_t end = 0;
  MPI_Scan(&own->count, &end, 1, MPI_INT64_T, MPI_SUM, team);
  for (int j = 0; j < count; j++) {
    const int64_t i = (int64_t)((j + 0.5) / count * (double)chosen.n) - (end - own->count);
    if (i < 0 || i >= own->count) continue;
    memcpy(positions[j], own->particles[i].position, sizeof *positions);
    samples[j].residual[0] = own->potential[i];
    memcpy(samples[j].residual + 1, own->gradient[i], sizeof *own->gradient);
  }
  MPI_Allreduce(MPI_IN_PLACE, positions, 3 * count, MPI_DOUBLE, MPI_SUM, team);
#pragma omp parallel for num_threads(threads)
  for (int j = 0; j < count; j++) sum_directly(own, positions[j], &samples[j], largest[j]);
  MPI_Allreduce(MPI_IN_PLACE, samples, values, MPI_DOUBLE, MPI_SUM, team);
  MPI_Allreduce(MPI_IN_PLACE, largest, 2 * count, MPI_DOUBLE, MPI_MAX, team);
  errors[0] = errors[1] = 0;
  for (int j = 0; j < count; j++) {
    const sample *s = &samples[j];
    errors[0] = hypot(errors[0], s->residual[0] / fmax(fabs(s->exact[0]), largest[j][0]) / sqrt(count));
    errors[1] =
        hypot(errors[1], norm(s->residual + 1) / fmax(norm(s->exact + 1), largest[j][1]) / sqrt(count));
  }
  free(samples), free(positions), free(largest);
}

static void measure_by_verifying(farsum_plan *plan, const share *own, double errors[2]) {
  check(plan, farsum_set_verify(plan, chosen.samples));
  const step verified = take_step(plan, own);
  if (verified.report[FARSUM_REPORT_RECOMPUTED] > 0) abandon("the timed steps missed the tolerance");
  errors[0] = verified.report[FARSUM_REPORT_POTENTIAL_ERROR];
  errors[1] = verified.report[FARSUM_REPORT_GRADIENT_ERROR];
}

/* For a cell too large for Ewald's reference. */
static void measure_by_finer_sum(farsum_plan *plan, const share *own, double errors[2]) {
  share finer = *own;
  finer.potential = allocate(own->count, sizeof *own->potential),
  finer.gradient = allocate(own->count, sizeof *own->gradient);
  const share handed = hand_over(&finer);
  check(plan, farsum_set_tolerance(plan, chosen.tolerance / 100));
  (void)take_step(plan, &handed);
  take_back(&handed, &finer);
  for (int output = 0; output < 2; output++) {
    const double *got = output ? *own->gradient : own->potential,
                 *right = output ? *finer.gradient : finer.potential;
    double error = 0, size = 0;
    for (int64_t i = 0; i < (output ? 3 : 1) * own->count; i++)
      error += pow(got[i] - right[i], 2), size += pow(right[i], 2);
    errors[output] = sqrt(over_ranks(error, MPI_SUM) / over_ranks(size, MPI_SUM));
  }
  free(finer.potential), free(finer.gradient);
}

typedef struct {
  double resident, unshared;
} memory;

/* A plan's buffers only grow, so this is the peak as well. */
static memory memory_in_use(void) {
  char line[256] = "", *rest = line;
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file) return (memory){NAN, NAN};
  const bool read = fgets(line, sizeof line, file);
  (void)fclose(file);
  double bytes[3]; /* mapped, resident and shared */
  for (int i = 0; i < 3; i++) bytes[i] = read ? strtod(rest, &rest) * (double)sysconf(_SC_PAGESIZE) : NAN;
  return (memory){bytes[1], bytes[1] - bytes[2]};
}

typedef struct {
  step best;
  double first_seconds, errors[2];
  memory used;
} measurement;

static measurement measure(bool alone) {
  team = alone ? MPI_COMM_SELF : MPI_COMM_WORLD;
  const share own = deal_particles(alone), handed = hand_over(&own);
  farsum_plan *plan = make_plan(alone);
  if (chosen.molecules && !alone)
    check(plan, farsum_mpi_set_indices(plan, own.count,
                                       &(farsum_input){.data = own.indices, .type = FARSUM_INT64}));
  measurement found = {{.seconds = INFINITY}, take_step(plan, &handed).seconds, .errors = {NAN, NAN}};
  for (int i = 0; i < chosen.steps; i++) {
    const step next = take_step(plan, &handed);
    if (over_ranks(next.seconds, MPI_MAX) < over_ranks(found.best.seconds, MPI_MAX)) found.best = next;
  }
  found.used = memory_in_use();
  const bool bare = chosen.workload != PERIODIC && !chosen.molecules && chosen.softening == 0;
  if (chosen.samples && !bare) measure_by_verifying(plan, &handed, found.errors);
  take_back(&handed, &own);
  if (chosen.finer) measure_by_finer_sum(plan, &own, found.errors);
  farsum_plan_destroy(plan);
  if (chosen.samples && bare) measure_in_open_space(&own, (alone ? ranks : 1) * chosen.threads, found.errors);
  free_share(&own);
  team = MPI_COMM_WORLD;
  return found;
}

/* The other ranks sleep meanwhile, since MPI's barrier would keep their cores busy. */
static measurement measure_plain_plan(void) {
  const measurement found = rank == 0 ? measure(true) : (measurement){0};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int over = 0; !over; MPI_Test(&request, &over, MPI_STATUS_IGNORE))
    (void)nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
  return found;
}

static void print_summary(const measurement *found, const measurement *plain) {
  const step *best = &found->best;
  const double *report = best->report, *errors = found->errors;
  const struct {
    const char *name;
    double value;
  } columns[] = {
      {"seconds", best->seconds},
      {"potential_error", errors[0]},
      {"gradient_error", errors[1]},
      {"plain_seconds", plain->best.seconds},
      {"plain_gradient_error", plain->errors[1]},
      {"first_seconds", found->first_seconds},
      {"time_balance", balance(best->seconds - report[FARSUM_REPORT_EXCHANGE_SECONDS])},
      {"p2p_balance", balance(report[FARSUM_REPORT_P2P_PAIRS])},
      {"m2l_balance", balance(report[FARSUM_REPORT_M2L_PAIRS])},
      {"points_balance", balance(report[FARSUM_REPORT_OWNED_POINTS])},
      {"resident_bytes", found->used.resident},
      {"private_bytes", found->used.unshared},
  };
  static const farsum_report_item items[] = {FARSUM_REPORT_HOST_BYTES,     FARSUM_REPORT_DEVICE_BYTES,
                                             FARSUM_REPORT_BYTES_RECEIVED, FARSUM_REPORT_HALO_BYTES,
                                             FARSUM_REPORT_HALO_POINTS,    FARSUM_REPORT_HALO_CELLS,
                                             FARSUM_REPORT_OWNED_POINTS,   FARSUM_REPORT_EXCHANGE_SECONDS,
                                             FARSUM_REPORT_TREE_SECONDS,   FARSUM_REPORT_ORDER,
                                             FARSUM_REPORT_PASSES};
  enum { OWN = sizeof columns / sizeof *columns, ALL = OWN + sizeof items / sizeof *items };
  double values[ALL];
  for (int i = 0; i < ALL; i++)
    values[i] = over_ranks(i < OWN ? columns[i].value : report[items[i - OWN]], MPI_MAX);
  if (rank) return;
  if (!chosen.no_header) {
    printf("workload,charges,n,tol,backend,arrays,deal,ranks,threads,cores");
    for (int i = 0; i < ALL; i++)
      printf(",%s", i < OWN ? columns[i].name : farsum_report_name(items[i - OWN]));
    printf("\n");
  }
  printf("%s,%s,%lld,%g,%s,%s,%s,%d,%d,%d", workloads[chosen.workload],
         chosen.molecules        ? "molecules"
         : chosen.signed_charges ? "signed"
                                 : "equal",
         (long long)chosen.n, chosen.tolerance, backends[chosen.cuda],
         chosen.device_arrays ? "device" : "host", deals[chosen.deal], ranks, chosen.threads,
         omp_get_num_procs());
  for (int i = 0; i < ALL; i++) printf(",%.4g", values[i]);
  printf("\n");
}

static void print_each_rank(const step *best) {
  step *all = allocate(rank ? 0 : ranks, sizeof *all);
  MPI_Gather(best, sizeof *best, MPI_BYTE, all, sizeof *best, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("\nrank,seconds");
    for (int item = 0; item < ITEMS; item++) printf(",%s", farsum_report_name(item));
    for (int r = 0; r < ranks; r++) {
      printf("\n%d,%.4g", r, all[r].seconds);
      for (int item = 0; item < ITEMS; item++) printf(",%.4g", all[r].report[item]);
    }
    printf("\n");
  }
  free(all);
}

int main(int argc, char **argv) {
  int thread_level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  parse_options(argc, argv);
  const measurement found = measure(false),
                    plain = chosen.plain ? measure_plain_plan()
                                         : (measurement){.best.seconds = NAN, .errors = {NAN, NAN}};
  print_summary(&found, &plain);
  if (chosen.phases) print_each_rank(&found.best);
  MPI_Finalize();
  return 0;
}
