#include "control/tree_choice.h"

#include "control/model.h"
#include "control/policy.h"

/* Vectors share the distances of P2P but no part of M2L, so several want larger leaves. So do very many
 * points, whose expansions would otherwise fill a GPU. */
static void grow_leaves(int64_t vectors, int64_t points, fs_tuning *tuning) {
  const double for_vectors = pow((double)FS_MIN(vectors, FS_MOST_VECTORS), 0.2);
  const double growth = fmax(for_vectors, fmin(sqrt((double)points / 1e8), 2));
  tuning->occupancy *= growth;
  tuning->leaf_size = (int32_t)(tuning->leaf_size * growth);
  tuning->term_cost *= for_vectors * for_vectors;
}

int32_t fs_leaf_size_for_float(const fs_request *request, const fs_backend *backend, double wanted) {
  const bool single = fs_adapts(request) && fs_near_field_starts_in_float(request);
  return (int32_t)(single ? fmin(wanted, fs_largest_leaf_in_float(request, backend)) : wanted);
}

/* For several vectors the CPU adds pairs that are close for their leaf's size one at a time, and each
 * addition errs. A clump at the corner of eight leaves has only such pairs. A leaf within the length of a
 * smooth law can be of any size, and its terms are so alike that their errors add up. */
double fs_largest_leaf_in_float(const fs_request *request, const fs_backend *backend) {
  if (request->smooth_law) return fmax(request->tolerance / (FS_FLOAT_ROUNDING / 2), FS_SOFTENED_LEAF);
  return backend->kind == FARSUM_BACKEND_CPU
             ? fs_square(request->tolerance) / (8 * fs_single_p2p_variance(1, 0))
             : INFINITY;
}

fs_tuning fs_tuning_for(const fs_request *request, const fs_backend *backend, int64_t points) {
  if (request->leaf_size) return (fs_tuning){FS_MAX(0.4 * request->leaf_size, 1), request->leaf_size, 0, 1};
  fs_tuning tuning =
      backend->tuning(-log10(fs_nominal_tolerance(request)), fs_near_field_starts_in_float(request));
  grow_leaves(request->expected_vectors, points, &tuning);
  tuning.leaf_size = fs_leaf_size_for_float(request, backend, tuning.leaf_size);
  return tuning;
}

bool fs_is_spread_directly(const fs_request *request, const fs_workload *workload) {
  const double few_pairs = 4e6;
  return request->method == FARSUM_DIRECT ||
         (!request->leaf_size && (double)workload->sources * (double)workload->targets < few_pairs);
}

fs_tree_spec fs_choose_tree(const fs_request *request, const fs_backend *backend, fs_workload workload) {
  const int64_t sources = workload.sources, targets = workload.targets, all = workload.points;
  const int order = fs_first_accuracy(request, true, sources).order;
  fs_tuning tuning = fs_tuning_for(request, backend, all / FS_MAX(workload.ranks, 1));
  tuning.direct_below = (int32_t)ceil(tuning.direct_below / sqrt(workload.double_cost)); /* it is in double */
  const bool small = (double)sources * (double)targets < fs_square(tuning.direct_below) ||
                     FS_MIN(sources, targets) < tuning.direct_below / 10;
  if (!workload.ranks && (request->method == FARSUM_DIRECT || (small && !workload.folded)))
    tuning = (fs_tuning){workload.filling + 1, (int32_t)all + 1, 0, 0};

  /* A forced leaf size forces expansions in proportion. */
  const int32_t expansion_cost = request->leaf_size
                                     ? request->leaf_size / 2
                                     : (int32_t)(tuning.term_cost * FS_MAX(fs_terms(order), 128));
  return (fs_tree_spec){.fit = {.state = FS_TO_FIT, .count = workload.filling, .occupancy = tuning.occupancy},
                        .leaf_size = tuning.leaf_size,
                        .expansion_cost = expansion_cost,
                        .treecode = request->method == FARSUM_TREECODE};
}
