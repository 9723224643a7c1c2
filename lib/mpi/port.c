/* The start of a sum: which targets are wanted, and the charges and dipoles from their homes to the slots. */
#include "sum/port.h"
#include "mpi/spread.h"

/* A row goes to its target's owner, and names the target by its place among all that went there from here. */
static farsum_status send_rows(fs_engine *engine, const fs_view *active) {
  fs_spread *spread = engine->spread;
  fs_ranks *ranks = &spread->ranks;
  const fs_route *targets = &spread->route[spread->separate_targets];
  const int64_t rows = active->count;
  fs_route *route = &spread->chosen_rows;
  FS_TRY(fs_route_each(ranks, route, rows));
  FS_TRY(fs_reserve(ranks->host, spread->scratch, rows * (sizeof(double) + sizeof(int32_t))));
  const double *index = spread->scratch->data;
  int32_t *named = (int32_t *)(index + rows);
  if (active->component[0])
    FS_TRY(fs_copy_in(engine, (fs_copying){*active, fs_view_of_doubles(index, 1, rows, false), .factor = 1,
                                           .indices = true}));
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

farsum_status fs_spread_begin(fs_engine *engine, const fs_request *request, const fs_view *active) {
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
  const fs_view taken = {{(char *)spread->taken}, sizeof(int32_t), engine->rows, 1, .single = true};
  return fs_begin_columns(engine, request->form, &taken);
}

static fs_view charges_in(const fs_engine *engine, const fs_strength_columns *columns) {
  return fs_view_of_doubles(fs_strength_column(columns, engine->work->vector), 1, columns->count, false);
}

static fs_view dipoles_in(const fs_engine *engine, const fs_strength_columns *columns) {
  return fs_view_of_doubles(fs_dipole_column(engine->spread, columns, 0), 3, columns->count, false);
}

farsum_status fs_read_strengths(fs_engine *engine, const fs_view *charges, double charge_scale,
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

/* The selected vector's charges, and then the dipoles' components. */
static double *column_of(const fs_engine *engine, const fs_strength_columns *columns, int column) {
  return column ? fs_dipole_column(engine->spread, columns, column - 1)
                : fs_strength_column(columns, engine->work->vector);
}

farsum_status fs_put_owned_strength(fs_engine *engine, int32_t place, int32_t members, double charge,
                                    const double dipole[3]) {
  fs_spread *spread = engine->spread;
  const fs_arrays arrays = engine->work->arrays;
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, members * sizeof(int32_t)));
  int32_t *slot = spread->scratch->data;
  FS_TRY(fs_copy(engine, slot, arrays.tree.source_index + place, members * sizeof *slot));
  for (int column = 0; column < column_count(spread); column++) {
    double *strength = column_of(engine, &spread->strengths, column);
    for (int32_t i = 1; i < members; i++) strength[slot[i]] = 0;
    strength[slot[0]] = column ? dipole[column - 1] : charge;
  }
  return FARSUM_OK;
}

farsum_status fs_share_strengths(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  for (int column = 0; column < column_count(spread); column++) {
    double *slots = column_of(engine, &spread->strengths, column);
    memset(slots + spread->particles, 0, (spread->strengths.count - spread->particles) * sizeof *slots);
    FS_TRY(fs_send_to_halo(spread, slots));
  }
  FS_TRY(fs_send_census(engine));
  FS_TRY(fs_send_stand_in_charges(engine));
  FS_TRY(fs_meet_far_partners(engine));
  return fs_load_slots(engine);
}

farsum_status fs_spread_load(fs_engine *engine, const fs_view *charges, double charge_scale,
                             const fs_view *dipoles, double dipole_scale) {
  fs_spread *spread = engine->spread;
  FS_TRY(fs_read_strengths(engine, charges, charge_scale, dipoles, dipole_scale));
  for (int column = 0; column < column_count(spread); column++)
    FS_TRY(fs_send_to_owners(spread, column_of(engine, &spread->given_strengths, column),
                             column_of(engine, &spread->strengths, column)));
  return fs_share_strengths(engine);
}
