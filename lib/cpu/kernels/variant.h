/* Compiles all kernels as the table FS_VARIANT, in float if FS_FLOAT, for vectors of FS_VECTOR_BYTES. */
#include "cpu/boxes.h"
#include "cpu/kernels.h"
#include "sum/backend.h"

#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#if FS_VECTOR_BYTES == 16 || defined(__x86_64__)

#define FS_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define FS_TARGET(features)                                                                                  \
  FS_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#else
#define FS_TARGET(features) FS_PRAGMA(GCC target(features))
#endif

#if FS_VECTOR_BYTES == 64
FS_TARGET("avx512f,avx512dq,avx512vl,avx2,fma")
#elif FS_VECTOR_BYTES == 32
FS_TARGET("avx2,fma")
#endif

#include "cpu/kernels/box_far.h"
#include "cpu/kernels/box_general.h"
#include "cpu/kernels/evaluate.h"
#include "cpu/kernels/expand.h"
#include "cpu/kernels/m2l.h"
#include "cpu/kernels/moments.h"
#include "cpu/kernels/p2p.h"
#include "cpu/kernels/p2p_general.h"
#include "cpu/kernels/p2p_vectors.h"
#include "cpu/kernels/separate.h"
#include "cpu/kernels/short_pairs.h"
#include "cpu/kernels/soften.h"
#include "cpu/kernels/sweeps.h"
#include "cpu/kernels/systems.h"
#if FS_FLOAT
#include "cpu/kernels/views.h"
#else
#include "cpu/kernels/higher.h"
#include "cpu/kernels/mesh.h"
#endif

#if FS_VECTOR_BYTES > 16 && defined(__clang__)
#pragma clang attribute pop
#endif

const fs_kernels FS_VARIANT = {.p2p = p2p,
                               .p2p_vectors = p2p_vectors,
                               .p2p_general = p2p_general,
#if FS_FLOAT
                               .view_groups = view_groups,
#else
                               .higher = sum_higher,
                               .mesh_pass = mesh_pass,
                               .moments = moments,
                               .separate = separate_leaves,
                               .system_images = system_images,
                               .system_waves = system_waves,
#endif
                               .l2p = l2p,
                               .m2p = m2p,
                               .p2m = p2m,
                               .m2m = m2m,
                               .l2l = l2l,
                               .m2l = m2l,
                               .p2l = p2l,
                               .soften = soften,
                               .short_pairs = short_pairs,
                               .system_plain = system_plain,
                               .box_near = box_near,
                               .box_general_near = box_general_near,
                               .box_p2m = box_p2m,
                               .box_l2p = box_l2p,
                               .box_m2l = box_m2l,
                               .box_product = box_product};

#endif
