/* A plan's Lennard-Jones parameters as the caller gave them, on the host. */
#ifndef FS_MOLECULES_PARAMETERS_H
#define FS_MOLECULES_PARAMETERS_H

#include "base/arena.h"
#include "base/view.h"
#include "farsum_molecules.h"
#include "ranks/ranks.h"

/* New values are checked in the other room, so that refused ones lose nothing. */
typedef struct {
  fs_buffer room[2];
  int turn;
} fs_replaceable;

farsum_status fs_reserve_spare(fs_arena *host, fs_replaceable *rooms, size_t bytes, void **data);

/* Refuses a value that is negative or not finite. */
farsum_status fs_check_size(fs_error *error, const char *prefix, const char *name, int64_t i, double value);

typedef struct {
  double sigma, epsilon;
} fs_well;

typedef struct {
  int32_t first, second; /* the former is the lower */
  fs_well well;
} fs_exception;

/* Starts as all zeros, and must not move. */
typedef struct {
  int64_t atoms, on_all_ranks; /* the latter is 0 without Lennard-Jones terms */
  farsum_combination combination;
  const fs_well *well; /* [atom]; null with a table */
  const int32_t *type; /* [atom] */
  int32_t types;
  const double *table[2]; /* of a and of b */

  int64_t exceptions;            /* over ranks, those of all; shared.h has them */
  const fs_exception *exception; /* ascending */
  int32_t highest;               /* index among them */

  farsum_modifier modifier;
  double start, cutoff; /* the latter is 0 for none */
  bool corrects;
  int64_t version;
  fs_replaceable atom_room, exception_room;
} fs_lennard_jones_terms;

farsum_status fs_read_well(fs_error *error, const char *prefix, const fs_view given[2], int64_t i,
                           fs_well *well);

/* Those with `ranks` are collective, and change the terms on all of them or on none. */
farsum_status fs_take_wells(fs_lennard_jones_terms *terms, fs_arena *host, fs_ranks *ranks,
                            const fs_view given[2], farsum_combination combination);
farsum_status fs_take_types(fs_lennard_jones_terms *terms, fs_arena *host, fs_ranks *ranks,
                            const fs_view *type, int64_t types, const double *const table[2]);
farsum_status fs_take_exceptions(fs_lennard_jones_terms *terms, fs_arena *host, const fs_view indices[2],
                                 const fs_view given[2]);
farsum_status fs_take_cutoff(fs_lennard_jones_terms *terms, fs_error *error, fs_ranks *ranks,
                             farsum_modifier modifier, double start, double cutoff);

/* Of two fs_exception, as qsort wants it. */
int fs_order_of_pairs(const void *left, const void *right);

static inline double fs_cutoff_of(const fs_lennard_jones_terms *terms) {
  return terms->cutoff > 0 ? terms->cutoff : INFINITY;
}

#endif
