/* Lennard-Jones terms as a sum of pairs.h takes them. Atoms without any term, such as water's hydrogens, are
 * no members. */
#ifndef FS_MOLECULES_LENNARD_JONES_H
#define FS_MOLECULES_LENNARD_JONES_H

#include "exclusions/table.h"
#include "molecules/pairs.h"
#include "molecules/parameters.h"

/* On the host. Starts as all zeros, and must not move. */
typedef struct {
  fs_short_law law;          /* without its tables */
  double per_length, energy; /* its units: powers of two */
  int32_t atoms, members;
  bool has_members; /* on any rank */
  int64_t entries;  /* of listed pairs */
  double tail;      /* the dispersion correction times the volume, in those units */
  fs_buffer room;
  size_t bytes;
  int64_t made_from[2], version; /* the former of the terms and of the exclusions */
} fs_lennard_jones_tables;

/* Brings the tables up to date. The exclusions must have theirs. */
farsum_status fs_tabulate_lennard_jones(fs_lennard_jones_tables *tables, fs_arena *host, fs_ranks *ranks,
                                        const fs_lennard_jones_terms *terms, const fs_exclusions *exclusions);

/* Of a listed pair, in the tables' units. */
void fs_coefficients_of(const fs_lennard_jones_tables *tables, fs_well well, double coefficient[FS_POWERS]);

/* Sets the job's law and members from the room, or a copy of it at `base`. Returns each atom's member, which
 * is negative if it has none. */
const int32_t *fs_lay_out_lennard_jones(const fs_lennard_jones_tables *tables, void *base, bool on_device,
                                        fs_pair_sum *job);

/* Of a law's constants: those of its modifier. */
void fs_shape_modifier(fs_short_law *law);

/* What the cut-off leaves out of a uniform fluid, times its volume. */
farsum_status fs_dispersion_tail(const fs_pair_sum *on_host, fs_ranks *ranks, int64_t atoms, double of_type[],
                                 double *tail);

#endif
