/* From the points at home to the routes that take them to their owners. */
#include "mpi/state.h"

/* The shortcuts' grid is no deeper than this, and has no more cells than there are points. */
enum { DEEPEST_SHORTCUT = 6 };

/* A lone rank has nothing to divide. */
static farsum_status decompose(const fs_engine *engine, const fs_cloud cloud[FS_CLOUDS]) {
  fs_spread *spread = engine->spread;
  fs_ranks *ranks = &spread->ranks;
  fs_buffer *drawn = fs_room_of(engine)->scratch;
  int64_t all = cloud[FS_SOURCES].positions.count + cloud[FS_TARGETS].positions.count,
          first[FS_CLOUDS + 1] = {0};
  FS_TRY(fs_count_over(ranks, &all));
  const int64_t stride = FS_MAX(all / fs_rank_count(ranks) / FS_SAMPLES_A_SHARE, 1);
  for (int kind = 0; fs_rank_count(ranks) > 1 && kind < FS_CLOUDS; kind++)
    first[kind + 1] = first[kind] + fs_ceil_div(cloud[kind].positions.count, stride);
  const size_t bytes = first[FS_CLOUDS] * sizeof(fs_sample);
  FS_TRY(fs_reserve(fs_arena_of(engine), drawn, bytes));
  FS_TRY(fs_reserve(ranks->host, &spread->domains.samples, bytes));
  for (int kind = 0; kind < FS_CLOUDS; kind++) {
    const fs_sampling job = {cloud[kind], stride, (uint64_t)ranks->transport.rank << 32,
                             (fs_sample *)drawn->data + first[kind]};
    FS_TRY(FS_RUN_STEP(engine, fs_draw_sample, &job, first[kind + 1] - first[kind]));
  }
  FS_TRY(fs_copy(engine, spread->domains.samples.data, drawn->data, bytes));
  spread->domains.stride = (double)stride;
  return fs_decompose(&spread->domains, ranks, first[FS_CLOUDS], all, &spread->spec);
}

static void fill_shortcuts(const fs_domain cell[], int32_t number, int32_t steps, int32_t across,
                           int32_t *corner) {
  const int64_t half = across / 2;
  if (cell[number].child && half) {
    for (int octant = 0; octant < 8; octant++)
      fill_shortcuts(cell, cell[number].child + octant, steps, across / 2,
                     corner + half * ((octant & 1) + steps * ((octant >> 1 & 1) + steps * (octant >> 2))));
    return;
  }
  for (int32_t z = 0; z < across; z++)
    for (int32_t y = 0; y < across; y++)
      for (int32_t x = 0; x < across; x++) corner[(z * steps + y) * steps + x] = number;
}

static farsum_status make_shortcuts(const fs_engine *engine, int64_t points, fs_domain_map *map) {
  fs_spread *spread = engine->spread;
  const fs_domains *domains = &spread->domains;
  fs_buffer *room = &fs_room_of(engine)->shortcuts;
  const int depth = FS_MIN(domains->cell[domains->cells - 1].level, DEEPEST_SHORTCUT);
  int levels = 0;
  while (levels < depth && (int64_t)8 << 3 * levels <= points) levels++;
  const size_t bytes = sizeof(int32_t) << 3 * levels;
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, bytes));
  map->grid = fs_make_grid(spread->spec.frame.corner, spread->spec.frame.side, levels);
  fill_shortcuts(domains->cell, 0, map->grid.steps, map->grid.steps, spread->scratch->data);
  FS_TRY(fs_upload(engine, room, spread->scratch->data, bytes));
  map->shortcut = room->data;
  return FARSUM_OK;
}

/* From what each rank has found of its own points. */
static farsum_status join_longest(const fs_engine *engine) {
  fs_spread *spread = engine->spread;
  const fs_domains *domains = &spread->domains;
  void *on_backend = fs_room_of(engine)->domains.data;
  FS_TRY(fs_copy(engine, domains->cell, on_backend, domains->cells * sizeof(fs_domain)));
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, domains->cells * sizeof(double)));
  double *longest = spread->scratch->data;
  for (int32_t number = 0; number < domains->cells; number++) longest[number] = domains->cell[number].longest;
  FS_TRY(fs_max_over(&spread->ranks, longest, domains->cells));
  for (int32_t number = domains->cells - 1; number >= 0; number--) {
    fs_domain *cell = &domains->cell[number];
    cell->longest = longest[number], longest[cell->parent] = fmax(longest[cell->parent], cell->longest);
  }
  return fs_copy(engine, on_backend, domains->cell, domains->cells * sizeof(fs_domain));
}

farsum_status fs_find_owners(const fs_engine *engine, const fs_cloud cloud[FS_CLOUDS]) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const int64_t most = FS_MAX(cloud[FS_SOURCES].positions.count, cloud[FS_TARGETS].positions.count);
  FS_TRY(decompose(engine, cloud));
  FS_TRY(make_shortcuts(engine, most, &spread->map));
  FS_TRY(fs_upload(engine, &room->domains, spread->domains.cell, spread->domains.cells * sizeof(fs_domain)));
  FS_TRY(fs_reserve(fs_arena_of(engine), room->scratch, most * sizeof(int32_t)));
  spread->map.domain = room->domains.data;
  fs_clear_route(engine, &room->route[FS_TARGETS], false);
  for (int kind = spread->separate_targets; kind >= FS_SOURCES; kind--) {
    fs_route *route = &room->route[kind];
    fs_clear_route(engine, route, false);
    FS_TRY(fs_make_entries(&spread->ranks, route, cloud[kind].positions.count, false));
    const fs_locating job = {cloud[kind], spread->map, room->scratch->data, route->destination};
    FS_TRY(FS_RUN_STEP(engine, fs_locate_point, &job, route->entries));
    FS_TRY(fs_plan_route(&spread->ranks, route));
  }
  return join_longest(engine);
}
