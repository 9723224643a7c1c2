/* The radial factors of Thole's damping (1981, Chem. Phys. 59, 341), in AMOEBA's exponential form, and of the
 * generalized Kirkwood solvent (Schnieders and Ponder 2007, J. Chem. Theory Comput. 3, 2083). */
#ifndef FS_POLAR_KERNELS_H
#define FS_POLAR_KERNELS_H

#include "molecules/polar/coupling.h"

enum { FS_RADIAL_POWERS = FS_DEGREES + 3 };

#define FS_KIRKWOOD_CONSTANT 2.455

/* (2n - 1)!! / r^(2n + 1); zeros at r = 0. */
FS_SHARED void fs_coulomb_powers(double square, double power[FS_RADIAL_POWERS]) {
  power[0] = square > 0 ? fs_inverse_sqrt(square) : 0;
  FS_UNROLL for (int n = 1; n < FS_RADIAL_POWERS; n++) power[n] =
      power[n - 1] * (2 * n - 1) * fs_square(power[0]);
}

/* The share of each power that damping takes away. Every damped pair has a dipole, so no others count. */
FS_SHARED void fs_thole_tails(double v, double tail[FS_RADIAL_POWERS]) {
  tail[0] = tail[5] = 0;
  tail[1] = exp(-v), tail[2] = (1 + v) * tail[1], tail[3] = (1 + v + 0.6 * v * v) * tail[1];
  tail[4] = (1 + v + (18 + 9 * v) * v * v / 35) * tail[1];
}

/* `damped` times the damped kernel, less `bare` times Coulomb's. */
FS_SHARED fs_kernel_table fs_thole_table(const double power[FS_RADIAL_POWERS],
                                         const double tail[FS_RADIAL_POWERS], double damped, double bare) {
  fs_kernel_table g;
  FS_UNROLL for (int l = 0; l < FS_DEGREES; l++) {
    FS_UNROLL for (int k = 0; k < 4; k++) g.of[l][k] =
        (k % 2 ? -power[l + k] : power[l + k]) * (damped - bare - damped * tail[l + k]);
  }
  return g;
}

/* The reaction field between Born radii whose product is `area`, less `bare` times its limit far away. */
FS_SHARED fs_kernel_table fs_kirkwood_table(double square, const double power[FS_RADIAL_POWERS], double area,
                                            const double reaction[FS_DEGREES], double bare) {
  const double rate = 1 / (FS_KIRKWOOD_CONSTANT * area), gaussian = exp(-rate * square),
               first = 1 - gaussian / FS_KIRKWOOD_CONSTANT,
               second = 2 * rate * gaussian / FS_KIRKWOOD_CONSTANT,
               third = -2 * rate * second; /* the derivatives of half the squared effective distance */
  double smooth[FS_RADIAL_POWERS];
  fs_coulomb_powers(square + area * gaussian, smooth);
  fs_kernel_table g;
  FS_UNROLL for (int l = 0; l < FS_DEGREES; l++) {
    const double *b = smooth + l,
                 whole[4] = {b[0], -b[1] * first, b[2] * first * first - b[1] * second,
                             (3 * b[2] * second - b[3] * first * first) * first - b[1] * third};
    FS_UNROLL for (int k = 0; k < 4; k++) g.of[l][k] =
        reaction[l] * (whole[k] - (k % 2 ? -bare : bare) * power[l + k]);
  }
  return g;
}

/* Its derivative by the logarithm of either radius, since each entry is homogeneous in all lengths. */
FS_SHARED fs_kernel_table fs_by_born_radius(const fs_kernel_table *g, double square) {
  fs_kernel_table by = {{{0}}};
  FS_UNROLL for (int l = 0; l < FS_DEGREES; l++) {
    FS_UNROLL for (int k = 0; k < 3; k++) by.of[l][k] =
        -(l + k + 0.5) * g->of[l][k] - square / 2 * g->of[l][k + 1];
  }
  return by;
}

#endif
