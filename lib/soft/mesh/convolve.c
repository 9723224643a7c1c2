/* Sums the linked pairs, on finer meshes until those agree. */
#include "soft/mesh/meshes.h"
#include "soft/mesh/sizes.h"
#include "soft/steps.h"

static farsum_status along_z(fs_engine *engine, int64_t rows, fs_axis_transform transform) {
  engine->meshes->job.transform = transform;
  return FS_RUN_PASS(engine, fs_transform_rows, rows * transform.to / FS_RUN_LENGTH);
}

static farsum_status across(fs_engine *engine, int64_t outer, fs_axis_transform transform) {
  fs_mesh *mesh = &engine->meshes->job;
  mesh->transform = transform;
  return FS_RUN_PASS(engine, fs_transform_across,
                     outer * fs_runs_in(&mesh->grid, transform.inner) *
                         fs_ceil_div(transform.to, FS_WAVES_AT_ONCE));
}

/* Of cubes of so many `values` along an axis, in rows `stride` apart. Spoils them. */
static farsum_status to_waves(fs_engine *engine, int64_t cubes, int values, int stride, double *in,
                              double *out) {
  const fs_mesh *mesh = &engine->meshes->job;
  const int waves = mesh->grid.waves;
  FS_TRY(along_z(engine, cubes * values * values,
                 (fs_axis_transform){in, out, mesh->to_z, values, 2 * mesh->grid.pitch, stride, 0}));
  FS_TRY(across(engine, cubes * values, (fs_axis_transform){out, in, NULL, values, waves, 1, -1}));
  return across(engine, cubes, (fs_axis_transform){in, out, NULL, values, waves, waves, -1});
}

static farsum_status to_nodes(fs_engine *engine, int64_t grids, double *in, double *out) {
  const fs_mesh *mesh = &engine->meshes->job;
  const int nodes = mesh->grid.nodes, waves = mesh->grid.waves, pitch = mesh->grid.pitch;
  FS_TRY(across(engine, grids, (fs_axis_transform){in, out, NULL, waves, nodes, waves, 1}));
  FS_TRY(across(engine, grids * nodes, (fs_axis_transform){out, in, NULL, waves, nodes, 1, 1}));
  return along_z(engine, grids * nodes * nodes,
                 (fs_axis_transform){in, out, mesh->from_z, 2 * pitch, pitch, 2 * pitch, 0});
}

static farsum_status convolve_level(fs_engine *engine) {
  fs_mesh *mesh = &engine->meshes->job;
  const fs_nodes *grid = &mesh->grid;
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const int64_t grids = 8 * (int64_t)mesh->level.rows * mesh->species, turns = fs_turns_along(grid);
  FS_TRY(fs_reserve(fs_arena_of(engine), &engine->meshes->grids, fs_lay_out_grids(mesh, NULL)));
  (void)fs_lay_out_grids(mesh, engine->meshes->grids.data);
  FS_TRY(FS_RUN_STEP(engine, fs_make_basis, mesh, FS_RUN_LENGTH));
  FS_TRY(FS_RUN_STEP(engine, fs_make_turns, mesh, turns * turns));
  FS_TRY(FS_RUN_PASS(engine, fs_tabulate_law, fs_laws(mesh) * grid->waves * grid->waves * grid->waves));
  FS_TRY(to_waves(engine, fs_laws(mesh), grid->waves, grid->waves, mesh->output, mesh->law));

  FS_TRY(FS_RUN_PASS(engine, fs_spread_portion, fs_portions(mesh, tree->sources, grid->portion)));
  FS_TRY(FS_RUN_PASS(engine, fs_merge_portions, grids * fs_grid_size(grid) / FS_RUN_LENGTH));
  FS_TRY(to_waves(engine, grids, grid->nodes, grid->pitch, mesh->input, mesh->output));
  FS_TRY(FS_RUN_PASS(engine, fs_multiply_waves, fs_products(mesh)));
  FS_TRY(to_nodes(engine, grids, mesh->input, mesh->output));
  FS_TRY(FS_RUN_PASS(engine, fs_gather_portion, fs_portions(mesh, tree->targets, FS_TARGETS_IN_PORTION)));
  return fs_unless_cancelled(engine);
}

