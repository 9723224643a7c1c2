/* The way into a sum and out of it: which targets are wanted, the strengths from their homes to the slots,
 * and the results back home. */
#include "mpi/spread.h"
#include "periodic/images.h"

enum { OF_RESULTS, OF_HESSIANS };

/* For each owner, from a target's place among those sent from here to its slot there. */
static farsum_status find_shifts(const fs_engine *engine, const fs_route *targets, fs_buffer *room) {
  fs_spread *spread = engine->spread;
  const int ranks = fs_rank_count(&spread->ranks);
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, ranks * sizeof(int64_t)));
  int64_t *shift = spread->scratch->data;
  FS_TRY(fs_transpose(&spread->ranks, targets->received_start, shift));
  for (int rank = 0; rank < ranks; rank++) shift[rank] -= targets->sent_start[rank];
  return fs_upload(engine, room, shift, ranks * sizeof *shift);
}

static farsum_status send_rows(fs_engine *engine, fs_view active) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const fs_route *targets = &room->route[spread->separate_targets];
  fs_route *route = &room->chosen_rows;
  fs_clear_route(engine, route, false);
  FS_TRY(fs_make_entries(&spread->ranks, route, active.count, false));
  FS_TRY(fs_bring(engine, &active, &engine->work->staged));
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->scratch[0], active.count * sizeof(int32_t)));
  FS_TRY(find_shifts(engine, targets, &room->scratch[1]));
  const fs_row_naming job = {active,
                             targets->destination,
                             targets->place,
                             room->scratch[1].data,
                             route->destination,
                             room->scratch[0].data};
  FS_TRY(FS_RUN_STEP(engine, fs_name_row, &job, active.count));
  FS_TRY(fs_plan_route(&spread->ranks, route));
  spread->rows = route;
  return fs_send_into(&spread->ranks, route, sizeof *job.slot, job.slot, &room->taken);
}

static farsum_status begin(fs_engine *engine, const fs_request *request, const fs_view *active) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const fs_form form = request->form;
  if (!fs_halo_suits(engine, request))
    FS_TRY(fs_build_essential_tree(engine, fs_halo_need_of(spread, request, form)));
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->strengths,
                    (form.vectors + 3 * form.dipoles) * sizeof(double) * spread->count[FS_SOURCES]));
  const bool has_ghosts = engine->images && !spread->separate_targets && !engine->particles_alone,
             chosen = engine->subset || has_ghosts;
  spread->rows = &room->route[spread->separate_targets];
  if (chosen) FS_TRY(send_rows(engine, *active));
  engine->rows = engine->whole.rows = spread->rows->received;
  FS_TRY(fs_count_over(&spread->ranks, &engine->whole.rows));
  const fs_view taken = {
      {chosen ? room->taken.data : NULL},   sizeof(int32_t), engine->rows, 1, .single = true,
      .on_device = fs_is_on_device(engine), .indices = true};
  return fs_begin_columns(engine, form, chosen || engine->rows < engine->targets ? &taken : NULL);
}

static farsum_status put_strength(fs_engine *engine, int32_t place, int32_t members, double charge,
                                  const double dipole[3]) {
  fs_strength_putting job = {engine->work->arrays.tree.source_index + place,
                             .strength = {charge, dipole[0], dipole[1], dipole[2]}};
  for (int k = 0; k < 4; k++) job.column[k] = fs_strength_column(engine, k);
  return FS_RUN_STEP(engine, fs_put_slot_strength, &job, members);
}

/* Follows the owned slots of a column. The stand-ins have zeros. */
static farsum_status complete_column(const fs_engine *engine, double *slots) {
  const fs_spread *spread = engine->spread;
  const int32_t stand_ins = spread->count[FS_SOURCES] - spread->particles;
  const fs_copying zeros = {.to = fs_view_of_doubles(engine, slots + spread->particles, 1, stand_ins)};
  FS_TRY(FS_RUN_STEP(engine, fs_copy_value, &zeros, stand_ins));
  return fs_send_to_halo(engine, sizeof *slots, slots);
}

