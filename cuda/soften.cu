// The softening pass (soft/pass.h). A warp takes a task. Each lane judges a cell, and stages it or its
// sources in shared memory; then each sums the staged terms for a target.
#include "pairs.cuh"
#include "signals.cuh"
#include "soft/steps.h"
#include "soft/verdict.h"
#include "state.cuh"

namespace {

constexpr int WARPS = 2, THREADS = 32 * WARPS, STACK = 256;

#define SOFT const __grid_constant__ fs_soft soft
#define INLINE static __device__ __forceinline__
#define NAMED(name) name
#define each_lane(function, x) function(x)

// Every lane gets the same bits.
template <class T> __device__ T warp_sum(T x) {
  for (int apart = 1; apart < 32; apart *= 2) x += __shfl_xor_sync(FS_ALL_LANES, x, apart);
  return x;
}

template <class T> struct terms {
  using real = T;
  using vec = T;
  INLINE T splat(T x) { return x; }
  INLINE T if_less(T a, T b, T then, T otherwise) { return a < b ? then : otherwise; }
  INLINE T larger(T a, T b) { return FS_MAX(a, b); }
  INLINE float lane_total(T x) { return warp_sum(float(x)); }
  INLINE double reciprocal_root(double x) { return rsqrt(x); }
  INLINE float reciprocal_root(float x) { return fs_guess_inverse(x); }
  INLINE T reciprocal(T x) { return fs_reciprocal(x); }
#include "pair/terms.h"
#include "soft/terms.h"

#include "soft/offers.h"
};

// The first fields of a soft_source: all that a particle needs.
template <class T, bool FULL> struct alignas(16) particle {
  T at[3], square, moment[FULL ? FS_QUADRUPOLE : FS_DIPOLE];
};

// A task's targets with the longer lengths walk apart from the others.
enum { LONGER, SHORTER, KINDS };

__host__ __device__ int kinds_of(const fs_soft &soft) { return soft.varied && !soft.endless ? KINDS : 1; }

// The tasks that a kernel has to do, as KINDS task + kind, in no order that matters.
struct agenda {
  int32_t count, task[1];

