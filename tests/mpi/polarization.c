/* Local frames, induced dipoles and Kirkwood's solvent. */
#include "share.h"
#include "support/allocations.h"
#include "support/polarizable.h"

#include <string.h>

typedef struct {
  share s;
  molecule own;
} molecule_share;

static int64_t index_of(int64_t atom) { return ((int64_t)1 << 40) - 3 * atom; }

/* The atoms have indices that fall, and the scaled pairs go to the ranks in turn. */
static molecule_share molecule_share_of(const molecule *m, deal how) {
  const share s = share_of(&m->p, how);
  const int64_t atoms = s.own.sources, pairs = m->p.pairs;
  molecule_share h = {s,
                      {s.own, m->terms, own_part(&s, m->quadrupole, sizeof *m->quadrupole),
                       own_part(&s, m->polarizability, sizeof(double)),
                       own_part(&s, m->radius, sizeof(double)), own_part(&s, m->screening, sizeof(double)),
                       scratch(pairs * sizeof(double)), scratch(pairs * sizeof(double)),
                       own_part(&s, m->kind, sizeof *m->kind),
                       own_part(&s, m->frame_atom, sizeof *m->frame_atom)}};
  problem *p = &h.own.p;
  h.s.index = scratch(atoms * sizeof *h.s.index);
  for (int64_t i = 0; i < atoms; i++) {
    h.s.index[i] = index_of(s.source[i]);
    for (int role = 0; role < 3; role++) h.own.frame_atom[i][role] = index_of(h.own.frame_atom[i][role]);
  }
  p->pairs = 0, p->pair = scratch(pairs * sizeof *p->pair), p->pair_scale = scratch(pairs * sizeof(double));
  for (int64_t k = rank; k < pairs; k += ranks) {
    const int64_t own = p->pairs++;
    for (int end = 0; end < 2; end++) p->pair[own][end] = index_of(m->p.pair[k][end]);
    p->pair_scale[own] = m->p.pair_scale[k], h.own.p_scale[own] = m->p_scale[k],
    h.own.d_scale[own] = m->d_scale[k];
  }
  return h;
}

static farsum_status set_molecule_share(farsum_plan *plan, const molecule_share *h) {
  FS_TRY(set_molecule(plan, &h->own));
  return farsum_mpi_set_indices(plan, h->own.p.sources,
                                &(farsum_input){.data = h->s.index, .type = FARSUM_INT64});
}

static farsum_plan *team_plan_for(const molecule_share *h, options o) {
  farsum_plan *plan = new_team_plan(o);
  CHECK_OK(plan, set_molecule_share(plan, h));
  return plan;
}

/* The whole's, on every rank. */
static outcome gathered_outcome(const share *s, outcome found) {
  CHECK(is_as_on_first(found.terms, sizeof found.terms));
  found.force = gathered_rows(s, found.force, sizeof *found.force);
  found.torque = gathered_rows(s, found.torque, sizeof *found.torque);
  found.induced = gathered_rows(s, found.induced, sizeof *found.induced);
  found.born_radius = gathered_rows(s, found.born_radius, sizeof *found.born_radius);
  return found;
}

static outcome team_step(farsum_plan *plan, const molecule_share *h) {
  return gathered_outcome(&h->s, stepped(plan, &h->own));
}

static void check_like_lone(const molecule *m, const outcome *found, double tolerance) {
  if (!is_judge()) return;
  const outcome wanted = stepped(plan_for(m, tolerance / 100), m);
  const int64_t atoms = m->p.sources;
  const double forces = relative_error(*found->force, *wanted.force, 3 * atoms),
               torques = relative_error(*found->torque, *wanted.torque, 3 * atoms),
               energies = relative_error(found->terms, wanted.terms, FARSUM_TERMS),
               dipoles = m->terms & (MUTUAL | DIRECT)
                             ? relative_error(*found->induced, *wanted.induced, 3 * atoms)
                             : 0,
               radii = m->terms & SOLVENT ? relative_error(found->born_radius, wanted.born_radius, atoms) : 0;
  CHECK_AT_MOST(forces, tolerance), CHECK_AT_MOST(torques, tolerance), CHECK_AT_MOST(energies, tolerance);
  CHECK_AT_MOST(dipoles, tolerance), CHECK_AT_MOST(radii, tolerance);
  note("error/tol: forces %.2g, torques %.2g, energies %.2g, dipoles %.2g, radii %.2g", forces / tolerance,
       torques / tolerance, energies / tolerance, dipoles / tolerance, radii / tolerance);
}

