/* The lattice of boxes (boxes/boxes.h) over ranks. At its home, the rank that was given it, a point is copied
 * and gets its box, and to the rest of the library those points are a lone plan's. The sum is made by the
 * owners of the bricks (partition.h), whose particles are
 *
 *   their own   by rising home and index there;
 *   partners    of those, one for each excluded pair whose other end is not their own;
 *   the halo    the particles of the boxes around the brick.
 *
 * All that an owner has follows from what the homes have, and is made again whenever it is not up to date on
 * all ranks. So new points that are refused lose nothing. */
#ifndef FS_BRICKS_H
#define FS_BRICKS_H

#include "boxes/boxes.h"
#include "bricks/partition.h"
#include "routes/route.h"

/* Each needs those before it. A refit keeps all but the last. */
typedef enum { FS_UNDEALT, FS_DEALT, FS_RELATED, FS_SURROUNDED, FS_POSITIONED } fs_brick_stage;

/* The excluded pairs of the particles at home. */
typedef struct {
  int64_t version; /* of the directory */
  int32_t particles, links;
  int64_t *name;
  int32_t *count;    /* [particle]: its links */
  int32_t *particle; /* [link] */
  void *link;        /* an fs_named_link for each */
  double *second;    /* [link][seconds]: its other values; null but for neighbours.h */
  int32_t seconds;
  bool complete; /* as in fs_relating */
  fs_buffer room;
} fs_home_links;

/* Which rank translates which pencils of waves. */
typedef struct {
  fs_numbering numbering;
  int32_t *first,
      *leading; /* [rank], on the host: the start of its part of `pencil`, and how many there lead */
  int32_t *pencil, *opposite; /* on the back end, as in fs_wave_share */
  fs_buffer room[2];          /* the host's, and the back end's */
} fs_pencils;

/* From one layout of the expansions to the next. */
typedef struct {
  fs_route route;
  int32_t blocks[3]; /* of pieces that leave, stay and arrive */
  int64_t runs[3];
  fs_buffer room;
} fs_transposition;

/* One for each back end. It starts as all zeros, and must not move. */
typedef struct {
  fs_box_team team; /* first */
  fs_port port;
  bool for_neighbours; /* then it is no team */
  fs_brick_stage stage;
  bool has_new_points; /* that were dealt, and not yet taken up */

  fs_partition partition, on_back_end;
  fs_brick own;
  fs_bins bins;
  fs_point_copy copy;
  fs_partners partners;
  fs_home_links home;
  fs_route points, links; /* from the homes */
  fs_route asking;        /* for partners, or for boxes */
  fs_route of_partners, halo;
  fs_pencils pencils;
  int32_t wide_terms; /* of a row: those that travel in their own type */
  fs_transposition to_planes, to_pencils;

  fs_buffer partition_room[2]; /* the host's, and the back end's */
  fs_buffer start, index, names, around, bin_room, partner_room, copy_room, sum_room;
  fs_buffer scratch, host_scratch[2];
} fs_bricks;

/* Before the boxes take points. */
void fs_join_bricks(fs_bricks *bricks, fs_boxes *boxes);

/* Before the points that they have taken replace the plan's; it may refuse the exclusions. */
farsum_status fs_link_homes(fs_bricks *bricks, const fs_engine *engine);

/* After fs_take_up_boxes. */
void fs_take_up_bricks(fs_bricks *bricks, fs_engine *engine);

/* Its owned points, or after a sum the points or cells of its halo. Not collective. */
double fs_report_on_brick(const fs_bricks *bricks, farsum_report_item item);

static inline fs_bricks *fs_bricks_of(const fs_engine *engine) { return (fs_bricks *)engine->boxes->team; }

#endif
