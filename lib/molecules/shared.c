#include "molecules/shared.h"

#include <string.h>

#include "exclusions/table.h"
#include "molecules/steps.h"
#include "mpi/state.h"

/* Thinner boxes make a tighter halo, but there must be members to fill them. */
enum { BOXES_IN_CUTOFF = 3, LEAST_IN_A_BOX = 4, FEW_BOXES = 64, MOST_LAYERS = 1 << 12 };

/* The boxes follow the edges of the grid's lattice, whose open directions are closed beyond the cut-off. */
static fs_numbering choose_boxes(const fs_pair_sum *job, int64_t members, int32_t depth[3]) {
  const double most = fmin((double)members / LEAST_IN_A_BOX + FEW_BOXES, INT32_MAX / 4);
  double reach[3], count[3];
  for (int a = 0; a < 3; a++) {
    reach[a] = fmin(1.001 * job->law.cutoff * fs_length(job->grid.lattice.dual[a]), 1);
    count[a] = fmin(floor(BOXES_IN_CUTOFF / reach[a]), MOST_LAYERS);
  }
  while (count[0] * count[1] * count[2] > most) {
    const int across = count[1] > count[0], a = count[2] > count[across] ? 2 : across;
    count[a] = floor(0.9 * count[a]);
  }
  fs_numbering numbering = {.boxes = 1};
  for (int a = 0; a < 3; a++) {
    numbering.boxes *= numbering.wrap[a][a] = (int32_t)count[a];
    depth[a] = (int32_t)ceil(reach[a] * count[a]);
  }
  return numbering;
}

static size_t lay_out_home(fs_member_packing *job, void *base) {
  fs_layout layout = {base, 0};
  job->packed = fs_take(&layout, job->members.count * sizeof *job->packed);
  job->box = fs_take(&layout, job->members.count * sizeof *job->box);
  return layout.used;
}

static fs_view column_of(const fs_engine *engine, double *first, int components, int32_t count) {
  fs_view view = {.stride = sizeof(fs_packed_member),
                  .count = count,
                  .components = components,
                  .on_device = fs_is_on_device(engine)};
  for (int k = 0; k < components; k++) view.component[k] = (char *)(first + k);
  return view;
}

farsum_status fs_gather_members(fs_shared_pairs *shared, const fs_engine *engine, const fs_pair_sum *at_home,
                                int64_t on_all_ranks, fs_neighbours *found) {
  int32_t depth[3];
  fs_member_packing packing = {at_home->members,
                               at_home->atoms,
                               at_home->grid,
                               choose_boxes(at_home, on_all_ranks, depth),
                               NULL,
                               NULL};
  FS_TRY(fs_reserve(fs_arena_of(engine), &shared->at_home, lay_out_home(&packing, NULL)));
  (void)lay_out_home(&packing, shared->at_home.data);
  FS_TRY(FS_RUN_STEP(engine, fs_pack_member, &packing, packing.members.count));
  return fs_gather_neighbours(&shared->bricks, engine,
                              &(fs_bins){.grid.numbering = packing.numbering, .box = packing.box},
                              shared->member, depth, found);
}

farsum_status fs_deal_members(fs_shared_pairs *shared, const fs_engine *engine, const fs_pair_sum *at_home,
                              int64_t on_all_ranks) {
  fs_member_packing packing = {.members = at_home->members};
  fs_neighbours found;
  FS_TRY(fs_gather_members(shared, engine, at_home, on_all_ranks, &found));
  (void)lay_out_home(&packing, shared->at_home.data);
  FS_TRY(fs_reserve(fs_arena_of(engine), &shared->held, found.all * sizeof *packing.packed));
  fs_packed_member *held = shared->held.data;
  FS_TRY(fs_spread_column(&shared->bricks, engine, sizeof *held, packing.packed, held));
  shared->own = found.own, shared->job = *at_home;
  shared->job.atoms = (fs_atoms){column_of(engine, held->position, 3, found.all), NULL, 1};
  shared->job.members = (fs_members){found.placed,
                                     NULL,
                                     {column_of(engine, held->parameter, 1, found.all),
                                      column_of(engine, held->parameter + 1, 1, found.all)},
                                     found.offset,
                                     found.partner,
                                     {found.value[0], found.value[1]},
                                     found.all - found.placed};
  /* The bins are for the density of the whole, and their table for what is here. */
  fs_shrink_table(found.placed, at_home->law.cutoff, &shared->job.grid);
  return FARSUM_OK;
}

farsum_status fs_bring_pair_results_home(fs_shared_pairs *shared, const fs_engine *engine,
                                         fs_pair_sum *at_home) {
  FS_TRY(fs_reserve(fs_arena_of(engine), &shared->results, at_home->members.count * sizeof *at_home->result));
  at_home->result = shared->results.data, at_home->single = shared->job.single;
  return fs_bring_column_home(&shared->bricks, engine, sizeof *at_home->result, shared->job.result, 0,
                              at_home->result);
}

