/* Batches of independent systems. */
#include "support/batches.h"
#include "support/ailing_gpu.h"
#include "support/allocations.h"
#include "support/cells.h"
#include "support/dominated.h"
#include "support/memory.h"
#include "support/molecules.h"
#include "support/refusal.h"
#include "support/strain.h"

#include "api/plan.h"

#include <string.h>

static const struct {
  cell_shape shape;
  const char *directions;
  int64_t sources;
} kinds[] = {{TRICLINIC, "xyz", 21}, {CUBIC, "", 70}, {TRICLINIC, "xz", 13}, {CUBIC, "xyz", 0}, {FCC, "y", 9},
             {NEEDLE, "xyz", 2},     {CUBIC, "", 1},  {UNREDUCED, "xyz", 5}, {BCC, "xyz", 1}};

static batch mixed_batch(int features, int64_t vectors, bool excludes) {
  problem *parts = scratch(COUNT(kinds) * sizeof *parts);
  for (int i = 0; i < COUNT(kinds); i++) {
    problem p = with_features(new_problem(CUBE, SIGNED, kinds[i].sources, i), features);
    if (vectors) p = with_vectors(p, vectors);
    if (excludes && p.sources > 4) p = with_exclusions(p, i);
    parts[i] = charged_in_cell(p, kinds[i].shape, features & WITH_PLUMMER ? "" : kinds[i].directions);
    if (parts[i].cell) unwrap(&parts[i], 3, i);
  }
  return join(parts, COUNT(kinds));
}

static farsum_plan *checked_batch(options o, const batch *b) {
  farsum_plan *plan = new_plan(o);
  const result r = solved_batch(plan, b);
  check_each_system(b, &r, o.tolerance);
  note("passes %.0f, serial %.0f", reported(plan, FARSUM_REPORT_PASSES),
       reported(plan, FARSUM_REPORT_SERIAL_SYSTEMS));
  return plan;
}

static void cells_slabs_wires_and_molecules_are_summed_together(void) {
  const batch b = mixed_batch(0, 0, false);
  for (int digits = 2, variant = 0; digits <= 12; digits += 2, variant++) {
    describe("%d digits", digits);
    const options o = {.tolerance = pow(10, -digits), .kernel_downgrade = variant % kernel_variants()};
    CHECK(reported(checked_batch(o, &b), FARSUM_REPORT_SERIAL_SYSTEMS) == 0);
  }
}

static void every_feature_in_a_batch(void) {
  const int features[] = {WITH_DIPOLES | WITH_HESSIAN,
                          DIPOLES_ALONE | WITH_SUBSET,
                          WITH_SPLINE,
                          WITH_SPLINE | OWN_LENGTHS | WITH_DIPOLES | WITH_HESSIAN,
                          WITH_PLUMMER | OWN_LENGTHS | WITH_SUBSET,
                          WITH_PLUMMER | WITH_DIPOLES | WITH_HESSIAN};
  for (int i = 0; i < 2 * COUNT(features); i++) {
    describe("features %d, exclusions %d", features[i / 2], i % 2);
    const batch b = mixed_batch(features[i / 2], i % 5 ? 0 : 2, i % 2);
    const options o = {.tolerance = i % 3 ? 1e-4 : 1e-10, .kernel_downgrade = i / 2 % kernel_variants()};
    CHECK(reported(checked_batch(o, &b), FARSUM_REPORT_SERIAL_SYSTEMS) == 0);
  }
}

static void perfect_crystals_in_a_batch(void) {
  problem parts[3 * CRYSTALS];
  for (int i = 0; i < COUNT(parts); i++) parts[i] = new_crystal(i % CRYSTALS, 1 + i / CRYSTALS);
  const batch b = join(parts, COUNT(parts));
  for (int digits = 3; digits <= 9; digits += 3) checked_batch((options){.tolerance = pow(10, -digits)}, &b);
}

