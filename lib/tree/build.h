/* The host builder, which defines what a tree and its lists are. */
#ifndef FS_BUILD_H
#define FS_BUILD_H

#include "base/arena.h"
#include "tree/fit.h"
#include "tree/storage.h"
FS_BEGIN_C

typedef fs_stored_tree fs_host_tree;

/* The points are on the host. */
fs_extent fs_survey_points(const fs_points *points, int threads);

/* Fits the spec, if that is due. False if the points are refused. */
bool fs_fit_on_host(fs_tree_spec *spec, const fs_points *points, int threads);

/* `scratch` is left with nothing of value, so that the caller can use it for something else in between. */
farsum_status fs_build_tree(fs_host_tree *built, const fs_points *points, const fs_tree_spec *spec,
                            fs_arena *arena, fs_buffer *scratch, int threads);

FS_END_C
#endif
