/* Cells, slabs and wires over the lattice of boxes, which the ranks share out. */
#include "api/plan.h"
#include "share.h"
#include "support/ailing_gpu.h"
#include "support/cells.h"
#include "support/molecules.h"
#include "support/strain.h"

#include <string.h>

static bool went_by_tree(farsum_plan *plan) { return reported(plan, FARSUM_REPORT_IMAGES) > 0; }

/* In the L2 norm of each output. */
static void check_difference(const result *r, const result *other, double most) {
  for (int output = 0; output < outputs_of(r); output++) {
    const double *got = row_of(r, output, 0), *right = row_of(other, output, 0);
    double error = 0, size = 0;
    for (int64_t i = 0; i < r->count * components_of(output); i++)
      error += fs_square(got[i] - right[i]), size += fs_square(right[i]);
    note("difference / limit %.2g", sqrt(error / size) / most);
    CHECK_AT_MOST(sqrt(error / size), most);
  }
}

/* The reference is slow in a cell. More particles are compared, in every row, with a lone plan's finer sum.
 */
enum { MOST_FOR_REFERENCE = 200 };

static void check_result(const problem *p, const result *r, double tolerance) {
  if (p->sources <= MOST_FOR_REFERENCE) check_whole(p, r, tolerance);
  if (p->sources <= MOST_FOR_REFERENCE || !is_judge()) return;
  const result finer = solved_afresh((options){.tolerance = tolerance / 30}, p);
  check_difference(r, &finer, tolerance);
}

static void check_in_plan(farsum_plan *plan, const problem *p, int turn, double tolerance) {
  qualify("tolerance %g, %s (turn %d)", tolerance, deal_name(turn), turn);
  const share s = share_of(p, turn);
  const result r = solved_by_team(plan, &s);
  check_result(p, &r, tolerance);
  CHECK(!went_by_tree(plan));
  const double held = reported(plan, FARSUM_REPORT_OWNED_POINTS) + reported(plan, FARSUM_REPORT_HALO_POINTS);
  CHECK_AT_MOST(held, (double)(p->sources + (has_separate_targets(p) ? p->targets : 0) + p->pairs));
}

static void check_over_boxes(const problem *p, int turn, double tolerance) {
  const int mark = ownership_mark();
  check_in_plan(new_team_plan((options){.tolerance = tolerance}), p, turn, tolerance);
  release_since(mark);
}

/* With few particles, most ranks have no box, no wave or neither. */
static void bricks_in_every_cell(void) {
  static const double tolerances[] = {1e-3, 1e-6, 1e-2, 1e-9, 1e-4};
  for (int i = 0; i < CELL_SHAPES + 3; i++) {
    const cell_shape shape = i % CELL_SHAPES;
    describe("%s cell, case %d", cell_name(shape), i);
    const problem p = in_cell(new_problem(CUBE, i % 3,
                                          i >= CELL_SHAPES ? 50 - 9 * (i % 3)
                                          : i % 4 < 2      ? 150
                                                           : 2000,
                                          i),
                              shape, "xyz");
    unwrap(&p, i % 2 ? 1000 : 1, 2);
    check_over_boxes(&p, i, tolerances[i % COUNT(tolerances)]);
  }
}

/* Long axes have two digits, and the opposite of a wave is then far from it. */
static void bricks_in_long_and_flat_cells(void) {
  static const double rows[][3][3] = {{{1, 0, 0}, {0.4, 1, 0}, {0.3, -0.45, 40}},
                                      {{0.5, 0, 0}, {0.1, 60, 0}, {0.2, 17, 55}},
                                      {{70, 0, 0}, {13, 80, 0}, {0, 0, 0.5}}};
  for (int i = 0; ranks > 1 && i < COUNT(rows); i++) {
    describe("case %d", i);
    const problem p = in_cell(new_problem(CUBE, ALTERNATING, i < 2 ? 4000 + 8000 * i : 60000, 1), CUBIC,
                              i < 2 ? "xyz" : "xy");
    for (int64_t j = 0; j < p.sources; j++) {
      const double at[3] = {p.source[j][0], p.source[j][1], p.source[j][2]};
      for (int k = 0; k < 3; k++)
        p.source[j][k] = at[0] * rows[i][0][k] + at[1] * rows[i][1][k] + at[2] * rows[i][2][k];
    }
    memcpy(p.cell, rows[i], (i < 2 ? 3 : 2) * sizeof *p.cell);
    check_over_boxes(&p, i, 1e-2);
  }
}

