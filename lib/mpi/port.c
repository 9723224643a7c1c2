/* The way into a sum and out of it: which targets are wanted, the strengths from their homes to the slots,
 * and the results back home. */
#include "mpi/spread.h"
#include "periodic/images.h"

/* A row goes to its target's owner, and names the target by its place among all that went there from here. */
static farsum_status send_rows(fs_engine *engine, const fs_view *active) {
  fs_spread *spread = engine->spread;
  fs_ranks *ranks = &spread->ranks;
  const fs_route *targets = &spread->route[spread->separate_targets];
  const int64_t rows = active->count;
  fs_route *route = &spread->chosen_rows;
  fs_clear_route(NULL, route, false);
  FS_TRY(fs_make_entries(ranks, route, rows, false));
  FS_TRY(fs_reserve(ranks->host, spread->scratch, rows * (sizeof(double) + sizeof(int32_t))));
  const double *index = spread->scratch->data;
  int32_t *named = (int32_t *)(index + rows);
  if (active->component[0])
    FS_TRY(fs_copy_in(engine, (fs_copying){*active, fs_view_of_doubles(index, 1, rows, false), .factor = 1}));
  for (int64_t row = 0; row < rows; row++) {
    const int64_t target = active->component[0] ? (int64_t)index[row] : row;
    const int32_t owner = route->destination[row] = targets->destination[target];
    named[row] = owner == FS_NOWHERE ? 0 : targets->place[target] - (int32_t)targets->sent_start[owner];
  }
  FS_TRY(fs_plan_route(ranks, route));
  FS_TRY(fs_send_into(ranks, route, sizeof *named, named, &spread->active));

  int32_t *taken = spread->active.data;
  for (int home = 0; home < fs_rank_count(ranks); home++)
    for (int64_t row = route->received_start[home]; row < route->received_start[home + 1]; row++) {
      const int32_t arrival = taken[row] + (int32_t)targets->received_start[home];
      taken[row] = spread->separate_targets ? arrival : spread->owned.tree.target_rank[arrival];
    }
  spread->rows = route, spread->taken = taken;
  return FARSUM_OK;
}

static farsum_status reserve_strengths(fs_spread *spread, fs_strength_columns *columns, int64_t count) {
  columns->count = count;
  return fs_reserve(spread->ranks.host, &columns->room,
                    (spread->form.vectors + 3 * spread->form.dipoles) * count * sizeof(double));
}

static farsum_status begin(fs_engine *engine, const fs_request *request, const fs_view *active) {
  fs_spread *spread = engine->spread;
  const fs_halo_need need = fs_halo_need_of(spread, request, request->form);
  if (!spread->halo.complete || need.tolerance != spread->halo.need.tolerance ||
      need.derivatives != spread->halo.need.derivatives)
    FS_TRY(fs_build_essential_tree(engine, need));
  spread->form = request->form;
  FS_TRY(reserve_strengths(spread, &spread->given_strengths, spread->given[FS_SOURCES].count));
  FS_TRY(reserve_strengths(spread, &spread->strengths, spread->local[FS_SOURCES].count));
  spread->rows = &spread->route[spread->separate_targets];
  spread->taken = spread->separate_targets ? NULL : spread->owned.tree.target_rank;
  const bool has_ghosts = engine->images && !spread->separate_targets && !engine->particles_alone;
  if (engine->subset || has_ghosts) FS_TRY(send_rows(engine, active));
  engine->rows = engine->whole.rows = spread->rows->received;
  FS_TRY(fs_count_over(&spread->ranks, &engine->whole.rows));
  const fs_view taken = {{(char *)spread->taken}, sizeof(int32_t), engine->rows, 1,
                         .single = true,          .indices = true};
  return fs_begin_columns(engine, request->form, &taken);
}

static fs_view charges_in(const fs_engine *engine, const fs_strength_columns *columns) {
  return fs_view_of_doubles(fs_strength_column(engine, columns, 0), 1, columns->count, false);
}

static fs_view dipoles_in(const fs_engine *engine, const fs_strength_columns *columns) {
  return fs_view_of_doubles(fs_strength_column(engine, columns, 1), 3, columns->count, false);
}

static farsum_status read_strengths(fs_engine *engine, const fs_view *charges, double charge_scale,
                                    const fs_view *dipoles, double dipole_scale) {
  const fs_strength_columns *given = &engine->spread->given_strengths;
  const fs_view to[2] = {charges_in(engine, given), dipoles_in(engine, given)};
  FS_TRY(fs_read_columns(engine, charges, charge_scale, 0, &to[0]));
  return fs_read_columns(engine, dipoles, dipole_scale, 0, &to[1]);
}

