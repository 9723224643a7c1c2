/* A sum that is spread over ranks, as the driver sees it. state.h has the design. All calls are collective,
 * unless they say otherwise. */
#ifndef FS_SPREAD_H
#define FS_SPREAD_H

#include "mpi/state.h"
#include "periodic/stress.h"
#include "reference/direct.h"
#include "sum/feature.h"

/* points.c. In place of a back end's `build` and `load_lengths`. Also sets the engine's counts and kin. */
farsum_status fs_spread_points(fs_engine *engine, const fs_request *request, const fs_points *points,
                               const fs_view lengths[2], double common_length, const fs_tree_spec *spec,
                               const fs_softening *softening);

/* port.c. In place of `begin` and `load`. Here an absent `active` has the count of the rows. */
farsum_status fs_spread_begin(fs_engine *engine, const fs_request *request, const fs_view *active);
farsum_status fs_spread_load(fs_engine *engine, const fs_view *charges, double charge_scale,
                             const fs_view *dipoles, double dipole_scale);

/* Gives the first of the `members` from a place on this strength in its slot, and the others none. Not
 * collective. */
farsum_status fs_put_owned_strength(fs_engine *engine, int32_t place, int32_t members, double charge,
                                    const double dipole[3]);

/* As `load`, after the strengths of the owned slots were changed in place. */
farsum_status fs_share_strengths(fs_engine *engine);

/* stubs.c. The first follows M2M; the second gives the stubs their multipoles, and M2M must then run again.
 * No other exchange may come between. */
farsum_status fs_post_multipoles(fs_engine *engine, int order);
farsum_status fs_receive_multipoles(fs_engine *engine, int order);

/* Of the selected vector, in the back end's memory. Not collective. */
const fs_census *fs_census_of_stubs(const fs_engine *engine);

/* direct.c. Adds what a direct sum over the tree lacks, at `count` listed places or else at all. */
farsum_status fs_add_stubs_directly(fs_engine *engine, const int32_t *listed, int32_t count);

/* stand_ins.c. Under Plummer's law they are charged while the softening pass runs. Not collective. */
farsum_status fs_switch_stand_ins(fs_engine *engine, bool charged);

/* kin.c. What exclusions add to the results, and to the stress, beyond what the back end knows of them. Not
 * collective. */
farsum_status fs_apply_far_pairs(fs_engine *engine, const fs_round *round, bool direct);
const fs_field *fs_far_changes(const fs_engine *engine); /* as in fs_far_pairs; null if there are none */
void fs_add_crossing_ends(const fs_engine *engine, const double centre[3], fs_tally *tally);

/* results.c. Brings the results of the latest sum home, unless they are there. */
farsum_status fs_fetch_results(fs_engine *engine);

/* The same, and describes them for the host. */
farsum_status fs_describe_home(fs_engine *engine, fs_stress_job *job);

/* These follow that, and are not collective. The first makes room for the others' outputs on the device. */
farsum_status fs_reserve_stages(fs_engine *engine, int64_t rows_on_device);
farsum_status fs_spread_store(const fs_engine *engine, fs_storing job);

/* reference.c. The reference at this rank's targets, whose `self` is a slot. `law` has the kernel and the
 * cell.
 */
farsum_status fs_solve_in_parts(fs_engine *engine, fs_reference_sources law, bool hessian, int64_t count,
                                fs_exact exact[]);

#endif