/* As `load`, after the strengths of the owned slots were set. */
static farsum_status share_strengths(fs_engine *engine) {
  const int32_t slots = engine->spread->count[FS_SOURCES];
  const fs_view charges = fs_view_of_doubles(engine, fs_strength_column(engine, 0), 1, slots),
                dipoles = fs_view_of_doubles(engine, fs_strength_column(engine, 1), 3, slots);
  for (int k = 0; k < 4 && fs_strength_column(engine, k); k++)
    FS_TRY(complete_column(engine, fs_strength_column(engine, k)));
  FS_TRY(fs_load_strengths(engine, &charges, 1, &dipoles, 1));
  FS_TRY(fs_send_stand_in_charges(engine));
  return fs_meet_far_partners(engine);
}

/* Into columns that follow each other, each with room for all the slots or separate targets. */
static farsum_status send_columns(const fs_engine *engine, int kind, const fs_view *given, int components,
                                  double factor, double *columns) {
  fs_value_packing values = {*given, .factor = factor};
  FS_TRY(fs_bring(engine, &values.values, &engine->work->staged));
  for (; values.component < components; values.component++, columns += engine->spread->count[kind])
    FS_TRY(fs_send_values(engine, kind, values, columns));
  return FARSUM_OK;
}

static farsum_status send_higher(const fs_engine *engine) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const fs_route *route = &room->route[FS_SOURCES];
  const fs_higher_source *padded = NULL;
  FS_TRY(fs_pad_higher(engine, route->entries, room->scratch, &padded));
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->higher, spread->particles * sizeof *padded));
  engine->higher->slots = (fs_higher_slots){room->higher.data, spread->particles,
                                            spread->directory.pairs ? spread->directory.links : 0};
  FS_TRY(fs_send(&spread->ranks, route, sizeof *padded, padded, room->higher.data));
  return fs_send_to_halo(engine, sizeof *padded, room->higher.data);
}

static farsum_status load(fs_engine *engine, const fs_view *charges, double charge_scale,
                          const fs_view *dipoles, double dipole_scale) {
  FS_TRY(send_columns(engine, FS_SOURCES, charges, 1, charge_scale, fs_strength_column(engine, 0)));
  if (engine->work->form.dipoles)
    FS_TRY(send_columns(engine, FS_SOURCES, dipoles, 3, dipole_scale, fs_strength_column(engine, 1)));
  if (engine->higher) FS_TRY(send_higher(engine));
  return share_strengths(engine);
}

static farsum_status load_low_parts(fs_engine *engine, const fs_view given[2], double scale, fs_buffer *room,
                                    fs_low_parts *low) {
  const fs_spread *spread = engine->spread;
  fs_view local[FS_CLOUDS] = {0};
  for (int kind = 0; kind <= spread->separate_targets; kind++) {
    fs_buffer *scratch = &fs_room_of(engine)->scratch[kind];
    const int64_t count = spread->count[kind];
    FS_TRY(fs_reserve(fs_arena_of(engine), scratch, 3 * count * sizeof(double)));
    local[kind] = fs_view_of_doubles(engine, scratch->data, 3, count);
    FS_TRY(FS_RUN_STEP(engine, fs_copy_value, &(fs_copying){.to = local[kind]}, count));
    FS_TRY(send_columns(engine, kind, &given[kind], 3, scale, scratch->data));
    for (int k = 0; kind == FS_SOURCES && k < 3; k++)
      FS_TRY(fs_send_to_halo(engine, sizeof(double), local[kind].component[k]));
  }
  return fs_load_low_parts(engine, local, 1, room, low);
}

static int result_kinds(const fs_engine *engine) { return 1 + engine->work->form.hessian; }

static size_t result_bytes(const fs_spread *spread, int kind) {
  if (kind == OF_HESSIANS) return sizeof(fs_hessian);
  return spread->single_results ? sizeof(fs_result_float) : sizeof(fs_result_double);
}

/* Brings the latest results home, unless they are there. Those that all back ends hold as floats travel as
 * floats. */
static farsum_status collect(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  if (spread->fetched) return FARSUM_OK;
  bool wide = engine->rows && !engine->work->arrays.single_results;
  FS_TRY(fs_any_over(&spread->ranks, &wide, 1));
  spread->single_results = !wide;
  for (int kind = 0; kind < result_kinds(engine); kind++) {
    fs_buffer *home = &fs_room_of(engine)->results[kind];
    const size_t bytes = result_bytes(spread, kind);
    fs_exchange exchange;
    FS_TRY(fs_reserve(fs_arena_of(engine), home, spread->rows->sent * bytes));
    FS_TRY(fs_open_exchange(&spread->ranks, spread->rows, FS_BACK, bytes, home->data, &exchange));
    FS_TRY(FS_RUN_STEP(engine, fs_pack_result, (&(fs_result_packing){engine->work->arrays, exchange.outbox}),
                       engine->rows));
    FS_TRY(fs_complete_exchange(&spread->ranks, &exchange));
  }
  spread->fetched = true;
  return FARSUM_OK;
}

