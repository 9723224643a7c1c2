/* Adds what softening changes beyond the near field (pass.h), and sums dense cores on meshes (mesh/mesh.h).
 */
#ifndef FS_SOFT_FEATURE_H
#define FS_SOFT_FEATURE_H

#include "sum/feature.h"

extern const fs_feature fs_softening_feature;

/* The tree makes no smaller cell. */
double fs_stopping_side(const fs_softening *softening, double tolerance);

void fs_suit_softening(const fs_request *request, const fs_backend *backend, const fs_softening *softening,
                       fs_tree_spec *spec);

#endif
