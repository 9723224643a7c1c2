/* Records in a GPU's memory, or an imitation's, under a transport that notes in which memory its buffers are.
 */
#include "api/plan.h"
#include "routes/exchange.h"
#include "share.h"
#include "support/ailing_gpu.h"
#include "support/molecules.h"

#include <string.h>

enum { IN_DEVICE, IN_PINNED, ELSEWHERE, MEMORIES };

/* It takes device memory whether MPI does or not, by making copies. */
static struct {
  fs_transport real;
  farsum_plan *plan;
  int64_t bytes[MEMORIES];
  char *received, *copy;
  int64_t before, after, end; /* the bytes of others are up to the first, and from the second on */
} watch;

static bool holds(const fs_arena *arena, const char *data, int64_t bytes) {
  for (const fs_buffer *buffer = arena->buffers; buffer; buffer = buffer->next)
    if ((uintptr_t)data >= (uintptr_t)buffer->data &&
        (uintptr_t)data + bytes <= (uintptr_t)buffer->data + buffer->capacity)
      return true;
  return false;
}

static void copy_with_gpu(void *to, const void *from, int64_t bytes) {
  if (bytes) CHECK_OK(watch.plan, fs_cuda_backend()->copy(watch.plan->cuda_state, to, from, bytes));
}

/* Returns whether they are the device's. */
static bool note_memory(const void *data, size_t record_bytes, const int64_t start[]) {
  const fs_workspace *work = watch.plan->cuda_state;
  const int64_t bytes = (int64_t)record_bytes * start[ranks],
                foreign = bytes - (int64_t)record_bytes * (start[rank + 1] - start[rank]);
  int memory = ELSEWHERE;
  if (work && holds(work->arena, data, bytes)) memory = IN_DEVICE;
  if (work && holds(work->host_arena[FS_PINNED], data, bytes)) memory = IN_PINNED;
  watch.bytes[memory] += foreign;
  return foreign && memory == IN_DEVICE;
}

static bool post(void *link, size_t record_bytes, const void *sent, const int64_t sent_start[],
                 void *received, const int64_t received_start[]) {
  const int64_t each = (int64_t)record_bytes;
  if (note_memory(sent, record_bytes, sent_start)) {
    void *copy = scratch(each * sent_start[ranks]);
    copy_with_gpu(copy, sent, each * sent_start[ranks]);
    sent = copy;
  }
  watch.copy = NULL;
  if (note_memory(received, record_bytes, received_start)) {
    watch.before = each * received_start[rank], watch.after = each * received_start[rank + 1];
    watch.end = each * received_start[ranks], watch.received = received;
    received = watch.copy = scratch(watch.end);
  }
  return watch.real.post(link, record_bytes, sent, sent_start, received, received_start);
}

static bool wait_for(void *link) {
  const bool done = watch.real.wait(link);
  if (!watch.copy) return done;
  copy_with_gpu(watch.received, watch.copy, watch.before);
  copy_with_gpu(watch.received + watch.after, watch.copy + watch.after, watch.end - watch.after);
  return done;
}

static farsum_plan *watched_plan(options o, bool takes_device_memory) {
  break_gpu(NEVER, 0);
  farsum_plan *plan = watch.plan = automatic(new_team_plan(o));
  fs_transport *transport = &plan->context.ranks->transport;
  watch.real = *transport;
  transport->post = post, transport->wait = wait_for, transport->takes_device_memory = takes_device_memory;
  memset(watch.bytes, 0, sizeof watch.bytes);
  return plan;
}

enum { ITEMS = 300, MOST_WORDS = 4 };

/* Some items go nowhere, and the last rank has none. */
static int32_t destination_of(int sender, int32_t item) {
  return (7 * item + item / 5 + sender) % (ranks + 1) - 1;
}

static int32_t items_of(int sender) { return sender && sender == ranks - 1 ? 0 : ITEMS + sender; }

static int32_t word_of(int sender, int32_t item, int word) { return 1 + word + 8 * (item + 1000 * sender); }

