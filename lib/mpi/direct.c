/* Direct sums over stubs. The sources stay with their owners, and the targets visit them, a few at a time. */
#include "base/parallel.h"
#include "mpi/spread.h"

/* Targets that visit a rank at once, from all others together; and terms that are added in one run. */
enum { VISITORS = 1 << 16, LEAST_BATCH = 64, RUN = 1024, ABREAST = 32 };

typedef struct {
  const fs_spread *spread;
  fs_arrays arrays;
  fs_lattice lattice;
  const fs_offer *sent; /* in the order of their route */
  fs_visitor *visitor;
  fs_field *field;
  const fs_context *context;
  bool plain; /* all is plain charges */
} visit;

/* At the arrays' only target. */
static fs_field sum_range(const fs_arrays *arrays, bool plain, int32_t first, int32_t end) {
  fs_field sum = fs_no_field();
  for (; first < end; first += RUN)
    sum = fs_add_fields(sum, plain ? fs_sum_charges(arrays, false, 0, first, FS_MIN(first + RUN, end), 1)
                                   : fs_sum_any_sources(arrays, 0, first, FS_MIN(first + RUN, end), 1));
  return sum;
}

/* Scales the terms of the target's partners, unless the pair is with an image. */
static fs_field sum_cell(const visit *job, const fs_arrays *arrays, int32_t cell, const fs_link link[],
                         int32_t links) {
  const bool plain = job->plain;
  const fs_cell range = arrays->tree.cell[cell];
  int32_t first = range.first_source;
  const int32_t end = first + range.sources;
  fs_field sum = fs_no_field();
  for (int32_t i = 0; i < links && link[i].partner_slot < end; i++) {
    const int32_t partner = link[i].partner_slot;
    fs_image image = fs_image_at(&arrays->tree, 0, partner);
    if (partner < first || fs_move_to_nearest(&job->lattice, image.apart)) continue;
    sum = fs_add_fields(sum, sum_range(arrays, plain, first, partner));
    if (link[i].scale != 0)
      sum = fs_add_fields(sum, fs_scale_field(sum_range(arrays, plain, partner, partner + 1), link[i].scale));
    first = partner + 1;
  }
  return fs_add_fields(sum, sum_range(arrays, plain, first, end));
}

/* At some visitors from one rank, as if none had exclusions. Cells that follow each other are one range. */
static void sum_abreast(const visit *job, const int64_t stubs[2], int64_t first, int32_t count) {
  const fs_cell *cell = job->arrays.tree.cell;
  double at[3][FS_PADDED(ABREAST)] = {{0}};
  fs_result_double sum[ABREAST];
  for (int32_t i = 0; i < count; i++) {
    for (int k = 0; k < 3; k++) at[k][i] = job->visitor[first + i].at[k];
    job->field[first + i] = fs_no_field();
  }
  for (int64_t stub = stubs[0]; stub < stubs[1];) {
    const int32_t begin = cell[job->sent[stub].cell].first_source;
    int32_t end = begin;
    for (; stub < stubs[1] && cell[job->sent[stub].cell].first_source == end; stub++)
      end += cell[job->sent[stub].cell].sources;
    job->context->on_host->sum_range(job->context->kernel_downgrade, &job->arrays, begin, end - begin,
                                     (double *[]){at[0], at[1], at[2]}, count, sum);
    for (int32_t i = 0; i < count; i++)
      job->field[first + i] =
          fs_add_fields(job->field[first + i], fs_field_at(&(fs_arrays){.results = sum}, i));
  }
}

static fs_field sum_alone(const visit *job, const int64_t stubs[2], fs_visitor *visitor, const fs_link link[],
                          int32_t links) {
  fs_arrays arrays = job->arrays;
  arrays.tree.separate_targets = true;
  for (int k = 0; k < 3; k++) arrays.tree.target[k] = &visitor->at[k];
  arrays.softening.target = &visitor->length;
  fs_field sum = fs_no_field();
  for (int64_t stub = stubs[0]; stub < stubs[1]; stub++)
    sum = fs_add_fields(sum, sum_cell(job, &arrays, job->sent[stub].cell, link, links));
  return sum;
}

static void sum_at_visitors(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const visit *job = context;
  const fs_spread *spread = job->spread;
  for (int sender = 0; begin < end; sender++) {
    const int64_t *stubs = spread->halo.stubs.sent_start + sender,
                  last = FS_MIN(end, spread->visits.received_start[sender + 1]);
    if (job->plain && begin < last) sum_abreast(job, stubs, begin, (int32_t)(last - begin));
    for (; begin < last; begin++) {
      int32_t links = 0;
      const fs_link *link = fs_links_of_visitor(spread, sender, job->visitor[begin].slot, &links);
      if (links || !job->plain) job->field[begin] = sum_alone(job, stubs, &job->visitor[begin], link, links);
    }
  }
}

