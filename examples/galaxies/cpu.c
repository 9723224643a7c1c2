/* The bodies stay where they were made. */
#include "galaxies.h"

static body *take(body *on_host, int count) {
  (void)count;
  return on_host;
}

static void advance(body *taken, int count, double kick, double drift) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) kick_and_drift(&taken[i], kick, drift);
}

static void fetch(body *on_host, const body *taken, int count) { (void)on_host, (void)taken, (void)count; }

static void release(body *taken) { (void)taken; }

const processor cpu = {FARSUM_HOST, take, advance, fetch, release};
