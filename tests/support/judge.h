/* The error contract, measured against the reference with none of the library's own verification. */
#ifndef TESTS_JUDGE_H
#define TESTS_JUDGE_H

#include "problem.h"
#include "reference/direct.h"

/* The heaviest particle, the outermost, and one of the closest pair. */
enum { WATCHED = 3 };

/* Exact values at every target, or at an even sample of a large problem's; then at the watched ones. */
typedef struct {
  int64_t samples, watched;
  int64_t *index;
  fs_exact *exact;
} truth;

truth find_truth(const problem *p);

/* The scale of the contract, for the potential (output 0) or the gradient (1). */
double contract_scale(const fs_exact *exact, int output, double tolerance);

typedef struct {
  double potential, gradient; /* rms of the relative error; infinite if any value is not finite */
  double watched;             /* the largest at a watched particle */
} errors;

/* `tolerance` only sets the floor that doubles put under the scale. */
errors measure(const truth *t, const result *r, double tolerance);

/* The larger rms error, for a result that had no tolerance. */
double worst_error(const truth *t, const result *r);

/* Returns the largest share of the tolerance that was used. */
double check_contract(const truth *t, const result *r, double tolerance);

/* Solves in a plan of its own, and checks the contract for o.tolerance. */
void check_solution(options o, const problem *p, const truth *t);

#endif
