/* Clouds in three periodic directions. Their pairs lack a part of 1 / r, whose mean over the cell is given
 * back to every potential. A pair's squared length is a sum, so two totals of the sources tell how much. */
#ifndef FS_PERIODIC_CLOUDS_H
#define FS_PERIODIC_CLOUDS_H

#include "periodic/slots.h"
#include "sum/result.h"

/* In the tree's units, and over the cell's volume. */
typedef struct {
  double charge, squares; /* the latter is the sum of charge times squared length */
} fs_cloud_densities;

typedef struct {
  fs_slots slots;
  double length_scale; /* of the tree */
} fs_cloud_survey;

/* The sums are in the order of fs_cloud_densities. */
FS_SHARED void fs_total_clouds(const fs_cloud_survey *job, int64_t particle, fs_tally *tally) {
  const fs_slots *slots = &job->slots;
  const double length = slots->length ? slots->length[particle] : slots->common_length;
  tally->sum[0] += slots->charge[particle];
  tally->sum[1] += slots->charge[particle] * fs_square(job->length_scale * length);
}

typedef struct {
  fs_arrays arrays;
  fs_cloud_densities clouds;
  const int32_t *listed; /* the places to work on; null for all */
} fs_cloud_job;

FS_SHARED void fs_restore_mean(const fs_cloud_job *job, int64_t item) {
  const fs_arrays *arrays = &job->arrays;
  const int32_t target = job->listed ? job->listed[item] : (int32_t)item;
  if (!fs_is_taken(arrays, target)) return;
  fs_field field = fs_field_at(arrays, target);
  field.potential += fs_cloud_deficit(job->clouds.charge * fs_square(arrays->softening.target[target]) +
                                      job->clouds.squares);
  fs_set_result(arrays, target, &field);
}

/* What that adds to the energy. It falls as the inverse of the volume. */
static inline double fs_energy_of_mean(fs_cloud_densities clouds, double volume) {
  return fs_cloud_deficit(clouds.squares) * clouds.charge * volume;
}

#endif
