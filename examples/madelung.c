/* Madelung constants: the potential at a positive ion of a crystal, a layer and a chain, from one primitive
 * cell of each. */
#include <farsum.h>

#include <math.h>
#include <stdio.h>

typedef struct {
  const char *name;
  double cell[9];
  int periodic[3];
  int ions; /* +1 at the origin, and with two, -1 at `anion` */
  double anion[3];
  double unit, known; /* the length that the constant is quoted for, and its published value */
} lattice;

static farsum_status madelung_constant(farsum_plan *plan, const lattice *salt, double *constant) {
  const double positions[2][3] = {{0, 0, 0}, {salt->anion[0], salt->anion[1], salt->anion[2]}};
  const double charges[2] = {1, -1};
  double potential[2] = {0};
  farsum_status status = farsum_set_cell(plan, salt->cell, salt->periodic);
  if (status == FARSUM_OK)
    status = farsum_set_points(plan, salt->ions, &(farsum_input){.data = positions}, 0, NULL);
  if (status == FARSUM_OK)
    status =
        farsum_evaluate(plan, &(farsum_input){.data = charges}, &(farsum_output){.data = potential}, NULL);
  *constant = potential[0] * salt->unit;
  return status;
}

int main(void) {
  const lattice lattices[] = {
      {"NaCl", {0, 1, 1, 1, 0, 1, 1, 1, 0}, {1, 1, 1}, 2, {1, 0, 0}, 1, -1.747564594633182},
      {"CsCl", {2, 0, 0, 0, 2, 0, 0, 0, 2}, {1, 1, 1}, 2, {1, 1, 1}, sqrt(3), -1.762674773070988},
      {"square layer", {1, 1, 0, 1, -1, 0, 0, 0, 0}, {1, 1, 0}, 2, {1, 0, 0}, 1, -1.6155426267128},
      {"chain", {2, 0, 0, 0, 0, 0, 0, 0, 0}, {1, 0, 0}, 2, {1, 0, 0}, 1, -2 * log(2)},
      /* A net charge gets a uniform background that cancels it. */
      {"cubic jellium", {1, 0, 0, 0, 1, 0, 0, 0, 1}, {1, 1, 1}, 1, {0}, 1, -2.837297479480619}};

  farsum_plan *plan = NULL;
  farsum_status status = farsum_plan_create(&plan);
  if (status == FARSUM_OK) status = farsum_set_tolerance(plan, 1e-12);
  int wrong = 0;
  for (size_t i = 0; status == FARSUM_OK && i < sizeof lattices / sizeof *lattices; i++) {
    double constant;
    status = madelung_constant(plan, &lattices[i], &constant);
    if (status != FARSUM_OK) break;
    const double error = fabs(constant - lattices[i].known);
    printf("%-14s %.11f  (off by %.0e)\n", lattices[i].name, constant, error);
    wrong += !(error < 5e-12);
  }
  if (status != FARSUM_OK)
    fprintf(stderr, "farsum: %s\n", plan ? farsum_message(plan) : farsum_status_text(status));
  farsum_plan_destroy(plan);
  return status == FARSUM_OK && !wrong ? 0 : 1;
}
