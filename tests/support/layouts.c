#include "layouts.h"

#include "memory.h"

#include <string.h>

enum { SOURCES, TARGETS, CHARGES, POTENTIALS, GRADIENTS, ARRAYS, FILLER = 0x5a };
typedef enum { PACKED, IN_STRUCTS, SEPARATE_AXES, REVERSED, LAYOUTS } layout;

/* Values laid out in a block whose other bytes are FILLER. */
typedef struct {
  farsum_output view;
  char *block;
  int64_t bytes, count, offset[3], stride;
  int components;
} array;

static char *element(const array *a, char *block, int64_t i) {
  return block + a->offset[i % a->components] + i / a->components * a->stride;
}

static array lay_out(const double *values, int64_t count, int components, layout how, farsum_type type,
                     farsum_memory memory) {
  const int64_t size = type == FARSUM_FLOAT ? sizeof(float) : sizeof(double);
  const int64_t strides[LAYOUTS] = {components * size, 5 * size, size, -components * size};
  array a = {
      .bytes = (5 * count + 2) * size, .count = count, .stride = strides[how], .components = components};
  for (int k = 0; k < 3; k++)
    a.offset[k] =
        size * (1 + (how == SEPARATE_AXES ? (2 - k) * count : k) + (how == REVERSED ? 3 * count : 0));
  char *image = memset(scratch(a.bytes), FILLER, a.bytes);
  for (int64_t i = 0; i < count * components; i++)
    if (type == FARSUM_FLOAT)
      *(float *)element(&a, image, i) = (float)values[i];
    else
      *(double *)element(&a, image, i) = values[i];
  a.block = copy_to(memory, image, a.bytes);
  a.view = (farsum_output){.data = a.block + a.offset[0],
                           .type = type,
                           .memory = memory,
                           .stride = how == IN_STRUCTS || how == REVERSED ? a.stride : 0};
  if (how == SEPARATE_AXES && components == 3) {
    a.view.y = a.block + a.offset[1];
    a.view.z = a.block + a.offset[2];
  }
  return a;
}

static farsum_input as_input(const array *a) {
  const farsum_output *v = &a->view;
  return (farsum_input){
      .data = v->data, .type = v->type, .memory = v->memory, .stride = v->stride, .y = v->y, .z = v->z};
}

/* The values match to the rounding of their type, and no byte between them has changed. */
static void check_holds(const array *a, const double *before, const double *sum, double prefactor) {
  const bool single = a->view.type == FARSUM_FLOAT;
  char *image = copy_from(a->view.memory, a->block, a->bytes);
  int64_t wrong = 0, overwritten = 0;
  for (int64_t i = 0; i < a->count * a->components; i++) {
    char *at = element(a, image, i);
    const double kept = a->view.add ? before[i] : 0, added = prefactor * sum[i];
    const double error = fabs((single ? *(float *)at : *(double *)at) - (kept + added));
    wrong += !(error <= (single ? 2e-7 : 1e-15) * (fabs(kept) + fabs(added)));
    memset(at, FILLER, single ? sizeof(float) : sizeof(double));
  }
  for (int64_t i = 0; i < a->bytes; i++) overwritten += image[i] != FILLER;
  CHECK_THAT(!wrong && !overwritten, "%lld wrong values, %lld bytes overwritten", (long long)wrong,
             (long long)overwritten);
}

void check_random_layouts(generator *random, farsum_plan *plan, const problem *p, const result *plain) {
  const double *before = new_problem(CUBE, SIGNED, 3 * p->targets, 9).charge;
  const double *values[ARRAYS] = {*p->source, *p->target, p->charge, before, before};
  array a[ARRAYS];
  for (int i = 0; i < ARRAYS; i++) {
    const layout how = random_below(random, LAYOUTS);
    const farsum_type type = random_below(random, 2);
    a[i] = lay_out(values[i], i == SOURCES || i == CHARGES ? p->sources : p->targets,
                   i == CHARGES || i == POTENTIALS ? 1 : 3, how, type,
                   random_below(random, 2) * backend_memory());
    a[i].view.add = random_below(random, 2);
  }
  const double prefactor = random_below(random, 2) ? 1 : -332.06;
  const farsum_input sources = as_input(&a[SOURCES]), targets = as_input(&a[TARGETS]),
                     charges = as_input(&a[CHARGES]);
  const bool separate = has_separate_targets(p);
  CHECK_OK(plan, farsum_set_prefactor(plan, prefactor));
  CHECK_OK(plan, farsum_set_points(plan, p->sources, &sources, separate ? p->targets : 0,
                                   separate ? &targets : NULL));
  CHECK_OK(plan, farsum_evaluate(plan, &charges, &a[POTENTIALS].view, &a[GRADIENTS].view));
  check_holds(&a[POTENTIALS], before, plain->potential, prefactor);
  check_holds(&a[GRADIENTS], before, *plain->gradient, prefactor);
}
