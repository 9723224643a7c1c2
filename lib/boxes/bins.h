/* The steps that copy the points, sort them into boxes, and load their charges. Separate targets follow the
 * sources, as particles without a charge. */
#ifndef FS_BOXES_BINS_H
#define FS_BOXES_BINS_H

#include "boxes/passes.h"
#include "sum/column_steps.h"
#include "sum/ordering.h"
#include "tree/frame.h"

/* Within a box, places follow Morton's curve and then the caller's order. So the bits repeat, and particles
 * that follow each other are close. Points that ranks deal out have only `box` and `corner` at home. */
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
  uint32_t *stray; /* after a refit: as fs_way_home takes it. Else null. */
} fs_point_copy;

typedef struct {
  fs_bins bins; /* of no boxes, if the points are only to be copied */
  fs_point_copy copy;
  fs_points points;
  fs_view lengths[2]; /* of the sources and of the targets */
  double common_length;
} fs_binning;

typedef struct {
  fs_points points;
  fs_lattice lattice;
} fs_open_survey;

/* Bounds the heights along the last two edges. */
FS_SHARED void fs_survey_open_edges(const fs_open_survey *job, int64_t particle, fs_tally *tally) {
  FS_UNROLL for (int a = 1; a < 3; a++) {
    const double height = fs_dot(job->lattice.edge[a], fs_read_point(&job->points, particle).along);
    fs_tally_bounds(tally, a, isfinite(height) ? height : INFINITY);
  }
}

/* The sums are the pairs that share a box; for a refit the particles' reach, a high power of their radius, in
 * the boxes that they have and in those where they are; and the particles that have no box. The bounds are
 * the largest turn, and the layers of the endless lattice along the last two edges. */
enum { FS_PAIRS_IN_BOXES, FS_KEPT_REACH, FS_FRESH_REACH, FS_UNPLACED };
enum { FS_LAST_TURN };

FS_SHARED void fs_tally_layers(fs_tally *tally, fs_box_index index) {
  FS_UNROLL for (int a = 1; a < 3; a++) fs_tally_bounds(tally, a, index.along[a]);
}

/* Copies a point. False unless it is to be binned, and can be. */
FS_SHARED bool fs_take_point(const fs_binning *job, int64_t particle, fs_grid_location *at,
                             fs_box_index *index, fs_tally *tally) {
  const fs_position position = fs_read_point(&job->points, particle);
  const int64_t target = particle - job->points.sources.count;
  bool finite = true;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    job->copy.position[k][particle] = position.along[k];
    finite = finite && isfinite(position.along[k]);
  }
  job->copy.identity[particle] = (int32_t)particle;
  if (job->copy.length) {
    const fs_view *lengths = target < 0 ? &job->lengths[0] : &job->lengths[1];
    job->copy.length[particle] =
        lengths->count ? fs_view_read(lengths, target < 0 ? particle : target, 0) : job->common_length;
  }
  fs_tally_bad(tally, !finite, particle);
  if (!finite || !job->bins.grid.numbering.boxes) return false;
  *at = fs_locate_in_grid(&job->bins.grid, position.along);
  const bool placed = fabs(at->index[0]) + fabs(at->index[1]) + fabs(at->index[2]) < FS_FURTHEST_BOX;
  tally->sum[FS_UNPLACED] += !placed;
  FS_UNROLL for (int a = 0; a < 3; a++) index->along[a] = placed ? (int32_t)at->index[a] : 0;
  return placed;
}

FS_SHARED void fs_enter_box(const fs_bins *bins, int64_t particle, int32_t box, fs_tally *tally) {
  const int32_t turn = bins->place[particle] = fs_claim_entry(&bins->start[box]);
  tally->sum[FS_PAIRS_IN_BOXES] += turn;
  fs_tally_most(tally, FS_LAST_TURN, turn);
}