  __device__ void add(int32_t number) { task[atomicAdd(&count, 1)] = number; }
};

// Particles wait until they are worth a sweep.
constexpr int WORTH_A_SWEEP = 64, QUEUE = WORTH_A_SWEEP + 32;

template <class T, int LAW, bool FULL> struct warp_room {
  particle<T, FULL> queued[QUEUE];
  typename terms<T>::soft_source cell[fs_is_endless(LAW) ? 32 : 1];
  fs_soft_task task;
  typename terms<T>::soft_sieve sieve;
  int32_t opened[STACK]; // groups still to be judged
};

// A task of few targets has each in several lanes, which share out the staged sources.
template <class T, int LAW, bool FULL> struct walker : terms<T> {
  using base = terms<T>;
  using form = typename base::soft_form;
  static constexpr bool SINGLE = sizeof(T) == sizeof(float), ENDLESS = fs_is_endless(LAW);
  static constexpr int SUMS = FULL ? FS_SUMS : FS_SUM_HESSIAN;

  const fs_soft &soft;
  warp_room<T, LAW, FULL> &room;
  int lane, targets, teams, team, target, waiting;
  typename base::soft_targets own;
  double sum[FS_SUMS] = {};
  typename base::soft_tolls tolls; // of the cells that this lane judged
  float spent;
  int32_t cells, depth;
  int64_t swept;

  __device__ walker(const fs_soft &soft, warp_room<T, LAW, FULL> &room, fs_task mine, int kind)
      : soft(soft), room(room), lane(threadIdx.x % 32), swept(0) {
    fs_interval among = {-1, INFINITY};
    if (!ENDLESS && soft.varied)
      (kind == LONGER ? among.least : among.most) = fs_longer_from(
          &soft, fs_team_most(32, fs_target_square(&soft, mine.first_target + min(lane, mine.targets - 1))));
    const unsigned members = __ballot_sync(
        FS_ALL_LANES, lane < mine.targets && fs_is_in_task(&soft, among, mine.first_target + lane));
    targets = __popc(members);
    if (!targets) return;
    teams = 32 / targets, team = lane / targets;
    target = mine.first_target + __fns(members, 0, lane % targets + 1);
    const fs_soft_task task = fs_task_of(&soft, mine.leaf, mine.first_target, mine.targets, among);
    own.square = base::soft_square(&task, fs_target_square(&soft, target));
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
      own.at[axis] = base::soft_coordinate(&task, soft.arrays.tree.target[axis][target], axis);
    if (lane == 0) room.task = task;
    __syncwarp();
  }

  // Lanes beyond the last whole team repeat the first, and their sums are not used.
  template <class Source>
  __device__ __forceinline__ void sweep(form in_form, const Source *staged, int count) {
    T part[FS_SUMS] = {};
    const auto add = [&](int i) {
      const Source copy = staged[i];
      typename base::soft_source source = {};
      memcpy(&source, &copy, sizeof copy);
      typename base::soft_radial radial;
      base::find_difference(in_form, &source, &own, &radial);
      base::add_difference(in_form, &source, &own, &radial, part);
    };
    __syncwarp();
    int i = team < teams ? team : 0;
#pragma unroll 1
    for (; i + teams < count; i += 2 * teams) add(i), add(i + teams);
    if (i < count) add(i);
    __syncwarp();
    swept += count;
    for (int k = 0; k < SUMS; k++) sum[k] += part[k];
  }

  __device__ __forceinline__ void sweep_particles() {
    sweep({LAW, FULL, FULL}, room.queued, waiting);
    waiting = 0;
  }

  __device__ particle<T, FULL> particle_at(int32_t i) const {
    const fs_arrays &arrays = soft.arrays;
    particle<T, FULL> source;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
      source.at[axis] = base::soft_coordinate(&room.task, arrays.tree.source[axis][i], axis);
      if constexpr (FULL)
        source.moment[FS_DIPOLE + axis] =
            arrays.dipole[0] ? T(arrays.dipole[axis][i] * room.task.inverse_side) : 0;
    }
    source.moment[0] = T(arrays.charge[i]);
    source.square = base::soft_square(&room.task, fs_source_square(&soft, i));
    return source;
  }

  __device__ __forceinline__ void sum_moments(bool chosen, int32_t cell) {
    const fs_cell_lengths lengths = chosen ? fs_lengths_of(&soft, cell) : fs_cell_lengths{};
#pragma unroll 1
    for (int guise = 0; guise < fs_guises(&soft); guise++) {
      const bool seen = chosen && fs_sees_guise(&room.task, &lengths, guise);
      const unsigned lanes = __ballot_sync(FS_ALL_LANES, seen);
      if (seen)
        base::stage_cell(&soft, &room.task, cell, &lengths, guise, &room.cell[fs_votes_before(lanes, lane)]);
      sweep({FARSUM_PLUMMER, FULL, 2}, room.cell, __popc(lanes));
    }
  }

  // The lanes' ranges of sources are staged end to end.
  __device__ __forceinline__ void sum_pairs(bool chosen, int32_t cell) {
    const fs_cell ranges = chosen ? soft.arrays.tree.cell[cell] : fs_cell{};
    const int32_t end = fs_running_total(ranges.sources), total = __shfl_sync(FS_ALL_LANES, end, 31),
                  shift = ranges.first_source + ranges.sources - end;
    for (int32_t done = 0; done < total; done += 32) {
      const int32_t place = min(done + lane, total - 1);
      int holder = 0;
      for (int step = 16; step; step /= 2)
        holder += __shfl_sync(FS_ALL_LANES, end, holder + step - 1) <= place ? step : 0;
      const int32_t source = place + __shfl_sync(FS_ALL_LANES, shift, holder);
      const particle<T, FULL> staged = particle_at(source);
      bool kept = done + lane < total;
      if constexpr (!ENDLESS) {
        const T squared_gap = base::squared_gap_of(&room.sieve, staged.at);
        kept &= squared_gap <= base::squared_reach_of(&room.sieve, staged.square);
        if (SINGLE && kept)
          base::add_rounding_of_source(base::rounding_of_source(&room.sieve, staged.moment[0], squared_gap),
                                       &tolls);
      }
      const unsigned lanes = __ballot_sync(FS_ALL_LANES, kept);
      if (kept) room.queued[waiting + fs_votes_before(lanes, lane)] = staged;
      waiting += __popc(lanes);
      if (waiting >= WORTH_A_SWEEP) sweep_particles();
    }
  }

