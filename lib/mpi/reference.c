/* The reference in parts: every rank sums its own particles at the targets of all, a batch at a time. */
#include "mpi/index_map.h"
#include "mpi/spread.h"

enum { VISITORS = 1 << 16, LEAST_BATCH = 16 };

typedef struct {
  double at[3], low[3], length;
  int64_t slot, name; /* at its owner, or -1; and that with the owner */
} sent_target;

typedef struct {
  fs_engine *engine;
  fs_exact_task task; /* of the owned particles */
  int32_t *number;    /* [slot]: among those; null if all slots are */
  const fs_link *link;
  int32_t links;
} part;

static int64_t name_of(int64_t rank, int64_t slot) { return rank * FARSUM_MAX_COUNT + slot; }

static int32_t number_of(const part *own, int64_t slot) {
  return own->number ? own->number[slot] : (int32_t)slot;
}

static const int64_t *tags_of(const fs_spread *spread) { return spread->tagged ? spread->tags.data : NULL; }

/* The sources are at first the tree's, of which this keeps only the low parts. `slot_at` is [place]. */
static farsum_status pick_particles(part *own, const int32_t slot_at[]) {
  const fs_spread *spread = own->engine->spread;
  const fs_host_slots *slots = &spread->on_host;
  fs_reference_sources *sources = &own->task.sources;
  const double *const from[] = {slots->charge, slots->dipole[0], slots->dipole[1], slots->dipole[2],
                                slots->length};
  const double **const to[] = {&sources->charge, &sources->dipole[0], &sources->dipole[1],
                               &sources->dipole[2], &sources->length};
  const size_t columns = sizeof from / sizeof *from, owned = spread->owned;
  const int64_t *tag = tags_of(spread), places = sources->count;
  fs_buffer *room = &own->engine->verification->particles;
  FS_TRY(fs_reserve(spread->ranks.host, room, owned * ((columns + 6) * sizeof(double) + sizeof(int32_t))));
  double *picked = room->data;
  int32_t *number = own->number = (int32_t *)(picked + (columns + 6) * owned);
  sources->count = 0;
  for (size_t slot = 0; slot < owned; slot++)
    number[slot] = !tag || fs_tags_particle(tag[slot]) ? (int32_t)sources->count++ : -1;
  for (size_t k = 0; k < columns; k++, picked += owned) {
    *to[k] = from[k] ? picked : NULL;
    for (size_t slot = 0; from[k] && slot < owned; slot++)
      if (number[slot] >= 0) picked[number[slot]] = from[k][slot];
  }
  for (int k = 0; k < 3; k++, picked += 2 * owned) {
    double *low = picked + owned;
    for (int64_t place = 0; place < places; place++) {
      const int32_t slot = slot_at[place];
      if (slot >= spread->owned || number[slot] < 0) continue;
      picked[number[slot]] = slots->position[slot].along[k];
      if (sources->low[k]) low[number[slot]] = sources->low[k][place];
    }
    sources->position[k] = picked, sources->low[k] = sources->low[k] ? low : NULL;
  }
  return FARSUM_OK;
}

/* Also turns the targets' `self` into a slot. */
static farsum_status copy_particles(part *own, int64_t count, fs_exact exact[]) {
  const fs_engine *engine = own->engine;
  fs_buffer *room = engine->spread->scratch;
  FS_TRY(fs_copy_slots(engine, true));
  FS_TRY(fs_reserve(&engine->context->host, room, engine->sources * sizeof(int32_t)));
  int32_t *slot_at = room->data;
  FS_TRY(fs_copy(engine, slot_at, engine->work->arrays.tree.source_index, engine->sources * sizeof *slot_at));
  for (int64_t i = 0; i < count; i++) exact[i].self = exact[i].self < 0 ? -1 : slot_at[exact[i].self];
  return pick_particles(own, slot_at);
}

/* Gives another rank's particle a `self` of its own, and lists for each `self` its partners here. Where one
 * particle visits twice, its partners are listed once. */
