/* What a sum works on, and what it comes to. */
#ifndef FS_SUM_ENGINE_H
#define FS_SUM_ENGINE_H

#include "ranks/ranks.h"
#include "sum/partners.h"
#include "sum/request.h"

/* Room for verification, in the host arena. */
typedef struct {
  fs_buffer arrays, samples, particles, higher, reference;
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
  fs_workspace *work;
  const fs_tree_shape *shape;
  fs_frame frame;
  int64_t sources, targets; /* of the tree, so with a cell's images */
  int64_t rows;             /* of the back end's outputs */
  int64_t particles;        /* given to this rank */

  int32_t refits, refit_pause; /* since the tree was built; and the builds until the next try */
  double stray;                /* in its leaf's sides, no source is further outside that */

  fs_whole whole;
  double own_furthest, own_longest; /* coordinate and softening length that this rank was given */
  struct fs_spread *spread;         /* null for a lone plan */
  bool treecode, subset, excludes;
  bool guesses_charges;     /* their range is still on its way, and was taken from the sum before */
  double longest_softening; /* in the tree's units */
  fs_kinship kin;           /* in the back end's memory */
  fs_partners host_partners;
  struct fs_images *images;   /* null, unless the tree holds a cell's images */
  struct fs_boxes *boxes;     /* null, unless they take the place of a tree */
  struct fs_higher *higher;   /* null, unless the present sum has quadrupoles */
  struct fs_systems *systems; /* null, unless the points are a batch */
  bool particles_alone;       /* the images have no charges, and are targets too */
  const struct fs_port *port;
  const struct fs_feature
      *feature[FS_MOST_FEATURES + 1]; /* in the order of their hooks; null after the last */
  fs_verification *verification;
  struct fs_dominance *dominance;
  struct fs_choices *choices;
  struct fs_meshes *meshes;
} fs_engine;

static inline fs_arena *fs_arena_of(const fs_engine *engine) { return engine->work->arena; }

static inline bool fs_is_on_device(const fs_engine *engine) {
  return engine->backend->kind != FARSUM_BACKEND_CPU;
}

/* For a step whose items are the members of teams (base/team.h). */
static inline int64_t fs_items_for_teams(const fs_engine *engine, int64_t teams, int lanes) {
  return fs_is_on_device(engine) ? teams * lanes : teams;
}

static inline double fs_double_cost(const fs_engine *engine) {
  return fs_is_on_device(engine) ? engine->context->double_cost : 1;
}

static inline farsum_status fs_copy(const fs_engine *engine, void *to, const void *from, size_t bytes) {
  return bytes ? engine->backend->copy(engine->work, to, from, bytes) : FARSUM_OK;
}

static inline farsum_status fs_bring(const fs_engine *engine, fs_view *view, fs_buffer *room) {
  return engine->backend->bring ? engine->backend->bring(engine->work, view, room) : FARSUM_OK;
}

static inline farsum_status fs_wait(const fs_engine *engine) { return engine->backend->wait(engine->work); }

static inline farsum_status fs_run_tally(const fs_engine *engine, int step, const void *job, int64_t items,
                                         fs_tally *tally) {
  fs_tally *answer = &engine->work->mail[FS_MAIL_TALLY].tally;
  FS_TRY(engine->backend->run_step(engine->work, step, job, items, answer));
  FS_TRY(fs_wait(engine));
  *tally = *answer;
  return FARSUM_OK;
}

static inline void fs_begin_phase(fs_engine *engine, int phase) {
  fs_report_phase(&engine->context->progress, phase);
  engine->backend->mark(engine->work, phase);
}

static inline farsum_status fs_unless_cancelled(const fs_engine *engine) {
  return fs_check_progress(&engine->context->progress, &engine->context->error);
}

/* What a sum came to. */
typedef struct {
  fs_accuracy accuracy;
  bool direct;
  int passes, recomputed;
  int64_t corrected_pairs; /* beyond the near field, for a smooth law */
  double estimated_error, measured_error[FS_DERIVATIVES];
  fs_result_sizes sizes;
  double refinement; /* above 1, the tree's sources must be made that much finer, and the sum repeated */
} fs_outcome;

#endif