static farsum_status plan_visits(fs_spread *spread, const fs_visitor visitor[], int32_t count) {
  const int64_t *stubs_from = spread->halo.stubs.received_start;
  fs_clear_route(NULL, &spread->visits, false);
  for (int owner = 0; owner < fs_rank_count(&spread->ranks); owner++)
    for (int32_t i = 0; stubs_from[owner] < stubs_from[owner + 1] && i < count; i++)
      if (visitor[i].place >= 0) FS_TRY(fs_add_entries(&spread->ranks, &spread->visits, owner, i, 1));
  return fs_plan_route(&spread->ranks, &spread->visits);
}

static size_t lay_out(const fs_spread *spread, visit *job, fs_field **by_entry) {
  fs_layout layout = {spread->scratch[1].data, 0};
  job->sent = fs_take(&layout, spread->halo.stubs.sent * sizeof *job->sent);
  job->visitor = fs_take(&layout, spread->visits.received * sizeof *job->visitor);
  job->field = fs_take(&layout, spread->visits.received * sizeof *job->field);
  *by_entry = fs_take(&layout, spread->visits.entries * sizeof **by_entry);
  return layout.used;
}

static farsum_status sum_abroad(fs_engine *engine, const fs_visitor visitor[], int32_t count,
                                fs_field sum[]) {
  fs_spread *spread = engine->spread;
  const fs_route *route = &spread->visits;
  visit job = {.spread = spread,
               .arrays = fs_arrays_of_slots(engine),
               .lattice = fs_lattice_of(engine),
               .context = engine->context};
  job.plain = fs_has_only_charges(&job.arrays) && !spread->form.hessian;
  fs_field *by_entry = NULL;
  FS_TRY(plan_visits(spread, visitor, count));
  FS_TRY(fs_reserve(spread->ranks.host, &spread->scratch[1], lay_out(spread, &job, &by_entry)));
  (void)lay_out(spread, &job, &by_entry);
  const fs_route *stubs = &spread->halo.stubs;
  FS_TRY(fs_move_records(&spread->ranks, stubs,
                         (fs_moves){spread->halo.offer.data, stubs->item, stubs->place,
                                    fs_records_at((void *)job.sent, sizeof(fs_offer))},
                         stubs->entries));
  FS_TRY(fs_send(&spread->ranks, route, sizeof *visitor, visitor, job.visitor));
  fs_watched_for(&engine->context->progress, engine->context->threads, route->received,
                 job.plain ? ABREAST : 1, sum_at_visitors, &job);
  FS_TRY(fs_unless_cancelled(engine));
  FS_TRY(fs_send_back(&spread->ranks, route, sizeof *job.field, job.field, by_entry));
  memset(sum, 0, count * sizeof *sum);
  for (int32_t entry = 0; entry < route->entries; entry++)
    sum[route->item[entry]] = fs_add_fields(sum[route->item[entry]], by_entry[entry]);
  return FARSUM_OK;
}

farsum_status fs_add_stubs_directly(fs_engine *engine, const int32_t *listed, int32_t count) {
  fs_spread *spread = engine->spread;
  fs_buffer *room = &fs_room_of(engine)->probes;
  const int64_t all = listed ? count : engine->targets;
  double most = spread->halo.stubs.received ? (double)all : 0;
  FS_TRY(fs_max_over(&spread->ranks, &most, 1));
  const int64_t batch = FS_MAX(FS_MIN(VISITORS / fs_rank_count(&spread->ranks), (int64_t)most), LEAST_BATCH);
  const size_t bytes = batch * (sizeof(fs_visitor) + sizeof(fs_field));
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, bytes));
  FS_TRY(fs_reserve(fs_arena_of(engine), room, bytes));
  fs_visitor *visitor = spread->scratch->data;
  fs_field *sum = (fs_field *)(visitor + batch);
  fs_visiting job = {
      .listed = listed, .visitor = room->data, .field = (fs_field *)((fs_visitor *)room->data + batch)};
  job.arrays = engine->work->arrays;
  for (; job.first < most; job.first += (int32_t)batch) {
    const int32_t some = (int32_t)FS_MAX(FS_MIN(batch, all - job.first), 0);
    FS_TRY(FS_RUN_STEP(engine, fs_read_visitor, &job, some));
    FS_TRY(fs_copy(engine, visitor, job.visitor, some * sizeof *visitor));
    FS_TRY(sum_abroad(engine, visitor, some, sum));
    FS_TRY(fs_copy(engine, job.field, sum, some * sizeof *sum));
    FS_TRY(FS_RUN_STEP(engine, fs_add_visited, &job, some));
  }
  return FARSUM_OK;
}
