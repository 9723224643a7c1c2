/* Arrays in host or device memory, so that one test serves both. */
#ifndef TESTS_MEMORY_H
#define TESTS_MEMORY_H

#include "harness.h"

/* The memories that the back end under test accepts are those from FARSUM_HOST to this one. */
static inline farsum_memory backend_memory(void) { return on_gpu() ? FARSUM_DEVICE : FARSUM_HOST; }

/* An owned copy of host data, in `memory`. */
void *copy_to(farsum_memory memory, const void *data, size_t bytes);

/* An owned host copy of data in `memory`. It waits for all work on the device. */
void *copy_from(farsum_memory memory, const void *data, size_t bytes);

#endif
