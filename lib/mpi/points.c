/* Takes the points from their homes to their owners. */
#include "base/chunks.h"
#include "mpi/spread.h"
#include "periodic/images.h"

static farsum_status read_cloud(fs_engine *engine, int kind, const fs_view *positions, int64_t count,
                                const fs_view *lengths, double common_length, const fs_frame *frame) {
  fs_spread *spread = engine->spread;
  fs_columns *given = &spread->given[kind];
  FS_TRY(fs_reserve_columns(spread, &spread->given_room[kind], count, given));
  FS_TRY(fs_copy_in(engine, (fs_copying){*positions,
                                         fs_view_of_doubles(given->position[0], 3, count, false),
                                         {frame->shift[0], frame->shift[1], frame->shift[2]},
                                         frame->scale}));
  const fs_view to = fs_view_of_doubles(given->length, 1, count, false);
  FS_TRY(fs_read_columns(engine, lengths, frame->scale, common_length, &to));
  fs_clear_route(NULL, &spread->route[kind], false);
  FS_TRY(fs_make_entries(&spread->ranks, &spread->route[kind], count, false));
  memset(spread->route[kind].destination, 0, count * sizeof(int32_t));
  return FARSUM_OK;
}

/* All ranks have made all proxies, and each is the home of its part. */
static void leave_proxies_to_others(fs_spread *spread, const fs_slots *slots) {
  const int64_t proxies = slots->count - slots->first_proxy, rank = spread->ranks.transport.rank,
                ranks = fs_rank_count(&spread->ranks);
  for (int64_t i = 0; i < proxies; i++)
    if (i * ranks / proxies != rank)
      spread->route[FS_SOURCES].destination[slots->first_proxy + i] = FS_NOWHERE;
}

static farsum_status find_owners(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  const fs_slots *slots = engine->images ? &engine->images->slots : NULL;
  fs_cloud cloud[FS_CLOUDS];
  for (int kind = 0; kind < FS_CLOUDS; kind++)
    cloud[kind] = (fs_cloud){spread->given[kind], spread->given[kind].count, &spread->route[kind]};
  if (slots) leave_proxies_to_others(spread, slots);
  if (slots && slots->tiling.confined) cloud[FS_SOURCES].targets = slots->particles;
  if (spread->separate_targets) cloud[FS_SOURCES].targets = 0;
  FS_TRY(fs_decompose(&spread->domains, &spread->ranks, cloud, &spread->spec));
  for (int kind = 0; kind < FS_CLOUDS; kind++) FS_TRY(fs_plan_route(&spread->ranks, &spread->route[kind]));
  return FARSUM_OK;
}

static void pack_positions(const fs_spread *spread, const fs_outbox *outbox) {
  const fs_columns given = spread->given[FS_SOURCES];
  const int32_t *place = spread->route[FS_SOURCES].place;
  for (int64_t i = 0; i < given.count; i++)
    if (place[i] != FS_NOWHERE)
      *(fs_position *)fs_record_in(outbox, place[i]) =
          (fs_position){{given.position[0][i], given.position[1][i], given.position[2][i]}};
}

/* A position is one record, since the tree's builder will fetch them in no order. */
static farsum_status send_sources(fs_spread *spread, fs_view *arrived) {
  fs_ranks *ranks = &spread->ranks;
  const fs_route *route = &spread->route[FS_SOURCES];
  fs_exchange exchange;
  FS_TRY(fs_reserve(ranks->host, &spread->scratch[1], route->received * sizeof(fs_position)));
  double *first = spread->scratch[1].data;
  *arrived = (fs_view){.stride = sizeof(fs_position), .count = route->received, .components = 3};
  for (int k = 0; arrived->count && k < 3; k++) arrived->component[k] = (char *)(first + k);
  FS_TRY(fs_open_exchange(ranks, route, FS_FORTH, sizeof(fs_position), first, &exchange));
  pack_positions(spread, &exchange.outbox);
  return fs_complete_exchange(ranks, &exchange);
}

/* The tree needs no lists. Its `target_rank` is the slot of each source as they arrive. */
static farsum_status take_sources(fs_spread *spread) {
  fs_arena *host = spread->ranks.host;
  fs_points points = {0};
  FS_TRY(send_sources(spread, &points.sources));
  fs_tree_spec spec = spread->spec;
  spec.no_piles = spec.confined = true;
  spec.wanted = (fs_box){{INFINITY, INFINITY, INFINITY}, {INFINITY, INFINITY, INFINITY}};
  FS_TRY(fs_build_tree(&spread->owned, &points, &spec, host, spread->scratch, spread->ranks.threads));
  for (int32_t slot = 0; slot < points.sources.count; slot++) spread->owned.tree.source_index[slot] = slot;
  if (spread->softening.longest == 0) return FARSUM_OK;
  FS_TRY(fs_reserve(host, &spread->owned_lengths, points.sources.count * sizeof(double)));
  return fs_send_to_owners(spread, spread->given[FS_SOURCES].length, spread->owned_lengths.data);
}