static farsum_status list_partners(part *own, const sent_target visitor[], int32_t visitors,
                                   fs_exact exact[]) {
  fs_spread *spread = own->engine->spread;
  const size_t selves = own->task.sources.count + visitors, links = own->links;
  fs_buffer *room = &spread->relations.entries;
  fs_index_map first_visit;
  FS_TRY(fs_start_map(&first_visit, spread->ranks.host, &spread->relations.map, visitors));
  FS_TRY(fs_reserve(spread->ranks.host, room,
                    (selves + 2) * sizeof(int64_t) + links * (sizeof(double) + sizeof(int32_t))));
  int64_t *offset = memset(room->data, 0, (selves + 2) * sizeof *offset);
  double *scale = (double *)(offset + selves + 2);
  int32_t *partner = (int32_t *)(scale + links);
  for (int32_t i = 0; i < visitors; i++) {
    int32_t *first = fs_look_up(&first_visit, visitor[i].name);
    if (*first < 0) *first = i;
    if (exact[i].self < 0) exact[i].self = own->task.sources.count + *first;
  }
  /* A counting sort, as in exclusions/table.c. */
  for (int placing = 0; placing < 2; placing++) {
    for (const fs_link *link = own->link; link < own->link + links; link++) {
      const int32_t visit = *fs_look_up(&first_visit, name_of(link->partner_rank, link->partner_slot));
      if (visit < 0) continue;
      const int64_t entry = offset[exact[visit].self + 2 - placing]++;
      if (placing) partner[entry] = number_of(own, link->own), scale[entry] = link->scale;
    }
    for (size_t i = 2; !placing && i < selves + 2; i++) offset[i] += offset[i - 1];
  }
  own->task.sources.partner_offset = offset, own->task.sources.partner = partner,
  own->task.sources.partner_scale = scale;
  return FARSUM_OK;
}

static farsum_status receive_visitors(part *own, const sent_target visitor[], fs_exact exact[]) {
  fs_engine *engine = own->engine;
  fs_spread *spread = engine->spread;
  const int32_t visitors = spread->visits.received;
  const int64_t *from_here = spread->visits.received_start + spread->ranks.transport.rank;
  for (int32_t i = 0; i < visitors; i++) {
    const bool mine = i >= from_here[0] && i < from_here[1];
    exact[i] = (fs_exact){.position = {visitor[i].at[0], visitor[i].at[1], visitor[i].at[2]},
                          .low = {visitor[i].low[0], visitor[i].low[1], visitor[i].low[2]},
                          .length = visitor[i].length,
                          .self = mine && visitor[i].slot >= 0 ? number_of(own, visitor[i].slot) : -1};
  }
  if (spread->directory.pairs) FS_TRY(list_partners(own, visitor, visitors, exact));
  FS_TRY(fs_solve_task(engine, &own->task, visitors, exact));
  return fs_unless_cancelled(engine);
}

static void add_part(fs_exact *sum, const fs_exact *term, bool hessian) {
  sum->potential += term->potential;
  for (int k = 0; k < 3; k++) sum->gradient[k] += term->gradient[k];
  for (int k = 0; hessian && k < 6; k++) sum->hessian[k] += term->hessian[k];
  for (int k = 0; k < FS_OUTPUTS + hessian; k++)
    sum->largest[k] = fmax(sum->largest[k], term->largest[k]), sum->summed[k] += term->summed[k];
}

