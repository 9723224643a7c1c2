/* A problem with Lennard-Jones terms and a split, and their exact sums. */
#ifndef TESTS_FORCE_FIELD_H
#define TESTS_FORCE_FIELD_H

#include "problem.h"
#include "reference/short_range.h"

enum { ATOM_TYPES = 4 }; /* the last has no terms */

typedef struct {
  problem p;
  int32_t *type;
  double *sigma, *epsilon; /* of each atom, unless it has a table */
  farsum_combination rule;
  bool has_table;
  double a[ATOM_TYPES][ATOM_TYPES], b[ATOM_TYPES][ATOM_TYPES];
  int64_t exceptions, (*exception)[2];
  double *exception_sigma, *exception_epsilon;
  fs_reference_cutoff cutoff;
  bool corrects;
  farsum_split split;
  double split_distance;
} force_field;

/* Atoms near the sites of a grid in the unit cube, in the order of a path through them. Each is excluded from
 * the next, and has a scale with the one after. */
problem new_chain(int side, uint64_t seed);

/* With sigmas of about `size`, no cut-off, and exceptions for some excluded pairs and some others. */
force_field new_force_field(problem p, double size, uint64_t seed);

farsum_status set_force_field(farsum_plan *plan, const force_field *f);

typedef struct {
  double (*force)[3], *potential, (*gradient)[3];
  double energy, terms[FARSUM_TERMS], virial[9];
} force_result;

/* The job points into `arrays`. */
force_result blank_forces(const problem *p);
farsum_job force_job(const problem *p, farsum_part part, force_result *r, job_arrays *arrays);

/* These must succeed. The second takes the plan as it is. */
force_result forces_afresh(options o, const force_field *f, farsum_part part);
force_result forces_in(farsum_plan *plan, const problem *p, farsum_part part);

/* Of each atom: its Lennard-Jones terms, or the fast part of its potential. */
fs_short_field *exact_short_range(const force_field *f, bool fast);

/* The contract, for atoms without charges. */
void check_lennard_jones(const force_field *f, const fs_short_field exact[], const force_result *r,
                         double tolerance);

#endif