static void bricks_in_slabs(void) {
  static const double thickness[] = {0, 0.05, 1, 6};
  for (int i = 0; i < COUNT(thickness); i++) {
    describe("case %d", i);
    problem p = new_problem(CUBE, i % 2 ? EQUAL : SIGNED, i < 2 ? 100 : 700, i);
    for (int64_t j = 0; j < p.sources; j++) p.source[j][1] = 40 + p.source[j][1] * thickness[i];
    p = charged_in_cell(p, i % 2 ? CUBIC : TRICLINIC, "xz");
    check_over_boxes(&p, i, i == 2 ? 1e-6 : 1e-3);
  }
}

static void bricks_in_wires(void) {
  for (int i = 0; i < 3; i++) {
    describe("case %d", i);
    problem p = new_problem(CUBE, i % 2 ? EQUAL : SIGNED, i ? 700 : 100, i);
    for (int64_t j = 0; j < p.sources; j++) p.source[j][0] *= 0.4 * i, p.source[j][2] *= 0.1 * i * i;
    p = charged_in_cell(p, i % 2 ? CUBIC : TRICLINIC, "y"), p.virial = true;
    check_over_boxes(&p, i, i == 2 ? 1e-6 : 1e-3);
  }
}

static void bricks_with_every_feature(void) {
  static const int features[] = {WITH_DIPOLES, DIPOLES_ALONE | WITH_HESSIAN, WITH_SUBSET,
                                 WITH_DIPOLES | WITH_HESSIAN | WITH_SUBSET};
  for (int i = 0; i < 3 * COUNT(features); i++) {
    describe("case %d", i);
    problem p = new_problem(CUBE, SIGNED, i % 3 ? 90 : 1000, i);
    if (i / 4 == 0) add_targets(&p, CUBE, 60, i + 1);
    if (i / 4 == 1) p = with_exclusions(p, 1);
    if (i / 4 == 2) p.source_length = draw_lengths(p.sources, 1e-4, 2e-2, i);
    p = with_features(p, features[i % 4]);
    p = in_cell(i == 6 ? with_vectors(p, 2) : p, TRICLINIC, i % 5 == 4 ? "xy" : "xyz");
    check_over_boxes(&p, i, i % 3 ? 1e-3 : 1e-5);
  }
}

/* A close pair that a brick's face cuts is found in the halo, where its scale must be known. Half a step
 * along each axis puts many across any face. */
static problem close_scaled_pairs(void) {
  problem p = with_exclusions(new_problem(CUBE, SIGNED, 1500, 1), 1);
  p.length = 8e-3;
  for (int64_t i = 0; i + 1 < p.sources; i += 2)
    for (int k = 0; k < 3; k++) p.source[i + 1][k] = p.source[i][k] + 7e-3;
  return p;
}

static void bricks_with_exclusions(void) {
  const problem problems[] = {new_water(60, 1), new_drude_pairs(400, 1e-12, 0.05, 1), close_scaled_pairs()};
  for (int kind = 0; kind < COUNT(problems); kind++) {
    describe("kind %d", kind);
    const problem p = in_cell(problems[kind], kind ? CUBIC : FCC, "xyz");
    for (int i = 0; i < 2; i++) check_over_boxes(&p, 2 * kind + i, i ? 1e-3 : 1e-6);
  }
}

