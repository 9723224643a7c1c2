/* The bodies stay where they were made. */
#include "galaxies.h"

#include <stdlib.h>

static swarm take(body *on_host, int count) {
  const swarm taken = {count, on_host, calloc((size_t)count, sizeof(int32_t)),
                       calloc((size_t)count, sizeof(field))};
  if (!taken.active || !taken.fields) fail("out of memory");
  return taken;
}

static int drift_all(swarm taken, const moment *now) {
  int active = 0;
  for (int i = 0; i < taken.count; i++)
    if (drift(&taken.bodies[i], now)) taken.active[active++] = i;
  return active;
}

static void end_steps(swarm taken, int active) {
#pragma omp parallel for
  for (int row = 0; row < active; row++)
    end_step(&taken.bodies[active == taken.count ? row : taken.active[row]], taken.fields[row]);
}

static void fetch(body *on_host, swarm taken) { (void)on_host, (void)taken; }

static void release(swarm taken) { free(taken.active), free(taken.fields); }

const processor cpu = {FARSUM_HOST, take, drift_all, end_steps, fetch, release};