static void check_round_trip(const fs_engine *engine, const fs_route *route, int words, fs_buffer room[2]) {
  fs_ranks *team = engine->context->ranks;
  const size_t bytes = words * sizeof(int32_t);
  int32_t *items = scratch(route->entries * bytes), *arrived = scratch(route->received * bytes);
  for (int32_t i = 0; i < route->entries * words; i++) items[i] = word_of(rank, i / words, i % words);
  CHECK_OK(NULL, fs_reserve(fs_arena_of(engine), &room[0], route->entries * bytes));
  copy_with_gpu(room[0].data, items, (int64_t)bytes * route->entries);
  CHECK_OK(NULL, fs_send_into(team, route, bytes, room[0].data, &room[1]));
  copy_with_gpu(arrived, room[1].data, (int64_t)bytes * route->received);
  int64_t next = 0, wrong = 0;
  for (int sender = 0; sender < ranks; sender++)
    for (int32_t i = 0; i < items_of(sender) * words; i++)
      if (destination_of(sender, i / words) == rank && next++ < (int64_t)route->received * words)
        wrong += arrived[next - 1] != word_of(sender, i / words, i % words);
  CHECK(next == (int64_t)route->received * words);
  CHECK_OK(NULL, fs_send_back(team, route, bytes, room[1].data, room[0].data));
  copy_with_gpu(items, room[0].data, (int64_t)bytes * route->entries);
  for (int32_t i = 0; i < route->entries * words; i++)
    wrong += items[i] != (destination_of(rank, i / words) < 0 ? 0 : word_of(rank, i / words, i % words));
  CHECK(wrong == 0);
}

static void records_go_there_and_back_by_the_memory_that_mpi_takes(void) {
  const problem p = small_problem();
  const share s = share_of(&p, SHUFFLED);
  for (int direct = 0; direct < 2; direct++) {
    describe("rank %d, direct %d", rank, direct);
    const int mark = ownership_mark();
    fs_route *route = scratch(sizeof *route); /* these outlive the plan, whose arenas list them */
    fs_buffer *room = scratch(2 * sizeof *room);
    farsum_plan *plan = watched_plan(small_options(), direct);
    const fs_engine *engine = &plan->engine;
    fs_call call;
    if (!CHECK_OK(plan, set_share(plan, &s))) return;
    fs_begin_joint_call(plan, &call, "a test", FS_FOR_OTHERS);
    CHECK_OK(plan, fs_enter_backend(&call, engine));
    fs_clear_route(engine, route, false);
    CHECK_OK(plan, fs_make_entries(call.ranks, route, items_of(rank), false));
    int32_t *destination = scratch(route->entries * sizeof *destination);
    for (int32_t i = 0; i < route->entries; i++) destination[i] = destination_of(rank, i);
    copy_with_gpu(route->destination, destination, (int64_t)sizeof *destination * route->entries);
    CHECK_OK(plan, fs_plan_route(call.ranks, route));
    memset(watch.bytes, 0, sizeof watch.bytes);
    for (int words = 1; words <= MOST_WORDS; words++) check_round_trip(engine, route, words, room);
    CHECK(!watch.bytes[ELSEWHERE] && !watch.bytes[direct ? IN_PINNED : IN_DEVICE]);
    CHECK((watch.bytes[direct ? IN_DEVICE : IN_PINNED] > 0) == (ranks > 1));
    CHECK_OK(plan, fs_end_call(&call, FARSUM_OK));
    release_since(mark);
  }
}

/* Nothing is sent from the host's own memory, unless there are exclusions to keep. */
static void a_sum_has_the_same_bits_by_either_way(void) {
  static const int features[] = {0, WITH_PLUMMER | WITH_SUBSET, WITH_DIPOLES | WITH_HESSIAN, 0};
  for (int i = 0; i < COUNT(features); i++) {
    const bool excludes = i == COUNT(features) - 1;
    const options o = {.tolerance = 1e-3, .leaf_size = 8, .method = i < 2 ? FARSUM_FMM : FARSUM_DIRECT};
    problem p = with_features(new_problem(CUBE, FEW_HEAVY, i < 2 ? 2500 : 1200, i), features[i]);
    if (excludes) p = with_exclusions(p, 1);
    p.length /= 20;
    const share s = share_of(&p, i);
    result r[2];
    for (int direct = 0; direct < 2; direct++) {
      describe("rank %d, problem %d, direct %d", rank, i, direct);
      r[direct] = blank_result_for(&s.own);
      const int mark = ownership_mark();
      farsum_plan *plan = watched_plan(o, direct);
      CHECK_OK(plan, set_share(plan, &s));
      CHECK_OK(plan, evaluate(plan, &s.own, &r[direct]));
      CHECK(reported(plan, FARSUM_REPORT_BACKEND) == FARSUM_BACKEND_CUDA);
      CHECK((excludes || !watch.bytes[ELSEWHERE]) && !watch.bytes[direct ? IN_PINNED : IN_DEVICE]);
      CHECK((sum_over_ranks(reported(plan, FARSUM_REPORT_HALO_CELLS)) > 0) == (ranks > 1));
      release_since(mark);
    }
    CHECK(same_bits(&r[0], &r[1]));
    const result whole = gathered(&s, &r[0]);
    check_whole(&p, &whole, o.tolerance);
  }
}

const test routes_tests[] = {
    TEST(records_go_there_and_back_by_the_memory_that_mpi_takes, QUICK),
    TEST(a_sum_has_the_same_bits_by_either_way, QUICK),
    {0},
};
