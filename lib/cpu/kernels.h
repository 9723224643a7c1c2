/* The seam between the CPU back end and its kernels, whose one source (kernels/) is compiled for each
 * precision and instruction set (variants/). */
#ifndef FS_CPU_KERNELS_H
#define FS_CPU_KERNELS_H

#include "base/parallel.h"
#include "cpu/operators.h"
#include "cpu/outboxes.h"
#include "sum/backend.h"

enum {
  FS_CPU_BATCH = 32,     /* groups whose translations are pooled to fill the lanes */
  FS_WIDEST_VECTOR = 64, /* bytes */
  FS_PAIRED_VECTORS = 2  /* that a translation works on at once */
};

/* The context of every kernel. Results and expansions are in the kernel's precision. */
typedef struct {
  const fs_tree *tree;
  const int32_t *copies, *taken; /* as in cpu/subset.h; P2P's chunks are of those taken */
  fs_softening softening;
  int vectors; /* whose charges, and results, follow each other */
  const double *charge, *dipole[3];
  fs_hessian *hessians;
  void *results;
  int32_t first_result; /* the target of the first of those, in P2P */
  const int32_t *row;   /* as in cpu/expansions.h */
  void *multipoles;     /* [row] */
  void *locals;         /* [row - first_row] */
  void *parents;        /* [group]: the local of its parent */
  int32_t first_row;
  int order;
  const fs_operators *operators;
  const fs_order_ladder *orders;
  const uint8_t *grades;
  bool graded;
  bool potential_alone;         /* P2P may leave the gradient out */
  char *scratch;                /* fs_scratch_bytes for each worker; FS_VECTORS_SCRATCH in p2p_vectors */
  int32_t first_group;          /* from which a kernel over groups counts */
  double tolerance;             /* of P2P in float */
  double steepness;             /* of its form */
  const float *crowding;        /* [leaf]: the largest in its near field (tree/crowding.h), for that too */
  const fs_outboxes *symmetric; /* null, unless P2P computes a pair once for both its ends */
  bool direct;                  /* P2P takes the first `direct_sources`, in place of the lists */
  int32_t direct_sources;
  const fs_cell *wanted; /* for a symmetric P2P: the masked cells, whose pairs alone are needed */
} fs_job;

/* In float, P2P sums the pairs that are closer than this many sides of the leaf one by one, in double. A few
 * more than the tolerance asks cost nothing, and spare dominant terms a search. Steep terms dominate from
 * further away. */
static inline double fs_close_distance(double tolerance, float crowding, double steepness) {
  const double sides = crowding * sqrtf(fs_single_p2p_variance(1, 0)) / tolerance;
  return FS_MIN(FS_MAX(sides, 0.004 * fs_square(steepness)), 0.25);
}

/* Whether a leaf's clumps would make so many pairs close, that it is quicker to sum it again in double. */
static inline bool fs_needs_double(double tolerance, float crowding) {
  return crowding > 1 && fs_close_distance(tolerance, crowding, 1) > 0.2;
}

/* A worker's scratch memory is in blocks, each with a pair of vectors for every term. Those from
 * FS_ZEROS_BLOCK on are for M2L abreast, which stops paying once they outgrow the cache. */
enum { FS_TERMS_BLOCK, FS_SPARE_BLOCK, FS_ZEROS_BLOCK, FS_SOURCE_BLOCK, FS_SUMS_BLOCK };
enum { FS_HIGHEST_ORDER_ABREAST = 21, FS_VECTORS_SCRATCH = 224 << 10, FS_MESH_SCRATCH = 704 << 10 };

static inline size_t fs_scratch_bytes(int order) {
  const size_t blocks = order <= FS_HIGHEST_ORDER_ABREAST ? FS_SUMS_BLOCK + 8 : FS_ZEROS_BLOCK;
  return blocks * fs_padded_terms(order) * FS_PAIRED_VECTORS * FS_WIDEST_VECTOR;
}

typedef struct {
  fs_chunk_function *p2p, *p2p_vectors, *m2p;      /* over targets */
  fs_chunk_function *p2p_general;                  /* likewise, with dipoles or Hessians */
  fs_chunk_function *p2m;                          /* over sources */
  fs_chunk_function *m2m, *l2l;                    /* over a level's groups */
  fs_chunk_function *m2l;                          /* over groups, a batch at a time */
  fs_chunk_function *p2l, *l2p;                    /* over groups */
  fs_chunk_function *soften;                       /* over targets, with an fs_soft_job */
  fs_chunk_function *moments;                      /* over portions, with an fs_moment_job; in double */
  fs_chunk_function *view_groups;                  /* with an fs_model; in float */
  fs_chunk_function *separate;                     /* over groups, with an fs_separating; in double */
  fs_chunk_function *mesh_pass;                    /* with an fs_mesh_pass; in double */
  fs_chunk_function *higher;                       /* over targets, with an fs_higher_on_tree; in double */
  fs_chunk_function *box_general_near;             /* over boxes, with an fs_box_sum */
  fs_chunk_function *box_near;                     /* over tiles, with an fs_box_tiles */
  fs_chunk_function *box_p2m, *box_l2p, *box_m2l;  /* with its passes; the last over waves */
  fs_chunk_function *box_product;                  /* with an fs_product_job */
  fs_chunk_function *system_plain;                 /* over tiles, with an fs_system_sum */
  fs_chunk_function *system_images, *system_waves; /* likewise, and over runs; in double */
  fs_chunk_function *short_pairs;                  /* over places, with an fs_pair_sum */
} fs_kernels;

static inline fs_chunk_function *fs_near_kernel(const fs_kernels *kernels, const fs_job *job) {
  return job->vectors > 1                  ? kernels->p2p_vectors
         : job->dipole[0] || job->hessians ? kernels->p2p_general
                                           : kernels->p2p;
}

extern const fs_kernels fs_baseline_float, fs_baseline_double;
#ifdef __x86_64__
extern const fs_kernels fs_avx2_float, fs_avx2_double, fs_avx512_float, fs_avx512_double;
#endif

/* The best that this machine runs, or those `downgrade` steps plainer. */
const fs_kernels *fs_choose_kernels(bool single, int downgrade);

#endif
