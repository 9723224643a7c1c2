/* A dominant term hides nothing: a target's result must also be right on the scale of what is left without
 * its largest term. So while a sum is under way, such terms are kept out of the results. The error control
 * and the softening pass then judge the rest, float has its digits for the rest, and the terms are added
 * last, in double.
 *
 *   near.h    A term of the near field is set aside from the target that it dominates.
 *   heavy.h   A source that would dominate through expansions is withdrawn from the tree, and summed
 *             directly. Where that does not pay, the scales of the targets around it are limited instead.
 *   whole.h   The terms are measured, and restored. */
#ifndef FS_DOMINANT_H
#define FS_DOMINANT_H

#include "control/dominant/heavy.h"
#include "sum/engine.h"

/* Places in the tree, without repeats. */
typedef struct {
  int32_t count, place[FS_MOST_OUTLIERS];
} fs_heavy_places;

/* One for each back end. It starts as all zeros, and must not move. */
typedef struct fs_dominance {
  fs_heavy_places own;
  bool any_heavy; /* on any rank */
  fs_heavy_sources withdrawn;
  bool separated;    /* the near field has been screened, and `set_aside` holds */
  double unresolved; /* the largest ratio by which a source that is left in the tree dominates; at least 1 */

  fs_buffer set_aside, sources, largest, search; /* in the back end's arena */
  fs_buffer on_host;
} fs_dominance;

/* Starts a sum from which nothing is set aside. */
void fs_forget_dominance(fs_dominance *dominance);

/* Unless the list is full or has the place. */
void fs_add_heavy_place(fs_heavy_places *places, int32_t place);

/* After the sources were summarised: looks for sources that dominate through expansions. If some are worth
 * withdrawing, it adds those to the list and sets `listed`. Otherwise it limits the models' scales. */
farsum_status fs_find_heavy(fs_engine *engine, fs_model model[], int models, double tolerance, bool *listed);

/* Takes the listed sources out of the tree, unless they are out. */
farsum_status fs_withdraw_heavy(fs_engine *engine);

/* Before the upward pass: takes these out as well, as far as it may. They are in the back end's memory, and
 * their ratios only rank them. All ranks call it, and learn whether any `withdrew` one. */
farsum_status fs_withdraw_nominees(fs_engine *engine, fs_candidate *candidate, int32_t count, bool *withdrew);

/* Follows a near field and its exclusions. Without a model, only adds the heavy sources' lesser terms. */
farsum_status fs_set_terms_aside(fs_engine *engine, const fs_model *model, double tolerance,
                                 double pair_tolerance);

/* Null while no term of the near field is set aside. */
const int32_t *fs_sources_set_aside(const fs_engine *engine);

/* Of the results of all ranks, with the terms that are set aside. A wait comes between the two. */
farsum_status fs_post_sizes(fs_engine *engine);
farsum_status fs_read_sizes(fs_engine *engine, fs_result_sizes *sizes);

/* Completes results of these sizes, in double if float would lose the rest; and reinstates the sources. */
farsum_status fs_restore_dominant(fs_engine *engine, const fs_result_sizes *sizes, double tolerance);

/* Only the latter. */
farsum_status fs_reinstate_heavy(fs_engine *engine);

#endif
