/* The way into a sum and out of it: straight to the back end, or by way of other ranks. */
#ifndef FS_SUM_PORT_H
#define FS_SUM_PORT_H

#include "sum/columns.h"
#include "sum/exact.h"
#include "sum/steps.h"

/* The arguments are those of columns.h. */
typedef struct fs_port {
  /* An absent `active` has the count of the rows, which are then the first targets. */
  farsum_status (*begin)(fs_engine *engine, const fs_request *request, const fs_view *active);
  farsum_status (*load)(fs_engine *engine, const fs_view *charges, double charge_scale,
                        const fs_view *dipoles, double dipole_scale);
  farsum_status (*load_low_parts)(fs_engine *engine, const fs_view given[2], double scale, fs_buffer *room,
                                  fs_low_parts *low);
  /* It fills in the job's arrays. */
  farsum_status (*store)(const fs_engine *engine, fs_storing job);

  /* The rest is null where the back end has the only copy of the particles. The first two precede the stores;
   * after the second, all that may fail has succeeded on other ranks too. */
  farsum_status (*collect)(fs_engine *engine);
  farsum_status (*prepare_stores)(fs_engine *engine, bool any_on_host);
  /* The first gives the first of the
   * `members` from a place on a strength, and the others none; the second loads such changes on all ranks. */
  farsum_status (*put_strength)(fs_engine *engine, int32_t place, int32_t members, double charge,
                                const double dipole[3]);
  farsum_status (*share_strengths)(fs_engine *engine);
  /* The reference, at targets whose `self` is a place. The task has the tree's sources, and no moments. */
  farsum_status (*solve_exactly)(fs_engine *engine, const fs_exact_task *task, int64_t count,
                                 fs_exact exact[]);
} fs_port;

extern const fs_port fs_lone_port;

/* Its `store`. */
farsum_status fs_store_results(const fs_engine *engine, fs_storing job);

/* As `prepare_stores`, for so many rows that the back end holds in the caller's order. */
farsum_status fs_prepare_stores_at_home(const fs_engine *engine, int64_t rows, bool any_on_host);

/* The `rows` are the targets that `active` names, or if it is absent the first ones. */
farsum_status fs_begin_sum(fs_engine *engine, const fs_request *request, const fs_view *active, int64_t rows);

#endif
