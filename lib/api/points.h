#ifndef FS_API_POINTS_H
#define FS_API_POINTS_H

#include "api/job.h"

/* Whether the plan has a tree, and that is the one for its present options. */
bool fs_tree_suits(const farsum_plan *plan);

/* A call of its own, for a fallback that is due: builds the CPU's tree from the spare points. After a failure
 * the fallback is still due. */
farsum_status fs_move_points_to_cpu(farsum_plan *plan);

/* A call of its own, before a sum. Moves the points to the other back end, if "auto" would now choose that.
 */
farsum_status fs_choose_again(farsum_plan *plan, const farsum_job *job);

/* Within a call that sums. If the accuracy has changed since the tree was built, builds it again, so that no
 * result depends on the plan's history. After a failure the next call tries again. */
farsum_status fs_suit_tree(farsum_plan *plan);

/* The same whatever the options, in open space. */
farsum_status fs_renew_tree(farsum_plan *plan);

/* Whether the points, as they were taken, serve a job that may go those ways. */
bool fs_way_suits(const farsum_plan *plan, fs_ways ways);

/* In place of fs_suit_tree, for a plan with a copy of its points, before each vector. It also changes between
 * the boxes and a tree. */
farsum_status fs_suit_boxes(farsum_plan *plan, fs_ways ways);

#endif
