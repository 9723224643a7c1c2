/* What the files of this directory ask of each other. All of it is collective. */
#ifndef FS_BRICKS_STATE_H
#define FS_BRICKS_STATE_H

#include "bricks/neighbours.h"
#include "bricks/steps.h"
#include "routes/exchange.h"

/* partition.c: a team's `orient`. The last edge becomes the one across which the ranks' points are cut most
 * finely, since bricks that are cut only there need one exchange less. */
farsum_status fs_orient_to_regions(const fs_engine *engine, const fs_points *points, fs_lattice *lattice);

/* Sets both partitions, and the own brick. */
farsum_status fs_choose_partition(fs_bricks *bricks, const fs_engine *engine, const fs_bins *at_home,
                                  int32_t particles);

/* bricks.c: sets the route of the points, and enters them in their boxes. */
farsum_status fs_enter_at_owners(fs_bricks *bricks, const fs_engine *engine, const fs_bins *at_home,
                                 int32_t count, fs_tally *found);

/* links.c: sets the partners, their route, and the names of all but the halo. */
farsum_status fs_relate_particles(fs_bricks *bricks, const fs_engine *engine);

/* halo.c: for the depths of the bins' numbering. */
farsum_status fs_surround_brick(fs_bricks *bricks, const fs_engine *engine);

/* transposes.c: sets the waves and the rows of the fields; and a team's `sum`. */
farsum_status fs_share_waves(fs_bricks *bricks, const fs_engine *engine, const fs_request *request,
                             fs_held_points *held);
farsum_status fs_sum_over_bricks(fs_engine *engine, const fs_convolution *convolution, fs_box_fields fields,
                                 fs_box_sum *sum);

static inline int32_t fs_first_in_halo(const fs_bricks *bricks) {
  return bricks->points.received + (bricks->for_neighbours ? 0 : bricks->of_partners.received);
}

static inline int32_t fs_first_partner(const fs_bricks *bricks) {
  return bricks->points.received + (bricks->for_neighbours ? bricks->halo.received : 0);
}

static inline int32_t fs_held_count(const fs_bricks *bricks) {
  return bricks->points.received + bricks->of_partners.received + bricks->halo.received;
}

static inline bool fs_has_links(const fs_bricks *bricks, const fs_engine *engine) {
  return bricks->for_neighbours || engine->excludes;
}

/* Plans a route that answers the requests which have come by `asking`. Rank r is sent first[r + 1] - first[r]
 * items, which the caller lists. */
farsum_status fs_plan_answers(fs_bricks *bricks, const fs_engine *engine, const int64_t first[],
                              fs_route *answers);

/* Not collective. A device's allocator waits for all streams before it copies the `kept` bytes. */
static inline farsum_status fs_append_room(const fs_engine *engine, fs_buffer *room, size_t kept,
                                           size_t more) {
  return fs_extend(fs_arena_of(engine), room, kept + more, kept);
}

#endif
