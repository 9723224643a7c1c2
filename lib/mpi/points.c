/* Takes the points from their homes to their owners, and back. */
#include <string.h>

#include "mpi/spread.h"
#include "periodic/images.h"

/* All ranks have made all of a cell's proxies, and each is the home of its part. */
static void share_out_proxies(const fs_engine *engine, fs_cloud *sources) {
  const fs_slots *slots = &engine->images->slots;
  const fs_transport *transport = &engine->spread->ranks.transport;
  const int64_t proxies = slots->count - slots->first_proxy;
  sources->first_shared = slots->first_proxy;
  sources->first_at_home = slots->first_proxy + (int32_t)(proxies * transport->rank / transport->ranks);
  sources->end_at_home = slots->first_proxy + (int32_t)(proxies * (transport->rank + 1) / transport->ranks);
  if (slots->tiling.confined) sources->targets = slots->particles;
}

static farsum_status bring_clouds(const fs_engine *engine, fs_points_at_home given, const fs_frame *frame,
                                  fs_cloud cloud[FS_CLOUDS]) {
  const fs_points *points = given.points;
  fs_buffer *brought = fs_room_of(engine)->brought;
  cloud[FS_TARGETS] = (fs_cloud){0};
  for (int kind = 0; kind <= points->separate_targets; kind++) {
    const fs_view *positions = kind == FS_SOURCES ? &points->sources : &points->targets;
    const int32_t count = (int32_t)positions->count;
    cloud[kind] = (fs_cloud){*positions,          given.lengths[kind], *frame,
                             given.common_length, .targets = count,    .first_shared = count};
    FS_TRY(
        fs_bring(engine, &cloud[kind].positions, kind == FS_SOURCES ? &engine->work->staged : &brought[2]));
    FS_TRY(fs_bring(engine, &cloud[kind].lengths, &brought[kind]));
  }
  if (engine->images) share_out_proxies(engine, &cloud[FS_SOURCES]);
  if (points->separate_targets) cloud[FS_SOURCES].targets = 0;
  return FARSUM_OK;
}

static farsum_status send_positions(const fs_engine *engine, int kind, const fs_cloud *cloud,
                                    int32_t *kept_leaf) {
  fs_ranks *ranks = &engine->spread->ranks;
  fs_spread_room *room = fs_room_of(engine);
  const fs_route *route = &room->route[kind];
  fs_exchange exchange;
  FS_TRY(fs_open_exchange(ranks, route, FS_FORTH, sizeof(fs_position), room->position[kind].data, &exchange));
  FS_TRY(FS_RUN_STEP(
      engine, fs_pack_position,
      (&(fs_position_packing){*cloud, route->place, exchange.outbox, room->scratch->data, kept_leaf}),
      route->entries));
  return fs_complete_exchange(ranks, &exchange);
}

static farsum_status send_lengths(const fs_engine *engine, int kind, const fs_cloud *cloud, fs_buffer *room) {
  FS_TRY(fs_reserve(fs_arena_of(engine), room, fs_room_of(engine)->route[kind].received * sizeof(double)));
  return fs_send_values(
      engine, kind,
      (fs_value_packing){cloud->lengths, .common = cloud->common_length, .factor = cloud->frame.scale},
      room->data);
}

/* A halo is chosen from the sources' leaves. Finding those of the arrivals again spares an exchange. */
static farsum_status send_sources(const fs_engine *engine, const fs_cloud *cloud) {
  const fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const int64_t *own = room->route[FS_SOURCES].received_start + spread->ranks.transport.rank;
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->domain_of, spread->owned * sizeof(int32_t)));
  const fs_arrivals job = {spread->map, room->position[FS_SOURCES].data, (int32_t)own[0],
                           (int32_t)(own[1] - own[0]), room->domain_of.data};
  FS_TRY(send_positions(engine, FS_SOURCES, cloud, job.leaf + job.first_own));
  return FS_RUN_STEP(engine, fs_locate_arrival, &job, spread->owned - job.owns);
}

static farsum_status take_cloud(const fs_engine *engine, int kind, const fs_cloud *cloud) {
  fs_spread_room *room = fs_room_of(engine);
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->position[kind],
                    room->route[kind].received * sizeof(fs_position)));
  FS_TRY(kind == FS_SOURCES ? send_sources(engine, cloud) : send_positions(engine, kind, cloud, NULL));
  return engine->spread->rule.softening.longest > 0 ? send_lengths(engine, kind, cloud, &room->length[kind])
                                                    : FARSUM_OK;
}

static farsum_status tag_given(fs_engine *engine, int64_t given, int64_t tag[], int32_t original[]) {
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
  for (int64_t i = particles; i < given; i++)
    tag[i] = i < first_proxy ? tag[original[i - particles]] + 1 : FS_NO_TAG;
  return FARSUM_OK;
}

