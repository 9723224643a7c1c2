/* What one rank holds of a sum that is spread over several.
 *
 * A point's home is the rank that was given it; in a periodic cell, each makes the images of its own. Its
 * owner is the rank in whose domain it lies (domains.h). An owner's back end builds an ordinary tree, the
 * locally essential one, from three runs of slots:
 *
 *   owned      in the order of a tree of their own, so that each of its cells is a range;
 *   halo       other ranks' sources that are near its targets;
 *   stand-ins  for all other sources, which are in stubs (transfer.h).
 *
 * Every source of the whole is in exactly one of these. Only owned points get results. All that is here is on
 * the host and in the tree's units, unless it says otherwise. */
#ifndef FS_MPI_STATE_H
#define FS_MPI_STATE_H

#include "control/model.h"
#include "control/policy.h"
#include "math/lattice.h"
#include "mpi/directory.h"
#include "mpi/domains.h"
#include "mpi/transfer.h"
#include "sum/engine.h"
#include "tree/build.h"

enum { FS_SOURCES, FS_TARGETS };

/* Charges of each vector, and then the dipoles' components. */
typedef struct {
  int64_t count; /* in a column */
  fs_buffer room;
} fs_strength_columns;

/* A cell that is a stub to some other rank. */
typedef struct {
  int32_t cell;           /* of the owned tree */
  int32_t first_stand_in; /* among those of all offers */
} fs_offer;

/* What a halo is made for, beyond the points. Both are 0 unless the softening is Plummer's. */
typedef struct {
  double tolerance;
  int derivatives;
} fs_halo_need;

typedef struct {
  fs_halo_need need;
  bool complete;                     /* on all ranks */
  fs_route points, stubs, stand_ins; /* whose items are slots, offers, and the offers' stand-ins */
  int32_t offers, offered_stand_ins;
  fs_buffer offer, offered_stub, received_stub;
  fs_buffer mixtures, peers, guide;
  int32_t guide_rows, guide_depth;
  fs_buffer multipoles[2], summary, stand_in_charges[2]; /* pairs are outgoing and incoming */
} fs_halo;

/* The exclusions of the owned particles. */
typedef struct {
  fs_route far;            /* an entry for each link whose partner's nearest image the tree does not hold */
  fs_buffer image;         /* [link]: as in fs_partners */
  fs_buffer asked, sorted; /* the links that others have sent: as they came, and by their slots */
  fs_buffer original, partners, table, copies, map, entries;
} fs_relations;

/* In a back end's memory. */
typedef struct {
  fs_buffer staged, guide, stubs, stub_cells, multipoles, summary, original, table, far, probes;
} fs_spread_room;

typedef struct fs_spread {
  fs_ranks ranks;
  fs_directory directory;
  fs_spread_room rooms[2];
  fs_tree_spec spec; /* whose frame changes no position */
  fs_softening softening;
  bool separate_targets, tagged;
  fs_form form;

  /* At home. */
  fs_columns given[FS_CLOUDS];
  fs_route route[FS_CLOUDS], chosen_rows;
  const fs_route *rows; /* one of those */
  fs_strength_columns given_strengths;
  bool fetched, single_results;
  fs_buffer results, hessians; /* in the order in which their rows were sent */
  fs_buffer given_room[FS_CLOUDS], by_row[2];

  /* At the owner. */
  fs_domains domains;
  fs_host_tree owned;
  fs_columns local[FS_CLOUDS]; /* the slots, and separate targets */
  int32_t particles;           /* slots before the stand-ins */
  fs_strength_columns strengths;
  fs_halo halo;
  fs_relations relations;
  const int32_t *taken; /* [row]: its slot, or separate target; null if that has the number of the row */
  fs_buffer local_room[FS_CLOUDS], owned_lengths, tags, active;
  fs_buffer low[FS_CLOUDS]; /* [axis][slot, or separate target]: the positions' low parts */
  fs_buffer scratch[2];
  fs_route visits; /* of targets to other ranks */
} fs_spread;

static inline fs_spread_room *fs_room_of(const fs_engine *engine) {
  return &engine->spread->rooms[fs_is_on_device(engine)];
}

/* Column 0 has the selected vector's charges, and 1 to 3 the dipoles' components, or else they are null. */
static inline double *fs_strength_column(const fs_engine *engine, const fs_strength_columns *columns,
                                         int column) {
  const fs_form form = engine->spread->form;
  if (column && !form.dipoles) return NULL;
  return (double *)columns->room.data +
         (column ? form.vectors + column - 1 : engine->work->vector) * columns->count;
}

static inline bool fs_has_plummer_law(const fs_spread *spread) {
  return spread->softening.longest > 0 && fs_is_endless(spread->softening.kernel);
}

/* columns.c */

farsum_status fs_reserve_columns(fs_spread *spread, fs_buffer *room, int64_t count, fs_columns *columns);

/* Of columns that follow each other. */
fs_view fs_view_of_doubles(const double *first, int components, int64_t count, bool on_device);

/* Copies between the host and an array of the caller or the back end. The host's side is as above. */
farsum_status fs_copy_in(const fs_engine *engine, fs_copying job);
farsum_status fs_copy_to_device(const fs_engine *engine, const fs_view *on_host, const fs_view *to);

/* A column of a view times `scale`; without the view, all are `common`. */
farsum_status fs_read_columns(const fs_engine *engine, const fs_view *view, double scale, double common,
                              const fs_view *to);

farsum_status fs_upload(const fs_engine *engine, fs_buffer *room, const void *from, size_t bytes);

/* A column of 8 bytes a source: from home to the owned slots, and from those to the halo that follows them.
 */
farsum_status fs_send_to_owners(fs_spread *spread, const void *given, void *slots);
farsum_status fs_send_to_halo(fs_spread *spread, void *slots);

/* The slots as a back end's arrays on the host, with the owned tree and the selected vector. */
fs_arrays fs_arrays_of_slots(const fs_engine *engine);

/* halo.c: chooses what each other rank gets. */
farsum_status fs_choose_exports(fs_spread *spread);

/* essential.c: exchanges that, and has the back end build the tree. */
fs_halo_need fs_halo_need_of(const fs_spread *spread, const fs_request *request, fs_form form);
farsum_status fs_build_essential_tree(fs_engine *engine, fs_halo_need need);

/* stand_ins.c. No count of nodes may do, and then it is 0. */
int fs_stand_in_nodes(const fs_spread *spread, double side);
void fs_place_stand_ins(const fs_stub *stub, double side, const fs_columns *columns, int32_t first);
farsum_status fs_send_stand_in_charges(fs_engine *engine);

/* stubs.c */
farsum_status fs_find_stubs(fs_engine *engine);
farsum_status fs_send_summaries(fs_engine *engine);

/* kin.c: sets the engine's; and after a load, brings in the far partners. */
farsum_status fs_find_kin(fs_engine *engine);
farsum_status fs_meet_far_partners(fs_engine *engine);

/* In the tree's units; not periodic in open space. */
fs_lattice fs_lattice_of(const fs_engine *engine);

/* Turns a separation into that from the nearest image, and returns whether that is another. */
bool fs_move_to_nearest(const fs_lattice *lattice, double apart[3]);

/* The far links of another rank's slot whose partners this one owns, by rising slot of those. */
const fs_link *fs_links_of_visitor(const fs_spread *spread, int rank, int32_t slot, int32_t *count);

/* port.c: the strengths, from the slots to the back end. */
farsum_status fs_load_slots(fs_engine *engine);

#endif
