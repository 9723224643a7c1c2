/* Ewald's split of 1 / r, for solid harmonics of any degree (Nijboer and de Wette 1957, Physica 23, 309). */
#ifndef FS_BOXES_SCREENING_H
#define FS_BOXES_SCREENING_H

#include "boxes/passes.h"

/* Sets weight[n], for n up to `top`, to what is left of 1 / r^(2n + 1) without its smooth part; or, if
 * `removed`, to minus that part. Either way its derivative by r^2 is -(n + 1/2) weight[n + 1]. */
FS_SHARED void fs_screen(double alpha, double square, bool removed, unsigned top, double weight[]) {
  const double x = alpha * alpha * square;
  double term = 1.1283791670955125739 * alpha * exp(-x); /* alpha^(2n + 1) exp(-x) / Gamma(n + 3/2) */
  if (!removed || x > top + 8) {
    const double distance = sqrt(square), inverse = 1 / square;
    double screened = erfc(alpha * distance) * distance * inverse, whole = removed ? distance * inverse : 0;
    for (unsigned n = 0; n <= top; n++) {
      weight[n] = screened - whole;
      screened = (screened + term) * inverse, whole *= inverse, term *= alpha * alpha / (n + 1.5);
    }
    return;
  }
  for (unsigned n = 0; n <= top; n++) weight[n] = -term, term *= alpha * alpha / (n + 1.5);
  term = weight[top];
  for (unsigned n = top; fabs(term) > 1e-17 * fabs(weight[top]); n++) weight[top] += term *= x / (n + 1.5);
  for (unsigned n = top; n > 0; n--) weight[n - 1] += square * weight[n];
}

/* A slab is summed as a cell whose third edge ends in a vacuum, under a kernel that is cut off halfway to the
 * next slab (Vico, Greengard and Ferrando 2016, J. Comput. Phys. 323, 191). */
typedef struct {
  double alpha, volume;
  double end, normal[3]; /* of the kernel; 0 in three periodic directions */
} fs_split;

typedef struct {
  double at[3];
  double weight; /* the smooth part's transform, over the volume */
  /* What the kernel's end adds to its derivative by a strain: multiples of the outer square of each. */
  double by_wave, by_normal;
} fs_wave;

/* Of the part that is at right angles to the normal, or to a wire. */
FS_SHARED double fs_length_in_plane(const fs_split *split, const double at[3]) {
  const double across = fs_dot(split->normal, at);
  double in_plane[3];
  FS_UNROLL for (int k = 0; k < 3; k++) in_plane[k] = at[k] - across * split->normal[k];
  return fs_dot(in_plane, in_plane) > 1e-26 * fs_dot(at, at) ? fs_length(in_plane) : 0; /* else rounding */
}

/* Under a kernel without an end. At zero it makes the mean potential vanish, which puts a uniform background
 * under any net charge. */
FS_SHARED double fs_whole_weight(const fs_split *split, double square) {
  const double smoothing = 1 / (4 * fs_square(split->alpha));
  return 2 * FS_TWO_PI / split->volume * (square > 0 ? exp(-smoothing * square) / square : -smoothing);
}

/* In a slab, the weight at zero leaves the potential of a sheet at -2 pi sigma |z|. */
FS_SHARED void fs_weigh_wave(const fs_split *split, fs_wave *wave) {
  const double square = fs_dot(wave->at, wave->at);
  wave->weight = fs_whole_weight(split, square), wave->by_wave = wave->by_normal = 0;
  if (split->end == 0) return;
  if (square == 0) {
    wave->weight = -FS_TWO_PI / split->volume * fs_square(split->end), wave->by_normal = 2 * wave->weight;
    return;
  }
  const double along = fs_length_in_plane(split, wave->at), across = fs_dot(split->normal, wave->at),
               angle = across * split->end, per_along = along > 0 ? 1 / along : 0;
  const double cut = wave->weight * exp(-along * split->end) * (cos(angle) - across * per_along * sin(angle));
  wave->weight -= cut;
  wave->by_wave = -cut * split->end * per_along, wave->by_normal = -square * wave->by_wave;
}

/* Adds `factor` times the weight's derivative by a strain, which moves the wave against it. */
FS_SHARED void fs_strain_weight(const fs_split *split, const fs_wave *wave, double factor, double strain[6]) {
  const double square = fs_dot(wave->at, wave->at), energy = factor * wave->weight;
  FS_UNROLL for (int k = 0; k < 3; k++) strain[k] -= energy;
  if (square > 0)
    fs_add_moment(strain, energy * (2 / square + 0.5 / fs_square(split->alpha)) + factor * wave->by_wave,
                  wave->at, wave->at);
  if (split->end > 0) fs_add_moment(strain, factor * wave->by_normal, split->normal, split->normal);
}

#endif
