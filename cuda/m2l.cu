// M2L: runs the programs of tiles.h. A block owns one or two rows of tiles of the locals of consecutive
// busy groups, a warp for each octant. Both operands go from global memory straight into registers; siblings
// share them through the L1 cache.
//
// A small tree would leave most of the chip idle, so there several blocks each take a piece of the program.
// They add to the locals in turn, which keeps the bits; a block is never started before those that it waits
// for.
#include <cuda/atomic>

#include "base/team.h"
#include "mma.cuh"
#include "planes.cuh"
#include "warp.cuh"

namespace {

constexpr int THREADS = 256, SLICE_WORDS = FS_TILE * FS_PLANE_WORDS, QUEUED_STEPS = 128, READ_AHEAD = 2;
constexpr int LEAST_PIECE = 24, MOST_PIECES = 8; // the former in steps

struct product {
  fs_tree tree;
  const uint8_t *grades;
  const fs_program *programs;
  const fs_step *steps;
  const uint4 *slices, *planes;
  const double *target_factor;
  const int *level_largest; // null in fp64, which needs no scales
  double unscale;
  void *locals;
  int stride, pairs;
  bool single, add;
  fs_busy_groups busy;
  unsigned *turn; // [block][octant]: the piece that may add next
};

// A warp takes ROWS rows of tiles for 8 COLUMNS targets, and a multiprocessor holds BLOCKS blocks.
template <class FORMAT, int ROWS_, int COLUMNS_, int BLOCKS_, bool TENSOR_ = true> struct shape {
  using Format = FORMAT;
  using Sum = typename Format::Sum;
  static constexpr int ROWS = ROWS_, COLUMNS = COLUMNS_, GROUPS = 8 * COLUMNS, BLOCKS = BLOCKS_;
  static constexpr bool TENSOR = TENSOR_;
  // The widest has no registers to spare.
  static constexpr bool TAKES_LIST = GROUPS < FS_GPU_BATCH, IN_PIECES = TAKES_LIST;
};

template <int COLUMNS> struct alignas(4 * FS_MIN(COLUMNS, 4)) sources { unsigned word[COLUMNS]; };

template <class Shape> struct block_room {
  // [direction][lane / 4]: where a neighbour starts in a slab
  sources<Shape::COLUMNS> table[FS_NEIGHBOURS][8];
  fs_step queue[8][QUEUED_STEPS + READ_AHEAD]; // [warp]
  double group_unscale[Shape::GROUPS];
  unsigned directions; // in which some group has a neighbour
};

template <class Shape> __host__ __device__ int32_t places_of(const product &job) {
  return Shape::TAKES_LIST ? job.busy.count : job.tree.groups;
}

template <class Shape> __device__ int32_t group_at(const product &job, int32_t place) {
  return Shape::TAKES_LIST && job.busy.list ? job.busy.list[place] : place;
}

// Keeps the compiler from folding a base into each index, which takes several instructions for every load.
__device__ const uint4 *settled(const uint4 *base) {
  asm("" : "+l"(base));
  return base;
}

template <class Shape> struct accumulator {
  using Sum = typename Shape::Sum;
  static constexpr int COLUMNS = Shape::COLUMNS;

  const product &job;
  block_room<Shape> &room;
  const uint4 *slices, *planes; // this lane's first words
  int pieces;
  Sum sum[2 * Shape::ROWS][COLUMNS][4] = {};

  template <int HALVES> __device__ void load_operator(fs_step step, int row, uint4 (&a)[HALVES][2]) const {
    const uint4 *slice = slices + step.slice * (unsigned)SLICE_WORDS;
#pragma unroll
    for (int i = 0; i < 2 * HALVES; i++) a[i / 2][i % 2] = __ldg(slice + row * SLICE_WORDS + 32 * i);
  }
  __device__ const uint4 *slab(fs_step step) const {
    return settled(planes + (size_t)step.slab * (unsigned)(job.tree.groups * FS_PLANE_WORDS));
  }
  __device__ sources<COLUMNS> places(fs_step step) const {
    return room.table[step.direction][threadIdx.x % 32 / 4];
  }

  // Tensor cores truncate as they add, so a chain of large terms would shrink: those start from zero instead.
  template <bool LEADING, int ROW, int HALVES>
  __device__ void multiply(const uint4 (&a)[HALVES][2], uint4 b, int n) {
#pragma unroll
    for (int m = 0; m < HALVES; m++) {
      Sum part[4] = {};
      fs_mma<typename Shape::Format, Shape::TENSOR>(LEADING ? part : sum[2 * ROW + m][n], a[m], b);
#pragma unroll
      for (int i = 0; LEADING && i < 4; i++) sum[2 * ROW + m][n][i] += part[i];
    }
  }

  // A step's operands are loaded during the step before.
  template <bool LEADING, int ROW, int ROWS> __device__ void take_steps(const fs_step *queue, int count) {
    uint4 a[2 * ROWS][2], b[COLUMNS];
    fs_step step = queue[0];
    load_operator(step, ROW, a);
    const sources<COLUMNS> first = places(step);
#pragma unroll
    for (int n = 0; n < COLUMNS; n++) b[n] = __ldg(slab(step) + first.word[n]);
    step = queue[1];
#pragma unroll(Shape::TENSOR ? 2 : 1)
    for (int i = 0; i < count; i++) {
      const sources<COLUMNS> at = places(step);
      const uint4 *from = slab(step);
      uint4 next[2 * ROWS][2];
      load_operator(step, ROW, next);
      step = queue[i + 2];
#pragma unroll
      for (int n = 0; n < COLUMNS; n++) {
        multiply<LEADING, ROW>(a, b[n], n);
        b[n] = __ldg(from + at.word[n]);
      }
#pragma unroll
      for (int k = 0; k < 4 * ROWS; k++) a[k / 2][k % 2] = next[k / 2][k % 2];
    }
  }

  // Copies the steps that have a source for some target, and returns their number. A line or a sheet has few.
  __device__ int enqueue(fs_step *queue, int first, int end) const {
    const int lane = threadIdx.x % 32;
    int count = 0;
    __syncwarp();
#pragma unroll
    for (int batch = 0; batch < QUEUED_STEPS / 32; batch++) {
      const int i = first + 32 * batch + lane;
      const fs_step step = job.steps[min(i, end - 1)];
      const bool wanted = i < end && room.directions >> step.direction & 1;
      const unsigned all = __ballot_sync(FS_ALL_LANES, wanted);
      if (wanted) queue[count + fs_votes_before(all, lane)] = step;
      count += __popc(all);
    }
    if (lane < READ_AHEAD) queue[count + lane] = {};
    __syncwarp();
    return count;
  }

  template <bool LEADING, int ROW, int ROWS> __device__ void run(const int32_t *part) {
    fs_step *queue = room.queue[fs_warp_index()];
    const int length = part[1] - part[0], piece = Shape::IN_PIECES ? blockIdx.z : 0;
    const int end = part[0] + length * (piece + 1) / pieces;
    for (int first = part[0] + length * piece / pieces; first < end; first += QUEUED_STEPS)
      take_steps<LEADING, ROW, ROWS>(queue, enqueue(queue, first, end));
  }

  // `row` is the block's first, within its pair.
  __device__ void run(const fs_program *program, int row) {
    constexpr bool SPLITS = sizeof(Sum) == sizeof(float);
    if constexpr (Shape::ROWS == 2) {
      run<false, 0, 2>(program->start + FS_BOTH_ROWS);
      run<false, 0, 1>(program->start + FS_ONE_ROW);
      run<false, 1, 1>(program->start + FS_ONE_ROW + 1);
      run<true, 0, 1>(program->start + FS_LEADING);
      run<true, 1, 1>(program->start + FS_LEADING + 1);
    } else {
#pragma unroll 1
      for (int part = FS_BOTH_ROWS; part <= FS_ONE_ROW + row; part += 1 + row)
        run<false, 0, 1>(program->start + part);
      if constexpr (SPLITS) run<true, 0, 1>(program->start + FS_LEADING + row);
    }
  }

  template <class T> __device__ void store(int first_row, int first_place, int octant) const {
    const int lane = threadIdx.x % 32;
    const bool adds = (sizeof(Sum) == sizeof(double) && job.add) || (Shape::IN_PIECES && blockIdx.z);
    const auto column_of = [=](int j) { return j / 2 * 8 + lane % 4 * 2 + j % 2; };
#pragma unroll
    for (int row = 0; row < Shape::ROWS; row++) {
      const int term = (first_row + row) * FS_TILE + lane / 4 * 4;
      if (term >= job.stride) return;
      T term_unscale[4];
#pragma unroll
      for (int i = 0; i < 4; i++) term_unscale[i] = job.unscale * job.target_factor[term + i];
      const auto local = [&](int j) {
        const int32_t place = first_place + column_of(j);
        if (place >= places_of<Shape>(job)) return static_cast<fs_quad<T> *>(nullptr);
        return reinterpret_cast<fs_quad<T> *>(
            static_cast<T *>(job.locals) + (size_t)(8 * group_at<Shape>(job, place) + octant) * job.stride +
            term);
      };
      fs_quad<T> old[2 * COLUMNS] = {}; // all at once, since the next piece is waiting
#pragma unroll
      for (int j = 0; j < 2 * COLUMNS; j++)
        if (adds && local(j)) old[j] = *local(j);
#pragma unroll
      for (int j = 0; j < 2 * COLUMNS; j++) {
        const T unscale = room.group_unscale[column_of(j)];
        auto value = [&](int i) -> T {
          return sum[2 * row + i / 2][j / 2][i % 2 * 2 + j % 2] * term_unscale[i] * unscale;
        };
        if (local(j))
          *local(j) = {old[j].x + value(0), old[j].y + value(1), old[j].z + value(2), old[j].w + value(3)};
      }
    }
  }
};

template <class Shape>
__device__ void find_sources(const product &job, int first_place, block_room<Shape> &room) {
  unsigned found = 0;
#pragma unroll
  for (int first = 0; first < Shape::GROUPS * FS_NEIGHBOURS; first += THREADS) {
    const int i = min(first + (int)threadIdx.x, Shape::GROUPS * FS_NEIGHBOURS - 1);
    const int column = i / FS_NEIGHBOURS, direction = i % FS_NEIGHBOURS;
    const int32_t group =
        first_place + column < places_of<Shape>(job) ? group_at<Shape>(job, first_place + column) : 0;
    const int32_t beside = fs_neighbour_group(&job.tree, group, direction);
    if (first + threadIdx.x == i)
      room.table[direction][column % 8].word[column / 8] = beside * FS_PLANE_WORDS;
    found |= (beside > 0) << direction;
  }
  found = fs_warp_or(found);
  if (threadIdx.x % 32 == 0) atomicOr(&room.directions, found);
}

// A batch's worth of listed groups takes the finest of their grades, so that both formats' shapes agree on
// it.
template <class Shape> __device__ int grade_at(const product &job, int32_t place) {
  if (!job.grades) return 0;
  if (!Shape::TAKES_LIST || !job.busy.list) return job.grades[place / FS_GPU_BATCH];
  const int32_t first = place - place % FS_GPU_BATCH, end = min(first + FS_GPU_BATCH, places_of<Shape>(job));
  unsigned grades = 0;
  for (int32_t i = first + threadIdx.x % 32; i < end; i += 32)
    grades |= 1U << job.grades[job.busy.list[i] / FS_GPU_BATCH];
  return __ffs(fs_warp_or(grades)) - 1;
}

template <class Shape> __device__ void translate(const product &job) {
  __shared__ block_room<Shape> room;
  const int lane = threadIdx.x % 32, octant = fs_warp_index();
  const int first_place = blockIdx.x * Shape::GROUPS, first_row = blockIdx.y * Shape::ROWS;
  const int grade = grade_at<Shape>(job, first_place);
  const fs_program *program = &job.programs[(grade * job.pairs + first_row / 2) * 8 + octant];
  const bool idle = program->start[0] == program->start[FS_PARTS]; // the same in all octants
  const int32_t *start = (program - octant)->start, *alone = start + FS_ONE_ROW + first_row % 2;
  const int own_steps = start[FS_ONE_ROW] - start[0] + alone[1] - alone[0];
  const int pieces = Shape::IN_PIECES ? min(own_steps / LEAST_PIECE + 1, (int)gridDim.z) : 1;
  if ((idle && job.add) || blockIdx.z >= pieces) return;

  bool wanted = false;
  for (int place = first_place + lane; place < FS_MIN(first_place + Shape::GROUPS, places_of<Shape>(job));
       place += 32)
    wanted |= job.tree.cell[8 * group_at<Shape>(job, place) + octant].targets > 0;
  if (threadIdx.x == 0) room.directions = 0;
  if (!__syncthreads_or(wanted)) return;
  if (!idle) find_sources(job, first_place, room);
  if (threadIdx.x < Shape::GROUPS && first_place + threadIdx.x < places_of<Shape>(job)) {
    const int level = job.tree.group[group_at<Shape>(job, first_place + threadIdx.x)].level;
    const int exponent = !job.level_largest ? 0
                         : job.single       ? fs_level_exponent<float>(job.level_largest[level])
                                            : fs_level_exponent<double>(job.level_largest[level]);
    room.group_unscale[threadIdx.x] = ldexp(1.0, -exponent);
  }
  __syncthreads();
  if (!__any_sync(FS_ALL_LANES, wanted)) return;

  accumulator<Shape> sums = {job, room, settled(job.slices + first_row % 2 * SLICE_WORDS + lane),
                             settled(job.planes + lane % 4), pieces};
  sums.run(program, first_row % 2);
  cuda::atomic_ref<unsigned, cuda::thread_scope_device> turn(
      job.turn[8 * (blockIdx.y * gridDim.x + blockIdx.x) + octant]);
  while (pieces > 1 && turn.load(cuda::memory_order_acquire) != blockIdx.z) continue;
  if (sizeof(typename Shape::Sum) == sizeof(float) && job.single)
    sums.template store<float>(first_row, first_place, octant);
  else
    sums.template store<double>(first_row, first_place, octant);
  if (pieces == 1) return;
  __syncwarp();
  if (lane == 0) turn.store((blockIdx.z + 1) % pieces, cuda::memory_order_release);
}

// A shape that this architecture never runs is left empty, which saves most of the time to compile.
template <class Shape>
__global__ void __launch_bounds__(THREADS, Shape::BLOCKS) m2l(const __grid_constant__ product job) {
  if constexpr (!Shape::TENSOR || FS_COMPILED_FOR >= Shape::Format::TENSOR_FROM) translate<Shape>(job);
}

template <class Shape> dim3 grid_for(const product &job) {
  return {fs_blocks(places_of<Shape>(job), Shape::GROUPS), fs_blocks(job.stride / FS_TILE, Shape::ROWS)};
}

template <class Shape> void launch(const fs_gpu *gpu, const product &job) {
  dim3 grid = grid_for<Shape>(job);
  const unsigned wanted = 4 * Shape::BLOCKS * gpu->device.multiprocessors, long_rows = FS_MIN(grid.y, 3U);
  if (Shape::IN_PIECES && 8 * grid.x * grid.y <= FS_M2L_TURNS)
    grid.z = FS_MIN(FS_MAX(wanted / (grid.x * long_rows), 1U), unsigned(MOST_PIECES));
  m2l<Shape><<<grid, THREADS, 0, gpu->device.stream>>>(job);
}

// Narrower blocks do less for each load, but spread a small tree over the chip.
void launch_short(const fs_gpu *gpu, const product &job) {
  using wide = shape<fs_short_format, 2, FS_GPU_BATCH / 8, 1>;
  using narrow = shape<fs_short_format, 1, 4, 2>;
  const dim3 grid = grid_for<wide>(job);
  if (!fs_has_tensor_cores<fs_short_format>(gpu))
    launch<shape<fs_short_format, 1, 2, 2, false>>(gpu, job);
  else if (!job.busy.list && grid.x * grid.y >= 5U * gpu->device.multiprocessors)
    launch<wide>(gpu, job);
  else
    launch<narrow>(gpu, job);
}

// Products in fp64 are slow enough to hide the loads of narrow blocks.
void launch_long(const fs_gpu *gpu, const product &job) {
  if (fs_has_tensor_cores<fs_long_format>(gpu))
    launch<shape<fs_long_format, 1, 2, 2>>(gpu, job);
  else
    launch<shape<fs_long_format, 1, 2, 2, false>>(gpu, job);
}

farsum_status run_pass(fs_gpu *gpu, int format, const uint8_t *grades, bool add) {
  const fs_operators *set = gpu->operators;
  const fs_m2l_pass &pass = set->pass[format];
  FS_TRY(fs_pack_planes(gpu, format));
  const product job = {gpu->arrays.tree,
                       grades,
                       fs_data<fs_program>(pass.programs),
                       fs_data<fs_step>(pass.steps),
                       fs_data<uint4>(pass.slices),
                       static_cast<uint4 *>(gpu->planes),
                       set->target_factor,
                       format == FS_SHORT ? gpu->level_largest : nullptr,
                       format == FS_SHORT ? 1 / set->tiling.short_scale : 1,
                       gpu->locals,
                       set->stride(),
                       fs_row_pairs(&set->tiling),
                       fs_in_float(gpu),
                       add,
                       gpu->busy,
                       gpu->turns};
  format == FS_SHORT ? launch_short(gpu, job) : launch_long(gpu, job);
  return fs_launched(&gpu->device, "m2l");
}

} // namespace

farsum_status fs_gpu_m2l(fs_gpu *gpu, const uint8_t *grades) {
  FS_TRY(fs_make_slices(gpu));
  FS_CUDA(&gpu->device,
          cudaMemsetAsync(gpu->turns, 0, FS_M2L_TURNS * sizeof(unsigned) + FS_MAX_LEVELS * sizeof(int),
                          gpu->device.stream));
  bool add = false;
  for (int format : {FS_SHORT, FS_LONG}) {
    if (!fs_planes(&gpu->operators->tiling, format)) continue;
    FS_TRY(run_pass(gpu, format, grades, add));
    add = true;
  }
  return FARSUM_OK;
}