/* Its quarters in a row, so that most of it is beyond any one's halo. */
static molecule new_rod(int side, int terms) {
  const molecule m = new_molecule(side, terms);
  const double width = 0.2 * side;
  for (int64_t i = 0; i < m.p.sources; i++) {
    double *at = m.p.source[i];
    const double part[2] = {floor(2 * at[1] / width), floor(2 * at[2] / width)};
    at[0] += width * (part[0] + 2 * part[1]), at[1] -= width / 2 * part[0], at[2] -= width / 2 * part[1];
  }
  return m;
}

/* In the smallest cell the damping reaches several images. */
static void each_term_over_ranks_is_a_lone_plans(void) {
  static const struct {
    int side, terms;
    deal how;
    double tolerance;
  } cases[] = {{6, 0, SHUFFLED, 1e-6},
               {6, FRAMES, WITH_GAPS, 1e-6},
               {6, FRAMES | CELL, SORTED, 1e-4},
               {5, FRAMES | MUTUAL | WELLS, SHUFFLED, 1e-8},
               {7, FRAMES | MUTUAL | CELL, SHUFFLED, 1e-3},
               {3, DIRECT | CELL, ON_LAST, 1e-4},
               {4, FRAMES | MUTUAL | SOLVENT, WITH_GAPS, 1e-8},
               {2, DIRECT | SOLVENT, ON_FIRST, 1e-6}};
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-3});
  for (int i = 0; i < COUNT(cases); i++) {
    describe("case %d", i);
    const molecule m = new_molecule(cases[i].side, cases[i].terms);
    const molecule_share h = molecule_share_of(&m, cases[i].how);
    CHECK_OK(plan, farsum_set_tolerance(plan, cases[i].tolerance));
    CHECK_OK(plan, set_molecule_share(plan, &h));
    const outcome found = team_step(plan, &h);
    check_like_lone(&m, &found, cases[i].tolerance);
  }
}

static void induced_dipoles_over_ranks_in_a_slab(void) {
  const molecule m = new_molecule(6, FRAMES | MUTUAL);
  const double cell[9] = {1.2, 0, 0, 0.2, 1.2, 0, 0, 0, 0};
  memcpy(m.d_scale, m.p_scale, m.p.pairs * sizeof *m.d_scale);
  const molecule_share h = molecule_share_of(&m, SORTED);
  farsum_plan *plan = team_plan_for(&h, (options){.tolerance = 1e-3}), *lone = plan_for(&m, 1e-5);
  CHECK_OK(plan, farsum_set_cell(plan, cell, (int[]){1, 1, 0}));
  CHECK_OK(lone, farsum_set_cell(lone, cell, (int[]){1, 1, 0}));
  const outcome found = team_step(plan, &h);
  if (is_judge())
    CHECK_AT_MOST(relative_error(*found.force, *stepped(lone, &m).force, 3 * m.p.sources), 1e-3);
}

/* Distant ranks get nodes and not atoms; in the second case, which has buried atoms, finer ones too. */
static void born_radii_over_ranks_meet_the_tolerance(void) {
  for (int buried = 0; buried < 2; buried++) {
    describe("buried %d", buried);
    const double tolerance = 1e-3;
    const molecule m = new_rod(10, SOLVENT | (buried ? 0 : DIRECT));
    for (int i = 0; buried && i < m.p.sources; i++) m.screening[i] = 1.02;
    const molecule_share h = molecule_share_of(&m, buried ? SHUFFLED : SORTED);
    farsum_plan *plan = team_plan_for(&h, (options){.tolerance = tolerance, .leaf_size = 40});
    CHECK_OK(plan, farsum_set_verify(plan, buried ? 0 : 20));
    const outcome found = team_step(plan, &h);
    check_like_lone(&m, &found, tolerance);
    int deep = 0;
    for (int i = 0; i < m.p.sources; i++)
      deep += found.born_radius[i] > 5 * m.radius[i] && found.born_radius[i] < 3;
    const double measured = reported(plan, FARSUM_REPORT_SHORT_RANGE_ERROR);
    CHECK(buried ? deep > 0 && isnan(measured) : measured > 0 && measured < tolerance);
    CHECK(is_as_on_first(&measured, sizeof measured));
  }
}

