/* How many nodes and species the meshes get, and what they cost. */
#ifndef FS_SOFT_SIZES_H
#define FS_SOFT_SIZES_H

#include "soft/mesh/meshes.h"

/* Gives the job its species, and its levels their nodes, their locals' terms and their costs. Refinement 1 is
 * meant to be just enough, and each at least halves the error. False if that one would be too fine, and the
 * job is then as fine as it can be. */
bool fs_size_meshes(fs_engine *engine, int refinement);

/* In pairs: the job as it is sized, and the part of that which depends on no count. */
double fs_cost_of_meshes(const fs_engine *engine);
double fs_overhead_of_meshes(const fs_engine *engine);

/* Each lays out arrays, and returns their bytes. The moments get the terms of the locals. */
size_t fs_lay_out_series(fs_mesh *mesh, void *memory);
size_t fs_lay_out_pieces(fs_mesh *mesh, void *memory);

/* The bytes that pieces should keep to, where a slice allows. */
size_t fs_room_for_pieces(const fs_engine *engine);

/* The least memory that the job needs, as a multiple of what a sum may take at first. */
double fs_crowding_of_meshes(const fs_mesh *mesh);

#endif
