/* Turns a periodic system into one in open space (tiling.h), by running steps on a back end. images.c places
 * the sources, and charges.c charges them. */
#ifndef FS_IMAGES_H
#define FS_IMAGES_H

#include "periodic/background.h"
#include "periodic/clouds.h"
#include "periodic/distant.h"
#include "periodic/moments.h"
#include "sum/engine.h"

/* What the host works out, and then copies to the back end in one piece. */
typedef struct {
  int32_t *block_start, *first_portion;
  fs_portion *portion;
  fs_patch *patch;
  double *node[3], *to_nodes[3], *to_parent[3], *sphere;
} fs_image_tables;

/* Where a level's matrix starts in `to_nodes` and `to_parent`. */
static inline size_t fs_matrix_start(const fs_tiling *tiling, int level, int direction) {
  const size_t most = tiling->nodes[tiling->levels - 1][direction];
  return fs_table_part(tiling, level, direction) * most * most;
}

/* One for each back end. It starts as all zeros, and must not move. */
typedef struct fs_images {
  fs_slots slots;
  double clustering; /* as policy.h has it */
  double made_for;   /* the tolerance that the leaves suit */
  bool separate_targets;
  int32_t targets; /* of those */
  int32_t portions;
  fs_image_tables tables; /* in the back end's memory */
  fs_distant distant;
  fs_even_block even; /* the window in a folded tree */

  fs_background background;      /* of the latest charges */
  fs_cloud_densities clouds;     /* likewise, if fs_has_mean_of_clouds */
  double *at_top, *on_sphere;    /* likewise, on the host: at the supercell's nodes, and on the sphere */
  double *residue;               /* on the host, as in doubt.h */
  double *spare_on_sphere;       /* on the host */
  double of_sphere;              /* its potential at the centre */
  double heavy, least_potential; /* as in fs_model */
  double least_summed;           /* a lower bound on the summed terms of any potential */

  double largest_charge, typical_charge; /* the mean magnitude, but for the largest */
  fs_low_parts low;                      /* as the latest sum has sorted them */

  fs_buffer sorted_low, low_bounds;                                           /* in the back end's arena */
  fs_buffer staged[4], wrapped, table_copy, placed, strengths, moments, cube; /* in the back end's arena */
  fs_buffer host_tables, host_charges, host_cube, host_moments;               /* in the host's */
} fs_images;

/* Brings the points to the back end and chooses their window. Leaves the present images as they are.
 * `first_bad` is as in fs_extent. */
farsum_status fs_survey_cell(fs_images *images, const fs_engine *engine, const fs_lattice *lattice,
                             fs_points *points, fs_window *window, int64_t *first_bad);

/* Follows a survey. Keeps the points, so that they can be tiled more than once. Null `lengths` mean that all
 * have the common one; an absent view, that those points do. */
farsum_status fs_wrap_points(fs_images *images, const fs_engine *engine, const fs_window *window,
                             const fs_points *points, const fs_view lengths[2], double common_length);

/* Makes the points for the tree, and their lengths if they have their own. */
farsum_status fs_place_images(fs_images *images, const fs_engine *engine, const fs_tiling *tiling,
                              double proxy_length, fs_points *points, fs_view lengths[2]);

/* In the tree's coordinates, with room for rounding. */
fs_box fs_box_around_window(const fs_window *window, const fs_frame *frame);

/* For a folded tiling: makes the window a cell of the tree; and once that is built, folds its neighbours. */
void fs_frame_window(fs_images *images, fs_tree_spec *spec);
farsum_status fs_fold_tree(const fs_engine *engine);

static inline bool fs_is_folded(const fs_engine *engine) {
  return engine->images && engine->images->slots.tiling.folded;
}

static inline bool fs_has_mean_of_clouds(const fs_engine *engine) {
  return engine->images->slots.window.lattice.periodic == 3 &&
         fs_is_cloud(fs_law_of(&engine->work->arrays.softening));
}

static inline fs_lattice fs_lattice_in_tree(const fs_images *images, const fs_engine *engine) {
  const double scale = engine->frame.scale;
  return fs_stretch_lattice(images->slots.window.lattice, (double[]){scale, scale, scale});
}

/* The supercell's, in the caller's units. */
fs_position fs_centre_of_images(const fs_images *images);

/* Of the particles, in the tree's units. */
typedef struct {
  fs_view charges, dipoles; /* the caller's; either may be absent */
  double charge_scale, dipole_scale;
  double unit; /* divides both, after those. It makes equal charges 1, whose sums are exact. */
  double largest, net,
      summed; /* scaled charges: their largest magnitude, their sum, and that of magnitudes */
} fs_strengths;

/* Sets `net` and `summed`. */
farsum_status fs_total_strengths(fs_images *images, const fs_engine *engine, fs_strengths *strengths);

/* Charges all slots. A net charge up to `negligible` times the largest one gets no background. */
farsum_status fs_charge_images(fs_images *images, const fs_engine *engine, const fs_strengths *strengths,
                               double negligible);

/* Charges the particles, and with `alone` clears all other slots, or else charges the ghosts. */
farsum_status fs_charge_particles(fs_images *images, const fs_engine *engine, const fs_strengths *strengths,
                                  bool alone);

/* After a sum to a tolerance: adds the proxies' error to the estimate, and sets `refinement` to it as a
 * multiple of their share. Refuses a potential that rounding has taken past the tolerance. */
farsum_status fs_doubt_images(const fs_images *images, fs_engine *engine, const fs_request *request,
                              fs_outcome *outcome);

/* As amend.h describes, for the finished results. */
farsum_status fs_amend_rounded(fs_images *images, fs_engine *engine, const fs_request *request);

/* As sheet.h describes, likewise. */
farsum_status fs_set_far_from_slab(const fs_images *images, const fs_engine *engine);

/* As uniform.h describes: the levels below the window without an empty cell; and the step after M2M. */
farsum_status fs_find_full_depth(const fs_images *images, const fs_engine *engine, int *depth);
farsum_status fs_neutralise_multipoles(fs_images *images, const fs_engine *engine, int order);

/* Hands the slots' charges to the back end. */
farsum_status fs_load_images(const fs_images *images, fs_engine *engine);

/* Doubles in a back end's memory; absent if the first is null. */
fs_view fs_view_of_columns(const fs_engine *engine, double *const column[], int components, int64_t first,
                           int64_t count);

#endif
