/* The steps (sum/steps.h) that choose what other ranks get of the owned sources. A cell is a stub to a rank
 * if it lies wholly in this one's domain, and at least its own side from all of that rank's targets.
 * Otherwise its children are asked, and a leaf's sources go into the halo.
 *
 * The sources are not sorted for this. Cells are made a level at a time and only near other ranks, and the
 * sources in them move down to their children and are counted there. */
#ifndef FS_MPI_EXPORTS_H
#define FS_MPI_EXPORTS_H

#include "mpi/owners.h"
#include "mpi/stand_ins.h"
#include "tree/cells.h"

/* The first ones are the domains' cells. */
typedef struct {
  double centre[3], side;
  int32_t level, child;
  int32_t sources;                /* exact only as far as any rule asks */
  int32_t first_halo, halo_peers; /* a list of the exports in which it is halo */
  int32_t is_shared;              /* other ranks own some of it */
} fs_census_cell;

typedef enum { FS_EXPORT_NOTHING, FS_EXPORT_STUB, FS_EXPORT_HALO, FS_EXPORT_CHILDREN } fs_export_kind;

/* A cell, and a rank that has yet to get its sources. */
typedef struct {
  int32_t cell, peer;
  fs_export_kind kind;
  int32_t next_halo; /* of the same cell */
} fs_export;

typedef struct {
  const fs_domain *domain;
  fs_census_cell *cell;
  fs_mixture *mixture; /* [cell]; null if all pairs have one length */
  fs_export *entry;
  fs_stand_in_rule rule;
  double support; /* the law's reach, in lengths; 0 if it is endless */
  double stray;   /* in a cell's sides, the most that a refit allows */
  double least_side;
  int32_t leaf_size, most_counted;

  const fs_position *position; /* these four are [slot] */
  const double *length;
  const int32_t *domain_of; /* null once the sources have their cells */
  int32_t *cell_of;

  int32_t first, first_new_entry, first_new_cell; /* of a level's entries, and of what that adds */
  int32_t *count;                                 /* [item], and then the sum of those before */
  int32_t *destination, *item;                    /* of a route */
  const int32_t *place;
  fs_outbox outbox;
  fs_stub *stub;
} fs_exporting;

/* Up to this many sources beyond its stand-ins, a cell is cheaper in the halo. */
enum { FS_FEW_SOURCES = 8 };

FS_SHARED void fs_count_source(const fs_exporting *job, int64_t slot) {
  int32_t cell = job->domain_of ? job->domain_of[slot] : job->cell_of[slot];
  if (!job->domain_of) {
    if (!job->cell[cell].child) return;
    cell = job->cell[cell].child + fs_octant_holding(job->cell[cell].centre, job->position[slot].along);
  }
  job->cell_of[slot] = cell;
  if (fs_peek(&job->cell[cell].sources) <= job->most_counted) (void)fs_claim_entry(&job->cell[cell].sources);
  if (job->mixture) fs_mix_in(&job->mixture[cell], fs_mixed_length(&job->rule, job->length[slot]));
}

FS_SHARED bool fs_is_within_reach(const fs_exporting *job, const fs_census_cell *cell, double longest,
                                  const fs_domain *domain) {
  const fs_softening *softening = &job->rule.softening;
  const double length =
      fmin(fs_joined_length(softening->kernel, longest, domain->longest), softening->longest);
  const double reach = fmax(cell->side, job->support * length + 2 * job->stray * cell->side);
  bool within = true;
  FS_UNROLL for (int k = 0; k < 3; k++) within &=
      fabs(cell->centre[k] - domain->centre[k]) - 0.5 * (cell->side + domain->side) < reach;
  return within;
}

FS_SHARED bool fs_is_near_rank(const fs_exporting *job, const fs_census_cell *cell, double longest,
                               int32_t rank) {
  for (int32_t number = 0;;) {
    const fs_domain *domain = &job->domain[number];
    if (domain->longest >= 0 && domain->least_rank <= rank && rank <= domain->most_rank &&
        fs_is_within_reach(job, cell, longest, domain)) {
      if (!domain->child) return true;
      number = domain->child;
      continue;
    }
    while (number && number % 8 == 0) number = job->domain[number].parent;
    if (!number) return false;
    number++;
  }
}

FS_SHARED fs_mixture fs_mixture_of(const fs_exporting *job, int32_t cell) {
  return job->mixture ? job->mixture[cell] : fs_pure_mixture(job->rule.softening.longest);
}

