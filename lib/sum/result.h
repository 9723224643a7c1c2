/* Reading and writing one target's result, in whichever type the back end holds it. */
#ifndef FS_RESULT_H
#define FS_RESULT_H

#include "sum/backend.h"

FS_SHARED int32_t fs_copies_of(const fs_arrays *arrays, int32_t target) {
  return arrays->rows.copies ? arrays->rows.copies[target] : 1;
}

FS_SHARED bool fs_is_taken(const fs_arrays *arrays, int32_t target) { return fs_copies_of(arrays, target); }

FS_SHARED fs_field fs_field_at(const fs_arrays *arrays, int32_t target) {
  const fs_result_double result = fs_result_at(arrays->results, arrays->single_results, target);
  fs_field field = {result.potential, {result.gradient[0], result.gradient[1], result.gradient[2]}, {{0}}};
  if (arrays->hessians) field.hessian = arrays->hessians[target];
  return field;
}

FS_SHARED void fs_set_result(const fs_arrays *arrays, int32_t target, const fs_field *field) {
  const double *gradient = field->gradient;
  const fs_result_double wide = {{gradient[0], gradient[1], gradient[2]}, field->potential};
  const fs_result_float narrow = {{(float)gradient[0], (float)gradient[1], (float)gradient[2]},
                                  (float)field->potential};
  if (arrays->single_results)
    ((fs_result_float *)arrays->results)[target] = narrow;
  else
    ((fs_result_double *)arrays->results)[target] = wide;
  if (arrays->hessians) arrays->hessians[target] = field->hessian;
}

FS_SHARED void fs_add_to_result(const fs_arrays *arrays, int32_t target, fs_field field) {
  field = fs_add_fields(field, fs_field_at(arrays, target));
  fs_set_result(arrays, target, &field);
}

typedef struct {
  double of[FS_DERIVATIVES];
} fs_squares;

FS_SHARED fs_squares fs_squares_of(const fs_arrays *arrays, bool plain, const fs_field *field) {
  const fs_squares squares = {{fs_square(field->potential), fs_dot(field->gradient, field->gradient),
                               !plain && arrays->hessians ? fs_hessian_square(&field->hessian) : 0}};
  return squares;
}

FS_SHARED fs_squares fs_squares_at(const fs_arrays *arrays, int32_t target) {
  const fs_result_double result = fs_result_at(arrays->results, arrays->single_results, target);
  const fs_squares squares = {{fs_square(result.potential), fs_dot(result.gradient, result.gradient),
                               arrays->hessians ? fs_hessian_square(&arrays->hessians[target]) : 0}};
  return squares;
}

#endif
