/* l3ddirect*: a plain sum on the calling thread. farsum's own has no threshold, and a plan would cost more
 * than the few pairs that these are often called for. */
#include <float.h>
#include <math.h>
#include <stdbool.h>

#include "call.h"

#define SPECIALISED static inline __attribute__((always_inline))

enum { BLOCK = 64 };

/* Some sources as one target sees them. All densities share this. */
typedef struct {
  int64_t first;
  int count;
  double inverse[BLOCK];      /* of the distance; 0 for a pair left out */
  double direction[3][BLOCK]; /* from the source */
} block;

static void look_from(const double target[3], const double *sources, double thresh, block *seen) {
  const double *source = sources + 3 * seen->first;
  const double least = thresh * thresh > DBL_MIN ? thresh * thresh : DBL_MIN;
#pragma omp simd
  for (int j = 0; j < seen->count; j++) {
    const double x = target[0] - source[3 * j], y = target[1] - source[3 * j + 1],
                 z = target[2] - source[3 * j + 2], square = x * x + y * y + z * z;
    const double inverse = 1 / sqrt(square < least ? INFINITY : square);
    seen->inverse[j] = inverse;
    seen->direction[0][j] = x * inverse;
    seen->direction[1][j] = y * inverse;
    seen->direction[2][j] = z * inverse;
  }
}

/* With u the direction and e the dipole over the distance, the potential is (q + e.u) / r. */
SPECIALISED void add_block(const fs_fmm3d_call *call, const block *seen, int64_t target, int64_t density,
                           bool dipoles, int derivatives) {
  static const double no_charge = 0;
  const int64_t nd = *call->nd, charge_step = call->charge ? nd : 0;
  const double *charge = call->charge ? call->charge + seen->first * nd + density : &no_charge;
  const double *dipole = dipoles ? call->dipvec + 3 * seen->first * nd + density : &no_charge;
  double p = 0, gx = 0, gy = 0, gz = 0, xx = 0, yy = 0, zz = 0, xy = 0, xz = 0, yz = 0;
#pragma omp simd reduction(+ : p, gx, gy, gz, xx, yy, zz, xy, xz, yz)
  for (int j = 0; j < seen->count; j++) {
    const double r1 = seen->inverse[j], r2 = r1 * r1, r3 = r2 * r1, q = charge[j * charge_step];
    const double x = seen->direction[0][j], y = seen->direction[1][j], z = seen->direction[2][j];
    /* Unlike 0.0, -0.0 is a term that the compiler may drop. */
    const double ex = dipoles ? dipole[3 * j * nd] * r1 : -0.0,
                 ey = dipoles ? dipole[(3 * j + 1) * nd] * r1 : -0.0,
                 ez = dipoles ? dipole[(3 * j + 2) * nd] * r1 : -0.0;
    const double along = dipoles ? ex * x + ey * y + ez * z : -0.0, first = q + 3 * along;
    p += (q + along) * r1;
    if (derivatives < 1) continue;
    gx += (ex - first * x) * r2, gy += (ey - first * y) * r2, gz += (ez - first * z) * r2;
    if (derivatives < 2) continue;
    /* The Hessian is (u v' + v u' - first I) / r^3. */
    const double half = 1.5 * (q + 5 * along), vx = half * x - 3 * ex, vy = half * y - 3 * ey,
                 vz = half * z - 3 * ez;
    xx += (2 * x * vx - first) * r3, yy += (2 * y * vy - first) * r3, zz += (2 * z * vz - first) * r3;
    xy += (x * vy + y * vx) * r3, xz += (x * vz + z * vx) * r3, yz += (y * vz + z * vy) * r3;
  }
  const double gradient[3] = {gx, gy, gz}, hessian[6] = {xx, yy, zz, xy, xz, yz};
  call->pottarg[target * nd + density] += FS_KERNEL_FACTOR * p;
  for (int k = 0; k < 3 && derivatives >= 1; k++)
    call->gradtarg[(3 * target + k) * nd + density] += FS_KERNEL_FACTOR * gradient[k];
  for (int k = 0; k < 6 && derivatives >= 2; k++)
    call->hesstarg[(6 * target + k) * nd + density] += FS_KERNEL_FACTOR * hessian[k];
}

SPECIALISED void add_densities(const fs_fmm3d_call *call, const block *seen, int64_t target, bool dipoles) {
  for (int64_t density = 0; density < *call->nd; density++)
    if (call->hesstarg)
      add_block(call, seen, target, density, dipoles, 2);
    else if (call->gradtarg)
      add_block(call, seen, target, density, dipoles, 1);
    else
      add_block(call, seen, target, density, dipoles, 0);
}

void fs_fmm3d_direct(const fs_fmm3d_call *call, double thresh) {
  block seen;
  for (seen.first = 0; seen.first < *call->nsource; seen.first += BLOCK) {
    seen.count = *call->nsource - seen.first < BLOCK ? (int)(*call->nsource - seen.first) : BLOCK;
    for (int64_t target = 0; target < *call->ntarg; target++) {
      look_from(call->targ + 3 * target, call->source, thresh, &seen);
      if (call->dipvec)
        add_densities(call, &seen, target, true);
      else
        add_densities(call, &seen, target, false);
    }
  }
}
