/* A range of sources at one target, pair by pair and in double. */
#ifndef FS_SUM_DIRECT_H
#define FS_SUM_DIRECT_H

#include "sum/result.h"

FS_SHARED bool fs_has_only_charges(const fs_arrays *arrays) {
  return !arrays->dipole[0] && !arrays->hessians && !arrays->softening.source;
}

/* Under an endless law, or else Newton's. */
FS_SHARED fs_field fs_sum_charges(const fs_arrays *arrays, bool endless, int32_t place, int32_t first,
                                  int32_t end, int step) {
  const fs_tree *tree = &arrays->tree;
  const int32_t self = tree->separate_targets ? FS_NO_SOURCE : place;
  const double own = endless ? arrays->softening.target[place] : 0;
  const double at[3] = {tree->target[0][place], tree->target[1][place], tree->target[2][place]};
  double potential = 0, gx = 0, gy = 0, gz = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 4
#elif !defined(__CUDACC__)
#pragma omp simd reduction(+ : potential, gx, gy, gz)
#endif
  for (int32_t j = first; j < end; j += step) {
    const double x = tree->source[0][j] - at[0], y = tree->source[1][j] - at[1],
                 z = tree->source[2][j] - at[2];
    const double theirs = endless ? arrays->softening.source[j] : 0, length = FS_MAX(own, theirs);
    const double bare = x * x + y * y + z * z, square = endless ? bare + length * length : bare;
    const double skipped = (square == 0) | (endless & (j == self)) ? 1.0 : 0.0;
    const double inverse = (1 - skipped) * fs_inverse_sqrt(square + skipped);
    const double term = arrays->charge[j] * inverse, pull = term * inverse * inverse;
    potential += term, gx += pull * x, gy += pull * y, gz += pull * z;
  }
  const fs_field field = {potential, {gx, gy, gz}, {{0, 0, 0, 0, 0, 0}}};
  return field;
}

/* Of a source's strengths times `factor`, at `apart` from it. */
FS_SHARED fs_field fs_any_term(const fs_arrays *arrays, int32_t target, int32_t source, const double apart[3],
                               double factor) {
  double dipole[3];
  for (int k = 0; k < 3; k++) dipole[k] = arrays->dipole[0] ? factor * arrays->dipole[k][source] : 0;
  const double length = fs_pair_length(&arrays->softening, target, source);
  return fs_source_field(fs_radial_at(arrays->softening.kernel, fs_dot(apart, apart), length), apart,
                         factor * arrays->charge[source], dipole);
}

FS_SHARED fs_field fs_sum_any_sources(const fs_arrays *arrays, int32_t place, int32_t first, int32_t end,
                                      int step) {
  const fs_tree *tree = &arrays->tree;
  fs_field sum = fs_no_field();
  for (int32_t j = first; j < end; j += step) {
    if (j == place && !tree->separate_targets) continue;
    double apart[3];
    FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = tree->target[k][place] - tree->source[k][j];
    sum = fs_add_fields(sum, fs_any_term(arrays, place, j, apart, 1));
  }
  return sum;
}

/* Sources that are at least the root of `squared_gap` away, in the quickest way that suits them. */
FS_SHARED fs_field fs_sum_sources(const fs_arrays *arrays, int32_t place, int32_t first, int32_t end,
                                  int step, double squared_gap) {
  const int law = fs_law_of(&arrays->softening);
  const bool within = fs_ends(law) && squared_gap < fs_square(fs_reach(law) * arrays->softening.longest);
  if (arrays->dipole[0] || arrays->hessians || within)
    return fs_sum_any_sources(arrays, place, first, end, step);
  return fs_is_endless(law) ? fs_sum_charges(arrays, true, place, first, end, step)
                            : fs_sum_charges(arrays, false, place, first, end, step);
}

#endif
