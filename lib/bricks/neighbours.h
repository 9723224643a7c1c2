/* Bricks for a sum over the pairs within a distance, on boxes of its own. An owner's particles are then its
 * own, the halo, and last the partners of listed pairs that are in neither. All of it is collective. */
#ifndef FS_BRICKS_NEIGHBOURS_H
#define FS_BRICKS_NEIGHBOURS_H

#include <stddef.h>

#include "bricks/bricks.h"
#include "mpi/link.h"

/* Those of a rank's points that take part. Both arrays are null if all do. */
typedef struct {
  int32_t count;
  const int32_t *point;  /* [member] */
  const int32_t *member; /* [point], or negative */
} fs_taking_part;

/* Replaces the pairs of the members at home. All arrays are on the host, and the links are those of
 * fs_find_links_at_home. A pair whose two values are zero is only to be skipped. Not collective. */
farsum_status fs_list_pairs_at_home(fs_bricks *bricks, const fs_engine *engine, fs_taking_part members,
                                    const fs_link link[], int32_t links);

/* The same for pairs that all count, among so many points that all take part. In place of its depth, each
 * link has the components of its row of `values`. An owner's lists then go by rising partner. */
farsum_status fs_list_partners_at_home(fs_bricks *bricks, const fs_engine *engine, int32_t points,
                                       const fs_link link[], fs_view values);

/* For those values: these two members of each link, given by their offsets. */
static inline fs_view fs_view_of_links(const fs_link link[], int32_t links, size_t first, size_t second) {
  fs_view view = {.stride = sizeof *link, .count = links, .components = 2};
  if (links) view.component[0] = (char *)link + first, view.component[1] = (char *)link + second;
  return view;
}

typedef struct {
  int32_t own, placed, all; /* the second are those before the partners */
  const int64_t *offset;    /* these are as in fs_partners, for the placed ones and in any order */
  const int32_t *partner;
  const double *value[2]; /* [entry]: the scale; and [entry][other value] */
} fs_neighbours;

/* `at_home` has each member's box. The halo is `depth` boxes thick. `member` is on the back end. */
farsum_status fs_gather_neighbours(fs_bricks *bricks, const fs_engine *engine, const fs_bins *at_home,
                                   const int32_t *member, const int32_t depth[3], fs_neighbours *found);

/* From a column at the homes to all of an owner's particles. */
farsum_status fs_spread_column(const fs_bricks *bricks, const fs_engine *engine, size_t bytes,
                               const void *at_home, void *held);

/* From a column of an owner's own particles to those at home from `first` on. */
farsum_status fs_bring_column_home(fs_bricks *bricks, const fs_engine *engine, size_t bytes, const void *held,
                                   int32_t first, void *at_home);

#endif