static farsum_status send_batch(part *own, fs_exact target[], int32_t count) {
  fs_spread *spread = own->engine->spread;
  fs_ranks *ranks = &spread->ranks;
  fs_route *route = &spread->visits;
  fs_clear_route(NULL, route, false);
  for (int rank = 0; rank < fs_rank_count(ranks); rank++)
    FS_TRY(fs_add_entries(ranks, route, rank, 0, count));
  FS_TRY(fs_plan_route(ranks, route));
  FS_TRY(
      fs_reserve(ranks->host, &spread->scratch[0], ((size_t)count + route->received) * sizeof(sent_target)));
  FS_TRY(fs_reserve(ranks->host, &spread->scratch[1],
                    ((size_t)route->entries + route->received) * sizeof *target));
  sent_target *leaving = spread->scratch[0].data, *visitor = leaving + count;
  fs_exact *answer = spread->scratch[1].data, *for_visitor = answer + route->entries;
  for (int32_t i = 0; i < count; i++) {
    const double *at = target[i].position, *low = target[i].low;
    const int64_t slot = target[i].self;
    leaving[i] = (sent_target){{at[0], at[1], at[2]},
                               {low[0], low[1], low[2]},
                               target[i].length,
                               slot,
                               name_of(ranks->transport.rank, slot)};
  }
  FS_TRY(fs_send(ranks, route, sizeof *leaving, leaving, visitor));
  FS_TRY(receive_visitors(own, visitor, for_visitor));
  FS_TRY(fs_send_back(ranks, route, sizeof *answer, for_visitor, answer));
  for (int32_t entry = 0; entry < route->entries; entry++)
    add_part(&target[route->item[entry]], &answer[entry], own->task.hessian);
  return FARSUM_OK;
}

/* One rank that has particles takes the whole's net charge, to the last digit, and the others none. */
static farsum_status share_net_charge(part *own) {
  fs_spread *spread = own->engine->spread;
  fs_ranks *ranks = &spread->ranks;
  const int count = fs_rank_count(ranks);
  int64_t before = 0;
  FS_TRY(fs_reserve(ranks->host, &spread->scratch[0], count * sizeof(double[2])));
  double(*of_rank)[2] = memset(spread->scratch[0].data, 0, count * sizeof *of_rank);
  fs_wide net = fs_reference_net_charge(&own->task.sources);
  of_rank[ranks->transport.rank][0] = net.high, of_rank[ranks->transport.rank][1] = net.low;
  FS_TRY(fs_sum_over(ranks, *of_rank, 2 * (int64_t)count));
  FS_TRY(fs_count_before(ranks, own->task.sources.count, &before));
  net = (fs_wide){0};
  for (int rank = 0; rank < count; rank++)
    net = fs_wide_add(net, (fs_wide){of_rank[rank][0], of_rank[rank][1]});
  own->task.sources.anchored_charge = before ? 0 : net.high;
  return FARSUM_OK;
}

static farsum_status send_targets(part *own, int64_t count, fs_exact exact[]) {
  fs_ranks *ranks = own->engine->context->ranks;
  double most = (double)count;
  FS_TRY(fs_max_over(ranks, &most, 1));
  const int64_t batch = FS_MAX(VISITORS / fs_rank_count(ranks), LEAST_BATCH);
  for (int64_t first = 0; first < (int64_t)most; first += batch)
    FS_TRY(send_batch(own, exact + FS_MIN(first, count), (int32_t)FS_MAX(FS_MIN(batch, count - first), 0)));
  return FARSUM_OK;
}

farsum_status fs_solve_at_home(fs_engine *engine, const fs_exact_task *task, int64_t count,
                               fs_exact exact[]) {
  fs_spread *spread = engine->spread;
  if (engine->excludes)
    FS_TRY(fs_find_links_at_home(&spread->directory, &spread->directory, &spread->ranks, engine->particles));
  part own = {engine, *task, NULL, spread->directory.home_link, spread->directory.home_links};
  if (engine->higher)
    FS_TRY(fs_read_higher(engine, engine->higher->given, engine->particles, NULL, &own.task));
  return send_targets(&own, count, exact);
}

farsum_status fs_solve_in_parts(fs_engine *engine, const fs_exact_task *task, int64_t count,
                                fs_exact exact[]) {
  fs_spread *spread = engine->spread;
  const fs_box *window = &spread->spec.wanted;
  double anchor[3];
  for (int k = 0; k < 3; k++) anchor[k] = (window->low[k] + window->high[k]) / 2;
  part own = {engine, *task, NULL, spread->directory.link, spread->directory.links};
  own.task.sources.anchor = engine->images ? anchor : NULL;
  FS_TRY(copy_particles(&own, count, exact));
  if (engine->higher)
    FS_TRY(fs_read_higher(engine, engine->higher->slots.source, spread->owned, own.number, &own.task));
  if (engine->images) FS_TRY(share_net_charge(&own));
  return send_targets(&own, count, exact);
}
