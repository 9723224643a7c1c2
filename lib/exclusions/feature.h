/* Takes the excluded pairs out of each near field and direct sum. */
#ifndef FS_EXCLUSIONS_FEATURE_H
#define FS_EXCLUSIONS_FEATURE_H

#include "sum/feature.h"

extern const fs_feature fs_exclusion_feature;

void fs_suit_exclusions(fs_request *request, bool any);

#endif
