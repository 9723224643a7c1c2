/* The way into a sum and out of it: straight to the back end, or by way of the other ranks. The arguments are
 * those of fs_backend. */
#ifndef FS_PORT_H
#define FS_PORT_H

#include "schedule/driver.h"

/* The `rows` are the targets that `active` names, or if it is absent the first ones. */
farsum_status fs_begin_sum(fs_engine *engine, const fs_request *request, const fs_view *active, int64_t rows);

void fs_select_vector(fs_engine *engine, int vector);

farsum_status fs_load_strengths(fs_engine *engine, const fs_view *charges, double charge_scale,
                                const fs_view *dipoles, double dipole_scale);

farsum_status fs_collect_results(fs_engine *engine);

/* Follows that, and precedes the stores. On other ranks too, all that may fail has then succeeded. */
farsum_status fs_prepare_stores(fs_engine *engine, int64_t rows_on_device);

farsum_status fs_store_results(fs_engine *engine, const fs_view outputs[FS_OUTPUTS],
                               const double factor[FS_OUTPUTS]);
farsum_status fs_store_hessians(fs_engine *engine, const fs_view *output, const int entries[3],
                                double factor);

#endif
