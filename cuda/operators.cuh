// Everything on the device that depends on the order and arithmetic alone.
#ifndef FS_OPERATORS_CUH
#define FS_OPERATORS_CUH

#include "math/harmonics.h"
#include "tiles.h"

// The harmonics with m >= 0 are walked in columns: m from 0 up, and within it n from m up. At (n, m) the walk
// has the polynomial p_{n,m} of harmonics.h, of which the derivatives of two terms of degree n + 1 are
// multiples.
template <class T> struct alignas(16) fs_walk_entry {
  T scale;      // fs_monic_scale(n, m)
  T along;      // d/dz of term (n + 1, m), at fixed x and y
  T across;     // 2 d/d(x^2 + y^2) of term (n + 1, m - 1)
  T recurrence; // fs_recurrence(n, m)
  int32_t n, m;
};

template <class T> struct fs_walk {
  const fs_walk_entry<T> *entry;
  int order, entries, stride; // stride: of an expansion
};

// The M2M matrix of math/translate.h, twice.
template <class T> struct fs_shift {
  const T *by_column;        // [column][row]
  const T *by_parity;        // [rows, sorted by parity][column]
  const int32_t *sorted_row; // [rows, sorted by parity]
  const int32_t *first_row;  // [parity][degree 0 to order + 1]: the first sorted row of that degree or more
  int order, terms, stride;
};

struct fs_m2l_pass {
  fs_buffer programs, steps, slices;
};

struct fs_operators {
  bool chosen, sliced;
  fs_operator_tiling tiling;
  fs_buffer tables;
  void *walk, *by_column, *by_parity;
  int32_t *sorted_row, *first_row;
  double *schmidt, *source_factor, *target_factor; // [term]; the factors are 1 over the sizes of tiles.h
  fs_m2l_pass pass[FS_FORMATS];

  int order() const { return tiling.accuracy.order; }
  int stride() const { return fs_padded_terms(order()); }
  int walk_entries() const { return (order() + 1) * (order() + 2) / 2; }
  template <class T> fs_walk<T> walk_as() const {
    return {static_cast<const fs_walk_entry<T> *>(walk), order(), walk_entries(), stride()};
  }
  template <class T> fs_shift<T> shift_as() const {
    return {static_cast<const T *>(by_column),
            static_cast<const T *>(by_parity),
            sorted_row,
            first_row,
            order(),
            fs_terms(order()),
            stride()};
  }
};

#endif
