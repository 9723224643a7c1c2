/* Keeps a tree in open space, and over ranks their domains and halos too, while its sources hardly move. */
#ifndef FS_API_REFIT_H
#define FS_API_REFIT_H

#include "api/plan.h"

/* If the plan may and can, fits `spec` as its tree was, and moves the sources in that. Otherwise a builder is
 * due: the tree is then spoilt only if that will not refuse the points. They may be brought to the back end.
 */
farsum_status fs_refit_tree(farsum_plan *plan, fs_engine *engine, fs_points *points, const fs_view lengths[2],
                            fs_tree_spec *spec);

#endif
