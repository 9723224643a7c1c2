/* The 63 entry points, from the header's table. */
#include "call.h"
#include "farsum_fmm3d.h"

static const farsum_fmm3d_int one_density = 1;

#define MEMBER(type, name) .name = (name),

#define FAST_BODY(densities, places, strengths, fields)                                                      \
  {                                                                                                          \
    *ier = fs_fmm3d_fast(                                                                                    \
        &(fs_fmm3d_call){.nd = (densities), FARSUM_FAST_ARGUMENTS_(MEMBER, places, strengths, fields)});     \
  }

/* clang-format off */
#define DEFINE_FAST(...) \
  FARSUM_FAST_(__VA_ARGS__) FAST_BODY(&one_density, __VA_ARGS__) \
  FARSUM_FAST_VEC_(__VA_ARGS__) FAST_BODY(nd, __VA_ARGS__)

#define DEFINE(strengths, fields) \
  DEFINE_FAST(s, strengths, fields) DEFINE_FAST(t, strengths, fields) DEFINE_FAST(st, strengths, fields) \
  FARSUM_DIRECT_(strengths, fields) { \
    fs_fmm3d_direct(&(fs_fmm3d_call){FARSUM_DIRECT_ARGUMENTS_(MEMBER, strengths, fields)}, *thresh); \
  }

FARSUM_EACH_KIND_(DEFINE)
