/* Exclusions by global index. Each index has a rank, chosen by a hash, that keeps its pairs and is told where
 * its particle is. So the pairs stay put while the particles move, and no rank has them all. */
#ifndef FS_DIRECTORY_H
#define FS_DIRECTORY_H

#include "base/view.h"
#include "mpi/link.h"
#include "routes/exchange.h"

#define FS_END_OF_INDICES ((int64_t)1 << 62)

typedef struct {
  bool has_exceptions; /* of Lennard-Jones terms, in place of exclusions */
  int64_t pairs;       /* on all ranks */
  int64_t highest;     /* index in those that this rank gave, or -1 */
  int32_t ends;        /* kept here */
  fs_buffer kept[2];   /* new ones are checked in the other, so that refused ones lose nothing */
  int current;
  int64_t version; /* changes with the pairs or the indices, on all ranks */

  bool has_indices; /* from the caller, on any rank */
  int64_t indices;
  fs_buffer index[2];
  int current_indices;

  fs_link *link, *home_link; /* of the particles that this rank owns; and of those that it was given */
  int32_t links, home_links;
  fs_route route;
  fs_buffer outgoing, incoming, residents, map, linked, linked_at_home;
} fs_directory;

/* Both replace what was there on all ranks, or on none. The arrays are on the host, and may be absent. */
farsum_status fs_file_exclusions(fs_directory *directory, fs_ranks *ranks, const fs_view indices[2],
                                 const fs_view *scales);
farsum_status fs_file_indices(fs_directory *directory, fs_ranks *ranks, const fs_view *indices);

/* The first of those in two halves, between which the caller puts each pair's two ends. */
farsum_status fs_start_filing(fs_directory *directory, fs_ranks *ranks, int64_t pairs, fs_link **end);
farsum_status fs_finish_filing(fs_directory *directory, fs_ranks *ranks);

static inline void fs_put_ends(const fs_ranks *ranks, const int64_t index[2], double scale, double depth,
                               fs_link end[2]) {
  for (int side = 0; side < 2; side++)
    end[side] = (fs_link){index[side], index[!side], scale, depth, ranks->transport.rank, 0};
}

/* A slot's tag is twice the global index of its particle, plus 1 for a ghost; or this for a proxy. */
enum { FS_NO_TAG = -1 };

static inline bool fs_tags_particle(int64_t tag) { return tag >= 0 && tag % 2 == 0; }

/* Sets `link`, from the tags of the slots that this rank owns, whose sources came by `arrivals`. */
farsum_status fs_find_links(fs_directory *directory, fs_ranks *ranks, const int64_t tag[],
                            const fs_route *arrivals);

/* Likewise `home_link`, in which a slot is the caller's index. `indexed` has their global ones. Directories
 * of the same pairs list them in the same order. */
farsum_status fs_find_links_at_home(fs_directory *directory, const fs_directory *indexed, fs_ranks *ranks,
                                    int64_t particles);

typedef struct {
  int32_t rank, slot; /* the former is negative if no source has the index */
} fs_home;

/* Where the particles with these global indices were given. A negative index is skipped. */
farsum_status fs_find_homes(fs_directory *directory, fs_ranks *ranks, int64_t particles,
                            const int64_t index[], int64_t count, fs_home found[]);

#endif
