/* Exclusions. The directory is asked only when they or the indices change, and tells each home the names of
 * its particles' partners. Those go to the owners with the particles. */
#include <stdlib.h>
#include <string.h>

#include "boxes/steps.h"
#include "bricks/state.h"
#include "mpi/state.h"

static size_t lay_out_home(fs_home_links *home, void *base) {
  fs_layout layout = {base, 0};
  home->name = fs_take(&layout, home->particles * sizeof *home->name);
  home->count = fs_take(&layout, (home->particles + 1) * sizeof *home->count);
  home->particle = fs_take(&layout, home->links * sizeof *home->particle);
  home->link = fs_take(&layout, home->links * sizeof(fs_named_link));
  return layout.used;
}

static int compare_partners(const void *left, const void *right) {
  const fs_named_link *a = left, *b = right;
  return (a->partner > b->partner) - (a->partner < b->partner);
}

/* A counting sort, in which `name` holds each particle's next link. */
static void sort_links(const fs_directory *directory, int rank, const fs_home_links *home) {
  fs_named_link *sorted = home->link;
  const fs_link *end = directory->link + directory->links;
  memset(home->count, 0, home->particles * sizeof *home->count);
  for (const fs_link *link = directory->link; link < end; link++) home->count[link->own]++;
  for (int32_t i = 0, first = 0; i < home->particles; first += home->count[i++]) home->name[i] = first;
  for (const fs_link *link = directory->link; link < end; link++) {
    const int64_t entry = home->name[link->own]++;
    home->particle[entry] = (int32_t)link->own;
    sorted[entry] = (fs_named_link){fs_name_of(link->partner_rank, link->partner_slot), link->scale};
  }
  for (int32_t i = 0; i < home->particles; i++) {
    qsort(sorted + home->name[i] - home->count[i], home->count[i], sizeof *sorted, compare_partners);
    home->name[i] = fs_name_of(rank, i);
  }
}

farsum_status fs_link_homes(fs_bricks *bricks, const fs_engine *engine) {
  fs_ranks *ranks = engine->context->ranks;
  fs_directory *directory = &engine->spread->directory;
  fs_home_links *home = &bricks->home;
  bool stale = home->version != directory->version ||
               (engine->excludes && (!home->room.data || home->particles != engine->particles));
  FS_TRY(fs_any_over(ranks, &stale, 1));
  if (!stale) return FARSUM_OK;
  if (engine->excludes) FS_TRY(fs_find_links_at_home(directory, ranks, engine->particles));
  if (!bricks->has_new_points) bricks->stage = FS_UNDEALT;
  home->version = -1, home->particles = engine->excludes ? (int32_t)engine->particles : 0,
  home->links = engine->excludes ? directory->links : 0;
  const size_t bytes = lay_out_home(home, NULL);
  fs_buffer *on_host = fs_is_on_device(engine) ? &bricks->host_scratch[0] : &home->room;
  FS_TRY(fs_reserve(ranks->host, on_host, bytes));
  FS_TRY(fs_reserve(fs_arena_of(engine), &home->room, bytes));
  (void)lay_out_home(home, on_host->data);
  if (engine->excludes) sort_links(directory, ranks->transport.rank, home);
  if (on_host != &home->room) FS_TRY(fs_copy(engine, home->room.data, on_host->data, bytes));
  (void)lay_out_home(home, home->room.data);
  home->version = directory->version;
  return FARSUM_OK;
}

static size_t lay_out_arrivals(fs_relating *job, size_t links, void *base) {
  fs_layout layout = {base, 0};
  job->first = fs_take(&layout, (job->own + 1) * sizeof *job->first);
  job->link = fs_take(&layout, links * sizeof *job->link);
  job->found = fs_take(&layout, links * sizeof *job->found);
  return layout.used;
}

static size_t lay_out_partners(fs_relating *job, size_t links, void *base) {
  fs_layout layout = {base, 0};
  job->offset = fs_take(&layout, (job->own + 1) * sizeof *job->offset);
  job->partner = fs_take(&layout, links * sizeof *job->partner);
  job->scale = fs_take(&layout, links * sizeof *job->scale);
  return layout.used;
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
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->scratch, lay_out_arrivals(job, links->received, NULL)));
  (void)lay_out_arrivals(job, links->received, bricks->scratch.data);
  FS_TRY(fs_send_into(ranks, &bricks->points, sizeof *home->name, home->name, &bricks->names));
  FS_TRY(fs_send(ranks, &bricks->points, sizeof *home->count, home->count, job->first));
  FS_TRY(fs_send(ranks, links, sizeof *job->link, home->link, job->link));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){job->first + job->own, 1}), 1));
  return FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){job->first, job->own + 1}));
}

/* A partner that is not here is asked for at its home, since only that is known. */
farsum_status fs_relate_particles(fs_bricks *bricks, const fs_engine *engine) {
  fs_ranks *ranks = engine->context->ranks;
  fs_route *asking = &bricks->asking;
  fs_relating job = {.own = bricks->points.received};
  bricks->partners = (fs_partners){0};
  fs_clear_route(engine, &bricks->of_partners, true);
  if (!engine->excludes) return FARSUM_OK;
  FS_TRY(send_links(bricks, engine, &job));
  const int32_t links = bricks->links.received;
  fs_clear_route(engine, asking, true);
  FS_TRY(fs_make_entries(ranks, asking, links, false));
  job.name = bricks->names.data, job.home = asking->destination;
  FS_TRY(FS_RUN_STEP(engine, fs_seek_partners, &job, job.own));
  FS_TRY(fs_plan_route(ranks, asking));
  FS_TRY(fs_plan_answers(bricks, engine, asking->received_start, &bricks->of_partners));
  FS_TRY(fs_send(ranks, asking, sizeof *job.found, job.found, bricks->of_partners.item));
  FS_TRY(fs_check_rank_load(ranks, (int64_t)job.own + asking->sent));
  FS_TRY(fs_append_room(engine, &bricks->names, job.own * sizeof *job.name, asking->sent * sizeof *job.name));
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->partner_room, lay_out_partners(&job, links, NULL)));
  (void)lay_out_partners(&job, links, bricks->partner_room.data);
  job.name = bricks->names.data, job.place = asking->place;
  bricks->partners = (fs_partners){.offset = job.offset, .partner = job.partner, .scale = job.scale};
  return FS_RUN_STEP(engine, fs_list_partners, &job, job.own + 1);
}
