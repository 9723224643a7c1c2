/* What the driver asks of a back end: the passes of the method, and the way in and out. */
#ifndef FS_BACKEND_H
#define FS_BACKEND_H

#include "base/arena.h"
#include "base/progress.h"
#include "base/tally.h"
#include "sum/arrays.h"
#include "sum/ladder.h"
#include "tree/frame.h"
FS_BEGIN_C

/* Over the targets that rows take: the largest magnitude of a component, infinite if any is NaN, and the
 * summed squared magnitudes. */
typedef struct {
  double largest[FS_DERIVATIVES], squares[FS_DERIVATIVES];
  double squared_dominance; /* summed: of the terms that are set aside, over the rest */
  bool lacking_here;        /* some of this rank's results lack such terms */
} fs_result_sizes;

/* Room for a column of so many targets: the CPU's kernels read past the last. */
#define FS_PADDED(targets) ((targets) + 8)

/* The CPU's loops, for arrays on the host beside those of any back end. The first three are as in fs_backend.
 */
typedef struct {
  void (*run_step)(int step, const void *job, int64_t items, fs_tally *tally, int threads);
  void (*store)(const fs_arrays *arrays, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS],
                int threads);
  void (*store_hessian)(const fs_arrays *arrays, const fs_view *output, const int entries[3], double factor,
                        int threads);
  /* The direct sum of a range of plain charges, on one thread. */
  void (*sum_range)(int kernel_downgrade, const fs_arrays *arrays, int32_t first, int32_t sources,
                    double *const target[3], int32_t targets, fs_result_double sum[]);
} fs_host_loops;

/* Owned by the plan, and up to date at every call of a back end. */
typedef struct {
  fs_error error;
  fs_arena host;
  fs_progress progress;
  const fs_host_loops *on_host;
  int threads;
  int device; /* -1 until the CUDA back end has taken the caller's current one */
  void *stream;
  bool host_tree;
  double double_cost;     /* of the plan's GPU, as in fs_double_rate */
  struct fs_ranks *ranks; /* null for a lone plan */
  int64_t trees_built;
  /* For tests: 0 takes the best kernels for this hardware, 1 the next best, and so on down to the plainest.
   */
  int kernel_downgrade;
} fs_context;

/* Most GPUs are far slower in double than those made for computing, which take twice a float's time. */
typedef struct {
  double cost; /* as a multiple of that; at least 1 */
  double pairs_a_second;
} fs_double_rate;

/* How a back end likes its tree, by the digits of accuracy wanted. */
typedef struct {
  double occupancy;     /* the best number of particles in a leaf, when all are alike */
  int32_t leaf_size;    /* the number above which splitting a cell pays */
  double term_cost;     /* of M2P or P2L, in pairs */
  int32_t direct_below; /* particles below which no tree pays */
} fs_tuning;

/* P2P in float takes positions relative to the target's leaf, which costs a close pair digits. This is the
 * squared relative error to expect at a target whose nearest source is `inverse_nearest` sides^-1 away; in a
 * clump, that times its crowding (tree/crowding.h). */
FS_SHARED float fs_single_p2p_variance(float inverse_nearest, float terms_in_a_sum) {
  const float position = 2.3e-8F * inverse_nearest, addition = 2e-8F;
  return position * position + addition * addition * terms_in_a_sum;
}

enum { FS_NO_PHASE = -1, FS_NEW_SUM = -2 };

/* A stable sort of items by keys from 0 to `keys` - 1, in a back end's memory. */
typedef struct {
  const int32_t *key;
  int32_t count, keys;
  int32_t *order; /* [place]: its item */
  int32_t *start; /* [keys + 1]: a key's first place */
} fs_key_sort;

struct fs_moment_job;
struct fs_model;
struct fs_outlook;
struct fs_separating;

/* A pass may stop short once the sum is cancelled, which its caller checks. */
typedef farsum_status fs_pass(void *state);