static farsum_status take_tags(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  const fs_route *route = &fs_room_of(engine)->route[FS_SOURCES];
  FS_TRY(
      fs_reserve(spread->ranks.host, spread->scratch, route->entries * (sizeof(int64_t) + sizeof(int32_t))));
  FS_TRY(fs_reserve(spread->ranks.host, &spread->tags, spread->owned * sizeof(int64_t)));
  int64_t *tag = spread->scratch->data;
  FS_TRY(tag_given(engine, route->entries, tag, (int32_t *)(tag + route->entries)));
  FS_TRY(fs_send_from_host(engine, route, sizeof *tag, tag, route->entries, spread->tags.data));
  if (!spread->directory.pairs) return FARSUM_OK;
  return fs_find_links(&spread->directory, &spread->ranks, spread->tags.data, route);
}

static farsum_status spread_anew(fs_engine *engine, const fs_request *request, fs_points_at_home given,
                                 const fs_tree_spec *spec, const fs_softening *softening) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  fs_cloud cloud[FS_CLOUDS];
  spread->spec = *spec;
  spread->spec.frame.scale = 1;
  memset(spread->spec.frame.shift, 0, sizeof spec->frame.shift);
  spread->rule.softening = *softening;
  spread->separate_targets = given.points->separate_targets;
  spread->tagged = engine->images || spread->directory.pairs;
  FS_TRY(bring_clouds(engine, given, &spec->frame, cloud));
  FS_TRY(fs_find_owners(engine, cloud));
  spread->owned = room->route[FS_SOURCES].received;
  for (int kind = 0; kind <= spread->separate_targets; kind++) FS_TRY(take_cloud(engine, kind, &cloud[kind]));
  if (spread->tagged) FS_TRY(take_tags(engine));
  return fs_build_essential_tree(engine, fs_halo_need_of(spread, request, (fs_form){0}));
}

farsum_status fs_spread_points(fs_engine *engine, const fs_request *request, fs_points_at_home given,
                               const fs_tree_spec *spec, const fs_softening *softening) {
  if (!engine->refits) return spread_anew(engine, request, given, spec, softening);
  FS_TRY(fs_find_kin(engine));
  fs_take_up_tree(engine);
  return FARSUM_OK;
}

farsum_status fs_move_slots(const fs_engine *engine, fs_points_at_home given, fs_refitting *job,
                            bool *unfit) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  fs_position *slots = room->position[FS_SOURCES].data;
  fs_cloud cloud[FS_CLOUDS];
  FS_TRY(bring_clouds(engine, given, &job->frame, cloud));
  if (spread->rule.softening.longest > 0) {
    fs_tally found;
    FS_TRY(send_lengths(engine, FS_SOURCES, cloud, room->scratch));
    FS_TRY(FS_RUN_TALLY(engine, fs_count_difference,
                        (&(fs_comparing){room->scratch->data, room->length[FS_SOURCES].data}), spread->owned,
                        &found));
    *unfit = found.sum[0] > 0;
  }
  FS_TRY(send_positions(engine, FS_SOURCES, cloud, NULL));
  job->frame = spread->spec.frame,
  job->positions = fs_view_of_positions(engine, slots, spread->count[FS_SOURCES]);
  return fs_send_to_halo(engine, sizeof *slots, slots);
}

/* The frame's shift and scale are undone without rounding, as they were done. */
farsum_status fs_return_points(const fs_engine *engine, int kind, const fs_view *positions,
                               const fs_view *lengths) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const fs_frame *frame = &engine->frame;
  const bool softened = spread->rule.softening.longest > 0;
  FS_TRY(fs_reserve(fs_arena_of(engine), room->scratch, positions->count * sizeof(fs_position)));
  void *home = room->scratch->data;
  fs_copying job = {fs_view_of_positions(engine, home, positions->count), *positions,
                    .factor = 1 / frame->scale};
  for (int k = 0; k < 3; k++) job.shift[k] = -frame->shift[k] * frame->scale;
  FS_TRY(
      fs_send_back(&spread->ranks, &room->route[kind], sizeof(fs_position), room->position[kind].data, home));
  FS_TRY(FS_RUN_STEP(engine, fs_copy_value, &job, positions->count));
  if (softened)
    FS_TRY(fs_send_back(&spread->ranks, &room->route[kind], sizeof(double), room->length[kind].data, home));
  job = (fs_copying){fs_view_of_doubles(engine, softened ? home : NULL, 1, lengths->count), *lengths,
                     .factor = 1 / frame->scale};
  return FS_RUN_STEP(engine, fs_copy_value, &job, lengths->count);
}
