#include "mpi/directory.h"

#include <stdlib.h>

#include "exclusions/table.h"
#include "mpi/index_map.h"

/* Runs of indices stay together, as bonded atoms do. */
static int32_t keeper_of(const fs_ranks *ranks, int64_t index) {
  return (int32_t)(fs_scramble((uint64_t)index >> 6) % (uint64_t)fs_rank_count(ranks));
}

static farsum_status start_posting(fs_directory *directory, fs_ranks *ranks, int64_t count, fs_link **link) {
  fs_clear_route(NULL, &directory->route, false);
  FS_TRY(fs_make_entries(ranks, &directory->route, count, false));
  FS_TRY(fs_reserve(ranks->host, &directory->outgoing, count * sizeof **link));
  *link = directory->outgoing.data;
  return FARSUM_OK;
}

static farsum_status deliver(fs_directory *directory, fs_ranks *ranks, fs_buffer *received) {
  FS_TRY(fs_plan_route(ranks, &directory->route));
  return fs_send_into(ranks, &directory->route, sizeof(fs_link), directory->outgoing.data, received);
}

static farsum_status deliver_to_keepers(fs_directory *directory, fs_ranks *ranks, fs_buffer *received) {
  const fs_link *link = directory->outgoing.data;
  for (int32_t i = 0; i < directory->route.entries; i++)
    directory->route.destination[i] = link[i].own < 0 ? FS_NOWHERE : keeper_of(ranks, link[i].own);
  return deliver(directory, ranks, received);
}

static int compare_links(const void *left, const void *right) {
  const fs_link *a = left, *b = right;
  const int64_t order = a->own != b->own ? a->own - b->own : a->partner - b->partner;
  return (order > 0) - (order < 0);
}

static farsum_status refuse_clash(const fs_directory *directory, fs_error *error, const fs_link *one,
                                  const fs_link *other) {
  if (directory->has_exceptions) return fs_refuse_second_well(error, one->own, one->partner);
  return one->scale != other->scale
             ? fs_refuse_clash(error, one->own, one->partner, one->scale, other->scale)
             : fs_refuse_clash(error, one->own, one->partner, one->depth, other->depth);
}

static farsum_status drop_repeats(const fs_directory *directory, fs_ranks *ranks, fs_link link[],
                                  int32_t *count) {
  int32_t kept = 0;
  qsort(link, *count, sizeof *link, compare_links);
  for (int32_t i = 0; i < *count; i++) {
    if (!kept || compare_links(&link[i], &link[kept - 1]))
      link[kept++] = link[i];
    else if (link[i].scale != link[kept - 1].scale || link[i].depth != link[kept - 1].depth)
      return fs_accuse(ranks, FS_MAX(link[i].partner_rank, link[kept - 1].partner_rank),
                       refuse_clash(directory, ranks->host->error, &link[kept - 1], &link[i]));
  }
  *count = kept;
  return FARSUM_OK;
}

farsum_status fs_start_filing(fs_directory *directory, fs_ranks *ranks, int64_t pairs, fs_link **end) {
  return start_posting(directory, ranks, 2 * pairs, end);
}

farsum_status fs_finish_filing(fs_directory *directory, fs_ranks *ranks) {
  const fs_link *end = directory->outgoing.data;
  int64_t highest = -1;
  for (int32_t i = 0; i < directory->route.entries; i++) highest = FS_MAX(highest, end[i].own);
  fs_buffer *room = &directory->kept[!directory->current];
  FS_TRY(deliver_to_keepers(directory, ranks, room));
  int32_t ends = directory->route.received;
  FS_TRY(drop_repeats(directory, ranks, room->data, &ends));
  int64_t all_ends = ends;
  FS_TRY(fs_count_over(ranks, &all_ends));
  directory->current = !directory->current, directory->version++;
  directory->ends = ends, directory->pairs = all_ends / 2, directory->highest = highest;
  return FARSUM_OK;
}