static void energy_and_virial_over_bricks(void) {
  const problem problems[] = {
      in_cell(new_water(25, 1), FCC, "xyz"), in_cell(new_problem(CUBE, EQUAL, 70, 1), LEFT_HANDED, "xyz"),
      in_cell(with_features(new_problem(CUBE, SIGNED, 40, 1), WITH_DIPOLES), TRICLINIC, "xy")};
  for (int i = 0; i < COUNT(problems); i++) {
    describe("case %d", i);
    const problem *p = &problems[i];
    const options o = {.tolerance = i == 1 ? 1e-6 : 1e-4};
    const expectation e = is_judge() ? expect(p) : (expectation){0};
    MPI_Bcast(p->source, 3 * (int)p->sources, MPI_DOUBLE, 0, MPI_COMM_WORLD); /* it has rounded them */
    MPI_Bcast(p->cell, 9, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    const share s = share_of(p, i);
    double totals[10] = {0};
    job_arrays arrays;
    farsum_job job = job_for(&s.own, &(result){0}, &arrays);
    job.energies = totals + 9, job.virials = totals;
    farsum_plan *plan = new_team_plan(o);
    CHECK_OK(plan, set_share(plan, &s));
    CHECK_OK(plan, farsum_run(plan, &job));
    CHECK(!went_by_tree(plan) && reported(plan, FARSUM_REPORT_PASSES) <= 2);
    CHECK(is_as_on_first(totals, sizeof totals));
    if (is_judge()) check_energy(p, &e.t, totals[9], o.tolerance), check_virial(p, &e, totals, o.tolerance);
  }
}

static farsum_status set_positions(farsum_plan *plan, const share *s) {
  return farsum_set_points(plan, s->own.sources, &(farsum_input){.data = s->own.source}, 0, NULL);
}

/* In the last step one rank's particle jumps, and all must sort again. */
static void a_refit_keeps_the_bricks_in_a_changing_cell(void) {
  enum { STEPS = 4 };
  const options o = {.tolerance = 1e-4};
  problem p = in_cell(new_water(500, 1), TRICLINIC, "xyz");
  farsum_plan *plan = new_team_plan(o);
  generator random = {1};
  double first_bytes = 0;
  CHECK_OK(plan, farsum_set_refit(plan, 1));
  for (int step = 0; step < STEPS; step++) {
    describe("step %d", step);
    p = strained(&p, (double[3][3]){{1e-3, 2e-3, 0}, {2e-3, -1e-3, 0}, {0, 0, 1e-3}});
    for (int64_t i = 0; i < 3 * p.sources; i++) p.source[i / 3][i % 3] += uniform(&random, -1e-3, 1e-3);
    p.source[7][0] += step == STEPS - 1 ? 0.43 : 0;
    const share s = share_of(&p, SHUFFLED);
    if (step) CHECK_OK(plan, farsum_set_cell(plan, *p.cell, p.periodic));
    CHECK_OK(plan, step ? set_positions(plan, &s) : set_share(plan, &s));
    const result r = evaluated_by_team(plan, &s);
    check_result(&p, &r, o.tolerance);
    CHECK(!went_by_tree(plan) && reported(plan, FARSUM_REPORT_REFITS) == step % (STEPS - 1));
    const double bytes = sum_over_ranks(reported(plan, FARSUM_REPORT_HALO_BYTES));
    if (step == 1 && ranks > 1) CHECK(bytes < first_bytes);
    first_bytes = bytes;
  }
}

/* The callers' regions are a grid whose ranks count downwards. */
static void particles_in_their_region_stay(void) {
  const int slots[3] = {ranks % 2 ? ranks : 2, ranks % 4 ? 1 : 2,
                        ranks % 2 ? 1 : ranks / (ranks % 4 ? 2 : 4)};
  const problem whole = in_cell(new_problem(CUBE, SIGNED, 8000 * (int64_t)ranks, 1), CUBIC, "xyz");
  problem own = blank_problem(whole.sources);
  own.cell = whole.cell, own.sources = 0;
  memcpy(own.periodic, whole.periodic, sizeof own.periodic);
  for (int64_t i = 0; i < whole.sources; i++) {
    int region = 0;
    for (int a = 0; a < 3; a++)
      region = region * slots[a] + (int)(slots[a] * whole.source[i][a] / whole.cell[a][a]);
    if (region != ranks - 1 - rank) continue;
    own.charge[own.sources] = whole.charge[i],
    memcpy(own.source[own.sources++], whole.source[i], sizeof *own.source);
  }
  own.targets = own.sources;
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-2});
  solved(plan, &own);
  if (!CHECK(!went_by_tree(plan))) return;
  const int64_t *to_itself = fs_bricks_of(&plan->engine)->points.sent_start + rank;
  const double owned = reported(plan, FARSUM_REPORT_OWNED_POINTS),
               halo = reported(plan, FARSUM_REPORT_HALO_POINTS);
  CHECK(sum_over_ranks(owned) == (double)whole.sources);
  CHECK_AT_MOST(owned, 1.3 * (double)whole.sources / ranks);
  CHECK_AT_MOST(1 - (double)(to_itself[1] - to_itself[0]) / (double)own.sources, 0.3);
  CHECK((halo > 0) == (ranks > 1) && halo < owned);
  CHECK(ranks > 3 || fs_bricks_of(&plan->engine)->partition.slots[2] == ranks);
}

