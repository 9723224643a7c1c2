/* Chooses the links, level by level, by the work that they spare. */
#include "control/model.h"
#include "soft/mesh/meshes.h"
#include "soft/mesh/sizes.h"
#include "soft/steps.h"

/* A GPU sums about this many pairs while it starts the kernels of a level's meshes. */
#define PAIRS_IN_LAUNCHES 5e7

/* What a task spends on a cell under Plummer's law, for each tolerance in the relative size of the
 * difference. */
#define TERMS_OF_A_TAIL 0.01

/* What meshes cost together with the coarser ones that check them. */
#define WITH_COMPARISON 1.5

enum { LINKS_OF_A_ROW = 8 }; /* among which a link reckons to share its groups' transforms */

/* Sets `species` to 0 if there are too many. Each tally finds the outer two of the lengths that are left. */
static farsum_status find_species(fs_engine *engine) {
  fs_mesh *mesh = &engine->meshes->job;
  const fs_arrays *arrays = &mesh->soft.arrays;
  double low[FS_MESH_SPECIES] = {fs_square(arrays->softening.shortest)},
         high[FS_MESH_SPECIES] = {fs_square(arrays->softening.longest)};
  int pairs = 1;
  for (; low[pairs - 1] < high[pairs - 1]; pairs++) {
    fs_tally between;
    mesh->square[0] = low[pairs - 1], mesh->square[1] = high[pairs - 1];
    FS_TRY(FS_RUN_TALLY(engine, fs_bound_squares, mesh, FS_MAX(arrays->tree.sources, arrays->tree.targets),
                        &between));
    if (between.least[0] > between.most[0]) break;
    mesh->species = 0;
    if (2 * pairs == FS_MESH_SPECIES) return FARSUM_OK;
    low[pairs] = between.least[0], high[pairs] = between.most[0];
  }
  mesh->species = 2 * pairs - (low[pairs - 1] == high[pairs - 1]);
  for (int i = 0; i < FS_MESH_SPECIES; i++)
    mesh->square[i] = i < pairs ? low[i] : (i < mesh->species ? high[mesh->species - 1 - i] : INFINITY);
  return FARSUM_OK;
}

static fs_mesh_level level_at(const fs_engine *engine, int number) {
  const fs_mesh *mesh = &engine->meshes->job;
  const int32_t *start = engine->shape->level_start;
  fs_mesh_level level = {.number = number,
                         .first_group = start[number],
                         .groups = start[number + 1] - start[number],
                         .side = ldexp(engine->frame.side, -number)};
  const int below = engine->shape->levels - 1 - number;
  const bool stopped = ldexp(level.side, -below) < 2 * fs_least_side(mesh->soft.arrays.softening.shortest);
  level.touching = stopped && below == 0;
  /* A task that runs out of cells to open sums pairs, of which the leaves of a stopped tree have any number.
   */
  const double cells_to_open = stopped ? fs_power(8, below) - 1 : INFINITY;
  /* Tasks must have charges to go by, and their moments serve no more than two lengths. */
  const bool takes_clusters =
      mesh->soft.endless && !mesh->soft.linear && mesh->species == 1 + mesh->soft.varied;
  for (int species = 0; species < mesh->species; species++) {
    const double sides = sqrt(mesh->square[species]) / level.side,
                 reach = sides ? mesh->soft.reach * sides : 0;
    level.span[species] = reach > 1 || level.touching ? (int)fmin(1 + ceil(reach), 4) : 0;
    const double terms = TERMS_OF_A_TAIL * sides * sides / mesh->soft.tolerance;
    level.most_terms[species] = takes_clusters && terms < cells_to_open ? terms : INFINITY;
  }
  return level;
}

/* Makes a level the job's, with the first grid whose results count. */
static fs_mesh_costs enter_level(fs_engine *engine, const fs_request *request, int number) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  mesh->level = level_at(engine, number);
  const int nodes = fs_first_nodes(mesh, &mesh->level, request->mixed_signs || mesh->soft.linear);
  meshes->first_nodes[meshes->levels] = nodes;
  mesh->grid = fs_grid_of(nodes, fs_first_refinement(meshes));
  fs_mesh_costs costs = fs_mesh_costs_of(mesh);
  costs.level += fs_is_on_device(engine) ? PAIRS_IN_LAUNCHES : 0;
  return costs;
}

/* Whether meshes could pay on the job's level, wherever the particles are. */
static bool may_pay(const fs_mesh *mesh, fs_mesh_costs costs) {
  const fs_mesh_level *level = &mesh->level;
  const fs_arrays *arrays = &mesh->soft.arrays;
  const double of_far_cells = 8 * FS_NEIGHBOURS * level->most_terms[mesh->species - 1];
  const double terms = fmin(arrays->tree.sources, level->touching ? INFINITY : of_far_cells);
  return level->span[mesh->species - 1] && (terms - 2 * costs.particle) * arrays->rows.count > costs.level;
}

