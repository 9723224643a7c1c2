/* What the driver asks of a back end: the passes of the method, and the way in and out. */
#ifndef FS_BACKEND_H
#define FS_BACKEND_H

#include "base/arena.h"
#include "schedule/ladder.h"
#include "tree/frame.h"
#include "tree/tree.h"
FS_BEGIN_C

/* A target's result, in the tree's units. Its type is that of the latest P2P, unless widened since. */
typedef struct {
  float gradient[3], potential;
} fs_result_float;

typedef struct {
  double gradient[3], potential;
} fs_result_double;

FS_SHARED fs_result_double fs_result_at(const void *results, bool single, int64_t i) {
  if (!single) return ((const fs_result_double *)results)[i];
  const fs_result_float *at = (const fs_result_float *)results + i;
  const fs_result_double wide = {{at->gradient[0], at->gradient[1], at->gradient[2]}, at->potential};
  return wide;
}

/* A back end's arrays, in its own memory, as the error control reads them. */
typedef struct {
  fs_tree tree;
  const double *charge;   /* sorted and scaled */
  const void *multipoles; /* [cell][fs_padded_terms]; unset for a cell without sources */
  const void *results;    /* [target] */
  bool single_multipoles, single_results;
} fs_arrays;

/* Owned by the plan, and up to date at every call of a back end. */
typedef struct {
  fs_error error;
  fs_arena host;
  int threads;
  int device; /* -1: the caller's current one */
  void *stream;
  bool host_tree;
  /* For tests: 0 takes the best kernels for this hardware, 1 the next best, and so on down to the plainest.
   */
  int kernel_downgrade;
} fs_context;

typedef struct {
  double largest; /* magnitude */
  bool positive, negative;
  int64_t first_bad; /* or FS_NO_INDEX */
} fs_charge_summary;

/* How a back end likes its tree, by the digits of accuracy wanted. */
typedef struct {
  double occupancy;     /* the best number of particles in a leaf, when all are alike */
  int32_t leaf_size;    /* the number above which splitting a cell pays */
  double term_cost;     /* of M2P or P2L, in pairs */
  int32_t direct_below; /* particles below which no tree pays */
} fs_tuning;

/* P2P in float takes positions relative to the target's leaf, which costs a close pair digits. This is the
 * squared relative error to expect at a target whose nearest source is `inverse_nearest` sides^-1 away. */
FS_SHARED float fs_single_p2p_variance(float inverse_nearest, float terms_in_a_sum) {
  const float position = 2.3e-8F * inverse_nearest, addition = 2e-8F;
  return position * position + addition * addition * terms_in_a_sum;
}

struct fs_model;
struct fs_outlook;
struct fs_sample;
struct fs_misfit;

typedef farsum_status fs_pass(void *state);

typedef struct {
  farsum_backend kind;
  int32_t batch; /* consecutive groups that share a grade */
  fs_tuning (*tuning)(double digits, bool single);

  /* `context` outlives the state. On failure nothing is left to destroy. The context's arena is cleared
   * before `destroy`, since its buffers may live in the state. */
  farsum_status (*create)(fs_context *context, void **state);
  void (*destroy)(void *state);

  /* Leaves the present tree as it is. */
  farsum_status (*survey)(void *state, const fs_points *points, fs_extent *extent);
  /* Follows a survey of the same points. `shape` stays valid until the next build. */
  farsum_status (*build)(void *state, const fs_points *points, const fs_tree_spec *spec,
                         const fs_tree_shape **shape);

  /* Leaves the latest results as they are. */
  farsum_status (*inspect_charges)(void *state, const fs_view *charges, fs_charge_summary *summary);
  /* Follows an inspection of the same charges. Sorts them, multiplies them by `scale` and merges piles. */
  farsum_status (*load_charges)(void *state, const fs_view *charges, double scale);

  /* Sets the results to the near field, in float if `single`. Even then, targets whose rms relative error
   * would pass `tolerance` (which may be infinite) are summed more accurately, judged by positions alone. */
  farsum_status (*p2p)(void *state, bool single, double tolerance);
  /* Turns results in float into doubles. */
  fs_pass *widen;
  /* Sets the results to the sum over all sources, whatever the tree, in double. */
  fs_pass *direct;

  /* Readies operators and room for expansions. Operators once made are kept. `ladder` is on the host. */
  farsum_status (*prepare)(void *state, fs_accuracy accuracy, const fs_ladder **ladder);
  fs_pass *p2m, *m2m;
  /* Sets the locals of all cells with targets; to zero in a treecode. `grades` is [batch], in the back end's
   * memory; null means grade 0 throughout. */
  farsum_status (*m2l)(void *state, const uint8_t *grades);
  fs_pass *p2l, *l2l;
  fs_pass *l2p, *m2p; /* add to the results, whose type is that of the expansions */

  /* The error control (model.h). `arrays` describes the present arrays and lends `bytes` of the back end's
   * memory, which keep their contents until more are asked for or a tree is built. */
  farsum_status (*arrays)(void *state, size_t bytes, fs_arrays *arrays, void **memory);
  farsum_status (*expose)(void *state, const struct fs_model *model);
  farsum_status (*judge)(void *state, const struct fs_model *model, struct fs_outlook *outlook);

  /* The largest magnitudes among the potentials and the gradients' components; infinite if any is NaN. */
  farsum_status (*largest_results)(void *state, double largest[FS_OUTPUTS]);
  /* Writes factor times the results to those of the caller's arrays that are present. */
  farsum_status (*store)(void *state, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS]);
  /* The sum of charge times potential. */
  farsum_status (*charge_times_potential)(void *state, double *sum);

  /* Verification. `host_arrays` sets, on the host, the counts, positions, `target_rank` and charges. */
  farsum_status (*host_arrays)(void *state, fs_arrays *arrays);
  farsum_status (*compare)(void *state, const struct fs_sample *samples, int64_t count,
                           struct fs_misfit *misfit);

  farsum_status (*count_pairs)(void *state, fs_pair_counts *counts);

  /* The rest are for a back end with memory and a clock of its own, and are null otherwise. */

  /* Bracket every call into the back end. */
  fs_pass *enter;
  void (*leave)(void *state);
  /* Refuses an array that is not where its description says. */
  farsum_status (*check_view)(void *state, const fs_view *view, const char *name);
  /* Ends the running phase and starts one, named by its report item; -1 starts none. */
  void (*mark)(void *state, int phase);
  /* Adds up the time in a phase since the latest FARSUM_REPORT_LOAD_SECONDS began. */
  farsum_status (*phase_seconds)(void *state, int phase, double *seconds);
  void (*usage)(void *state, size_t *host_bytes, size_t *device_bytes, int64_t *allocations);
} fs_backend;

const fs_backend *fs_cpu_backend(void);

/* Without CUDA these return null and 0. */
const fs_backend *fs_cuda_backend(void);
int fs_cuda_device_count(void);

FS_END_C
#endif
