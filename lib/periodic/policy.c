#include "periodic/policy.h"

#include "control/measured.h"
#include "control/model.h"
#include "control/tree_choice.h"

#define FINEST_FOR_IMAGES 1e-16

/* In cells, the background of 27 makes about 10 times the net charge, and a neighbour N^(1/3) times its own.
 * The gradient cancels by the root of that. */
static bool cancels_with(const fs_request *request, double weight) {
  const double rounding = fs_near_field_starts_in_float(request) ? FS_FLOAT_ROUNDING : 1e-15;
  const double cancelled = request->only_mean_potential ? sqrt(request->net_charge) : request->net_charge;
  return fs_adapts(request) && 10 * weight * cancelled * rounding > 0.1 * request->tolerance;
}

void fs_suit_tiling(fs_request *request, const fs_lattice *lattice, const fs_tiling *tiling) {
  request->cancels = cancels_with(request, fmax(fs_weight_of_ghosts(tiling), 1));
  if (request->cancels) request->harder = fmax(request->harder, 1) * FS_HARDER_BY_BACKGROUND;
  /* In a long cell the largest cells of the tree hold many copies of it, whose potentials err alike. */
  request->harder_for_both_signs = fs_weight_of_box(lattice, tiling, tiling->levels - 1) / 4;
}

fs_request fs_request_for_clusters(const fs_request *request, double clustering) {
  fs_request finer = *request;
  if (!request->only_mean_potential)
    finer.tolerance = fmax(request->tolerance / clustering, FARSUM_MIN_TOLERANCE);
  return finer;
}

fs_tiling_need fs_tiling_need_of(const fs_request *request, int64_t particles) {
  const double tolerance = fs_nominal_tolerance(request);
  const double count = (double)FS_MAX(particles, 1);
  return (fs_tiling_need){.particles = particles,
                          .net_charge =
                              request->frozen ? sqrt(count) : request->net_charge / sqrt(cbrt(count)),
                          .error = fmax(tolerance / fmax(request->caution, 1), FINEST_FOR_IMAGES),
                          .derivatives = 1 + request->form.dipoles + request->form.hessian,
                          .thin = request->frozen || (tolerance < 1e-10 && cancels_with(request, 1))};
}

bool fs_can_refine_images(const fs_request *request) {
  return fs_adapts(request) && fs_tiling_need_of(request, 0).error > FINEST_FOR_IMAGES;
}

/* A centre is off by a few units of the root's last bit, and the keys end at level 21. */
static int most_splits(const fs_request *request) { return FS_MIN(ilogb(request->tolerance / 4e-15), 17); }

int fs_choose_folding(const fs_request *request, const fs_backend *backend, int64_t particles,
                      double support) {
  const int splits =
      (int)lround(log2((double)particles / fs_tuning_for(request, backend, particles).occupancy) / 3);
  const bool may = fs_adapts(request) && request->method == FARSUM_FMM && !request->virial &&
                   request->caution <= 1 && ldexp(support, splits) < 0.99;
  return may && splits > 0 && splits <= most_splits(request) ? splits : 0;
}

void fs_suit_folding(const fs_request *request, int64_t particles, int splits, fs_tree_spec *spec) {
  spec->leaf_size = (int32_t)fmax(spec->leaf_size, ldexp(1.7 * (double)particles, -3 * splits));
  spec->least_side = fmax(spec->least_side, ldexp(spec->even.side, -most_splits(request)));
}
