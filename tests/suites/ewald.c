/* The reference in periodic cells and with exclusions. It must be ten times finer than the finest tolerance.
 */
#include "support/cells.h"
#include "support/judge.h"
#include "support/molecules.h"

#include <pthread.h>
#include <string.h>

static const char *const directions[] = {"xyz", "xz", "y"};

static void check_agreement(const truth *t, const result *r) {
  const errors e = measure(t, r, FARSUM_MIN_TOLERANCE);
  CHECK_AT_MOST(e.potential + e.gradient + e.hessian, FARSUM_MIN_TOLERANCE / 10);
}

static void check_splitting(const problem *p, const truth *t, fs_splitting splitting) {
  qualify("cutoff %g, mesh %d", splitting.cutoff, splitting.mesh);
  const truth other = truth_by(p, splitting, 2);
  const result r = result_of_truth(p, &other);
  check_agreement(t, &r);
}

static void ewald_gives_madelung_constants(void) {
  for (crystal kind = 0; kind < CRYSTALS; kind++)
    for (int repeats = 1; repeats <= 3; repeats++) {
      describe("%s, %d cells a side", crystal_name(kind), repeats);
      const problem p = new_crystal(kind, repeats);
      const result r = exact_result(&p);
      CHECK_AT_MOST(madelung_error(kind, &p, &r), 1e-14);
      CHECK_AT_MOST(sqrt(fs_dot(r.gradient[0], r.gradient[0])), 1e-14);
    }
}

static void ewald_does_not_depend_on_its_splitting(void) {
  for (cell_shape shape = 0; shape < CELL_SHAPES; shape++)
    for (int d = 0; d < COUNT(directions); d++) {
      describe("%s cell, periodic in %s", cell_name(shape), directions[d]);
      const int features = WITH_DIPOLES | WITH_HESSIAN | (shape == UNREDUCED ? 0 : OWN_LENGTHS);
      const problem open =
          with_exclusions(with_features(new_problem(DUPLICATES, SIGNED, 11, shape), features), 1);
      const problem p = in_cell(open, shape, directions[d]);
      p.charge[0] += 3;
      const truth t = find_truth(&p);
      const double size = shape == NEEDLE || shape == PANCAKE ? 5 : shape == UNREDUCED && d == 2 ? 3 : 1;
      check_splitting(&p, &t, (fs_splitting){.cutoff = size * (3 + 2 * d)});
      check_splitting(&p, &t, (fs_splitting){.cutoff = size * (1.7 + 2 * d), .mesh = true});
    }
}

/* A net force on equal masses is the small rest of large terms, and a cluster's add up on a few mesh points.
 */
static void ewald_mesh_matches_the_plain_sum_for_many_masses(void) {
  for (int clustered = 0; clustered < 2; clustered++) {
    describe("clustered %d", clustered);
    problem p = with_features(new_problem(CUBE, EQUAL, 20000, 1), WITH_HESSIAN);
    if (clustered) move_points(p.sources, p.source, 1e-9, 0.3);
    add_targets(&p, CUBE, 8, 2);
    p = in_cell(p, TRICLINIC, "xyz");
    const truth t = truth_by(&p, (fs_splitting){.cutoff = 1.5}, 2);
    check_splitting(&p, &t, (fs_splitting){.cutoff = 0.7, .mesh = true});
  }
}

static void ewald_does_not_depend_on_how_the_lattice_is_given(void) {
  problem p =
      with_features(with_exclusions(new_problem(CUBE, SIGNED, 30, 1), 1), WITH_DIPOLES | WITH_HESSIAN);
  round_to_float(3 * p.sources, *p.source); /* so that unwrapping is exact */
  p = in_cell(p, CUBIC, "xyz");
  const truth t = find_truth(&p);
  p.cell = (double[3][3]){{7, 1, 0}, {1, 0, 0}, {-40, 13, 1}};
  unwrap(&p, 1000, 2);
  const result r = exact_result(&p);
  check_agreement(&t, &r);
}

/* Central differences of all outputs along an axis, as either the targets or the sources move. */
static result slope_along(const problem *p, int axis, bool of_sources) {
  const double step = 0x1p-18;
  double(*moving)[3] = of_sources ? p->source : p->target;
  result sides[2];
  for (int side = 0; side < 3; side++) {
    for (int64_t i = 0; i < (of_sources ? p->sources : p->targets); i++)
      moving[i][axis] += side == 1 ? -2 * step : step;
    if (side < 2) sides[side] = exact_result(p);
  }
  for (int output = 0; output < OUTPUTS; output++)
    for (int64_t i = 0; i < p->targets * components_of(output); i++) {
      double *ahead = row_of(&sides[0], output, 0) + i;
      *ahead = (*ahead - row_of(&sides[1], output, 0)[i]) / (2 * step);
    }
  return sides[0];
}

