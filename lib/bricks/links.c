/* Exclusions. The directory is asked only when they or the indices change, and tells each home the names of
 * its particles' partners. Those go to the owners with the particles. */
#include <stdlib.h>
#include <string.h>

#include "boxes/steps.h"
#include "bricks/state.h"
#include "mpi/state.h"

static size_t lay_out_home(fs_bricks *bricks, void *base) {
  fs_home_links *home = &bricks->home;
  fs_layout layout = {base, 0};
  home->name = fs_take(&layout, home->particles * sizeof *home->name);
  home->count = fs_take(&layout, (home->particles + 1) * sizeof *home->count);
  home->particle = fs_take(&layout, home->links * sizeof *home->particle);
  home->link = fs_take(&layout, home->links * sizeof(fs_named_link));
  home->second = bricks->for_neighbours
                     ? fs_take(&layout, (size_t)home->links * home->seconds * sizeof *home->second)
                     : NULL;
  return layout.used;
}

static int compare_partners(const void *left, const void *right) {
  const fs_named_link *a = left, *b = right;
  return (a->partner > b->partner) - (a->partner < b->partner);
}

static int32_t member_of(const fs_taking_part *members, const fs_link *link) {
  return members->member ? members->member[link->own] : (int32_t)link->own;
}

/* A counting sort, in which `name` holds each particle's next link. Neighbours need no order among theirs. */
static void sort_links(const fs_taking_part *members, const fs_link link[], const fs_view *values, int rank,
                       const fs_home_links *home) {
  const int64_t links = values->count;
  fs_named_link *sorted = home->link;
  memset(home->count, 0, home->particles * sizeof *home->count);
  for (int32_t i = 0; i < links; i++)
    if (member_of(members, &link[i]) >= 0) home->count[member_of(members, &link[i])]++;
  for (int32_t i = 0, first = 0; i < home->particles; first += home->count[i++]) home->name[i] = first;
  for (int32_t i = 0; i < links; i++) {
    const int32_t own = member_of(members, &link[i]);
    if (own < 0) continue;
    const int64_t entry = home->name[own]++;
    home->particle[entry] = own;
    sorted[entry] = (fs_named_link){fs_name_of(link[i].partner_rank, link[i].partner_slot), link[i].scale};
    for (int k = 0; k < home->seconds; k++)
      home->second[home->seconds * entry + k] = fs_view_read(values, i, k);
  }
  for (int32_t i = 0; i < home->particles; i++) {
    if (!home->second)
      qsort(sorted + home->name[i] - home->count[i], home->count[i], sizeof *sorted, compare_partners);
    home->name[i] = fs_name_of(rank, members->point ? members->point[i] : i);
  }
}

static farsum_status list_at_home(fs_bricks *bricks, const fs_engine *engine, fs_taking_part members,
                                  const fs_link link[], fs_view values) {
  fs_ranks *ranks = engine->context->ranks;
  fs_home_links *home = &bricks->home;
  home->particles = members.count, home->links = 0, home->seconds = values.components;
  for (int32_t i = 0; i < values.count; i++) home->links += member_of(&members, &link[i]) >= 0;
  const size_t bytes = lay_out_home(bricks, NULL);
  fs_buffer *on_host = fs_is_on_device(engine) ? &bricks->host_scratch[0] : &home->room;
  FS_TRY(fs_reserve(ranks->host, on_host, bytes));
  FS_TRY(fs_reserve(fs_arena_of(engine), &home->room, bytes));
  (void)lay_out_home(bricks, on_host->data);
  sort_links(&members, link, &values, ranks->transport.rank, home);
  (void)lay_out_home(bricks, home->room.data);
  return on_host == &home->room ? FARSUM_OK : fs_copy(engine, home->room.data, on_host->data, bytes);
}

farsum_status fs_list_pairs_at_home(fs_bricks *bricks, const fs_engine *engine, fs_taking_part members,
                                    const fs_link link[], int32_t links) {
  fs_view depths = fs_view_of_links(link, links, offsetof(fs_link, depth), 0);
  bricks->for_neighbours = true, depths.components = 1;
  return list_at_home(bricks, engine, members, link, depths);
}

