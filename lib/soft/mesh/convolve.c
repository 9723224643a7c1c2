/* Sums the linked pairs, on finer meshes until those agree. */
#include "soft/mesh/sizes.h"
#include "soft/steps.h"

/* What a pair of the last resort costs, which does without vectors. */
#define COST_OF_LAST_RESORT 8.0

/* Part 0 is the shifts, and any other the matrices for so many nodes. */
static farsum_status need_table(fs_engine *engine, int part) {
  fs_meshes *meshes = engine->meshes;
  if (meshes->tabulated >> part & 1) return FARSUM_OK;
  const int64_t start = part ? fs_series_matrix_place(part) : 0;
  const size_t bytes = (fs_series_matrix_place(part + 1) - start) * sizeof(double);
  FS_TRY(fs_reserve(&engine->context->host, &meshes->on_host, bytes));
  if (part)
    fs_make_matrices(part, meshes->tabulated_law, meshes->on_host.data);
  else
    fs_make_shifts(meshes->on_host.data);
  FS_TRY(fs_copy(engine, meshes->job.tables + start, meshes->on_host.data, bytes));
  meshes->tabulated |= (uint64_t)1 << part;
  return FARSUM_OK;
}

static farsum_status need_tables(fs_engine *engine) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  const int law = mesh->soft.arrays.softening.kernel;
  const size_t bytes = fs_series_matrix_place(fs_most_nodes(mesh) + 1) * sizeof(double);
  if (law != meshes->tabulated_law || bytes > meshes->tables.capacity) meshes->tabulated = 0;
  FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->tables, bytes));
  mesh->tables = meshes->tables.data, meshes->tabulated_law = law;
  for (int i = 0; i < mesh->levels; i++)
    FS_TRY(need_table(engine, mesh->level[i].rows ? mesh->level[i].nodes : 0));
  return need_table(engine, 0);
}

/* Makes the moments for a refinement. They serve coarser ones too, if those have the same species. */
static farsum_status spread(fs_engine *engine, int refinement) {
  fs_mesh *mesh = &engine->meshes->job;
  (void)fs_size_meshes(engine, refinement);
  FS_TRY(need_tables(engine));
  FS_TRY(fs_reserve(fs_arena_of(engine), &engine->meshes->series, fs_lay_out_series(mesh, NULL)));
  (void)fs_lay_out_series(mesh, engine->meshes->series.data);
  FS_TRY(FS_RUN_PASS(engine, fs_spread_portion, 8 * (int64_t)mesh->rows + fs_later_portions(mesh)));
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

static farsum_status convolve(fs_engine *engine, int refinement, fs_mesh_use use) {
  fs_mesh *mesh = &engine->meshes->job;
  (void)fs_size_meshes(engine, refinement);
  FS_TRY(need_tables(engine));
  engine->meshes->pairs += fs_cost_of_meshes(engine);
  mesh->use = use, mesh->pieces = 0;
  FS_TRY(FS_RUN_PASS(engine, fs_clear_locals, mesh->rows));
  for (int i = 0; i < mesh->levels; i++)
    for (int species = mesh->level[i].first_species; mesh->level[i].rows && species < mesh->species;
         species++)
      FS_TRY(post_piece(engine, i, species));
  FS_TRY(run_pieces(engine));
  for (mesh->shifted = 1; mesh->shifted < mesh->levels; mesh->shifted++)
    FS_TRY(FS_RUN_PASS(engine, fs_shift_down, fs_shifted_lines(mesh, false)));
  if (mesh->species > 1) FS_TRY(FS_RUN_PASS(engine, fs_telescope_locals, mesh->rows));
  FS_TRY(FS_RUN_PASS(engine, fs_gather_locals,
                     fs_ceil_div(mesh->soft.arrays.tree.targets, FS_TARGETS_GATHERED)));
  return fs_unless_cancelled(engine);
}

static size_t lay_out_results(fs_mesh *mesh, void *memory) {
  const size_t targets = (size_t)mesh->soft.arrays.tree.targets;
  fs_layout layout = {memory, 0};
  mesh->kept = fs_take(&layout, targets * sizeof *mesh->kept);
  mesh->change = fs_take(&layout, targets * sizeof *mesh->change);
  mesh->kept_hessians = fs_take(&layout, mesh->soft.arrays.hessians ? targets * sizeof(fs_hessian) : 0);
  return layout.used;
}

farsum_status fs_add_meshes(fs_engine *engine, fs_soft soft) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  if (!mesh->rows) return FARSUM_OK;
  mesh->soft = soft;
  if (soft.linear) {
    FS_TRY(spread(engine, fs_first_refinement(meshes)));
    return convolve(engine, fs_first_refinement(meshes), FS_TO_ADD_UNCHECKED);
  }
  FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->results, lay_out_results(mesh, NULL)));
  (void)lay_out_results(mesh, meshes->results.data);
  if (meshes->kept) return FS_RUN_STEP(engine, fs_repeat_mesh_result, mesh, soft.arrays.tree.targets);
  FS_TRY(spread(engine, mesh->has_all_lengths ? 1 : 0));
  FS_TRY(convolve(engine, 0, FS_TO_COMPARE));
  if (!mesh->has_all_lengths) FS_TRY(spread(engine, 1));
  return convolve(engine, 1, FS_TO_ADD);
}

/* Whether a refinement fits, and with those before costs less than the last resort. */
static bool is_affordable(fs_engine *engine, int refinement) {
  const fs_meshes *meshes = engine->meshes;
  return fs_size_meshes(engine, refinement) && fs_crowding_of_meshes(&meshes->job) <= 4 &&
         meshes->pairs + fs_cost_of_meshes(engine) < COST_OF_LAST_RESORT * meshes->linked_pairs;
}

farsum_status fs_refine_meshes(fs_engine *engine) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  if (!mesh->rows || mesh->soft.linear) return FARSUM_OK;
  const int32_t targets = mesh->soft.arrays.tree.targets;
  double before = INFINITY; /* a change that grows is rounding */
  for (meshes->kept = FS_MAX(meshes->kept, 1);; meshes->kept++) {
    const int refinement = meshes->kept;
    fs_tally changes;
    FS_TRY(FS_RUN_TALLY(engine, fs_sum_changes, mesh, targets, &changes));
    meshes->refinement = FS_MAX(meshes->refinement, refinement);
    /* Any target may be one that people watch. */
    const double at_one = changes.most[0] / fs_square(FS_WATCHED_LIMIT / FS_PART_SHARE);
    const double worst = fmax(fmax(changes.sum[FS_POTENTIAL], at_one * changes.sum[FS_CHANGED_ROWS]),
                              fmax(changes.sum[FS_GRADIENT], changes.sum[FS_HESSIAN]));
    if (worst <= changes.sum[FS_CHANGED_ROWS]) return FARSUM_OK;
    if (worst > before || !is_affordable(engine, refinement + 1)) break;
    before = worst;
    FS_TRY(spread(engine, refinement + 1));
    FS_TRY(convolve(engine, refinement + 1, FS_TO_REPLACE));
  }
  meshes->needs_pairs = true, meshes->pairs += meshes->linked_pairs;
  FS_TRY(FS_RUN_PASS(engine, fs_replace_mesh_result, targets));
  return fs_unless_cancelled(engine);
}
