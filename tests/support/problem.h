/* A problem, a plan for it and its result, in packed host arrays that the running test owns. */
#ifndef TESTS_PROBLEM_H
#define TESTS_PROBLEM_H

#include "harness.h"
#include "shapes.h"

typedef struct {
  int64_t sources, targets;
  double (*source)[3], (*target)[3]; /* the same array unless the targets are separate */
  double *charge;
} problem;

typedef struct {
  int64_t count;
  double *potential, (*gradient)[3];
} result;

/* Zero is every field's default. */
typedef struct {
  double tolerance; /* 0: a fixed order */
  int order;
  farsum_type precision;
  farsum_method method;
  int leaf_size, threads, kernel_downgrade;
  bool host_tree;
} options;

/* How many values of kernel_downgrade differ on the back end under test. */
static inline int kernel_variants(void) { return on_gpu() ? 2 : 3; }

static inline bool has_separate_targets(const problem *p) { return p->target != p->source; }

problem blank_problem(int64_t sources);
problem new_problem(geometry shape, charge_law law, int64_t sources, uint64_t seed);
void add_targets(problem *p, geometry shape, int64_t targets, uint64_t seed);
problem with_new_charges(const problem *p, charge_law law, uint64_t seed);

/* A small problem of clustered charges with both signs, and options that make its tree deep. */
problem small_problem(void);
options small_options(void);

/* Full of NaN, so that a value left unwritten fails every check. */
result blank_result(int64_t count);
bool is_blank(const result *r);
bool same_bits(const result *a, const result *b);

/* These check nothing and own nothing, so any thread may call them. */
farsum_status configure(farsum_plan *plan, options o);
farsum_status set_points(farsum_plan *plan, const problem *p);
farsum_status evaluate(farsum_plan *plan, const problem *p, const result *r);
farsum_status solve_in_own_plan(options o, const problem *p, const result *r);

/* These must succeed. */
farsum_plan *new_plan(options o);
result evaluated(farsum_plan *plan, const problem *p);
result solved(farsum_plan *plan, const problem *p); /* sets the points first */
result solved_afresh(options o, const problem *p);
double reported(farsum_plan *plan, farsum_report_item item);

#endif
