/* What the library asks of a back end: memory, loops, and the passes of the method. */
#ifndef FS_BACKEND_H
#define FS_BACKEND_H

#include "base/arena.h"
#include "base/progress.h"
#include "base/tally.h"
#include "ranks/ranks.h"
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

/* The CPU's loops, for arrays on the host beside those of any back end. */
typedef struct {
  void (*run_step)(int step, const void *job, int64_t items, fs_tally *tally, int threads);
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

enum { FS_NO_PHASE = -1, FS_NEW_SUM = -2, FS_PHASE_END = FARSUM_REPORT_EXCLUSION_SECONDS + 1 };

/* Where the small answers of passes and tallies arrive. Each may be read after the next `wait`. */
typedef enum {
  FS_MAIL_TALLY,
  FS_MAIL_CHARGES,
  FS_MAIL_SHORT_RANGE,
  FS_MAIL_SIZES,
  FS_MAIL_CHOICE,                        /* by each of two models */
  FS_MAIL_ESTIMATE = FS_MAIL_CHOICE + 2, /* likewise */
  FS_MAIL_SLOTS = FS_MAIL_ESTIMATE + 2
} fs_mail_slot;

typedef union {
  fs_tally tally;
  char bytes[256];
} fs_mail;

enum { FS_PAGED, FS_PINNED };

/* A back end's state starts with this, the part that the library works on too (columns.h). */
typedef struct {
  fs_context *context;
  fs_arena *arena;         /* the back end's memory */
  fs_arena *host_arena[2]; /* any that it has besides the context's: FS_PAGED and FS_PINNED */
  fs_mail *mail;           /* [fs_mail_slot] */
  int32_t batch;           /* consecutive groups that share a grade */

  const fs_tree_shape *shape;
  bool treecode;
  bool refitted;    /* sources that coincide may then be in different leaves */
  fs_arrays arrays; /* the back end sets the tree, the rows and the multipoles */

  fs_form form;
  int vector;           /* that is selected */
  bool holds_all[2];    /* those `results` are [vector][target], and not one vector's */
  fs_buffer results[2]; /* in double, and in float */
  fs_buffer strengths;  /* [vector][source] of charges, then [axis][source] of dipoles */
  fs_buffer lengths, hessians, staged, model;
  fs_post_room post;
} fs_workspace;

/* A direct sum in double at a few targets, whose results it replaces. */
typedef struct {
  const int32_t *place; /* in the back end's memory */
  int32_t count;
  fs_field *slots; /* room there, as listed.h says */
} fs_listed;

struct fs_model;
struct fs_error_totals;
struct fs_separating;
struct fs_storing;

/* A back end may return before its work is done, and does that work in order. A pass may stop short once the
 * sum is cancelled, which its caller checks. */
typedef struct {
  farsum_backend kind;
  fs_tuning (*tuning)(double digits, bool single);

  /* `context` outlives the state. On failure nothing is left to destroy. The context's arena is cleared
   * before `destroy`, since its buffers may live in the state. */
  farsum_status (*create)(fs_context *context, fs_workspace **work);
  void (*destroy)(fs_workspace *work);

  /* These four are null on the host. The first two bracket every call into the back end. */
  farsum_status (*enter)(fs_workspace *work);
  void (*leave)(fs_workspace *work);
  /* Refuses an array that is not where its description says. */
  farsum_status (*check_view)(fs_workspace *work, const fs_view *view, const char *name);
  /* Copies a caller's array into `room`, if steps could not read it. */
  farsum_status (*bring)(fs_workspace *work, fs_view *view, fs_buffer *room);

  /* To or from the host; done when it returns. */
  farsum_status (*copy)(fs_workspace *work, void *to, const void *from, size_t bytes);
  /* One of steps.h. A tally's answer goes to the mail. */
  farsum_status (*run_step)(fs_workspace *work, int step, const void *job, int64_t items, fs_tally *tally);
  farsum_status (*wait)(fs_workspace *work);
  /* Runs fs_store_row, wherever the outputs are. Without any it only makes room for so many rows. */
  farsum_status (*store)(fs_workspace *work, const struct fs_storing *job);

  /* Ends the running phase and starts one, named by its report item. FS_NO_PHASE starts none, and FS_NEW_SUM
   * also forgets the times of the sum before. */
  void (*mark)(fs_workspace *work, int phase);
  /* The time in each phase since the latest FS_NEW_SUM. */
  farsum_status (*phase_seconds)(fs_workspace *work, double seconds[FS_PHASE_END]);

  /* Fits the spec to the points, if that is due, and builds their tree. Unless the spec ends as FS_FITS, the
   * present tree is as it was. */
  farsum_status (*build)(fs_workspace *work, const fs_points *points, fs_tree_spec *spec);
  /* The targets that `active` names, or all if it is null. From here on a cell with no target that a row
   * takes has no `targets`, and kernels may skip any such target. */
  farsum_status (*take_rows)(fs_workspace *work, const fs_view *active);

  /* Readies operators and room for expansions. Operators once made are kept. `ladder` is on the host. */
  farsum_status (*prepare)(fs_workspace *work, fs_accuracy accuracy, const fs_ladder **ladder);
  /* P2M, unless the leaves have their multipoles; then M2M. */
  farsum_status (*upward)(fs_workspace *work, bool from_sources);
  /* P2P sets the results of so many vectors, from the selected one on; several are never softened. Even in
   * float, targets whose rms relative error would pass `tolerance` (which may be infinite) are summed more
   * accurately, judged by positions alone. */
  farsum_status (*near)(fs_workspace *work, int vectors, double tolerance);
  /* M2L, P2L, L2L, L2P and M2P add to the results, whose type is that of the expansions. `grades` is [batch],
   * in the back end's memory; null means grade 0 throughout. */
  farsum_status (*downward)(fs_workspace *work, const uint8_t *grades);
  /* Sets the results to the sum over the first `sources`, whatever the tree, in double; or the listed ones.
   */
  farsum_status (*direct)(fs_workspace *work, int32_t sources, const fs_listed *listed);

  /* The error control's loops (control/model.h), whose totals go to the mail. `separate` runs those of
   * control/dominant/near.h, after a near field to this tolerance; 0 if that was in double. */
  farsum_status (*summarise)(fs_workspace *work, const struct fs_model *model);
  farsum_status (*separate)(fs_workspace *work, const struct fs_separating *job, double tolerance);
  farsum_status (*judge)(fs_workspace *work, const struct fs_model *model, struct fs_error_totals *totals);
} fs_backend;

const fs_backend *fs_cpu_backend(void);
const fs_host_loops *fs_cpu_loops(void);

/* Null without CUDA. */
const fs_backend *fs_cuda_backend(void);
/* Fails, saying why, if there are none. */
farsum_status fs_cuda_count_devices(fs_error *error, int *count);
/* Of a device, or with -1 the current one, without starting it. One that does not answer counts as fast. */
fs_double_rate fs_cuda_rate_doubles(int device);

FS_END_C
#endif
