/* Quadrupoles and octupoles: the engine's `higher` sources. */
#ifndef FS_QUADRUPOLES_FEATURE_H
#define FS_QUADRUPOLES_FEATURE_H

#include "quadrupoles/sources.h"
#include "sum/feature.h"

/* Gives the engine's next sums these, or with null none. It is a lone one, without softening, and has no
 * wire. */
void fs_carry_higher(fs_engine *engine, const fs_higher *higher);

/* Makes room for so many places, and for `extra_bytes` that `extra` then points to. The caller sets the order
 * of the places, their positions and what is nearest. */
farsum_status fs_room_for_higher(const fs_engine *engine, int32_t places, size_t extra_bytes, void **extra,
                                 fs_placed_higher *placed);

#endif
