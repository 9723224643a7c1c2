/* First guesses for a cell's images. */
#ifndef FS_PERIODIC_POLICY_H
#define FS_PERIODIC_POLICY_H

#include "control/policy.h"
#include "periodic/tiling.h"

/* How often a cubic window of these particles is split evenly if its tree is folded; 0 if it may not be.
 * `support` is the softening's, in edges. */
int fs_choose_folding(const fs_request *request, const fs_backend *backend, int64_t particles,
                      double support);

/* Suits the leaves to that, and keeps the cells so large that their rounding is harmless. */
void fs_suit_folding(const fs_request *request, int64_t particles, int splits, fs_tree_spec *spec);

/* Sets what the images ask of the first guesses. */
void fs_suit_tiling(fs_request *request, const fs_lattice *lattice, const fs_tiling *tiling);

/* All but the gap. */
fs_tiling_need fs_tiling_need_of(const fs_request *request, int64_t particles);

bool fs_can_refine_images(const fs_request *request);

/* Where masses cluster, a potential that passes through zero is what is left of terms about so many times a
 * neighbour's. Such a tree is made as if for a tolerance that much finer. */
static inline double fs_clustering_of(int64_t particles) { return cbrt((double)particles); }
fs_request fs_request_for_clusters(const fs_request *request, double clustering);

#endif
