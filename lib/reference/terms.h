/* Pair terms, several side by side in lanes, and their compensated sums. */
#ifndef FS_REFERENCE_TERMS_H
#define FS_REFERENCE_TERMS_H

#include "reference/direct.h"
#include "reference/profile.h"
#include "reference/wide.h"

enum { LANES = 8 };

/* Where each output starts among a tally's components. */
enum { POTENTIAL = 0, GRADIENT = 1, HESSIAN = 4, COMPONENTS = 10, OUTPUTS = 3 };

typedef struct {
  double sum[COMPONENTS][LANES], lost[COMPONENTS][LANES];
  double largest[OUTPUTS][LANES], summed[OUTPUTS][LANES];
} tally;

/* Directions point from the source to the target. */
typedef struct {
  double charge[LANES], dipole[3][LANES];
  double distance[LANES], direction[3][LANES], length[LANES];
  double inverse[LANES], value[LANES], slope[LANES], even[LANES], radial[LANES], mixed[LANES], cubic[LANES];
} pairs;

#define INLINED static inline __attribute__((always_inline))

INLINED void add_term(tally *t, int component, int lane, double term) {
  const fs_wide sum = fs_two_sum(t->sum[component][lane], term);
  t->lost[component][lane] += sum.low;
  t->sum[component][lane] = sum.high;
}

INLINED void add_size(tally *t, int output, int lane, double largest, double summed) {
  t->largest[output][lane] = FS_MAX(t->largest[output][lane], largest);
  t->summed[output][lane] += summed;
}

INLINED void add_plain_charge(tally *t, int lane, double charge, double dx, double dy, double dz) {
  const double coincident = fabs(dx) + fabs(dy) + fabs(dz) == 0 ? 1.0 : 0.0;
  const double inverse = (1 - coincident) / sqrt(dx * dx + dy * dy + dz * dz + coincident);
  const double potential = charge * inverse, slope = -potential * inverse;
  add_term(t, POTENTIAL, lane, potential);
  add_term(t, GRADIENT, lane, slope * (dx * inverse));
  add_term(t, GRADIENT + 1, lane, slope * (dy * inverse));
  add_term(t, GRADIENT + 2, lane, slope * (dz * inverse));
  add_size(t, 0, lane, fabs(potential), fabs(potential));
  add_size(t, 1, lane, fabs(slope), fabs(slope));
}

INLINED void set_source(pairs *p, int lane, double charge, double dipole_x, double dipole_y,
                        double dipole_z) {
  p->charge[lane] = charge;
  p->dipole[0][lane] = dipole_x;
  p->dipole[1][lane] = dipole_y;
  p->dipole[2][lane] = dipole_z;
}

INLINED void set_separation(pairs *p, int lane, double dx, double dy, double dz) {
  const double r = sqrt(dx * dx + dy * dy + dz * dz), coincident = r == 0 ? 1.0 : 0.0;
  const double inverse = 1 / (r + coincident);
  p->distance[lane] = r;
  p->direction[0][lane] = dx * inverse;
  p->direction[1][lane] = dy * inverse;
  p->direction[2][lane] = dz * inverse;
}

INLINED void set_profile(pairs *p, int lane, fs_profile f) {
  p->inverse[lane] = f.inverse;
  p->value[lane] = f.value;
  p->slope[lane] = f.slope;
  p->even[lane] = f.even;
  p->radial[lane] = f.radial;
  p->mixed[lane] = f.mixed;
  p->cubic[lane] = f.cubic;
}

/* A dipole's term is minus the derivative of a unit charge's along it. Terms are formed for a source of unit
 * strength at unit distance, so that their squares stay in range. In its size, a dipole counts at least as
 * much as its own magnitude does, whatever its direction. */
