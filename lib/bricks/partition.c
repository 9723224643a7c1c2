/* Cuts the lattice so that the ranks have equal work, and most particles are where they belong already. */
#include <string.h>

#include "bricks/state.h"

/* Of all ranks together, and of each at least. */
enum { SAMPLES = 1 << 16, FEWEST_SAMPLES = 1 << 10 };

/* Of a sum's work: what goes with the boxes, and not with their particles. */
#define SHARE_OF_BOXES 0.15

/* Over the work for one particle: moving it, holding it in a halo, and taking its share of the expansions
 * from the bricks to the planes. */
#define COST_OF_MOVE 0.2
#define COST_OF_HALO 0.1
#define COST_OF_PLANES 0.1
#define USUAL_DEPTH 2

/* Of a layer: it goes to the lower slot if more than this belongs there. Even ones would sit on a tie at a
 * half. */
#define MOST_LEFT_OVER 0.43

/* A region that is half of an edge has a mean phase of length 0.64, and chance gives FEWEST_SAMPLES one of
 * 0.03. */
#define CLEARLY_NARROWER 0.1

/* Of the last edge's length. Boxes are sized by the first edge, which must stay about the shortest. */
#define SHORTEST_LAST_EDGE 0.7

farsum_status fs_orient_to_regions(const fs_engine *engine, const fs_points *points, fs_lattice *lattice) {
  if (lattice->periodic < 3 || fs_rank_count(engine->context->ranks) == 1) return FARSUM_OK;
  const int64_t count = fs_point_count(points);
  const fs_region_survey job = {*points, *lattice, (int32_t)FS_MIN(count, FEWEST_SAMPLES)};
  fs_tally found;
  double narrowness[3];
  FS_TRY(FS_RUN_TALLY(engine, fs_survey_region, &job, job.samples, &found));
  for (int a = 0; a < 3; a++)
    narrowness[a] = hypot(found.sum[a], found.sum[3 + a]) / FS_MAX(job.samples, 1) * (double)count /
                    (double)engine->whole.points;
  FS_TRY(fs_sum_over(engine->context->ranks, narrowness, 3));
  int last = 2;
  for (int a = 1; a >= 0; a--)
    if (narrowness[a] > narrowness[last] + CLEARLY_NARROWER &&
        fs_length(lattice->edge[a]) >= SHORTEST_LAST_EDGE * fs_length(lattice->edge[2]))
      last = a;
  for (int a = 0; a < 3; a++) {
    const int from = a == 2 ? last : a + (a >= last);
    memcpy(lattice->edge[a], job.lattice.edge[from], sizeof *lattice->edge);
    memcpy(lattice->dual[a], job.lattice.dual[from], sizeof *lattice->dual);
    memcpy(lattice->rounding[a], job.lattice.rounding[from], sizeof *lattice->rounding);
  }
  return FARSUM_OK;
}

/* Along each axis, the particles in each layer of boxes. */
typedef struct {
  double *along[3];
} profile;

typedef struct {
  fs_partition *partition;
  profile own, all;
  double particles[2]; /* here, and on all ranks */
  int ranks;
} survey;

static int32_t layers_of(const fs_numbering *numbering) {
  return numbering->wrap[0][0] + numbering->wrap[1][1] + numbering->wrap[2][2];
}

static profile profile_at(double *first, const fs_numbering *numbering) {
  return (profile){
      {first, first + numbering->wrap[0][0], first + numbering->wrap[0][0] + numbering->wrap[1][1]}};
}

static size_t lay_out(fs_partition *partition, int ranks, int32_t *base) {
  fs_layout layout = {(char *)base, 0};
  for (int a = 0; a < 3; a++) {
    partition->slot[a] = fs_take(&layout, partition->numbering.wrap[a][a] * sizeof(int32_t));
    partition->cut[a] = fs_take(&layout, (ranks + 1) * sizeof(int32_t));
  }
  partition->rank = fs_take(&layout, ranks * sizeof(int32_t));
  return layout.used;
}

