/* The error contract, measured against the reference with none of the library's own verification. */
#ifndef TESTS_JUDGE_H
#define TESTS_JUDGE_H

#include "problem.h"
#include "reference/splitting.h"

/* The heaviest particle, the outermost, and one of the closest pair. */
enum { WATCHED = 3 };

/* Exact values in every row of the result, or in an even sample of a large one's; then at the watched ones.
 */
typedef struct {
  int64_t samples, watched;
  int64_t *index;
  fs_exact *exact;
} truth;

truth find_truth(const problem *p);

/* The same with these choices for the reference, whose splitting may be left zero. */
truth truth_by(const problem *p, fs_splitting splitting, int threads);

/* The exact values as a result, for a problem small enough that every row is a sample. */
result exact_result(const problem *p);

/* A truth's values in the rows that it sampled, and zeros in the rest. */
result result_of_truth(const problem *p, const truth *t);

double contract_scale(const fs_exact *exact, int output, double tolerance);
double absolute_error(const truth *t, const result *r, int64_t sample, int output);

typedef struct {
  double potential, gradient, hessian; /* rms of the relative error; infinite if any value is not finite */
  double watched;                      /* the largest at a watched particle */
} errors;

/* `tolerance` only sets the floor that doubles put under the scale. */
errors measure(const truth *t, const result *r, double tolerance);

/* The largest rms error, for a result that had no tolerance. */
double worst_error(const truth *t, const result *r);

/* Returns the largest share of the tolerance that was used. */
double check_contract(const truth *t, const result *r, double tolerance);

/* The contract for each of a problem's vectors. */
void check_each_vector(const problem *p, const result *r, double tolerance);

/* An output's error in the L2 norm, relative to its own. */
double l2_error(const truth *t, const result *r, int output);

/* The worst departure of the third result from the sum of the others, relative to the summed magnitudes of a
 * target's terms. */
double nonlinearity(const result r[3], const truth *first, const truth *second);

/* The exact energy, the scale of its error and of the virial's, and its contract. The truth must cover every
 * source. */
long double exact_energy(const problem *p, const truth *t);
double energy_scale(const problem *p, const truth *t, double tolerance);
void check_energy(const problem *p, const truth *t, double energy, double tolerance);

/* Solves in a plan of its own, and checks the contract for o.tolerance. A cell that needs no tree is then
 * checked with one too. */
void check_solution(options o, const problem *p, const truth *t);

/* The same, and the test owns the plan. */
farsum_plan *checked_plan(options o, const problem *p, const truth *t);

/* The same in a plan that has these options. */
result checked_result(farsum_plan *plan, options o, const problem *p, const truth *t);

/* The same in FMM, treecode and direct sum, with leaves so small that the first two need their expansions. */
void check_each_method(const problem *p, double tolerance);

#endif