INLINED void add_pairs(tally *t, const pairs *p, bool hessian) {
#pragma omp simd
  for (int lane = 0; lane < LANES; lane++) {
    const double charge = p->charge[lane];
    const double moment = fabs(p->dipole[0][lane]) + fabs(p->dipole[1][lane]) + fabs(p->dipole[2][lane]);
    const double inverse = p->inverse[lane], strength = fabs(charge) + moment * inverse;
    const double nothing = strength == 0 ? 1.0 : 0.0, weight = 1 / (strength + nothing), q = charge * weight;
    const double nx = p->direction[0][lane], ny = p->direction[1][lane], nz = p->direction[2][lane];
    const double dx = p->dipole[0][lane] * inverse * weight, dy = p->dipole[1][lane] * inverse * weight,
                 dz = p->dipole[2][lane] * inverse * weight;
    const double along = dx * nx + dy * ny + dz * nz, even = p->even[lane], mixed = p->mixed[lane];
    const double dipole = sqrt(dx * dx + dy * dy + dz * dz);

    double unit = strength * inverse;
    const double potential = (q * p->value[lane] - along * p->slope[lane]) * unit;
    add_term(t, POTENTIAL, lane, potential);
    const double height = FS_MAX(fabs(potential), dipole * fabs(p->slope[lane]) * unit);
    add_size(t, 0, lane, height, height);

    unit *= inverse;
    const double outward = q * p->slope[lane] - along * p->radial[lane];
    const double gx = outward * nx - even * dx, gy = outward * ny - even * dy, gz = outward * nz - even * dz;
    const double field = FS_MAX(sqrt(gx * gx + gy * gy + gz * gz), dipole * fabs(even)) * unit;
    add_term(t, GRADIENT, lane, gx * unit);
    add_term(t, GRADIENT + 1, lane, gy * unit);
    add_term(t, GRADIENT + 2, lane, gz * unit);
    add_size(t, 1, lane, field, field);
    if (!hessian) continue;

    /* diagonal I + n m + m n */
    unit *= inverse;
    const double diagonal = q * even - along * mixed,
                 half = (q * p->radial[lane] - along * p->cubic[lane]) / 2;
    const double mx = half * nx - mixed * dx, my = half * ny - mixed * dy, mz = half * nz - mixed * dz;
    const double xx = diagonal + 2 * nx * mx, yy = diagonal + 2 * ny * my, zz = diagonal + 2 * nz * mz;
    const double xy = nx * my + mx * ny, xz = nx * mz + mx * nz, yz = ny * mz + my * nz;
    const double whole = sqrt(xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz));
    const double norm = FS_MAX(whole, dipole * fabs(mixed) / 3) * unit;
    add_term(t, HESSIAN, lane, xx * unit);
    add_term(t, HESSIAN + 1, lane, yy * unit);
    add_term(t, HESSIAN + 2, lane, zz * unit);
    add_term(t, HESSIAN + 3, lane, xy * unit);
    add_term(t, HESSIAN + 4, lane, xz * unit);
    add_term(t, HESSIAN + 5, lane, yz * unit);
    add_size(t, 2, lane, norm, norm);
  }
}

static inline void merge_values(tally *into, int lane, const tally *from, int from_lane) {
  for (int k = 0; k < COMPONENTS; k++) {
    add_term(into, k, lane, from->sum[k][from_lane]);
    into->lost[k][lane] += from->lost[k][from_lane];
  }
}

static inline void merge_sizes(tally *into, int lane, const tally *from, int from_lane) {
  for (int k = 0; k < OUTPUTS; k++)
    add_size(into, k, lane, from->largest[k][from_lane], from->summed[k][from_lane]);
}

static inline double total(const tally *t, int component, int lane) {
  return t->sum[component][lane] + t->lost[component][lane];
}

static inline void store_lane(const tally *t, int lane, fs_exact *exact) {
  exact->potential = total(t, POTENTIAL, lane);
  for (int k = 0; k < 3; k++) exact->gradient[k] = total(t, GRADIENT + k, lane);
  for (int k = 0; k < 6; k++) exact->hessian[k] = total(t, HESSIAN + k, lane);
  for (int k = 0; k < OUTPUTS; k++) {
    exact->largest[k] = t->largest[k][lane];
    exact->summed[k] = t->summed[k][lane];
  }
}

#endif
