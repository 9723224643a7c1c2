/* A plan's frames, polarizabilities, scales of induction and solvent, on the host. */
#ifndef FS_POLAR_PARAMETERS_H
#define FS_POLAR_PARAMETERS_H

#include "molecules/parameters.h"
#include "molecules/polar/model.h"
#include "mpi/directory.h"

typedef struct {
  int32_t first, second; /* the former is the lower */
  fs_induction_scales scales;
} fs_scaled_pair;

/* Starts as all zeros, and must not move. */
typedef struct {
  bool has_frames, has_polarizables, has_solvent; /* on any rank */
  int64_t frames, polarizables, solutes;          /* on this one */
  const int64_t *frame_atom;                      /* [atom][role], or -1; over ranks, a global index */
  const int32_t *frame_kind;
  const fs_polarizable *polarizable;
  const fs_solute *solute;

  int64_t scaled_pairs;              /* on all ranks; without them, p and d are the exclusions' scales */
  const fs_scaled_pair *scaled_pair; /* ascending */
  fs_directory scales[2];            /* over ranks, in place of those: by the turn of `pair_room` */

  /* These are the same on all ranks. */
  bool mutual, has_gap;
  double least_thole, longest_damping; /* among the damped atoms */
  double contact;                      /* as in fs_born_job */
  double dielectric;
  fs_cavity cavity;
  int64_t version;
  fs_replaceable frame_room, polarizable_room, solute_room, pair_room;
} fs_polar_terms;

/* Optional views are absent. All with `ranks` are collective, and change the terms on all of them or on none.
 */
farsum_status fs_take_frames(fs_polar_terms *terms, fs_arena *host, fs_ranks *ranks, const fs_view *kinds,
                             const fs_view atoms[FS_FRAME_ATOMS]);
farsum_status fs_take_polarization(fs_polar_terms *terms, fs_arena *host, fs_ranks *ranks,
                                   farsum_polarization kind, const fs_view given[3]);
farsum_status fs_take_solvent(fs_polar_terms *terms, fs_arena *host, fs_ranks *ranks, double dielectric,
                              const fs_view given[3], double offset);
farsum_status fs_take_cavity(fs_polar_terms *terms, fs_error *error, fs_ranks *ranks, fs_cavity cavity);

farsum_status fs_refuse_frame_atom(fs_error *error, int64_t atom, int role, int64_t index);

typedef struct {
  int64_t pairs;
  bool has_gap;
} fs_checked_scales;

/* The first checks the scales p and d, and changes nothing yet. The second takes them, or with all zeros
 * drops the present ones. */
farsum_status fs_check_scaled_pairs(fs_polar_terms *terms, fs_arena *host, fs_ranks *ranks,
                                    const fs_view indices[2], const fs_view given[2],
                                    fs_checked_scales *checked);
void fs_take_scaled_pairs(fs_polar_terms *terms, fs_checked_scales checked);

/* Of a lone plan's pair, whose exclusion has this scale. */
fs_induction_scales fs_scales_of_pair(const fs_polar_terms *terms, int32_t one, int32_t other, double scale);

/* Refuses terms that are for another number of atoms, or that do not go together. */
farsum_status fs_check_polar_terms(const fs_polar_terms *terms, fs_error *error, int64_t atoms,
                                   const fs_lattice *lattice);

#endif
