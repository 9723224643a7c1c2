/* Seeded random numbers that are the same on every machine (SplitMix64; Steele, Lea and Flood 2014). */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include <math.h>
#include <stdint.h>

#define PI 3.14159265358979323846

typedef struct {
  uint64_t state;
} generator;

static inline uint64_t random_bits(generator *random) {
  uint64_t z = random->state += 0x9e3779b97f4a7c15U;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
  z = (z ^ z >> 27) * 0x94d049bb133111ebU;
  return z ^ z >> 31;
}

static inline int random_below(generator *random, int count) { return (int)(random_bits(random) % count); }

/* Neither end is reached. */
static inline double uniform(generator *random, double low, double high) {
  return low + (high - low) * ((double)(random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

static inline double log_uniform(generator *random, double low, double high) {
  return exp(uniform(random, log(low), log(high)));
}

#endif
