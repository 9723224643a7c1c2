/* A plan's exclusions, on the host. */
#ifndef FS_EXCLUSION_TABLE_H
#define FS_EXCLUSION_TABLE_H

#include "base/arena.h"
#include "base/view.h"
#include "sum/partners.h"

typedef struct {
  int32_t first, second; /* the former is the lower */
  double scale;
} fs_excluded_pair;

typedef struct {
  int64_t count;
  int32_t highest;    /* index in any pair */
  fs_buffer pairs[2]; /* new ones are checked in the other, so that refused ones lose nothing */
  int current;
  fs_buffer table;
  int64_t tabled; /* particles that `table` is for; 0 if it is stale */
  int32_t most_partners;
  int64_t version; /* of `table` */
} fs_exclusions;

/* These check the caller's pair k, and give the lower index first. */
farsum_status fs_read_pair(fs_error *error, const char *name, const fs_view indices[2], int64_t k,
                           int64_t end_of_indices, int64_t index[2]);
farsum_status fs_read_exclusion(fs_error *error, const fs_view indices[2], const fs_view *scales, int64_t k,
                                int64_t end_of_indices, int64_t index[2], double *scale);

farsum_status fs_refuse_clash(fs_error *error, int64_t i, int64_t j, double scale, double other_scale);

farsum_status fs_refuse_second_well(fs_error *error, int64_t i, int64_t j); /* of an exception */

/* Replaces the pairs, or refuses them. `scales` may be absent. */
farsum_status fs_take_exclusions(fs_exclusions *exclusions, fs_arena *host, const fs_view indices[2],
                                 const fs_view *scales);

/* Brings `table` up to date, for more particles than `highest`. */
farsum_status fs_tabulate_exclusions(fs_exclusions *exclusions, fs_arena *host, int64_t particles);

/* The arrays in the table, or in a copy of it at `base`. Returns its size. */
size_t fs_lay_out_partners(const fs_exclusions *exclusions, void *base, fs_partners *partners);

#endif
