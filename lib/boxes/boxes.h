/* Periodic sums without a tree, for particles that fill their cell about evenly: over a lattice of boxes
 * (passes.h), or by Ewald's method if they are few (ewald.h). To the rest of the library this looks like a
 * tree of one leaf, in the caller's order and units. */
#ifndef FS_BOXES_H
#define FS_BOXES_H

#include "boxes/convolution.h"
#include "boxes/verdict.h"
#include "sum/feature.h"
#include "sum/port.h"

typedef struct {
  fs_point_copy copy;
  fs_bins bins;
  int64_t first_bad; /* position that is not finite; or FS_NO_INDEX */
  bool suitable;     /* else they are only copied */
} fs_boxed_points;

/* One for each back end. It starts as all zeros, and must not move. */
typedef struct fs_boxes {
  fs_boxed_points points;
  fs_lattice lattice;
  fs_tree_shape shape;
  fs_convolution convolution;

  /* The finest of the latest call, for a frozen plan. Its exponent is 0 if there is none. */
  fs_box_choice kept;

  fs_box_choice choice; /* these are of the latest round */
  fs_near_boxes near;
  double twice_energy;
  fs_hessian by_strain; /* the energy's derivative */

  int current; /* of the two rooms for points. New ones go to the other, and may be refused. */
  fs_buffer point_room[2], staged[2], sum_room;
} fs_boxes;

/* Whether a cell's size leaves sums in the caller's units far from a double's limits. */
bool fs_has_moderate_size(const fs_lattice *lattice);

/* Copies the sources, and bins them for this tolerance unless it is 0. The present points stay as they are.
 * `softening` has the bounds of the lengths. */
farsum_status fs_box_points(fs_boxes *boxes, const fs_engine *engine, const fs_lattice *lattice,
                            double tolerance, const fs_view given[2], const fs_softening *softening,
                            fs_boxed_points *points);

/* Makes those the present points. */
void fs_keep_boxed_points(fs_boxes *boxes, const fs_boxed_points *points);

/* Has the engine sum over the present points, which must be suitable. */
farsum_status fs_take_up_boxes(fs_boxes *boxes, fs_engine *engine, const fs_lattice *lattice,
                               const fs_softening *softening);

static inline void fs_forget_box_choice(fs_boxes *boxes) { boxes->kept = (fs_box_choice){0}; }

/* For a report: the pairs of the near field and of M2L, in the first two sums. */
farsum_status fs_count_pairs_in_boxes(const fs_engine *engine, fs_tally *pairs);

extern const fs_feature fs_box_feature;

/* The two kinds of round. Their verdict arrives in this slot of the mail, and the parts of the energy's
 * derivative in the next two. */
enum { FS_MAIL_VERDICT = FS_MAIL_SIZES, FS_STRAIN_PARTS = 2 };
farsum_status fs_sum_over_boxes(fs_engine *engine, const fs_request *request);
farsum_status fs_sum_by_ewald(fs_engine *engine, const fs_request *request);

static inline double fs_rounding_unit(bool single) { return single ? 0x1p-24 : 0x1p-53; }

/* How far any pair is softened, in the caller's units. */
static inline double fs_support_of(const fs_engine *engine) {
  return engine->longest_softening > 0
             ? fs_reach(engine->work->arrays.softening.kernel) * engine->longest_softening
             : 0;
}

/* What both start with. `point` and `totals` are filled as in fs_box_passes. */
farsum_status fs_load_boxes(fs_engine *engine, const fs_request *request, void *const point[4],
                            fs_tally *totals, fs_particles *all, fs_judging *judging);

#endif
