/* A problem, a plan for it and its result, in packed host arrays that the running test owns. */
#ifndef TESTS_PROBLEM_H
#define TESTS_PROBLEM_H

#include "harness.h"
#include "shapes.h"

typedef struct {
  int64_t sources, targets;
  double (*source)[3], (*target)[3]; /* the same array unless the targets are separate */
  double *charge;
  /* The rest may be left zero. */
  double (*dipole)[3]; /* with these, `charge` may be null */
  farsum_softening kernel;
  double length, *source_length, *target_length; /* the first is for particles without their own */
  int64_t *active, n_active;
  int64_t vectors; /* of charges and dipoles, end to end, as their results are too */
  bool hessian;    /* is wanted */
  bool virial;     /* is asked for and not kept: it puts a wire on boxes */
  double (*cell)[3];
  int periodic[3];
  int64_t pairs, (*pair)[2]; /* excluded, each given once */
  double *pair_scale;        /* or null */
} problem;

typedef struct {
  int64_t count;
  double *potential, (*gradient)[3];
  double (*hessian)[6]; /* or null */
} result;

enum { POTENTIAL, GRADIENT, HESSIAN, OUTPUTS };

/* An output's values in one row; null if the result has no such output. */
double *row_of(const result *r, int output, int64_t row);
static inline int outputs_of(const result *r) { return r->hessian ? OUTPUTS : HESSIAN; }
static inline int components_of(int output) { return output ? 3 * output : 1; }

/* Zero is every field's default. */
typedef struct {
  double tolerance; /* 0: a fixed order */
  int order;
  farsum_type precision;
  farsum_method method;
  int leaf_size, threads, kernel_downgrade;
  bool host_tree, l2_bound;
} options;

/* How many values of kernel_downgrade differ on the back end under test. */
static inline int kernel_variants(void) { return on_gpu() ? 2 : 3; }

static inline bool has_separate_targets(const problem *p) { return p->target != p->source; }

static inline int64_t rows_of(const problem *p) { return p->active ? p->n_active : p->targets; }
static inline int64_t target_of(const problem *p, int64_t row) { return p->active ? p->active[row] : row; }

problem blank_problem(int64_t sources);
problem new_problem(geometry shape, charge_law law, int64_t sources, uint64_t seed);
void add_targets(problem *p, geometry shape, int64_t targets, uint64_t seed);
problem with_new_charges(const problem *p, charge_law law, uint64_t seed);

/* What a problem can have beyond plain charges, in sizes that matter in a shape of unit size. */
enum {
  WITH_DIPOLES = 1,
  DIPOLES_ALONE = 2,
  WITH_HESSIAN = 4,
  WITH_SPLINE = 8,   /* of one length */
  WITH_PLUMMER = 16, /* likewise */
  OWN_LENGTHS = 32,  /* for either kernel, over three decades */
  WITH_SUBSET = 64   /* a fifth of the targets, unsorted and with repeats */
};

/* Add any separate targets first. */
problem with_features(problem p, int features);

/* New charges and dipoles, by each law in turn. Add the features first. */
problem with_vectors(problem p, int64_t vectors);
problem vector_of(const problem *p, int64_t vector);
result result_of_vector(const problem *p, const result *r, int64_t vector);

/* Scales, in place, all that has these units. For one vector. */
void change_units(problem *p, double length, double charge);

/* Owned values, spread evenly over the decades from `low` to `high`. */
double *draw_lengths(int64_t count, double low, double high, uint64_t seed);

/* A small problem of clustered charges with both signs, and options that make its tree deep. */
problem small_problem(void);
options small_options(void);

/* Full of NaN, so that a value left unwritten fails every check. */
result blank_result(int64_t count);
result blank_result_for(const problem *p);
bool is_blank(const result *r);
bool same_bits(const result *a, const result *b);

/* These check nothing and own nothing, so any thread may call them. */
farsum_status configure(farsum_plan *plan, options o);
farsum_status set_exclusions(farsum_plan *plan, const problem *p);
farsum_status set_points(farsum_plan *plan, const problem *p); /* first any cell and exclusions */
farsum_status evaluate(farsum_plan *plan, const problem *p, const result *r);
farsum_status solve_in_own_plan(options o, const problem *p, const result *r);

/* The job that `evaluate` runs. It points into `arrays`, through which a test may alter it. */
typedef struct {
  farsum_input charges, dipoles, active;
  farsum_output potential, gradient, hessian;
  double virial[9];
} job_arrays;

farsum_job job_for(const problem *p, const result *r, job_arrays *arrays);

/* These must succeed. */
farsum_plan *new_plan(options o);
farsum_plan *adopted_plan(farsum_plan *plan, options o); /* owns and configures it */
result evaluated(farsum_plan *plan, const problem *p);
result solved(farsum_plan *plan, const problem *p); /* sets the points first */
result solved_afresh(options o, const problem *p);
double reported(farsum_plan *plan, farsum_report_item item);

#endif
