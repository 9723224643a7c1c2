/* Real solid harmonics in Schmidt's normalisation, in which
 *
 *   1 / |x - y| = sum over terms i of R_i(y) I_i(x)  for |y| < |x|,   I_i(x) = R_i(x / |x|^2) / |x|.
 *
 * Term n (n + 1) + m is the cosine (m >= 0) or sine (m < 0) harmonic of degree n and order |m|:
 *
 *   R_{n,m} + i R_{n,-m} = fs_monic_scale(n, m) (x + i y)^m p_{n,m}(z, r^2),   m >= 0,
 *
 * where p_{m,m} = 1 and p_{n+1,m} = z p_{n,m} - fs_recurrence(n, m) r^2 p_{n-1,m}. So R_{1,1} = x,
 * R_{1,-1} = y and R_{1,0} = z, and the squares of a degree's terms add up to r^(2n).
 *
 * In a cell of side h, with u a position relative to its centre in units of h:
 *
 *   multipole  M_i = sum over sources of q R_i(u),   potential outside = sum of M_i I_i(u) / h;
 *   local      L_i = sum over sources of q I_i(u),   potential inside  = sum of L_i R_i(u) / h.
 *
 * P2L is therefore P2M, and M2P is L2P, at the inverted point u / |u|^2 with a factor 1 / |u|. */
#ifndef FS_HARMONICS_H
#define FS_HARMONICS_H

#include "base/portable.h"
FS_BEGIN_C

FS_SHARED int fs_terms(int order) { return (order + 1) * (order + 1); }
FS_SHARED int fs_term(int n, int m) { return n * (n + 1) + m; }
FS_SHARED int fs_term_degree(int term) { return (int)sqrtf((float)term + 0.5F); }

/* Expansions are stored as [cell][fs_padded_terms], with zeros as padding. */
FS_SHARED int fs_padded_terms(int order) { return (fs_terms(order) + 31) / 32 * 32; }

/* Bit k is set if the term changes sign when axis k is mirrored. */
FS_SHARED int fs_term_parity(int term) {
  const int n = fs_term_degree(term), m = term - fs_term(n, 0), sine = m < 0;
  return ((m + sine) & 1) | sine << 1 | ((n + m) & 1) << 2;
}

FS_SHARED double fs_recurrence(int n, int m) { return (double)(n * n - m * m) / (4 * n * n - 1); }

double fs_monic_scale(int n, int m);

/* A weighted term of an expansion. A term that does not exist has index 0 and weight 0. */
typedef struct {
  int32_t term;
  double weight;
} fs_share;

/* The derivative of an expansion along an axis, per unit of u, is another expansion: a local's of one degree
 * less, a multipole's of one more. Its coefficient `term` is the sum of two shares of the original's, which
 * has degrees 0 to `order`. */
void fs_local_derivative(int order, int axis, int term, fs_share shares[2]);
void fs_multipole_derivative(int order, int axis, int term, fs_share shares[2]);

FS_END_C
#endif
