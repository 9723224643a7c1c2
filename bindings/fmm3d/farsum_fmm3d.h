/* The Laplace interface of FMM3D 2.1, on farsum: the kernel is 1 / (4 pi r), integers have 64 bits, and every
 * argument is passed by reference. doc/fmm3d.md is the manual. The table below declares
 *
 *   lfmm3d_{s,t,st}_{c,d,cd}_{p,g,h}_      (eps, nsource, source, STRENGTHS, PLACES, ier)
 *   lfmm3d_{s,t,st}_{c,d,cd}_{p,g,h}_vec_  (nd, eps, nsource, source, STRENGTHS, PLACES, ier)
 *   l3ddirect{c,d,cd}{p,g,h}_              (nd, source, STRENGTHS, nsource, targ, ntarg, FIELDS, thresh)
 *
 * such as lfmm3d_st_c_g_(eps, nsource, source, charge, pot, grad, ntarg, targ, pottarg, gradtarg, ier).
 * SPDX-License-Identifier: BSD-3-Clause */
#ifndef FARSUM_FMM3D_H
#define FARSUM_FMM3D_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* libfarsum_fmm3d_v1 has the interface of FMM3D 1.0 instead, whose kernel is 1 / r. Its callers define this,
 * as pkg-config's flags do. */
#ifdef FARSUM_FMM3D_V1
typedef int32_t farsum_fmm3d_int;
#else
typedef int64_t farsum_fmm3d_int;
#endif

/* Values of `ier` other than 0. After a failure the outputs hold NaN, unless a count was refused. */
#define FARSUM_FMM3D_OUT_OF_MEMORY 4
#define FARSUM_FMM3D_FAILED 100 /* plus the farsum_status */

/* Macros that end in an underscore are not for callers. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* STRENGTHS */
#define FARSUM_c_(X) X(const double, charge)
#define FARSUM_d_(X) X(const double, dipvec)
#define FARSUM_cd_(X) FARSUM_c_(X) FARSUM_d_(X)

/* FIELDS */
#define FARSUM_p_(X, suffix) X(double, pot##suffix)
#define FARSUM_g_(X, suffix) FARSUM_p_(X, suffix) X(double, grad##suffix)
#define FARSUM_h_(X, suffix) FARSUM_g_(X, suffix) X(double, hess##suffix)

/* PLACES */
#define FARSUM_s_(X, fields) FARSUM_##fields##_(X, )
#define FARSUM_t_(X, fields) X(const farsum_fmm3d_int, ntarg) X(const double, targ) FARSUM_##fields##_(X, targ)
#define FARSUM_st_(X, fields) FARSUM_s_(X, fields) FARSUM_t_(X, fields)

/* Each function's arguments but the last. */
#define FARSUM_FAST_ARGUMENTS_(X, places, strengths, fields) \
  X(const double, eps) X(const farsum_fmm3d_int, nsource) X(const double, source) FARSUM_##strengths##_(X) \
  FARSUM_##places##_(X, fields)
#define FARSUM_DIRECT_ARGUMENTS_(X, strengths, fields) \
  X(const farsum_fmm3d_int, nd) X(const double, source) FARSUM_##strengths##_(X) X(const farsum_fmm3d_int, nsource) \
  X(const double, targ) X(const farsum_fmm3d_int, ntarg) FARSUM_##fields##_(X, targ)

#define FARSUM_PARAMETER_(type, name) type *name,
#define FARSUM_FAST_(places, strengths, fields) \
  void lfmm3d_##places##_##strengths##_##fields##_( \
      FARSUM_FAST_ARGUMENTS_(FARSUM_PARAMETER_, places, strengths, fields) farsum_fmm3d_int *ier)
#define FARSUM_FAST_VEC_(places, strengths, fields) \
  void lfmm3d_##places##_##strengths##_##fields##_vec_( \
      const farsum_fmm3d_int *nd, FARSUM_FAST_ARGUMENTS_(FARSUM_PARAMETER_, places, strengths, fields) farsum_fmm3d_int *ier)
#define FARSUM_DIRECT_(strengths, fields) \
  void l3ddirect##strengths##fields##_( \
      FARSUM_DIRECT_ARGUMENTS_(FARSUM_PARAMETER_, strengths, fields) const double *thresh)

#define FARSUM_EACH_KIND_(X) X(c, p) X(c, g) X(c, h) X(d, p) X(d, g) X(d, h) X(cd, p) X(cd, g) X(cd, h)

#define FARSUM_DECLARE_(strengths, fields) \
  FARSUM_FAST_(s, strengths, fields); FARSUM_FAST_VEC_(s, strengths, fields); \
  FARSUM_FAST_(t, strengths, fields); FARSUM_FAST_VEC_(t, strengths, fields); \
  FARSUM_FAST_(st, strengths, fields); FARSUM_FAST_VEC_(st, strengths, fields); \
  FARSUM_DIRECT_(strengths, fields);

FARSUM_EACH_KIND_(FARSUM_DECLARE_)

/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#ifdef __cplusplus
}
#endif
#endif
