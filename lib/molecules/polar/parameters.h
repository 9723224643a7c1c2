/* A plan's frames, polarizabilities, scales of induction and solvent, on the host. */
#ifndef FS_POLAR_PARAMETERS_H
#define FS_POLAR_PARAMETERS_H

#include "molecules/parameters.h"
#include "molecules/polar/model.h"

typedef struct {
  int32_t first, second; /* the former is the lower */
  double p, d;
} fs_scaled_pair;

/* A count of 0 means that the term is absent. Starts as all zeros, and must not move. */
typedef struct {
  int64_t frames, polarizables, solutes, scaled_pairs;
  const fs_local_frame *frame;
  const fs_polarizable *polarizable;
  const fs_solute *solute;
  const fs_scaled_pair *scaled_pair; /* ascending; without them, p and d are the exclusions' scales */
  bool mutual, has_gap;
  double least_thole, longest_damping; /* among the damped atoms */
  double contact;                      /* as in fs_born_job */
  double dielectric;
  fs_cavity cavity;
  int64_t version;
  fs_replaceable frame_room, polarizable_room, solute_room, pair_room;
} fs_polar_terms;

/* Optional views are absent. */
farsum_status fs_take_frames(fs_polar_terms *terms, fs_arena *host, const fs_view *kinds,
                             const fs_view atoms[FS_FRAME_ATOMS]);
farsum_status fs_take_polarization(fs_polar_terms *terms, fs_arena *host, farsum_polarization kind,
                                   const fs_view given[3]);
farsum_status fs_take_solvent(fs_polar_terms *terms, fs_arena *host, double dielectric,
                              const fs_view given[3], double offset);
farsum_status fs_take_cavity(fs_polar_terms *terms, fs_error *error, fs_cavity cavity);

/* The first checks the scales p and d, and changes nothing yet. The second takes so many of them, or with 0
 * drops the present ones. */
farsum_status fs_check_scaled_pairs(fs_polar_terms *terms, fs_arena *host, const fs_view indices[2],
                                    const fs_view given[2]);
void fs_take_scaled_pairs(fs_polar_terms *terms, int64_t count);

/* Refuses terms that are for another number of atoms, or that do not go together. */
farsum_status fs_check_polar_terms(const fs_polar_terms *terms, fs_error *error, int64_t atoms,
                                   const fs_lattice *lattice);

/* Points the model's parameters into a table at `base`, and returns its size. `partners` are on the host. */
size_t fs_lay_out_polar_table(const fs_polar_terms *terms, const fs_partners *partners, void *base,
                              fs_polar_model *model);

/* For a model that was laid out on the host. */
void fs_fill_polar_table(const fs_polar_terms *terms, const fs_partners *partners,
                         const fs_polar_model *model);

#endif