farsum_status fs_list_partners_at_home(fs_bricks *bricks, const fs_engine *engine, int32_t points,
                                       const fs_link link[], fs_view values) {
  bricks->for_neighbours = bricks->home.complete = true;
  return list_at_home(bricks, engine, (fs_taking_part){points, NULL, NULL}, link, values);
}

farsum_status fs_link_homes(fs_bricks *bricks, const fs_engine *engine) {
  fs_ranks *ranks = engine->context->ranks;
  fs_directory *directory = &engine->spread->directory;
  fs_home_links *home = &bricks->home;
  bool stale = home->version != directory->version ||
               (engine->excludes && (!home->room.data || home->particles != engine->particles));
  FS_TRY(fs_any_over(ranks, &stale, 1));
  if (!stale) return FARSUM_OK;
  if (engine->excludes) FS_TRY(fs_find_links_at_home(directory, directory, ranks, engine->particles));
  if (!bricks->has_new_points) bricks->stage = FS_UNDEALT;
  home->version = -1;
  if (engine->excludes)
    FS_TRY(list_at_home(bricks, engine, (fs_taking_part){(int32_t)engine->particles, NULL, NULL},
                        directory->home_link, (fs_view){.count = directory->home_links}));
  home->version = directory->version;
  return FARSUM_OK;
}

/* The halo's hashes are at first where the partners will be found. */
static size_t lay_out_arrivals(const fs_bricks *bricks, fs_relating *job, void *base) {
  const size_t links = bricks->links.received, halo = job->placed - job->own;
  fs_layout layout = {base, 0};
  job->first = fs_take(&layout, (job->own + 1) * sizeof *job->first);
  job->link = fs_take(&layout, links * sizeof *job->link);
  job->found = fs_take(&layout, FS_MAX(links, halo) * sizeof *job->found);
  if (!bricks->for_neighbours) return layout.used;
  job->second_value = fs_take(&layout, links * job->seconds * sizeof *job->second_value);
  job->buckets = (fs_key_sort){job->found, (int32_t)halo, (int32_t)halo + 1, NULL, NULL};
  job->buckets.order = fs_take(&layout, halo * sizeof(int32_t));
  job->buckets.start = fs_take(&layout, (halo + 2) * sizeof(int32_t));
  return layout.used;
}

static size_t lay_out_partners(fs_relating *job, size_t links, void *base) {
  fs_layout layout = {base, 0};
  job->offset = fs_take(&layout, (job->placed + 1) * sizeof *job->offset);
  job->partner = fs_take(&layout, links * sizeof *job->partner);
  job->scale = fs_take(&layout, links * sizeof *job->scale);
  job->second = job->second_value ? fs_take(&layout, links * job->seconds * sizeof *job->second) : NULL;
  return layout.used;
}

static farsum_status send_names(fs_bricks *bricks, const fs_engine *engine) {
  return fs_send_into(engine->context->ranks, &bricks->points, sizeof *bricks->home.name, bricks->home.name,
                      &bricks->names);
}

/* A link goes where its particle has gone. */
static farsum_status send_links(fs_bricks *bricks, const fs_engine *engine, fs_relating *job) {
  fs_ranks *ranks = engine->context->ranks;
  const fs_home_links *home = &bricks->home;
  fs_route *links = &bricks->links;
  fs_clear_route(engine, links, false);
  FS_TRY(fs_make_entries(ranks, links, home->links, false));
  FS_TRY(fs_move_records(ranks, links,
                         (fs_moves){bricks->points.destination, home->particle, NULL,
                                    fs_records_at(links->destination, sizeof(int32_t))},
                         home->links));
  FS_TRY(fs_plan_route(ranks, links));
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->scratch, lay_out_arrivals(bricks, job, NULL)));
  (void)lay_out_arrivals(bricks, job, bricks->scratch.data);
  FS_TRY(fs_send(ranks, &bricks->points, sizeof *home->count, home->count, job->first));
  FS_TRY(fs_send(ranks, links, sizeof *job->link, home->link, job->link));
  if (home->second)
    FS_TRY(fs_send(ranks, links, home->seconds * sizeof *home->second, home->second, job->second_value));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){job->first + job->own, 1}), 1));
  return FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){job->first, job->own + 1}));
}

