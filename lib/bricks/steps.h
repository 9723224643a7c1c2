/* The steps (sum/steps.h) that take particles to their bricks, and expansions to their waves. */
#ifndef FS_BRICKS_STEPS_H
#define FS_BRICKS_STEPS_H

#include "boxes/verdict.h"
#include "boxes/waves.h"
#include "bricks/partition.h"
#include "routes/steps.h"

/* One from each of so many equal runs, at a place that no crystal's period matches. */
FS_SHARED int64_t fs_sampled_particle(int64_t particles, int64_t samples, int64_t item) {
  const int64_t first = item * particles / samples, end = (item + 1) * particles / samples;
  return first + ((int64_t)((uint32_t)item * 0x9E3779B9U) * (end - first) >> 32);
}

typedef struct {
  fs_points points;
  fs_lattice lattice;
  int32_t samples;
} fs_region_survey;

/* The sums are of the cosine and the sine of the phase along each edge. */
FS_SHARED void fs_survey_region(const fs_region_survey *job, int64_t item, fs_tally *tally) {
  const fs_position at =
      fs_read_point(&job->points, fs_sampled_particle(fs_point_count(&job->points), job->samples, item));
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const double turns = fs_dot(job->lattice.dual[a], at.along), angle = FS_TWO_PI * (turns - rint(turns));
    tally->sum[a] += cos(angle), tally->sum[3 + a] += sin(angle);
  }
}

typedef struct {
  const int32_t *box; /* [particle] */
  int32_t *sample, particles, samples;
} fs_box_sampling;

FS_SHARED void fs_sample_box(const fs_box_sampling *job, int64_t item) {
  job->sample[item] = job->box[fs_sampled_particle(job->particles, job->samples, item)];
}

typedef struct {
  int32_t box, corner;
} fs_dealt_point;

typedef struct {
  fs_partition partition;
  const int32_t *box;    /* [particle], at home */
  const uint8_t *corner; /* or null */
  int32_t *destination;
  const int32_t *place;
  fs_outbox outbox;
} fs_dealing;

FS_SHARED void fs_address_point(const fs_dealing *job, int64_t particle) {
  job->destination[particle] = fs_owner_of_box(&job->partition, job->box[particle]).rank;
}

FS_SHARED void fs_deal_point(const fs_dealing *job, int64_t particle) {
  const fs_dealt_point point = {fs_owner_of_box(&job->partition, job->box[particle]).box,
                                job->corner ? job->corner[particle] : 0};
  *(fs_dealt_point *)fs_record_in(&job->outbox, job->place[particle]) = point;
}

typedef struct {
  fs_bins bins;
  const fs_dealt_point *point;
} fs_box_arrivals;

FS_SHARED void fs_enter_arrival(const fs_box_arrivals *job, int64_t particle, fs_tally *tally) {
  const fs_dealt_point point = job->point[particle];
  job->bins.box[particle] = point.box, job->bins.corner[particle] = (uint8_t)point.corner;
  fs_enter_box(&job->bins, particle, point.box, tally);
}

/* A particle's name is its home and its index there, so a brick's own particles have rising ones. */
FS_SHARED int64_t fs_name_of(int32_t home, int32_t index) { return (int64_t)home << 32 | index; }

typedef struct {
  int64_t partner;
  double scale;
} fs_named_link;

typedef struct {
  int32_t own, placed; /* the latter have a list, and the partners from afar follow them */
  int64_t *name;       /* [particle] */
  int32_t *first;      /* [own + 1]: of its links, which go by rising partner */
  fs_named_link *link;
  /* Only for neighbours, whose partners are sought in the halo too: more values for each link, and the
   * halo by hash. */
  double *second_value, *second;
  int32_t seconds;
  bool complete; /* no pair is only to be skipped, and the lists are to rise */
  fs_key_sort buckets;
  int32_t *found,
      *home; /* [link]: the partner among the own, and FS_NOWHERE; or else the two parts of its name */
  const int32_t *place; /* [link]: among the partners from other ranks */
  int64_t *offset;      /* these are as in fs_partners */
  int32_t *partner;
  double *scale;
} fs_relating;

/* No partner is further off in the order than in its name, and those of a molecule are next to each other. */
FS_SHARED int32_t fs_particle_named(const fs_relating *job, int64_t particle, int64_t name) {
  const int64_t furthest = particle + (name - job->name[particle]);
  int64_t low = FS_MAX(FS_MIN(furthest, particle), 0),
          last = FS_MIN(FS_MAX(furthest, particle), job->own - 1);
  if (furthest >= low && furthest <= last && job->name[furthest] == name) return (int32_t)furthest;
  while (low < last) {
    const int64_t middle = (low + last) / 2;
    if (job->name[middle] < name)
      low = middle + 1;
    else
      last = middle;
  }
  return job->name[low] == name ? (int32_t)low : FS_NOWHERE;
}