static farsum_status take_samples(fs_bricks *bricks, const fs_engine *engine, fs_box_sampling job,
                                  const survey *found) {
  const size_t bytes = job.samples * sizeof *job.sample;
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->scratch, bytes));
  FS_TRY(fs_reserve(&engine->context->host, &bricks->host_scratch[1], bytes));
  job.sample = bricks->scratch.data;
  int32_t *box = bricks->host_scratch[1].data;
  FS_TRY(FS_RUN_STEP(engine, fs_sample_box, &job, job.samples));
  FS_TRY(fs_copy(engine, box, job.sample, bytes));
  const double weight = (double)job.particles / FS_MAX(job.samples, 1);
  for (int32_t i = 0; i < job.samples; i++) {
    const fs_box_index index = fs_index_of(&found->partition->numbering, box[i]);
    for (int a = 0; a < 3; a++) found->own.along[a][index.along[a]] += weight;
  }
  return FARSUM_OK;
}

/* What one axis's cuts come to: the largest slot's share of the work; and the slot with most of this rank's
 * particles, and its share of those. */
typedef struct {
  double busiest, staying;
  int32_t nearest;
} cutting;

static cutting cut_axis(const survey *found, int a, int32_t slots) {
  fs_partition *partition = found->partition;
  const int32_t layers = partition->numbering.wrap[a][a];
  cutting made = {0};
  double done = 0;
  partition->slots[a] = slots, partition->cut[a][0] = 0;
  for (int32_t slot = 0, layer = 0; slot < slots; slot++) {
    const double before = done;
    double own = 0;
    for (; layer < layers; layer++) {
      const double work =
          (1 - SHARE_OF_BOXES) * found->all.along[a][layer] / found->particles[1] + SHARE_OF_BOXES / layers;
      if (slot + 1 < slots && done + MOST_LEFT_OVER * work >= (slot + 1.0) / slots) break;
      done += work, own += found->own.along[a][layer] / fmax(found->particles[0], 1),
          partition->slot[a][layer] = slot;
    }
    partition->cut[a][slot + 1] = layer, made.busiest = fmax(made.busiest, done - before);
    if (own > made.staying) made.staying = own, made.nearest = slot;
  }
  return made;
}

/* This rank's term in the cost of so many slots. It claims a brick, with the particles that it has there. */
static double cut(const survey *found, const int32_t slots[3], double claim[2]) {
  double busiest = found->ranks, with_halo = 1;
  claim[0] = 0, claim[1] = found->particles[0];
  for (int a = 0; a < 3; a++) {
    const cutting made = cut_axis(found, a, slots[a]);
    busiest *= made.busiest, claim[0] = claim[0] * slots[a] + made.nearest, claim[1] *= made.staying;
    if (slots[a] > 1) with_halo *= 1 + 2.0 * USUAL_DEPTH * slots[a] / found->partition->numbering.wrap[a][a];
  }
  return (busiest + COST_OF_HALO * with_halo - COST_OF_PLANES / (slots[0] * slots[1])) / found->ranks -
         COST_OF_MOVE * claim[1] / found->particles[1];
}

/* Each way to write the count of ranks as three factors. `slots` may be null, to count them. */
static int list_factors(int ranks, int32_t (*slots)[3]) {
  int ways = 0;
  for (int a = 1; a <= ranks; a++)
    for (int b = 1; ranks % a == 0 && b <= ranks / a; b++) {
      if (ranks / a % b) continue;
      if (slots) slots[ways][0] = a, slots[ways][1] = b, slots[ways][2] = ranks / a / b;
      ways++;
    }
  return ways;
}

/* A brick goes to the rank that claims it with most particles, and the rest go round in order. Returns this
 * rank's. */
