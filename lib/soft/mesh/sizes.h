/* How many nodes a level's cells get, and what they cost. */
#ifndef FS_SOFT_SIZES_H
#define FS_SOFT_SIZES_H

#include "soft/mesh/mesh.h"

/* The nodes along an axis to start from, which are meant to be just enough. */
int fs_first_nodes(const fs_mesh *mesh, const fs_mesh_level *level, bool mixed_signs);

/* Each refinement at least halves the error. */
fs_nodes fs_grid_of(int first_nodes, int refinement);

/* In pairs. */
typedef struct {
  double link, row, particle, level;
  double last_resort; /* for each pair */
} fs_mesh_costs;

/* Of the job's level and grid. */
fs_mesh_costs fs_mesh_costs_of(const fs_mesh *mesh);

static inline double fs_cost_of_level(const fs_mesh_level *level, fs_mesh_costs costs) {
  return costs.level + costs.link * level->links + costs.row * level->rows +
         costs.particle * level->particles;
}

/* Lays out the arrays of the job's level and grid, and returns their bytes. */
size_t fs_lay_out_grids(fs_mesh *mesh, void *memory);

/* The bytes that the grids of a sum may take at first. */
double fs_room_for_grids(const fs_mesh *mesh);

#endif
