// The walk over the harmonics of operators.cuh, at one point.
#ifndef FS_WALK_CUH
#define FS_WALK_CUH

#include "state.cuh"
#include "warp.cuh"

template <class T> struct fs_walker {
  T x, y, z, square;
  T re, im;            // weight times (x + i y)^m
  T current, previous; // p_{n,m} and p_{n-1,m}

  __device__ void start(const T (&u)[3], T weight) {
    x = u[0], y = u[1], z = u[2], square = x * x + y * y + z * z;
    re = weight, im = 0, current = 1, previous = 0;
  }
  __device__ void next_degree(T recurrence) {
    const T next = z * current - (recurrence * square) * previous;
    previous = current, current = next;
  }
  __device__ void next_column() {
    const T turned = re * x - im * y;
    im = re * y + im * x, re = turned, current = 1, previous = 0;
  }
};

// Where a walk stands: `left` entries remain in column m.
struct fs_walk_place {
  int m, left;
};

// Takes `count` more entries, calling visit(i) for each and end_column() after a column's last.
template <class Visit, class End>
__device__ __forceinline__ void fs_walk_on(fs_walk_place &place, int order, int count, Visit visit,
                                           End end_column) {
  for (int i = 0; i < count;) {
    const int end = min(i + place.left, count);
    place.left -= end - i;
#pragma unroll 2
    for (; i < end; i++) visit(i);
    if (place.left) return;
    end_column();
    place.left = order - place.m++;
  }
}

// A cell's own coordinates.
struct fs_cell_frame {
  double centre[3], inverse_side;

  __device__ fs_cell_frame(const fs_tree &tree, int32_t cell) : inverse_side(1 / fs_cell_side(&tree, cell)) {
    for (int axis = 0; axis < 3; axis++) centre[axis] = fs_cell_centre(&tree, cell, axis);
  }
  template <class T> __device__ void locate(double *const position[3], int32_t i, T (&u)[3]) const {
    for (int axis = 0; axis < 3; axis++) u[axis] = T((position[axis][i] - centre[axis]) * inverse_side);
  }
};

// Replaces u by u / |u|^2, and returns 1 / |u|. In double, since |u|^2 may be past a float's range.
template <class T> __device__ T fs_invert(const double (&u)[3], T (&inverted)[3]) {
  const double inverse = rsqrt(u[0] * u[0] + u[1] * u[1] + u[2] * u[2]);
  for (int axis = 0; axis < 3; axis++) inverted[axis] = T(u[axis] * inverse * inverse);
  return T(inverse);
}

#endif
