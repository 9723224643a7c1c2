/* The steps (steps.h) between a caller's arrays and a sum's columns. */
#ifndef FS_SUM_COLUMN_STEPS_H
#define FS_SUM_COLUMN_STEPS_H

#include "base/team.h"
#include "sum/backend.h"
#include "tree/counts.h"

/* The entry of `least` that has the first item to be refused. */
enum { FS_FIRST_BAD = FS_TALLY_BOUNDS - 1 };

FS_SHARED void fs_tally_bad(fs_tally *tally, bool bad, int64_t item) {
  if (bad) tally->least[FS_FIRST_BAD] = FS_MIN(tally->least[FS_FIRST_BAD], (double)item);
}

FS_SHARED int64_t fs_first_bad(const fs_tally *tally) {
  return tally->least[FS_FIRST_BAD] < INFINITY ? (int64_t)tally->least[FS_FIRST_BAD] : FS_NO_INDEX;
}

FS_SHARED void fs_survey_point(const fs_points *points, int64_t point, fs_tally *tally) {
  const fs_position at = fs_read_point(points, point);
  FS_UNROLL for (int k = 0; k < 3; k++) {
    fs_tally_bounds(tally, k, at.along[k]);
    fs_tally_bad(tally, !isfinite(at.along[k]), point);
  }
}

FS_SHARED void fs_inspect_value(const fs_view *values, int64_t item, fs_tally *tally) {
  FS_UNROLL for (int k = 0; k < 3; k++) {
    if (k >= values->components) break;
    const double value = fs_view_read(values, item, k);
    fs_tally_bounds(tally, 0, value);
    fs_tally_bad(tally, !isfinite(value), item);
  }
}

typedef struct {
  fs_view indices;
  int64_t end;
} fs_index_check;

FS_SHARED void fs_inspect_index(const fs_index_check *job, int64_t item, fs_tally *tally) {
  const int64_t index = fs_view_index(&job->indices, item);
  fs_tally_bad(tally, index < 0 || index >= job->end, item);
}

/* A caller's values, times `scale`, on their way into the tree's order. */
typedef struct {
  fs_view given; /* if it is absent, all are `common` */
  double common, scale, most;
  int components;
  fs_tree tree;
  double *sorted; /* [component][place] */
} fs_sorting;

/* A guessed scale may not suit the values, which may not even be finite. No pass meets those. */
FS_SHARED double fs_scaled_value(const fs_sorting *job, int64_t item, int component) {
  const double value =
      job->scale * (job->given.component[0] ? fs_view_read(&job->given, item, component) : job->common);
  return fabs(value) <= job->most ? value : 0;
}

FS_SHARED void fs_sort_source(const fs_sorting *job, int64_t place) {
  const int64_t ahead = job->tree.source_index[FS_MIN(place + FS_ITEMS_AHEAD, job->tree.sources - 1)];
  FS_UNROLL for (int k = 0; k < 3; k++) {
    if (k >= job->components) break;
    if (job->given.component[0]) FS_PREFETCH(job->given.component[k] + ahead * job->given.stride);
    job->sorted[k * (int64_t)job->tree.sources + place] =
        fs_scaled_value(job, job->tree.source_index[place], k);
  }
}

/* Only for a tree without piles. */
FS_SHARED void fs_sort_target(const fs_sorting *job, int64_t item) {
  FS_UNROLL for (int k = 0; k < 3; k++) {
    if (k >= job->components) break;
    job->sorted[k * (int64_t)job->tree.targets + job->tree.target_rank[item]] = fs_scaled_value(job, item, k);
  }
}

enum { FS_PILE_TEAM = 32 }; /* items to a pile */

/* A pile's first source gets the sum of all, and the others zero. */
FS_SHARED void fs_merge_pile(const fs_sorting *job, int64_t item) {
  const int team = FS_TEAM_OF(FS_PILE_TEAM), member = (int)(item % FS_PILE_TEAM);
  const fs_cell pile = job->tree.cell[job->tree.pile[item / FS_PILE_TEAM]];
  for (int k = 0; member < team && pile.sources && k < job->components; k++) {
    double *value = job->sorted + k * (int64_t)job->tree.sources + pile.first_source;
    fs_long_sum total = {0, 0};
    FS_LOAD_AHEAD
    for (int32_t i = member; i < pile.sources; i += team) fs_add_to(&total, value[i]), value[i] = 0;
    total.sum += total.lost;
    fs_team_add(team, &total.sum, 1);
    if (member == 0) value[0] = total.sum;
  }
}

typedef struct {
  const fs_result_float *narrow;
  fs_result_double *wide;
} fs_widening;

FS_SHARED void fs_widen_result(const fs_widening *job, int64_t target) {
  job->wide[target] = fs_result_at(job->narrow, true, target);
}

/* Writes `factor` times the results to those of the outputs that are present. */
typedef struct fs_storing {
  fs_view output[FS_OUTPUTS];
  double factor[FS_OUTPUTS];
  bool of_hessian; /* three of its entries then stand in for the gradient */
  int entry[3];
  fs_arrays arrays;
} fs_storing;

/* A gather: several times faster than scattering from the sorted order. */
FS_SHARED void fs_store_row(const fs_storing *job, int64_t row) {
  const fs_arrays *arrays = &job->arrays;
  const int32_t *place = arrays->rows.place;
  const int64_t ahead = place[FS_MIN(row + FS_ITEMS_AHEAD, arrays->rows.count - 1)];
  if (job->of_hessian) {
    FS_UNROLL for (int k = 0; k < 3; k++) {
      FS_PREFETCH(&arrays->hessians[ahead].entry[job->entry[k]]);
      fs_view_write(&job->output[FS_GRADIENT], row, k,
                    job->factor[FS_GRADIENT] * arrays->hessians[place[row]].entry[job->entry[k]]);
    }
    return;
  }
  FS_PREFETCH((const fs_result_float *)arrays->results + (arrays->single_results ? ahead : 2 * ahead));
  const fs_result_double result = fs_result_at(arrays->results, arrays->single_results, place[row]);
  if (job->output[FS_POTENTIAL].component[0])
    fs_view_write(&job->output[FS_POTENTIAL], row, 0, job->factor[FS_POTENTIAL] * result.potential);
  if (!job->output[FS_GRADIENT].component[0]) return;
  FS_UNROLL for (int k = 0; k < 3; k++)
      fs_view_write(&job->output[FS_GRADIENT], row, k, job->factor[FS_GRADIENT] * result.gradient[k]);
}

typedef struct {
  fs_tree tree;
  bool treecode;
} fs_pair_counting;

FS_SHARED void fs_count_cell_pairs(const fs_pair_counting *job, int64_t cell, fs_tally *tally) {
  const fs_pair_counts counts = fs_cell_pair_counts(&job->tree, (int32_t)cell, job->treecode);
  tally->sum[0] += (double)counts.p2p, tally->sum[1] += (double)counts.m2l;
  tally->sum[2] += (double)counts.m2p, tally->sum[3] += (double)counts.p2l;
}

#endif
