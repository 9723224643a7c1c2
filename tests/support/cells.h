/* Periodic cells, and crystals whose sums are known. */
#ifndef TESTS_CELLS_H
#define TESTS_CELLS_H

#include "problem.h"

/* None is narrower than 0.6, except UNREDUCED as it is given. */
typedef enum { CUBIC, NEEDLE, PANCAKE, TRICLINIC, FCC, BCC, UNREDUCED, LEFT_HANDED, CELL_SHAPES } cell_shape;

const char *cell_name(cell_shape shape);

/* Takes the problem's positions, in place, for fractions of the cell's rows, and shrinks its own softening
 * lengths to fit. `directions`, such as "xz", names the periodic rows; the others become zero, and without
 * any the space stays open. Add features and vectors first. */
problem charged_in_cell(problem p, cell_shape shape, const char *directions);

/* The same, but a slab or a wire is made neutral. */
problem in_cell(problem p, cell_shape shape, const char *directions);

/* Of every vector. */
void make_neutral(const problem *p);

/* Moves each source by up to `cells_away` lattice vectors along each row. */
void unwrap(const problem *p, int cells_away, uint64_t seed);

/* A copy in which the sources and the cell are mapped by 1 + strain. */
problem strained(const problem *p, double strain[3][3]);

typedef enum { ROCK_SALT, CAESIUM_CHLORIDE, SALT_LAYER, SALT_CHAIN, JELLIUM, CRYSTALS } crystal;

const char *crystal_name(crystal kind);

/* So many primitive cells along each periodic row. */
problem new_crystal(crystal kind, int repeats);

/* The rms over the ions of the potential's departure from the Madelung constant, relative to that. */
double madelung_error(crystal kind, const problem *p, const result *r);

#endif