static void check_totals(const batch *b, const expectation e[], options o) {
  farsum_plan *plan = new_plan(o);
  const result r = blank_result_for(&b->whole);
  double energies[COUNT(kinds)], virials[COUNT(kinds)][9], total = 0, expected_total = 0;
  job_arrays arrays;
  farsum_job job = job_for(&b->whole, &r, &arrays);
  job.energies = energies, job.virials = *virials;
  CHECK_OK(plan, farsum_set_prefactor(plan, -2));
  CHECK_OK(plan, set_batch(plan, b, FARSUM_HOST));
  CHECK_OK(plan, farsum_run(plan, &job));
  CHECK_OK(plan, farsum_energy(plan, &total));
  for (int i = 0; i < b->count; i++) {
    qualify("system %d", i);
    expected_total += energies[i];
    scale_values(9, virials[i], -0.5);
    check_energy(&b->part[i], &e[i].t, -0.5 * energies[i], o.tolerance);
    check_virial(&b->part[i], &e[i], virials[i], o.tolerance);
  }
  CHECK_AT_MOST(fabs(total / expected_total - 1), 1e-13);
}

static void each_system_has_its_energy_and_virial(void) {
  for (int features = 0; features < 2; features++) {
    describe("features %d", features);
    const problem *parts = mixed_batch(features ? WITH_DIPOLES | WITH_SPLINE : 0, 0, features).part;
    expectation e[COUNT(kinds)];
    for (int i = 0; i < COUNT(kinds); i++) e[i] = expect(&parts[i]);
    const batch b = join(parts, COUNT(kinds));
    check_totals(&b, e, (options){.tolerance = 1e-3});
    check_totals(&b, e, (options){.tolerance = 1e-7});
    if (!features) check_totals(&b, e, (options){.tolerance = 1e-3, .leaf_size = 40});
  }
}

static void haloes_are_summed_in_float_where_that_is_enough(void) {
  const int features[] = {0, WITH_SPLINE | OWN_LENGTHS, WITH_PLUMMER | WITH_SUBSET};
  for (int i = 0; i < COUNT(features) * kernel_variants(); i++) {
    describe("features %d, variant %d", features[i % 3], i / 3);
    problem parts[3];
    for (int k = 0; k < 3; k++) {
      parts[k] = with_features(new_problem(PLUMMER, EQUAL, 97 + 200 * k, k), features[i % 3]);
      move_points(parts[k].sources, parts[k].source, 1, 1e6 * k);
      scale_values(parts[k].sources, parts[k].charge, k ? 1e40 : -1);
    }
    const batch b = join(parts, 3);
    farsum_plan *plan = checked_batch((options){.tolerance = 1e-3, .kernel_downgrade = i / 3}, &b);
    CHECK(reported(plan, FARSUM_REPORT_PRECISION) == FARSUM_FLOAT);
  }
}

static void a_dominant_term_hides_nothing_in_a_batch(void) {
  for (int i = 0; i < 4; i++) {
    dominated d[] = {new_binaries(PLUMMER, EQUAL, 300, 0.1, 1e-7, 1e-3),
                     new_binaries(CUBE, EQUAL, 200, 0.5, 1e-4, 1e-3),
                     new_ringed_stars(1, 200, 0.1, 1e-7),
                     new_black_holes(PLUMMER, 200, 1e6, 1),
                     new_binaries(CUBE, SIGNED, 24, 1, 1e-8, 1e-2),
                     new_ringed_stars(1, 20, 0.1, 1e-5)};
    problem parts[COUNT(d)];
    for (int k = 0; k < COUNT(d); k++) {
      d[k].p.hessian = i == 3;
      if (k >= 4) d[k].p = charged_in_cell(d[k].p, TRICLINIC, "xyz"), unwrap(&d[k].p, 2, 1);
      parts[k] = d[k].p;
    }
    const double tolerance = (double[]){1e-2, 1e-4, 1e-11, 1e-6}[i];
    const batch b = join(parts, COUNT(d));
    const result r = solved_batch(new_plan((options){.tolerance = tolerance}), &b);
    for (int k = 0; k < COUNT(d); k++) {
      describe("system %d", k);
      const result own = result_of_system(&b, &r, k);
      check_rest(&d[k], &own, tolerance);
    }
  }
}

static void large_and_unusual_systems_are_summed_serially(void) {
  problem parts[] = {new_problem(CUBE, SIGNED, 30, 1), new_problem(PLUMMER, EQUAL, 41000, 2),
                     new_problem(CUBE, SIGNED, 30, 3), in_cell(new_problem(CUBE, SIGNED, 20, 4), FCC, "xyz"),
                     new_problem(CUBE, SIGNED, 30, 5)};
  change_units(&parts[2], 1e60, 1), change_units(&parts[3], 1, 1e-70);
  const batch b = join(parts, COUNT(parts));
  CHECK(reported(checked_batch((options){.tolerance = 1e-2}, &b), FARSUM_REPORT_SERIAL_SYSTEMS) == 3);

  const batch featured =
      mixed_batch(WITH_SPLINE | OWN_LENGTHS | WITH_DIPOLES | WITH_HESSIAN | WITH_SUBSET, 0, true);
  farsum_plan *plan = checked_batch((options){.tolerance = 1e-2, .leaf_size = 40}, &featured);
  CHECK(reported(plan, FARSUM_REPORT_SERIAL_SYSTEMS) == COUNT(kinds) - 1);
}

