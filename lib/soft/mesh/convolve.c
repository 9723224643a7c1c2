/* Sums the linked pairs on the meshes of one refinement. */
#include "soft/mesh/sizes.h"
#include "soft/steps.h"

#include <string.h>

/* Part 0 is the shifts, and any other the matrices for so many nodes. */
static farsum_status make_table(fs_engine *engine, int part) {
  fs_meshes *meshes = engine->meshes;
  const int64_t start = part ? fs_series_matrix_place(part) : 0,
                end = part ? fs_series_matrix_place(part + 1) : fs_shift_place(0, meshes->terms_of_shifts, 0);
  const size_t bytes = (end - start) * sizeof(double);
  FS_TRY(fs_reserve(&engine->context->host, &meshes->on_host, bytes));
  if (part)
    fs_make_matrices(part, meshes->tabulated_law, meshes->on_host.data);
  else
    fs_make_shifts(meshes->terms_of_shifts, meshes->stray_of_shifts, meshes->on_host.data);
  FS_TRY(fs_copy(engine, meshes->job.tables + start, meshes->on_host.data, bytes));
  meshes->has_table[part] = true;
  return FARSUM_OK;
}

static farsum_status need_tables(fs_engine *engine) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  const int law = mesh->soft.arrays.softening.kernel, most = fs_most_nodes(mesh);
  const size_t bytes = fs_series_matrix_place(most + 1) * sizeof(double);
  if (law != meshes->tabulated_law || bytes > meshes->tables.capacity)
    memset(meshes->has_table, 0, sizeof meshes->has_table);
  if (most > meshes->terms_of_shifts || mesh->soft.stray != meshes->stray_of_shifts)
    meshes->has_table[0] = false, meshes->terms_of_shifts = most, meshes->stray_of_shifts = mesh->soft.stray;
  FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->tables, bytes));
  mesh->tables = meshes->tables.data, meshes->tabulated_law = law;
  for (int i = 0; i < mesh->levels; i++)
    if (mesh->level[i].rows && !meshes->has_table[mesh->level[i].nodes])
      FS_TRY(make_table(engine, mesh->level[i].nodes));
  return meshes->has_table[0] ? FARSUM_OK : make_table(engine, 0);
}

/* Makes the moments of the job as it is sized. They serve coarser meshes too. */
static farsum_status spread(fs_engine *engine) {
  fs_mesh *mesh = &engine->meshes->job;
  FS_TRY(need_tables(engine));
  FS_TRY(fs_reserve(fs_arena_of(engine), &engine->meshes->series, fs_lay_out_series(mesh, NULL)));
  (void)fs_lay_out_series(mesh, engine->meshes->series.data);
  FS_TRY(FS_RUN_PASS(engine, fs_spread_portion, fs_portions_tiles(mesh)));
  FS_TRY(FS_RUN_PASS(engine, fs_merge_portions, fs_later_portions(mesh)));
  for (mesh->shifted = mesh->levels - 1; mesh->shifted > 0; mesh->shifted--)
    FS_TRY(FS_RUN_PASS(engine, fs_shift_up, fs_shifted_lines(mesh, true)));
  return FARSUM_OK;
}

static int64_t items_of(const fs_mesh *mesh, fs_piece_pass pass) {
  int64_t items = 0;
  for (int i = 0; i < mesh->pieces; i++) items += fs_items_of_piece(mesh, &mesh->piece[i], pass);
  return items;
}

/* Later slices find the law's values where the first left them. */
static farsum_status run_pieces(fs_engine *engine) {
  fs_mesh *mesh = &engine->meshes->job;
  if (!mesh->pieces) return FARSUM_OK;
  FS_TRY(fs_reserve(fs_arena_of(engine), &engine->meshes->waves, fs_lay_out_pieces(mesh, NULL)));
  (void)fs_lay_out_pieces(mesh, engine->meshes->waves.data);
  if (mesh->piece[0].first_slice == 0)
    FS_TRY(FS_RUN_PASS(engine, fs_tabulate_law, items_of(mesh, FS_TABULATING)));
  FS_TRY(FS_RUN_PASS(engine, fs_to_planes, items_of(mesh, FS_TO_PLANES)));
  FS_TRY(FS_RUN_PASS(engine, fs_to_waves, items_of(mesh, FS_TO_WAVES)));
  FS_TRY(FS_RUN_PASS(engine, fs_multiply_waves, items_of(mesh, FS_MULTIPLYING)));
  FS_TRY(FS_RUN_PASS(engine, fs_from_waves, items_of(mesh, FS_FROM_WAVES)));
  FS_TRY(FS_RUN_PASS(engine, fs_from_planes, items_of(mesh, FS_FROM_PLANES)));
  mesh->pieces = 0;
  return fs_unless_cancelled(engine);
}

