/* The pair laws, and a source's terms under any of them.
 *
 * A law is a potential f(r). With x the target's position less the source's, the operator D = (1 / r) d/dr
 * gives all its derivatives: the gradient is x Df, the Hessian I Df + x x DDf. To stay within range, D^k f is
 * kept as c_k / L^(2k + 1), for a length L that suits the pair. */
#ifndef FS_LAWS_H
#define FS_LAWS_H

#include "base/portable.h"
#include "farsum.h"

#define FS_SPLINE_SUPPORT 2.8 /* in Plummer-equivalent lengths */

/* The cubic spline (Springel 2005, MNRAS 364, 1105, eq. 4, integrated): c_k at u = r / L, where L is the
 * support. The core is u < 1/2, the shell reaches to 1, and v is 1 / u. Macros, so that u may be a SIMD
 * vector of T. */
#define FS_SPLINE_CORE_0(T, u) ((T)2.8 + (u) * (u) * ((T)(-16.0 / 3) + (u) * (u) * ((T)9.6 - (T)6.4 * (u))))
#define FS_SPLINE_CORE_1(T, u) ((T)(-32.0 / 3) + (u) * (u) * ((T)38.4 - (T)32 * (u)))
#define FS_SPLINE_CORE_2(T, u) ((T)76.8 - (T)96 * (u))
#define FS_SPLINE_CORE_3(T, v) ((T)-96 * (v))
/* In w = 1 - u, the shell keeps its digits near the edge. */
#define FS_SPLINE_SHELL_0(T, w, v)                                                                           \
  ((v) * ((T)1 - (w) * (w) * (w) * (w) * (w) * ((T)3.2 - (T)(32.0 / 15) * (w))))
#define FS_SPLINE_SHELL_1(T, w, v)                                                                           \
  ((v) * (v) * (v) * ((w) * (w) * (w) * (w) * ((T)16 + (w) * ((T)-25.6 + (T)(32.0 / 3) * (w))) - (T)1))
#define FS_SPLINE_SHELL_2(T, u, v) ((v) * ((T)48 - (T)0.2 * (v) * (v) * (v) * (v)) - (T)76.8 + (T)32 * (u))
#define FS_SPLINE_SHELL_3(T, v) ((v) * ((T)32 + (v) * (v) * ((v) * (v) * (v) * (v) - (T)48)))

typedef struct {
  double inverse, c[4]; /* 1 / L, and the c_k */
} fs_radial;

typedef struct {
  double entry[6]; /* xx, yy, zz, xy, xz, yz */
} fs_hessian;

typedef struct {
  double potential, gradient[3];
  fs_hessian hessian;
} fs_field;

FS_SHARED fs_field fs_no_field(void) {
  const fs_field none = {0, {0, 0, 0}, {{0, 0, 0, 0, 0, 0}}};
  return none;
}

FS_SHARED fs_field fs_add_fields(fs_field a, fs_field b) {
  a.potential += b.potential;
  FS_UNROLL for (int k = 0; k < 3; k++) a.gradient[k] += b.gradient[k];
  FS_UNROLL for (int k = 0; k < 6; k++) a.hessian.entry[k] += b.hessian.entry[k];
  return a;
}

FS_SHARED fs_field fs_scale_field(fs_field field, double factor) {
  field.potential *= factor;
  FS_UNROLL for (int k = 0; k < 3; k++) field.gradient[k] *= factor;
  FS_UNROLL for (int k = 0; k < 6; k++) field.hessian.entry[k] *= factor;
  return field;
}

FS_SHARED int fs_hessian_entry(int row, int column) { return row == column ? row : row + column + 2; }

/* The squared Frobenius norm. */
FS_SHARED double fs_hessian_square(const fs_hessian *hessian) {
  double square = 0;
  for (int i = 0; i < 6; i++) square += (i < 3 ? 1 : 2) * fs_square(hessian->entry[i]);
  return square;
}

/* 1 / r, and Plummer's law with L^2 = r^2 + length^2. */
FS_SHARED fs_radial fs_newton_radial(double inverse) {
  const fs_radial radial = {inverse, {1, -1, 3, -15}};
  return radial;
}

FS_SHARED fs_radial fs_spline_radial(double distance, double support) {
  const double inverse = 1 / support, u = distance * inverse, w = 1 - u;
  const double v = u > 1e-100 ? 1 / u : 0; /* what it multiplies is of order u^3 */
  const fs_radial core = {inverse,
                          {FS_SPLINE_CORE_0(double, u), FS_SPLINE_CORE_1(double, u),
                           FS_SPLINE_CORE_2(double, u), FS_SPLINE_CORE_3(double, v)}};
  if (u < 0.5) return core;
  const fs_radial shell = {inverse,
                           {FS_SPLINE_SHELL_0(double, w, v), FS_SPLINE_SHELL_1(double, w, v),
                            FS_SPLINE_SHELL_2(double, u, v), FS_SPLINE_SHELL_3(double, v)}};
  return shell;
}

/* At a squared distance. With no length, a pair at zero distance gives nothing. */
FS_SHARED fs_radial fs_radial_at(farsum_softening kernel, double square, double length) {
  const double support = FS_SPLINE_SUPPORT * length;
  if (kernel == FARSUM_PLUMMER)
    square += length * length;
  else if (square < support * support)
    return fs_spline_radial(sqrt(square), support);
  return fs_newton_radial(square > 0 ? fs_inverse_sqrt(square) : 0);
}

/* Of a charge under the plain law, without the Hessian. */
FS_SHARED fs_field fs_charge_field(const double apart[3], double charge) {
  const double square = fs_dot(apart, apart), inverse = square > 0 ? fs_inverse_sqrt(square) : 0;
  const double pull = -charge * inverse * inverse * inverse;
  const fs_field field = {charge * inverse, {pull * apart[0], pull * apart[1], pull * apart[2]}, {{0}}};
  return field;
}

/* Of a charge and a dipole, at `apart` from them. */
FS_SHARED fs_field fs_source_field(fs_radial law, const double apart[3], double charge,
                                   const double dipole[3]) {
  const double unit = law.inverse, w[3] = {apart[0] * unit, apart[1] * unit, apart[2] * unit};
  const double d[3] = {dipole[0] * unit, dipole[1] * unit, dipole[2] * unit};
  const double along = fs_dot(d, w);
  const double first = charge * law.c[1] - along * law.c[2], second = charge * law.c[2] - along * law.c[3];
  fs_field field;
  field.potential = (charge * law.c[0] - along * law.c[1]) * unit;
  FS_UNROLL for (int i = 0; i < 3; i++) {
    field.gradient[i] = (first * w[i] - law.c[1] * d[i]) * unit * unit;
    FS_UNROLL for (int j = i; j < 3; j++) field.hessian.entry[fs_hessian_entry(i, j)] =
        (second * w[i] * w[j] - law.c[2] * (d[i] * w[j] + w[i] * d[j]) + (i == j ? first : 0)) * unit * unit *
        unit;
  }
  return field;
}

#endif