static void a_systems_bits_depend_on_no_other(void) {
  const batch b = mixed_batch(0, 0, true);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-5, .threads = 3});
  const result r = solved_batch(plan, &b);
  CHECK_OK(plan, farsum_set_threads(plan, 1));
  for (int i = 0; i < 3; i++) {
    const batch lone = join(&b.part[i], 1);
    const result among_others = result_of_system(&b, &r, i), alone = solved_batch(plan, &lone);
    CHECK(same_bits(&among_others, &alone));
  }
}

static void a_plan_changes_between_batches_and_one_system(void) {
  const batch b = mixed_batch(0, 0, false);
  const problem p = small_problem();
  const options o = {.tolerance = 1e-4};
  farsum_plan *plan = new_plan(o);
  CHECK_OK(plan, farsum_set_refit(plan, 1));
  const result first = solved(plan, &p), batched = solved_batch(plan, &b), second = solved(plan, &p);
  const double allocations = reported(plan, FARSUM_REPORT_ALLOCATIONS);
  const result again = solved_batch(plan, &b);
  CHECK(same_bits(&first, &second) && same_bits(&batched, &again));
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_ALLOCATIONS), allocations + 1); /* the spare lattices */

  CHECK_OK(plan, farsum_set_batch(plan, &(farsum_batch){0}));
  CHECK_OK(plan, farsum_run(plan, &(farsum_job){0}));
  double energies[2] = {NAN, NAN};
  CHECK_OK(plan, farsum_set_batch(plan, &(farsum_batch){.n_systems = 2}));
  CHECK_OK(plan, farsum_run(plan, &(farsum_job){.energies = energies}));
  CHECK(energies[0] == 0 && energies[1] == 0);
}

static void the_plans_cell_serves_every_system(void) {
  const problem parts[] = {in_cell(new_problem(CUBE, SIGNED, 9, 1), FCC, "xy"),
                           in_cell(new_problem(CUBE, SIGNED, 12, 2), FCC, "xy")};
  const batch b = join(parts, 2);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-6});
  CHECK_OK(plan, farsum_set_cell(plan, *parts->cell, parts->periodic));
  CHECK_STATUS(plan, set_batch(plan, &b, FARSUM_HOST), FARSUM_ERROR_CELL);
  CHECK_OK(plan, farsum_set_batch(plan, &(farsum_batch){.n_systems = 2,
                                                        .n_sources = b.whole.sources,
                                                        .sources = &(farsum_input){.data = b.whole.source},
                                                        .systems = &(farsum_input){.data = b.system,
                                                                                   .type = FARSUM_INT32}}));
  const result r = evaluated(plan, &b.whole);
  check_each_system(&b, &r, 1e-6);
}

static void verification_measures_each_system_and_mends_a_miss(void) {
  const batch b = mixed_batch(WITH_DIPOLES | WITH_SPLINE | WITH_SUBSET, 0, true);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  CHECK_OK(plan, farsum_set_verify(plan, 100));
  (void)solved_batch(plan, &b);
  const double measured = reported(plan, FARSUM_REPORT_GRADIENT_ERROR);
  CHECK(measured > 1e-9 && measured < 1e-3 && reported(plan, FARSUM_REPORT_RECOMPUTED) == 0);

  const problem parts[] = {new_problem(CUBE, EQUAL, 100, 1), new_binaries(CUBE, EQUAL, 100, 1, 1e-6, 1e-5).p};
  const batch haloes = join(parts, 2);
  plan = new_plan((options){.tolerance = 1e-4});
  fs_plan_set_optimism(plan, 1e20);
  CHECK_OK(plan, farsum_set_verify(plan, 100));
  const result r = solved_batch(plan, &haloes);
  check_each_system(&haloes, &r, 1e-4);
  CHECK(reported(plan, FARSUM_REPORT_RECOMPUTED) == 1 && reported(plan, FARSUM_REPORT_SERIAL_SYSTEMS) == 1);
}

