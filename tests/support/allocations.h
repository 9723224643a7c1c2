/* Watches the library's allocations, which the linker's --wrap sends here, and makes a chosen one fail. */
#ifndef TESTS_ALLOCATIONS_H
#define TESTS_ALLOCATIONS_H

#include <stdint.h>

typedef struct {
  int64_t attempts, refused;
  int64_t live; /* made since watching began, and not yet freed */
} allocation_counts;

/* Counts from zero. Attempt number `doomed`, from 1, fails; with 0 none does. */
void watch_allocations(int64_t doomed);
allocation_counts allocations_so_far(void);
allocation_counts stop_watching_allocations(void);

#endif
