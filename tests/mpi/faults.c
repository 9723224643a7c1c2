/* One rank runs out of memory, at each of its allocations in turn. */
#include "share.h"
#include "support/allocations.h"
#include "support/cells.h"
#include "support/force_field.h"
#include "support/molecules.h"

#include <string.h>

typedef struct {
  result r;
  double virial[9];
} outcome;

typedef struct {
  options o;
  share s;
  bool virial;
  const force_field *terms; /* of the own share; or null */
  int culprit;
} life;

/* Returns whether the call failed, and so must be made again. */
static bool ran_out(const life *l, farsum_plan *plan, farsum_status status) {
  const bool failed = largest_over_ranks(status) != FARSUM_OK;
  if (failed) {
    CHECK_STATUS(plan, status, FARSUM_ERROR_OUT_OF_MEMORY);
    CHECK(strstr(farsum_message(plan), "memory") != NULL);
    check_blame(plan, l->culprit);
  }
  return failed;
}

/* Returns whether the plan's life was long enough to reach the doomed allocation. */
static bool live(const life *l, int64_t doomed, outcome *out) {
  const result blank = blank_result_for(&l->s.own);
  *out = (outcome){blank_result_for(&l->s.own), {0}};
  job_arrays arrays;
  farsum_job job = job_for(&l->s.own, &out->r, &arrays);
  job.virials = l->virial ? out->virial : NULL;
  farsum_plan *plan = NULL;
  watch_allocations(rank == l->culprit ? doomed : 0);
  const farsum_status created = farsum_mpi_plan_create(MPI_COMM_WORLD, &plan);
  if (created != FARSUM_OK) {
    CHECK(created == FARSUM_ERROR_OUT_OF_MEMORY && !plan);
    CHECK_OK(NULL, farsum_mpi_plan_create(MPI_COMM_WORLD, &plan));
  }
  CHECK_OK(plan, configure(plan, l->o));
  CHECK_OK(plan, farsum_set_verify(plan, 4));
  if (l->terms && ran_out(l, plan, set_force_field(plan, l->terms)))
    CHECK_OK(plan, set_force_field(plan, l->terms));
  if (ran_out(l, plan, set_share(plan, &l->s))) {
    CHECK_STATUS(plan, farsum_run(plan, &job), FARSUM_ERROR_SEQUENCE);
    CHECK_OK(plan, set_share(plan, &l->s));
  }
  if (ran_out(l, plan, farsum_run(plan, &job))) {
    CHECK(job.vectors > 1 || (same_bits(&out->r, &blank) && out->virial[0] == 0));
    CHECK_OK(plan, farsum_run(plan, &job));
  }
  farsum_plan_destroy(plan);
  const allocation_counts counts = stop_watching_allocations();
  /* The CUDA runtime keeps what it allocates for a kernel's first launch. */
  CHECK(counts.live == 0 || (on_gpu() && !doomed));
  return largest_over_ranks((double)counts.refused) > 0;
}

/* Two ranks try every allocation, and other numbers a sample. */
static void check_each_failure(life l) {
  const int stride = ranks == 2 ? 1 : 2 * ranks + 3;
  outcome expected, out;
  live(&l, 0, &expected);
  const result whole = gathered(&l.s, &expected.r);
  check_whole(&l.s.whole, &whole, l.o.tolerance);
  int64_t doomed = 0;
  for (bool reached = true; reached;) {
    doomed += stride;
    describe("rank %d, when allocation %lld fails on rank %d", rank, (long long)doomed, l.culprit);
    const int mark = ownership_mark();
    reached = live(&l, doomed, &out);
    CHECK(same_bits(&out.r, &expected.r));
    for (int k = 0; k < 9; k++) CHECK(out.virial[k] == expected.virial[k]);
    release_since(mark);
  }
  CHECK(doomed > 20);
}

static const options coarse = {.tolerance = 1e-2, .leaf_size = 8};

static void each_allocation_fails_in_turn(void) {
  const problem p = new_problem(DUPLICATES, SIGNED, 300, 1);
  check_each_failure((life){coarse, share_of(&p, SHUFFLED), .culprit = ranks - 1});
}

static void each_allocation_of_a_direct_sum_fails_in_turn(void) {
  const problem p = with_vectors(new_problem(CUBE, SIGNED, 60, 1), 2);
  check_each_failure(
      (life){{.tolerance = 1e-2, .method = FARSUM_DIRECT}, share_of(&p, ON_LAST), .culprit = 0});
}

static void each_allocation_of_a_job_fails_in_turn(void) {
  problem p = new_problem(CUBE, SIGNED, 200, 1);
  add_targets(&p, PLUMMER, 100, 2);
  p = with_features(p, WITH_DIPOLES | WITH_HESSIAN | WITH_PLUMMER | OWN_LENGTHS | WITH_SUBSET);
  check_each_failure((life){coarse, share_of(&p, SORTED), .culprit = ranks / 2});
}

static void each_allocation_in_a_cell_fails_in_turn(void) {
  const problem p = in_cell(with_exclusions(new_problem(CUBE, SIGNED, 40, 1), 1), CUBIC, "xy");
  check_each_failure((life){coarse, share_of(&p, SHUFFLED), .virial = true, .culprit = ranks - 1});
}

static void each_allocation_in_a_periodic_cube_fails_in_turn(void) {
  const problem p = in_cell(new_water(40, 1), CUBIC, "xyz");
  check_each_failure((life){coarse, share_of(&p, SORTED), .culprit = 0});
}

static void each_allocation_over_bricks_fails_in_turn(void) {
  const problem p = in_cell(new_water(20, 1), CUBIC, "xyz");
  const share s = share_of(&p, IN_TURN);
  force_field terms = new_force_field(s.own, 0.05, 1);
  terms.cutoff.cutoff = 0.3, terms.exceptions = s.index || rank ? 0 : terms.exceptions;
  check_each_failure((life){{.tolerance = 1e-2}, s, .virial = true, .terms = &terms, .culprit = ranks - 1});
}

const test faults_tests[] = {
    TEST(each_allocation_fails_in_turn, 0),
    TEST(each_allocation_of_a_direct_sum_fails_in_turn, 0),
    TEST(each_allocation_of_a_job_fails_in_turn, 0),
    TEST(each_allocation_in_a_cell_fails_in_turn, 0),
    TEST(each_allocation_in_a_periodic_cube_fails_in_turn, 0),
    TEST(each_allocation_over_bricks_fails_in_turn, 0),
    {0},
};
