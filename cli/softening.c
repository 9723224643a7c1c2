#include "softening.h"

#include "console.h"
#include <farsum.h>
#include <math.h>
#include <stdlib.h>

static bool soften_by_type(const length_list *lengths, const char *path, rows *particles) {
  const snapshot *labels = &particles->labels;
  if (!labels->types) return FAIL("%s has no particle types, so --softening takes one length", path);
  if (!rows_carry(particles, true, false, false)) return false;
  for (int type = 0; type < labels->types; type++) {
    if (labels->type[type].count && type >= lengths->count)
      return FAIL("%s has particles of type %d, but --softening lists lengths for types 0 to %d only", path,
                  type, lengths->count - 1);
    for (int64_t i = 0; i < labels->type[type].count; i++)
      particles->length[labels->type[type].first + i] = lengths->value[type];
  }
  return true;
}

static bool check_lengths(const char *path, rows *particles) {
  bool any = false;
  for (int64_t i = 0; i < particles->count; i++) {
    double length = particles->length[i];
    if (!isfinite(length) || length < 0)
      return FAIL("%s is softened, but has no valid length for particle %lld, as with adaptive softening; "
                  "replace its lengths with --softening, which may be 0",
                  path, (long long)i);
    any |= length > 0;
  }
  if (!any) free(particles->length), particles->length = NULL;
  return true;
}

static bool convert_tipsy_lengths(const options *given, const char *path, rows *particles) {
  const double tipsy_support = 2;
  if (!given->has_kernel)
    return FAIL("%s has softening lengths, whose meaning depends on the code; pass --softening-kernel spline "
                "for Gasoline's and ChaNGa's, --softening-kernel plummer for Plummer's, or replace them with "
                "--softening, which may be 0",
                path);
  if (given->softening_kernel == FARSUM_SPLINE)
    for (int64_t i = 0; i < particles->count; i++) particles->length[i] *= tipsy_support / SPLINE_SUPPORT;
  return true;
}

bool choose_softening(const options *given, const char *path, rows *particles) {
  if (given->softening.count > 1) return soften_by_type(&given->softening, path, particles);
  if (particles->length && !check_lengths(path, particles)) return false;
  return !particles->length || particles->labels.softening != TIPSY_LENGTHS ||
         convert_tipsy_lengths(given, path, particles);
}
