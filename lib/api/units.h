/* Between the caller's units and the tree's, which differ by powers of two and a unit of charge. */
#ifndef FS_UNITS_H
#define FS_UNITS_H

#include "api/job.h"

static inline bool fs_has_both_signs(fs_value_range range) { return range.least < 0 && range.most > 0; }

static inline double fs_magnitude(fs_value_range range) { return fmax(fmax(range.most, -range.least), 0); }

/* A vector's arrays, with the scales that bring its largest charge or dipole near to 1. */
farsum_status fs_scale_vector(farsum_plan *plan, const fs_checked_job *job, int64_t vector,
                              fs_strengths *strengths);

/* From the results to an output. */
double fs_factor_of_output(const farsum_plan *plan, int output);

/* The same, checked for an array and the largest component. */
farsum_status fs_output_factor(farsum_plan *plan, const fs_view *view, int output, double largest,
                               double *factor);

/* An energy of the latest sum. `name` is for messages. */
farsum_status fs_convert_energy(farsum_plan *plan, const char *name, double in_tree, double *converted);

#endif