/* The same boxes at the same order differ only by rounding, which includes that of the terms sent as floats.
 */
static void bricks_round_far_below_their_error(void) {
  for (int i = 0; i < 3; i++) {
    describe("case %d", i);
    const options o = {.tolerance = i ? 1e-6 / i / i / i : 1e-5};
    const problem p = in_cell(new_problem(CUBE, i == 1 ? EQUAL : SIGNED, 8000, 1), TRICLINIC, "xyz");
    const share s = share_of(&p, SHUFFLED);
    farsum_plan *plan = new_team_plan(o), *lone = new_plan(o);
    const result r = solved_by_team(plan, &s);
    if (!is_judge()) continue;
    const result alone = solved(lone, &p);
    CHECK(reported(plan, FARSUM_REPORT_ORDER) == reported(lone, FARSUM_REPORT_ORDER));
    check_difference(&r, &alone, o.tolerance / 30);
  }
}

/* A drop takes finer boxes. Haloes take a tree, as a star does once the boxes have tried it, and as all ranks
 * do if one names a builder. */
static void ranks_agree_on_boxes_or_a_tree(void) {
  const options o = {.tolerance = 1e-3};
  farsum_plan *plan = new_team_plan(o);
  for (int i = 0; i < 5; i++) {
    describe("case %d", i);
    problem p = new_problem(CUBE, EQUAL, i < 3 ? 1000 : 100, 1);
    for (int64_t j = 6; i < 2 && j < p.sources; j++) scale_values(3, p.source[j], i ? 1e-3 : 0.4);
    if (i == 2) scale_values(p.sources - 1, p.charge, 1e-9);
    p = in_cell(p, CUBIC, "xyz");
    const share s = share_of(&p, i);
    CHECK_OK(plan, farsum_set_tree_builder(plan, i == 3 && is_last() ? FARSUM_HOST : FARSUM_DEVICE));
    const result r = solved_by_team(plan, &s);
    check_result(&p, &r, o.tolerance);
    CHECK(went_by_tree(plan) == (i % 4 > 0));
  }
}

/* The column is dealt out before it proves too uneven for boxes, and then too thick for a tree. */
static void refused_points_leave_the_bricks_as_they_were(void) {
  const problem p = in_cell(new_water(200, 1), CUBIC, "xy");
  const share s = share_of(&p, SHUFFLED);
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-3});
  const result before = solved_by_team(plan, &s);
  for (int thick = 0; thick < 2; thick++) {
    describe("thick %d", thick);
    const share bad = share_of(&p, SHUFFLED);
    if (is_last()) bad.own.source[0][2] = thick ? 1e5 : NAN;
    CHECK_STATUS(plan, set_positions(plan, &bad), thick ? FARSUM_ERROR_CELL : FARSUM_ERROR_NOT_FINITE);
    check_blame(plan, thick ? 0 : ranks - 1);
    const result after = evaluated_by_team(plan, &s);
    CHECK(!went_by_tree(plan) && same_bits(&before, &after));
  }
}

/* Dipoles deepen the halo, and the job after them must not notice. */
static void used_bricks_give_the_bits_of_new_ones(void) {
  static const int features[] = {0, WITH_DIPOLES | WITH_HESSIAN, WITH_SUBSET};
  const options o = {.tolerance = 2e-4};
  farsum_plan *plan = new_team_plan((options){.tolerance = o.tolerance, .threads = 1 + rank % 2});
  for (int i = 0; i < 2 * COUNT(features); i++) {
    describe("job %d", i);
    const int mark = ownership_mark(), points = i / COUNT(features);
    const problem p =
        in_cell(with_features(new_water(points ? 150 : 1000, 1), features[i % COUNT(features)]), BCC, "xyz");
    const share s = share_of(&p, points ? WITH_GAPS : SORTED);
    const result r = i % COUNT(features) ? evaluated_by_team(plan, &s) : solved_by_team(plan, &s),
                 fresh = solved_by_team(new_team_plan(o), &s);
    CHECK(!went_by_tree(plan) && same_bits(&r, &fresh));
    release_since(mark);
  }
}

