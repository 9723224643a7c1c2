/* First guesses, and next steps when they fall short: order and arithmetic. */
#ifndef FS_POLICY_H
#define FS_POLICY_H

#include "control/tuned.h"
#include "sum/request.h"

fs_accuracy fs_first_accuracy(const fs_request *request, bool mixed_signs, int64_t sources);

bool fs_near_field_starts_in_float(const fs_request *request);

/* The next order that should cut the error variance by `excess`; at least one step up, unless at the top. */
int fs_raised_order(int order, double excess);

#endif
