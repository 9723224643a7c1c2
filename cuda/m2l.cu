// M2L: runs the programs of tiles.h. A block owns 32 rows of the locals of consecutive groups, a warp for
// each octant. Both operands go from global memory straight into registers; siblings share them through the
// L1 cache.
#include "mma.cuh"
#include "state.cuh"
#include "warp.cuh"

namespace {

constexpr int PLANE_WORDS = FS_PLANE_BYTES / sizeof(uint4), SLICE_WORDS = FS_TILE * PLANE_WORDS;

// Brings a level's largest term to the top of fp16's range.
__device__ int level_exponent(const float *level_largest, int level) {
  return 14 - FS_MAX(ilogbf(level_largest[level]), -100);
}

template <class T> struct packing {
  fs_tree tree;
  const T *multipoles;
  const double *source_factor;
  float *level_largest;
  uint4 *planes; // [plane][octant][group]; zero in group 0, which stands for every absent one
  int terms, stride, used_terms;

  __device__ bool is_source(int32_t cell) const { return cell >= 8 && tree.cell[cell].sources; }
  __device__ uint4 *place(int plane, int32_t cell) const {
    return planes + ((size_t)(8 * plane + cell % 8) * tree.groups + cell / 8) * PLANE_WORDS;
  }
  template <int COUNT> __device__ void read(int32_t cell, int first, T (&value)[COUNT]) const {
    struct alignas(16) run {
      T term[COUNT];
    } stored = {};
    if (is_source(cell)) stored = *reinterpret_cast<const run *>(multipoles + (size_t)cell * stride + first);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      value[i] = first + i < terms ? stored.term[i] * T(source_factor[first + i]) : 0;
  }
};

// In these three a warp takes a group, and four lanes a cell.
__device__ int32_t packed_cell() { return (blockIdx.x * blockDim.x + threadIdx.x) / 4; }

template <class T> __global__ void find_level_largest(packing<T> job) {
  const int32_t cell = packed_cell();
  if (cell >= 8 * job.tree.groups) return;
  float largest = 0;
  for (int first = threadIdx.x % 4 * 8; first < job.used_terms; first += FS_TILE) {
    T value[8];
    job.read(cell, first, value);
    for (T term : value) largest = fmaxf(largest, fabsf(float(term)));
  }
  for (int apart = 1; apart < 32; apart *= 2)
    largest = fmaxf(largest, __shfl_xor_sync(FS_ALL_LANES, largest, apart));
  float *level = &job.level_largest[job.tree.group[cell / 8].level];
  if (threadIdx.x % 32 == 0 && largest > __ldcg(level))
    atomicMax(reinterpret_cast<int *>(level), __float_as_int(largest));
}

template <class T> __global__ void pack_short(packing<T> job) {
  const int32_t cell = packed_cell();
  if (cell >= 8 * job.tree.groups) return;
  const T scale = ldexpf(1, level_exponent(job.level_largest, job.tree.group[cell / 8].level));
  for (int first = threadIdx.x % 4 * 8; first < job.used_terms; first += FS_TILE) {
    T value[8];
    alignas(16) __half part[FS_SHORT_PLANES][8];
    job.read(cell, first, value);
#pragma unroll
    for (int i = 0; i < 8; i++) {
      const float scaled = value[i] * scale;
      part[0][i] = __float2half(scaled);
      part[1][i] = __float2half(scaled - __half2float(part[0][i]));
    }
#pragma unroll
    for (int i = 0; i < FS_SHORT_PLANES; i++)
      job.place(first / FS_TILE * FS_SHORT_PLANES + i, cell)[threadIdx.x % 4] =
          *reinterpret_cast<uint4 *>(part[i]);
  }
}

__global__ void pack_long(packing<double> job) {
  const int32_t cell = packed_cell();
  if (cell >= 8 * job.tree.groups) return;
  for (int first = threadIdx.x % 4 * 2; first < job.used_terms; first += 8) {
    alignas(16) double value[2];
    job.read(cell, first, value);
    job.place(first / 8, cell)[threadIdx.x % 4] = *reinterpret_cast<uint4 *>(value);
  }
}

template <class T> struct product {
  fs_tree tree;
  const uint8_t *grades;
  const fs_program *programs;
  const fs_step *steps;
  const uint4 *slices, *planes;
  const double *target_factor;
  const float *level_largest; // null in fp64, which needs no scales
  double unscale;
  T *locals;
  int stride;
  bool add;
};

// One warp's 32 rows of 8 COLUMNS targets.
template <class Format, bool TENSOR, int COLUMNS> struct accumulator {
  using Sum = typename Format::Sum;
  struct alignas(4 * FS_MIN(COLUMNS, 4)) sources {
    unsigned word[COLUMNS];
  };
  struct operands {
    uint4 a[2][2], b[COLUMNS];
  };

  Sum sum[2][COLUMNS][4] = {};
  const sources (*table)[8]; // [direction][lane / 4]: where each target's neighbour group starts in a slab
  const uint4 *slices, *planes;
  size_t slab_words;

  __device__ void load(fs_step step, operands &to) const {
    const uint4 *slice = slices + (size_t)step.slice * SLICE_WORDS, *slab = planes + step.slab * slab_words;
    const sources at = table[step.direction][threadIdx.x % 32 / 4];
#pragma unroll
    for (int i = 0; i < 4; i++) to.a[i / 2][i % 2] = __ldg(slice + 32 * i);
#pragma unroll
    for (int n = 0; n < COLUMNS; n++) to.b[n] = __ldg(slab + at.word[n]);
  }

  // Tensor cores truncate as they add, so a chain of large terms would shrink: those start from zero instead.
  template <bool LEADING> __device__ void multiply(const operands &with) {
#pragma unroll
    for (int n = 0; n < COLUMNS; n++)
#pragma unroll
      for (int m = 0; m < 2; m++) {
        Sum part[4] = {};
        fs_mma<Format, TENSOR>(LEADING ? part : sum[m][n], with.a[m][0], with.b[n].x, with.b[n].y);
        fs_mma<Format, TENSOR>(LEADING ? part : sum[m][n], with.a[m][1], with.b[n].z, with.b[n].w);
#pragma unroll
        for (int i = 0; LEADING && i < 4; i++) sum[m][n][i] += part[i];
      }
  }

  template <bool LEADING> __device__ void run(const fs_step *steps, int first, int end, unsigned directions) {
    fs_step step = steps[first];
    operands with;
    if (__popc(directions) < 20) { // a line or a sheet
#pragma unroll 1
      for (int i = first; i < end; i++) {
        const fs_step next = steps[i + 1];
        if (directions >> step.direction & 1) load(step, with), multiply<LEADING>(with);
        step = next;
      }
      return;
    }
#pragma unroll(TENSOR ? 16 / COLUMNS : 1)
    for (int i = first; i < end; i++) {
      const fs_step next = steps[i + 1];
      load(step, with), multiply<LEADING>(with);
      step = next;
    }
  }
};

template <class Format, bool TENSOR, int COLUMNS, class T>
__global__ void __launch_bounds__(256, COLUMNS * sizeof(typename Format::Sum) > 32 ? 1 : 2)
    m2l(const __grid_constant__ product<T> job) {
  using warp_sums = accumulator<Format, TENSOR, COLUMNS>;
  constexpr int GROUPS = 8 * COLUMNS;
  __shared__ typename warp_sums::sources table[FS_NEIGHBOURS][8];
  __shared__ T group_unscale[GROUPS];
  __shared__ unsigned directions;
  const int lane = threadIdx.x % 32, octant = threadIdx.x / 32, first_group = blockIdx.x * GROUPS;
  const int grade = job.grades ? job.grades[first_group / FS_GPU_BATCH] : 0;
  const fs_program program = job.programs[(grade * gridDim.y + blockIdx.y) * 8 + octant];
  const bool idle = program.first == program.end; // the same in all octants
  if (idle && job.add) return;

  if (threadIdx.x == 0) directions = 0;
  __syncthreads();
  unsigned found = 0;
  for (int i = threadIdx.x; !idle && i < GROUPS * FS_NEIGHBOURS; i += 256) {
    const int column = i / FS_NEIGHBOURS, direction = i % FS_NEIGHBOURS;
    const int32_t beside = first_group + column < job.tree.groups
                               ? fs_neighbour_group(&job.tree, first_group + column, direction)
                               : 0;
    table[direction][column % 8].word[column / 8] = beside * PLANE_WORDS;
    found |= (beside > 0) << direction;
  }
  found = fs_warp_or(found);
  if (lane == 0) atomicOr(&directions, found);
  if (threadIdx.x < GROUPS && first_group + threadIdx.x < job.tree.groups) {
    const int level = job.tree.group[first_group + threadIdx.x].level;
    group_unscale[threadIdx.x] = job.level_largest ? ldexpf(1, -level_exponent(job.level_largest, level)) : 1;
  }
  bool wanted = false;
  for (int group = first_group + lane; group < FS_MIN(first_group + GROUPS, job.tree.groups); group += 32)
    wanted |= job.tree.cell[8 * group + octant].targets > 0;
  __syncthreads();
  if (!__any_sync(FS_ALL_LANES, wanted)) return;

  warp_sums sums;
  sums.table = table;
  sums.slices = job.slices + lane;
  sums.planes = job.planes + lane % 4;
  sums.slab_words = (size_t)job.tree.groups * PLANE_WORDS;
  sums.template run<false>(job.steps, program.first, program.leading, directions);
  if constexpr (sizeof(typename Format::Sum) == sizeof(float))
    sums.template run<true>(job.steps, program.leading, program.end, directions);

#pragma unroll
  for (int i = 0; i < 4; i++) {
    const int row = blockIdx.y * FS_TILE + 8 * i + lane / 4;
    const T row_unscale = job.unscale * job.target_factor[row];
#pragma unroll
    for (int j = 0; j < 2 * COLUMNS; j++) {
      const int column = j / 2 * 8 + lane % 4 * 2 + j % 2;
      if (first_group + column >= job.tree.groups) continue;
      T *local = job.locals + (size_t)(8 * (first_group + column) + octant) * job.stride + row;
      const T value = sums.sum[i / 2][j / 2][i % 2 * 2 + j % 2] * row_unscale * group_unscale[column];
      *local = job.add ? *local + value : value;
    }
  }
}

template <class Format, bool TENSOR, int COLUMNS, class T>
void launch(const fs_gpu *gpu, const product<T> &job) {
  const dim3 grid(fs_blocks(job.tree.groups, 8 * COLUMNS), job.stride / FS_TILE);
  m2l<Format, TENSOR, COLUMNS><<<grid, 256, 0, gpu->device.stream>>>(job);
}

template <class Format, class T> farsum_status run_pass(fs_gpu *gpu, const uint8_t *grades, bool add) {
  constexpr bool SHORT = sizeof(typename Format::Sum) == sizeof(float);
  fs_device *device = &gpu->device;
  const fs_tree &tree = gpu->built.tree;
  const fs_operators *set = gpu->operators;
  const fs_m2l_pass &pass = set->pass[SHORT ? FS_SHORT : FS_LONG];
  const int used_terms = pass.planes * FS_TILE / (SHORT ? FS_SHORT_PLANES : FS_LONG_PLANES);
  const packing<T> pack = {tree,
                           static_cast<T *>(gpu->multipoles),
                           set->source_factor,
                           gpu->level_largest,
                           static_cast<uint4 *>(gpu->planes),
                           fs_terms(set->order()),
                           set->stride(),
                           used_terms};
  const unsigned blocks = fs_blocks(tree.groups, 8);
  if constexpr (SHORT) {
    FS_CUDA(device, cudaMemsetAsync(gpu->level_largest, 0, FS_MAX_LEVELS * sizeof(float), device->stream));
    find_level_largest<<<blocks, 256, 0, device->stream>>>(pack);
    pack_short<<<blocks, 256, 0, device->stream>>>(pack);
  } else {
    pack_long<<<blocks, 256, 0, device->stream>>>(pack);
  }
  const product<T> job = {tree,
                          grades,
                          fs_data<fs_program>(pass.programs),
                          fs_data<fs_step>(pass.steps),
                          fs_data<uint4>(pass.slices),
                          pack.planes,
                          set->target_factor,
                          SHORT ? gpu->level_largest : nullptr,
                          SHORT ? 1 / set->tiling.short_scale : 1,
                          static_cast<T *>(gpu->locals),
                          set->stride(),
                          add};
  // Narrow blocks do less for each load, but spread a small tree over the chip.
  const bool wide = fs_blocks(tree.groups, FS_GPU_BATCH) >= (unsigned)device->multiprocessors;
  if (gpu->code_capability < Format::TENSOR_FROM || gpu->context->kernel_downgrade)
    launch<Format, false, 2>(gpu, job);
  else if (wide)
    launch<Format, true, FS_GPU_BATCH / 8>(gpu, job);
  else
    launch<Format, true, 2>(gpu, job);
  return fs_launched(device, "m2l");
}

} // namespace

farsum_status fs_gpu_m2l(void *state, const uint8_t *grades) {
  fs_gpu *gpu = fs_gpu_of(state);
  if (gpu->treecode) return FARSUM_OK;
  FS_TRY(fs_make_slices(gpu));
  if (fs_in_float(gpu)) return run_pass<fs_short_format, float>(gpu, grades, false);
  const bool any_short = gpu->operators->pass[FS_SHORT].planes > 0;
  if (any_short) FS_TRY((run_pass<fs_short_format, double>(gpu, grades, false)));
  if (!gpu->operators->pass[FS_LONG].planes) return FARSUM_OK;
  return run_pass<fs_long_format, double>(gpu, grades, any_short);
}
