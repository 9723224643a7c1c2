/* The steps (sum/steps.h) that find the points' owners, and pack what goes to them. */
#ifndef FS_MPI_OWNERS_H
#define FS_MPI_OWNERS_H

#include "base/atomics.h"
#include "routes/steps.h"
#include "tree/keys.h"

/* A cell of the octree's top. The root is the first, and eight children follow each other. */
typedef struct {
  double centre[3], side;
  double longest;        /* softening length of its targets; negative if it has none */
  int32_t parent, child; /* the latter is 0 for a leaf */
  int32_t level;
  int32_t least_rank, most_rank; /* of those that own any of it */
} fs_domain;

FS_SHARED fs_position fs_child_centre(const double centre[3], double side, int octant) {
  fs_position child;
  FS_UNROLL for (int k = 0; k < 3; k++) child.along[k] = centre[k] + (octant >> k & 1 ? 0.25 : -0.25) * side;
  return child;
}

FS_SHARED int fs_octant_holding(const double centre[3], const double at[3]) {
  return fs_octant_around(centre, at[0], at[1], at[2]);
}

/* A rank's sources or separate targets, as they were given. */
typedef struct {
  fs_view positions, lengths; /* without the latter all have the common one */
  fs_frame frame;
  double common_length;
  int32_t targets; /* the first points, at which results may be wanted */
  /* All ranks have the points from the first of these on, and this one is the home of a run of them. */
  int32_t first_shared, first_at_home, end_at_home;
} fs_cloud;

FS_SHARED bool fs_is_at_home(const fs_cloud *cloud, int64_t point) {
  return point < cloud->first_shared || (point >= cloud->first_at_home && point < cloud->end_at_home);
}

FS_SHARED fs_position fs_position_in(const fs_cloud *cloud, int64_t point) {
  fs_position at = fs_read_position(&cloud->positions, point);
  FS_UNROLL for (int k = 0; k < 3; k++) at.along[k] = fs_to_frame(&cloud->frame, at.along[k], k);
  return at;
}

FS_SHARED double fs_length_in(const fs_cloud *cloud, int64_t point) {
  return cloud->frame.scale *
         (cloud->lengths.component[0] ? fs_view_read(&cloud->lengths, point, 0) : cloud->common_length);
}

/* The finaliser of SplitMix64 (Steele, Lea and Flood 2014). */
FS_SHARED uint64_t fs_scramble(uint64_t bits) {
  bits = (bits + 0x9E3779B97F4A7C15U) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

typedef struct {
  fs_position at;
  int32_t cell; /* FS_NO_CELL if none was drawn */
  int32_t is_target;
} fs_sample;

typedef struct {
  fs_cloud cloud;
  int64_t stride;
  uint64_t seed;
  fs_sample *sample;
} fs_sampling;

/* One point from each run of `stride`, scattered so as not to fall into step with a lattice or a molecule. */
FS_SHARED void fs_draw_sample(const fs_sampling *job, int64_t run) {
  const int64_t first = run * job->stride,
                point = first + (int64_t)(fs_scramble(job->seed + (uint64_t)first) % (uint64_t)job->stride);
  fs_sample sample = {{{0, 0, 0}}, FS_NO_CELL, point < job->cloud.targets};
  if (point < job->cloud.positions.count && fs_is_at_home(&job->cloud, point))
    sample.at = fs_position_in(&job->cloud, point), sample.cell = 0;
  job->sample[run] = sample;
}

typedef struct {
  fs_domain *domain;
  fs_grid grid;            /* the cells of one level */
  const int32_t *shortcut; /* [z][y][x] in that grid: the cell, or the leaf that holds it */
} fs_domain_map;

FS_SHARED int32_t fs_domain_holding(const fs_domain_map *map, fs_position at) {
  int32_t entry = 0;
  FS_UNROLL for (int k = 2; k >= 0; k--) entry =
      entry * map->grid.steps + (int32_t)fs_grid_index(&map->grid, at.along[k], k);
  int32_t leaf = map->shortcut[entry];
  while (map->domain[leaf].child)
    leaf = map->domain[leaf].child + fs_octant_holding(map->domain[leaf].centre, at.along);
  return leaf;
}

typedef struct {
  fs_cloud cloud;
  fs_domain_map map;     /* whose leaves' `longest` this raises */
  int32_t *leaf, *owner; /* [point] */
} fs_locating;

FS_SHARED void fs_locate_point(const fs_locating *job, int64_t point) {
  const int32_t leaf = job->leaf[point] = fs_domain_holding(&job->map, fs_position_in(&job->cloud, point));
  fs_domain *domain = &job->map.domain[leaf];
  const bool at_home = fs_is_at_home(&job->cloud, point);
  job->owner[point] = at_home ? domain->least_rank : FS_NOWHERE;
  if (at_home && point < job->cloud.targets) fs_raise_to(&domain->longest, fs_length_in(&job->cloud, point));
}

typedef struct {
  fs_cloud cloud;
  const int32_t *place; /* of a route */
  fs_outbox outbox;
  const int32_t *leaf; /* [point] */
  int32_t *kept_leaf;  /* of those that stay at home, if it is not null */
} fs_position_packing;

/* A position is one record, since the tree's builder will fetch them in no order. */
FS_SHARED void fs_pack_position(const fs_position_packing *job, int64_t point) {
  const int32_t place = job->place[point], among_own = place - job->outbox.first_own;
  if (place == FS_NOWHERE) return;
  *(fs_position *)fs_record_in(&job->outbox, place) = fs_position_in(&job->cloud, point);
  if (job->kept_leaf && among_own >= 0 && among_own < job->outbox.owns)
    job->kept_leaf[among_own] = job->leaf[point];
}

typedef struct {
  fs_domain_map map;
  const fs_position *position; /* [slot] */
  int32_t first_own, owns;     /* the slots of those that stayed */
  int32_t *leaf;               /* [slot] */
} fs_arrivals;

FS_SHARED void fs_locate_arrival(const fs_arrivals *job, int64_t item) {
  const int64_t slot = item < job->first_own ? item : item + job->owns;
  job->leaf[slot] = fs_domain_holding(&job->map, job->position[slot]);
}

typedef struct {
  fs_view values; /* if it is absent, all are `common` */
  int component;
  double common, factor;
  const int32_t *place;
  fs_outbox outbox;
} fs_value_packing;

FS_SHARED void fs_pack_value(const fs_value_packing *job, int64_t point) {
  if (job->place[point] != FS_NOWHERE)
    *(double *)fs_record_in(&job->outbox, job->place[point]) =
        job->factor *
        (job->values.component[0] ? fs_view_read(&job->values, point, job->component) : job->common);
}

#endif
