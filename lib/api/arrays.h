/* Checks a caller's description of an array, and turns it into views. `name` is for messages. */
#ifndef FS_ARRAYS_H
#define FS_ARRAYS_H

#include "sum/engine.h"

/* An array for each charge vector. */
typedef struct {
  fs_view first;
  int64_t stride; /* bytes */
} fs_vectors;

static inline bool fs_is_present(const fs_vectors *array) { return array->first.component[0] != NULL; }

fs_view fs_vector_at(const fs_vectors *array, int64_t vector);

farsum_status fs_check_count(fs_error *error, const char *name, int64_t count);

farsum_status fs_view_input(fs_error *error, const char *name, const farsum_input *input, int64_t count,
                            int components, fs_view *view);
farsum_status fs_view_indices(fs_error *error, const char *name, const farsum_input *input, int64_t count,
                              fs_view *view);

/* These two make a part for every three components. A null `output` gives absent ones. */
farsum_status fs_view_vectors(fs_error *error, const char *name, const farsum_input *input, int64_t count,
                              int components, int64_t vectors, fs_vectors parts[]);
farsum_status fs_view_output(fs_error *error, const char *name, const farsum_output *output, int64_t count,
                             int components, int64_t vectors, fs_vectors parts[]);

/* Refuses an array that the back end cannot reach. */
farsum_status fs_check_reach(const fs_engine *engine, const char *name, const fs_view *view);

#endif
