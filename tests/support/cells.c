#include "cells.h"

#include <string.h>

static const struct {
  const char *name;
  double rows[3][3];
} cells[CELL_SHAPES] = {
    [CUBIC] = {"cubic", {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
    [NEEDLE] = {"needle", {{0.7, 0, 0}, {0, 14, 0}, {0, 0, 0.9}}},
    [PANCAKE] = {"pancake", {{13, 0, 0}, {0, 11, 0}, {0, 0, 0.65}}},
    [TRICLINIC] = {"triclinic", {{1.1, 0.1, -0.2}, {0.45, 0.9, 0.05}, {-0.4, 0.3, 1.3}}},
    [FCC] = {"fcc", {{0, 0.7, 0.7}, {0.7, 0, 0.7}, {0.7, 0.7, 0}}},
    [BCC] = {"bcc", {{-0.6, 0.6, 0.6}, {0.6, -0.6, 0.6}, {0.6, 0.6, -0.6}}},
    [UNREDUCED] = {"unreduced", {{1, 0, 0}, {3.2, 0.9, 0}, {-6.1, 1.9, 1.1}}},
    [LEFT_HANDED] = {"left-handed", {{0.2, 1.2, 0}, {0.9, 0, 0.1}, {0.3, -0.3, 1}}},
};

const char *cell_name(cell_shape shape) { return cells[shape].name; }

/* Each point becomes that combination of the rows. */
static void combine_rows(int64_t count, double (*points)[3], const double *rows) {
  for (int64_t i = 0; i < count; i++) {
    const double a = points[i][0], b = points[i][1], c = points[i][2];
    for (int k = 0; k < 3; k++) points[i][k] = a * rows[k] + b * rows[3 + k] + c * rows[6 + k];
  }
}

void make_neutral(const problem *p) {
  for (int64_t v = 0; p->charge && p->sources && v < FS_MAX(p->vectors, 1); v++) {
    double *charge = vector_of(p, v).charge, sum = 0, others = 0;
    for (int64_t i = 0; i < p->sources; i++) sum += charge[i];
    for (int64_t i = 1; i < p->sources; i++) others += charge[i] -= sum / (double)p->sources;
    charge[0] = -others; /* of equal charges, only rounding errors of one sign would be left */
  }
}

problem charged_in_cell(problem p, cell_shape shape, const char *directions) {
  combine_rows(p.sources, p.source, *cells[shape].rows);
  if (has_separate_targets(&p)) combine_rows(p.targets, p.target, *cells[shape].rows);
  if (p.source_length) scale_values(p.sources, p.source_length, 0.3);
  if (p.target_length) scale_values(p.targets, p.target_length, 0.3);
  if (!*directions) return p;
  p.cell = scratch(sizeof(double[3][3]));
  for (int row = 0; row < 3; row++) {
    p.periodic[row] = strchr(directions, "xyz"[row]) != NULL;
    if (p.periodic[row]) memcpy(p.cell[row], cells[shape].rows[row], sizeof p.cell[row]);
  }
  return p;
}

problem in_cell(problem p, cell_shape shape, const char *directions) {
  p = charged_in_cell(p, shape, directions);
  if (p.cell && strlen(directions) < 3) make_neutral(&p);
  return p;
}

void unwrap(const problem *p, int cells_away, uint64_t seed) {
  generator random = {seed};
  for (int64_t i = 0; i < p->sources; i++)
    for (int row = 0; row < 3; row++) {
      const int steps = random_below(&random, 2 * cells_away + 1) - cells_away;
      for (int k = 0; k < 3; k++) p->source[i][k] += steps * p->cell[row][k];
    }
}

static void *mapped(int64_t count, double (*points)[3], double strain[3][3]) {
  double(*moved)[3] = scratch(count * sizeof *moved);
  for (int64_t i = 0; i < count; i++)
    for (int k = 0; k < 3; k++) moved[i][k] = points[i][k] + fs_dot(strain[k], points[i]);
  return moved;
}

problem strained(const problem *p, double strain[3][3]) {
  problem copy = *p;
  copy.source = copy.target = mapped(p->sources, p->source, strain);
  if (p->cell) copy.cell = mapped(3, p->cell, strain);
  return copy;
}

/* A unit charge is at the origin. `potential` is that at it, times the distance to its nearest neighbour. */
static const struct {
  const char *name;
  int rank, ions;
  double rows[3][3], anion[3], potential;
} crystals[CRYSTALS] = {
    [ROCK_SALT] = {"rock salt", 3, 2, {{0, 1, 1}, {1, 0, 1}, {1, 1, 0}}, {1, 0, 0}, -1.747564594633182},
    [CAESIUM_CHLORIDE] =
        {"caesium chloride", 3, 2, {{2, 0, 0}, {0, 2, 0}, {0, 0, 2}}, {1, 1, 1}, -1.762674773070988},
    [SALT_LAYER] = {"salt layer", 2, 2, {{1, 1, 0}, {1, -1, 0}}, {1, 0, 0}, -1.615542626712825},
    [SALT_CHAIN] = {"salt chain", 1, 2, {{0, 0, 2}}, {0, 0, 1}, -1.386294361119891},
    [JELLIUM] = {"jellium", 3, 1, {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {1, 0, 0}, -2.837297479480619},
};

const char *crystal_name(crystal kind) { return crystals[kind].name; }

problem new_crystal(crystal kind, int repeats) {
  const int ions = crystals[kind].ions, rank = crystals[kind].rank;
  problem p = blank_problem(ions * (int64_t)fs_power(repeats, rank));
  for (int64_t i = 0; i < p.sources; i++) {
    int64_t rest = i / ions;
    for (int row = 0; row < rank; row++, rest /= repeats) p.source[i][row] = (double)(rest % repeats);
    combine_rows(1, &p.source[i], *crystals[kind].rows);
    for (int k = 0; i % ions && k < 3; k++) p.source[i][k] += crystals[kind].anion[k];
    p.charge[i] = i % ions ? -1 : 1;
  }
  p.cell = memcpy(scratch(sizeof(double[3][3])), crystals[kind].rows, sizeof(double[3][3]));
  scale_values(9, *p.cell, repeats);
  for (int row = 0; row < rank; row++) p.periodic[row] = 1;
  return p;
}

double madelung_error(crystal kind, const problem *p, const result *r) {
  const double known = crystals[kind].potential / sqrt(fs_dot(crystals[kind].anion, crystals[kind].anion));
  double sum = 0;
  for (int64_t i = 0; i < p->sources; i++) sum += fs_square(p->charge[i] * r->potential[i] / known - 1);
  return sqrt(sum / (double)p->sources);
}
