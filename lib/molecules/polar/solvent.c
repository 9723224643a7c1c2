/* The Born radii, and the forces from their change. Owners find them, from their own atoms and from guests.
 */
#include <string.h>

#include "boxes/steps.h"
#include "molecules/polar/polar.h"

/* Of the opening that an unburied atom needs: what is first asked of other ranks. It serves Born radii of up
 * to 2.6 times the atom's own. */
#define FIRST_SHARE_OF_OPENING 0.25

/* For each other rank, a tree is walked in up to so many parts at once. */
enum { MOST_PARTS = 256 };

static size_t lay_out_weights(fs_born_job *job, int number, void *base) {
  fs_solute_tree *tree = &job->tree[number];
  fs_layout layout = {base, 0};
  tree->site = fs_take(&layout, tree->hierarchy.atoms * sizeof *tree->site);
  tree->node = fs_take(&layout, fs_count_nodes(&tree->hierarchy) * sizeof *tree->node);
  if (number == FS_OWN_SOLUTES) job->needed = fs_take(&layout, tree->hierarchy.atoms * sizeof *job->needed);
  return layout.used;
}

static farsum_status weigh(const fs_engine *engine, fs_born_job *job, int number, fs_buffer *room) {
  const fs_hierarchy *all = &job->tree[number].hierarchy;
  FS_TRY(fs_reserve(fs_arena_of(engine), room, lay_out_weights(job, number, NULL)));
  (void)lay_out_weights(job, number, room->data);
  for (job->weighed = number, job->level = 0; job->level <= all->top; job->level++)
    FS_TRY(FS_RUN_STEP(engine, fs_weigh_node, job, fs_nodes_at(all, job->level)));
  return FARSUM_OK;
}

/* Its opening is at most the given one, and that share of what its atoms have. */
static farsum_status describe_host(const fs_polar_sum *sum, double share, double opening,
                                   fs_host_rank *host) {
  const fs_solute_tree *tree = &sum->born.tree[FS_OWN_SOLUTES];
  const int32_t root = tree->hierarchy.level_start[tree->hierarchy.top];
  fs_node box;
  fs_solute_node weights;
  if (!tree->hierarchy.atoms) return FARSUM_OK;
  FS_TRY(fs_copy(sum->engine, &box, tree->hierarchy.node + root, sizeof box));
  FS_TRY(fs_copy(sum->engine, &weights, tree->node + root, sizeof weights));
  for (int k = 0; k < 3; k++) host->centre[k] = box.centre[k], host->half[k] = box.half[k];
  host->opening = fmin(opening, share * weights.opening);
  return FARSUM_OK;
}

/* On the host. */
typedef struct {
  fs_host_rank *host;
  int64_t *count;
  int32_t *first;
} invitations;

static size_t lay_out_invitations(size_t ranks, size_t parts, void *base, invitations *all) {
  fs_layout layout = {base, 0};
  all->host = fs_take(&layout, ranks * sizeof *all->host);
  all->count = fs_take(&layout, ranks * sizeof *all->count);
  all->first = fs_take(&layout, (ranks * parts + 1) * sizeof *all->first);
  return layout.used;
}

/* Counts the guests that each rank gets from this one, and plans their route. */
static farsum_status plan_guests(const fs_polar_sum *sum, const invitations *on_host, fs_guest_listing *job) {
  const fs_engine *engine = sum->engine;
  fs_ranks *ranks = engine->context->ranks;
  fs_guest_room *room = &sum->room->guests;
  const int count = fs_rank_count(ranks), items = count * job->parts;
  invitations held;
  fs_tally guests;
  FS_TRY(
      fs_reserve(fs_arena_of(engine), &room->listing, lay_out_invitations(count, job->parts, NULL, &held)));
  (void)lay_out_invitations(count, job->parts, room->listing.data, &held);
  job->host = held.host, job->first = held.first;
  FS_TRY(fs_copy(engine, held.host, on_host->host, count * sizeof *held.host));
  FS_TRY(FS_RUN_STEP(engine, fs_list_guests, job, items));
  FS_TRY(FS_RUN_TALLY(engine, fs_count_guests, job, items, &guests));
  FS_TRY(fs_check_rank_load(ranks, (int64_t)guests.sum[0]));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){held.first + items, 1}), 1));
  FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){held.first, items + 1})));
  FS_TRY(fs_copy(engine, on_host->first, held.first, (items + 1) * sizeof *held.first));
  for (int64_t rank = 0; rank < count; rank++)
    on_host->count[rank] = on_host->first[(rank + 1) * job->parts] - on_host->first[rank * job->parts];
  fs_clear_route(engine, &room->route, true);
  return fs_plan_runs(ranks, &room->route, on_host->count);
}

static size_t lay_out_arrivals(size_t guests, void *base, fs_guest_placing *job) {
  fs_layout layout = {base, 0};
  job->guest = fs_take(&layout, guests * sizeof *job->guest);
  job->position = fs_take(&layout, guests * sizeof *job->position);
  job->half = fs_take(&layout, guests * sizeof *job->half);
  return layout.used;
}

