/* A sum that is spread over ranks, as the driver sees it. state.h has the design. All calls are collective,
 * unless they say otherwise. */
#ifndef FS_SPREAD_H
#define FS_SPREAD_H

#include "mpi/state.h"
#include "periodic/stress.h"
#include "sum/feature.h"
#include "sum/port.h"

extern const fs_feature fs_mpi_feature;
extern const fs_port fs_mpi_port;

/* points.c. In place of a back end's `build` and `load_lengths`. Also sets the engine's counts and kin. */
farsum_status fs_spread_points(fs_engine *engine, const fs_request *request, const fs_points *points,
                               const fs_view lengths[2], double common_length, const fs_tree_spec *spec,
                               const fs_softening *softening);

/* stubs.c. The first follows M2M; the second gives the stubs their multipoles, and M2M must then run again.
 * No other exchange may come between. */
farsum_status fs_post_multipoles(fs_engine *engine, int order);
farsum_status fs_receive_multipoles(fs_engine *engine, int order);

/* Of the selected vector, in the back end's memory. Not collective. */
const fs_summary *fs_summaries_of_stubs(const fs_engine *engine);

/* direct.c. Adds what a direct sum over the tree lacks, at `count` listed places or else at all. */
farsum_status fs_add_stubs_directly(fs_engine *engine, const int32_t *listed, int32_t count);

/* kin.c. What exclusions add to the results, and to the stress, beyond what the back end knows of them. Not
 * collective. */
farsum_status fs_apply_far_pairs(fs_engine *engine, const fs_round *round, bool direct);
const fs_field *fs_far_changes(const fs_engine *engine); /* as in fs_far_pairs; null if there are none */
void fs_add_crossing_ends(const fs_engine *engine, const double centre[3], fs_tally *tally);

/* port.c. Brings the results of the latest sum home, and describes them for the host. */
farsum_status fs_describe_home(fs_engine *engine, fs_stress_job *job);

/* reference.c. The reference at this rank's targets, whose `self` is a slot. `law` has the kernel and the
 * cell. */
farsum_status fs_solve_in_parts(fs_engine *engine, fs_reference_sources law, bool hessian, int64_t count,
                                fs_exact exact[]);

/* The same for a sum whose back end has the particles as they were given. */
farsum_status fs_solve_at_home(fs_engine *engine, fs_reference_sources sources, bool hessian, int64_t count,
                               fs_exact exact[]);

#endif
