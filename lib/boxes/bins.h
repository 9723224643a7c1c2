/* The steps that copy the points, sort them into boxes, and load their charges. */
#ifndef FS_BOXES_BINS_H
#define FS_BOXES_BINS_H

#include "boxes/passes.h"
#include "sum/column_steps.h"

/* Within a box, places follow Morton's curve and then the caller's order. So the bits repeat, and particles
 * that follow each other are close. */
typedef struct {
  fs_box_grid grid;
  int32_t *start;  /* [box]: its first place. Until they are added up, the counts. */
  int32_t *box;    /* [particle] */
  int32_t *place;  /* [particle]. Until they are ordered, the turn in which each came to its box. */
  int32_t *index;  /* [place]: its particle */
  uint8_t *corner; /* [particle]: where it is on the curve */
  int64_t *ticket; /* the corners and particles of each box, in no order */
} fs_bins;

/* In the caller's order and units. */
typedef struct {
  double *position[3], *length; /* the latter null without softening */
  int32_t *identity;
} fs_point_copy;

typedef struct {
  fs_bins bins; /* of no boxes, if the points are only to be copied */
  fs_point_copy copy;
  fs_view positions, lengths;
  double common_length;
} fs_binning;

FS_SHARED void fs_clear_box(const fs_binning *job, int64_t box) { job->bins.start[box] = 0; }

/* The tally has the pairs that share a box, the largest turn, and the furthest box from the origin. */
enum { FS_PAIRS_IN_BOXES };
enum { FS_LAST_TURN, FS_FURTHEST_INDEX };

FS_SHARED void fs_bin_point(const fs_binning *job, int64_t particle, fs_tally *tally) {
  const fs_bins *bins = &job->bins;
  double position[3], furthest = 0;
  bool finite = true;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    job->copy.position[k][particle] = position[k] = fs_view_read(&job->positions, particle, k);
    finite = finite && isfinite(position[k]);
  }
  job->copy.identity[particle] = (int32_t)particle;
  if (job->copy.length)
    job->copy.length[particle] =
        job->lengths.count ? fs_view_read(&job->lengths, particle, 0) : job->common_length;
  fs_tally_bad(tally, !finite, particle);
  if (!finite || !bins->grid.numbering.boxes) return;

  const fs_grid_location at = fs_locate_in_grid(&bins->grid, position);
  FS_UNROLL for (int a = 0; a < 3; a++) furthest += fabs(at.index[a]);
  fs_tally_most(tally, FS_FURTHEST_INDEX, furthest < FS_FURTHEST_BOX ? furthest : INFINITY);
  if (!(furthest < FS_FURTHEST_BOX)) return;
  fs_box_index index;
  int corner = 0;
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const int quarter = (int)(2 + 3.999 * at.fraction[a]);
    index.along[a] = (int32_t)at.index[a], corner |= ((quarter & 1) | (quarter & 2) << 2) << a;
  }
  const int32_t box = fs_number_of(&bins->grid.numbering, index), turn = fs_claim_entry(&bins->start[box]);
  bins->box[particle] = box, bins->place[particle] = turn, bins->corner[particle] = (uint8_t)corner;
  tally->sum[FS_PAIRS_IN_BOXES] += turn;
  fs_tally_most(tally, FS_LAST_TURN, turn);
}

/* Replaces each count by the sum of those before it. */
typedef struct {
  int32_t *count, items;
} fs_counts;

FS_SHARED int64_t fs_ticket_of(const fs_bins *bins, int64_t particle) {
  return (int64_t)bins->corner[particle] << 32 | particle;
}

FS_SHARED void fs_hand_in_ticket(const fs_bins *bins, int64_t particle) {
  bins->ticket[bins->start[bins->box[particle]] + bins->place[particle]] = fs_ticket_of(bins, particle);
}

FS_SHARED void fs_order_particle(const fs_bins *bins, int64_t particle) {
  const int32_t first = bins->start[bins->box[particle]], end = bins->start[bins->box[particle] + 1];
  const int64_t own = fs_ticket_of(bins, particle);
  int32_t place = first;
  FS_LOAD_AHEAD
  for (int32_t other = first; other < end; other++) place += bins->ticket[other] < own;
  bins->place[particle] = place, bins->index[place] = (int32_t)particle;
}

typedef struct {
  fs_box_grid grid;
  fs_point_copy copy;
  const int32_t *index;
  const double *charge; /* [particle] */
  void *point[4];
  bool single;
  int32_t particles;
} fs_box_loading;

FS_SHARED void fs_load_place(const fs_box_loading *job, int64_t place, fs_tally *totals) {
  const int32_t particle = job->index[place],
                ahead = job->index[FS_MIN(place + FS_ITEMS_AHEAD, job->particles - 1)];
  FS_UNROLL for (int k = 0; k < 3; k++) FS_PREFETCH(job->copy.position[k] + ahead);
  FS_PREFETCH(job->charge + ahead);
  const double charge = job->charge[particle],
               position[3] = {job->copy.position[0][particle], job->copy.position[1][particle],
                              job->copy.position[2][particle]};
  const fs_grid_location at = fs_locate_in_grid(&job->grid, position);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    fs_put_real(job->point[k], job->single, place, at.relative[k]);
    totals->sum[FS_BOX_DIPOLES + k] += charge * at.relative[k];
  }
  fs_put_real(job->point[FS_BOX_CHARGE], job->single, place, charge);
  totals->sum[FS_TOTAL_CHARGE] += charge,
      totals->sum[FS_BOX_SPREAD] += charge * fs_dot(at.relative, at.relative);
  totals->sum[FS_CHARGE_MAGNITUDES] += fabs(charge), totals->sum[FS_CHARGE_SQUARES] += charge * charge;
  fs_tally_most(totals, FS_LARGEST_CHARGE, fabs(charge));
}

typedef struct {
  fs_numbering numbering;
  fs_near_boxes near;
  const int32_t *start;
} fs_box_pair_counting;

/* As fs_count_cell_pairs. The convolution takes one M2L for each box. */
FS_SHARED void fs_count_box_pairs(const fs_box_pair_counting *job, int64_t box, fs_tally *tally) {
  const fs_box_index index = fs_index_of(&job->numbering, (int32_t)box);
  for (int i = 0; i < job->near.count; i++) {
    const int32_t other = fs_box_beside(&job->numbering, index, job->near.offset[i]);
    tally->sum[0] +=
        (double)(job->start[box + 1] - job->start[box]) * (job->start[other + 1] - job->start[other]);
  }
  tally->sum[1]++;
}

#endif
