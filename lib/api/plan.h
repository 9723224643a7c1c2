/* The plan behind the public handle. */
#ifndef FS_PLAN_H
#define FS_PLAN_H

#include <fenv.h>

#include "api/fallback.h"
#include "boxes/boxes.h"
#include "bricks/bricks.h"
#include "control/choices.h"
#include "driver/driver.h"
#include "exclusions/table.h"
#include "molecules/state.h"
#include "mpi/state.h"
#include "periodic/images.h"
#include "soft/mesh/meshes.h"

/* What a plan keeps in a back end's memory. */
typedef struct {
  fs_boxes boxes;
  fs_bricks bricks;
  fs_images images;
  fs_dominance dominance;
  fs_choices choices;
  fs_meshes meshes;
  fs_systems systems;
  fs_molecule_room molecules;
  fs_buffer partners; /* a copy of the exclusions' table */
  int64_t partners_version;
  fs_buffer recovered; /* the points, to build their tree again */
} fs_backend_room;

enum { FS_NO_SYSTEM = -1 };

/* What a plan keeps of a batch, whichever back end has it. */
typedef struct {
  fs_buffer
      given[2]; /* lattices and indices; new ones go into the other, so that refused ones lose nothing */
  int turn;
  farsum_plan *inner; /* for systems that are summed serially; null until there is one */
  int32_t held;       /* the system whose points that has */
  int32_t serial;     /* how many there were in the latest call */
  double energy;      /* of all systems, without the prefactor */
} fs_batch_state;

struct farsum_plan {
  const fs_team_services *services; /* first, as transport.h says */
  fs_context context;
  fs_request request;
  farsum_backend wanted_backend;
  int wanted_threads, wanted_device;
  struct {
    bool known;
    int device;
    fs_double_rate rate;
  } gpu_doubles;         /* asking takes a millisecond */
  bool may_switch;       /* "auto" chose by the accuracy, and keeps the points to choose again */
  bool gpu_always_gains; /* for tests */
  bool refit;
  int64_t moves; /* calls that set points */
  double prefactor;
  farsum_softening kernel;
  double common_length; /* of the softening */
  fs_lattice lattice;
  fs_exclusions exclusions;
  bool excludes;    /* on any rank */
  fs_spread spread; /* in use if the context has ranks */

  /* Both back ends keep their memory, so that refused points leave the present ones in place. */
  fs_workspace *cpu_state, *cuda_state;
  fs_backend_room cpu_room, cuda_room;
  fs_fallback fallback;
  fs_batch_state batch;
  fs_molecules molecules;
  fs_verification verification;
  fs_buffer facts;
  fs_value_range latest_charges; /* of the latest vector that was summed; all zeros before the first */

  bool has_points, separate_targets;
  bool lacks_tree; /* building it again failed, which the next sum tries again */
  fs_request built_for;
  fs_given_points recovered; /* while it lacks a tree in open space, or has a copy */
  bool has_copy;             /* of the points, since one sum may go by boxes and the next by a tree */
  double caution; /* as in fs_request: the most of the latest call that adapted, which a frozen plan keeps */
  bool needed_tree; /* in the latest call that adapted, for any vector. A frozen plan then keeps to one. */
  fs_ways ways;     /* that were open when the points were last taken */
  double unfoldable_tolerance; /* at which the points proved too uneven for a folded tree, or 0 */
  int64_t sources, targets;
  fs_engine engine;
  fs_softening softening_bounds; /* in the caller's units */

  bool has_pairs; /* counted for a report, since the tree or the subset last changed */
  fs_tally pairs;
  bool has_times; /* likewise, since the latest call that computed */
  double seconds[FS_PHASE_END];

  bool has_outcome, has_results;
  fs_request latest_request;
  fs_request expected; /* the latest sum's first, for which a cell's next tree is built */
  fs_outcome outcome;
  int kept_order;                   /* of the latest sum that adapted to the present tolerance */
  double charge_scale, charge_unit; /* as in fs_strengths */
  double result_prefactor;
};

static inline fs_backend_room *fs_room_for(farsum_plan *plan, const fs_engine *engine) {
  return fs_is_on_device(engine) ? &plan->cuda_room : &plan->cpu_room;
}

/* A call that computes runs in the default floating-point mode, and leaves the caller's as it was. */
typedef struct {
  fenv_t callers_mode;
  const fs_backend *entered;
  fs_workspace *work;
  fs_ranks *ranks; /* that end it with one status */
} fs_call;

void fs_begin_call(farsum_plan *plan, fs_call *call);
/* The same for a call that all ranks make. It must poll them (ranks/ranks.h) after the last thing that may
 * fail. */
void fs_begin_joint_call(farsum_plan *plan, fs_call *call, const char *name, int account);
farsum_status fs_enter_backend(fs_call *call, const fs_engine *engine);
farsum_status fs_end_call(fs_call *call, farsum_status status);

/* Starts a call that only sets or reads the plan. False if there is no plan. */
bool fs_touch(farsum_plan *plan);

void fs_discard_points(farsum_plan *plan);
void fs_drop_cuda_state(farsum_plan *plan);

/* Refuses a device that the CUDA back end could not use; -1 is the current one. */
farsum_status fs_require_device(farsum_plan *plan, int device);

/* For tests. */
fs_context *fs_plan_context(farsum_plan *plan);
void fs_plan_set_optimism(farsum_plan *plan, double factor);

#endif