static void a_guess_or_a_refit_saves_iterations_over_ranks(void) {
  const options o = {.tolerance = 1e-6};
  const molecule m = new_molecule(4, FRAMES | MUTUAL);
  memcpy(m.d_scale, m.p_scale, m.p.pairs * sizeof *m.d_scale);
  const molecule_share h = molecule_share_of(&m, WITH_GAPS);
  farsum_plan *plan = team_plan_for(&h, o), *refitting = team_plan_for(&h, o);
  CHECK_OK(refitting, farsum_set_refit(refitting, 1));
  outcome predicted, guessed = blank_outcome(h.own.p.sources);
  for (int time = 0; time < 6; time++) {
    for (int i = 0; i < m.p.sources; i++) m.p.source[i][i % 3] += 2e-4;
    for (int i = 0; i < h.own.p.sources; i++) h.own.p.source[i][h.s.source[i] % 3] += 2e-4;
    predicted = team_step(refitting, &h);
  }
  check_like_lone(&m, &predicted, o.tolerance);
  const outcome fresh = stepped(plan, &h.own);
  CHECK_AT_MOST(reported(refitting, FARSUM_REPORT_ITERATIONS), reported(plan, FARSUM_REPORT_ITERATIONS) / 2);

  CHECK_OK(plan, step(plan, &h.own, NULL, &guessed));
  watch_allocations(0);
  CHECK_OK(plan, step(plan, &h.own, NULL, &guessed));
  CHECK(stop_watching_allocations().attempts == 0);
  CHECK(!memcmp(guessed.force, fresh.force, h.own.p.sources * sizeof *fresh.force));
  CHECK_OK(plan, step(plan, &h.own, h.own.p.sources ? fresh.induced : NULL, &guessed));
  CHECK_AT_MOST(reported(plan, FARSUM_REPORT_ITERATIONS), 2);
  guessed = gathered_outcome(&h.s, guessed);
  check_like_lone(&m, &guessed, o.tolerance);
}

static void check_refusal(farsum_plan *plan, farsum_status status, farsum_status expected,
                          const char *cause) {
  CHECK_STATUS(plan, status, expected);
  CHECK_THAT(strstr(farsum_message(plan), cause), "%s", farsum_message(plan));
  check_blame(plan, ranks - 1);
}

static void one_ranks_bad_parameters_change_nothing_on_any(void) {
  static const char *const cause[] = {"radii: the value at index 1", "polarizabilities: the value at index 1",
                                      "the kind at index 1", "has two scales, 0 and 7"};
  const molecule m = new_molecule(3, FRAMES | DIRECT | SOLVENT);
  const molecule_share good = molecule_share_of(&m, SHUFFLED);
  farsum_plan *plan = team_plan_for(&good, (options){.tolerance = 1e-3});
  const double before = stepped(plan, &good.own).energy;
  for (int i = 0; i < COUNT(cause); i++) {
    describe("%s", cause[i]);
    const molecule bad = molecule_share_of(&m, SHUFFLED).own;
    if (is_last() && i == 0) bad.radius[1] = -0.1;
    if (is_last() && i == 1) bad.polarizability[1] = -1;
    if (is_last() && i == 2) bad.kind[1] = 6;
    if (is_last() && i == 3) {
      memcpy(bad.p.pair[1], bad.p.pair[0], sizeof *bad.p.pair);
      bad.p_scale[1] = bad.p_scale[0], bad.d_scale[0] = 0, bad.d_scale[1] = 7;
    }
    check_refusal(plan, set_molecule(plan, &bad), FARSUM_ERROR_VALUE, cause[i]);
    CHECK(stepped(plan, &good.own).energy == before);
  }
  if (ranks == 1) return;
  outcome found = blank_outcome(good.own.p.sources);
  check_refusal(plan, farsum_set_cavity(plan, is_last(), 0, 0), FARSUM_ERROR_OPTION,
                "cavity: 1, where rank 0 has 0");
  CHECK_OK(plan, farsum_set_prefactor(plan, 1 + is_last()));
  check_refusal(plan, step(plan, &good.own, NULL, &found), FARSUM_ERROR_OPTION,
                "prefactor: 2, where rank 0 has 1");
}

