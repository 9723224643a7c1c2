/* The meshes' matrices. They depend on no points, so each is made once, and has a fixed place. */
#ifndef FS_SOFT_TABLES_H
#define FS_SOFT_TABLES_H

#include "soft/mesh/mesh.h"

typedef struct __attribute__((aligned(16), may_alias)) {
  double real, imaginary;
} fs_factor;

/* With so many waves, no two nodes are taken for each other's images. */
FS_SHARED int fs_waves_for(int nodes) { return 2 * nodes - 1; }

/* This and the next are in a cell's sides. */
FS_SHARED double fs_series_width(double stray) { return 1 + 2 * stray; }

/* The outer nodes are at the ends, so that the nearest pairs cannot pass unseen. */
FS_SHARED double fs_node_spacing(int nodes, double stray) {
  return nodes == 1 ? 0 : fs_series_width(stray) / (nodes - 1);
}

/* The reals that give a parent's polynomial of one degree in terms of its children's of another. */
FS_SHARED int64_t fs_shift_place(int axis, int parents, int childs) {
  return (int64_t)(3 * (parents * (parents + 1) / 2 + childs) + axis) * FS_REAL;
}

/* [wave][term][2]: from a series to the waves of its values at the nodes. */
FS_SHARED int64_t fs_series_matrix_place(int nodes) {
  return fs_shift_place(0, FS_MESH_NODES, 0) + 4 * fs_cube(nodes); /* grows by more than both matrices */
}

/* [wave][wave][2]: Fourier's own. */
FS_SHARED int64_t fs_wave_matrix_place(int nodes) {
  return fs_series_matrix_place(nodes) + (int64_t)2 * nodes * fs_waves_for(nodes);
}

/* Each fills its part of the tables, from that part's start. */
void fs_make_shifts(int terms, double stray, double *part);
void fs_make_matrices(int nodes, int law, double *part);

#endif