static problem few_charges(const char *periodic) {
  problem p = with_features(new_problem(CUBE, SIGNED, 4, 1), WITH_HESSIAN | WITH_SPLINE);
  add_targets(&p, PLUMMER, 12, 2);
  p.length = 0.1;
  p = in_cell(p, TRICLINIC, periodic);
  p.charge[0] += 1;
  return p;
}

static void ewald_derivatives_match_finite_differences(void) {
  static const int entry[3][3] = {{0, 3, 4}, {3, 1, 5}, {4, 5, 2}};
  for (int d = 0; d < COUNT(directions); d++) {
    describe("periodic in %s", directions[d]);
    const problem p = with_features(few_charges(directions[d]), WITH_DIPOLES | WITH_HESSIAN);
    const truth t = find_truth(&p);
    const result r = result_of_truth(&p, &t);
    for (int axis = 0; axis < 3; axis++) {
      const result slope = slope_along(&p, axis, false);
      for (int64_t i = 0; i < p.targets; i++) {
        r.gradient[i][axis] = slope.potential[i];
        for (int k = 0; k < 3; k++) r.hessian[i][entry[axis][k]] = slope.gradient[i][k];
      }
    }
    CHECK_AT_MOST(worst_error(&t, &r), 1e-7);
  }
}

static void ewald_dipoles_are_displaced_charges(void) {
  for (int i = 0; i < 3 * COUNT(directions); i++) {
    describe("periodic in %s, along axis %d", directions[i / 3], i % 3);
    const problem charges = few_charges(directions[i / 3]);
    problem dipoles = charges;
    dipoles.charge = NULL;
    dipoles.dipole = blank_problem(charges.sources).source;
    for (int64_t j = 0; j < charges.sources; j++) dipoles.dipole[j][i % 3] = charges.charge[j];
    const truth t = find_truth(&dipoles);
    const result slope = slope_along(&charges, i % 3, true);
    CHECK_AT_MOST(worst_error(&t, &slope), 1e-7);
  }
}

/* Charges of 1 and -1 are far off a double layer, or a pair of lines. */
static void ewald_far_from_a_slab_or_wire(void) {
  for (int decades = 1; decades < 13; decades += 2) {
    const double height = pow(10, decades);
    describe("height %g", height);
    problem p = blank_problem(2);
    p.charge = (double[]){1, -1};
    p.source[0][2] = 0.25, p.source[1][0] = 0.375;
    p.targets = 1, p.target = (double[1][3]){{0.1, 0, height}};
    problem slab = p, wire = p;
    slab.cell = wire.cell = (double[3][3]){{1, 0, 0}, {0, 1, 0}};
    slab.periodic[0] = slab.periodic[1] = wire.periodic[0] = 1;
    const result over_slab = exact_result(&slab), over_wire = exact_result(&wire);
    CHECK_AT_MOST(fabs(over_slab.potential[0] - PI / 2) + fabs(over_slab.gradient[0][2]), 1e-15);
    CHECK_AT_MOST(fabs(over_wire.potential[0] + 2 * log1p(-0.25 / height)), 1e-16);
    CHECK_AT_MOST(fabs(over_wire.gradient[0][2] * height + 0.5 / (height - 0.25)), 1e-15);
  }
}

/* In the plane z = 0, or along x if `width` is 0. */
static problem lone_ion(double length, double width) {
  problem p = blank_problem(1);
  p.charge = memcpy(scratch(sizeof(double)), &(double){1}, sizeof(double));
  p.cell = blank_problem(3).source;
  p.cell[0][0] = length, p.cell[1][1] = width;
  p.periodic[0] = 1, p.periodic[1] = width != 0;
  return p;
}

static double potential_at(problem p, double x, double y, double z) {
  p.targets = 1, p.target = (double[1][3]){{x, y, z}};
  return exact_result(&p).potential[0];
}

/* The ion's own potentials are 4 zeta(1/2) beta(1/2) and 2 (gamma - ln 2), over the period. Those beside it
 * are the sums of the Fourier series along the lattice, which for a wire is Lekner's. */