/* Makes the job that of a level and a refinement, and returns its cost. */
static double enter(fs_meshes *meshes, int level, int refinement) {
  fs_mesh *mesh = &meshes->job;
  mesh->level = meshes->level[level];
  mesh->grid = fs_grid_of(meshes->first_nodes[level], refinement);
  return fs_cost_of_level(&mesh->level, fs_mesh_costs_of(mesh));
}

static farsum_status convolve(fs_engine *engine, int refinement, fs_mesh_use use) {
  fs_meshes *meshes = engine->meshes;
  for (int level = 0; level < meshes->levels; level++) {
    meshes->pairs += enter(meshes, level, refinement);
    FS_TRY(convolve_level(engine));
  }
  meshes->job.use = use;
  return FS_RUN_STEP(engine, fs_take_mesh_result, &meshes->job, meshes->job.soft.arrays.tree.targets);
}

farsum_status fs_add_meshes(fs_engine *engine, fs_soft soft) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  if (!meshes->levels) return FARSUM_OK;
  const int32_t targets = soft.arrays.tree.targets;
  FS_TRY(fs_reserve(fs_arena_of(engine), &meshes->results, targets * sizeof(fs_mesh_result)));
  mesh->soft = soft, mesh->result = meshes->results.data;
  if (meshes->kept) return FS_RUN_STEP(engine, fs_repeat_mesh_result, mesh, targets);
  FS_TRY(FS_RUN_STEP(engine, fs_clear_mesh_result, mesh, targets));
  if (!soft.linear) FS_TRY(convolve(engine, 0, FS_TO_COMPARE));
  return convolve(engine, fs_first_refinement(meshes), FS_TO_ADD);
}

/* Whether a refinement fits, and with those before costs less than the last resort. */
static bool is_affordable(fs_meshes *meshes, int refinement) {
  double gain = -meshes->pairs;
  for (int level = 0; level < meshes->levels; level++) {
    gain -= enter(meshes, level, refinement);
    gain += fs_mesh_costs_of(&meshes->job).last_resort * meshes->level[level].pairs;
    if ((double)fs_lay_out_grids(&meshes->job, NULL) > 4 * fs_room_for_grids(&meshes->job)) return false;
  }
  return gain > 0;
}

farsum_status fs_refine_meshes(fs_engine *engine) {
  fs_meshes *meshes = engine->meshes;
  fs_mesh *mesh = &meshes->job;
  if (!meshes->levels || mesh->soft.linear) return FARSUM_OK;
  const int32_t targets = mesh->soft.arrays.tree.targets;
  for (meshes->kept = FS_MAX(meshes->kept, 1);; meshes->kept++) {
    const int refinement = meshes->kept;
    fs_tally changes;
    FS_TRY(FS_RUN_TALLY(engine, fs_sum_changes, mesh, targets, &changes));
    meshes->refinement = FS_MAX(meshes->refinement, refinement);
    const double rows = changes.sum[FS_CHANGED_ROWS];
    if (changes.sum[FS_POTENTIAL] <= rows && changes.sum[FS_GRADIENT] <= rows) return FARSUM_OK;
    if (!is_affordable(meshes, refinement + 1)) break;
    FS_TRY(convolve(engine, refinement + 1, FS_TO_REPLACE));
  }
  meshes->needs_pairs = true;
  for (int level = 0; level < meshes->levels; level++) meshes->pairs += meshes->level[level].pairs;
  mesh->level = meshes->level[0];
  FS_TRY(FS_RUN_PASS(engine, fs_replace_mesh_result, targets));
  return fs_unless_cancelled(engine);
}
