/* Single passes, called through the back end's table. */
#include "math/harmonics.h"
#include "sum/columns.h"
#include "support/judge.h"
#include "support/memory.h"

#include <string.h>

enum { ORDER = 11, TERMS = (ORDER + 1) * (ORDER + 1) };

/* A back end with a tree and charges in it. */
typedef struct {
  const fs_backend *backend;
  fs_context context;
  fs_workspace *state;
  fs_engine engine;
} rig;

static void require(const rig *r, farsum_status status) {
  if (status != FARSUM_OK) abandon(r->context.error.message);
}

static void dismantle(void *thing) {
  rig *r = thing;
  if (r->backend->leave) r->backend->leave(r->state);
  fs_arena_clear(&r->context.host);
  r->backend->destroy(r->state);
}

static fs_view packed_view(void *data, int64_t count, int components) {
  fs_view view = {.stride = components * (int64_t)sizeof(double), .count = count, .components = components};
  for (int k = 0; k < components; k++) view.component[k] = (char *)data + k * sizeof(double);
  return view;
}

static rig *new_rig(const problem *p, int kernel_downgrade) {
  rig *r = scratch(sizeof *r);
  r->backend = on_gpu() ? fs_cuda_backend() : fs_cpu_backend();
  r->context = (fs_context){.host = fs_host_arena(&r->context.error),
                            .on_host = fs_cpu_loops(),
                            .threads = 2,
                            .device = -1,
                            .kernel_downgrade = kernel_downgrade};
  require(r, r->backend->create(&r->context, &r->state));
  if (r->backend->enter) require(r, r->backend->enter(r->state));
  own(r, dismantle);

  const fs_points points = {packed_view(p->source, p->sources, 3), packed_view(p->target, p->targets, 3),
                            has_separate_targets(p)};
  fs_tree_spec spec = {.fit = {.state = FS_TO_FIT, .count = (double)p->sources, .occupancy = 16},
                       .leaf_size = 45,
                       .expansion_cost = 8};
  require(r, r->backend->build(r->state, &points, &spec));
  CHECK(spec.fit.state == FS_FITS);

  const fs_view charges = packed_view(p->charge, p->sources, 1), absent = {0};
  r->engine = (fs_engine){.context = &r->context, .backend = r->backend, .work = r->state};
  require(r, fs_begin_columns(&r->engine, (fs_form){.vectors = 1}, NULL));
  require(r, fs_load_strengths(&r->engine, &charges, 1, &absent, 1));
  return r;
}

#define FETCH(array, count) ((array) = copy_from(backend_memory(), array, (count) * sizeof *(array)))

/* The tree and the charges are copied to the host; multipoles and results are left where they are. */
static fs_arrays fetch_arrays(const rig *r) {
  require(r, r->backend->wait(r->state));
  fs_arrays a = r->state->arrays;
  const int cells = 8 * a.tree.groups;
  FETCH(a.tree.group, a.tree.groups);
  FETCH(a.tree.cell, cells);
  FETCH(a.tree.child, cells);
  FETCH(a.tree.p2p.offset, cells + 1);
  FETCH(a.tree.p2p.source, a.tree.p2p.offset[cells]);
  FETCH(a.charge, a.tree.sources);
  for (int k = 0; k < 3; k++) {
    FETCH(a.tree.source[k], a.tree.sources);
    FETCH(a.tree.target[k], a.tree.targets);
  }
  return a;
}

/* The problem, in the tree's order and units, that one leaf's P2P list poses. */
static problem near_field(const fs_arrays *a, int32_t leaf) {
  const fs_tree *tree = &a->tree;
  problem near = blank_problem(tree->sources);
  near.sources = 0;
  for (int64_t entry = tree->p2p.offset[leaf]; entry < tree->p2p.offset[leaf + 1]; entry++) {
    const fs_cell cell = tree->cell[tree->p2p.source[entry]];
    for (int32_t j = cell.first_source; j < cell.first_source + cell.sources; j++, near.sources++) {
      near.charge[near.sources] = a->charge[j];
      for (int k = 0; k < 3; k++) near.source[near.sources][k] = tree->source[k][j];
    }
  }
  add_targets(&near, CUBE, tree->cell[leaf].targets, 0);
  for (int64_t i = 0; i < near.targets; i++)
    for (int k = 0; k < 3; k++) near.target[i][k] = tree->target[k][tree->cell[leaf].first_target + i];
  return near;
}

static double near_field_error(const fs_arrays *a, int32_t leaf) {
  const int mark = ownership_mark();
  const problem near = near_field(a, leaf);
  const truth t = find_truth(&near);
  const result r = blank_result(near.targets);
  for (int64_t i = 0; i < near.targets; i++) {
    const fs_result_double at =
        fs_result_at(a->results, a->single_results, a->tree.cell[leaf].first_target + i);
    r.potential[i] = at.potential;
    memcpy(r.gradient[i], at.gradient, sizeof at.gradient);
  }
  const double error = worst_error(&t, &r);
  release_since(mark);
  return error;
}

