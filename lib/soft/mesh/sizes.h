/* How many nodes and species the meshes get, and what they cost. */
#ifndef FS_SOFT_SIZES_H
#define FS_SOFT_SIZES_H

#include "soft/mesh/meshes.h"

/* Species between the knots, on meshes that are good for so many digits. */
typedef struct {
  int refinement;
  double species; /* about so many in all, and at least the knots */
  int halvings;   /* of each part between those */
  double digits, sign;
} fs_layer;

/* Lengths between the knots need very many species, but the error of a few is small, and coarse meshes can
 * correct it. The sum then has three layers: few on fine meshes, and many less few on coarse ones (the
 * combination of Griebel, Schneider and Zenger 1992, Iterative Methods in Linear Algebra, 263). The first is
 * the fine stratum, and the others are the coarse one. */
enum { FS_MOST_LAYERS = 3 };

/* Sets the strata and the counts of species that are quickest for the job's rows. */
void fs_choose_layers(fs_meshes *meshes);

/* Returns their count. */
int fs_list_layers(const fs_meshes *meshes, fs_refinement refinement, fs_layer layer[FS_MOST_LAYERS]);

/* Gives the job's levels the costs of a refinement, and sizes it for the first turn. False if that would be
 * too fine, and the job is then as fine as it can be. */
bool fs_size_meshes(fs_engine *engine, fs_refinement refinement);

/* Gives the job as many of the species that a layer needs as it has room for, after those that are `done`;
 * and its levels their part of them, their nodes and their locals' terms. */
void fs_size_turn(fs_meshes *meshes, const fs_layer *layer, int64_t done);

/* In pairs: the job as it is sized, and the part of that which depends on no count. */
double fs_cost_of_meshes(const fs_engine *engine);
double fs_overhead_of_meshes(const fs_engine *engine);

/* Each lays out arrays, and returns their bytes. The moments get the terms of the locals. */
size_t fs_lay_out_series(fs_mesh *mesh, void *memory);
size_t fs_lay_out_pieces(fs_mesh *mesh, void *memory);

/* The bytes that pieces should keep to, where a slice allows. */
size_t fs_room_for_pieces(const fs_engine *engine);

/* The least memory that the job needs in turns of a few species, as a multiple of what a sum may take at
 * first. */
double fs_crowding_of_meshes(const fs_mesh *mesh);

#endif
