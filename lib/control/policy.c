#include "control/policy.h"

#include "control/model.h"

/* Orders whose terms nearly fill a multiple of 32, and the finest tolerance that each usually meets on
 * charges of one sign and of both. These are only where the error control starts. */
static const struct {
  int order;
  double one_sign, both_signs;
} rungs[] = {
    {4, 5e-3, 1},       {7, 2e-4, 7e-4},    {10, 2e-5, 7e-5},        {12, 5e-6, 1.5e-5}, {15, 7e-7, 2.2e-6},
    {18, 1.5e-7, 6e-7}, {21, 4e-8, 1.8e-7}, {26, 4e-9, 2e-8},        {31, 5e-10, 3e-9},  {39, 2e-11, 1.5e-10},
    {47, 1e-12, 8e-12}, {55, 5e-14, 5e-13}, {FARSUM_MAX_ORDER, 0, 0}};
enum { RUNGS = sizeof rungs / sizeof *rungs };

/* Below this, a bond's term in float outweighs the error that its atoms are allowed. */
#define FINEST_FOR_FLOAT_EXCLUSIONS 2e-5

bool fs_near_field_starts_in_float(const fs_request *request) {
  if (request->form.dipoles || request->form.hessian || request->needs_double) return false;
  if (request->order >= 0) return request->precision == FARSUM_FLOAT;
  return request->tolerance >= (request->excludes ? FINEST_FOR_FLOAT_EXCLUSIONS : FS_FINEST_FOR_FLOAT) &&
         !request->frozen;
}

fs_accuracy fs_first_accuracy(const fs_request *request, bool mixed_signs, int64_t sources) {
  const bool adaptive = fs_adapts(request);
  /* Where signed charges' potential passes through zero, its far field is N^(1/6) times its scale. */
  const bool cancels =
      request->cancels || (adaptive && mixed_signs &&
                           request->tolerance * request->optimism < 5e-7 * pow((double)sources, 1.0 / 12));
  const fs_arithmetic arithmetic = fs_near_field_starts_in_float(request) && !cancels ? FS_SINGLE
                                   : adaptive                                         ? FS_MIXED
                                                                                      : FS_DOUBLE;
  if (request->order >= 0) return (fs_accuracy){request->order, arithmetic, false};
  /* Dipoles and the Hessian each take a derivative. With no control to raise the order, it needs a margin,
   * as do softening, exclusions and a background, which shrink the scales. In a long cell the largest
   * cells of the tree hold many copies of it, whose potentials err alike. */
  const double harder = (request->uneven && !mixed_signs ? 2 : 1) *
                        fs_power(adaptive ? 2 : 8, request->form.dipoles + request->form.hessian) *
                        (!adaptive && request->softened ? 16 : 1) * (request->excludes ? 4 : 1) *
                        (request->cancels ? 40 : 1) * (mixed_signs ? fmax(request->coherence / 4, 1) : 1);
  int rung = 0;
  while ((mixed_signs || request->form.hessian ? rungs[rung].both_signs : rungs[rung].one_sign) * harder >
         1.001 * request->tolerance * request->optimism)
    rung++;
  return (fs_accuracy){rungs[rung].order, arithmetic, true};
}

int fs_raised_order(int order, double excess) {
  const double gain_per_degree = 2.5;
  int rung = 0;
  while (rung < RUNGS - 1 && rungs[rung].order <= order) rung++;
  /* A large excess says little of how fast the error falls: go a few rungs, then look again. */
  for (int steps = 0;
       steps < 2 && rung < RUNGS - 1 && pow(gain_per_degree, rungs[rung].order - order) < excess; steps++)
    rung++;
  return rungs[rung].order;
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
  const double error_of_addition = 2.3e-8, error_of_like_term = 6e-8, ordinary_leaf = 256;
  const double softened =
      request->softened ? fmax(request->tolerance / error_of_like_term, ordinary_leaf) : INFINITY;
  return backend->kind == FARSUM_BACKEND_CPU
             ? fmin(fs_square(request->tolerance / error_of_addition) / 8, softened)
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
