/* Quadrupoles and octupoles: the engine's `higher` sources. */
#ifndef FS_QUADRUPOLES_FEATURE_H
#define FS_QUADRUPOLES_FEATURE_H

#include "quadrupoles/sources.h"
#include "sum/feature.h"

/* Gives the engine's next sums these, or with null none. It has no softening and no wire. */
void fs_carry_higher(fs_engine *engine, fs_higher *higher);

/* Makes room for so many places of the given sources, and for `extra_bytes` that `extra` then points to. The
 * caller sets the order of the places. */
farsum_status fs_room_for_higher(const fs_engine *engine, fs_higher_slots given, int32_t places,
                                 size_t extra_bytes, void **extra, fs_placed_higher *placed);

/* The given ones for so many points, of which those after the sources have zeros. It may use `room`. */
farsum_status fs_pad_higher(const fs_engine *engine, int32_t points, fs_buffer *room,
                            const fs_higher_source **padded);

/* From a sum's start on, those at the places of its tree and in its units; null if the tree carries none. */
const fs_higher_source *fs_higher_in_tree(const fs_engine *engine);

#endif
