#include "control/policy.h"

#include "control/model.h"

bool fs_near_field_starts_in_float(const fs_request *request) {
  if (request->form.dipoles || request->form.hessian || request->needs_double) return false;
  if (request->order >= 0) return request->precision == FARSUM_FLOAT;
  return request->tolerance >= (request->excludes ? FS_FINEST_FOR_EXCLUSIONS : FS_FINEST_FOR_FLOAT) &&
         !request->frozen;
}

fs_accuracy fs_first_accuracy(const fs_request *request, bool mixed_signs, int64_t sources) {
  const bool adaptive = fs_adapts(request);
  /* Where signed charges' potential passes through zero, the variance of its far field is N^(1/6) scales. */
  const bool cancels = request->cancels || (adaptive && mixed_signs &&
                                            request->tolerance * request->optimism <
                                                FS_FINEST_FOR_BOTH_SIGNS * pow((double)sources, 1.0 / 12));
  const fs_arithmetic arithmetic = fs_near_field_starts_in_float(request) && !cancels ? FS_SINGLE
                                   : adaptive                                         ? FS_MIXED
                                                                                      : FS_DOUBLE;
  if (request->order >= 0) return (fs_accuracy){request->order, arithmetic, false};
  /* With no control to raise the order, each derivative needs a margin, as does softening, which shrinks the
   * scales. The largest cells of a long cell's tree hold many copies of it, whose potentials err alike. */
  const int derivatives = request->form.dipoles + request->form.hessian;
  const double harder = (adaptive ? fs_power(FS_HARDER_BY_DERIVATIVE, derivatives)
                                  : fs_power(FS_CAUTION, derivatives + request->softened)) *
                        (request->excludes ? FS_HARDER_BY_EXCLUSIONS : 1) *
                        (request->cancels ? FS_HARDER_BY_BACKGROUND : 1) *
                        (mixed_signs ? fmax(request->coherence / 4, 1) : 1 + request->uneven);
  int rung = 0;
  while ((mixed_signs || request->form.hessian ? fs_rung_at(rung).both_signs : fs_rung_at(rung).one_sign) *
             harder >
         1.001 * request->tolerance * request->optimism)
    rung++;
  return (fs_accuracy){fs_rung_at(rung).order, arithmetic, true};
}

int fs_raised_order(int order, double excess) {
  int rung = 0;
  while (fs_rung_at(rung).order < order) rung++;
  const double present = fs_rung_at(rung++).one_sign;
  /* A large excess says little of how fast the error falls: at most double the order, then look again. */
  while (fs_rung_at(rung + 1).order <= 2 * order &&
         fs_square(present) < excess * fs_square(fs_rung_at(rung).one_sign))
    rung++;
  return fs_rung_at(rung).order;
}

/* Vectors share the distances of P2P but no part of M2L, so several want larger leaves. So do very many
 * points, whose expansions would otherwise fill a GPU. */
static void grow_leaves(int64_t vectors, int64_t points, fs_tuning *tuning) {
  const double for_vectors = pow((double)FS_MIN(vectors, FS_MOST_VECTORS), 0.2);
  const double growth = fmax(for_vectors, fmin(sqrt((double)points / 1e8), 2));
  tuning->occupancy *= growth;
  tuning->leaf_size = (int32_t)(tuning->leaf_size * growth);
  tuning->term_cost *= for_vectors * for_vectors;
}

static int32_t leaf_size_for_float(const fs_request *request, const fs_backend *backend, double wanted) {
  const bool single = fs_adapts(request) && fs_near_field_starts_in_float(request);
  return (int32_t)(single ? fmin(wanted, fs_largest_leaf_in_float(request, backend)) : wanted);
}

void fs_suit_softening(const fs_request *request, const fs_backend *backend, const fs_softening *softening,
                       fs_tree_spec *spec) {
  spec->no_piles = softening->longest > 0;
  spec->least_side = fs_least_side(softening->shortest);
  if (!spec->no_piles || request->leaf_size) return;
  fs_request softened = *request;
  softened.softened = true;
  /* Plummer's law adds much work for each leaf, and takes pairs that P2P would sum faster. */
  spec->leaf_size =
      leaf_size_for_float(&softened, backend, (fs_is_endless(softening->kernel) ? 1.6 : 1) * spec->leaf_size);
}

/* For several vectors the CPU adds pairs that are close for their leaf's size one at a time, and each
 * addition errs. A clump at the corner of eight leaves has only such pairs. A leaf that softening keeps whole
 * can be of any size, and its terms are so alike that their errors add up. */
double fs_largest_leaf_in_float(const fs_request *request, const fs_backend *backend) {
  const double softened =
      request->softened ? fmax(request->tolerance / (FS_FLOAT_ROUNDING / 2), FS_SOFTENED_LEAF) : INFINITY;
  return backend->kind == FARSUM_BACKEND_CPU
             ? fmin(fs_square(request->tolerance) / (8 * fs_single_p2p_variance(1, 0)), softened)
             : softened;
}

fs_tuning fs_tuning_for(const fs_request *request, const fs_backend *backend, int64_t points) {
  if (request->leaf_size) return (fs_tuning){FS_MAX(0.4 * request->leaf_size, 1), request->leaf_size, 0, 1};
  fs_tuning tuning =
      backend->tuning(-log10(fs_nominal_tolerance(request)), fs_near_field_starts_in_float(request));
  grow_leaves(request->expected_vectors, points, &tuning);
  tuning.leaf_size = leaf_size_for_float(request, backend, tuning.leaf_size);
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
  return (fs_tree_spec){.fit = {FS_TO_FIT, workload.filling, tuning.occupancy},
                        .leaf_size = tuning.leaf_size,
                        .expansion_cost = expansion_cost,
                        .treecode = request->method == FARSUM_TREECODE};
}