static void ewald_gives_a_charged_slab_or_wire_its_zero(void) {
  const problem square = lone_ion(2, 2), slab = lone_ion(2, 3), wire = lone_ion(2, 0);
  CHECK_AT_MOST(fabs(2 * exact_result(&square).potential[0] + 3.900264920001955883), 4e-15);
  CHECK_AT_MOST(fabs(2 * exact_result(&wire).potential[0] + 0.231863031316824898), 1e-15);
  CHECK_AT_MOST(fabs(potential_at(slab, 0.25, 0.75, 1) + 1.037323514049850357), 1e-15);
  CHECK_AT_MOST(fabs(potential_at(wire, 0.25, 0.75, 1) - 0.487126121992638321), 1e-15);
  CHECK_AT_MOST(fabs(potential_at(slab, 0.25, 0, -300) / (-100 * PI) - 1), 1e-15);
  CHECK_AT_MOST(fabs(potential_at(wire, 0.25, 0, -300) / -log(150) - 1), 1e-15);
}

/* The partners are 2^-40 apart across the boundary. Together they are the ion of a crystal, whose field has
 * no gradient there. */
static void ewald_skips_an_excluded_pair_however_close(void) {
  const problem salt = new_crystal(CAESIUM_CHLORIDE, 1);
  problem p = blank_problem(3);
  p.cell = salt.cell;
  memcpy(p.periodic, salt.periodic, sizeof p.periodic);
  p.source = p.target = (double[3][3]){{0, 0, 0}, {1, 1, 1}, {2 - 0x1p-40, 0, 0}};
  p.charge = (double[]){3, -1, -2};
  allow_pairs(&p, 1);
  add_pair(&p, 2, 0, 0);
  const truth t = find_truth(&p);
  const result r = result_of_truth(&p, &t);
  CHECK_AT_MOST(madelung_error(CAESIUM_CHLORIDE, &salt, &r), 1e-14);
  CHECK_AT_MOST(fabs(r.gradient[2][0]), 1e-11);
  CHECK(t.exact[0].largest[POTENTIAL] == 1.5); /* its own image */
  p.pair_scale[0] = 0.5;
  const fs_exact *scaled = find_truth(&p).exact;
  CHECK_AT_MOST(fabs(scaled->gradient[0] * 0x1p-80 - 1) + fabs(scaled->largest[GRADIENT] * 0x1p-80 - 1),
                1e-15);
}

/* Rounding the fractions of the rows would take the image at (0.9, 0.4), and not the one at (-0.1, 0.4). */
static void ewald_measures_terms_on_nearest_images(void) {
  problem p = blank_problem(2);
  p.cell = (double[3][3]){{1, 0, 0}, {1.4, 1, 0}, {0, 0, 5}};
  p.periodic[0] = p.periodic[1] = p.periodic[2] = 1;
  p.source = (double[2][3]){{0.9, 0.4, 0}, {0.45, 0.45, 2}};
  p.charge = (double[]){2, -1};
  p.targets = 1, p.target = blank_problem(1).source;
  const fs_exact *e = find_truth(&p).exact;
  CHECK_AT_MOST(fabs(e->largest[POTENTIAL] - 2 / sqrt(0.17)), 1e-14);
  CHECK_AT_MOST(fabs(e->summed[GRADIENT] - 2 / 0.17 - 1 / (0.05 * 0.05 + 0.55 * 0.55 + 4)), 1e-14);
}

/* For each target, scaling its pairs is scaling its partners. */
static void open_exclusions_match_the_direct_sum(void) {
  static const int features[] = {0, WITH_DIPOLES | WITH_HESSIAN | OWN_LENGTHS, WITH_PLUMMER};
  for (int f = 0; f < COUNT(features); f++) {
    problem p = with_features(new_problem(DUPLICATES, SIGNED, 2501, 1), features[f]);
    p.n_active = 1, p.active = (int64_t[]){2409};
    allow_pairs(&p, p.sources);
    for (int64_t j = 0; j < p.sources; j += 4) add_pair(&p, j, *p.active, 0.25 * (double)(j % 3));
    describe("features %d", features[f]);
    const truth t = find_truth(&p);
    for (int64_t k = 0; k < p.pairs; k++) {
      p.charge[p.pair[k][0]] *= p.pair_scale[k];
      if (p.dipole) scale_values(3, p.dipole[p.pair[k][0]], p.pair_scale[k]);
    }
    p.pairs = 0;
    const truth direct = find_truth(&p);
    const result r = result_of_truth(&p, &direct);
    check_agreement(&t, &r);
    for (int output = 0; output < outputs_of(&r); output++)
      CHECK_AT_MOST(fabs(t.exact->summed[output] / direct.exact->summed[output] - 1) +
                        fabs(t.exact->largest[output] / direct.exact->largest[output] - 1),
                    1e-13);
  }
}

