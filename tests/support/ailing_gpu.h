/* A GPU that breaks on demand: the real one if that is under test, and else an imitation, which is a CPU back
 * end with memory of its own. The linker's --wrap hands it to the library. */
#ifndef TESTS_AILING_GPU_H
#define TESTS_AILING_GPU_H

#include "problem.h"

typedef enum { NEVER, AT_START, IN_SURVEY, IN_BUILD, IN_SUM, IN_STORE, AT_ONCE } breakdown;

/* Provides it until the test ends, to one plan at a time. It is whole again, and breaks for good when it
 * comes to that stage once more than `spared` times. */
void break_gpu(breakdown when, int spared);

/* Provides a sound one that claims this fs_double_rate. */
void slow_gpu_down(double cost, double pairs_a_second);

/* Leaves the back end to the plan, which then takes a GPU for points however few. */
farsum_plan *automatic(farsum_plan *plan);

/* How often the host has waited for that GPU. The imitation's builder never does. */
int waits_for_gpu(void);

#endif