static farsum_status exchange_guests(fs_polar_sum *sum, fs_guest_listing *job) {
  const fs_engine *engine = sum->engine;
  fs_ranks *ranks = engine->context->ranks;
  fs_guest_room *room = &sum->room->guests;
  fs_solute_tree *tree = &sum->born.tree[FS_GUESTS];
  const int32_t guests = room->route.received;
  fs_guest_placing arrivals;
  fs_exchange exchange;
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->arrivals, lay_out_arrivals(guests, NULL, &arrivals)));
  (void)lay_out_arrivals(guests, room->arrivals.data, &arrivals);
  FS_TRY(
      fs_open_exchange(ranks, &room->route, FS_FORTH, sizeof(fs_guest), (void *)arrivals.guest, &exchange));
  job->packs = true, job->outbox = exchange.outbox, tree->guest = arrivals.guest;
  FS_TRY(FS_RUN_STEP(engine, fs_list_guests, job, (int64_t)fs_rank_count(ranks) * job->parts));
  FS_TRY(fs_complete_exchange(ranks, &exchange));
  FS_TRY(FS_RUN_STEP(engine, fs_place_guest, &arrivals, guests));
  FS_TRY(fs_build_hierarchy(engine, &room->hierarchy, &(fs_polar_model){.position = arrivals.position},
                            guests, arrivals.half, &tree->hierarchy));
  return weigh(engine, &sum->born, FS_GUESTS, &room->weights);
}

/* Sets the guests' tree, and lowers `opening` to the least that it serves. */
static farsum_status invite_guests(fs_polar_sum *sum, bool pulls, double *opening) {
  fs_ranks *ranks = sum->engine->context->ranks;
  const int count = fs_rank_count(ranks);
  fs_buffer *room = &sum->room->guests.on_host;
  fs_guest_listing job = {sum->born.tree[FS_OWN_SOLUTES], .contact = sum->born.contact, .pulls = pulls};
  invitations all;
  if (count == 1) {
    *opening = 0;
    return FARSUM_OK;
  }
  while (fs_nodes_at(&job.tree.hierarchy, job.level) > MOST_PARTS) job.level++;
  job.parts = fs_nodes_at(&job.tree.hierarchy, job.level);
  FS_TRY(fs_reserve(ranks->host, room, lay_out_invitations(count, job.parts, NULL, &all)));
  (void)lay_out_invitations(count, job.parts, room->data, &all);
  fs_host_rank *own = &all.host[ranks->transport.rank];
  memset(all.host, 0, count * sizeof *own);
  FS_TRY(describe_host(sum, pulls ? 1 : FIRST_SHARE_OF_OPENING, *opening, own));
  FS_TRY(fs_sum_over(ranks, (double *)all.host, count * (int64_t)(sizeof *own / sizeof(double))));
  *opening = own->opening, own->opening = 0;
  FS_TRY(plan_guests(sum, &all, &job));
  return exchange_guests(sum, &job);
}

/* How deeply an atom is buried shows only in its radius. If the guests then prove too coarse, finer ones
 * come. */
static farsum_status find_at_owner(fs_polar_sum *sum) {
  const fs_engine *engine = sum->engine;
  double opening = INFINITY;
  for (bool again = true; again;) {
    fs_tally found;
    FS_TRY(invite_guests(sum, false, &opening));
    FS_TRY(FS_RUN_IN_TEAMS(engine, fs_find_born_radius, &sum->born, sum->solutes.own));
    FS_TRY(FS_RUN_TALLY(engine, fs_survey_born_radius, &sum->born, sum->solutes.own, &found));
    again = found.least[0] < opening, sum->largest_born_radius = found.most[0];
    if (again) opening = FS_FINER_OPENING * found.least[0];
    FS_TRY(fs_any_over(engine->context->ranks, &again, 1));
  }
  return fs_max_over(engine->context->ranks, &sum->largest_born_radius, 1);
}

farsum_status fs_find_born_radii(fs_polar_sum *sum) {
  const fs_engine *engine = sum->engine;
  const fs_polar_model *home = &sum->model;
  fs_owner *owner = &sum->solutes;
  fs_polar_model *model = &owner->model;
  fs_born_job *job = &sum->born;
  FS_TRY(fs_find_owner(engine, &sum->room->solutes, home, 0, owner));
  FS_TRY(fs_send_to_owner(owner, FS_HELD_PARAMETERS, sizeof *home->solute, home->solute, &model->solute));
  FS_TRY(fs_room_at_owner(owner, FS_HELD_RADII, sizeof(double), home->born_radius, &model->born_radius));
  if (engine->spread) model->polarizable = NULL; /* a lone plan's hierarchy serves the close pairs too */
  *job = (fs_born_job){*model, .contact = sum->terms->contact, .tolerance = sum->tolerance};
  FS_TRY(fs_build_hierarchy(engine, &owner->room->hierarchy, model, owner->own, NULL,
                            &job->tree[FS_OWN_SOLUTES].hierarchy));
  FS_TRY(weigh(engine, job, FS_OWN_SOLUTES, &sum->room->weights));
  FS_TRY(find_at_owner(sum));
  return fs_send_home(owner, sizeof(double), model->born_radius, home->born_radius);
}

farsum_status fs_find_born_pulls(fs_polar_sum *sum, const double *response, fs_vector *pull) {
  const fs_owner *owner = &sum->solutes;
  fs_born_job *job = &sum->born;
  FS_TRY(fs_send_to_owner(owner, FS_HELD_INPUTS, sizeof *response, response, &job->response));
  FS_TRY(fs_room_at_owner(owner, FS_HELD_RESULTS, sizeof *pull, pull, &job->pull));
  FS_TRY(weigh(sum->engine, job, FS_OWN_SOLUTES, &sum->room->weights));
  FS_TRY(invite_guests(sum, true, &(double){INFINITY}));
  FS_TRY(FS_RUN_IN_TEAMS(sum->engine, fs_pull_by_born_radii, job, owner->own));
  return fs_send_home(owner, sizeof *pull, job->pull, pull);
}