farsum_status fs_file_exceptions(fs_shared_terms *shared, fs_ranks *ranks, fs_lennard_jones_terms *terms,
                                 const fs_view indices[2], const fs_view given[2]) {
  fs_link *end = NULL;
  shared->directory.has_exceptions = true;
  FS_TRY(fs_start_filing(&shared->directory, ranks, indices->count, &end));
  for (int64_t k = 0; k < indices->count; k++, end += 2) {
    int64_t index[2];
    fs_well well;
    FS_TRY(fs_read_pair(ranks->host->error, "exceptions", indices, k, FS_END_OF_INDICES, index));
    FS_TRY(fs_read_well(ranks->host->error, "exception_", given, k, &well));
    fs_put_ends(ranks, index, well.epsilon > 0 ? well.sigma : 0, well.epsilon, end);
  }
  FS_TRY(fs_finish_filing(&shared->directory, ranks));
  terms->exceptions = shared->directory.pairs, terms->version++;
  return FARSUM_OK;
}

/* Those of the exceptions, and then the exclusions that remove a term. A pair may be among both. */
static farsum_status find_links(fs_shared_terms *shared, const fs_engine *engine, int32_t *of_exceptions) {
  fs_ranks *ranks = engine->context->ranks;
  fs_directory *exclusions = &engine->spread->directory, *exceptions = &shared->directory;
  exceptions->home_links = 0;
  if (exceptions->pairs) FS_TRY(fs_find_links_at_home(exceptions, exclusions, ranks, engine->particles));
  if (engine->excludes) FS_TRY(fs_find_links_at_home(exclusions, exclusions, ranks, engine->particles));
  const int32_t excluded = engine->excludes ? exclusions->home_links : 0;
  FS_TRY(fs_check_rank_load(ranks, (int64_t)exceptions->home_links + excluded));
  FS_TRY(fs_reserve(ranks->host, &shared->link_room,
                    ((size_t)exceptions->home_links + excluded) * sizeof(fs_link)));
  fs_link *link = shared->link_room.data;
  for (shared->links = 0; shared->links < exceptions->home_links; shared->links++)
    link[shared->links] = exceptions->home_link[shared->links];
  for (int32_t i = 0; i < excluded; i++)
    if (exclusions->home_link[i].scale == 0) link[shared->links++] = exclusions->home_link[i];
  *of_exceptions = exceptions->home_links;
  return FARSUM_OK;
}

/* For the units and the members, each end of an exception counts as a pair of its atom with itself. */
static farsum_status tabulate(fs_lennard_jones_tables *tables, const fs_engine *engine,
                              fs_lennard_jones_terms terms, fs_shared_terms *shared) {
  fs_ranks *ranks = engine->context->ranks;
  int32_t ends = 0;
  tables->made_from[0] = 0;
  FS_TRY(find_links(shared, engine, &ends));
  FS_TRY(fs_reserve(ranks->host, &shared->ends, ends * sizeof(fs_exception)));
  fs_link *link = shared->link_room.data;
  fs_exception *end = shared->ends.data;
  for (int32_t i = 0; i < ends; i++)
    end[i] = (fs_exception){(int32_t)link[i].own, (int32_t)link[i].own, {link[i].scale, link[i].depth}};
  terms.exceptions = ends, terms.exception = end;
  FS_TRY(fs_tabulate_lennard_jones(tables, ranks->host, ranks, &terms, &(fs_exclusions){0}));
  for (int32_t i = 0; i < ends; i++) {
    double coefficient[FS_POWERS];
    fs_coefficients_of(tables, end[i].well, coefficient);
    link[i].scale = coefficient[FS_REPULSION], link[i].depth = coefficient[FS_ATTRACTION];
  }
  shared->exclusions = engine->spread->directory.version;
  return FARSUM_OK;
}

farsum_status fs_tabulate_at_home(fs_lennard_jones_tables *tables, const fs_engine *engine,
                                  const fs_lennard_jones_terms *terms, fs_shared_terms *shared,
                                  fs_shared_pairs *pairs) {
  bool stale =
      tables->made_from[0] != terms->version || shared->exclusions != engine->spread->directory.version;
  FS_TRY(fs_any_over(engine->context->ranks, &stale, 1));
  if (stale) FS_TRY(tabulate(tables, engine, *terms, shared));
  if (pairs->listed_for == tables->version && pairs->bricks.home.room.data) return FARSUM_OK;
  fs_pair_sum on_host;
  const int32_t *member = fs_lay_out_lennard_jones(tables, tables->room.data, false, &on_host);
  pairs->listed_for = -1;
  FS_TRY(fs_list_pairs_at_home(&pairs->bricks, engine,
                               (fs_taking_part){tables->members, on_host.members.atom, member},
                               shared->link_room.data, shared->links));
  pairs->listed_for = tables->version;
  return FARSUM_OK;
}

farsum_status fs_list_exclusions_at_home(fs_shared_pairs *pairs, const fs_engine *engine) {
  fs_ranks *ranks = engine->context->ranks;
  fs_directory *directory = &engine->spread->directory;
  const fs_home_links *home = &pairs->bricks.home;
  bool stale =
      pairs->listed_for != directory->version || !home->room.data || home->particles != engine->particles;
  FS_TRY(fs_any_over(ranks, &stale, 1));
  if (!stale) return FARSUM_OK;
  pairs->listed_for = -1;
  if (engine->excludes) FS_TRY(fs_find_links_at_home(directory, directory, ranks, engine->particles));
  FS_TRY(fs_list_pairs_at_home(&pairs->bricks, engine,
                               (fs_taking_part){(int32_t)engine->particles, NULL, NULL}, directory->home_link,
                               engine->excludes ? directory->home_links : 0));
  pairs->listed_for = directory->version;
  return FARSUM_OK;
}