FS_SHARED int32_t fs_bucket_of(const fs_relating *job, int64_t name) {
  return (int32_t)(((uint64_t)name * 0x9E3779B97F4A7C15U >> 32) * (uint64_t)job->buckets.keys >> 32);
}

FS_SHARED void fs_hash_halo(const fs_relating *job, int64_t item) {
  job->found[item] = fs_bucket_of(job, job->name[job->own + item]);
}

/* A pair that is only to be skipped needs no partner from afar, and then names the particle itself. */
FS_SHARED int32_t fs_neighbour_named(const fs_relating *job, int64_t particle, int32_t link) {
  const fs_key_sort *halo = &job->buckets;
  const int64_t name = job->link[link].partner;
  const int32_t bucket = fs_bucket_of(job, name);
  for (int32_t i = halo->count ? halo->start[bucket] : 0; halo->count && i < halo->start[bucket + 1]; i++)
    if (job->name[job->own + halo->order[i]] == name) return job->own + halo->order[i];
  return !job->complete && job->link[link].scale == 0 && job->second_value[link] == 0 ? (int32_t)particle
                                                                                      : FS_NOWHERE;
}

FS_SHARED void fs_seek_partners(const fs_relating *job, int64_t particle) {
  for (int32_t link = job->first[particle]; link < job->first[particle + 1]; link++) {
    const int64_t name = job->link[link].partner;
    int32_t own = fs_particle_named(job, particle, name);
    if (own < 0 && job->second_value) own = fs_neighbour_named(job, particle, link);
    job->found[link] = own < 0 ? (int32_t)name : own,
    job->home[link] = own < 0 ? (int32_t)(name >> 32) : FS_NOWHERE;
  }
}

FS_SHARED void fs_swap_values(double *values, int64_t one, int64_t other) {
  const double kept = values[one];
  values[one] = values[other], values[other] = kept;
}

/* Shell's sort. */
FS_SHARED void fs_order_partners(const fs_relating *job, int64_t first, int64_t end) {
  for (int64_t gap = end - first; gap > 1;) {
    gap = (gap + 1) / 3;
    for (int64_t next = first + gap; next < end; next++)
      for (int64_t i = next; i >= first + gap && job->partner[i - gap] > job->partner[i]; i -= gap) {
        const int32_t lower = job->partner[i];
        job->partner[i] = job->partner[i - gap], job->partner[i - gap] = lower;
        fs_swap_values(job->scale, i, i - gap);
        for (int k = 0; k < job->seconds; k++)
          fs_swap_values(job->second + k, job->seconds * i, job->seconds * (i - gap));
      }
  }
}

/* The partners from other ranks come last, so that the list still rises. There is one item more than lists.
 */
FS_SHARED void fs_list_partners(const fs_relating *job, int64_t particle) {
  int64_t entry = job->offset[particle] = job->first[FS_MIN(particle, job->own)];
  for (int foreign = 0; particle < job->own && foreign < 2; foreign++)
    for (int32_t link = job->first[particle]; link < job->first[particle + 1]; link++) {
      if ((job->home[link] != FS_NOWHERE) != foreign) continue;
      const int32_t partner = foreign ? job->placed + job->place[link] : job->found[link];
      if (foreign) job->name[partner] = job->link[link].partner;
      for (int k = 0; k < job->seconds; k++)
        job->second[job->seconds * entry + k] = job->second_value[(int64_t)job->seconds * link + k];
      job->partner[entry] = partner, job->scale[entry++] = job->link[link].scale;
    }
  if (job->complete) fs_order_partners(job, job->offset[particle], entry);
}

/* An item is an entry of the brick's `around`. Where several are one box, only one asks for it, so that no
 * particle is held twice. */
typedef struct {
  fs_partition partition;
  fs_numbering brick;
  int32_t first[3], rank;
  int32_t *around, *owner; /* the latter FS_NOWHERE, unless the entry asks */
  const int32_t *place;    /* among the halo's boxes */
} fs_surrounding;

/* Of the entries that whole edges of the cell lead to, the first along the last axis, and then the second. */
FS_SHARED int32_t fs_first_of_copies(const fs_surrounding *job, const int32_t at[3]) {
  const fs_numbering *cell = &job->partition.numbering;
  const int32_t width[3] = {fs_width_with_halo(&job->brick, 0), fs_width_with_halo(&job->brick, 1),
                            fs_width_with_halo(&job->brick, 2)};
  for (int32_t z = at[2] % cell->wrap[2][2];; z += cell->wrap[2][2]) {
    const int32_t up = (z - at[2]) / cell->wrap[2][2], across = at[1] + up * cell->wrap[2][1];
    for (int32_t y = fs_modulo(across, cell->wrap[1][1]); y < width[1]; y += cell->wrap[1][1]) {
      const int32_t x =
          fs_modulo(at[0] + up * cell->wrap[2][0] + (y - across) / cell->wrap[1][1] * cell->wrap[1][0],
                    cell->wrap[0][0]);
      if (x < width[0]) return (x * width[1] + y) * width[2] + z;
    }
  }
}