  __device__ __forceinline__ fs_action judge(int32_t cell) {
    const fs_tree &tree = soft.arrays.tree;
    if (!fs_has_sources(&tree, cell)) return FS_PASS_OVER;
    const fs_action closer = fs_closer_look(&tree, cell, depth + 32 <= STACK);
    if (!ENDLESS) return fs_task_reaches(&soft, &room.task, cell) ? closer : FS_PASS_OVER;
    typename base::soft_offers offers = {};
#pragma unroll 1
    for (int guise = 0; guise <= soft.varied; guise++) {
      T seen[base::SEEN_FIELDS] = {};
      base::see_cell(&soft, &room.task, cell, guise, seen, 1);
      base::add_offers(&soft, &room.task, seen, &offers);
    }
    const float allowance = fs_allowance(&soft, spent, cells);
    return fs_action(int(base::accept_offers(&offers, tree.cell[cell].sources, closer, allowance, &tolls)));
  }

  __device__ __forceinline__ void take(int32_t cell) {
    const fs_action action = judge(cell);
    const unsigned opening = __ballot_sync(FS_ALL_LANES, action == FS_OPEN);
    if (action == FS_OPEN) room.opened[depth + fs_votes_before(opening, lane)] = soft.arrays.tree.child[cell];
    depth += __popc(opening);
    if (ENDLESS) spent = warp_sum(float(tolls.variance + tolls.bias));
    const unsigned by_moments = ENDLESS ? __ballot_sync(FS_ALL_LANES, action == FS_SUM_MOMENTS) : 0;
    cells += __popc(by_moments);
    if (by_moments) sum_moments(action == FS_SUM_MOMENTS, cell);
    if (__any_sync(FS_ALL_LANES, action == FS_SUM_PAIRS)) sum_pairs(action == FS_SUM_PAIRS, cell);
    __syncwarp();
  }

  __device__ int32_t pop_children() {
    const int32_t entry = depth - 1 - lane / 8,
                  cell = entry < 0 ? FS_NO_CELL : 8 * room.opened[entry] + lane % 8;
    depth = max(depth - 4, 0);
    __syncwarp();
    return cell;
  }

  __device__ __forceinline__ fs_toll walk() {
    for (double &value : sum) value = 0;
    tolls = {}, spent = 0, cells = 0, depth = 0, waiting = 0;
    if (!ENDLESS && lane == 0) room.sieve = base::sieve_of(&soft, &room.task);
    __syncwarp();
    fs_cover cover = fs_cover_of(&soft, room.task.leaf);
    int32_t slot = 0;
    for (bool more = true; more || depth > 0;) {
      const bool popping = depth >= 4 || !more;
      int32_t cell = FS_NO_CELL;
      if (popping)
        cell = pop_children();
      else if (slot + lane < cover.slots)
        cell = fs_covering_cell(&soft, cover, slot + lane);
      take(cell);
      if (popping || (slot += 32) < cover.slots) continue;
      if (SINGLE && warp_sum(tolls.rounding) > FS_MOST_ROUNDING) return {0, 0, {}, INFINITY};
      float passed_over = 0;
      more = fs_next_cover(&soft, &room.task, spent, cells, &cover, &passed_over);
      slot = 0, spent += passed_over;
      if (lane == 0) tolls.bias += passed_over;
    }
    sweep_particles();
    for (int half = 1; half < teams; half *= 2) {
#pragma unroll
      for (int i = 0; i < SUMS; i++) {
        const double other = __shfl_down_sync(FS_ALL_LANES, sum[i], half * targets);
        sum[i] += team + half < teams ? other : 0;
      }
    }
    return base::total_toll(&tolls);
  }

