/* The sources that stand for a periodic system (tiling.h), and the steps that place and charge them. Each has
 * a slot: first the particles, in the caller's order; then the ghosts, the proxies and the sphere. */
#ifndef FS_SLOTS_H
#define FS_SLOTS_H

#include "base/tally.h"
#include "periodic/fold.h"
#include "periodic/tiling.h"
#include "sum/column_steps.h"
#include "tree/frame.h"

/* Where a level's proxies start: among the slots, the patches, and the nodes of all distinct boxes. */
typedef struct {
  int32_t slot, patch;
  int64_t node;
} fs_shell_start;

/* A table of each direction holds a part for each count of nodes, from that of level 0 up. */
FS_SHARED int32_t fs_table_part(const fs_tiling *tiling, int level, int direction) {
  return tiling->nodes[level][direction] - tiling->nodes[0][direction];
}

/* Lengths are in the caller's units, and arrays in the back end's memory. */
typedef struct {
  fs_window window;
  fs_tiling tiling;
  fs_fold_faces faces[3];
  int32_t particles, first_proxy, first_on_sphere, count;
  fs_shell_start shell[FS_MOST_LEVELS];
  double common_length; /* of the points that have none of their own */

  double *wrapped[3],
      *wrapped_length;    /* [point]: the particles, then separate targets; no lengths, no array */
  double *wrapped_low[3]; /* [point]: what rounding has taken off those positions */
  int32_t *box;           /* [particle] */
  int32_t *order, *rank;  /* the particles sorted by box, and each one's place there */
  int32_t *box_start;     /* [box]: in `order` */

  int32_t *block_start; /* [box of the block]: the slot of its first ghost. Those in the window have none. */
  fs_patch *patch;
  double *node[3]; /* [fs_table_part][FS_MOST_NODES] */
  double *sphere;

  int32_t *original;                     /* [slot - particles]: the particle that a ghost repeats */
  double *position[3], *low[3], *length; /* [slot] */
  double *charge, *dipole[3];            /* [slot], in the tree's units; proxies have no dipoles */
} fs_slots;

typedef struct {
  fs_points points;
  fs_lattice lattice;
} fs_cell_survey;

FS_SHARED void fs_survey_in_cell(const fs_cell_survey *job, int64_t point, fs_tally *tally) {
  const fs_position at = fs_read_point(&job->points, point);
  const fs_fraction fraction = fs_fraction_of(&job->lattice, at.along);
  for (int k = 0; k < 3; k++) {
    fs_tally_bad(tally, !isfinite(at.along[k]), point);
    fs_tally_bounds(tally, k, isnan(fraction.along[k]) ? INFINITY : fraction.along[k]);
  }
}

typedef struct {
  fs_slots slots;
  fs_points points;
  fs_view lengths[2]; /* of the sources and of the targets */
} fs_wrapping;

FS_SHARED void fs_wrap_point(const fs_wrapping *job, int64_t point) {
  const fs_slots *slots = &job->slots;
  fs_position at = fs_read_point(&job->points, point);
  double low[3] = {0, 0, 0};
  fs_move_exactly(&slots->window.lattice, fs_way_into(&slots->window, at.along), at.along, low);
  for (int k = 0; k < 3; k++) slots->wrapped[k][point] = at.along[k], slots->wrapped_low[k][point] = low[k];
  if (!slots->wrapped_length) return;
  const bool target = point >= slots->particles;
  const fs_view *lengths = target ? &job->lengths[1] : &job->lengths[0];
  slots->wrapped_length[point] = lengths->component[0]
                                     ? fs_view_read(lengths, point - (target ? slots->particles : 0), 0)
                                     : slots->common_length;
}

/* In boxes of the grid, from the window's corner. */
FS_SHARED fs_fraction fs_place_in_grid(const fs_slots *slots, int32_t particle) {
  const double position[3] = {slots->wrapped[0][particle], slots->wrapped[1][particle],
                              slots->wrapped[2][particle]};
  fs_fraction place = fs_place_in_window(&slots->window, position);
  FS_UNROLL for (int k = 0; k < 3; k++) place.along[k] *= slots->tiling.grid[k];
  return place;
}

FS_SHARED void fs_find_box(const fs_slots *slots, int64_t particle) {
  const fs_fraction place = fs_place_in_grid(slots, (int32_t)particle);
  int32_t at[3];
  for (int k = 0; k < 3; k++)
    at[k] = slots->tiling.folded ? fs_fold_strip(&slots->faces[k], slots->wrapped[k][particle])
                                 : FS_MIN(FS_MAX((int32_t)place.along[k], 0), slots->tiling.boxes[k] - 1);
  slots->box[particle] = fs_number_in(slots->tiling.boxes, at);
}

FS_SHARED void fs_rank_particle(const fs_slots *slots, int64_t place) {
  slots->rank[slots->order[place]] = (int32_t)place;
}

/* Returns the particle that a ghost repeats, and sets by how many edges it is moved. */
FS_SHARED int32_t fs_find_original(const fs_slots *slots, int32_t slot, fs_fraction *by) {
  const fs_tiling *tiling = &slots->tiling;
  int32_t number = 0, at[3];
  for (int32_t end = fs_product(tiling->span); end - number > 1;) {
    const int32_t middle = (number + end) / 2;
    const bool above = slots->block_start[middle] <= slot;
    number = above ? middle : number, end = above ? end : middle;
  }
  fs_find_in(tiling->span, number, at);
  for (int k = 0; k < 3; k++) {
    at[k] += tiling->low[k];
    by->along[k] = (double)(at[k] & -tiling->boxes[k]) / tiling->boxes[k];
  }
  const int32_t rank =
      slots->box_start[fs_repeated_box(tiling->boxes, at)] + slot - slots->block_start[number];
  const int32_t ahead = slots->order[FS_MIN(rank + FS_ITEMS_AHEAD, slots->particles - 1)];
  FS_UNROLL for (int k = 0; k < 3; k++) {
    FS_PREFETCH(slots->wrapped[k] + ahead);
    FS_PREFETCH(slots->wrapped_low[k] + ahead);
  }
  return slots->order[rank];
}

