/* Measures the results against the reference at sampled targets. */
#ifndef FS_VERIFY_H
#define FS_VERIFY_H

#include "schedule/driver.h"

/* `error` gets the contract's rms errors, and `miss` the worst multiple of what the contract allows. Both are
 * left as they are if the request has no samples. */
farsum_status fs_verify(fs_engine *engine, const fs_request *request, double error[FS_DERIVATIVES],
                        double *miss);

#endif