farsum_status fs_load_slots(fs_engine *engine) {
  const fs_strength_columns *slots = &engine->spread->strengths;
  const fs_view charges = charges_in(engine, slots), dipoles = dipoles_in(engine, slots);
  return fs_load_strengths(engine, &charges, 1, &dipoles, 1);
}

static int column_count(const fs_spread *spread) { return spread->form.dipoles ? 4 : 1; }

static farsum_status put_strength(fs_engine *engine, int32_t place, int32_t members, double charge,
                                  const double dipole[3]) {
  fs_spread *spread = engine->spread;
  const fs_arrays arrays = engine->work->arrays;
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, members * sizeof(int32_t)));
  int32_t *slot = spread->scratch->data;
  FS_TRY(fs_copy(engine, slot, arrays.tree.source_index + place, members * sizeof *slot));
  for (int column = 0; column < column_count(spread); column++) {
    double *strength = fs_strength_column(engine, &spread->strengths, column);
    for (int32_t i = 1; i < members; i++) strength[slot[i]] = 0;
    strength[slot[0]] = column ? dipole[column - 1] : charge;
  }
  return FARSUM_OK;
}

/* As `load`, after the strengths of the owned slots were set. */
static farsum_status share_strengths(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  for (int column = 0; column < column_count(spread); column++) {
    double *slots = fs_strength_column(engine, &spread->strengths, column);
    memset(slots + spread->particles, 0, (spread->strengths.count - spread->particles) * sizeof *slots);
    FS_TRY(fs_send_to_halo(spread, slots));
  }
  FS_TRY(fs_send_summaries(engine));
  FS_TRY(fs_send_stand_in_charges(engine));
  FS_TRY(fs_meet_far_partners(engine));
  return fs_load_slots(engine);
}

static farsum_status load(fs_engine *engine, const fs_view *charges, double charge_scale,
                          const fs_view *dipoles, double dipole_scale) {
  fs_spread *spread = engine->spread;
  FS_TRY(read_strengths(engine, charges, charge_scale, dipoles, dipole_scale));
  for (int column = 0; column < column_count(spread); column++)
    FS_TRY(fs_send_to_owners(spread, fs_strength_column(engine, &spread->given_strengths, column),
                             fs_strength_column(engine, &spread->strengths, column)));
  return share_strengths(engine);
}

static farsum_status load_low_parts(fs_engine *engine, const fs_view given[2], double scale, fs_buffer *room,
                                    fs_low_parts *low) {
  fs_spread *spread = engine->spread;
  fs_view local[FS_CLOUDS] = {0};
  for (int kind = 0; kind <= spread->separate_targets; kind++) {
    const int64_t at_home = spread->given[kind].count, here = spread->local[kind].count;
    FS_TRY(fs_reserve(spread->ranks.host, &spread->low[kind], 3 * (here + at_home) * sizeof(double)));
    double *arriving = memset(spread->low[kind].data, 0, 3 * here * sizeof(double)),
           *leaving = arriving + 3 * here;
    const fs_view to = fs_view_of_doubles(leaving, 3, at_home, false);
    FS_TRY(fs_read_columns(engine, &given[kind], scale, 0, &to));
    local[kind] = fs_view_of_doubles(arriving, 3, here, false);
    for (int k = 0; k < 3; k++, arriving += here, leaving += at_home) {
      FS_TRY(kind == FS_SOURCES
                 ? fs_send_to_owners(spread, leaving, arriving)
                 : fs_send(&spread->ranks, &spread->route[kind], sizeof(double), leaving, arriving));
      if (kind == FS_SOURCES) FS_TRY(fs_send_to_halo(spread, arriving));
    }
  }
  return fs_load_low_parts(engine, local, 1, room, low);
}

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

static farsum_status send_home(fs_spread *spread, size_t record_bytes, fs_buffer *arrived) {
  fs_exchange exchange;
  FS_TRY(fs_reserve(spread->ranks.host, arrived, spread->rows->sent * record_bytes));
  FS_TRY(fs_post_records(&spread->ranks, spread->rows, FS_BACK, record_bytes, spread->scratch->data,
                         arrived->data, &exchange));
  return fs_await_exchange(&spread->ranks, &exchange);
}