typedef struct {
  int level;
  const fs_patch *patch;
  int32_t node; /* among those of its box */
} fs_proxy;

FS_SHARED fs_proxy fs_proxy_in(const fs_slots *slots, int32_t slot) {
  int level = 0;
  while (level + 1 < slots->tiling.levels && slots->shell[level + 1].slot <= slot) level++;
  const int32_t nodes = fs_product(slots->tiling.nodes[level]), number = slot - slots->shell[level].slot;
  const fs_proxy proxy = {level, &slots->patch[slots->shell[level].patch + number / nodes], number % nodes};
  return proxy;
}

typedef struct {
  fs_slots slots;
  double proxy_length; /* of the softening, which never reaches one */
} fs_placing;

FS_SHARED void fs_place_slot(const fs_placing *job, int64_t item) {
  const fs_slots *slots = &job->slots;
  const int32_t slot = (int32_t)item;
  int32_t particle = slot;
  fs_fraction by = {{0, 0, 0}};
  double position[3], low[3] = {0, 0, 0};
  if (slot < slots->first_proxy) {
    if (slot >= slots->particles)
      particle = slots->original[slot - slots->particles] = fs_find_original(slots, slot, &by);
    for (int k = 0; k < 3; k++)
      position[k] = slots->wrapped[k][particle], low[k] = slots->wrapped_low[k][particle];
    fs_move_exactly(&slots->window.lattice, by, position, low);
  } else if (slot < slots->first_on_sphere) {
    const fs_proxy proxy = fs_proxy_in(slots, slot);
    int32_t at[3];
    fs_find_in(slots->tiling.nodes[proxy.level], proxy.node, at);
    for (int k = 0; k < 3; k++) {
      position[k] = slots->window.corner[k];
      const double node =
          slots->node[k][fs_table_part(&slots->tiling, proxy.level, k) * FS_MOST_NODES + at[k]];
      by.along[k] = proxy.patch->corner[k] + proxy.patch->size[k] * (0.5 + 0.5 * node);
    }
    fs_move(&slots->window.lattice, by, position);
  } else {
    for (int k = 0; k < 3; k++) position[k] = slots->sphere[3 * (slot - slots->first_on_sphere) + k];
  }
  for (int k = 0; k < 3; k++) {
    const double kept = slots->tiling.folded && slot < slots->first_proxy
                            ? fs_keep_in_strip(&slots->faces[k], by.along[k], position[k])
                            : position[k];
    slots->position[k][slot] = kept, slots->low[k][slot] = low[k] + (position[k] - kept);
  }
  if (slots->length)
    slots->length[slot] = slot < slots->first_proxy ? slots->wrapped_length[particle] : job->proxy_length;
}

enum { FS_NET_CHARGE, FS_SUMMED_CHARGE };

typedef struct {
  fs_slots slots;
  fs_view charges, dipoles;                /* either may be absent */
  double charge_scale, dipole_scale, unit; /* the last divides the charges */
  bool alone;                              /* all slots but the particles get nothing */
} fs_charging;

FS_SHARED double fs_scaled_charge(const fs_charging *job, int64_t particle) {
  return job->charge_scale * fs_view_read(&job->charges, particle, 0) / job->unit;
}

FS_SHARED void fs_total_charges(const fs_charging *job, int64_t particle, fs_tally *tally) {
  const double charge = fs_scaled_charge(job, particle);
  tally->sum[FS_NET_CHARGE] += charge;
  tally->sum[FS_SUMMED_CHARGE] += fabs(charge);
}

/* For the particles and the ghosts, or all slots if those are alone. */
FS_SHARED void fs_charge_slot(const fs_charging *job, int64_t slot) {
  const fs_slots *slots = &job->slots;
  const bool image = slot >= slots->particles, none = image && job->alone;
  const int64_t particle = image && !none ? slots->original[slot - slots->particles] : slot;
  slots->charge[slot] = none || !job->charges.component[0] ? 0 : fs_scaled_charge(job, particle);
  for (int k = 0; k < 3; k++)
    if (slots->dipole[0])
      slots->dipole[k][slot] = none ? 0 : job->dipole_scale * fs_view_read(&job->dipoles, particle, k);
}

typedef struct {
  fs_slots slots;
  const double *at_nodes; /* [box of any level][node] */
} fs_proxy_charging;

/* For the proxies and the sphere, which gets its charges from the host. */
FS_SHARED void fs_charge_proxy(const fs_proxy_charging *job, int64_t item) {
  const fs_slots *slots = &job->slots;
  const int32_t slot = slots->first_proxy + (int32_t)item;
  if (slot < slots->first_on_sphere) {
    const fs_proxy proxy = fs_proxy_in(slots, slot);
    const int64_t nodes = fs_product(slots->tiling.nodes[proxy.level]);
    slots->charge[slot] =
        job->at_nodes[slots->shell[proxy.level].node + proxy.patch->box * nodes + proxy.node];
  }
  for (int k = 0; k < 3; k++)
    if (slots->dipole[0]) slots->dipole[k][slot] = 0;
}

#endif
