/* The steps (sum/steps.h) of direct sums over stubs. The sources stay with their owners, and the targets
 * visit them. */
#ifndef FS_MPI_VISITS_H
#define FS_MPI_VISITS_H

#include "mpi/link.h"
#include "pair/higher.h"
#include "routes/steps.h"
#include "sum/pairs.h"

typedef struct {
  double at[3], length;
  int32_t place; /* -1 if no row takes it */
  int32_t slot;  /* -1 for a separate target */
} fs_visitor;

/* The same targets visit each owner. */
typedef struct {
  fs_arrays arrays;
  const int32_t *listed; /* places; null for all */
  int32_t first, count;  /* among those */
  int32_t owners;
  fs_outbox outbox;
  const fs_field *answer; /* [owner][target] */
} fs_visiting;

FS_SHARED int32_t fs_place_of_visitor(const fs_visiting *job, int64_t target) {
  return (int32_t)fs_indexed(job->listed, job->first + target);
}

FS_SHARED void fs_pack_visitor(const fs_visiting *job, int64_t record) {
  const fs_arrays *arrays = &job->arrays;
  const int32_t place = fs_place_of_visitor(job, record % job->count);
  const fs_visitor visitor = {
      {arrays->tree.target[0][place], arrays->tree.target[1][place], arrays->tree.target[2][place]},
      arrays->softening.target ? arrays->softening.target[place] : 0,
      fs_is_taken(arrays, place) ? place : -1,
      arrays->tree.separate_targets ? -1 : arrays->tree.source_index[place]};
  *(fs_visitor *)fs_record_in(&job->outbox, record) = visitor;
}

FS_SHARED void fs_add_answers(const fs_visiting *job, int64_t target) {
  const int32_t place = fs_place_of_visitor(job, target);
  fs_field sum = fs_no_field();
  if (!fs_is_taken(&job->arrays, place)) return;
  for (int64_t owner = 0; owner < job->owners; owner++)
    sum = fs_add_fields(sum, job->answer[owner * job->count + target]);
  fs_add_to_result(&job->arrays, place, sum);
}

/* A visitor's sum is cut into parts, which take runs of the stubs' sources in turn. */
typedef struct {
  fs_arrays arrays;
  fs_lattice lattice;
  fs_visitor *visitor;
  int32_t ranks, parts;
  const int32_t *first_visitor, *first_stub, *first_link; /* [rank], and the total */
  const int32_t *cell;                                    /* [stub] */
  const fs_link *link;            /* each rank's far links whose partners are here, by rising slot */
  const fs_higher_source *higher; /* [place]; or null */
  fs_field *part;                 /* [visitor][part] */
  fs_outbox outbox;
} fs_hosting;

enum { FS_HOSTING_TEAM = 32, FS_HOSTED_RUN = 1024 };

typedef struct {
  const fs_link *link;
  int32_t count;
} fs_links;

FS_SHARED fs_links fs_links_of_visitor(const fs_hosting *job, int32_t rank, int32_t slot) {
  const int32_t last = job->first_link[rank + 1];
  int32_t low = job->first_link[rank], count = 0;
  for (int32_t end = last; low < end;) {
    const int32_t middle = low + (end - low) / 2;
    if (job->link[middle].own < slot)
      low = middle + 1;
    else
      end = middle;
  }
  while (low + count < last && job->link[low + count].own == slot) count++;
  const fs_links links = {count ? job->link + low : NULL, count};
  return links;
}

/* The link whose partner is the first source from a place on, unless the pair is with an image; or null. */
FS_SHARED const fs_link *fs_next_partner(const fs_hosting *job, const fs_tree *tree, fs_links links,
                                         int32_t first, int32_t *end) {
  const fs_link *next = NULL;
  for (int32_t i = 0; i < links.count; i++) {
    const int32_t place = tree->target_rank[links.link[i].partner_slot];
    if (place < first || place >= *end) continue;
    fs_image image = fs_image_at(tree, 0, place);
    if (!fs_move_to_nearest(&job->lattice, image.apart)) next = &links.link[i], *end = place;
  }
  return next;
}

