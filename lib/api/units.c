#include "api/units.h"

#include <float.h>

farsum_status fs_scale_vector(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                              fs_strengths *strengths) {
  const fs_vector_facts *facts = &job->facts[vector];
  const double charge = fs_magnitude(facts->range[FS_CHARGES]),
               dipole = fs_magnitude(facts->range[FS_DIPOLES]);
  const double length_scale = plan->engine.frame.scale,
               per_length =
                   plan->engine.boxes ? plan->engine.boxes->points.bins.grid.per_length : length_scale;
  double largest = fmax(charge, dipole * per_length);
  for (int k = 0; job->higher && k < 2; k++)
    largest = fmax(largest, job->higher->largest[k] * fs_power(per_length, k + 2));
  const double scale = largest > 0 ? ldexp(1, -FS_MIN(ilogb(fmax(largest, DBL_MIN)), DBL_MAX_EXP - 2)) : 1;
  /* Far from a neutral slab, the field would be what that division's rounding leaves. */
  const bool divides =
      plan->engine.images && scale * charge >= 1 &&
      !(plan->lattice.periodic == 2 && plan->separate_targets && fs_has_both_signs(facts->range[FS_CHARGES]));
  *strengths = (fs_strengths){.charges = fs_vector_at(&job->input[FS_CHARGES], vector),
                              .dipoles = fs_vector_at(&job->input[FS_DIPOLES], vector),
                              .charge_scale = scale,
                              .dipole_scale = dipole > 0 ? scale * length_scale : 1,
                              .unit = divides ? scale * charge : 1};
  strengths->largest = scale * charge / strengths->unit;
  if (facts->summed > 0) {
    const double rescale = scale / strengths->unit / facts->scale;
    strengths->net = rescale * facts->net, strengths->summed = rescale * facts->summed;
  }
  for (int k = 0; job->higher && k < 2; k++)
    job->higher->factor[k] = scale / strengths->unit * fs_power(length_scale, k + 2);
  if (job->higher ? isnormal(largest) && isnormal(job->higher->factor[1]) && isnormal(fs_power(per_length, 3))
                  : dipole == 0 || (isnormal(largest) && isnormal(scale * length_scale)))
    return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                 "%s: out of a double's range for the size of the whole; change the units",
                 job->higher ? "quadrupoles" : "dipoles");
}

/* The binary exponent from the tree's units to the caller's, for a quantity of charge^a / length^b. */
static int unit_exponent(const farsum_plan *plan, int charges, int lengths) {
  return lengths * ilogb(plan->engine.frame.scale) - charges * ilogb(plan->charge_scale);
}

double fs_factor_of_output(const farsum_plan *plan, int output) {
  return ldexp(plan->prefactor, unit_exponent(plan, 1, output + 1)) * plan->charge_unit;
}

farsum_status fs_output_factor(farsum_plan *plan, const fs_view *view, int output, double largest,
                               double *factor) {
  *factor = 0;
  if (!view->component[0] || largest == 0 || plan->prefactor == 0) return FARSUM_OK;
  *factor = fs_factor_of_output(plan, output);
  const double size = fabs(*factor) * largest;
  if (isnormal(*factor) && size <= (view->single ? FLT_MAX : DBL_MAX) &&
      size >= (view->single ? FLT_MIN : DBL_MIN))
    return FARSUM_OK;
  return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE,
                 "%s: the results are too %s for a %s; change the units", fs_output_name(output),
                 size < 1 ? "small" : "large", view->single ? "float" : "double");
}

farsum_status fs_convert_energy(farsum_plan *plan, const char *name, double in_tree, double *converted) {
  int exponent = 0;
  const double mantissa = frexp(plan->result_prefactor, &exponent);
  const double value =
      ldexp(mantissa * in_tree * fs_square(plan->charge_unit), exponent + unit_exponent(plan, 2, 1));
  if (!isfinite(value))
    return fs_fail(&plan->context.error, FARSUM_ERROR_RANGE, "%s: too large for a double; change the units",
                   name);
  *converted = value;
  return FARSUM_OK;
}
