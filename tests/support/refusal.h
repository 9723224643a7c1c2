/* A working plan on which to try calls that must be refused. */
#ifndef TESTS_REFUSAL_H
#define TESTS_REFUSAL_H

#include "problem.h"

typedef struct {
  farsum_plan *plan; /* has the points of `p` */
  problem p;
  result before; /* what it gave for `p` */
  result out;    /* blank, for refused calls to leave so */
  farsum_input sources, charges;
  farsum_output potential, gradient; /* describe `out` */
} trial;

trial new_trial(void);
trial trial_of(problem p);
trial trial_in(farsum_plan *plan, problem p);

void check_refusal_at(const char *file, int line, const char *call, const trial *t, farsum_status got,
                      farsum_status expected, const char *name, int index);

/* The call gives the status, and a message with the name and the index (unless negative). It writes no
 * output, and the plan then gives the same bits as before. */
#define CHECK_REFUSED_AT(t, call, status, name, index)                                                       \
  check_refusal_at(__FILE__, __LINE__, #call, t, call, status, name, index)
#define CHECK_REFUSED(t, call, status, name) CHECK_REFUSED_AT(t, call, status, name, -1)

#endif