FS_SHARED void fs_bin_point(const fs_binning *job, int64_t particle, fs_tally *tally) {
  const fs_bins *bins = &job->bins;
  fs_grid_location at;
  fs_box_index index;
  if (!fs_take_point(job, particle, &at, &index, tally) || !bins->box) return;
  int corner = 0;
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const int quarter = (int)(2 + 3.999 * at.fraction[a]);
    corner |= ((quarter & 1) | (quarter & 2) << 2) << a;
  }
  const int32_t box = fs_number_of(&bins->grid.numbering, index);
  bins->box[particle] = box, bins->corner[particle] = (uint8_t)corner;
  if (bins->start) fs_enter_box(bins, particle, box, tally);
  fs_tally_layers(tally, index);
}

/* Of an edge: how far a particle may stray from its box. */
#define FS_FURTHEST_STRAY 0.2

/* A stray has a bit for each axis along which its box is the next one, beyond the nearer face. Returns that
 * box's offset, and makes the position count from there. */
FS_SHARED fs_box_index fs_way_home(const fs_box_shape *shape, unsigned stray, fs_grid_location *at) {
  fs_box_index way;
  double shift[3];
  FS_UNROLL for (int a = 0; a < 3; a++) way.along[a] = !(stray >> a & 1) ? 0 : at->fraction[a] < 0 ? -1 : 1;
  fs_combine(shape->edge, way.along[0], way.along[1], way.along[2], shift);
  FS_UNROLL for (int k = 0; k < 3; k++) at->relative[k] -= shift[k];
  return way;
}

FS_SHARED double fs_reach_of(const double relative[3]) { return fs_power(fs_dot(relative, relative), 10); }

/* Leaves a particle in its box, or in any copy of that. */
FS_SHARED void fs_refit_point(const fs_binning *job, int64_t particle, fs_tally *tally) {
  const fs_box_grid *grid = &job->bins.grid;
  const int32_t box = job->bins.box[particle];
  fs_grid_location at;
  fs_box_index index;
  if (!fs_take_point(job, particle, &at, &index, tally)) return;
  unsigned near_faces = 0, stray = 0;
  FS_UNROLL for (int a = 0; a < 3; a++) near_faces |= (fabs(at.fraction[a]) > 0.5 - FS_FURTHEST_STRAY) << a;
  do {
    fs_grid_location kept = at;
    fs_box_index home = fs_way_home(&grid->shape, stray, &kept);
    FS_UNROLL for (int a = 0; a < 3; a++) home.along[a] += index.along[a];
    if (fs_number_of(&grid->numbering, home) != box) continue;
    job->copy.stray[particle] = stray;
    tally->sum[FS_KEPT_REACH] += fs_reach_of(kept.relative),
        tally->sum[FS_FRESH_REACH] += fs_reach_of(at.relative);
    fs_tally_layers(tally, home);
    return;
  } while ((stray = (stray - near_faces) & near_faces));
  tally->sum[FS_UNPLACED]++;
}

FS_SHARED void fs_clear_count(const fs_counts *job, int64_t item) { job->count[item] = 0; }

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
  fs_view active;
  int32_t *target, *copies; /* as in fs_rows */
  const int32_t *box;       /* [target]; null without bins */
  int32_t *wanted;          /* [box] */
} fs_row_taking;

FS_SHARED void fs_take_active_row(const fs_row_taking *job, int64_t row) {
  const int32_t target = job->target[row] = (int32_t)fs_view_index(&job->active, row);
  if (!fs_claim_entry(&job->copies[target]) && job->box) (void)fs_claim_entry(&job->wanted[job->box[target]]);
}

typedef struct {
  fs_box_grid grid;
  fs_point_copy copy;
  const int32_t *index;
  fs_sorting charges;      /* go to the caller's order, as well */
  const double *dipole[3]; /* [source], in the caller's units; or null */
  void *placed_dipole[3];
  void *near_moments; /* as in fs_general_arrays; or null */
  int moment_width;
  double per_distance; /* 1 / the squared distance of fs_near_boxes */
  void *point[4];
  float *near_point[4]; /* null, unless only the near field is in float */
  bool single, single_near;
  int32_t sources, first_place, end, order;
} fs_box_loading;