/* Links the job's level. If its grids would take too much room, only the links that spare more are made. */
static farsum_status link_level(fs_engine *engine, fs_mesh_costs costs) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  fs_mesh_level *level = &mesh->level;
  const int64_t entries = (int64_t)level->groups * FS_NEIGHBOURS;
  fs_tally links, rows;
  level->least_work = costs.link + costs.row / LINKS_OF_A_ROW;
  do {
    FS_TRY(FS_RUN_TALLY(engine, fs_decide_link, mesh, entries, &links));
    meshes->needs_pairs |= links.sum[FS_LINKS_REFUSED] > 0;
    if (links.sum[FS_LINKS_MADE] == 0) return FARSUM_OK;
    FS_TRY(FS_RUN_TALLY(engine, fs_claim_row, mesh, level->groups, &rows));
    level->rows = (int32_t)rows.sum[0], level->particles = rows.sum[1];
    level->links = links.sum[FS_LINKS_MADE], level->pairs = links.sum[FS_LINKED_PAIRS];
    level->least_work *= 2;
  } while ((double)fs_lay_out_grids(mesh, NULL) > fs_room_for_grids(mesh));
  const double cost = fs_cost_of_level(level, costs);
  if (links.sum[FS_LINKED_WORK] < WITH_COMPARISON * cost)
    return FS_RUN_STEP(engine, fs_unlink, mesh, entries);
  meshes->level[meshes->levels++] = *level;
  return FARSUM_OK;
}

static size_t lay_out_links(fs_mesh *mesh, void *memory) {
  const size_t groups = (size_t)mesh->soft.arrays.tree.groups;
  fs_layout layout = {memory, 0};
  mesh->census = fs_take(&layout, 8 * groups * sizeof(fs_census));
  mesh->linked = fs_take(&layout, groups * FS_NEIGHBOURS * sizeof(bool));
  mesh->row = fs_take(&layout, groups * sizeof(int32_t));
  mesh->group = fs_take(&layout, groups * sizeof(int32_t));
  mesh->claimed = fs_take(&layout, sizeof(int32_t));
  return layout.used;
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
  mesh->level = meshes->level[0];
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

/* The coarsest level on which meshes could pay, or the count of levels. */
static int first_promising_level(fs_engine *engine, const fs_request *request) {
  int number = 1;
  while (number < engine->shape->levels &&
         !may_pay(&engine->meshes->job, enter_level(engine, request, number)))
    number++;
  return number;
}

farsum_status fs_link_groups(fs_engine *engine, const fs_request *request, fs_soft soft) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  fs_list *p2p = &engine->work->arrays.tree.p2p;
  if (p2p->offset == meshes->unlinked.data) soft.arrays.tree.p2p = *p2p = meshes->whole_p2p;
  if (meshes->tree != engine->context->trees_built) meshes->refinement = 0, meshes->needs_pairs = false;
  meshes->tree = engine->context->trees_built, meshes->levels = 0;
  if (soft.treecode || fs_soft_is_full(&soft) || request->order >= 0 || (soft.linear && meshes->needs_pairs))
    return FARSUM_OK;

  /* The longest length alone tells, with no work, where meshes cannot pay. */
  *mesh = (fs_mesh){.soft = soft, .species = 1, .square = {fs_square(soft.arrays.softening.longest)}};
  const int coarsest = first_promising_level(engine, request);
  if (coarsest >= engine->shape->levels) return FARSUM_OK;
  fs_begin_phase(engine, FARSUM_REPORT_SOFTENING_SECONDS);
  FS_TRY(find_species(engine));
  if (!mesh->species) return FARSUM_OK;

  FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->links, lay_out_links(mesh, NULL)));
  (void)lay_out_links(mesh, meshes->links.data);
  mesh->level.first_group = 0;
  FS_TRY(FS_RUN_STEP(engine, fs_unlink, mesh, (int64_t)soft.arrays.tree.groups * FS_NEIGHBOURS));
  for (int number = engine->shape->levels - 1; number >= coarsest; number--) {
    const fs_mesh_costs costs = enter_level(engine, request, number);
    FS_TRY(FS_RUN_PASS(engine, fs_take_census, 8 * (int64_t)mesh->level.groups));
    FS_TRY(fs_unless_cancelled(engine));
    if (may_pay(mesh, costs)) FS_TRY(link_level(engine, costs));
  }
  return meshes->levels && meshes->level[0].touching ? shorten_p2p_list(engine) : FARSUM_OK;
}