/* Sets `asker`, which is FS_NOWHERE for one of the brick's own boxes. */
FS_SHARED fs_owned_box fs_box_at_entry(const fs_surrounding *job, int32_t entry, int32_t *asker) {
  fs_box_index index;
  int32_t at[3];
  FS_UNROLL for (int a = 2; a >= 0; a--) {
    at[a] = entry % fs_width_with_halo(&job->brick, a), entry /= fs_width_with_halo(&job->brick, a);
    index.along[a] = job->first[a] - job->brick.depth[a] + at[a];
  }
  const fs_owned_box owned = fs_owner_of_box(&job->partition, fs_number_of(&job->partition.numbering, index));
  *asker = owned.rank == job->rank ? FS_NOWHERE : fs_first_of_copies(job, at);
  return owned;
}

FS_SHARED void fs_find_box_around(const fs_surrounding *job, int64_t entry) {
  int32_t asker = 0;
  const fs_owned_box owned = fs_box_at_entry(job, (int32_t)entry, &asker);
  job->around[entry] = owned.box, job->owner[entry] = asker == entry ? owned.rank : FS_NOWHERE;
}

FS_SHARED void fs_number_box_around(const fs_surrounding *job, int64_t entry) {
  int32_t asker = 0;
  (void)fs_box_at_entry(job, (int32_t)entry, &asker);
  if (asker != FS_NOWHERE) job->around[entry] = job->brick.boxes + job->place[asker];
}

/* An item is a box that another rank has asked for. */
typedef struct {
  fs_bins bins;
  const int32_t *box;
  int32_t *count, *first; /* the latter starts as the former */
  int32_t *particle;
} fs_lending;

FS_SHARED void fs_count_lent(const fs_lending *job, int64_t item) {
  job->first[item] = job->count[item] = job->bins.start[job->box[item] + 1] - job->bins.start[job->box[item]];
}

FS_SHARED void fs_list_lent(const fs_lending *job, int64_t item) {
  for (int32_t i = 0; i < job->count[item]; i++)
    job->particle[job->first[item] + i] = job->bins.index[job->bins.start[job->box[item]] + i];
}

/* Puts the halo's boxes and places, which come in order, after the brick's own. */
typedef struct {
  int32_t *start, *index; /* from the halo's first on */
  int32_t boxes, places, first_place, first_particle;
} fs_appending;

FS_SHARED void fs_append_halo(const fs_appending *job, int64_t item) {
  if (item <= job->boxes) job->start[item] += job->first_place;
  if (item < job->places) job->index[item] = job->first_particle + (int32_t)item;
}

/* At home, with zeros for separate targets. */
typedef struct {
  fs_sorting values;
  int32_t sources;
} fs_strength_staging;

FS_SHARED void fs_stage_strength(const fs_strength_staging *job, int64_t particle) {
  job->values.sorted[particle] = particle < job->sources ? fs_scaled_value(&job->values, particle, 0) : 0;
}

typedef struct {
  fs_judging at_home;
  int32_t *copies;    /* [particle]: at home for the first step, and at the owner for the second */
  const int32_t *box; /* likewise */
  int32_t *wanted;    /* [box] */
} fs_row_dealing;

FS_SHARED void fs_count_rows(const fs_row_dealing *job, int64_t particle) {
  job->copies[particle] = fs_rows_taking(&job->at_home, (int32_t)particle);
}

FS_SHARED void fs_want_box(const fs_row_dealing *job, int64_t particle) {
  if (job->copies[particle]) (void)fs_claim_entry(&job->wanted[job->box[particle]]);
}

/* A row of expansions is a whole number of pieces of 64 bytes. Its first are wide. The rest, which are
 * doubles, travel as floats and so take one half of a piece. */
enum { FS_HALF_PIECE = 32, FS_COPYING_TEAM = 128 };

typedef struct {
  int32_t pieces, wide;
} fs_travelling_row;

/* That so many pieces of consecutive rows take on their way. */
FS_SHARED uint32_t fs_halves_of(fs_travelling_row row, uint32_t pieces) {
  return pieces + pieces / row.pieces * row.wide + FS_MIN(pieces % row.pieces, (uint32_t)row.wide);
}

/* In halves, where a block's runs of pieces start: run i at first + i / across * stride[0] + i % across *
 * stride[1]. */
typedef struct {
  int64_t first, stride[2];
  const int32_t *list; /* or, unless this is null, at first + list[i] * stride[1] */
} fs_block_side;