static void a_frozen_batch_is_summed_far_finer(void) {
  const batch b = mixed_batch(0, 0, false);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  CHECK_OK(plan, farsum_set_frozen(plan, 1));
  const result r = solved_batch(plan, &b);
  check_each_system(&b, &r, 1e-7);
}

static void a_refused_batch_loses_nothing(void) {
  const batch b = mixed_batch(WITH_SPLINE | OWN_LENGTHS, 0, true);
  const problem *p = &b.whole;
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  const result before = solved_batch(plan, &b);
  const trial t = {.plan = plan, .p = *p, .before = before, .out = blank_result_for(p)};
  const farsum_input sources = {.data = p->source}, lengths = {.data = p->source_length},
                     systems = {.data = b.system, .type = FARSUM_INT32};
  const farsum_batch good = {b.count, p->sources, &sources, &systems, &lengths, **b.cells, *b.periodic, {0}};
  const int64_t i = b.index[2][4], paired = p->pair[0][0];
  farsum_batch bad = good;
#define CHECK_SPOILT(what, value, status, words)                                                             \
  do {                                                                                                       \
    char kept[sizeof(what)];                                                                                 \
    memcpy(kept, &(what), sizeof kept), (what) = (value);                                                    \
    const farsum_status got = farsum_set_batch(plan, &bad);                                                  \
    memcpy(&(what), kept, sizeof kept);                                                                      \
    CHECK_REFUSED(&t, got, status, words);                                                                   \
  } while (0)
  CHECK_REFUSED(&t, farsum_set_batch(plan, NULL), FARSUM_ERROR_NULL, "batch");
  CHECK_SPOILT(bad.reserved[12], 1, FARSUM_ERROR_OPTION, "reserved");
  CHECK_SPOILT(bad.n_systems, -1, FARSUM_ERROR_COUNT, "n_systems");
  CHECK_SPOILT(bad.n_systems, 3, FARSUM_ERROR_VALUE, "systems");
  CHECK_SPOILT(b.system[i], -1, FARSUM_ERROR_VALUE, "systems");
  CHECK_SPOILT(b.system[paired], (b.system[paired] + 1) % 3, FARSUM_ERROR_VALUE, "two systems");
  CHECK_SPOILT(p->source[i][1], NAN, FARSUM_ERROR_NOT_FINITE, "sources");
  CHECK_SPOILT(p->source_length[i], 1, FARSUM_ERROR_CELL, "in system 2");
  CHECK_SPOILT(b.cells[4][1][0], INFINITY, FARSUM_ERROR_NOT_FINITE, "in system 4");
  CHECK_SPOILT(b.periodic[4][0], 1, FARSUM_ERROR_CELL, "in system 4");
  bad.cells = NULL;
  CHECK_REFUSED(&t, farsum_set_batch(plan, &bad), FARSUM_ERROR_NULL, "periodic");
  bad = good, bad.systems = &sources;
  CHECK_REFUSED(&t, farsum_set_batch(plan, &bad), FARSUM_ERROR_ARRAY, "systems");
}

static void a_float_output_must_hold_every_system(void) {
  problem parts[] = {new_problem(CUBE, EQUAL, 5, 1), new_problem(CUBE, EQUAL, 5, 2)};
  change_units(&parts[1], 1, 1e-45);
  const batch b = join(parts, 2);
  float potential[10];
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  CHECK_OK(plan, set_batch(plan, &b, FARSUM_HOST));
  CHECK_STATUS(plan,
               farsum_evaluate(plan, &(farsum_input){.data = b.whole.charge},
                               &(farsum_output){.data = potential, .type = FARSUM_FLOAT}, NULL),
               FARSUM_ERROR_RANGE);
}

static void a_position_too_many_cells_away_is_refused(void) {
  for (int i = 0; i < 3; i++) {
    const problem parts[] = {new_problem(CUBE, SIGNED, 5, 1),
                             in_cell(new_problem(CUBE, SIGNED, 5, 2), CUBIC, &"zyx"[i])};
    parts[1].source[3][0] = 1e17;
    const batch b = join(parts, 2);
    const result r = blank_result_for(&b.whole);
    farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
    CHECK_OK(plan, set_batch(plan, &b, FARSUM_HOST));
    CHECK_STATUS(plan, evaluate(plan, &b.whole, &r), FARSUM_ERROR_RANGE);
    CHECK(strstr(farsum_message(plan), "in system 1") && is_blank(&r));
  }
}