  __device__ fs_field result() const { return fs_corrected(&soft, &room.task, target, sum); }

  __device__ void sense(fs_squares nearby, double sensitivity[FS_DERIVATIVES]) const {
    const fs_field field = result();
    const fs_squares inverse = fs_inverse_scales(&soft, &field, nearby);
#pragma unroll
    for (int k = 0; k < FS_DERIVATIVES; k++)
      sensitivity[k] =
          k < 2 || FULL ? fs_sensitivity(&soft, warp_sum(lane < targets ? inverse.of[k] : 0), targets) : 0;
  }

  // False if the task needs double.
  __device__ __forceinline__ bool correct() {
    const bool weighs = fs_soft_weighs(&soft, SINGLE);
    const fs_squares nearby =
        weighs && ENDLESS ? fs_nearby_terms(&soft, room.task.leaf, target) : fs_squares{};
    double sensitivity[FS_DERIVATIVES];
    if (weighs) sense(nearby, sensitivity);
    for (int k = 0; weighs && lane == 0 && k < FS_DERIVATIVES; k++) room.task.sensitivity[k] = sensitivity[k];
    int review = FS_WALK_AGAIN;
    for (int attempt = 1; review == FS_WALK_AGAIN; attempt++) {
      __syncwarp();
      const fs_toll toll = walk();
      if (!weighs) break;
      sense(nearby, sensitivity);
      if (lane == 0) review = fs_review_walk(&room.task, &toll, sensitivity, SINGLE, attempt);
      review = __shfl_sync(FS_ALL_LANES, review, 0);
    }
    if (review == FS_NEEDS_DOUBLE) return false;
    const fs_field field = result();
    __syncwarp();
    if (lane < targets) fs_set_result(&soft.arrays, target, &field);
    return true;
  }
};

struct agendas {
  agenda *wanted, *left; // the second: those that float could not do
  unsigned long long *pairs;
};

template <class T, int LAW, bool FULL, int BLOCKS>
__global__ void __launch_bounds__(THREADS, BLOCKS)
    correct(SOFT, const fs_task *task, agendas all, fs_signals signals) {
  __shared__ warp_room<T, LAW, FULL> rooms[WARPS];
  const int32_t turn = blockIdx.x * WARPS + fs_warp_index(), turns = all.wanted->count;
  if (turn >= turns || fs_is_cancelled(signals, turn, turns)) return;
  const int32_t number = all.wanted->task[turn];
  const fs_task mine = task[number / KINDS];
  walker<T, LAW, FULL> warp(soft, rooms[fs_warp_index()], mine, number % KINDS);
  if (!warp.targets) return;
  const bool done = warp.correct();
  if (warp.lane) return;
  if (!done) all.left->add(number);
  atomicAdd(all.pairs, (unsigned long long)(warp.swept * warp.targets));
}

template <int LANES> __device__ int64_t item() {
  return (blockIdx.x * (int64_t)THREADS + threadIdx.x) / LANES;
}

__global__ void __launch_bounds__(THREADS)
    screen_tasks(SOFT, const fs_task *task, int32_t tasks, agenda *left) {
  if (item<1>() >= tasks || !fs_leaf_needs_softening(&soft, task[item<1>()].leaf)) return;
  for (int kind = 0; kind < kinds_of(soft); kind++) left->add(KINDS * item<1>() + kind);
}

__global__ void __launch_bounds__(THREADS) summarise_leaves(SOFT) {
  const int64_t cell = item<FS_SOFT_TEAM>();
  if (cell < 8 * soft.arrays.tree.groups && fs_is_leaf(&soft.arrays.tree, cell))
    fs_summarise_leaf(&soft, cell);
}

__global__ void __launch_bounds__(THREADS) summarise_parents(SOFT, int32_t first, int32_t end) {
  if (first + item<FS_SOFT_TEAM>() < end) fs_summarise_parent(&soft, first + item<FS_SOFT_TEAM>());
}

