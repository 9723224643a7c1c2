/* A box's moments are the sums over its sources of P_a(u) P_b(v) P_c(w), in coordinates that run from -1 to 1
 * along its edges. They are kept as [box][a][b][c]. These steps take them from the particles to the proxies.
 */
#ifndef FS_MOMENTS_H
#define FS_MOMENTS_H

#include "periodic/slots.h"

/* Some consecutive particles of one box, by their places in `order`. */
typedef struct {
  int32_t box, first, count;
} fs_portion;

/* What a back end sums: each portion's moments. */
typedef struct fs_moment_job {
  fs_slots slots;
  double length_scale; /* of the tree */
  const fs_portion *portion;
  int32_t portions;
  double *moments; /* [portion] */
  fs_legendre_ratios ratios;
} fs_moment_job;

/* A particle adds a product of three series for its charge, and one for its dipole along each edge. */
FS_SHARED int fs_moment_terms(const fs_moment_job *job) { return job->slots.dipole[0] ? 4 : 1; }

/* Writes a term's series along one direction, `stride` apart. */
FS_SHARED void fs_moment_series(const fs_moment_job *job, int32_t particle, double in_box, int term,
                                int direction, double *series, int stride) {
  const fs_slots *slots = &job->slots;
  double weight = direction == 0 && term == 0 ? slots->charge[particle] : 1;
  if (direction == term - 1) {
    const double dipole[3] = {slots->dipole[0][particle], slots->dipole[1][particle],
                              slots->dipole[2][particle]};
    weight = 2 * slots->tiling.grid[direction] * fs_dot(slots->window.lattice.dual[direction], dipole) /
             job->length_scale;
  }
  fs_legendre(&job->ratios, in_box, slots->tiling.nodes[0][direction], direction == term - 1, weight, series,
              stride);
}

FS_SHARED fs_fraction fs_place_in_box(const fs_slots *slots, int32_t particle, const int32_t box_at[3]) {
  fs_fraction place = fs_place_in_grid(slots, particle);
  FS_UNROLL for (int k = 0; k < 3; k++) place.along[k] = 2 * (place.along[k] - box_at[k]) - 1;
  return place;
}

typedef struct {
  double *from; /* [portion] */
  double *to;   /* [box] */
  const fs_portion *portion;
  const int32_t *first_portion;
  int32_t each;   /* moments */
  int32_t stride; /* between the portions that are left: 1, or FS_GATHERED_AT_ONCE once they are bundled */
} fs_gathering;

enum { FS_GATHERED_AT_ONCE = 16 }; /* so that a GPU waits for their loads together */

FS_SHARED void fs_load_parts(const fs_gathering *job, int64_t first, int64_t end, int stride, int64_t entry,
                             double part[FS_GATHERED_AT_ONCE]) {
  FS_UNROLL for (int64_t i = 0; i < FS_GATHERED_AT_ONCE; i++) part[i] =
      first + i * stride < end ? job->from[(first + i * stride) * job->each + entry] : 0;
}

/* Where boxes are few and large, this first adds each run of a box's portions into the first of them. */
FS_SHARED void fs_bundle_moment(const fs_gathering *job, int64_t item) {
  const int32_t first = (int32_t)item / job->each, box = job->portion[first].box;
  if ((first - job->first_portion[box]) % FS_GATHERED_AT_ONCE) return;
  double part[FS_GATHERED_AT_ONCE];
  fs_load_parts(job, first, job->first_portion[box + 1], 1, (int32_t)item % job->each, part);
  FS_UNROLL for (int width = FS_GATHERED_AT_ONCE / 2; width; width /= 2)
      FS_UNROLL for (int i = 0; i < width; i++) part[i] += part[i + width];
  job->from[item] = part[0];
}

/* The sum is compensated, since the background takes nearly all of a box's charge away again. */
FS_SHARED void fs_gather_moment(const fs_gathering *job, int64_t item) {
  const int64_t box = item / job->each;
  fs_long_sum total = {0, 0};
  const int32_t end = job->first_portion[box + 1];
  for (int32_t first = job->first_portion[box]; first < end; first += FS_GATHERED_AT_ONCE * job->stride) {
    double part[FS_GATHERED_AT_ONCE];
    fs_load_parts(job, first, end, job->stride, item % job->each, part);
    FS_UNROLL for (int i = 0; i < FS_GATHERED_AT_ONCE; i++) if (first + i * job->stride < end)
        fs_add_to(&total, part[i]);
  }
  job->to[item] = total.sum + total.lost;
}

typedef struct {
  const double *from;
  double *to;
  int32_t fewer[3], more[3]; /* nodes, before and after */
} fs_padding;

/* The moments that a smaller box has left out do not matter at the distance of a larger one. */
FS_SHARED void fs_pad_moment(const fs_padding *job, int64_t item) {
  int32_t at[3];
  fs_find_in(job->more, (int32_t)(item % fs_product(job->more)), at);
  const bool known = at[0] < job->fewer[0] && at[1] < job->fewer[1] && at[2] < job->fewer[2];
  job->to[item] =
      known ? job->from[item / fs_product(job->more) * fs_product(job->fewer) + fs_number_in(job->fewer, at)]
            : 0;
}

typedef enum {
  FS_EACH_ALONE,  /* a box from itself */
  FS_JOIN_HALVES, /* from the two that make it up */
  FS_JOIN_COPIES  /* from one that is both */
} fs_joining;

/* A matrix applied along one direction. */
typedef struct {
  const double *from, *matrix;
  double *to;
  fs_joining joining;
  int32_t count, inner; /* nodes along the direction, and the stride between them */
  int32_t each;         /* moments in a box */
  int32_t inner_boxes;  /* the stride between boxes along the direction */
} fs_transform;

FS_SHARED void fs_transform_moment(const fs_transform *job, int64_t item) {
  const int32_t box = (int32_t)item / job->each, entry = (int32_t)item % job->each,
                row = entry / job->inner % job->count;
  const bool halves = job->joining == FS_JOIN_HALVES;
  const int32_t lower = halves ? 2 * box - box % job->inner_boxes : box,
                upper = lower + halves * job->inner_boxes;
  const double *from = job->from + entry - (int64_t)row * job->inner;
  double sum = 0;
  for (int32_t column = job->joining == FS_EACH_ALONE ? job->count - 1 : row; column >= 0; column--) {
    double moment = from[lower * job->each + column * job->inner];
    if (job->joining != FS_EACH_ALONE)
      moment += ((row + column) % 2 ? -1 : 1) * from[upper * job->each + column * job->inner];
    sum += job->matrix[row * job->count + column] * moment;
  }
  job->to[item] = sum;
}

typedef struct {
  double *moments;
  int32_t each;
  double charge;
} fs_neutralising;

/* A uniform charge has only the first moment. */
FS_SHARED void fs_neutralise_box(const fs_neutralising *job, int64_t box) {
  job->moments[box * job->each] -= job->charge;
}

#endif
