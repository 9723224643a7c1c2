/* What a sum works on, and what it comes to. */
#ifndef FS_SUM_ENGINE_H
#define FS_SUM_ENGINE_H

#include "ranks/ranks.h"
#include "sum/partners.h"
#include "sum/request.h"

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

enum { FS_MOST_FEATURES = 4 };

/* A back end, the tree that it holds, and the features of the sums on it. */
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
  const struct fs_port *port;
  const struct fs_feature
      *feature[FS_MOST_FEATURES + 1]; /* in the order of their hooks; null after the last */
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

static inline void fs_begin_phase(fs_engine *engine, int phase) {
  fs_progress *progress = &engine->context->progress;
  progress->phase = phase, progress->from = 0, progress->to = 1;
  engine->backend->mark(engine->state, phase);
}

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
  double refinement; /* above 1, the tree's sources must be made that much finer, and the sum repeated */
} fs_outcome;

#endif
