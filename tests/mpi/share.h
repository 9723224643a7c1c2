/* Every rank knows the whole of a problem, and passes its share. */
#ifndef TESTS_SHARE_H
#define TESTS_SHARE_H

#include "support/judge.h"
#include "team.h"

typedef enum {
  SHUFFLED,
  SORTED, /* into slabs across x */
  ON_LAST,
  WITH_GAPS, /* ranks of even number have nothing, and the rest have unequal parts */
  IN_TURN,
  ON_FIRST,
  DEALS
} deal;

typedef struct {
  problem whole, own;
  int64_t *source, *row; /* the whole's, for each of this rank's */
  int64_t *index;        /* the global one of each own source; null for the default */
} share;

/* Sources go by deal number `turn` % DEALS. Separate targets and excluded pairs go by others, which change
 * with `turn`, as does whether the sources have indices of their own. */
share share_of(const problem *p, int turn);

const char *deal_name(int turn);

/* The indices, and then as set_points. */
farsum_status set_share(farsum_plan *plan, const share *s);

/* The whole's result, on every rank. */
result gathered(const share *s, const result *r);

/* This rank's part of an array that has so many bytes for each of the whole's sources. */
void *own_part(const share *s, const void *whole, size_t bytes);

/* The way back, for an array of the rows of one vector. */
void *gathered_rows(const share *s, const void *own, size_t bytes);

/* These must succeed, and give the whole's result. */
result evaluated_by_team(farsum_plan *plan, const share *s);
result solved_by_team(farsum_plan *plan, const share *s);

/* The contract, for each vector of the whole's result. */
void check_whole(const problem *p, const result *r, double tolerance);

/* Solves in a plan of its own, and checks the contract. */
void check_team_solution(options o, const problem *p, int turn);

#endif
