/* What one rank holds of a sum that is spread over several.
 *
 * A point's home is the rank that was given it; in a periodic cell, each makes the images of its own. Its
 * owner is the rank in whose domain it lies (domains.h). An owner's back end builds an ordinary tree, the
 * locally essential one, from three runs of slots:
 *
 *   owned      in the order in which they arrived;
 *   halo       other ranks' sources that are near its targets (exports.h);
 *   stand-ins  for all other sources, which are in stubs (stand_ins.h).
 *
 * Every source of the whole is in exactly one of these. Only owned points get results. All that is here is in
 * the tree's units. */
#ifndef FS_MPI_STATE_H
#define FS_MPI_STATE_H

#include "control/policy.h"
#include "mpi/directory.h"
#include "mpi/domains.h"
#include "mpi/steps.h"
#include "quadrupoles/feature.h"

enum { FS_SOURCES, FS_TARGETS, FS_CLOUDS };

/* The exclusions of the owned particles, on the host. */
typedef struct {
  fs_route far;    /* an entry for each link whose partner's nearest image the tree does not hold */
  fs_buffer image; /* [link]: as in fs_partners */
  fs_buffer asked; /* the links that others have sent */
  fs_buffer partners, table, copies, map, entries;
} fs_relations;

/* The slots before the stand-ins, with the selected vector, on the host. */
typedef struct {
  const fs_position *position;
  const double *length, *charge, *dipole[3]; /* null if there are none */
  fs_higher_column higher;                   /* those that the tree carries */
} fs_host_slots;

/* In a back end's memory. Pairs are of the sources' slots and of separate targets. */
typedef struct {
  fs_route route[FS_CLOUDS], chosen_rows; /* from home */
  fs_route halo, stubs, stand_ins, visits;
  fs_buffer brought[3];         /* the caller's lengths and targets, from the host */
  fs_buffer domains, shortcuts; /* of the map */

  fs_buffer position[FS_CLOUDS], length[FS_CLOUDS];
  fs_buffer domain_of; /* [owned slot] */
  fs_buffer strengths; /* [column][slot]: the charges of each vector, and then the dipoles' components */
  fs_buffer higher;    /* [slot before the stand-ins] */
  fs_buffer taken;     /* [row]: its slot, if the rows were chosen */

  fs_buffer census, mixtures, exports;                                     /* exports.h */
  fs_buffer stub, stub_cell, guide, summaries, stub_summaries, multipoles; /* stubs.h */
  fs_buffer node_sets, leaders, portions, parts, stand_in_charges;         /* stand_ins.h */
  fs_buffer original, table, far, asked;                                   /* kin.c */

  /* At home. These pairs are of results and Hessians: in the order in which the rows were sent, a copy of
   * that in pinned memory, and in the order of the rows. */
  fs_buffer results[2], on_host[2], by_row[2];
  fs_buffer places_on_host;
  fs_buffer scratch[2];
} fs_spread_room;

typedef struct fs_spread {
  fs_ranks ranks;
  fs_directory directory;
  fs_spread_room rooms[2];
  fs_tree_spec spec; /* whose frame changes no position */
  fs_stand_in_rule rule;
  bool separate_targets, tagged;
  bool complete; /* the essential tree, on all ranks */

  fs_domains domains;
  fs_domain_map map;        /* in the back end's memory */
  int32_t owned, particles; /* slots before the halo, and before the stand-ins */
  int32_t count[FS_CLOUDS]; /* of all slots, and of separate targets; at least 1 */
  fs_stand_in_charging charging;
  int32_t portions;
  fs_exchange multipoles; /* that are on their way */

  const fs_route *rows;
  bool fetched, single_results;

  /* On the host. */
  fs_relations relations;
  fs_host_slots on_host;
  fs_route visits; /* of the reference's targets */
  fs_buffer tags, slot_copy, guide, scratch[2];
} fs_spread;

static inline fs_spread_room *fs_room_of(const fs_engine *engine) {
  return &engine->spread->rooms[fs_is_on_device(engine)];
}

static inline bool fs_has_plummer_law(const fs_spread *spread) {
  return spread->rule.softening.longest > 0 && fs_is_endless(spread->rule.softening.kernel);
}

/* columns.c */

/* Column 0 has the selected vector's charges, and 1 to 3 the dipoles' components, or else they are null. */
double *fs_strength_column(const fs_engine *engine, int column);

/* Of a back end's memory: columns that follow each other, or positions. */
fs_view fs_view_of_doubles(const fs_engine *engine, const double *first, int components, int64_t count);
fs_view fs_view_of_positions(const fs_engine *engine, const fs_position *first, int64_t count);

farsum_status fs_upload(const fs_engine *engine, fs_buffer *room, const void *from, size_t bytes);

/* From home to the owners: a component of a view in the back end's memory, or `common`, times a factor. */
farsum_status fs_send_values(const fs_engine *engine, int kind, fs_value_packing values, double *owned);

/* From the owned slots to the halo that follows them. */
farsum_status fs_send_to_halo(const fs_engine *engine, size_t record_bytes, void *slots);

/* As fs_send, for so many items and their records on the host. */
farsum_status fs_send_from_host(const fs_engine *engine, const fs_route *route, size_t record_bytes,
                                const void *items, int64_t count, void *received);

/* Sets the spread's `on_host`; its strengths only if they are loaded. */
farsum_status fs_copy_slots(const fs_engine *engine, bool loaded);

/* owners.c: decomposes, and plans the routes from home. The sources' leaves are left in the first scratch. */
farsum_status fs_find_owners(const fs_engine *engine, const fs_cloud cloud[FS_CLOUDS]);

/* halo.c: chooses what each other rank gets, plans those routes, and exchanges the stubs. */
farsum_status fs_choose_exports(const fs_engine *engine);

/* essential.c: does that, and has the back end build the tree. */
fs_halo_need fs_halo_need_of(const fs_spread *spread, const fs_request *request, fs_form form);
farsum_status fs_build_essential_tree(fs_engine *engine, fs_halo_need need);

/* Describes that tree to the engine, as a new one. */
void fs_take_up_tree(fs_engine *engine);

/* stand_ins.c. The first precedes the build, and overwrites the received stubs' counts of stand-ins. The
 * second follows the build, and the third a load. */
farsum_status fs_put_stand_ins(const fs_engine *engine, int32_t count[]);
farsum_status fs_plan_stand_ins(const fs_engine *engine);
farsum_status fs_send_stand_in_charges(const fs_engine *engine);

/* kin.c: sets the engine's; and after a load, brings in the far partners. */
farsum_status fs_find_kin(fs_engine *engine);
farsum_status fs_meet_far_partners(fs_engine *engine);

/* In the tree's units; not periodic in open space. */
fs_lattice fs_lattice_of(const fs_engine *engine);

#endif
