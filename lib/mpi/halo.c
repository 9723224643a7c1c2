/* One walk of the owned tree serves all other ranks. A cell is a stub to a rank if it lies wholly in this
 * one's domain, and at least its own side from all of that rank's targets. Otherwise its children are asked,
 * and a leaf's sources go into the halo. */
#include "mpi/state.h"

/* Up to this many sources beyond its stand-ins, a cell is cheaper in the halo. */
enum { FEW_SOURCES = 8 };

/* Of the tolerance: what it may cost to give a cell's sources one length. */
#define SHARE_OF_MIXING 0.05

/* A cell's softening lengths: their bounds, and the distinct ones unless there are more than FS_MOST_SPECIES.
 */
typedef struct {
  double least, most, length[FS_MOST_SPECIES];
  int species;
} mixture;

static void mix_in(mixture *mix, double length) {
  mix->least = mix->species ? fmin(mix->least, length) : length, mix->most = fmax(mix->most, length);
  for (int i = 0; i < FS_MIN(mix->species, FS_MOST_SPECIES); i++)
    if (mix->length[i] == length) return;
  if (mix->species < FS_MOST_SPECIES) mix->length[mix->species] = length;
  mix->species = FS_MIN(mix->species, FS_MOST_SPECIES) + 1;
}

static void merge_mixtures(mixture *mix, const mixture *part) {
  for (int i = 0; i < FS_MIN(part->species, FS_MOST_SPECIES); i++) mix_in(mix, part->length[i]);
  if (part->species <= FS_MOST_SPECIES) return;
  mix_in(mix, part->least), mix_in(mix, part->most);
  mix->species = part->species;
}

static void find_mixtures(const fs_spread *spread, mixture mix[]) {
  const fs_tree *tree = &spread->owned.tree;
  const double *length = spread->owned_lengths.data;
  memset(mix, 0, 8 * (size_t)tree->groups * sizeof *mix);
  for (int32_t cell = 8 * tree->groups - 1; cell >= 0; cell--) {
    const fs_cell range = tree->cell[cell];
    for (int32_t i = 0; fs_is_leaf(tree, cell) && i < range.sources; i++)
      mix_in(&mix[cell], fmax(length[range.first_source + i], fs_harmless_length(&spread->softening)));
    if (cell >= 8) merge_mixtures(&mix[tree->group[cell >> 3].parent], &mix[cell]);
  }
}

typedef struct {
  fs_spread *spread;
  const mixture *mixtures; /* [cell]; null if all pairs have one length */
  mixture common;
  int32_t *peer;    /* other ranks; a cell is asked for some first ones */
  int32_t *near_to; /* [rank]: the latest cell found to be near it */
  double support;   /* the law's reach, in lengths; 0 if it is endless */
} walk;

typedef struct {
  int32_t cell;
  double centre[3], side, longest;
} query;

static void mark_near_ranks(const walk *job, const fs_domain *domain, const query *source) {
  const bool one_rank = domain->first_rank == domain->last_rank;
  if (domain->longest < 0 || (one_rank && job->near_to[domain->first_rank] == source->cell)) return;
  const fs_softening *softening = &job->spread->softening;
  const double length =
      fmin(fs_joined_length(softening->kernel, source->longest, domain->longest), softening->longest);
  const double reach = fmax(source->side, job->support * length);
  for (int k = 0; k < 3; k++)
    if (fabs(source->centre[k] - domain->centre[k]) - 0.5 * (source->side + domain->side) >= reach) return;
  if (!domain->child) job->near_to[domain->first_rank] = source->cell;
  for (int octant = 0; domain->child && octant < 8; octant++)
    mark_near_ranks(job, &job->spread->domains.cell[domain->child + octant], source);
}

/* False if it cannot be one, or should not. */
static bool describe_stub(const fs_spread *spread, const query *source, const mixture *mix, fs_stub *stub) {
  const fs_tree *tree = &spread->owned.tree;
  *stub = (fs_stub){{source->centre[0], source->centre[1], source->centre[2]},
                    tree->group[source->cell >> 3].level,
                    1,
                    1,
                    {spread->softening.shortest}};
  if (fs_has_plummer_law(spread)) {
    const double spread_of_squares = fs_square(mix->most) - fs_square(mix->least);
    stub->nodes = (int16_t)fs_stand_in_nodes(spread, source->side);
    stub->length[0] = mix->most;
    if (spread_of_squares > SHARE_OF_MIXING * spread->halo.need.tolerance * fs_square(source->side)) {
      if (mix->species > FS_MOST_SPECIES) return false;
      stub->species = (int16_t)mix->species;
      memcpy(stub->length, mix->length, sizeof stub->length);
    }
  }
  return stub->nodes && tree->cell[source->cell].sources > FEW_SOURCES + fs_stand_ins(stub);
}

