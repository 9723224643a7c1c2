/* Poses a sum to the reference, as the caller did: where the tree has images, it gets the particles and their
 * cell. */
#ifndef FS_SUM_EXACT_H
#define FS_SUM_EXACT_H

#include "reference/higher.h"
#include "sum/engine.h"
#include "sum/higher.h"

static inline fs_field fs_field_of_exact(const fs_exact *exact) {
  fs_field field = {.potential = exact->potential};
  for (int k = 0; k < 3; k++) field.gradient[k] = exact->gradient[k];
  for (int i = 0; i < 6; i++) field.hessian.entry[i] = exact->hessian[i];
  return field;
}

/* What the reference is asked. */
typedef struct fs_exact_task {
  fs_reference_sources sources;
  const fs_reference_moments *moments; /* [source]; null without quadrupoles */
  fs_lattice lattice;
  bool hessian, only_higher;
} fs_exact_task;

/* Sets the moments from so many in the back end's memory. Source `number[i]` gets the i-th, unless that is
 * negative; a null `number` counts up. */
farsum_status fs_read_higher(const fs_engine *engine, const fs_higher_source *given, int64_t count,
                             const int32_t *number, fs_exact_task *task);

/* Over the task's own sources only. */
farsum_status fs_solve_task(const fs_engine *engine, const fs_exact_task *task, int64_t count,
                            fs_exact exact[]);

/* `arrays` are on the host, and a target's `self` is its place in them. */
farsum_status fs_solve_exactly(fs_engine *engine, const fs_arrays *arrays, bool hessian, int64_t count,
                               fs_exact exact[]);

/* Likewise, but it adds the terms of the engine's higher sources alone. */
farsum_status fs_add_higher_exactly(fs_engine *engine, const fs_arrays *arrays, int64_t count,
                                    fs_exact exact[]);

#endif