FS_SHARED fs_stub fs_stub_of(const fs_exporting *job, int32_t number) {
  const fs_census_cell *cell = &job->cell[number];
  const fs_mixture mixture = fs_mixture_of(job, number);
  return fs_describe_stub(&job->rule, cell->centre, cell->side, cell->level, &mixture);
}

/* No cell is a stub that a tree's own rules would find too small. */
FS_SHARED fs_export_kind fs_kind_of_export(const fs_exporting *job, int32_t number, int32_t peer) {
  const fs_census_cell *cell = &job->cell[number];
  if (!cell->sources) return FS_EXPORT_NOTHING;
  if (!cell->is_shared && (cell->level <= 1 || cell->side >= job->least_side)) {
    const fs_stub stub = fs_stub_of(job, number);
    if (stub.nodes && cell->sources > FS_FEW_SOURCES + fs_stand_ins(&stub) &&
        !fs_is_near_rank(job, cell, fs_mixture_of(job, number).most, peer))
      return FS_EXPORT_STUB;
  }
  const bool splits = cell->sources > job->leaf_size && cell->side >= 2 * job->least_side &&
                      fs_can_split(cell->centre, cell->side, cell->level);
  return cell->child || splits ? FS_EXPORT_CHILDREN : FS_EXPORT_HALO;
}

/* Counts those whose children are asked. */
FS_SHARED void fs_judge_export(const fs_exporting *job, int64_t item, fs_tally *tally) {
  fs_export *entry = &job->entry[job->first + item];
  entry->kind = fs_kind_of_export(job, entry->cell, entry->peer);
  tally->sum[0] += job->count[item] = entry->kind == FS_EXPORT_CHILDREN;
  if (entry->kind != FS_EXPORT_HALO) return;
  entry->next_halo = fs_swap_in(&job->cell[entry->cell].first_halo, job->first + (int32_t)item);
  (void)fs_claim_entry(&job->cell[entry->cell].halo_peers);
}

FS_SHARED fs_census_cell fs_empty_census_cell(const double centre[3], double side, int32_t level) {
  const fs_census_cell cell = {{centre[0], centre[1], centre[2]}, side, level, 0, 0, -1, 0, false};
  return cell;
}

/* Each entry makes children for its cell, which keeps any one's. */
FS_SHARED void fs_split_exported_cell(const fs_exporting *job, int64_t item) {
  const fs_export *entry = &job->entry[job->first + item];
  if (entry->kind != FS_EXPORT_CHILDREN) return;
  fs_census_cell *cell = &job->cell[entry->cell];
  const int32_t child = job->first_new_cell + 8 * job->count[item];
  for (int octant = 0; octant < 8; octant++) {
    const fs_position centre = fs_child_centre(cell->centre, cell->side, octant);
    job->cell[child + octant] = fs_empty_census_cell(centre.along, cell->side / 2, cell->level + 1);
    if (job->mixture) job->mixture[child + octant] = fs_no_mixture();
  }
  (void)fs_swap_in(&cell->child, child);
}

FS_SHARED void fs_ask_children(const fs_exporting *job, int64_t item) {
  const fs_export entry = job->entry[job->first + item];
  for (int octant = 0; entry.kind == FS_EXPORT_CHILDREN && octant < 8; octant++) {
    const fs_export child = {job->cell[entry.cell].child + octant, entry.peer, FS_EXPORT_NOTHING, -1};
    job->entry[job->first_new_entry + 8 * job->count[item] + octant] = child;
  }
}

FS_SHARED void fs_count_halo_peers(const fs_exporting *job, int64_t slot, fs_tally *tally) {
  tally->sum[0] += job->count[slot] = job->cell[job->cell_of[slot]].halo_peers;
}

/* The order of a source's peers varies, but the route sorts by them. */
FS_SHARED void fs_address_halo(const fs_exporting *job, int64_t slot) {
  int32_t next = job->count[slot];
  for (int32_t i = job->cell[job->cell_of[slot]].first_halo; i >= 0; i = job->entry[i].next_halo)
    job->destination[next] = job->entry[i].peer, job->item[next++] = (int32_t)slot;
}

FS_SHARED void fs_address_stub(const fs_exporting *job, int64_t item) {
  job->destination[item] = job->entry[item].kind == FS_EXPORT_STUB ? job->entry[item].peer : FS_NOWHERE;
}

/* The sender keeps a copy. */
FS_SHARED void fs_pack_stub(const fs_exporting *job, int64_t item) {
  const int32_t place = job->place[item];
  if (place != FS_NOWHERE)
    *(fs_stub *)fs_record_in(&job->outbox, place) = job->stub[place] = fs_stub_of(job, job->entry[item].cell);
}

#endif
