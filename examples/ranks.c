/* A star cluster that is spread over MPI ranks. Each rank makes its own stars, moves them, and never sees the
 * others.
 *
 *   mpicc ranks.c $(pkg-config --cflags --libs farsum-mpi) -lm && mpiexec -n 4 ./a.out */
#include <farsum_mpi.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { STARS = 4000 /* on each rank */, STEPS = 5 };

typedef struct {
  double position[3], velocity[3], acceleration[3], mass;
} star;

static star stars[STARS];
static int rank, ranks;
static const double step = 0.01; /* G, the cluster's mass and its radius are 1 */

/* A call fails on all ranks or on none, with one message, so there is no need to abort. */
static void check(farsum_plan *plan, farsum_status status) {
  if (status == FARSUM_OK) return;
  if (rank == 0) fprintf(stderr, "farsum: %s\n", plan ? farsum_message(plan) : farsum_status_text(status));
  farsum_plan_destroy(plan);
  MPI_Finalize();
  exit(1);
}

/* A uniform ball at rest. A rank's stars may lie anywhere: here they are all over it. */
static void make_stars(void) {
  const double all = (double)STARS * ranks;
  for (int i = 0; i < STARS; i++) {
    const double number = (double)i * ranks + rank, radius = cbrt((number + 0.5) / all);
    const double height = 2 * fmod(0.7548776662 * number, 1) - 1, angle = 3.5804121163 * number;
    const double across = radius * sqrt(1 - height * height);
    stars[i] =
        (star){.position = {across * cos(angle), across * sin(angle), radius * height}, .mass = 1 / all};
  }
}

static void find_accelerations(farsum_plan *plan) {
  const farsum_input positions = {.data = stars[0].position, .stride = sizeof(star)};
  const farsum_input masses = {.data = &stars[0].mass, .stride = sizeof(star)};
  const farsum_output accelerations = {.data = stars[0].acceleration, .stride = sizeof(star)};
  check(plan, farsum_set_points(plan, STARS, &positions, 0, NULL));
  check(plan, farsum_evaluate(plan, &masses, NULL, &accelerations));
}

static void kick_and_drift(double kick, double drift) {
  for (int i = 0; i < STARS; i++)
    for (int k = 0; k < 3; k++) {
      stars[i].velocity[k] += kick * stars[i].acceleration[k];
      stars[i].position[k] += drift * stars[i].velocity[k];
    }
}

/* farsum's energy is already that of the whole cluster. */
static double total_energy(farsum_plan *plan) {
  double binding = 0, kinetic = 0;
  check(plan, farsum_energy(plan, &binding));
  for (int i = 0; i < STARS; i++)
    for (int k = 0; k < 3; k++) kinetic += 0.5 * stars[i].mass * stars[i].velocity[k] * stars[i].velocity[k];
  MPI_Allreduce(MPI_IN_PLACE, &kinetic, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return kinetic - binding;
}

int main(int argc, char **argv) {
  int thread_level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  farsum_plan *plan = NULL;
  check(NULL, farsum_mpi_plan_create(MPI_COMM_WORLD, &plan));
  check(plan, farsum_set_softening(plan, FARSUM_SPLINE, 0.01));

  make_stars();
  find_accelerations(plan);
  const double initial = total_energy(plan);
  for (int i = 0; i < STEPS; i++) {
    kick_and_drift(step / 2, step);
    find_accelerations(plan);
    kick_and_drift(step / 2, 0);
  }
  const double change = total_energy(plan) / initial - 1;
  farsum_plan_destroy(plan);
  MPI_Finalize();

  if (rank == 0)
    printf("energy %.4f, where a uniform ball has -0.6; relative change in %d steps: %.1e\n", initial, STEPS,
           change);
  return fabs(initial + 0.6) < 0.01 && fabs(change) < 1e-5 ? 0 : 1;
}
