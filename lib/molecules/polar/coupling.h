/* The energy of two multipoles under any kernel, and its derivatives. Coulomb's law, Thole's damping and
 * Kirkwood's reaction field differ only in their radial factors. */
#ifndef FS_POLAR_COUPLING_H
#define FS_POLAR_COUPLING_H

#include "pair/higher.h"

enum { FS_DEGREES = 3 };

/* The quadrupole is traceless. */
typedef struct {
  double charge, dipole[3], quadrupole[6];
} fs_multipole;

typedef struct {
  double along[3];
} fs_vector;

FS_SHARED fs_multipole fs_as_multipole(fs_vector dipole) {
  const fs_multipole moments = {0, {dipole.along[0], dipole.along[1], dipole.along[2]}, {0}};
  return moments;
}

/* A source's potential at r is q g_0 + (d . r) g_1 + (r . Q . r) g_2. This has (1 / r d / dr)^k g_l as
 * [l][k]. */
typedef struct {
  double of[FS_DEGREES][4];
} fs_kernel_table;

/* What multiplies each invariant of a target A, a source B and their separation r. */
typedef struct {
  double radial[FS_DEGREES][FS_DEGREES]; /* the products of q, d . r and r . Q . r, of A and of B */
  double dipoles;                        /* d_A . d_B */
  double mixed;                          /* 2 (d_A . Q_B . r - d_B . Q_A . r) */
  double pulls;                          /* 4 (Q_A . r) . (Q_B . r) */
  double quadrupoles;                    /* 2 Q_A : Q_B */
} fs_coupling;

/* The mean of A's energy in B's field and B's in A's. With a `shift` of 1, its derivative by r^2 / 2. */
FS_SHARED fs_coupling fs_coupling_of(const fs_kernel_table *g, int shift) {
  fs_coupling c;
  FS_UNROLL for (int k = 0; k < FS_DEGREES; k++) {
    FS_UNROLL for (int l = 0; l < FS_DEGREES; l++) c.radial[k][l] =
        (g->of[l][k + shift] + ((k + l) % 2 ? -g->of[k][l + shift] : g->of[k][l + shift])) / 2;
  }
  c.dipoles = g->of[1][shift], c.mixed = (g->of[2][shift] - g->of[1][1 + shift]) / 2;
  c.pulls = g->of[2][1 + shift], c.quadrupoles = g->of[2][shift];
  return c;
}

/* A multipole as a pair sees it. Unless it is `whole`, only its dipole counts. */
typedef struct {
  const fs_multipole *moments;
  bool whole;
  double radial[FS_DEGREES], pull[3]; /* the latter is Q . r */
} fs_pole;

FS_SHARED fs_pole fs_pole_of(const fs_multipole *moments, bool whole, const double r[3]) {
  fs_pole pole = {moments, whole, {moments->charge, fs_dot(moments->dipole, r), 0}, {0, 0, 0}};
  if (whole) fs_apply(moments->quadrupole, r, pole.pull), pole.radial[2] = fs_dot(pole.pull, r);
  return pole;
}

/* The factor of A's radial invariant of degree k. */
FS_SHARED double fs_radial_row(const fs_coupling *c, int k, const fs_pole *b) {
  const double dipolar = c->radial[k][1] * b->radial[1];
  return b->whole ? dipolar + c->radial[k][0] * b->radial[0] + c->radial[k][2] * b->radial[2] : dipolar;
}

FS_SHARED double fs_coupled_energy(const fs_coupling *c, const fs_pole *a, const fs_pole *b) {
  double energy =
      a->radial[1] * fs_radial_row(c, 1, b) + c->dipoles * fs_dot(a->moments->dipole, b->moments->dipole);
  if (b->whole) energy += 2 * c->mixed * fs_dot(a->moments->dipole, b->pull);
  if (a->whole)
    energy += a->radial[0] * fs_radial_row(c, 0, b) + a->radial[2] * fs_radial_row(c, 2, b) -
              2 * c->mixed * fs_dot(b->moments->dipole, a->pull);
  if (a->whole && b->whole)
    energy += 4 * c->pulls * fs_dot(a->pull, b->pull) +
              2 * c->quadrupoles * fs_contract(a->moments->quadrupole, b->moments->quadrupole);
  return energy;
}

/* Adds `factor` times the energy's derivative by the target's dipole. */
FS_SHARED void fs_add_coupled_gradient(double gradient[3], double factor, const fs_coupling *c,
                                       const fs_pole *b, const double r[3]) {
  const double outwards = fs_radial_row(c, 1, b);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const double dipolar = outwards * r[k] + c->dipoles * b->moments->dipole[k];
    gradient[k] += factor * (b->whole ? dipolar + 2 * c->mixed * b->pull[k] : dipolar);
  }
}

/* Adds that by its quadrupole. */
FS_SHARED void fs_add_coupled_hessian(fs_hessian *hessian, const fs_coupling *c, const fs_pole *b,
                                      const double r[3]) {
  const double outwards = fs_radial_row(c, 2, b);
  double oblique[3];
  FS_UNROLL for (int k = 0; k < 3; k++) {
    oblique[k] = outwards / 2 * r[k] - c->mixed * b->moments->dipole[k];
    if (b->whole) oblique[k] += 2 * c->pulls * b->pull[k];
  }
  FS_UNROLL for (int i = 0; i < 3; i++) {
    FS_UNROLL for (int j = i; j < 3; j++) {
      const int entry = fs_hessian_entry(i, j);
      hessian->entry[entry] += oblique[i] * r[j] + oblique[j] * r[i];
      if (b->whole) hessian->entry[entry] += 2 * c->quadrupoles * b->moments->quadrupole[entry];
    }
  }
}

/* Adds `factor` times its derivative by the target's position. `c` has the coupling at both shifts. */
FS_SHARED void fs_add_coupled_pull(double pull[3], double factor, const fs_coupling c[2], const fs_pole *a,
                                   const fs_pole *b, const double r[3]) {
  double by_b[FS_DEGREES], of_b[3], of_a[3], turned[2][3];
  FS_UNROLL for (int l = 1; l < FS_DEGREES; l++) {
    by_b[l] = c->radial[1][l] * a->radial[1];
    if (a->whole) by_b[l] += c->radial[0][l] * a->radial[0] + c->radial[2][l] * a->radial[2];
  }
  FS_UNROLL for (int k = 0; k < 3; k++) {
    of_b[k] = 2 * c->mixed * a->moments->dipole[k], of_a[k] = -2 * c->mixed * b->moments->dipole[k];
    if (a->whole && b->whole) of_b[k] += 4 * c->pulls * a->pull[k], of_a[k] += 4 * c->pulls * b->pull[k];
  }
  if (a->whole) fs_apply(a->moments->quadrupole, of_a, turned[0]);
  if (b->whole) fs_apply(b->moments->quadrupole, of_b, turned[1]);
  const double outwards = fs_coupled_energy(&c[1], a, b);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    double term =
        outwards * r[k] + fs_radial_row(c, 1, b) * a->moments->dipole[k] + by_b[1] * b->moments->dipole[k];
    if (a->whole) term += 2 * fs_radial_row(c, 2, b) * a->pull[k] + turned[0][k];
    if (b->whole) term += 2 * by_b[2] * b->pull[k] + turned[1][k];
    pull[k] += factor * term;
  }
}

#endif
