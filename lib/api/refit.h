/* Keeps a lone plan's tree in open space while its sources hardly move. */
#ifndef FS_API_REFIT_H
#define FS_API_REFIT_H

#include "api/plan.h"

/* If the plan may and can, fits `spec` as its tree was, and moves the sources in that. Otherwise a builder is
 * due: the tree is then spoilt only if that will not refuse the points. They may be brought to the back end.
 */
farsum_status fs_refit_tree(farsum_plan *plan, fs_engine *engine, fs_points *points, fs_tree_spec *spec);

#endif
