/* Links the groups in which meshes spare work. A frozen plan checks none, so it weighs them as the sums that
 * did, and not by its own costs. */
#include "control/dominant/dominant.h"
#include "soft/feature.h"
#include "soft/mesh/sizes.h"
#include "soft/steps.h"

/* What a task spends on a group under Plummer's law, by the tolerances in the relative size of the
 * difference.
 */
static double terms_of_tail(double tolerances) { return tolerances < 0.3 ? 0 : 12 + 0.3 * tolerances; }

static fs_mesh_level level_at(const fs_engine *engine, int number) {
  const fs_knots *knots = &engine->meshes->knots;
  const fs_soft *soft = &engine->meshes->job.soft;
  fs_mesh_level level = {.first_group = engine->shape->level_start[number],
                         .side = ldexp(engine->frame.side, -number),
                         .longest = engine->meshes->job.has_all_lengths ? soft->arrays.softening.longest : 0};
  const int below = engine->shape->levels - 1 - number;
  const bool stopped =
      ldexp(level.side, -below) < 2 * fs_stopping_side(&soft->arrays.softening, FARSUM_MAX_TOLERANCE);
  level.touching = stopped && below == 0;
  const double terms =
      terms_of_tail(fs_square(soft->arrays.softening.longest / level.side) / soft->tolerance);
  /* Their moments serve no more than two lengths. One that runs out of cells to open sums pairs, of which the
   * leaves of a stopped tree have any number. */
  const bool has_moments = engine->meshes->job.has_all_lengths && knots->count <= 2;
  const bool runs_out = stopped && terms > 8 * (fs_power(8, below) - 1);
  const bool sums_pairs = !soft->endless || level.touching || (terms > 0 && (runs_out || !has_moments));
  level.most_pairs = sums_pairs ? INFINITY : (float)terms;
  return level;
}

/* Makes the job's levels those from `coarsest` on. */
static void size_levels(fs_engine *engine, int coarsest) {
  fs_mesh *mesh = &engine->meshes->job;
  mesh->coarsest = coarsest, mesh->levels = FS_MIN(engine->shape->levels - coarsest, FS_MESH_LEVELS);
  for (int i = 0; i < mesh->levels; i++) mesh->level[i] = level_at(engine, coarsest + i);
  fs_choose_layers(engine->meshes);
  (void)fs_size_meshes(engine, fs_first_refinement(engine->meshes));
}

/* Whether meshes could pay on a level, wherever the particles are. */
static bool may_pay(const fs_engine *engine, const fs_mesh_level *level) {
  const fs_mesh *mesh = &engine->meshes->job;
  const fs_arrays *arrays = &mesh->soft.arrays;
  const double work = fmin(arrays->tree.sources, FS_NEIGHBOURS * (double)level->most_pairs) *
                      fs_work_of_pair(mesh, level, arrays->softening.longest);
  return (work - 2 * level->particle_cost) * arrays->rows.count > (double)level->law_cost + level->row_cost;
}

/* The coarsest level on which meshes could pay, or the count of levels. */
static int first_promising_level(fs_engine *engine) {
  const fs_mesh *mesh = &engine->meshes->job;
  for (int number = 1; number < engine->shape->levels; number++) {
    if (number >= mesh->coarsest + mesh->levels) size_levels(engine, number);
    if (may_pay(engine, &mesh->level[number - mesh->coarsest])) return number;
  }
  return engine->shape->levels;
}

static size_t lay_out_links(fs_mesh *mesh, void *memory) {
  const size_t groups = (size_t)mesh->soft.arrays.tree.groups;
  fs_layout layout = {memory, 0};
  mesh->sample = fs_take(&layout, FS_SAMPLED_LENGTHS * sizeof *mesh->sample);
  for (int i = 0; i < 2; i++) {
    mesh->of_chunk[i] = fs_take(&layout, fs_census_chunks(&mesh->soft.arrays.tree) * sizeof(fs_census));
    mesh->of_group[i] = fs_take(&layout, groups * sizeof(fs_census));
  }
  mesh->asks = fs_take(&layout, groups * sizeof(bool));
  mesh->linked = fs_take(&layout, groups * sizeof(bool));
  mesh->row = fs_take(&layout, groups * sizeof(int32_t));
  mesh->group = fs_take(&layout, groups * sizeof(int32_t));
  mesh->pairs_each = fs_take(&layout, groups * sizeof(double));
  mesh->account = fs_take(&layout, FS_MESH_LEVELS * sizeof(fs_level_account));
  mesh->overwhelming = fs_take(&layout, groups * sizeof(fs_candidate));
  return layout.used;
}

/* Sets the rows, by the job's caution, and counts the groups that are overwhelmed. */
static farsum_status claim_rows(fs_engine *engine, int32_t *overwhelmed) {
  fs_mesh *mesh = &engine->meshes->job;
  const int32_t groups = mesh->soft.arrays.tree.groups;
  fs_level_account account[FS_MESH_LEVELS] = {{0}};
  FS_TRY(FS_RUN_STEP(engine, fs_clear_account, mesh, mesh->levels));
  FS_TRY(FS_RUN_PASS(engine, fs_weigh_group, groups));
  FS_TRY(fs_unless_cancelled(engine));
  FS_TRY(FS_RUN_STEP(engine, fs_link_group, mesh, groups));
  FS_TRY(FS_RUN_STEP(engine, fs_claim_row, mesh, groups));
  FS_TRY(fs_copy(engine, account, mesh->account, mesh->levels * sizeof *account));
  double gain = 0;
  mesh->rows = 0;
  for (int i = 0; i < mesh->levels; i++) {
    mesh->level[i].first_row = mesh->rows, mesh->level[i].rows = account[i].rows;
    mesh->rows += account[i].rows;
    if (account[i].rows) gain += (double)account[i].gain, mesh->level[i].longest = account[i].longest;
  }
  *overwhelmed = account[mesh->levels - 1].overwhelmed;
  fs_choose_layers(engine->meshes);
  if (gain <= fs_overhead_of_meshes(engine)) mesh->rows = 0;
  return FARSUM_OK;
}