static double *column_of(double (*rows)[3], int k, int64_t first, int64_t count) {
  double *values = scratch(count * sizeof *values);
  for (int64_t j = 0; j < count; j++) values[j] = rows[first + j][k];
  return values;
}

/* What the part of `count` sources from `first` calls a source: the others follow its own. */
static int64_t name_in_part(const problem *p, int64_t first, int64_t index) {
  return (index - first + p->sources) % p->sources;
}

static void list_partners_in_part(const problem *p, int64_t first, fs_reference_sources *part) {
  int64_t *offset = scratch((p->sources + 1) * sizeof *offset), listed = 0;
  int32_t *partner = scratch(2 * p->pairs * sizeof *partner);
  double *scale = scratch(2 * p->pairs * sizeof *scale);
  for (int64_t self = 0; self < p->sources; offset[++self] = listed)
    for (int64_t k = 0; k < 2 * p->pairs; k++) {
      const int64_t *pair = p->pair[k / 2], other = name_in_part(p, first, pair[1 - k % 2]);
      if (name_in_part(p, first, pair[k % 2]) != self || other >= part->count) continue;
      partner[listed] = (int32_t)other;
      scale[listed++] = p->pair_scale[k / 2];
    }
  part->partner_offset = offset, part->partner = partner, part->partner_scale = scale;
}

static fs_reference_sources part_of(const problem *p, int64_t first, int64_t count) {
  fs_reference_sources part = {.count = count,
                               .charge = p->charge + first,
                               .length = p->source_length + first,
                               .kernel = p->kernel,
                               .cell = (const double *)p->cell};
  memcpy(part.periodic, p->periodic, sizeof part.periodic);
  for (int k = 0; k < 3; k++) {
    part.position[k] = column_of(p->source, k, first, count);
    part.dipole[k] = column_of(p->dipole, k, first, count);
  }
  if (p->pairs) list_partners_in_part(p, first, &part);
  return part;
}

static void add_part(const fs_reference_sources *part, fs_splitting splitting, fs_exact target,
                     fs_exact *sum) {
  fs_error error = {0};
  fs_arena arena = fs_host_arena(&error);
  fs_buffer room = {0};
  CHECK_OK(NULL, fs_reference_solve_split(part, splitting, true, 1, &target, &arena, &room, 1));
  fs_arena_clear(&arena);
  sum->potential += target.potential;
  for (int k = 0; k < 6; k++) sum->hessian[k] += target.hessian[k];
  for (int k = 0; k < 3; k++) {
    sum->gradient[k] += target.gradient[k];
    sum->largest[k] = fmax(sum->largest[k], target.largest[k]);
    sum->summed[k] += target.summed[k];
  }
}

/* The parts have one source, none, a few and the rest, and no two split their sums alike. */
static void check_parts_add_up(const problem *p, const double *anchor) {
  const truth whole = find_truth(p);
  const int64_t edges[] = {0, 1, 1, 5, p->sources}, rows = whole.samples + whole.watched;
  const fs_splitting splittings[] = {{9, false}, {0, false}, {5, true}, {0, false}};
  truth added = whole;
  added.exact = scratch(rows * sizeof *added.exact);
  for (int n = 0; n < COUNT(splittings); n++) {
    fs_reference_sources part = part_of(p, edges[n], edges[n + 1] - edges[n]);
    const fs_reference_sources all = part_of(p, 0, p->sources);
    part.anchor = anchor, part.anchored_charge = n ? 0 : fs_reference_net_charge(&all).high;
    for (int64_t i = 0; i < rows; i++) {
      fs_exact target = whole.exact[i];
      if (target.self >= 0) target.self = name_in_part(p, edges[n], target.self);
      if (target.self >= part.count && !p->pairs) target.self = -1;
      add_part(&part, splittings[n], target, &added.exact[i]);
    }
  }
  const result r = result_of_truth(p, &added);
  check_agreement(&whole, &r);
  for (int64_t i = 0; i < rows; i++)
    for (int output = 0; output < OUTPUTS; output++)
      CHECK_AT_MOST(fabs(added.exact[i].summed[output] / whole.exact[i].summed[output] - 1) +
                        fabs(added.exact[i].largest[output] / whole.exact[i].largest[output] - 1),
                    1e-13);
}