/* Of every `stride`th place, at the arrays' only target. */
FS_SHARED fs_field fs_sum_hosted_higher(const fs_hosting *job, const fs_tree *tree, int32_t first,
                                        int32_t end, int stride) {
  double sum[FS_SUMS] = {0};
  for (int32_t place = first; place < end; place += stride) {
    const fs_image image = fs_image_at(tree, 0, place);
    fs_add_higher_term(sum, true, 3, &job->higher[place], image.apart,
                       fs_inverse_sqrt(fs_dot(image.apart, image.apart)), 1);
  }
  return fs_field_of(sum, 1);
}

/* A member's share, at the arrays' only target. No stub is within the reach of a law that ends. */
FS_SHARED fs_field fs_sum_hosted_run(const fs_hosting *job, const fs_arrays *arrays, fs_links links,
                                     int32_t first, int32_t end, int member, int team) {
  fs_field sum = fs_no_field();
  for (int32_t stop = end; first < end; first = stop + 1, stop = end) {
    const fs_link *link = fs_next_partner(job, &arrays->tree, links, first, &stop);
    sum = fs_add_fields(sum, fs_sum_sources(arrays, 0, first + member, stop, team, INFINITY));
    if (job->higher)
      sum = fs_add_fields(sum, fs_sum_hosted_higher(job, &arrays->tree, first + member, stop, team));
    if (!link || link->scale == 0 || member) continue;
    fs_field term = fs_term_at(arrays, 0, stop);
    if (job->higher) term = fs_add_fields(term, fs_sum_hosted_higher(job, &arrays->tree, stop, stop + 1, 1));
    sum = fs_add_fields(sum, fs_scale_field(term, link->scale));
  }
  return sum;
}

FS_SHARED int64_t fs_first_hosted_run(const fs_hosting *job, int32_t stub, int32_t part) {
  return (int64_t)FS_HOSTED_RUN * ((part + stub) % job->parts);
}

/* All members return the sum. */
FS_SHARED fs_field fs_sum_at_visitor(const fs_hosting *job, int32_t number, int32_t part, int member) {
  const int team = FS_TEAM_OF(FS_HOSTING_TEAM);
  fs_visitor *visitor = &job->visitor[number];
  fs_field sum = fs_no_field();
  if (visitor->place < 0) return sum;
  const int32_t rank = fs_run_holding(job->first_visitor, job->ranks, number),
                last = job->first_stub[rank + 1];
  const fs_links links = fs_links_of_visitor(job, rank, visitor->slot);
  fs_arrays arrays = job->arrays;
  arrays.tree.separate_targets = true, arrays.softening.target = &visitor->length;
  FS_UNROLL for (int k = 0; k < 3; k++) arrays.tree.target[k] = &visitor->at[k];
  for (int32_t first = job->first_stub[rank]; first < last; first += team) {
    const bool has_run = first + member < last && fs_first_hosted_run(job, first + member, part) <
                                                      arrays.tree.cell[job->cell[first + member]].sources;
    for (uint32_t left = fs_team_vote(team, has_run); left; left &= left - 1) {
      const int32_t stub = first + fs_lowest_bit(left);
      const fs_cell cell = arrays.tree.cell[job->cell[stub]];
      const int32_t end = cell.first_source + cell.sources;
      for (int64_t run = cell.first_source + fs_first_hosted_run(job, stub, part); run < end;
           run += (int64_t)FS_HOSTED_RUN * job->parts)
        sum = fs_add_fields(sum, fs_sum_hosted_run(job, &arrays, links, (int32_t)run,
                                                   (int32_t)FS_MIN(run + FS_HOSTED_RUN, end), member, team));
    }
  }
  fs_team_add(team, &sum.potential, 1), fs_team_add(team, sum.gradient, 3);
  fs_team_add(team, sum.hessian.entry, 6);
  return sum;
}

FS_SHARED void fs_host_visitor(const fs_hosting *job, int64_t item) {
  const int32_t slot = (int32_t)(item / FS_HOSTING_TEAM), member = (int32_t)(item % FS_HOSTING_TEAM);
  if (member >= FS_TEAM_OF(FS_HOSTING_TEAM)) return;
  const fs_field sum = fs_sum_at_visitor(job, slot / job->parts, slot % job->parts, member);
  if (member == 0) job->part[slot] = sum;
}

FS_SHARED void fs_answer_visitor(const fs_hosting *job, int64_t visitor) {
  fs_field sum = fs_no_field();
  for (int32_t part = 0; part < job->parts; part++)
    sum = fs_add_fields(sum, job->part[visitor * job->parts + part]);
  *(fs_field *)fs_record_in(&job->outbox, visitor) = sum;
}

#endif
