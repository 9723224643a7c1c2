/* The results' way from their owners to the caller's arrays. */
#include "mpi/spread.h"
#include "periodic/images.h"
#include "sum/port.h"

/* Some entries of each row's record in the scratch. */
static fs_view view_of_answers(const fs_engine *engine, size_t record_bytes, bool single, int first,
                               int components) {
  fs_view view = {
      .stride = (int64_t)record_bytes, .count = engine->rows, .components = components, .single = single};
  for (int k = 0; view.count && k < components; k++)
    view.component[k] =
        (char *)engine->spread->scratch->data + (first + k) * (single ? sizeof(float) : sizeof(double));
  return view;
}

static size_t result_bytes(const fs_spread *spread) {
  return spread->single_results ? sizeof(fs_result_float) : sizeof(fs_result_double);
}

static farsum_status reserve_both_ends(fs_spread *spread, size_t record_bytes, fs_buffer *at_home) {
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, spread->rows->received * record_bytes));
  return fs_reserve(spread->ranks.host, at_home, spread->rows->sent * record_bytes);
}

static farsum_status fetch_hessians(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  FS_TRY(reserve_both_ends(spread, sizeof(fs_hessian), &spread->hessians));
  for (int first = 0; engine->rows && first < 6; first += 3) {
    const fs_view three = view_of_answers(engine, sizeof(fs_hessian), false, first, 3);
    FS_TRY(fs_lone_port.store(engine, (fs_storing){.output[FS_GRADIENT] = three,
                                                   .factor = {1, 1},
                                                   .of_hessian = true,
                                                   .entry = {first, first + 1, first + 2}}));
  }
  return fs_send_back_packed(&spread->ranks, spread->rows, sizeof(fs_hessian), spread->scratch->data,
                             spread->hessians.data);
}

/* Results that all back ends hold as floats travel as floats. */
farsum_status fs_fetch_results(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  if (spread->fetched) return FARSUM_OK;
  bool wide = engine->rows && !engine->work->arrays.single_results;
  FS_TRY(fs_any_over(&spread->ranks, &wide, 1));
  spread->single_results = !wide;
  const size_t bytes = result_bytes(spread);
  FS_TRY(reserve_both_ends(spread, bytes, &spread->results));
  FS_TRY(fs_lone_port.store(
      engine, (fs_storing){.output = {[FS_POTENTIAL] = view_of_answers(engine, bytes, !wide, 3, 1),
                                      [FS_GRADIENT] = view_of_answers(engine, bytes, !wide, 0, 3)},
                           .factor = {1, 1}}));
  FS_TRY(
      fs_send_back_packed(&spread->ranks, spread->rows, bytes, spread->scratch->data, spread->results.data));
  if (spread->form.hessian) FS_TRY(fetch_hessians(engine));
  spread->fetched = true;
  return FARSUM_OK;
}

farsum_status fs_reserve_stages(fs_engine *engine, int64_t rows_on_device) {
  const size_t bytes = 3 * rows_on_device * sizeof(double);
  if (!bytes) return FARSUM_OK;
  for (int k = 0; k < FS_OUTPUTS; k++)
    FS_TRY(fs_reserve(&engine->context->host, &engine->spread->scratch[k], bytes));
  return fs_reserve(fs_arena_of(engine), &fs_room_of(engine)->staged, bytes);
}

/* The caller's rows are the first, and each of them has gone somewhere. An output on the device is written to
 * the host's scratch first. */
farsum_status fs_spread_store(const fs_engine *engine, fs_storing job) {
  const fs_spread *spread = engine->spread;
  const fs_view given[FS_OUTPUTS] = {job.output[FS_POTENTIAL], job.output[FS_GRADIENT]};
  job.arrays = (fs_arrays){.results = spread->results.data,
                           .single_results = spread->single_results,
                           .hessians = spread->hessians.data,
                           .rows.place = spread->rows->place};
  for (int k = 0; k < FS_OUTPUTS; k++) {
    if (given[k].component[0]) job.arrays.rows.count = (int32_t)given[k].count;
    if (given[k].component[0] && given[k].on_device)
      job.output[k] = fs_view_of_doubles(spread->scratch[k].data, given[k].components, given[k].count, false);
  }
  engine->context->on_host->run_step(fs_store_row_number, &job, job.arrays.rows.count, NULL,
                                     engine->context->threads);
  for (int k = 0; k < FS_OUTPUTS; k++)
    if (given[k].component[0] && given[k].on_device)
      FS_TRY(fs_copy_to_device(engine, &job.output[k], &given[k]));
  return FARSUM_OK;
}

static farsum_status sort_by_row(fs_spread *spread, size_t record_bytes, const fs_buffer *packed,
                                 fs_buffer *by_row) {
  FS_TRY(fs_reserve(spread->ranks.host, by_row, spread->rows->entries * record_bytes));
  fs_unpack(&spread->ranks, spread->rows, record_bytes, packed->data, by_row->data);
  return FARSUM_OK;
}

/* Where the particles were alone, the images have been charged since the load. */
farsum_status fs_describe_home(fs_engine *engine, fs_stress_job *job) {
  fs_spread *spread = engine->spread;
  FS_TRY(fs_fetch_results(engine));
  FS_TRY(sort_by_row(spread, result_bytes(spread), &spread->results, &spread->by_row[0]));
  if (spread->form.hessian)
    FS_TRY(sort_by_row(spread, sizeof(fs_hessian), &spread->hessians, &spread->by_row[1]));
  if (engine->particles_alone) {
    const fs_slots *slots = &engine->images->slots;
    const fs_view charges = fs_view_of_columns(engine, &slots->charge, 1, 0, slots->count),
                  dipoles = fs_view_of_columns(engine, slots->dipole, 3, 0, slots->count);
    FS_TRY(fs_read_strengths(engine, &charges, 1, &dipoles, 1));
  }
  job->pairs = fs_pairs_of(engine);
  job->pairs.kin = (fs_kinship){0};
  job->pairs.arrays = (fs_arrays){.results = spread->by_row[0].data,
                                  .single_results = spread->single_results,
                                  .hessians = spread->form.hessian ? spread->by_row[1].data : NULL};
  job->charge = fs_strength_column(&spread->given_strengths, engine->work->vector);
  for (int k = 0; k < 3; k++) {
    job->pairs.arrays.tree.target[k] = spread->given[FS_SOURCES].position[k];
    job->dipole[k] = fs_dipole_column(spread, &spread->given_strengths, k);
  }
  return FARSUM_OK;
}
