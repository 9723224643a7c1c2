#include "control/policy.h"

#include "control/model.h"

bool fs_near_field_starts_in_float(const fs_request *request) {
  if (request->needs_double) return false;
  if (request->order >= 0) return request->precision == FARSUM_FLOAT;
  /* On an even mesh, the Hessians of the nearest dipoles cancel, and their rounding errors do not. */
  const double finest =
      FS_FINEST_FOR_FLOAT * fs_square(FS_MAX(request->form.dipoles + request->form.hessian, 1));
  return request->tolerance >= fmax(request->finest_for_float, finest) && !request->frozen;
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
  /* With no control to raise the order, each derivative needs a margin, as does a smooth law, which shrinks
   * the scales. */
  const int derivatives =
      adaptive ? fs_steeper_derivatives(request->form) : request->form.dipoles + request->form.hessian;
  const double harder = (adaptive ? fs_power(FS_HARDER_BY_DERIVATIVE, derivatives)
                                  : fs_power(FS_CAUTION, derivatives + request->smooth_law)) *
                        fmax(request->harder, 1) *
                        (mixed_signs ? fmax(request->harder_for_both_signs, 1) : fmax(request->spare, 1));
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