static void check_p2p(const problem *p, int variant, bool single) {
  describe("variant %d, single %d, separate targets %d", variant, single, has_separate_targets(p));
  const rig *r = new_rig(p, variant);
  require(r, fs_reserve_results(&r->engine, single, 1));
  require(r, r->backend->near(r->state, 1, INFINITY));
  fs_arrays a = fetch_arrays(r);
  CHECK(a.single_results == single);
  const size_t each = single ? sizeof(fs_result_float) : sizeof(fs_result_double);
  a.results = copy_from(backend_memory(), a.results, a.tree.targets * each);
  int64_t checked = 0;
  for (int32_t cell = 0; cell < 8 * a.tree.groups; cell++) {
    if (!fs_is_leaf(&a.tree, cell) || !a.tree.cell[cell].targets) continue;
    if (!CHECK_AT_MOST(near_field_error(&a, cell), single ? 2e-5 : 2e-14)) return;
    checked += a.tree.cell[cell].targets;
  }
  CHECK(checked == p->targets);
}

static void p2p_sums_its_lists(void) {
  const problem p = new_problem(PLUMMER, SIGNED, 700, 1);
  problem separate = p;
  add_targets(&separate, SPHERE, 400, 2);
  for (int i = 0; i < 2 * kernel_variants(); i++) {
    const int mark = ownership_mark();
    check_p2p(&p, i / 2, i % 2);
    check_p2p(&separate, i / 2, i % 2);
    release_since(mark);
  }
}

/* Schmidt's solid harmonic from angles and Legendre functions (Abramowitz and Stegun 8.5.3). */
static double solid_harmonic(int n, int signed_m, const double u[3]) {
  const int m = signed_m < 0 ? -signed_m : signed_m;
  const double across = hypot(u[0], u[1]), radius = hypot(across, u[2]), angle = m * atan2(u[1], u[0]);
  double below = 0, legendre = 1;
  for (int k = 1; k <= m; k++) legendre *= (2 * k - 1) * across / radius;
  for (int k = m; k < n; k++) {
    const double above = ((2 * k + 1) * u[2] / radius * legendre - (k + m) * below) / (k - m + 1);
    below = legendre;
    legendre = above;
  }
  const double norm = sqrt((m ? 2 : 1) * tgamma(n - m + 1) / tgamma(n + m + 1));
  return norm * pow(radius, n) * legendre * (signed_m < 0 ? sin(angle) : cos(angle));
}

/* The CPU keeps nothing for an empty cell. */
static int64_t multipole_row(const fs_tree *tree, int32_t cell) {
  int64_t row = 0;
  for (int32_t before = 0; before < cell; before++)
    row += on_gpu() || tree->cell[before].sources || tree->cell[before].targets;
  return row;
}

/* Relative to the largest that the term could be with these charges. */
static double multipole_error(const fs_arrays *a, int32_t cell, int term) {
  const fs_cell range = a->tree.cell[cell];
  const int n = fs_term_degree(term);
  double expected = 0, bound = 0;
  for (int32_t j = range.first_source; j < range.first_source + range.sources; j++) {
    double u[3];
    for (int k = 0; k < 3; k++)
      u[k] = (a->tree.source[k][j] - fs_cell_centre(&a->tree, cell, k)) / fs_cell_side(&a->tree, cell);
    expected += a->charge[j] * solid_harmonic(n, term - fs_term(n, 0), u);
    bound += fabs(a->charge[j]) * pow(0.75, 0.5 * n);
  }
  const int64_t at = multipole_row(&a->tree, cell) * fs_padded_terms(ORDER) + term;
  const double got =
      a->single_multipoles ? ((const float *)a->multipoles)[at] : ((const double *)a->multipoles)[at];
  return fabs(got - expected) / bound;
}

/* Cells above level 2 are too close to everything for their multipoles to be of use. */
static void check_multipoles(const rig *r, bool leaves) {
  fs_arrays a = fetch_arrays(r);
  const size_t each = fs_padded_terms(ORDER) * (a.single_multipoles ? sizeof(float) : sizeof(double));
  a.multipoles = copy_from(backend_memory(), a.multipoles, each * multipole_row(&a.tree, 8 * a.tree.groups));
  int checked = 0;
  for (int32_t cell = 0; cell < 8 * a.tree.groups; cell++) {
    if (fs_is_leaf(&a.tree, cell) != leaves || !a.tree.cell[cell].sources || a.tree.group[cell / 8].level < 2)
      continue;
    for (int term = 0; term < TERMS; term++)
      if (!CHECK_AT_MOST(multipole_error(&a, cell, term), a.single_multipoles ? 2e-6 : 1e-14)) return;
    checked++;
  }
  CHECK(checked > 3);
}

static void p2m_and_m2m_give_the_moments(void) {
  const problem p = new_problem(PLUMMER, SIGNED, 400, 3);
  for (int i = 0; i < 2 * kernel_variants(); i++) {
    const int mark = ownership_mark(), variant = i / 2, single = i % 2;
    const rig *r = new_rig(&p, variant);
    const fs_ladder *ladder;

    require(r, r->backend->prepare(r->state, (fs_accuracy){ORDER, single ? FS_SINGLE : FS_DOUBLE, false},
                                   &ladder));
    describe("P2M, variant %d, single %d", variant, single);
    require(r, r->backend->upward(r->state, true));
    check_multipoles(r, true);
    describe("M2M, variant %d, single %d", variant, single);

    check_multipoles(r, false);
    release_since(mark);
  }
}

const test passes_tests[] = {
    TEST(p2p_sums_its_lists, QUICK),
    TEST(p2m_and_m2m_give_the_moments, QUICK),
    {0},
};
