/* A job's arrays have three axes: vectors, particles and components. They may come in any order. */
#include "support/memory.h"
#include "support/problem.h"

#include <string.h>

enum { VECTOR, PARTICLE, COMPONENT, AXES, ORDERS = 6, FILLER = 0x5a };

typedef struct {
  int order; /* of the axes */
  bool padded, backwards, add;
  farsum_type type;
  farsum_memory memory;
} layout;

typedef struct {
  farsum_output view;
  int64_t extent[AXES], stride[AXES], first, bytes;
  char *block;
} array;

static int64_t size_of(const array *a) {
  return a->extent[VECTOR] * a->extent[PARTICLE] * a->extent[COMPONENT];
}

/* The block's contents when it holds these packed values. */
static char *image_of(const array *a, const double *values) {
  char *image = memset(scratch(a->bytes), FILLER, a->bytes);
  for (int64_t i = 0; i < size_of(a); i++) {
    char *at = image + a->first;
    int64_t rest = i;
    for (int axis = COMPONENT; axis >= 0; rest /= a->extent[axis--])
      at += rest % a->extent[axis] * a->stride[axis];
    if (a->view.type == FARSUM_FLOAT)
      *(float *)at = (float)values[i];
    else
      *(double *)at = values[i];
  }
  return image;
}

static array lay_out(layout how, const double *values, int64_t vectors, int64_t count, int components) {
  static const int fastest_first[ORDERS][AXES] = {
      {COMPONENT, PARTICLE, VECTOR}, {VECTOR, COMPONENT, PARTICLE}, {PARTICLE, COMPONENT, VECTOR},
      {COMPONENT, VECTOR, PARTICLE}, {PARTICLE, VECTOR, COMPONENT}, {VECTOR, PARTICLE, COMPONENT}};
  array a = {.extent = {vectors, count, components},
             .bytes = how.type == FARSUM_FLOAT ? sizeof(float) : sizeof(double)};
  for (int i = 0; i < AXES; i++) {
    const int axis = fastest_first[how.order][i];
    a.stride[axis] = how.backwards ? -a.bytes : a.bytes;
    a.first += how.backwards * (a.extent[axis] - 1) * a.bytes;
    a.bytes *= a.extent[axis] + how.padded;
  }
  const bool is_default = fastest_first[how.order][AXES - 1] == VECTOR && !how.padded && !how.backwards;
  a.view = (farsum_output){.type = how.type,
                           .memory = how.memory,
                           .add = how.add,
                           .stride = a.stride[PARTICLE],
                           .component_stride = components > 1 ? a.stride[COMPONENT] : 0,
                           .vector_stride = is_default ? 0 : a.stride[VECTOR]};
  a.block = copy_to(how.memory, image_of(&a, values), a.bytes);
  a.view.data = a.block + a.first;
  return a;
}

static farsum_input as_input(array a) {
  const farsum_output *v = &a.view;
  return (farsum_input){.data = v->data,
                        .type = v->type,
                        .memory = v->memory,
                        .stride = v->stride,
                        .component_stride = v->component_stride,
                        .vector_stride = v->vector_stride};
}

/* The first rounds give every array the same order of axes, packed; the rest draw each array's layout. */
static layout draw_layout(generator *random, int round) {
  if (round < ORDERS) return (layout){.order = round, .memory = round % 2 * backend_memory()};
  const uint64_t bits = random_bits(random);
  return (layout){random_below(random, ORDERS),      bits & 1, bits & 2, bits & 4, bits >> 3 & 1,
                  (bits >> 4 & 1) * backend_memory()};
}

/* Outputs start as ones, and the prefactor is -2. So the expected bytes are exact. */
static void check_output(const array *a, const double *plain) {
  double *expected = scratch(size_of(a) * sizeof *expected);
  for (int64_t i = 0; i < size_of(a); i++) expected[i] = a->view.add ? 1 - 2 * plain[i] : -2 * plain[i];
  CHECK_THAT(!memcmp(copy_from(a->view.memory, a->block, a->bytes), image_of(a, expected), a->bytes),
             "the output with %d components differs", (int)a->extent[COMPONENT]);
}

