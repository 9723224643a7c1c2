#include "molecules.h"

void allow_pairs(problem *p, int64_t most) {
  p->pairs = 0;
  p->pair = scratch(most * sizeof *p->pair);
  p->pair_scale = scratch(most * sizeof *p->pair_scale);
}

void add_pair(problem *p, int64_t first, int64_t second, double scale) {
  p->pair[p->pairs][0] = first;
  p->pair[p->pairs][1] = second;
  p->pair_scale[p->pairs++] = scale;
}

static void attach(generator *random, const problem *p, int64_t site, int64_t centre, double distance) {
  draw_points(random, SPHERE, 1, &p->source[site]);
  for (int k = 0; k < 3; k++) {
    const double x = p->source[centre][k] + distance * p->source[site][k];
    p->source[site][k] = x - floor(x);
  }
}

problem new_water(int64_t molecules, uint64_t seed) {
  generator random = {~seed};
  problem p = new_problem(CUBE, EQUAL, 3 * molecules, seed);
  allow_pairs(&p, p.sources);
  for (int64_t i = 0; i < p.sources; i++) {
    const int64_t oxygen = i - i % 3;
    p.charge[i] = i == oxygen ? -0.8476 : 0.4238;
    if (i != oxygen) attach(&random, &p, i, oxygen, 0.32 / cbrt((double)molecules));
    add_pair(&p, i, oxygen + (i + 1) % 3, 0);
  }
  p.pair_scale = NULL;
  return p;
}

problem new_drude_pairs(int64_t pairs, double closest, double furthest, uint64_t seed) {
  generator random = {~seed};
  problem p = new_problem(CUBE, SIGNED, 2 * pairs, seed);
  allow_pairs(&p, pairs);
  for (int64_t i = 1; i < p.sources; i += 2) {
    attach(&random, &p, i, i - 1, log_uniform(&random, closest, furthest));
    p.charge[i] = -2 * p.charge[i - 1];
    add_pair(&p, i - 1, i, 0);
  }
  return p;
}

problem with_exclusions(problem p, uint64_t seed) {
  static const double scales[] = {0, 0, 0, 0.5, 1 / 1.2, 1, -1, 2};
  generator random = {seed};
  allow_pairs(&p, 2 * p.sources);
  for (int64_t i = 1; i < p.sources; i++) {
    if (i % 4 == 1 || i % 5 == 4) add_pair(&p, i, i - 1, scales[random_below(&random, COUNT(scales))]);
    if (i % 3) continue;
    const int64_t other = random_below(&random, (int)i - 1);
    add_pair(&p, other, i, scales[random_below(&random, COUNT(scales))]);
  }
  return p;
}