static farsum_status fetch_hessians(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, engine->rows * sizeof(fs_hessian)));
  for (int first = 0; engine->rows && first < 6; first += 3) {
    const fs_view three = view_of_answers(engine, sizeof(fs_hessian), false, first, 3);
    FS_TRY(fs_lone_port.store(engine, (fs_storing){.output[FS_GRADIENT] = three,
                                                   .factor = {1, 1},
                                                   .of_hessian = true,
                                                   .entry = {first, first + 1, first + 2}}));
  }
  return send_home(spread, sizeof(fs_hessian), &spread->hessians);
}

/* Brings the latest results home, unless they are there. Those that all back ends hold as floats travel as
 * floats. */
static farsum_status collect(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  if (spread->fetched) return FARSUM_OK;
  bool wide = engine->rows && !engine->work->arrays.single_results;
  FS_TRY(fs_any_over(&spread->ranks, &wide, 1));
  spread->single_results = !wide;
  const size_t bytes = result_bytes(spread);
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, engine->rows * bytes));
  FS_TRY(fs_lone_port.store(
      engine, (fs_storing){.output = {[FS_POTENTIAL] = view_of_answers(engine, bytes, !wide, 3, 1),
                                      [FS_GRADIENT] = view_of_answers(engine, bytes, !wide, 0, 3)},
                           .factor = {1, 1}}));
  FS_TRY(send_home(spread, bytes, &spread->results));
  if (spread->form.hessian) FS_TRY(fetch_hessians(engine));
  spread->fetched = true;
  return FARSUM_OK;
}

/* For outputs on the device. */
static farsum_status reserve_stages(fs_engine *engine, int64_t rows_on_device) {
  const size_t bytes = 3 * rows_on_device * sizeof(double);
  if (!bytes) return FARSUM_OK;
  for (int k = 0; k < FS_OUTPUTS; k++)
    FS_TRY(fs_reserve(&engine->context->host, &engine->spread->scratch[k], bytes));
  return fs_reserve(fs_arena_of(engine), &fs_room_of(engine)->staged, bytes);
}

static farsum_status prepare_stores(fs_engine *engine, int64_t rows_on_device) {
  return fs_agree(engine->context->ranks, reserve_stages(engine, rows_on_device));
}

/* The caller's rows are the first, and each of them has gone somewhere. An output on the device is written to
 * the host's scratch first. */
static farsum_status store(const fs_engine *engine, fs_storing job) {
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

const fs_port fs_mpi_port = {.begin = begin,
                             .load = load,
                             .load_low_parts = load_low_parts,
                             .store = store,
                             .collect = collect,
                             .prepare_stores = prepare_stores,
                             .put_strength = put_strength,
                             .share_strengths = share_strengths,
                             .solve_exactly = fs_solve_in_parts};

static farsum_status sort_by_row(fs_spread *spread, size_t record_bytes, const fs_buffer *packed,
                                 fs_buffer *by_row) {
  FS_TRY(fs_reserve(spread->ranks.host, by_row, spread->rows->entries * record_bytes));
  return fs_move_records(
      &spread->ranks, spread->rows,
      (fs_moves){packed->data, spread->rows->place, NULL, fs_records_at(by_row->data, record_bytes)},
      spread->rows->entries);
}

/* Where the particles were alone, the images have been charged since the load. */
farsum_status fs_describe_home(fs_engine *engine, fs_stress_job *job) {
  fs_spread *spread = engine->spread;
  FS_TRY(collect(engine));
  FS_TRY(sort_by_row(spread, result_bytes(spread), &spread->results, &spread->by_row[0]));
  if (spread->form.hessian)
    FS_TRY(sort_by_row(spread, sizeof(fs_hessian), &spread->hessians, &spread->by_row[1]));
  if (engine->particles_alone) {
    const fs_slots *slots = &engine->images->slots;
    const fs_view charges = fs_view_of_columns(engine, &slots->charge, 1, 0, slots->count),
                  dipoles = fs_view_of_columns(engine, slots->dipole, 3, 0, slots->count);
    FS_TRY(read_strengths(engine, &charges, 1, &dipoles, 1));
  }
  job->pairs = fs_pairs_of(engine);
  job->pairs.kin = (fs_kinship){0};
  job->pairs.arrays = (fs_arrays){.results = spread->by_row[0].data,
                                  .single_results = spread->single_results,
                                  .hessians = spread->form.hessian ? spread->by_row[1].data : NULL};
  job->charge = fs_strength_column(engine, &spread->given_strengths, 0);
  for (int k = 0; k < 3; k++) {
    job->pairs.arrays.tree.target[k] = spread->given[FS_SOURCES].position[k];
    job->dipole[k] = fs_strength_column(engine, &spread->given_strengths, 1 + k);
  }
  return FARSUM_OK;
}