/* In a high degree n, a dipole at r counts as a charge of about n / r times its moment. Returns
 * its omitted power. */
FS_SHARED double fs_load_dipole(const fs_box_loading *job, int64_t place, int32_t particle,
                                const double at[3], fs_tally *totals) {
  double dipole[3];
  FS_UNROLL for (int k = 0; k < 3; k++) {
    dipole[k] = particle < job->sources ? job->dipole[k][particle] * job->grid.per_length : 0;
    fs_put_real(job->placed_dipole[k], job->single, place, dipole[k]);
    fs_put_real(job->near_moments, job->single_near, job->moment_width * place + FS_DIPOLE + k, dipole[k]);
    totals->sum[FS_BOX_DIPOLES + k] += dipole[k];
  }
  const double square = fs_dot(dipole, dipole), power = 2 * fs_square(job->order + 1) / 3 * square;
  totals->sum[FS_BOX_SPREAD] += 2 * fs_dot(dipole, at);
  totals->sum[FS_CHARGE_SQUARES] += power * job->per_distance;
  fs_tally_most(totals, FS_LARGEST_DIPOLE, sqrt(square));
  return power * fs_power(fs_dot(at, at), job->order);
}

FS_SHARED void fs_load_place(const fs_box_loading *job, int64_t item, fs_tally *totals) {
  const int64_t place = job->first_place + item;
  const int32_t particle = job->index[place],
                ahead = job->index[FS_MIN(place + FS_ITEMS_AHEAD, job->end - 1)];
  FS_UNROLL for (int k = 0; k < 3; k++) FS_PREFETCH(job->copy.position[k] + ahead);
  FS_PREFETCH(job->charges.sorted + ahead);
  const int64_t given = job->charges.given.count;
  if (ahead < given) FS_PREFETCH(job->charges.given.component[0] + ahead * job->charges.given.stride);
  const double charge = particle < job->sources ? fs_scaled_value(&job->charges, particle, 0) : 0,
               position[3] = {job->copy.position[0][particle], job->copy.position[1][particle],
                              job->copy.position[2][particle]};
  fs_grid_location at = fs_locate_in_grid(&job->grid, position);
  if (job->copy.stray) (void)fs_way_home(&job->grid.shape, job->copy.stray[particle], &at);
  double omitted = charge * charge * fs_power(fs_dot(at.relative, at.relative), job->order + 1);
  if (job->dipole[0]) omitted += fs_load_dipole(job, place, particle, at.relative, totals);
  if (particle < given) fs_inspect_value(&job->charges.given, particle, totals);
  job->charges.sorted[particle] = charge;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    fs_put_real(job->point[k], job->single, place, at.relative[k]);
    totals->sum[FS_BOX_DIPOLES + k] += charge * at.relative[k];
  }
  fs_put_real(job->point[FS_BOX_CHARGE], job->single, place, charge);
  if (job->near_moments) fs_put_real(job->near_moments, job->single_near, job->moment_width * place, charge);
  FS_UNROLL for (int k = 0; k < 4; k++) if (job->near_point[0]) job->near_point[k][place] =
      (float)(k == FS_BOX_CHARGE ? charge : at.relative[k % 3]);
  totals->sum[FS_TOTAL_CHARGE] += charge,
      totals->sum[FS_BOX_SPREAD] += charge * fs_dot(at.relative, at.relative);
  totals->sum[FS_CHARGE_MAGNITUDES] += fabs(charge), totals->sum[FS_CHARGE_SQUARES] += charge * charge;
  totals->sum[FS_OMITTED_POWER] += omitted;
  fs_tally_most(totals, FS_LARGEST_OMITTED, omitted);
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
