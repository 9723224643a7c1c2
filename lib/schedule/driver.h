/* Runs the passes of the method on a back end, as accurately as the request needs. */
#ifndef FS_DRIVER_H
#define FS_DRIVER_H

#include "exclusions/partners.h"
#include "schedule/policy.h"

enum { FS_PHASE_END = FARSUM_REPORT_EXCLUSION_SECONDS + 1 };

/* Room for verification, in the host arena. */
typedef struct {
  fs_buffer samples, particles, reference;
} fs_verification;

/* What all ranks decide by. For a lone plan these are the engine's own. */
typedef struct {
  int64_t particles, points; /* the given sources; and those with the separate targets */
  int64_t sources;           /* with a cell's images */
  int64_t targets, rows;     /* those given, and those that the back ends sum at */
  int64_t most_held;         /* sources and targets, in any one tree */
  fs_tree_shape shape;       /* only the levels, leaves and largest leaf */
  bool direct;               /* every pair is to be summed */
} fs_whole;

/* A back end, and the tree that it holds. */
typedef struct {
  fs_context *context;
  const fs_backend *backend;
  void *state;
  const fs_tree_shape *shape;
  fs_frame frame;
  int64_t sources, targets; /* of the tree, so with a cell's images */
  int64_t rows;             /* of the back end's outputs */
  int64_t particles;        /* given to this rank */
  int vector;               /* that is selected */
  fs_whole whole;
  double own_furthest, own_longest; /* coordinate and softening length that this rank was given */
  struct fs_spread *spread;         /* null for a lone plan */
  bool treecode, subset;
  double longest_softening; /* in the tree's units */
  fs_kinship kin;           /* in the back end's memory */
  fs_partners host_partners;
  struct fs_images *images; /* null in open space */
  bool particles_alone;     /* the images have no charges, and are targets too */
  fs_verification *verification;
  struct fs_dominance *dominance;
  struct fs_choices *choices;
} fs_engine;

static inline fs_arena *fs_arena_of(const fs_engine *engine) { return engine->backend->arena(engine->state); }

static inline farsum_status fs_find_arrays(const fs_engine *engine, fs_arrays *arrays) {
  void *unused = NULL;
  return engine->backend->arrays(engine->state, 0, arrays, &unused);
}

static inline double fs_double_cost(const fs_engine *engine) {
  return engine->backend->kind == FARSUM_BACKEND_CUDA ? engine->context->double_cost : 1;
}

void fs_begin_phase(fs_engine *engine, int phase);

static inline farsum_status fs_unless_cancelled(const fs_engine *engine) {
  return fs_check_progress(&engine->context->progress, &engine->context->error);
}

/* What a sum came to. */
typedef struct {
  fs_accuracy accuracy;
  bool direct;
  int passes, recomputed;
  int64_t softening_pairs;
  double estimated_error, measured_error[FS_DERIVATIVES];
  fs_result_sizes sizes;
  double image_excess; /* above 1, the sum must be repeated with a cell's images that much finer */
} fs_outcome;

/* What two sums came to, for the report. */
fs_outcome fs_worse_outcome(const fs_outcome *a, const fs_outcome *b);

typedef struct {
  bool all_zero, mixed_signs;
} fs_source_kind;

/* Follows the loading of the request's vectors. If they are several, sums all their near fields. */
farsum_status fs_share_near_field(fs_engine *engine, const fs_request *request);

/* Leaves the sum for the selected vector in the back end's results. A frozen request repeats the choices
 * that were made on this tree, or else makes them first; and it uses `kept_order` if that is above its own.
 */
farsum_status fs_solve(fs_engine *engine, const fs_request *request, fs_source_kind sources, int kept_order,
                       fs_outcome *outcome);

#endif
