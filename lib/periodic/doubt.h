/* The steps that estimate the proxies' error, once a sum is complete. A box's highest moments stand for the
 * first ones left out. Their field falls with a target's depth in the window, as a power that is the count of
 * nodes. The same pass weighs the rounding of a net charge's potential, most of which the background or the
 * sphere takes away again. */
#ifndef FS_DOUBT_H
#define FS_DOUBT_H

#include "control/model.h"
#include "periodic/slots.h"
#include "sum/pairs.h"

typedef struct {
  const double *moments;
  double *residue; /* [box]: the square of a charge that would err as much at the same distance */
  int32_t nodes[3];
  double decay[3]; /* of the squared error along each direction, by all its nodes */
} fs_residue_job;

FS_SHARED void fs_find_residue(const fs_residue_job *job, int64_t box) {
  double residue = 0;
  for (int k = 0; k < 3; k++)
    for (int i = 0; i < 8; i++) {
      int32_t at[3] = {i & 1, i >> 1 & 1, i >> 2};
      at[k] += job->nodes[k] - 2;
      const double moment = job->moments[box * fs_product(job->nodes) + fs_number_in(job->nodes, at)];
      residue += job->decay[k] * (2 * at[0] + 1) * (2 * at[1] + 1) * (2 * at[2] + 1) * moment * moment / 8;
    }
  job->residue[box] = residue;
}

/* In the tree's units. */
typedef struct {
  fs_pairs pairs;
  fs_window window;
  double width[3]; /* between opposite faces */
  int levels, nodes[FS_MOST_LEVELS];
  double gap[FS_MOST_LEVELS];     /* between the window and a level's boxes */
  double residue[FS_MOST_LEVELS]; /* the largest, divided by the squared tolerance */
  double least[FS_DERIVATIVES]; /* of any target's squared scale; infinite for an output that is not judged */
  double rounding;              /* the potential's variance by rounding, divided by the squared tolerance */
  fs_squares at_face;           /* the variances there, which are the largest */
  int32_t tries;                /* of sources, for the scale of the rounding */
  int32_t stride;               /* one of so many ordinary targets stands for them all */
} fs_doubt_job;

FS_SHARED fs_squares fs_doubt_at_depth(const fs_doubt_job *job, double depth) {
  fs_squares variance = {{0, 0, 0}};
  for (int level = 0; level < job->levels; level++) {
    const double inverse = 1 / (job->gap[level] + depth), steeper = fs_square(job->nodes[level] * inverse);
    const double potential =
        job->residue[level] * fs_square(fs_power(job->gap[level] * inverse, job->nodes[level]) * inverse);
    variance.of[FS_POTENTIAL] += potential, variance.of[FS_GRADIENT] += potential * steeper;
    variance.of[FS_HESSIAN] += job->pairs.arrays.hessians ? potential * steeper * steeper : 0;
  }
  return variance;
}

FS_SHARED double fs_distance_to_face(const fs_doubt_job *job, int32_t target) {
  const fs_tree *tree = &job->pairs.arrays.tree;
  const double at[3] = {tree->target[0][target], tree->target[1][target], tree->target[2][target]};
  const fs_fraction place = fs_place_in_window(&job->window, at);
  double depth = INFINITY;
  for (int k = 0; k < 3; k++)
    if (k < job->window.lattice.periodic)
      depth = FS_MIN(depth, (0.5 - fabs(place.along[k] - 0.5)) * job->width[k]);
  return depth;
}

/* The squared scales at which these variances make this squared error. */
FS_SHARED fs_squares fs_scales_for(fs_squares variance, double error) {
  for (int k = 0; k < FS_DERIVATIVES; k++) variance.of[k] *= 1 / error;
  return variance;
}

FS_SHARED void fs_seek_scales(const fs_doubt_job *job, int32_t target, fs_squares wanted, int tries,
                              fs_squares *scale) {
  (void)(fs_has_only_charges(&job->pairs.arrays)
             ? fs_seek_terms(&job->pairs, true, target, wanted, tries, scale)
             : fs_seek_terms(&job->pairs, false, target, wanted, tries, scale));
}

/* The sums are those of the charges' magnitudes, and of their energies'. */
FS_SHARED void fs_weigh_potential(const fs_arrays *arrays, int64_t item, fs_tally *tally) {
  const double charge = fs_is_taken(arrays, (int32_t)item) ? fabs(arrays->charge[item]) : 0;
  if (charge == 0) return;
  tally->sum[0] += charge;
  tally->sum[1] += charge * fabs(fs_result_at(arrays->results, arrays->single_results, item).potential);
}

enum { FS_DOUBT_TRIES = 16 };
enum { FS_OF_ROUNDING = FS_DERIVATIVES }; /* the sum after those of the outputs */

/* The sums and the upper bounds are of each output's squared error, in tolerances. A target is ordinary if
 * that is small by its result alone, as most would be even at a face. */
FS_SHARED void fs_doubt_target(const fs_doubt_job *job, int64_t item, fs_tally *tally) {
  const double ordinary = 30, harmless = 0.02;
  const fs_arrays *arrays = &job->pairs.arrays;
  const int32_t target = (int32_t)item;
  if (!fs_is_taken(arrays, target)) return;
  const fs_field result = fs_field_at(arrays, target);
  fs_squares scale = fs_squares_of(arrays, false, &result), wanted = fs_scales_for(job->at_face, ordinary);
  for (int k = 0; k < FS_DERIVATIVES; k++) scale.of[k] = FS_MAX(scale.of[k], job->least[k]);
  const bool sampled = fs_has_turn((uint32_t)target / 32, 0, job->stride); /* a GPU's warp takes a run */
  if (!sampled && fs_reaches(&scale, &wanted)) return;
  const fs_squares variance = fs_doubt_at_depth(job, fs_distance_to_face(job, target));
  wanted = fs_scales_for(variance, ordinary);
  const int32_t stride = fs_reaches(&scale, &wanted) ? job->stride : 1;
  if (!sampled && stride > 1) return;

  const double copies = (double)stride * fs_copies_of(arrays, target);
  fs_seek_scales(job, target, fs_scales_for(variance, harmless), FS_DOUBT_TRIES, &scale);
  for (int k = 0; k < FS_DERIVATIVES; k++) {
    const double error = variance.of[k] > 0 ? variance.of[k] / scale.of[k] : 0;
    tally->sum[k] += copies * error;
    fs_tally_bounds(tally, k, error);
  }
  if (job->rounding == 0) return;
  const fs_squares of_rounding = {{job->rounding, 0, 0}};
  fs_seek_scales(job, target, fs_scales_for(of_rounding, harmless), job->tries, &scale);
  tally->sum[FS_OF_ROUNDING] += copies * job->rounding / scale.of[FS_POTENTIAL];
}

#endif