/* Follows the names. A partner that is not here is asked for at its home, since only that is known. */
static farsum_status list_partners(fs_bricks *bricks, const fs_engine *engine, fs_relating *job) {
  fs_ranks *ranks = engine->context->ranks;
  fs_route *asking = &bricks->asking;
  const int32_t placed = fs_first_partner(bricks);
  *job = (fs_relating){.own = bricks->points.received,
                       .placed = placed,
                       .name = bricks->names.data,
                       .seconds = bricks->home.seconds,
                       .complete = bricks->home.complete};
  FS_TRY(send_links(bricks, engine, job));
  const int32_t links = bricks->links.received;
  FS_TRY(FS_RUN_STEP(engine, fs_hash_halo, job, job->buckets.count));
  if (job->buckets.count) FS_TRY(FS_RUN_KERNEL(engine, fs_sort_by_key, &job->buckets));
  fs_clear_route(engine, asking, true);
  FS_TRY(fs_make_entries(ranks, asking, links, false));
  job->home = asking->destination;
  FS_TRY(FS_RUN_STEP(engine, fs_seek_partners, job, job->own));
  FS_TRY(fs_plan_route(ranks, asking));
  FS_TRY(fs_plan_answers(bricks, engine, asking->received_start, &bricks->of_partners));
  FS_TRY(fs_send(ranks, asking, sizeof *job->found, job->found, bricks->of_partners.item));
  FS_TRY(fs_check_rank_load(ranks, (int64_t)placed + asking->sent));
  FS_TRY(
      fs_append_room(engine, &bricks->names, placed * sizeof *job->name, asking->sent * sizeof *job->name));
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->partner_room, lay_out_partners(job, links, NULL)));
  (void)lay_out_partners(job, links, bricks->partner_room.data);
  job->name = bricks->names.data, job->place = asking->place;
  return FS_RUN_STEP(engine, fs_list_partners, job, placed + 1);
}

farsum_status fs_relate_particles(fs_bricks *bricks, const fs_engine *engine) {
  fs_relating job;
  bricks->partners = (fs_partners){0};
  fs_clear_route(engine, &bricks->of_partners, true);
  if (!engine->excludes) return FARSUM_OK;
  FS_TRY(send_names(bricks, engine));
  FS_TRY(list_partners(bricks, engine, &job));
  bricks->partners = (fs_partners){.offset = job.offset, .partner = job.partner, .scale = job.scale};
  return FARSUM_OK;
}

/* These boxes may be of any fullness, so they are put in order by a sort. */
farsum_status fs_gather_neighbours(fs_bricks *bricks, const fs_engine *engine, const fs_bins *at_home,
                                   const int32_t *member, const int32_t depth[3], fs_neighbours *found) {
  fs_bins *bins = &bricks->bins;
  fs_tally entered;
  fs_relating job;
  FS_TRY(fs_enter_at_owners(bricks, engine, at_home, bricks->home.particles, &entered));
  const fs_key_sort by_box = {bins->box, bricks->points.received, bins->grid.numbering.boxes, bins->index,
                              bins->start};
  if (by_box.count) FS_TRY(FS_RUN_KERNEL(engine, fs_sort_by_key, &by_box));
  memcpy(bins->grid.numbering.depth, depth, sizeof bins->grid.numbering.depth);
  FS_TRY(send_names(bricks, engine));
  FS_TRY(fs_surround_brick(bricks, engine));
  FS_TRY(list_partners(bricks, engine, &job));
  *found = (fs_neighbours){job.own,    job.placed,  fs_held_count(bricks),
                           job.offset, job.partner, {job.scale, job.second}};
  const fs_route *asked = &bricks->of_partners; /* by their names, and so as points */
  return member ? fs_move_records(
                      engine->context->ranks, asked,
                      (fs_moves){member, asked->item, NULL, fs_records_at(asked->item, sizeof *member)},
                      asked->entries)
                : FARSUM_OK;
}