farsum_status fs_file_exclusions(fs_directory *directory, fs_ranks *ranks, const fs_view indices[2],
                                 const fs_view *scales) {
  fs_link *end = NULL;
  FS_TRY(fs_start_filing(directory, ranks, indices->count, &end));
  for (int64_t k = 0; k < indices->count; k++, end += 2) {
    int64_t index[2];
    double scale = 0;
    FS_TRY(fs_read_exclusion(ranks->host->error, indices, scales, k, FS_END_OF_INDICES, index, &scale));
    fs_put_ends(ranks, index, scale, 0, end);
  }
  return fs_finish_filing(directory, ranks);
}

farsum_status fs_file_indices(fs_directory *directory, fs_ranks *ranks, const fs_view *indices) {
  fs_buffer *room = &directory->index[!directory->current_indices];
  FS_TRY(fs_reserve(ranks->host, room, indices->count * sizeof(int64_t)));
  int64_t *index = room->data;
  for (int64_t i = 0; i < indices->count; i++) {
    index[i] = fs_view_index(indices, i);
    if (index[i] < 0 || index[i] >= FS_END_OF_INDICES)
      return fs_fail(ranks->host->error, FARSUM_ERROR_VALUE,
                     "indices: the value at index %lld is not from 0 to 2^62 - 1", (long long)i);
  }
  enum { GIVEN, CHANGED };
  bool any[] = {[GIVEN] = indices->count > 0,
                [CHANGED] =
                    indices->count != directory->indices ||
                    (indices->count && memcmp(index, directory->index[directory->current_indices].data,
                                              indices->count * sizeof *index) != 0)};
  FS_TRY(fs_any_over(ranks, any, 2));
  directory->version += any[CHANGED];
  directory->current_indices = !directory->current_indices;
  directory->has_indices = any[GIVEN], directory->indices = indices->count;
  return FARSUM_OK;
}

static farsum_status refuse_twins(fs_ranks *ranks, const fs_link *one, const fs_link *other) {
  return fs_accuse(ranks, (int)FS_MAX(one->partner, other->partner),
                   fs_fail(ranks->host->error, FARSUM_ERROR_VALUE,
                           "indices: two sources have the index %lld; the other is on rank %d",
                           (long long)one->own, (int)FS_MIN(one->partner, other->partner)));
}

/* The keepers learn where their particles are, from outgoing links that have the place as their partner's,
 * and the home as their partner. */
static farsum_status register_particles(fs_directory *directory, fs_ranks *ranks, fs_index_map *residents) {
  FS_TRY(deliver_to_keepers(directory, ranks, &directory->residents));
  FS_TRY(fs_start_map(residents, ranks->host, &directory->map, directory->route.received));
  const fs_link *link = directory->residents.data;
  for (int32_t i = 0; i < directory->route.received; i++) {
    int32_t *known = fs_look_up(residents, link[i].own);
    if (*known >= 0) return refuse_twins(ranks, &link[*known], &link[i]);
    *known = i;
  }
  return FARSUM_OK;
}