static void one_ranks_bad_frame_stops_all(void) {
  static const char *const cause[] = {"the z atom at index 1, 5, is no other atom", "the z atom at index 1",
                                      "index 1 coincide or are collinear", "frames: there are 0"};
  const molecule m = new_molecule(3, FRAMES);
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-3});
  for (int i = 0; i < COUNT(cause) - (ranks == 1); i++) {
    describe("%s", cause[i]);
    molecule_share h = molecule_share_of(&m, SHUFFLED);
    outcome found = blank_outcome(h.own.p.sources);
    if (is_last()) {
      int64_t *atom = h.own.frame_atom[1];
      h.own.kind[1] = FARSUM_FRAME_Z_THEN_X, atom[0] = i == 0 ? 5 : i == 1 ? h.s.index[1] : atom[1];
      if (i == 3) h.own.terms = 0;
    }
    CHECK_OK(plan, set_molecule_share(plan, &h));
    check_refusal(plan, step(plan, &h.own, NULL, &found), i == 3 ? FARSUM_ERROR_COUNT : FARSUM_ERROR_VALUE,
                  cause[i]);
    CHECK(isnan(found.energy) && isnan(found.force[0][0]));
  }
}

static void dipoles_without_a_minimum_stop_all_ranks(void) {
  const double x[2][3] = {{0, 0, 0}, {0.1, 0, 0}}, volume[2] = {1e-3, 1e-3}, undamped[2] = {0, 0},
               charge[2] = {1, -1};
  const int first = ranks > 1 && is_last(), atoms = (rank == 0) + is_last();
  double energy = NAN;
  farsum_plan *plan = new_team_plan((options){.tolerance = 1e-6});
  CHECK_OK(plan,
           farsum_set_polarization(plan, atoms, FARSUM_POLARIZATION_MUTUAL, &(farsum_input){.data = volume},
                                   NULL, &(farsum_input){.data = undamped}));
  CHECK_OK(plan, farsum_set_points(plan, atoms, &(farsum_input){.data = x + first}, 0, NULL));
  CHECK_STATUS(plan,
               farsum_run(plan, &(farsum_job){&(farsum_input){.data = charge + first}, .energies = &energy}),
               FARSUM_ERROR_CONVERGENCE);
  check_blame(plan, 0);
  CHECK(isnan(energy));
}

/* Two ranks try every allocation, and other numbers a sample. */
static void each_allocation_of_polarization_fails_in_turn(void) {
  const options o = {.tolerance = 1e-2};
  const molecule m = new_molecule(3, FRAMES | DIRECT | SOLVENT);
  const molecule_share h = molecule_share_of(&m, SHUFFLED);
  const int stride = ranks == 2 ? 1 : 2 * ranks + 3;
  double expected = NAN;
  for (int64_t doomed = 0, refused = 1; refused || doomed == stride; doomed += stride) {
    describe("allocation %lld", (long long)doomed);
    const int mark = ownership_mark();
    farsum_plan *plan = new_team_plan(o);
    outcome found = blank_outcome(h.own.p.sources);
    CHECK_OK(plan, farsum_set_verify(plan, 2));
    watch_allocations(is_last() ? doomed : 0);
    farsum_status status = set_molecule_share(plan, &h);
    const bool is_set = status == FARSUM_OK;
    if (is_set) status = step(plan, &h.own, NULL, &found);
    refused = (int64_t)largest_over_ranks((double)stop_watching_allocations().refused);
    if (refused) {
      check_refusal(plan, status, FARSUM_ERROR_OUT_OF_MEMORY, "memory");
      CHECK(isnan(found.energy) && isnan(found.force[0][0]));
      if (!is_set) CHECK_OK(plan, set_molecule_share(plan, &h));
      found = stepped(plan, &h.own);
    }
    if (!doomed) expected = found.energy;
    CHECK(found.energy == expected);
    release_since(mark);
  }
}

const test polarization_tests[] = {
    TEST(each_term_over_ranks_is_a_lone_plans, 0),
    TEST(induced_dipoles_over_ranks_in_a_slab, 0),
    TEST(born_radii_over_ranks_meet_the_tolerance, 0),
    TEST(a_guess_or_a_refit_saves_iterations_over_ranks, 0),
    TEST(one_ranks_bad_parameters_change_nothing_on_any, QUICK),
    TEST(one_ranks_bad_frame_stops_all, QUICK),
    TEST(dipoles_without_a_minimum_stop_all_ranks, QUICK),
    TEST(each_allocation_of_polarization_fails_in_turn, 0),
    {0},
};