static farsum_status offer(fs_spread *spread, int32_t cell, const fs_stub *stub, const int32_t peer[],
                           int count) {
  fs_halo *halo = &spread->halo;
  fs_ranks *ranks = &spread->ranks;
  const size_t kept = halo->offers;
  const int32_t stand_ins = fs_has_plummer_law(spread) ? fs_stand_ins(stub) : 0;
  FS_TRY(fs_extend(ranks->host, &halo->offer, (kept + 1) * sizeof(fs_offer), kept * sizeof(fs_offer)));
  FS_TRY(fs_extend(ranks->host, &halo->offered_stub, (kept + 1) * sizeof *stub, kept * sizeof *stub));
  ((fs_offer *)halo->offer.data)[kept] = (fs_offer){cell, halo->offered_stand_ins};
  ((fs_stub *)halo->offered_stub.data)[kept] = *stub;
  for (int i = 0; i < count; i++) {
    FS_TRY(fs_add_entries(ranks, &halo->stubs, peer[i], halo->offers, 1));
    FS_TRY(fs_add_entries(ranks, &halo->stand_ins, peer[i], halo->offered_stand_ins, stand_ins));
  }
  halo->offers++, halo->offered_stand_ins += stand_ins;
  return FARSUM_OK;
}

/* Offers a cell to those of the peers that are far enough, and leaves the rest as the first. */
static farsum_status offer_to_far_peers(const walk *job, int32_t cell, int *peers) {
  const fs_tree *tree = &job->spread->owned.tree;
  const mixture *mix = job->mixtures ? &job->mixtures[cell] : &job->common;
  const query source = {
      cell,
      {fs_cell_centre(tree, cell, 0), fs_cell_centre(tree, cell, 1), fs_cell_centre(tree, cell, 2)},
      fs_cell_side(tree, cell),
      mix->most};
  fs_stub stub;
  if (!describe_stub(job->spread, &source, mix, &stub)) return FARSUM_OK;
  job->near_to[job->spread->ranks.transport.rank] = cell; /* which spares the search this rank's domain */
  mark_near_ranks(job, job->spread->domains.cell, &source);
  const int all = *peers;
  *peers = 0;
  for (int i = 0; i < all; i++) {
    const int32_t peer = job->peer[i];
    if (job->near_to[peer] == cell) job->peer[i] = job->peer[*peers], job->peer[(*peers)++] = peer;
  }
  return *peers < all ? offer(job->spread, cell, &stub, job->peer + *peers, all - *peers) : FARSUM_OK;
}

/* `domain` is the same cell, or the leaf that holds it. */
static farsum_status export_cell(const walk *job, int32_t cell, const fs_domain *domain, int peers) {
  fs_spread *spread = job->spread;
  const fs_tree *tree = &spread->owned.tree;
  const fs_cell range = tree->cell[cell];
  if (!range.sources) return FARSUM_OK;
  if (domain->first_rank == domain->last_rank) FS_TRY(offer_to_far_peers(job, cell, &peers));
  const bool is_leaf = fs_is_leaf(tree, cell);
  for (int i = 0; is_leaf && i < peers; i++)
    FS_TRY(fs_add_entries(&spread->ranks, &spread->halo.points, job->peer[i], range.first_source,
                          range.sources));
  for (int octant = 0; !is_leaf && peers && octant < 8; octant++)
    FS_TRY(export_cell(job, 8 * tree->child[cell] + octant,
                       domain->child ? &spread->domains.cell[domain->child + octant] : domain, peers));
  return FARSUM_OK;
}

/* The other ranks that have targets. Returns their count. */
static int list_peers(const walk *job) {
  const fs_domains *domains = &job->spread->domains;
  const fs_transport *transport = &job->spread->ranks.transport;
  int count = 0;
  memset(job->near_to, 0, transport->ranks * sizeof *job->near_to);
  for (const fs_domain *domain = domains->cell; domain < domains->cell + domains->cells; domain++)
    if (!domain->child && domain->longest >= 0) job->near_to[domain->first_rank] = 1;
  for (int rank = 0; rank < transport->ranks; rank++) {
    if (job->near_to[rank] && rank != transport->rank) job->peer[count++] = rank;
    job->near_to[rank] = FS_NO_CELL;
  }
  return count;
}

farsum_status fs_choose_exports(fs_spread *spread) {
  fs_halo *halo = &spread->halo;
  fs_ranks *ranks = &spread->ranks;
  fs_route *const routes[] = {&halo->points, &halo->stubs, &halo->stand_ins};
  const fs_softening *softening = &spread->softening;
  walk job = {spread, .support = fs_ends(softening->kernel) ? fs_reach(softening->kernel) : 0};
  mix_in(&job.common, softening->longest);
  if (softening->shortest < softening->longest) {
    FS_TRY(fs_reserve(ranks->host, &halo->mixtures, 8 * (size_t)spread->owned.tree.groups * sizeof(mixture)));
    find_mixtures(spread, halo->mixtures.data);
    job.mixtures = halo->mixtures.data;
  }
  FS_TRY(fs_reserve(ranks->host, &halo->peers, 2 * sizeof(int32_t) * fs_rank_count(ranks)));
  job.peer = halo->peers.data, job.near_to = job.peer + fs_rank_count(ranks);
  halo->offers = halo->offered_stand_ins = 0;
  for (int i = 0; i < 3; i++) fs_clear_route(NULL, routes[i], true);
  FS_TRY(export_cell(&job, 0, spread->domains.cell, list_peers(&job)));
  for (int i = 0; i < 3; i++) FS_TRY(fs_plan_route(ranks, routes[i]));
  return FARSUM_OK;
}
