/* Direct sums over stubs (visits.h), for a few targets at a time. */
#include "mpi/spread.h"

/* Targets that visit a rank at once, from all others together. A GPU cuts their sums into about so many. */
enum { VISITORS = 1 << 16, LEAST_BATCH = 64, ABREAST = 32, TEAMS = 1 << 14, MOST_PARTS = 256 };

typedef struct {
  fs_hosting job;
  const fs_context *context;
} hosting_on_cpu;

/* At some visitors from one rank, by the CPU's own kernel for charges. */
static void sum_abreast(const hosting_on_cpu *all, int32_t rank, const int32_t number[], int32_t count) {
  const fs_hosting *job = &all->job;
  double at[3][FS_PADDED(ABREAST)] = {{0}};
  fs_result_double sum[ABREAST];
  for (int32_t i = 0; i < count; i++) {
    for (int k = 0; k < 3; k++) at[k][i] = job->visitor[number[i]].at[k];
    job->part[number[i]] = fs_no_field();
  }
  for (int32_t stub = job->first_stub[rank]; count && stub < job->first_stub[rank + 1]; stub++) {
    const fs_cell cell = job->arrays.tree.cell[job->cell[stub]];
    all->context->on_host->sum_range(all->context->kernel_downgrade, &job->arrays, cell.first_source,
                                     cell.sources, (double *[]){at[0], at[1], at[2]}, count, sum);
    for (int32_t i = 0; i < count; i++)
      job->part[number[i]] =
          fs_add_fields(job->part[number[i]], fs_field_at(&(fs_arrays){.results = sum}, i));
  }
}

static void host_on_cpu(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const hosting_on_cpu *all = context;
  const fs_hosting *job = &all->job;
  for (int32_t next = (int32_t)begin; next < end;) {
    const int32_t rank = fs_run_holding(job->first_visitor, job->ranks, next);
    int32_t plain[ABREAST], count = 0;
    for (; next < FS_MIN(end, job->first_visitor[rank + 1]); next++)
      if (job->visitor[next].place >= 0 && fs_has_only_charges(&job->arrays) &&
          !fs_links_of_visitor(job, rank, job->visitor[next].slot).count)
        plain[count++] = next;
      else
        job->part[next] = fs_sum_at_visitor(job, next, 0, 0);
    sum_abreast(all, rank, plain, count);
  }
}

static farsum_status host_visitors(const fs_engine *engine, const fs_hosting *job, int32_t visitors) {
  fs_context *context = engine->context;
  if (fs_is_on_device(engine))
    return FS_RUN_STEP(engine, fs_host_visitor, job, (int64_t)FS_HOSTING_TEAM * job->parts * visitors);
  fs_watched_for(&context->progress, context->threads, visitors,
                 fs_has_only_charges(&job->arrays) ? ABREAST : 1, host_on_cpu,
                 &(hosting_on_cpu){*job, context});
  return fs_unless_cancelled(engine);
}

/* To the ranks from which there are stubs. */
static farsum_status plan_visits(const fs_engine *engine, fs_visiting *job) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const int64_t *stubs_from = room->stubs.received_start;
  const int ranks = fs_rank_count(&spread->ranks);
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, ranks * sizeof(int64_t)));
  int64_t *count = spread->scratch->data;
  job->owners = 0;
  for (int rank = 0; rank < ranks; rank++) {
    const bool visited = stubs_from[rank] < stubs_from[rank + 1];
    count[rank] = visited ? job->count : 0, job->owners += visited;
  }
  fs_clear_route(engine, &room->visits, false);
  return fs_plan_runs(&spread->ranks, &room->visits, count);
}

static farsum_status upload_starts(const fs_engine *engine, fs_hosting *job) {
  fs_spread *spread = engine->spread;
  fs_spread_room *room = fs_room_of(engine);
  const size_t starts = job->ranks + 1, bytes = 3 * starts * sizeof(int32_t);
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, bytes));
  int32_t *start = spread->scratch->data;
  for (size_t rank = 0; rank < starts; rank++) {
    start[rank] = (int32_t)room->visits.received_start[rank];
    start[starts + rank] = (int32_t)room->stubs.sent_start[rank];
    start[2 * starts + rank] =
        spread->directory.pairs ? (int32_t)spread->relations.far.received_start[rank] : 0;
  }
  FS_TRY(fs_upload(engine, &room->scratch[0], start, bytes));
  job->first_visitor = room->scratch[0].data;
  job->first_stub = job->first_visitor + starts, job->first_link = job->first_stub + starts;
  return FARSUM_OK;
}

static size_t lay_out(const fs_spread_room *room, fs_hosting *job, fs_field **answer) {
  fs_layout layout = {room->scratch[1].data, 0};
  job->visitor = fs_take(&layout, room->visits.received * sizeof *job->visitor);
  job->part = fs_take(&layout, (size_t)room->visits.received * job->parts * sizeof *job->part);
  *answer = fs_take(&layout, room->visits.sent * sizeof **answer);
  return layout.used;
}

static farsum_status visit(const fs_engine *engine, fs_visiting *going) {
  fs_ranks *ranks = &engine->spread->ranks;
  fs_spread_room *room = fs_room_of(engine);
  const fs_route *route = &room->visits;
  fs_hosting job = {going->arrays,
                    fs_lattice_of(engine),
                    .ranks = fs_rank_count(ranks),
                    .parts = 1,
                    .cell = room->stub_cell.data,
                    .link = room->asked.data,
                    .higher = fs_higher_in_tree(engine)};
  fs_field *answer = NULL;
  fs_exchange exchange;
  FS_TRY(plan_visits(engine, going));
  if (fs_is_on_device(engine)) job.parts = FS_MIN(TEAMS / (route->received + 1) + 1, MOST_PARTS);
  FS_TRY(upload_starts(engine, &job));
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->scratch[1], lay_out(room, &job, &answer)));
  (void)lay_out(room, &job, &answer);

  FS_TRY(fs_open_exchange(ranks, route, FS_FORTH, sizeof *job.visitor, job.visitor, &exchange));
  going->outbox = exchange.outbox, going->answer = answer;
  FS_TRY(FS_RUN_STEP(engine, fs_pack_visitor, going, route->sent));
  FS_TRY(fs_complete_exchange(ranks, &exchange));
  FS_TRY(host_visitors(engine, &job, route->received));

  FS_TRY(fs_open_exchange(ranks, route, FS_BACK, sizeof *answer, answer, &exchange));
  job.outbox = exchange.outbox;
  FS_TRY(FS_RUN_STEP(engine, fs_answer_visitor, &job, route->received));
  FS_TRY(fs_complete_exchange(ranks, &exchange));
  return FS_RUN_STEP(engine, fs_add_answers, going, going->count);
}

farsum_status fs_add_stubs_directly(fs_engine *engine, const int32_t *listed, int32_t count) {
  fs_ranks *ranks = &engine->spread->ranks;
  const int64_t all = listed ? count : engine->targets,
                batch = FS_MAX(VISITORS / fs_rank_count(ranks), LEAST_BATCH);
  double most = fs_room_of(engine)->stubs.received ? (double)all : 0;
  FS_TRY(fs_max_over(ranks, &most, 1));
  for (fs_visiting job = {engine->work->arrays, .listed = listed}; job.first < most;
       job.first += (int32_t)batch) {
    job.count = (int32_t)FS_MAX(FS_MIN(batch, all - job.first), 0);
    FS_TRY(visit(engine, &job));
  }
  return FARSUM_OK;
}