static void check_layouts(generator *random, int round, farsum_plan *plan, const problem *p,
                          double *const plain[4]) {
  static const int components[] = {1, 3, 6, 9};
  const double *ones = new_problem(LINE, EQUAL, 9 * p->vectors * rows_of(p), 0).charge;
  const farsum_input sources = as_input(lay_out(draw_layout(random, round), *p->source, 1, p->sources, 3));
  job_arrays arrays;
  farsum_job job = job_for(p, &(result){0}, &arrays);
  arrays.charges = as_input(lay_out(draw_layout(random, round), p->charge, p->vectors, p->sources, 1));
  if (p->dipole)
    arrays.dipoles = as_input(lay_out(draw_layout(random, round), *p->dipole, p->vectors, p->sources, 3));
  array out[4];
  for (int i = 0; i < 4; i++)
    out[i] = lay_out(draw_layout(random, round), ones, p->vectors, rows_of(p), components[i]);
  job.potential = &out[0].view, job.gradient = &out[1].view;
  if (p->hessian) job.hessian = &out[2].view, job.hessian_matrix = &out[3].view;
  if (has_separate_targets(p)) {
    const farsum_input targets = as_input(lay_out(draw_layout(random, round), *p->target, 1, p->targets, 3));
    CHECK_OK(plan, farsum_set_points(plan, p->sources, &sources, p->targets, &targets));
  } else {
    CHECK_OK(plan, farsum_set_points(plan, p->sources, &sources, 0, NULL));
  }
  CHECK_OK(plan, farsum_run(plan, &job));
  for (int i = 0; i < (p->hessian ? 4 : 2); i++) check_output(&out[i], plain[i]);
}

static void check_every_layout_of(problem plain_problem, int features, int64_t vectors) {
  const problem p = with_vectors(with_features(plain_problem, features), vectors);
  round_to_float(3 * p.sources, *p.source);
  round_to_float(3 * p.targets, *p.target);
  round_to_float(vectors * p.sources, p.charge);
  if (p.dipole) round_to_float(3 * vectors * p.sources, *p.dipole);
  farsum_plan *plan = new_plan((options){.tolerance = 1e-2, .leaf_size = 16});
  const result r = blank_result_for(&p);
  double *const plain[] = {r.potential, *r.gradient, row_of(&r, HESSIAN, 0),
                           scratch(r.count * sizeof(double[9]))};
  job_arrays arrays;
  farsum_job job = job_for(&p, &r, &arrays);
  job.hessian_matrix = p.hessian ? &(farsum_output){.data = plain[3]} : NULL;
  CHECK_OK(plan, set_points(plan, &p));
  CHECK_OK(plan, farsum_run(plan, &job));
  CHECK_OK(plan, farsum_set_prefactor(plan, -2));
  generator random = {features};
  for (int round = 0; round < 2 * ORDERS; round++) {
    describe("%d sources, %d rows, features %d, round %d", (int)p.sources, (int)rows_of(&p), features, round);
    const int mark = ownership_mark();
    check_layouts(&random, round, plan, &p, plain);
    release_since(mark);
  }
}

static void check_every_layout(int features, int64_t vectors) {
  check_every_layout_of(new_problem(CUBE, SIGNED, 101, 1), features, vectors);
}

static void layouts_of_charge_vectors(void) { check_every_layout(0, 10); }

static void layouts_of_dipoles_and_hessians(void) { check_every_layout(WITH_DIPOLES | WITH_HESSIAN, 2); }

static void layouts_of_a_subset(void) { check_every_layout(WITH_SUBSET | WITH_HESSIAN, 3); }

/* Along an axis of length 1 the stride equals the next axis's, as in x[3][1]. */
static void layouts_of_one_or_two_particles(void) {
  for (int sizes = 0; sizes < 8; sizes++) {
    problem p = new_problem(CUBE, SIGNED, 1 + sizes % 2, 1);
    add_targets(&p, CUBE, 1 + sizes / 2 % 2, 2);
    check_every_layout_of(p, WITH_DIPOLES | WITH_HESSIAN, 1 + sizes / 4);
  }
}

const test job_layouts_tests[] = {
    TEST(layouts_of_charge_vectors, 0),
    TEST(layouts_of_dipoles_and_hessians, QUICK),
    TEST(layouts_of_a_subset, 0),
    TEST(layouts_of_one_or_two_particles, 0),
    {0},
};