/* Adds a piece to those that wait, if there is room. */
static bool admits(fs_engine *engine, fs_piece piece) {
  fs_mesh *mesh = &engine->meshes->job;
  if (mesh->pieces == FS_MOST_PIECES) return false;
  mesh->piece[mesh->pieces++] = piece;
  const bool fits = fs_lay_out_pieces(mesh, NULL) <= fs_room_for_pieces(engine);
  mesh->pieces -= !fits;
  return fits;
}

/* Small pieces run together, and a large one a few slices at a time. */
static farsum_status post_piece(fs_engine *engine, int level, int species) {
  fs_mesh *mesh = &engine->meshes->job;
  const int all = mesh->level[level].nodes;
  fs_piece piece = {.level = level, .species = species, .slices = all};
  if (admits(engine, piece)) return FARSUM_OK;
  FS_TRY(run_pieces(engine));
  while (piece.slices > 1 && !admits(engine, piece)) piece.slices--;
  if (piece.slices == all && mesh->pieces) return FARSUM_OK;
  for (; piece.first_slice < all; piece.first_slice += piece.slices) {
    piece.slices = FS_MIN(piece.slices, all - piece.first_slice);
    mesh->piece[0] = piece, mesh->pieces = 1;
    FS_TRY(run_pieces(engine));
  }
  return FARSUM_OK;
}

/* From the moments to the targets. */
static farsum_status take_turn(fs_engine *engine) {
  fs_mesh *mesh = &engine->meshes->job;
  FS_TRY(need_tables(engine));
  mesh->pieces = 0;
  FS_TRY(FS_RUN_PASS(engine, fs_clear_locals, mesh->rows));
  for (int i = 0; i < mesh->levels; i++)
    for (int species = 0; mesh->level[i].rows && !mesh->level[i].idle && species < mesh->level[i].species;
         species++)
      FS_TRY(post_piece(engine, i, species));
  FS_TRY(run_pieces(engine));
  if (mesh->species > 1) FS_TRY(FS_RUN_PASS(engine, fs_telescope_locals, mesh->rows));
  for (mesh->shifted = 1; mesh->shifted < mesh->levels; mesh->shifted++)
    FS_TRY(FS_RUN_PASS(engine, fs_shift_down, fs_shifted_lines(mesh, false)));
  FS_TRY(FS_RUN_PASS(engine, fs_gather_locals,
                     fs_ceil_div(mesh->soft.arrays.tree.targets, FS_TARGETS_GATHERED)));
  return fs_unless_cancelled(engine);
}

farsum_status fs_reserve_fields(fs_engine *engine, fs_buffer *room, fs_fields *fields) {
  const fs_arrays *arrays = &engine->work->arrays;
  const size_t each = sizeof *fields->results + (arrays->hessians ? sizeof *fields->hessians : 0);
  FS_TRY(fs_reserve(fs_arena_of(engine), room, arrays->tree.targets * each));
  fields->results = room->data;
  fields->hessians = arrays->hessians ? (fs_hessian *)(fields->results + arrays->tree.targets) : NULL;
  return FARSUM_OK;
}

static farsum_status add_layer(fs_engine *engine, const fs_layer *layer, bool is_last, bool has_moments) {
  fs_mesh *mesh = &engine->meshes->job;
  mesh->sign = layer->sign;
  for (int64_t done = 0;; done += mesh->species) {
    fs_size_turn(engine->meshes, layer, done);
    const bool goes_on = mesh->species < mesh->squares;
    mesh->last_turn = is_last && !goes_on;
    if (mesh->first_turn && !mesh->last_turn)
      FS_TRY(fs_reserve_fields(engine, &engine->meshes->so_far, &mesh->so_far));
    if (!has_moments) FS_TRY(spread(engine));
    FS_TRY(take_turn(engine));
    mesh->first_turn = false;
    if (!goes_on) return FARSUM_OK;
  }
}

farsum_status fs_convolve(fs_engine *engine, int stratum, int refinement, fs_mesh_use use, bool has_moments) {
  fs_mesh *mesh = &engine->meshes->job;
  fs_layer layer[FS_MOST_LAYERS];
  const int layers = fs_list_layers(engine->meshes, fs_stratum_alone(stratum, refinement), layer);
  (void)fs_size_meshes(engine, fs_stratum_alone(stratum, refinement));
  engine->meshes->pairs += fs_cost_of_meshes(engine);
  mesh->stratum = stratum, mesh->use = use, mesh->first_turn = true;
  for (int i = 0; i < layers; i++) FS_TRY(add_layer(engine, &layer[i], i + 1 == layers, has_moments));
  return FARSUM_OK;
}

farsum_status fs_share_moments(fs_engine *engine, int refinement, bool *has_moments) {
  const fs_mesh *mesh = &engine->meshes->job;
  (void)fs_size_meshes(engine, fs_stratum_alone(FS_FINE_STRATUM, refinement));
  *has_moments = mesh->has_all_lengths && mesh->species == mesh->squares;
  return *has_moments ? spread(engine) : FARSUM_OK;
}
