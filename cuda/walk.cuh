// The walk over the harmonics of operators.cuh, at one point. V is float, double or a jet.
#ifndef FS_WALK_CUH
#define FS_WALK_CUH

#include "jet.cuh"
#include "state.cuh"
#include "warp.cuh"

template <class V> struct fs_walker {
  V x, y, z, square;
  V re, im;            // weight times (x + i y)^m
  V current, previous; // p_{n,m} and p_{n-1,m}

  __device__ void start(const V (&u)[3], V weight) {
    x = u[0], y = u[1], z = u[2], square = x * x + y * y + z * z;
    re = weight, im = 0, current = 1, previous = 0;
  }
  __device__ void next_degree(typename fs_number<V>::Stored recurrence) {
    const V next = z * current - (recurrence * square) * previous;
    previous = current, current = next;
  }
  __device__ void next_column() {
    const V turned = re * x - im * y;
    im = re * y + im * x, re = turned, current = 1, previous = 0;
  }
  // From here on next_column goes twice as far.
  __device__ void double_stride() {
    const V turned = x * x - y * y;
    y = (x + x) * y, x = turned;
  }
};

// A cell's own coordinates.
struct fs_cell_frame {
  double centre[3], inverse_side;

  __device__ fs_cell_frame(const fs_tree &tree, int32_t cell) : inverse_side(1 / fs_cell_side(&tree, cell)) {
    for (int axis = 0; axis < 3; axis++) centre[axis] = fs_cell_centre(&tree, cell, axis);
  }
  template <class Wide> __device__ void locate(double *const position[3], int32_t i, Wide (&u)[3]) const {
    for (int axis = 0; axis < 3; axis++) u[axis] = (position[axis][i] - centre[axis]) * inverse_side;
  }
};

// Replaces u by u / |u|^2, and returns 1 / |u|. In double, since |u|^2 may be past a float's range.
template <class Wide> __device__ Wide fs_invert(Wide (&u)[3]) {
  const Wide inverse = rsqrt(u[0] * u[0] + u[1] * u[1] + u[2] * u[2]);
  for (int axis = 0; axis < 3; axis++) u[axis] = u[axis] * inverse * inverse;
  return inverse;
}

#endif