__global__ void __launch_bounds__(THREADS) survey_rings(SOFT, int round) {
  if (item<FS_SOFT_TEAM>() < soft.arrays.tree.groups) fs_survey_rings(&soft, item<FS_SOFT_TEAM>(), round);
}

unsigned team_blocks(int64_t items) { return fs_blocks(items * FS_SOFT_TEAM, THREADS); }

void summarise(const fs_soft &soft, const fs_tree_shape &shape, cudaStream_t stream) {
  summarise_leaves<<<team_blocks(8 * (int64_t)soft.arrays.tree.groups), THREADS, 0, stream>>>(soft);
  for (int level = shape.levels - 1; level > 0; level--) {
    const int32_t first = shape.level_start[level], end = shape.level_start[level + 1];
    summarise_parents<<<team_blocks(end - first), THREADS, 0, stream>>>(soft, first, end);
  }
}

template <int LAW>
void correct_tasks(const fs_gpu *gpu, const fs_soft &soft, agendas all, fs_signals signals) {
  constexpr bool ENDLESS = fs_is_endless(LAW);
  const fs_task *task = fs_data<fs_task>(gpu->task);
  const unsigned blocks = fs_blocks(kinds_of(soft) * gpu->tasks, WARPS);
  cudaStream_t stream = gpu->device.stream;
  screen_tasks<<<fs_blocks(gpu->tasks, THREADS), THREADS, 0, stream>>>(soft, task, gpu->tasks, all.wanted);
  if (fs_soft_tries_float(&soft)) {
    correct<float, LAW, false, ENDLESS ? 10 : 12><<<blocks, THREADS, 0, stream>>>(soft, task, all, signals);
    all.wanted = all.left;
  }
  const auto in_double = fs_soft_is_full(&soft) ? correct<double, LAW, true, 4> : correct < double, LAW,
             false, ENDLESS ? 6 : 8 > ;
  in_double<<<blocks, THREADS, 0, stream>>>(soft, task, all, signals);
}

size_t lay_out(fs_soft *soft, int32_t tasks, void *memory, agendas *all) {
  fs_layout layout = {static_cast<char *>(memory), 0};
  fs_soft_lay_out(soft, &layout);
  all->pairs = static_cast<unsigned long long *>(fs_take(&layout, sizeof *all->pairs));
  for (agenda **each : {&all->wanted, &all->left})
    *each =
        static_cast<agenda *>(fs_take(&layout, sizeof(agenda) + kinds_of(*soft) * tasks * sizeof(int32_t)));
  return layout.used;
}

} // namespace

farsum_status fs_soften_kernel(fs_gpu *gpu, const fs_far_softening *job) {
  auto [soft, pairs] = *job;
  fs_device *device = &gpu->device;
  *pairs = 0;
  if (fs_soft_is_idle(&soft, &gpu->built.shape)) return FARSUM_OK;
  agendas all;
  FS_TRY(fs_reserve(&device->arena, &gpu->softening_room, lay_out(&soft, gpu->tasks, nullptr, &all)));
  lay_out(&soft, gpu->tasks, gpu->softening_room.data, &all);
  FS_CUDA(device, cudaMemsetAsync(all.pairs, 0, (char *)(all.left + 1) - (char *)all.pairs, device->stream));

  if (fs_soft_summarises(&soft)) summarise(soft, gpu->built.shape, device->stream);
  for (int round = 0; round < fs_survey_rounds(&soft); round++)
    survey_rings<<<team_blocks(soft.arrays.tree.groups), THREADS, 0, device->stream>>>(soft, round);
  fs_signals signals;
  FS_TRY(fs_open_signals(gpu, &signals));
#define CORRECT_IF(NAME, name)                                                                               \
  if (soft.arrays.softening.kernel == FARSUM_##NAME) correct_tasks<FARSUM_##NAME>(gpu, soft, all, signals);
  FS_SOFTENING_LAWS(CORRECT_IF)
  FS_TRY(fs_launched(device, "soften"));
  FS_TRY(fs_follow(gpu, signals));
  return fs_fetch(device, pairs, all.pairs);
}