static int cancel(void *data, farsum_report_item phase, double done) {
  (void)data, (void)phase, (void)done;
  return 1;
}

static void a_batch_can_be_cancelled(void) {
  const batch b = mixed_batch(0, 0, false);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-3});
  const result before = solved_batch(plan, &b), r = blank_result_for(&b.whole);
  fs_plan_context(plan)->progress.pause = 0;
  CHECK_OK(plan, farsum_set_progress(plan, cancel, NULL));
  CHECK_STATUS(plan, evaluate(plan, &b.whole, &r), FARSUM_ERROR_CANCELLED);
  CHECK_OK(plan, farsum_set_progress(plan, NULL, NULL));
  const result after = evaluated(plan, &b.whole);
  CHECK(is_blank(&r) && same_bits(&before, &after));
}

static void a_batch_survives_a_lack_of_memory(void) {
  problem parts[] = {in_cell(new_problem(CUBE, SIGNED, 6, 1), FCC, "xyz"), new_problem(CUBE, SIGNED, 6, 2)};
  change_units(&parts[1], 1e60, 1);
  const batch b = join(parts, 2);
  const options o = {.tolerance = 1e-3};
  const result expected = solved_batch(new_plan(o), &b);
  for (int64_t doomed = 1, refused = 1; refused; doomed++) {
    describe("allocation %lld", (long long)doomed);
    const int mark = ownership_mark();
    farsum_plan *plan = new_plan(o);
    const result r = blank_result_for(&b.whole);
    const farsum_input sources = {.data = b.whole.source}, systems = {.data = b.system, .type = FARSUM_INT32};
    watch_allocations(doomed);
    farsum_status status =
        farsum_set_batch(plan, &(farsum_batch){2, 12, &sources, &systems, NULL, **b.cells, *b.periodic, {0}});
    if (status == FARSUM_OK) status = evaluate(plan, &b.whole, &r);
    refused = stop_watching_allocations().refused;
    CHECK(refused ? status == FARSUM_ERROR_OUT_OF_MEMORY && is_blank(&r) : status == FARSUM_OK);
    const result again = solved_batch(plan, &b);
    CHECK(same_bits(&again, &expected));
    release_since(mark);
  }
}

static void the_cpu_takes_a_batch_over_from_a_broken_gpu(void) {
  const batch b = mixed_batch(WITH_SUBSET, 0, true);
  for (int broken = 0; broken < 2; broken++) {
    const int mark = ownership_mark();
    break_gpu(NEVER, 0);
    farsum_plan *plan = automatic(new_plan((options){.tolerance = 1e-3}));
    const int arrays = ownership_mark();
    CHECK_OK(plan, set_batch(plan, &b, FARSUM_HOST));
    release_since(arrays);
    if (broken) break_gpu(AT_ONCE, 0);
    const result r = evaluated(plan, &b.whole);
    check_each_system(&b, &r, 1e-3);
    CHECK(reported(plan, FARSUM_REPORT_BACKEND) == (broken ? FARSUM_BACKEND_CPU : FARSUM_BACKEND_CUDA));
    release_since(mark);
  }
}

const test batches_tests[] = {
    TEST(cells_slabs_wires_and_molecules_are_summed_together, QUICK),
    TEST(every_feature_in_a_batch, QUICK),
    TEST(perfect_crystals_in_a_batch, 0),
    TEST(each_system_has_its_energy_and_virial, 0),
    TEST(haloes_are_summed_in_float_where_that_is_enough, QUICK),
    TEST(a_dominant_term_hides_nothing_in_a_batch, 0),
    TEST(large_and_unusual_systems_are_summed_serially, 0),
    TEST(a_systems_bits_depend_on_no_other, 0),
    TEST(a_plan_changes_between_batches_and_one_system, QUICK),
    TEST(the_plans_cell_serves_every_system, 0),
    TEST(verification_measures_each_system_and_mends_a_miss, 0),
    TEST(a_frozen_batch_is_summed_far_finer, 0),
    TEST(a_refused_batch_loses_nothing, QUICK),
    TEST(a_float_output_must_hold_every_system, 0),
    TEST(a_position_too_many_cells_away_is_refused, 0),
    TEST(a_batch_can_be_cancelled, 0),
    TEST(a_batch_survives_a_lack_of_memory, 0),
    TEST(the_cpu_takes_a_batch_over_from_a_broken_gpu, 0),
    {0},
};