static void parts_add_up_to_the_whole(void) {
  static const char *const spaces[] = {"", "xyz", "xz", "y"};
  for (int i = 0; i < 2 * COUNT(spaces); i++) {
    describe("periodic in '%s', exclusions %d", spaces[i / 2], i % 2);
    problem p =
        with_features(new_problem(DUPLICATES, SIGNED, 11, i), WITH_DIPOLES | WITH_HESSIAN | OWN_LENGTHS);
    p = in_cell(i % 2 ? with_exclusions(p, 1) : p, TRICLINIC, spaces[i / 2]);
    p.charge[0] += 3;
    check_parts_add_up(&p, NULL);
    check_parts_add_up(&p, p.source[7]);
  }
}

/* There the field of a charged part is far larger than the whole's. */
static void anchored_parts_add_up_far_from_a_slab_or_wire(void) {
  for (int d = 1; d < COUNT(directions); d++) {
    describe("periodic in %s", directions[d]);
    problem p = new_problem(CUBE, SIGNED, 11, 1);
    add_targets(&p, CUBE, 6, 2);
    p = in_cell(with_features(p, WITH_DIPOLES | WITH_HESSIAN | OWN_LENGTHS), CUBIC, directions[d]);
    for (int64_t i = 0; i < p.targets; i++) p.target[i][d == 1 ? 1 : 2] += pow(-3, (double)i);
    check_parts_add_up(&p, p.source[7]);
  }
}

typedef struct {
  const double *values;
  fs_splitting splitting;
  int threads;
  farsum_status status;
  fs_exact exact[5];
} errand;

static void *run_errand(void *argument) {
  enum { SOURCES = 1100 };
  errand *e = argument;
  const double *x = e->values + SOURCES, *y = x + SOURCES, *z = y + SOURCES;
  const fs_reference_sources sources = {SOURCES,
                                        {x, y, z},
                                        e->values,
                                        {z, x, y},
                                        .cell = (double[9]){1, 0, 0, 0.3, 1, 0, 0, 0, 1},
                                        .periodic = {1, 1, 1}};
  for (int i = 0; i < COUNT(e->exact); i++) e->exact[i] = (fs_exact){{0.1 * i}, .self = -1};
  fs_error error = {0};
  fs_arena arena = fs_host_arena(&error);
  fs_buffer room = {0};
  e->status = fs_reference_solve_split(&sources, e->splitting, true, COUNT(e->exact), e->exact, &arena, &room,
                                       e->threads);
  fs_arena_clear(&arena);
  return NULL;
}

static void ewald_repeats_for_callers_side_by_side(void) {
  enum { CALLERS = 4 };
  const double *values = new_problem(CUBE, SIGNED, 4400, 1).charge;
  for (int mesh = 0; mesh < 2; mesh++) {
    errand errands[CALLERS];
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
      errands[i] = (errand){values, {1.2, mesh}, .threads = 1 + i};
      if (pthread_create(&callers[i], NULL, run_errand, &errands[i])) abandon("no thread");
    }
    for (int i = 0; i < CALLERS; i++) {
      pthread_join(callers[i], NULL);
      CHECK_OK(NULL, errands[i].status);
      CHECK(errands[i].exact[0].potential != 0 &&
            !memcmp((const void *)errands[i].exact, (const void *)errands[0].exact, sizeof errands[0].exact));
    }
  }
}

const test ewald_tests[] = {
    TEST(ewald_gives_madelung_constants, 0),
    TEST(ewald_does_not_depend_on_its_splitting, 0),
    TEST(ewald_mesh_matches_the_plain_sum_for_many_masses, 0),
    TEST(ewald_does_not_depend_on_how_the_lattice_is_given, 0),
    TEST(ewald_derivatives_match_finite_differences, 0),
    TEST(ewald_dipoles_are_displaced_charges, 0),
    TEST(ewald_far_from_a_slab_or_wire, 0),
    TEST(ewald_gives_a_charged_slab_or_wire_its_zero, 0),
    TEST(ewald_skips_an_excluded_pair_however_close, 0),
    TEST(ewald_measures_terms_on_nearest_images, 0),
    TEST(open_exclusions_match_the_direct_sum, 0),
    TEST(parts_add_up_to_the_whole, 0),
    TEST(anchored_parts_add_up_far_from_a_slab_or_wire, 0),
    TEST(ewald_repeats_for_callers_side_by_side, 0),
    {0},
};