typedef struct {
  farsum_backend kind;
  int32_t batch; /* consecutive groups that share a grade */
  fs_tuning (*tuning)(double digits, bool single);

  /* `context` outlives the state. On failure nothing is left to destroy. The context's arena is cleared
   * before `destroy`, since its buffers may live in the state. */
  farsum_status (*create)(fs_context *context, void **state);
  void (*destroy)(void *state);

  /* Leaves the present tree as it is. With a null `extent` it only takes the points. */
  farsum_status (*survey)(void *state, const fs_points *points, fs_extent *extent);
  /* Follows a survey of the same points. `shape` stays valid until the next build. */
  farsum_status (*build)(void *state, const fs_points *points, const fs_tree_spec *spec,
                         const fs_tree_shape **shape);

  /* Follows every build. Sorts the lengths and multiplies them by `scale`; an absent view gives every
   * particle `common`. `wanted` has the kernel and the bounds; if its `longest` is 0 there is no softening.
   */
  farsum_status (*load_lengths)(void *state, const fs_softening *wanted, const fs_view *sources,
                                const fs_view *targets, double common, double scale);

  /* Of one or three components. Changes nothing else, and moves no array that is on the host. */
  farsum_status (*inspect)(void *state, const fs_view *values, fs_value_range *range);
  /* Finds the first of the indices that is not below `targets`, or FS_NO_INDEX. Changes nothing else. */
  farsum_status (*inspect_indices)(void *state, const fs_view *indices, int64_t targets, int64_t *first_bad);

  /* Starts a sum at the targets that `active` names, or at all if it is null, and selects vector 0. From here
   * on a cell with no target that a row takes has no `targets`, and kernels may skip any such target. */
  farsum_status (*begin)(void *state, fs_form form, const fs_view *active);
  /* All that follows is about the selected vector. Its results are as `p2p_of_all` left them. */
  void (*select)(void *state, int vector);
  /* Sorts, multiplies by the scales and merges piles. Absent charges are zero. */
  farsum_status (*load)(void *state, const fs_view *charges, double charge_scale, const fs_view *dipoles,
                        double dipole_scale);

  /* Sets the results to the near field, in float if `single`. Even then, targets whose rms relative error
   * would pass `tolerance` (which may be infinite) are summed more accurately, judged by positions alone. */
  farsum_status (*p2p)(void *state, bool single, double tolerance);
  /* The same for every vector at once, sharing the distances. Never asked of softened points. */
  farsum_status (*p2p_of_all)(void *state, bool single, double tolerance);
  /* Runs the steps of control/dominant/near.h, after a `p2p` to this tolerance; 0 if that was in double. */
  farsum_status (*separate)(void *state, const struct fs_separating *job, double tolerance);
  /* Turns results in float into doubles. */
  fs_pass *widen;
  /* Sets the results to the sum over the first `sources`, whatever the tree, in double. */
  farsum_status (*direct)(void *state, int32_t sources);

  /* Readies operators and room for expansions. Operators once made are kept. `ladder` is on the host. */
  farsum_status (*prepare)(void *state, fs_accuracy accuracy, const fs_ladder **ladder);
  fs_pass *p2m, *m2m;
  /* Sets the locals of all cells with targets; to zero in a treecode. `grades` is [batch], in the back end's
   * memory; null means grade 0 throughout. A back end may do P2L, L2L and L2P here too, and nothing in their
   * own passes. */
  farsum_status (*m2l)(void *state, const uint8_t *grades);
  fs_pass *p2l, *l2l;
  fs_pass *l2p, *m2p; /* add to the results, whose type is that of the expansions */

  /* P2P and the direct sum are softened, and expansions are not. This adds the difference for the pairs that
   * those covered, to an rms relative error of `tolerance`. If `linear`, no choice depends on the charges. */
  farsum_status (*soften)(void *state, double tolerance, bool linear, const int32_t *set_aside,
                          int64_t *pairs);

  /* The error control (model.h). `arrays` describes the present arrays and lends `bytes` of the back end's
   * memory, which keep their contents until more are asked for or a tree is built. */
  farsum_status (*arrays)(void *state, size_t bytes, fs_arrays *arrays, void **memory);
  farsum_status (*expose)(void *state, const struct fs_model *model);
  farsum_status (*judge)(void *state, const struct fs_model *model, struct fs_outlook *outlook);
  farsum_status (*mend)(void *state, const struct fs_model *model, int32_t outliers);

  /* Writes factor times the results to those of the caller's arrays that are present. */
  farsum_status (*store)(void *state, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS]);
  /* Writes factor times three of the Hessian's entries, as the components of `output`. */
  farsum_status (*store_hessian)(void *state, const fs_view *output, const int entries[3], double factor);

  /* For the work that is written once (steps.h): the back end's memory, and copies that are done, or as good
   * as done, when they return. `bring` copies a caller's array into `room` if steps could not read it. */
  fs_arena *(*arena)(void *state);
  farsum_status (*to_host)(void *state, void *to, const void *from, size_t bytes);
  farsum_status (*from_host)(void *state, void *to, const void *from, size_t bytes);
  farsum_status (*bring)(void *state, fs_view *view, fs_buffer *room);
  /* `tally` is null unless the step is one. */
  farsum_status (*run_step)(void *state, int step, const void *job, int64_t items, fs_tally *tally);
  /* Only before a build, whose scratch memory it uses. */
  farsum_status (*sort_by_key)(void *state, const fs_key_sort *sort);
  farsum_status (*sum_moments)(void *state, const struct fs_moment_job *job);

  /* Verification. `host_arrays` sets, on the host, the counts, positions, rows' places, lengths, charges,
   * dipoles and results. */
  farsum_status (*host_arrays)(void *state, fs_arrays *arrays);

  farsum_status (*count_pairs)(void *state, fs_pair_counts *counts);

  /* Of the rest, a back end on the host has only `mark` and `phase_seconds`. */

  /* Of a device, or with -1 the current one, without starting it. One that does not answer counts as fast. */
  fs_double_rate (*rate_doubles)(int device);
  /* Bracket every call into the back end. */
  fs_pass *enter;
  void (*leave)(void *state);
  /* Refuses an array that is not where its description says. */
  farsum_status (*check_view)(void *state, const fs_view *view, const char *name);
  /* Ends the running phase and starts one, named by its report item. FS_NO_PHASE starts none, and FS_NEW_SUM
   * also forgets the times of the sum before. */
  void (*mark)(void *state, int phase);
  /* Adds up the time in a phase since the latest FS_NEW_SUM. */
  farsum_status (*phase_seconds)(void *state, int phase, double *seconds);
  void (*usage)(void *state, size_t *host_bytes, size_t *device_bytes, int64_t *allocations);
} fs_backend;

const fs_backend *fs_cpu_backend(void);
const fs_host_loops *fs_cpu_loops(void);

/* Null without CUDA. */
const fs_backend *fs_cuda_backend(void);
/* Fails, saying why, if there are none. */
farsum_status fs_cuda_count_devices(fs_error *error, int *count);

FS_END_C
#endif
