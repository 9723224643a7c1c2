/* Checks a caller's description of an array, and turns it into a view. `name` is for messages. */
#ifndef FS_ARRAYS_H
#define FS_ARRAYS_H

#include "schedule/backend.h"

farsum_status fs_view_input(fs_error *error, const char *name, const farsum_input *input, int64_t count,
                            int components, fs_view *view);

/* A null `output` gives an absent view. */
farsum_status fs_view_output(fs_error *error, const char *name, const farsum_output *output, int64_t count,
                             int components, fs_view *view);

/* Refuses an array that the back end cannot reach. */
farsum_status fs_check_reach(fs_error *error, const char *name, const fs_view *view,
                             const fs_backend *backend, void *state);

#endif