/* A back end needs a target even where no row takes it. */
static farsum_status take_targets(fs_spread *spread) {
  const fs_route *route = &spread->route[FS_TARGETS];
  fs_columns *targets = &spread->local[FS_TARGETS];
  FS_TRY(fs_reserve_columns(spread, &spread->local_room[FS_TARGETS], FS_MAX(route->received, 1), targets));
  for (int k = 0; k < 3; k++) {
    targets->position[k][0] = spread->domains.cell->centre[k];
    FS_TRY(fs_send(&spread->ranks, route, sizeof(double), spread->given[FS_TARGETS].position[k],
                   targets->position[k]));
  }
  if (!targets->length) return FARSUM_OK;
  targets->length[0] = spread->softening.shortest;
  return fs_send(&spread->ranks, route, sizeof(double), spread->given[FS_TARGETS].length, targets->length);
}

static farsum_status tag_given(fs_engine *engine, int64_t tag[], int32_t original[]) {
  fs_spread *spread = engine->spread;
  const fs_directory *directory = &spread->directory;
  const int64_t *index =
      directory->pairs && directory->has_indices ? directory->index[directory->current_indices].data : NULL;
  const int64_t particles = engine->particles,
                first_proxy = engine->images ? engine->images->slots.first_proxy : particles;
  int64_t before = 0;
  FS_TRY(fs_count_before(&spread->ranks, particles, &before));
  if (first_proxy > particles)
    FS_TRY(fs_copy(engine, original, engine->images->slots.original,
                   (first_proxy - particles) * sizeof *original));
  for (int64_t i = 0; i < particles; i++) tag[i] = 2 * (index ? index[i] : before + i);
  for (int64_t i = particles; i < spread->given[FS_SOURCES].count; i++)
    tag[i] = i < first_proxy ? tag[original[i - particles]] + 1 : FS_NO_TAG;
  return FARSUM_OK;
}

static farsum_status take_tags(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  const int32_t given = spread->given[FS_SOURCES].count, owned = spread->owned.tree.sources;
  FS_TRY(fs_reserve(spread->ranks.host, &spread->scratch[1], given * (sizeof(int64_t) + sizeof(int32_t))));
  FS_TRY(fs_reserve(spread->ranks.host, &spread->tags, owned * sizeof(int64_t)));
  int64_t *tag = spread->scratch[1].data;
  FS_TRY(tag_given(engine, tag, (int32_t *)(tag + given)));
  FS_TRY(fs_send_to_owners(spread, tag, spread->tags.data));
  if (!spread->directory.pairs) return FARSUM_OK;
  return fs_find_links(&spread->directory, &spread->ranks, spread->tags.data, &spread->route[FS_SOURCES],
                       spread->owned.tree.target_rank);
}

farsum_status fs_spread_points(fs_engine *engine, const fs_request *request, const fs_points *points,
                               const fs_view lengths[2], double common_length, const fs_tree_spec *spec,
                               const fs_softening *softening) {
  fs_spread *spread = engine->spread;
  spread->spec = *spec;
  spread->spec.frame.scale = 1;
  memset(spread->spec.frame.shift, 0, sizeof spec->frame.shift);
  spread->softening = *softening;
  spread->separate_targets = points->separate_targets;
  spread->tagged = engine->images || spread->directory.pairs;
  FS_TRY(read_cloud(engine, FS_SOURCES, &points->sources, points->sources.count, &lengths[FS_SOURCES],
                    common_length, &spec->frame));
  FS_TRY(read_cloud(engine, FS_TARGETS, &points->targets, fs_point_count(points) - points->sources.count,
                    &lengths[FS_TARGETS], common_length, &spec->frame));
  FS_TRY(find_owners(engine));
  FS_TRY(take_sources(spread));
  if (spread->separate_targets) FS_TRY(take_targets(spread));
  if (spread->tagged) FS_TRY(take_tags(engine));
  return fs_build_essential_tree(engine, fs_halo_need_of(spread, request, (fs_form){0}));
}
