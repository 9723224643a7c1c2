/* Runs the steps of exports.h. The host takes each other rank through the top of the tree, and the back end
 * takes them all through the levels below. */
#include <string.h>

#include "mpi/state.h"

typedef struct {
  const fs_engine *engine;
  fs_exporting job;
  int32_t cells, entries;
} survey;

static fs_exporting rules_of(const fs_engine *engine) {
  const fs_spread *spread = engine->spread;
  const fs_spread_room *room = fs_room_of(engine);
  const int kernel = spread->rule.softening.kernel;
  const int32_t stand_ins = fs_has_plummer_law(spread) ? FS_MOST_STAND_INS : 1;
  return (fs_exporting){.domain = room->domains.data,
                        .rule = spread->rule,
                        .support = fs_ends(kernel) ? fs_reach(kernel) : 0,
                        .stray = fs_furthest_stray(0),
                        .least_side = spread->spec.least_side,
                        .leaf_size = spread->spec.leaf_size,
                        .most_counted = FS_MAX(spread->spec.leaf_size, FS_FEW_SOURCES + stand_ins),
                        .position = room->position[FS_SOURCES].data,
                        .length = room->length[FS_SOURCES].data};
}

static bool has_varied_lengths(const fs_spread *spread) {
  return spread->rule.softening.shortest < spread->rule.softening.longest;
}

/* Makes room for so many more. */
static farsum_status extend(survey *all, int64_t cells, int64_t entries) {
  fs_spread *spread = all->engine->spread;
  fs_spread_room *room = fs_room_of(all->engine);
  fs_arena *arena = fs_arena_of(all->engine);
  cells += all->cells, entries += all->entries;
  FS_TRY(fs_check_rank_load(&spread->ranks, FS_MAX(cells, entries)));
  FS_TRY(
      fs_extend(arena, &room->census, cells * sizeof(fs_census_cell), all->cells * sizeof(fs_census_cell)));
  FS_TRY(fs_extend(arena, &room->exports, entries * sizeof(fs_export), all->entries * sizeof(fs_export)));
  if (has_varied_lengths(spread))
    FS_TRY(fs_extend(arena, &room->mixtures, cells * sizeof(fs_mixture), all->cells * sizeof(fs_mixture)));
  all->job.cell = room->census.data, all->job.entry = room->exports.data;
  all->job.mixture = has_varied_lengths(spread) ? room->mixtures.data : NULL;
  all->cells = (int32_t)cells, all->entries = (int32_t)entries;
  return FARSUM_OK;
}

static farsum_status copy_cells(const survey *all, const fs_exporting *to, const fs_exporting *from) {
  FS_TRY(fs_copy(all->engine, to->cell, from->cell, all->cells * sizeof *to->cell));
  return fs_copy(all->engine, to->mixture, from->mixture, to->mixture ? all->cells * sizeof *to->mixture : 0);
}

static void merge_mixtures(fs_mixture *whole, const fs_mixture *part) {
  for (int i = 0; i <= FS_MOST_SPECIES && part->length[i] >= 0; i++) fs_mix_in(whole, part->length[i]);
  whole->least = fmin(whole->least, part->least), whole->most = fmax(whole->most, part->most);
}

/* Counts the sources in the domains' cells, and gives `top` the host's copy of those. */
static farsum_status count_top(survey *all, fs_exporting *top) {
  const fs_engine *engine = all->engine;
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const fs_domains *domains = &spread->domains;
  FS_TRY(extend(all, domains->cells, 0));
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch,
                    all->cells * (sizeof *top->cell + (all->job.mixture ? sizeof *top->mixture : 0))));
  *top = all->job;
  top->domain = domains->cell, top->cell = spread->scratch->data;
  if (top->mixture) top->mixture = (fs_mixture *)(top->cell + all->cells);
  for (int32_t i = 0; i < all->cells; i++) {
    const fs_domain *domain = &domains->cell[i];
    top->cell[i] = fs_empty_census_cell(domain->centre, domain->side, domain->level);
    top->cell[i].child = domain->child, top->cell[i].is_shared = domain->least_rank != domain->most_rank;
    if (top->mixture) top->mixture[i] = fs_no_mixture();
  }
  FS_TRY(copy_cells(all, &all->job, top));
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->scratch[0], spread->owned * sizeof(int32_t)));
  all->job.domain_of = room->domain_of.data, all->job.cell_of = room->scratch[0].data;
  FS_TRY(FS_RUN_STEP(engine, fs_count_source, &all->job, spread->owned));
  all->job.domain_of = NULL;
  FS_TRY(copy_cells(all, top, &all->job));
  for (int32_t i = all->cells - 1; i > 0; i--) {
    top->cell[domains->cell[i].parent].sources += top->cell[i].sources;
    if (top->mixture) merge_mixtures(&top->mixture[domains->cell[i].parent], &top->mixture[i]);
  }
  return copy_cells(all, &all->job, top);
}

/* Lists in the host's second scratch the cells at which the back end takes over. */
static farsum_status walk_top(fs_spread *spread, const fs_exporting *top, int32_t cell, int32_t peer,
                              int64_t *entries) {
  const int32_t child = top->cell[cell].child;
  if (!top->cell[cell].sources) return FARSUM_OK;
  if (child && fs_kind_of_export(top, cell, peer) == FS_EXPORT_CHILDREN) {
    for (int octant = 0; octant < 8; octant++) FS_TRY(walk_top(spread, top, child + octant, peer, entries));
    return FARSUM_OK;
  }
  const size_t kept = *entries * sizeof(fs_export);
  FS_TRY(fs_extend(spread->ranks.host, &spread->scratch[1], kept + sizeof(fs_export), kept));
  ((fs_export *)spread->scratch[1].data)[(*entries)++] = (fs_export){cell, peer, FS_EXPORT_NOTHING, -1};
  return FARSUM_OK;
}

