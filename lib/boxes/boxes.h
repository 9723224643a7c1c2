/* Periodic sums without a tree, for particles that are not strongly clustered: over a lattice of
 * boxes (passes.h), or by Ewald's method if they are few (ewald.h). To the rest of the library this looks
 * like a tree of one leaf, in the caller's order and units. */
#ifndef FS_BOXES_H
#define FS_BOXES_H

#include "boxes/convolution.h"
#include "boxes/verdict.h"
#include "sum/feature.h"
#include "sum/port.h"

typedef struct {
  fs_point_copy copy;
  int32_t count, first_target; /* separate targets follow the sources */
  bool separate_targets;
  int64_t on_all_ranks;
  int64_t first_bad; /* position that is not finite; or FS_NO_INDEX */
  bool uneven;       /* too much so for the boxes */
  bool suitable;     /* else they are only copied */

  bool ewald;         /* then the cell is one box, and they are in the caller's order */
  fs_lattice lattice; /* that the boxes fill */
  fs_bins bins;
  double fineness; /* as fs_box_fineness has it */
  double filled;   /* the boxes that the particles take up */
  fs_vacuum vacuum;
  double layers[3][2]; /* along an open edge, the lowest and the highest that may be filled */

  /* A refit keeps the bins. */
  int32_t refits;
  fs_box_shape first_shape;
  double swelling; /* the particles' reach in their boxes (bins.h), over that in fresh bins */
} fs_boxed_points;

/* What a round works on: a lone plan's points, or a rank's brick with its halo. */
typedef struct {
  fs_bins bins;
  fs_point_copy copy;
  int32_t own, places;           /* other ranks' particles follow the former, in both orders */
  int32_t sources, first_target; /* the particles that may have a strength, and a row */
  fs_sorting charges;
  const double *dipole[3];
  const fs_higher_source *higher; /* as they were given; or null */
  fs_partners partners;
  const int64_t *name;            /* as in fs_particles */
  const int32_t *copies, *wanted; /* as in fs_judging and fs_box_passes */
  fs_result_double *results;
  fs_hessian *hessians;
  fs_wave_share waves;
  int64_t field_rows; /* that the expansions take at most, on their way to the waves and back */
} fs_held_points;

/* What ranks add to the boxes (bricks/bricks.h). All of it is collective. */
typedef struct {
  /* May put the edges in another order. */
  farsum_status (*orient)(const fs_engine *engine, const fs_points *points, fs_lattice *lattice);
  /* Sorts the points into their owners' boxes, and adds what fs_enter_box finds on all ranks. */
  farsum_status (*deal)(struct fs_boxes *boxes, const fs_engine *engine, const fs_bins *at_home,
                        int32_t count, fs_tally *found);
  /* Turns what a lone plan would hold into the brick, for the present choice. */
  farsum_status (*hold)(fs_engine *engine, const fs_request *request, fs_held_points *held);
  /* In place of fs_sum_boxes, if the waves are shared out. */
  farsum_status (*sum)(fs_engine *engine, const fs_convolution *convolution, fs_box_fields fields,
                       fs_box_sum *sum);
  farsum_status (*bring_results_home)(fs_engine *engine);
} fs_box_team;

/* One for each back end. It starts as all zeros, and must not move. */
typedef struct fs_boxes {
  fs_box_team *team; /* null for a lone plan */
  fs_boxed_points points;
  fs_box_lesson learnt, lesson; /* from the latest sum; and that as it was at a refit, or else all zeros */
  fs_tree_shape shape;
  fs_convolution
      convolution[3]; /* without a Hessian, with one, and for octupoles: a step may take all in turn */

  /* The finest of the latest call, for a frozen plan. Its exponent is 0 if there is none. */
  fs_box_choice kept;
  fs_form kept_form; /* all that those sums had */

  fs_box_choice choice; /* these are of the latest round */
  fs_near_boxes near;
  bool has_near_field; /* of this sum, with those near boxes and in that type */
  fs_sorting charges;
  const int32_t *wanted; /* as in fs_box_passes */
  fs_held_points held;
  double twice_energy;
  fs_hessian by_strain; /* the energy's derivative */

  /* New points go to the rooms that the present ones are not in, since they may be refused. */
  fs_buffer copy_room[2], bin_room[2], staged[4], row_room, charge_room, near_room, sum_room;
} fs_boxes;

/* Whether a cell's size leaves sums in the caller's units far from a double's limits. */
bool fs_has_moderate_size(const fs_lattice *lattice);

typedef struct {
  const fs_lattice *lattice;
  fs_ways ways;
  double tolerance;
  bool refit; /* the present points are as many, and have bins for that tolerance */
  fs_points points;
  const fs_view *lengths;
  double common_length;
  const fs_softening *softening; /* has the bounds of the lengths */
} fs_points_to_box;

/* Copies the points, and bins them if they suit. The present points stay as they are. */
farsum_status fs_box_points(fs_boxes *boxes, const fs_engine *engine, const fs_points_to_box *given,
                            fs_boxed_points *points);

/* Has the engine sum over the present points, which must be suitable. */
farsum_status fs_take_up_boxes(fs_boxes *boxes, fs_engine *engine, const fs_softening *softening, bool refit);

/* The part of that which puts entered particles in order. */
farsum_status fs_order_bins(const fs_engine *engine, const fs_bins *bins, int32_t particles);

/* And that which needs no bins. */
void fs_pose_as_a_leaf(fs_boxes *boxes, fs_engine *engine, fs_softening softening);

static inline void fs_forget_box_choice(fs_boxes *boxes) { boxes->kept = (fs_box_choice){0}; }

/* For a report: the pairs of the near field and of M2L, in the first two sums. */
farsum_status fs_count_pairs_in_boxes(const fs_engine *engine, fs_tally *pairs);

extern const fs_feature fs_box_feature;

/* The two kinds of round. Their verdict arrives in this slot of the mail, and the energy's derivative in the
 * next. */
enum { FS_MAIL_VERDICT = FS_MAIL_SIZES };
farsum_status fs_sum_over_boxes(fs_engine *engine, const fs_request *request);
farsum_status fs_sum_by_ewald(fs_engine *engine, const fs_request *request);

static inline double fs_rounding_unit(bool single) { return single ? 0x1p-24 : 0x1p-53; }

/* How far any pair is softened, in the caller's units. */
static inline double fs_support_of(const fs_engine *engine) {
  return engine->longest_softening > 0
             ? fs_reach(engine->work->arrays.softening.kernel) * engine->longest_softening
             : 0;
}

/* In sides: within this, a pair is not as the near field took it. */
double fs_amended_reach(const fs_engine *engine, const fs_request *request);

/* What both start with. `job` has the arrays of points to fill, and `totals` is as in fs_box_passes. */
farsum_status fs_load_boxes(fs_engine *engine, const fs_request *request, fs_box_loading job,
                            fs_tally *totals, fs_particles *all, fs_judging *judging);

#endif
