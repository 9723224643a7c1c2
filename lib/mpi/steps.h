/* The steps (sum/steps.h) of a sum over ranks: those of its port, and the list of all. */
#ifndef FS_MPI_STEPS_H
#define FS_MPI_STEPS_H

#include "mpi/exports.h"
#include "mpi/stubs.h"
#include "mpi/visits.h"

typedef struct {
  fs_view from, to;        /* without the former, zeros */
  double shift[3], factor; /* the former is subtracted first */
} fs_copying;

FS_SHARED void fs_copy_value(const fs_copying *job, int64_t item) {
  FS_UNROLL for (int k = 0; k < 3; k++) {
    if (k >= job->to.components) break;
    const double value = job->from.component[0] ? fs_view_read(&job->from, item, k) : 0;
    fs_view_write(&job->to, item, k, job->factor * (value - job->shift[k]));
  }
}

typedef struct {
  const double *one, *other;
} fs_comparing;

FS_SHARED void fs_count_difference(const fs_comparing *job, int64_t item, fs_tally *tally) {
  tally->sum[0] += job->one[item] != job->other[item];
}

/* A row goes to its target's owner, and names the target by its slot there. */
typedef struct {
  fs_view active;               /* if it is absent, the rows are the first targets */
  const int32_t *owner, *place; /* [target], of their route */
  const int64_t *shift;         /* [owner]: from that place to the slot */
  int32_t *destination, *slot;  /* [row] */
} fs_row_naming;

FS_SHARED void fs_name_row(const fs_row_naming *job, int64_t row) {
  const int64_t target = job->active.component[0] ? fs_view_index(&job->active, row) : row;
  const int32_t owner = job->destination[row] = job->owner[target];
  job->slot[row] = owner == FS_NOWHERE ? 0 : (int32_t)(job->place[target] + job->shift[owner]);
}

/* The first of some sources that follow each other in the tree gets a strength, and the others none. */
typedef struct {
  const int32_t *slot; /* [member] */
  double *column[4];   /* [slot]: the charges, and the dipoles' components or null */
  double strength[4];
} fs_strength_putting;

FS_SHARED void fs_put_slot_strength(const fs_strength_putting *job, int64_t member) {
  FS_UNROLL for (int k = 0; k < 4; k++) if (job->column[k]) job->column[k][job->slot[member]] =
      member ? 0 : job->strength[k];
}

typedef struct {
  fs_arrays arrays;
  fs_outbox outbox; /* whose records' size says what they are */
} fs_result_packing;

FS_SHARED void fs_pack_result(const fs_result_packing *job, int64_t row) {
  const fs_arrays *arrays = &job->arrays;
  const int64_t place = arrays->rows.place[row],
                ahead = arrays->rows.place[FS_MIN(row + FS_ITEMS_AHEAD, arrays->rows.count - 1)];
  void *record = fs_record_in(&job->outbox, row);
  FS_PREFETCH((const fs_result_float *)arrays->results + (arrays->single_results ? ahead : 2 * ahead));
  if (job->outbox.record_bytes == sizeof(fs_hessian))
    *(fs_hessian *)record = arrays->hessians[place];
  else if (job->outbox.record_bytes == sizeof(fs_result_float))
    *(fs_result_float *)record = ((const fs_result_float *)arrays->results)[place];
  else
    *(fs_result_double *)record = fs_result_at(arrays->results, arrays->single_results, place);
}

/* Excluded pairs whose other end the tree does not hold. */
typedef struct {
  fs_arrays arrays;
  fs_partners partners;
  const int32_t *listed;
  int32_t owned; /* slots */
  const fs_field *change;
} fs_far_pairs;

FS_SHARED void fs_add_far_pairs(const fs_far_pairs *job, int64_t item) {
  const int32_t place = job->listed ? job->listed[item] : (int32_t)item,
                slot = job->arrays.tree.source_index[place];
  if (slot < job->owned && fs_is_taken(&job->arrays, place))
    fs_add_to_result(&job->arrays, place, fs_sum_far_pairs(&job->partners, job->change, slot));
}

#define FS_MPI_STEPS(STEP, TALLY, KERNEL)                                                                    \
  STEP(fs_draw_sample, fs_sampling)                                                                          \
  STEP(fs_locate_point, fs_locating)                                                                         \
  STEP(fs_pack_position, fs_position_packing)                                                                \
  STEP(fs_locate_arrival, fs_arrivals)                                                                       \
  STEP(fs_pack_value, fs_value_packing)                                                                      \
  STEP(fs_count_source, fs_exporting)                                                                        \
  STEP(fs_split_exported_cell, fs_exporting)                                                                 \
  STEP(fs_ask_children, fs_exporting)                                                                        \
  STEP(fs_address_halo, fs_exporting)                                                                        \
  STEP(fs_address_stub, fs_exporting)                                                                        \
  STEP(fs_pack_stub, fs_exporting)                                                                           \
  STEP(fs_place_stand_ins, fs_stand_in_placing)                                                              \
  STEP(fs_elect_leader, fs_stand_in_charging)                                                                \
  STEP(fs_charge_portion, fs_stand_in_charging)                                                              \
  STEP(fs_add_up_portions, fs_stand_in_charging)                                                             \
  STEP(fs_pack_stand_ins, fs_stand_in_charging)                                                              \
  STEP(fs_switch_stand_ins, fs_stand_in_switch)                                                              \
  STEP(fs_guide_to_stub, fs_guiding)                                                                         \
  STEP(fs_find_stub, fs_stub_search)                                                                         \
  STEP(fs_summarise_leaf, fs_summarising)                                                                    \
  STEP(fs_summarise_parent, fs_summarising)                                                                  \
  STEP(fs_pack_multipole, fs_stub_move)                                                                      \
  STEP(fs_unpack_multipole, fs_stub_move)                                                                    \
  STEP(fs_pack_visitor, fs_visiting)                                                                         \
  STEP(fs_add_answers, fs_visiting)                                                                          \
  STEP(fs_host_visitor, fs_hosting)                                                                          \
  STEP(fs_answer_visitor, fs_hosting)                                                                        \
  STEP(fs_copy_value, fs_copying)                                                                            \
  STEP(fs_name_row, fs_row_naming)                                                                           \
  STEP(fs_put_slot_strength, fs_strength_putting)                                                            \
  STEP(fs_pack_result, fs_result_packing)                                                                    \
  STEP(fs_add_far_pairs, fs_far_pairs)                                                                       \
  TALLY(fs_judge_export, fs_exporting)                                                                       \
  TALLY(fs_count_halo_peers, fs_exporting)                                                                   \
  TALLY(fs_count_portions, fs_stand_in_charging)                                                             \
  TALLY(fs_size_stub, fs_guiding)                                                                            \
  TALLY(fs_count_difference, fs_comparing)
FS_DECLARE_STEPS(FS_MPI_STEPS, 400)

#endif