static void exclusions_follow_their_indices_over_bricks(void) {
  const options o = {.tolerance = 1e-3};
  const problem p = in_cell(new_water(120, 1), CUBIC, "xyz");
  problem named = p;
  named.pairs = is_last() ? p.pairs : 0;
  farsum_plan *plan = new_team_plan(o);
  CHECK_OK(plan, farsum_set_refit(plan, 1));
  CHECK_OK(plan, farsum_set_cell(plan, *p.cell, p.periodic));
  CHECK_OK(plan, set_exclusions(plan, &named));
  for (int step = 0; step < 4; step++) {
    describe("step %d", step);
    const share s = share_of(&p, step / 2 * DEALS);
    CHECK_OK(plan, farsum_mpi_set_indices(plan, s.own.sources,
                                          &(farsum_input){.data = s.source, .type = FARSUM_INT64}));
    CHECK_OK(plan, set_positions(plan, &s));
    const result r = evaluated_by_team(plan, &s);
    check_result(&p, &r, o.tolerance);
    CHECK(!went_by_tree(plan) && reported(plan, FARSUM_REPORT_REFITS) == step % 2);
  }
}

/* Every row is a sample, so the measured error is the test's own. */
static void bricks_verify_and_freeze(void) {
  const options o = {.tolerance = 1e-3};
  for (int i = 0; i < 2; i++) {
    describe("case %d", i);
    problem p = i ? new_problem(CUBE, EQUAL, 70, 1) : new_water(30, 1);
    if (i) add_targets(&p, CUBE, 50, 2);
    p = charged_in_cell(p, TRICLINIC, i ? "xy" : "xyz");
    const truth t = find_truth(&p);
    const share s = share_of(&p, i ? WITH_GAPS : SHUFFLED);
    farsum_plan *plan = new_team_plan(o);
    CHECK_OK(plan, farsum_set_verify(plan, p.targets));
    CHECK_OK(plan, set_share(plan, &s));
    for (int frozen = 0; frozen < 2; frozen++) {
      CHECK_OK(plan, farsum_set_frozen(plan, frozen));
      const result r = evaluated_by_team(plan, &s);
      check_contract(&t, &r, o.tolerance);
      CHECK(!went_by_tree(plan));
      CHECK_AT_MOST(
          fabs(reported(plan, FARSUM_REPORT_GRADIENT_ERROR) / measure(&t, &r, o.tolerance).gradient - 1),
          0.01);
    }
  }
}

static void bricks_on_a_device(void) {
  const options o = {.tolerance = 1e-4};
  const problem p =
      in_cell(with_features(new_water(60, 1), WITH_DIPOLES | WITH_HESSIAN | WITH_SUBSET), FCC, "xyz");
  break_gpu(NEVER, 0);
  farsum_plan *plan = automatic(new_team_plan(o));
  check_in_plan(plan, &p, SHUFFLED, o.tolerance);
  CHECK(reported(plan, FARSUM_REPORT_BACKEND) == FARSUM_BACKEND_CUDA);
}

const test bricks_tests[] = {
    TEST(bricks_in_every_cell, 0),
    TEST(bricks_in_long_and_flat_cells, 0),
    TEST(bricks_in_slabs, 0),
    TEST(bricks_in_wires, 0),
    TEST(bricks_with_every_feature, 0),
    TEST(bricks_with_exclusions, 0),
    TEST(energy_and_virial_over_bricks, QUICK),
    TEST(a_refit_keeps_the_bricks_in_a_changing_cell, 0),
    TEST(particles_in_their_region_stay, 0),
    TEST(bricks_round_far_below_their_error, 0),
    TEST(ranks_agree_on_boxes_or_a_tree, 0),
    TEST(refused_points_leave_the_bricks_as_they_were, 0),
    TEST(used_bricks_give_the_bits_of_new_ones, 0),
    TEST(exclusions_follow_their_indices_over_bricks, 0),
    TEST(bricks_verify_and_freeze, 0),
    TEST(bricks_on_a_device, QUICK),
    {0},
};