/* If the meshes would be too fine or take too much room, only the groups that spare more are linked. */
static farsum_status link_what_fits(fs_engine *engine, int32_t *overwhelmed) {
  fs_mesh *mesh = &engine->meshes->job;
  FS_TRY(FS_RUN_PASS(engine, fs_count_chunk, 2 * fs_census_chunks(&mesh->soft.arrays.tree)));
  FS_TRY(FS_RUN_PASS(engine, fs_count_group, 2 * (int64_t)mesh->soft.arrays.tree.groups));
  FS_TRY(fs_unless_cancelled(engine));
  mesh->caution = 1.5;          /* with the coarser meshes that check them */
  if (!mesh->has_all_lengths) { /* the groups that one species would serve tell which lengths a level has */
    FS_TRY(claim_rows(engine, overwhelmed));
    (void)fs_size_meshes(engine, fs_first_refinement(engine->meshes));
  }
  for (bool fits = false; !fits; mesh->caution *= 2) {
    FS_TRY(claim_rows(engine, overwhelmed));
    fits = !mesh->rows ||
           (fs_size_meshes(engine, fs_first_refinement(engine->meshes)) && fs_crowding_of_meshes(mesh) <= 1);
  }
  if (!mesh->rows) return FARSUM_OK;
  const int64_t entries = (int64_t)mesh->rows * FS_NEIGHBOURS;
  FS_TRY(fs_reserve(fs_arena_of(engine), &engine->meshes->neighbours, entries * sizeof(int32_t)));
  mesh->neighbour = engine->meshes->neighbours.data;
  return FS_RUN_STEP(engine, fs_find_neighbouring_row, mesh, entries);
}

static farsum_status shorten_p2p_list(fs_engine *engine) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  const int64_t cells = 8 * (int64_t)mesh->soft.arrays.tree.groups;
  const size_t bytes = (cells + 1) * sizeof(int64_t);
  FS_TRY(fs_reserve(&engine->context->host, &meshes->on_host, bytes));
  FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->unlinked,
                    bytes + engine->shape->p2p_entries * sizeof(int32_t)));
  int64_t *offset = meshes->on_host.data;
  mesh->unlinked.offset = meshes->unlinked.data;
  mesh->unlinked.source = (int32_t *)(mesh->unlinked.offset + cells + 1);
  FS_TRY(FS_RUN_STEP(engine, fs_count_unlinked, mesh, cells));
  FS_TRY(fs_copy(engine, offset + 1, mesh->unlinked.offset, cells * sizeof *offset));
  offset[0] = 0;
  for (int64_t cell = 0; cell < cells; cell++) offset[cell + 1] += offset[cell];
  FS_TRY(fs_copy(engine, mesh->unlinked.offset, offset, bytes));
  FS_TRY(FS_RUN_STEP(engine, fs_list_unlinked, mesh, cells));
  meshes->whole_p2p = engine->work->arrays.tree.p2p;
  engine->work->arrays.tree.p2p = mesh->unlinked;
  return FARSUM_OK;
}

static farsum_status try_links(fs_engine *engine, fs_soft soft, int32_t *overwhelmed) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  *mesh = (fs_mesh){.soft = soft, .has_all_lengths = true}, *overwhelmed = 0;
  if (soft.treecode || (soft.linear && meshes->refused)) return FARSUM_OK;
  if (soft.varied && fs_is_cloud(soft.arrays.softening.kernel))
    return FARSUM_OK; /* species need the longer */

  /* The longest length alone tells, with no work, where meshes cannot pay. */
  meshes->knots = (fs_knots){.count = 1, .square = {fs_square(soft.arrays.softening.longest)}};
  const int coarsest = first_promising_level(engine);
  if (coarsest >= engine->shape->levels) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_SOFTENING_SECONDS);
  FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->links, lay_out_links(mesh, NULL)));
  (void)lay_out_links(mesh, meshes->links.data);
  FS_TRY(fs_find_knots(engine));
  size_levels(engine, coarsest);
  return link_what_fits(engine, overwhelmed);
}

farsum_status fs_link_groups(fs_engine *engine, const fs_request *request, fs_soft soft) {
  fs_meshes *meshes = engine->meshes;
  const fs_mesh *mesh = &meshes->job;
  fs_list *p2p = &engine->work->arrays.tree.p2p;
  if (p2p->offset == meshes->unlinked.data) soft.arrays.tree.p2p = *p2p = meshes->whole_p2p;
  if (meshes->tree != engine->context->trees_built || request->order >= 0)
    meshes->refinement = (fs_refinement){0}, meshes->refused = meshes->any_by_pairs = false;
  meshes->tree = engine->context->trees_built;
  meshes->mixed_signs = request->mixed_signs || soft.linear, meshes->tolerance = soft.tolerance;
  int32_t overwhelmed = 0;
  for (bool withdrew = true; withdrew;) {
    FS_TRY(try_links(engine, soft, &overwhelmed));
    FS_TRY(fs_withdraw_nominees(engine, mesh->overwhelming, overwhelmed, &withdrew));
  }
  meshes->refused |= overwhelmed > 0;
  if (!mesh->rows) return FARSUM_OK;
  const fs_mesh_level *last = &mesh->level[mesh->levels - 1];
  return last->rows && last->touching ? shorten_p2p_list(engine) : FARSUM_OK;
}