static farsum_status link_residents(fs_directory *directory, fs_ranks *ranks, fs_buffer *room,
                                    fs_link **linked, int32_t *count) {
  fs_index_map residents;
  fs_link *link = NULL;
  FS_TRY(register_particles(directory, ranks, &residents));
  const fs_link *resident = directory->residents.data, *end = directory->kept[directory->current].data;

  /* Each end tells the keeper of the other where it is. */
  FS_TRY(start_posting(directory, ranks, directory->ends, &link));
  for (int32_t i = 0; i < directory->ends; i++) {
    const int32_t found = *fs_look_up(&residents, end[i].own);
    if (found < 0)
      return fs_accuse(
          ranks, end[i].partner_rank,
          fs_fail(ranks->host->error, FARSUM_ERROR_VALUE, "%s: one has the index %lld, but no source has",
                  directory->has_exceptions ? "exceptions" : "exclusions", (long long)end[i].own));
    link[i] = (fs_link){end[i].partner,
                        end[i].own,
                        end[i].scale,
                        end[i].depth,
                        resident[found].partner_rank,
                        resident[found].partner_slot};
  }
  FS_TRY(deliver_to_keepers(directory, ranks, &directory->incoming));

  /* That keeper passes it on to the owner. */
  end = directory->incoming.data;
  FS_TRY(start_posting(directory, ranks, directory->route.received, &link));
  for (int32_t i = 0; i < directory->route.entries; i++) {
    const fs_link *place = &resident[*fs_look_up(&residents, end[i].own)];
    link[i] = end[i], link[i].own = place->partner_slot;
    directory->route.destination[i] = place->partner_rank;
  }
  FS_TRY(deliver(directory, ranks, room));
  *linked = room->data, *count = directory->route.received;
  return FARSUM_OK;
}

farsum_status fs_find_links(fs_directory *directory, fs_ranks *ranks, const int64_t tag[],
                            const fs_route *arrivals) {
  fs_link *link = NULL;
  FS_TRY(start_posting(directory, ranks, arrivals->received, &link));
  for (int home = 0; home < fs_rank_count(ranks); home++)
    for (int64_t i = arrivals->received_start[home]; i < arrivals->received_start[home + 1]; i++)
      link[i] = (fs_link){
          fs_tags_particle(tag[i]) ? tag[i] / 2 : -1, home, 0, 0, ranks->transport.rank, (int32_t)i};
  return link_residents(directory, ranks, &directory->linked, &directory->link, &directory->links);
}

static farsum_status post_homes(fs_directory *directory, const fs_directory *indexed, fs_ranks *ranks,
                                int64_t particles) {
  const int64_t *index = indexed->has_indices ? indexed->index[indexed->current_indices].data : NULL;
  const int rank = ranks->transport.rank;
  fs_link *link = NULL;
  int64_t before = 0;
  FS_TRY(fs_count_before(ranks, particles, &before));
  FS_TRY(start_posting(directory, ranks, particles, &link));
  for (int32_t i = 0; i < particles; i++)
    link[i] = (fs_link){index ? index[i] : before + i, rank, 0, 0, rank, i};
  return FARSUM_OK;
}

farsum_status fs_find_links_at_home(fs_directory *directory, const fs_directory *indexed, fs_ranks *ranks,
                                    int64_t particles) {
  FS_TRY(post_homes(directory, indexed, ranks, particles));
  return link_residents(directory, ranks, &directory->linked_at_home, &directory->home_link,
                        &directory->home_links);
}

farsum_status fs_find_homes(fs_directory *directory, fs_ranks *ranks, int64_t particles,
                            const int64_t index[], int64_t count, fs_home found[]) {
  fs_index_map residents;
  fs_link *link = NULL;
  FS_TRY(post_homes(directory, directory, ranks, particles));
  FS_TRY(register_particles(directory, ranks, &residents));
  FS_TRY(start_posting(directory, ranks, count, &link));
  for (int64_t i = 0; i < count; i++) link[i] = (fs_link){.own = index[i]};
  FS_TRY(deliver_to_keepers(directory, ranks, &directory->incoming));
  FS_TRY(fs_reserve(ranks->host, &directory->outgoing, directory->route.received * sizeof *found));
  const fs_link *asked = directory->incoming.data, *resident = directory->residents.data;
  fs_home *answer = directory->outgoing.data;
  for (int32_t i = 0; i < directory->route.received; i++) {
    const int32_t known = *fs_look_up(&residents, asked[i].own);
    answer[i] =
        known < 0 ? (fs_home){-1, 0} : (fs_home){resident[known].partner_rank, resident[known].partner_slot};
  }
  return fs_send_back(ranks, &directory->route, sizeof *answer, answer, found);
}