static int32_t grant_claims(const fs_ranks *ranks, double (*claim)[2], int32_t owner[]) {
  const int count = fs_rank_count(ranks);
  int32_t own = 0;
  for (int brick = 0; brick < count; brick++) owner[brick] = FS_NOWHERE;
  for (int rank = 0; rank < count; rank++) {
    int32_t *holder = &owner[(int)claim[rank][0]];
    if (*holder == FS_NOWHERE || claim[rank][1] > claim[*holder][1]) *holder = rank;
  }
  for (int brick = 0, rank = 0; brick < count; brick++) {
    for (; owner[brick] == FS_NOWHERE; rank++)
      if (owner[(int)claim[rank][0]] != rank) owner[brick] = rank;
    if (owner[brick] == ranks->transport.rank) own = brick;
  }
  return own;
}

static farsum_status choose(fs_bricks *bricks, fs_ranks *ranks, const survey *found) {
  const int ways = list_factors(found->ranks, NULL);
  const size_t claims = found->ranks * sizeof(double[2]);
  FS_TRY(fs_reserve(ranks->host, &bricks->host_scratch[1],
                    claims + ways * (sizeof(double) + sizeof(int32_t[3]))));
  double(*claim)[2] = memset(bricks->host_scratch[1].data, 0, claims), *cost = claim[found->ranks],
  *own = claim[ranks->transport.rank];
  int32_t(*slots)[3] = (void *)(cost + ways);
  (void)list_factors(found->ranks, slots);
  for (int way = 0; way < ways; way++) cost[way] = cut(found, slots[way], own);
  FS_TRY(fs_sum_over(ranks, cost, ways));
  int best = 0;
  for (int way = 1; way < ways; way++) best = cost[way] < cost[best] ? way : best;
  (void)cut(found, slots[best], own);
  FS_TRY(fs_sum_over(ranks, *claim, 2 * (int64_t)found->ranks));
  bricks->own = fs_brick_at(found->partition, grant_claims(ranks, claim, found->partition->rank));
  return FARSUM_OK;
}

farsum_status fs_choose_partition(fs_bricks *bricks, const fs_engine *engine, const fs_bins *at_home,
                                  int32_t particles) {
  fs_ranks *ranks = engine->context->ranks;
  const fs_numbering *numbering = &at_home->grid.numbering;
  const int count = fs_rank_count(ranks), layers = layers_of(numbering);
  bricks->partition.numbering = *numbering;
  const size_t bytes = lay_out(&bricks->partition, count, NULL);
  FS_TRY(fs_reserve(ranks->host, &bricks->partition_room[0], bytes));
  FS_TRY(fs_reserve(fs_arena_of(engine), &bricks->partition_room[1], bytes));
  FS_TRY(fs_reserve(ranks->host, &bricks->host_scratch[0], layers * sizeof(double[2])));
  (void)lay_out(&bricks->partition, count, bricks->partition_room[0].data);
  double *own = memset(bricks->host_scratch[0].data, 0, layers * sizeof(double));
  survey found = {&bricks->partition,
                  profile_at(own, numbering),
                  profile_at(own + layers, numbering),
                  {particles, 0},
                  count};
  const int32_t samples = count > 1 ? FS_MIN(particles, FS_MAX(SAMPLES / count, FEWEST_SAMPLES)) : 0;
  FS_TRY(take_samples(bricks, engine, (fs_box_sampling){at_home->box, NULL, particles, samples}, &found));
  FS_TRY(fs_sum_over(ranks, memcpy(own + layers, own, layers * sizeof(double)), layers));
  for (int32_t layer = 0; layer < numbering->wrap[0][0]; layer++)
    found.particles[1] += found.all.along[0][layer];
  found.particles[1] = fmax(found.particles[1], 1);
  FS_TRY(choose(bricks, ranks, &found));
  bricks->on_back_end = bricks->partition;
  (void)lay_out(&bricks->on_back_end, count, bricks->partition_room[1].data);
  return fs_copy(engine, bricks->partition_room[1].data, bricks->partition_room[0].data, bytes);
}
