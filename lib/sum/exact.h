/* Poses a sum to the reference, as the caller did: where the tree has images, it gets the particles and their
 * cell. */
#ifndef FS_SUM_EXACT_H
#define FS_SUM_EXACT_H

#include "reference/direct.h"
#include "sum/engine.h"

static inline fs_field fs_field_of_exact(const fs_exact *exact) {
  fs_field field = {.potential = exact->potential};
  for (int k = 0; k < 3; k++) field.gradient[k] = exact->gradient[k];
  for (int i = 0; i < 6; i++) field.hessian.entry[i] = exact->hessian[i];
  return field;
}

/* `arrays` are on the host, and a target's `self` is its place in them. */
farsum_status fs_solve_exactly(fs_engine *engine, const fs_arrays *arrays, bool hessian, int64_t count,
                               fs_exact exact[]);

/* Likewise, but it adds the terms of the engine's higher sources alone. */
farsum_status fs_add_higher_exactly(fs_engine *engine, const fs_arrays *arrays, int64_t count,
                                    fs_exact exact[]);

#endif
