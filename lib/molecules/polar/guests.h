/* The steps that choose what other ranks get of an owner's solutes. It walks its tree for each of them, as
 * the nearest atom that the other might have would: a node that stays shut goes as its moments, and an open
 * leaf as its atoms. So a rank gets atoms from near its faces only, and ever larger nodes from beyond. */
#ifndef FS_POLAR_GUESTS_H
#define FS_POLAR_GUESTS_H

#include "molecules/polar/born.h"
#include "routes/steps.h"

/* Only doubles, so that ranks can share these by a sum. */
typedef struct {
  double centre[3], half[3]; /* of the box around its atoms */
  double opening;            /* the least that they may need; 0 if it needs nothing */
} fs_host_rank;

/* An item is one part of the tree, for one rank. */
typedef struct {
  fs_solute_tree tree;
  const fs_host_rank *host;
  int32_t parts, level; /* which are that level's nodes */
  double contact;
  bool pulls, packs;
  int32_t *first; /* [item]: of its guests; their count, until it packs */
  fs_outbox outbox;
} fs_guest_listing;

/* Squared: from the host's box to the node's, or with a `share` of 0 to its centre. */
FS_SHARED double fs_gap_to_host(const fs_host_rank *host, const fs_node *node, double share) {
  fs_node both = *node;
  FS_UNROLL for (int k = 0; k < 3; k++) both.half[k] = share * node->half[k] + host->half[k];
  return fs_squared_gap_to_node(&both, host->centre);
}

FS_SHARED void fs_pack_guest_node(const fs_guest_listing *job, int32_t number, int32_t record) {
  fs_guest *guest = (fs_guest *)fs_record_in(&job->outbox, record);
  const fs_node *node = &job->tree.hierarchy.node[number];
  FS_UNROLL for (int k = 0; k < 3; k++) guest->centre[k] = node->centre[k], guest->half[k] = node->half[k];
  guest->as.node = job->tree.node[number], guest->is_node = true;
}

FS_SHARED void fs_pack_guest_atom(const fs_guest_listing *job, int64_t place, int32_t record) {
  fs_guest guest = {{0}, {0}, {{0, 0, 0, 0}}, false};
  FS_UNROLL for (int k = 0; k < 3; k++) guest.centre[k] = job->tree.hierarchy.site[place].position[k];
  guest.as.atom = job->tree.site[place];
  *(fs_guest *)fs_record_in(&job->outbox, record) = guest;
}

/* A shut node above the parts goes with the first of its own. */
FS_SHARED void fs_list_guests(const fs_guest_listing *job, int64_t item) {
  const fs_hierarchy *all = &job->tree.hierarchy;
  const fs_host_rank *host = &job->host[item / job->parts];
  const int64_t first = item % job->parts * fs_atoms_in_node(job->level),
                end = first + fs_atoms_in_node(job->level);
  int32_t record = job->packs ? job->first[item] : 0;
  for (fs_visit at = {all->top, 0}; host->opening > 0 && fs_is_visiting(all, at);) {
    const int32_t number = fs_visited(all, at);
    const fs_node *node = &all->node[number];
    const int64_t from = at.number * fs_atoms_in_node(at.level),
                  to = FS_MIN(from + fs_atoms_in_node(at.level), all->atoms);
    if (from >= end) break;
    const double opening = job->pulls ? fmin(host->opening, job->tree.node[number].opening) : host->opening;
    const bool opens = to > first && fs_opens_node(node, opening, job->contact, fs_gap_to_host(host, node, 0),
                                                   fs_gap_to_host(host, node, 1));
    if (!opens && from >= first) {
      if (job->packs) fs_pack_guest_node(job, number, record);
      record++;
    }
    for (int64_t place = from; opens && !at.level && place < to; place++, record++)
      if (job->packs) fs_pack_guest_atom(job, place, record);
    at = fs_next_visit(all, at, opens);
  }
  if (!job->packs) job->first[item] = record;
}

/* The sum is that of the counts. */
FS_SHARED void fs_count_guests(const fs_guest_listing *job, int64_t item, fs_tally *tally) {
  tally->sum[0] += job->first[item];
}

typedef struct {
  const fs_guest *guest;
  fs_vector *position, *half;
} fs_guest_placing;

FS_SHARED void fs_place_guest(const fs_guest_placing *job, int64_t guest) {
  FS_UNROLL for (int k = 0; k < 3; k++) job->position[guest].along[k] = job->guest[guest].centre[k],
                                        job->half[guest].along[k] = job->guest[guest].half[k];
}

#endif
