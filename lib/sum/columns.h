/* A sum's per-particle data, in any back end's memory: checking a caller's arrays, sorting them in, and room
 * for the results. */
#ifndef FS_SUM_COLUMNS_H
#define FS_SUM_COLUMNS_H

#include "sum/engine.h"

/* These look at a caller's array where it lies, and change nothing. */
farsum_status fs_survey(const fs_engine *engine, const fs_points *points, fs_extent *extent);
farsum_status fs_inspect(const fs_engine *engine, const fs_view *values, fs_value_range *range);
/* Finds the first of the indices that is not below `end`, or FS_NO_INDEX. */
farsum_status fs_inspect_indices(const fs_engine *engine, const fs_view *indices, int64_t end,
                                 int64_t *first_bad);

/* fs_inspect in two halves, with a wait between them, for charges whose range has been guessed. Whatever
 * loads those sends the first half, or its like. */
farsum_status fs_post_guessed_range(const fs_engine *engine, const fs_view *charges);
fs_value_range fs_read_range(const fs_engine *engine, fs_mail_slot slot);

/* Follows every build. Sorts the lengths of the sources and of separate targets, and multiplies them by
 * `scale`; an absent view gives every particle `common`. `wanted` has the kernel and the bounds; if its
 * `longest` is 0 there is no softening. */
farsum_status fs_load_lengths(const fs_engine *engine, const fs_softening *wanted, const fs_view lengths[2],
                              double common, double scale);

/* Sorts those of the sources and of separate targets into `room`, and multiplies them by `scale`. */
farsum_status fs_load_low_parts(fs_engine *engine, const fs_view given[2], double scale, fs_buffer *room,
                                fs_low_parts *low);

/* Makes room for a sum, and selects vector 0. */
farsum_status fs_make_room_for_sum(const fs_engine *engine, fs_form form);

/* The same, at the tree's targets that `active` names, or at all if it is null. */
farsum_status fs_begin_columns(const fs_engine *engine, fs_form form, const fs_view *active);

/* All that follows is about this vector. Its results are as a near field of all vectors left them. */
void fs_select_vector(const fs_engine *engine, int vector);

/* Sorts, multiplies by the scales and merges piles. Absent charges are zero. */
farsum_status fs_load_strengths(fs_engine *engine, const fs_view *charges, double charge_scale,
                                const fs_view *dipoles, double dipole_scale);

/* For a pass that sets the results of one vector, or of all. */
farsum_status fs_reserve_results(const fs_engine *engine, bool single, int vectors);

/* Turns results in float into doubles. */
farsum_status fs_widen_results(const fs_engine *engine);

/* The arrays' counts, positions and low parts, rows' places, lengths, strengths and results, on the host; in
 * `room` unless they are there anyway. */
farsum_status fs_arrays_on_host(const fs_engine *engine, fs_buffer *room, fs_arrays *arrays);

/* The second half of fs_load_strengths. */
farsum_status fs_load_dipoles(fs_engine *engine, const fs_view *dipoles, double dipole_scale);

/* As fs_sorting's `most`. */
double fs_largest_scaled_charge(const fs_engine *engine);

#endif