/* A GPU that fails must do so before any rank has written an output, or the CPU could not take over. So what
 * goes to the host's arrays is first copied there: each kind of result, and then the rows' places. */
static farsum_status copy_to_host(const fs_engine *engine) {
  const fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  fs_arena *pinned = engine->work->host_arena[FS_PINNED];
  const size_t place_bytes = spread->rows->entries * sizeof(int32_t);
  for (int kind = 0; kind < result_kinds(engine); kind++) {
    const size_t bytes = spread->rows->sent * result_bytes(spread, kind);
    FS_TRY(fs_reserve(pinned, &room->on_host[kind], bytes));
    FS_TRY(fs_copy(engine, room->on_host[kind].data, room->results[kind].data, bytes));
  }
  FS_TRY(fs_reserve(pinned, &room->places_on_host, place_bytes));
  return fs_copy(engine, room->places_on_host.data, spread->rows->place, place_bytes);
}

static farsum_status prepare_stores(fs_engine *engine, bool any_on_host) {
  return fs_agree(engine->context->ranks,
                  any_on_host && fs_is_on_device(engine) ? copy_to_host(engine) : FARSUM_OK);
}

/* The caller's rows are the first, and each of them has gone somewhere. */
static farsum_status store(const fs_engine *engine, fs_storing whole) {
  const fs_spread *spread = engine->spread;
  const fs_spread_room *room = fs_room_of(engine);
  for (int on_device = 0; on_device < 2; on_device++) {
    const bool copied = !on_device && fs_is_on_device(engine);
    const fs_buffer *results = copied ? room->on_host : room->results;
    fs_storing job = whole;
    job.arrays = (fs_arrays){.results = results[OF_RESULTS].data,
                             .single_results = spread->single_results,
                             .hessians = results[OF_HESSIANS].data,
                             .rows.place = copied ? room->places_on_host.data : spread->rows->place};
    for (int k = 0; k < FS_OUTPUTS; k++) {
      if (job.output[k].on_device != on_device) job.output[k] = (fs_view){0};
      if (job.output[k].component[0]) job.arrays.rows.count = (int32_t)job.output[k].count;
    }
    if (on_device)
      FS_TRY(FS_RUN_STEP(engine, fs_store_row, &job, job.arrays.rows.count));
    else
      engine->context->on_host->run_step(fs_store_row_number, &job, job.arrays.rows.count, NULL,
                                         engine->context->threads);
  }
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

farsum_status fs_describe_home(fs_engine *engine, fs_stress_job *job) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const fs_route *route = spread->rows;
  const fs_frame *frame = &engine->frame;
  const int32_t rows = route->entries;
  FS_TRY(collect(engine));
  for (int kind = 0; kind < result_kinds(engine); kind++) {
    const size_t bytes = result_bytes(spread, kind);
    FS_TRY(fs_reserve(fs_arena_of(engine), &room->by_row[kind], rows * bytes));
    const fs_moves moves = {room->results[kind].data, route->place, NULL,
                            fs_records_at(room->by_row[kind].data, bytes)};
    FS_TRY(fs_move_records(&spread->ranks, route, moves, rows));
  }
  FS_TRY(fs_reserve(fs_arena_of(engine), room->scratch, rows * sizeof(fs_position)));
  const fs_copying framing = {fs_view_of_columns(engine, engine->images->slots.position, 3, 0, rows),
                              fs_view_of_doubles(engine, room->scratch->data, 3, rows),
                              {frame->shift[0], frame->shift[1], frame->shift[2]},
                              frame->scale};
  job->pairs.kin = (fs_kinship){0};
  job->pairs.arrays =
      (fs_arrays){.results = room->by_row[OF_RESULTS].data,
                  .single_results = spread->single_results,
                  .hessians = engine->work->form.hessian ? room->by_row[OF_HESSIANS].data : NULL};
  for (int k = 0; k < 3; k++) job->pairs.arrays.tree.target[k] = (double *)framing.to.component[k];
  return FS_RUN_STEP(engine, fs_copy_value, &framing, rows);
}
