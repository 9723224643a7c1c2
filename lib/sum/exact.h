/* Poses a sum to the reference, as the caller did: where the tree has images, it gets the particles and their
 * cell. */
#ifndef FS_SUM_EXACT_H
#define FS_SUM_EXACT_H

#include "reference/direct.h"
#include "sum/engine.h"

/* `arrays` are on the host, and a target's `self` is its place in them. */
farsum_status fs_solve_exactly(fs_engine *engine, const fs_arrays *arrays, bool hessian, int64_t count,
                               fs_exact exact[]);

#endif