typedef struct {
  int64_t first_run;
  int32_t first_piece, end_piece; /* of each run, from the start of a row */
  int32_t runs, across;
  fs_block_side side[2];
} fs_block;

typedef struct {
  const fs_block *block;
  int32_t blocks;
  int from, travelling; /* sides; the latter is -1 for pieces that stay */
  fs_travelling_row row;
  void *array[2]; /* [side] */
} fs_block_copying;

typedef struct __attribute__((aligned(16), may_alias)) {
  double value[8];
} fs_wide_piece;

typedef struct __attribute__((aligned(16), may_alias)) {
  float value[8];
} fs_narrow_piece;

FS_SHARED char *fs_start_of_run(const fs_block_copying *job, const fs_block *block, int side, int32_t run) {
  const fs_block_side *at = &block->side[side];
  return (char *)job->array[side] +
         FS_HALF_PIECE * (at->first + (at->list ? at->list[run] * at->stride[1]
                                                : run / block->across * at->stride[0] +
                                                      run % block->across * at->stride[1]));
}

FS_SHARED const fs_block *fs_block_of_run(const fs_block_copying *job, int64_t number) {
  int32_t low = 0;
  for (int32_t last = job->blocks - 1; low < last;) {
    const int32_t middle = (low + last + 1) / 2;
    if (job->block[middle].first_run <= number)
      low = middle;
    else
      last = middle - 1;
  }
  return job->block + low;
}

FS_SHARED void fs_copy_piece(void *to, const void *from, bool narrows, bool widens) {
  fs_wide_piece wide;
  fs_narrow_piece narrow;
  if (widens) {
    narrow = *(const fs_narrow_piece *)from;
    FS_UNROLL for (int i = 0; i < 8; i++) wide.value[i] = narrow.value[i];
    *(fs_wide_piece *)to = wide;
  } else if (narrows) {
    wide = *(const fs_wide_piece *)from;
    FS_UNROLL for (int i = 0; i < 8; i++) narrow.value[i] = (float)wide.value[i];
    *(fs_narrow_piece *)to = narrow;
  } else {
    *(fs_wide_piece *)to = *(const fs_wide_piece *)from;
  }
}

FS_SHARED void fs_copy_run(const fs_block_copying *job, int64_t item) {
  const int team = FS_TEAM_OF(FS_COPYING_TEAM), member = (int)(item % FS_COPYING_TEAM);
  if (member >= team) return;
  const fs_block *block = fs_block_of_run(job, item / FS_COPYING_TEAM);
  const int32_t run = (int32_t)(item / FS_COPYING_TEAM - block->first_run);
  const bool packs = job->travelling == !job->from, unpacks = job->travelling == job->from;
  const char *from = fs_start_of_run(job, block, job->from, run);
  char *to = fs_start_of_run(job, block, !job->from, run);
  const uint32_t first = block->first_piece, end = block->end_piece, before = fs_halves_of(job->row, first);
  for (uint32_t piece = first + member; piece < end; piece += team) {
    const int64_t resting = 2 * (int64_t)(piece - first), moving = fs_halves_of(job->row, piece) - before;
    const bool narrow = piece % job->row.pieces >= (uint32_t)job->row.wide;
    fs_copy_piece(to + FS_HALF_PIECE * (packs ? moving : resting),
                  from + FS_HALF_PIECE * (unpacks ? moving : resting), narrow && packs, narrow && unpacks);
  }
}

#define FS_BRICK_STEPS(STEP, TALLY, KERNEL)                                                                  \
  STEP(fs_sample_box, fs_box_sampling)                                                                       \
  STEP(fs_address_point, fs_dealing)                                                                         \
  STEP(fs_deal_point, fs_dealing)                                                                            \
  STEP(fs_hash_halo, fs_relating)                                                                            \
  STEP(fs_seek_partners, fs_relating)                                                                        \
  STEP(fs_list_partners, fs_relating)                                                                        \
  STEP(fs_find_box_around, fs_surrounding)                                                                   \
  STEP(fs_number_box_around, fs_surrounding)                                                                 \
  STEP(fs_count_lent, fs_lending)                                                                            \
  STEP(fs_list_lent, fs_lending)                                                                             \
  STEP(fs_append_halo, fs_appending)                                                                         \
  STEP(fs_stage_strength, fs_strength_staging)                                                               \
  STEP(fs_count_rows, fs_row_dealing)                                                                        \
  STEP(fs_want_box, fs_row_dealing)                                                                          \
  STEP(fs_copy_run, fs_block_copying)                                                                        \
  TALLY(fs_survey_region, fs_region_survey)                                                                  \
  TALLY(fs_enter_arrival, fs_box_arrivals)
FS_DECLARE_STEPS(FS_BRICK_STEPS, 1300)

#endif