/* For the other ranks that have targets, if this one has sources. */
static farsum_status start_entries(survey *all) {
  fs_spread *spread = all->engine->spread;
  const fs_domains *domains = &spread->domains;
  const fs_transport *transport = &spread->ranks.transport;
  fs_exporting top = {0};
  int64_t entries = 0;
  FS_TRY(fs_reserve(spread->ranks.host, &spread->domains.scratch, transport->ranks));
  bool *has_targets = memset(domains->scratch.data, 0, transport->ranks);
  for (const fs_domain *domain = domains->cell; domain < domains->cell + domains->cells; domain++)
    has_targets[domain->least_rank] |= !domain->child && domain->longest >= 0;
  for (int peer = 0; spread->owned && peer < transport->ranks; peer++) {
    if (!has_targets[peer] || peer == transport->rank) continue;
    if (!top.cell) FS_TRY(count_top(all, &top));
    FS_TRY(walk_top(spread, &top, 0, peer, &entries));
  }
  FS_TRY(extend(all, 0, entries));
  return fs_copy(all->engine, all->job.entry, spread->scratch[1].data, entries * sizeof(fs_export));
}

static farsum_status reserve_counts(survey *all, int64_t items) {
  fs_buffer *room = &fs_room_of(all->engine)->scratch[1];
  FS_TRY(fs_reserve(fs_arena_of(all->engine), room, items * sizeof(int32_t)));
  all->job.count = room->data;
  return FARSUM_OK;
}

static farsum_status descend(survey *all) {
  const fs_engine *engine = all->engine;
  fs_exporting *job = &all->job;
  for (job->first = 0; job->first < all->entries; job->first = job->first_new_entry) {
    const int32_t items = all->entries - job->first;
    fs_tally found;
    FS_TRY(reserve_counts(all, items));
    FS_TRY(FS_RUN_TALLY(engine, fs_judge_export, job, items, &found));
    job->first_new_entry = all->entries, job->first_new_cell = all->cells;
    if (found.sum[0] == 0) break;
    FS_TRY(extend(all, 8 * (int64_t)found.sum[0], 8 * (int64_t)found.sum[0]));
    FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){job->count, items})));
    FS_TRY(FS_RUN_STEP(engine, fs_split_exported_cell, job, items));
    FS_TRY(FS_RUN_STEP(engine, fs_ask_children, job, items));
    FS_TRY(FS_RUN_STEP(engine, fs_count_source, job, engine->spread->owned));
  }
  return FARSUM_OK;
}

/* The halo's entries are counted in the wait of the stubs' plan. */
static farsum_status plan_routes(survey *all) {
  const fs_engine *engine = all->engine;
  fs_spread *spread = engine->spread;
  fs_route *stubs = &fs_room_of(engine)->stubs, *halo = &fs_room_of(engine)->halo;
  fs_exporting *job = &all->job;
  fs_tally *found = &engine->work->mail[FS_MAIL_TALLY].tally;
  fs_clear_route(engine, stubs, true), fs_clear_route(engine, halo, true);
  if (all->entries) {
    FS_TRY(reserve_counts(all, spread->owned));
    FS_TRY(FS_POST_TALLY(engine, fs_count_halo_peers, job, spread->owned, found));
    FS_TRY(fs_make_entries(&spread->ranks, stubs, all->entries, false));
    job->destination = stubs->destination;
    FS_TRY(FS_RUN_STEP(engine, fs_address_stub, job, all->entries));
  }
  FS_TRY(fs_plan_route(&spread->ranks, stubs));
  if (all->entries) {
    FS_TRY(fs_make_entries(&spread->ranks, halo, (int64_t)found->sum[0], true));
    FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){job->count, spread->owned})));
    job->destination = halo->destination, job->item = halo->item;
    FS_TRY(FS_RUN_STEP(engine, fs_address_halo, job, spread->owned));
  }
  return fs_plan_route(&spread->ranks, halo);
}

static farsum_status exchange_stubs(survey *all) {
  const fs_engine *engine = all->engine;
  fs_ranks *ranks = &engine->spread->ranks;
  fs_spread_room *room = fs_room_of(engine);
  const fs_route *route = &room->stubs;
  fs_exporting *job = &all->job;
  fs_exchange exchange;
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->stub,
                    ((size_t)route->sent + route->received) * sizeof(fs_stub)));
  job->stub = room->stub.data, job->place = route->place;
  FS_TRY(fs_open_exchange(ranks, route, FS_FORTH, sizeof(fs_stub), job->stub + route->sent, &exchange));
  job->outbox = exchange.outbox;
  FS_TRY(FS_RUN_STEP(engine, fs_pack_stub, job, all->entries));
  return fs_complete_exchange(ranks, &exchange);
}

farsum_status fs_choose_exports(const fs_engine *engine) {
  survey all = {engine, .job = rules_of(engine)};
  FS_TRY(start_entries(&all));
  FS_TRY(descend(&all));
  FS_TRY(plan_routes(&all));
  return exchange_stubs(&all);
}
