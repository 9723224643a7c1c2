/* A cell's part in a sum, once its images are in the tree. */
#ifndef FS_PERIODIC_FEATURE_H
#define FS_PERIODIC_FEATURE_H

#include "sum/feature.h"

extern const fs_feature fs_periodic_feature;

#endif
