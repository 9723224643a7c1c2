/* Problems joined into one batch, with their sources shuffled together. */
#ifndef TESTS_BATCHES_H
#define TESTS_BATCHES_H

#include "problem.h"

typedef struct {
  int count;
  const problem *part; /* all with the same features, kernel and vectors */
  problem whole;
  int32_t *system; /* [source] */
  int64_t **index; /* [system][its source]: in the whole */
  double (*cells)[3][3];
  int (*periodic)[3];
} batch;

batch join(const problem *parts, int count);

/* First any softening and exclusions. The arrays are copied to `memory`. */
farsum_status set_batch(farsum_plan *plan, const batch *b, farsum_memory memory);

/* These must succeed. */
result solved_batch(farsum_plan *plan, const batch *b);

/* One system's rows, in the order that its own problem has them. */
result result_of_system(const batch *b, const result *r, int system);

/* The contract for each system and vector. */
void check_each_system(const batch *b, const result *r, double tolerance);

#endif
