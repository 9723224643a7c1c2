/* The results' way from their owners to the caller's arrays. */
#include "mpi/spread.h"
#include "periodic/images.h"
#include "schedule/amend.h"

static fs_view view_of_records(const double *first, size_t record_bytes, const int entries[], int components,
                               int64_t count) {
  fs_view view = {.stride = (int64_t)record_bytes, .count = count, .components = components};
  for (int k = 0; count && k < components; k++) view.component[k] = (char *)(first + entries[k]);
  return view;
}

static fs_view view_of_output(const fs_buffer *results, int output, int64_t count) {
  static const int entries[FS_OUTPUTS][3] = {[FS_POTENTIAL] = {3}, [FS_GRADIENT] = {0, 1, 2}};
  return view_of_records(results->data, sizeof(fs_result_double), entries[output],
                         output == FS_GRADIENT ? 3 : 1, count);
}

static farsum_status reserve_both_ends(fs_spread *spread, size_t record_bytes, fs_buffer *at_home) {
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, spread->rows->received * record_bytes));
  return fs_reserve(spread->ranks.host, at_home, spread->rows->entries * record_bytes);
}

static farsum_status fetch_hessians(fs_engine *engine) {
  static const int entries[2][3] = {{0, 1, 2}, {3, 4, 5}};
  fs_spread *spread = engine->spread;
  FS_TRY(reserve_both_ends(spread, sizeof(fs_hessian), &spread->hessians));
  for (int part = 0; engine->rows && part < 2; part++) {
    const fs_view three =
        view_of_records(spread->scratch->data, sizeof(fs_hessian), entries[part], 3, engine->rows);
    FS_TRY(engine->backend->store_hessian(engine->state, &three, entries[part], 1));
  }
  return fs_send_back(&spread->ranks, spread->rows, sizeof(fs_hessian), spread->scratch->data,
                      spread->hessians.data);
}

farsum_status fs_fetch_results(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  if (spread->fetched) return fs_agree(&spread->ranks, FARSUM_OK);
  FS_TRY(reserve_both_ends(spread, sizeof(fs_result_double), &spread->results));
  const fs_view outputs[FS_OUTPUTS] = {view_of_output(spread->scratch, FS_POTENTIAL, engine->rows),
                                       view_of_output(spread->scratch, FS_GRADIENT, engine->rows)};
  FS_TRY(engine->backend->store(engine->state, outputs, (double[FS_OUTPUTS]){1, 1}));
  FS_TRY(fs_send_back(&spread->ranks, spread->rows, sizeof(fs_result_double), spread->scratch->data,
                      spread->results.data));
  if (spread->form.hessian) FS_TRY(fetch_hessians(engine));
  spread->fetched = true;
  return FARSUM_OK;
}

farsum_status fs_spread_store(fs_engine *engine, const fs_view outputs[FS_OUTPUTS],
                              const double factor[FS_OUTPUTS]) {
  for (int k = 0; k < FS_OUTPUTS; k++)
    FS_TRY(fs_copy_out(engine, (fs_copying){view_of_output(&engine->spread->results, k, outputs[k].count),
                                            outputs[k], .factor = factor[k]}));
  return FARSUM_OK;
}

farsum_status fs_spread_store_hessian(fs_engine *engine, const fs_view *output, const int entries[3],
                                      double factor) {
  const fs_view three =
      view_of_records(engine->spread->hessians.data, sizeof(fs_hessian), entries, 3, output->count);
  return fs_copy_out(engine, (fs_copying){three, *output, .factor = factor});
}

/* Where the particles were alone, the images have been charged since the load. */
farsum_status fs_describe_home(fs_engine *engine, fs_stress_job *job) {
  const fs_spread *spread = engine->spread;
  FS_TRY(fs_fetch_results(engine));
  if (engine->particles_alone) {
    const fs_slots *slots = &engine->images->slots;
    const fs_view charges = fs_view_of_columns(engine, &slots->charge, 1, 0, slots->count),
                  dipoles = fs_view_of_columns(engine, slots->dipole, 3, 0, slots->count);
    FS_TRY(fs_read_strengths(engine, &charges, 1, &dipoles, 1));
  }
  FS_TRY(fs_describe_pairs(engine, &job->pairs));
  job->pairs.kin = (fs_kinship){0};
  job->pairs.arrays = (fs_arrays){.results = spread->results.data,
                                  .hessians = spread->form.hessian ? spread->hessians.data : NULL};
  job->charge = fs_strength_column(&spread->given_strengths, engine->vector);
  for (int k = 0; k < 3; k++) {
    job->pairs.arrays.tree.target[k] = spread->given[FS_SOURCES].position[k];
    job->dipole[k] = fs_dipole_column(spread, &spread->given_strengths, k);
  }
  return FARSUM_OK;
}
