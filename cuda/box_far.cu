// The far field of boxes (boxes/passes.h), which runs beside their near field.
#include "boxes/steps.h"
#include "state.cuh"
#include "warp.cuh"

namespace {

constexpr int THREADS = 128;

template <class T> struct alignas(2 * sizeof(T)) complex_of { T re, im; };

template <class real> struct shared_code {
  using vec = real;
#define INLINE static __device__ __forceinline__
#define splat(x) real(x)
#include "boxes/expansions.h"
#undef INLINE
#undef splat
};

template <class... Parameters, class... Arguments>
farsum_status launch(fs_gpu *gpu, void kernel(Parameters...), dim3 blocks, unsigned threads, size_t bytes,
                     const Arguments &...arguments) {
  kernel<<<blocks, threads, bytes, gpu->device.stream>>>(arguments...);
  return fs_launched(&gpu->device, "the far field of boxes");
}

template <class T> __device__ T coordinate(const fs_box_passes &job, int k, int place) {
  return __ldg(static_cast<const T *>(job.point[k]) + place);
}

template <class T> __device__ void add_product(complex_of<T> &sum, complex_of<T> a, complex_of<T> b) {
  sum.re = fma(-a.im, b.im, fma(a.re, b.re, sum.re)), sum.im = fma(a.im, b.re, fma(a.re, b.im, sum.im));
}

// A thread makes a box's terms of one order m, for the part that its block's y names. The degrees go up to
// MOST at most.
template <class T, int MOST>
__global__ void __launch_bounds__(THREADS) p2m(const __grid_constant__ fs_box_passes job) {
  const int64_t item = blockIdx.x * (int64_t)THREADS + threadIdx.x;
  const int order = job.order, box = int(item / (order + 1)), m = int(item % (order + 1));
  if (box >= job.numbering.boxes) return;
  const int part = blockIdx.y;
  const T *constants = static_cast<const T *>(job.constants),
          *charge = static_cast<const T *>(fs_charges_of_part(&job, part));
  T recurrence[MOST];
  complex_of<T> sum[MOST + 1] = {};
#pragma unroll
  for (int i = 0; i < MOST; i++)
    recurrence[i] =
        m + i < order ? constants[FS_TERM_CONSTANTS * fs_table_index(m + i, m) + FS_RECURRENCE] : 0;
  const int first = job.start[box], end = job.start[box + 1];
  const auto source_at = [&](int place) -> fs_quad<T> {
    if (place >= end) return {};
    return {coordinate<T>(job, 0, place), coordinate<T>(job, 1, place), coordinate<T>(job, 2, place),
            __ldg(charge + place)};
  };
  fs_quad<T> ahead = source_at(first);
  for (int place = first; place < end; place++) {
    complex_of<T> across = {ahead.x, -ahead.y}, power = {ahead.w, 0};
    const T z = ahead.z, square = across.re * across.re + across.im * across.im + z * z;
    ahead = source_at(place + 1);
#pragma unroll
    for (int bit = 1; bit <= MOST; bit *= 2) {
      if (m & bit)
        power = {power.re * across.re - power.im * across.im, power.re * across.im + power.im * across.re};
      across = {across.re * across.re - across.im * across.im, 2 * across.re * across.im};
    }
    T now = 1, before = 0;
#pragma unroll
    for (int i = 0; i <= MOST; i++) {
      sum[i].re += now * power.re, sum[i].im += now * power.im;
      const T next = i < MOST ? z * now - recurrence[i % MOST] * square * before : 0;
      before = now, now = next;
    }
  }
  if (m == 0 && !part) sum[0].re -= T(fs_mean_monopole(&job));
  const int width = fs_row_width(order, sizeof(T) == sizeof(float));
  auto *multipole =
      static_cast<complex_of<T> *>(part ? fs_part_at(&job, part) : job.multipoles) + (int64_t)box * width;
#pragma unroll
  for (int i = 0; i <= MOST; i++) {
    if (m + i > order) break;
    const T lead = constants[FS_TERM_CONSTANTS * fs_table_index(m + i, m) + FS_LEAD];
    multipole[fs_table_index(m + i, m)] = {lead * sum[i].re, lead * sum[i].im};
  }
  for (int term = fs_table_size(order) + m; term < width; term += order + 1) multipole[term] = {0, 0};
}

// A thread makes some rows at the x of one vector of 16 bytes.
template <class T> __global__ void __launch_bounds__(THREADS) multiply(const fs_product_job job) {
  constexpr int XS = 8 / sizeof(T);
  struct alignas(16) piece {
    complex_of<T> at[XS];
  };
  const int64_t pieces = job.width / XS, groups = fs_padded_rows(job.rows) / FS_PRODUCT_ROWS,
                item = blockIdx.x / unsigned(groups) * (int64_t)THREADS + threadIdx.x;
  if (item >= job.outer * pieces) return;
  const int64_t outer = item >> 31 ? item / pieces : unsigned(item) / unsigned(FS_MIN(pieces, INT32_MAX)),
                x = item - outer * pieces;
  const int first = blockIdx.x % unsigned(groups) * FS_PRODUCT_ROWS;
  const piece *in = static_cast<const piece *>(job.in) + outer * job.columns * pieces + x;
  const piece *matrix = static_cast<const piece *>(job.matrix) + (outer * job.matrix_stride + first) / XS;
  piece sum[FS_PRODUCT_ROWS] = {};
#pragma unroll 4
  for (int column = 0; column < job.columns;
       column++, in += pieces, matrix += groups * (FS_PRODUCT_ROWS / XS)) {
    const piece values = *in;
#pragma unroll
    for (int row = 0; row < FS_PRODUCT_ROWS; row += XS) {
      const piece factors = matrix[row / XS];
#pragma unroll
      for (int i = 0; i < XS * XS; i++)
        add_product(sum[row + i / XS].at[i % XS], factors.at[i / XS], values.at[i % XS]);
    }
  }
  piece *out = static_cast<piece *>(job.out) + (outer * job.rows + first) * pieces + x;
#pragma unroll
  for (int row = 0; row < FS_PRODUCT_ROWS; row++)
    if (first + row < job.rows) out[row * pieces] = sum[row];
}

// A small lattice is transformed in one go: a block keeps one term of all boxes in shared memory.
constexpr int SMALL_THREADS = 512;
constexpr size_t SMALL_BYTES = 48 << 10;

template <class T>
__global__ void __launch_bounds__(SMALL_THREADS)
    transform_small(const __grid_constant__ fs_box_transform job, int most) {
  struct alignas(16) factors {
    complex_of<T> at[FS_PRODUCT_ROWS];
  };
  extern __shared__ __align__(16) char room[];
  auto *from = reinterpret_cast<complex_of<T> *>(room), *to = from + most;
  const fs_product_job &last = job.stage[job.stages - 1];
  const auto tail_of = [&](const fs_product_job &stage) { return int(stage.width) / job.terms; };
  // The time goes in waiting for memory, so a thread has all its loads under way at once.
  constexpr int VALUES = SMALL_BYTES / 2 / sizeof(complex_of<T>) / SMALL_THREADS, DEPTH = 48 / sizeof(T);
  const int inputs = job.stage[0].outer * job.stage[0].columns * tail_of(job.stage[0]);
  complex_of<T> value[VALUES];
#pragma unroll
  for (int i = 0; i < VALUES; i++)
    if (const int at = threadIdx.x + i * SMALL_THREADS; at < inputs)
      value[i] = static_cast<const complex_of<T> *>(job.stage[0].in)[at * job.terms + blockIdx.x];
#pragma unroll
  for (int i = 0; i < VALUES; i++)
    if (const int at = threadIdx.x + i * SMALL_THREADS; at < inputs) from[at] = value[i];
  for (int i = 0; i < job.stages; i++) {
    const fs_product_job &stage = job.stage[i];
    const int rows = stage.rows, columns = stage.columns, groups = fs_padded_rows(rows) / FS_PRODUCT_ROWS,
              tail = tail_of(stage), lines = stage.outer * tail;
    const bool is_last = &stage == &last;
    __syncthreads();
    for (int item = threadIdx.x; item < lines * groups; item += SMALL_THREADS) {
      const int line = item % lines, first = item / lines * FS_PRODUCT_ROWS, outer = line / tail,
                x = line % tail;
      const factors *matrix = static_cast<const factors *>(stage.matrix) +
                              (outer * int(stage.matrix_stride) + first) / FS_PRODUCT_ROWS;
      factors sum = {};
      for (int column = 0; column < columns; column += DEPTH) {
        factors row[DEPTH];
#pragma unroll
        for (int j = 0; j < DEPTH; j++) row[j] = matrix[min(column + j, columns - 1) * groups];
#pragma unroll
        for (int j = 0; j < DEPTH; j++) {
          const complex_of<T> in =
              column + j < columns ? from[(outer * columns + column + j) * tail + x] : complex_of<T>{};
#pragma unroll
          for (int r = 0; r < FS_PRODUCT_ROWS; r++) add_product(sum.at[r], row[j].at[r], in);
        }
      }
#pragma unroll
      for (int r = 0; r < FS_PRODUCT_ROWS; r++) {
        const int at = (outer * rows + first + r) * tail + x;
        if (first + r >= rows) break;
        if (is_last)
          static_cast<complex_of<T> *>(last.out)[at * job.terms + blockIdx.x] = sum.at[r];
        else
          to[at] = sum.at[r];
      }
    }
    complex_of<T> *const done = to;
    to = from, from = done;
  }
}

// A thread makes two terms of one degree. `padded` has a zero around each degree of the multipole, and
// `flipped` its conjugates times (-1)^(k + l).
template <class T>
__device__ void correlate(const fs_box_passes &job, const complex_of<T> *flipped, const complex_of<T> *padded,
                          int pair, bool has_opposite, T *row) {
  const int order = job.order, n = int(sqrtf(4.0F * pair + 1.5F)) - 1, m = 2 * (pair - (n + 1) * (n + 1) / 4);
  if (n > 2 * order) return;
  complex_of<T> sum[2] = {};
  for (int k = max(n - order, 0); k <= min(n, order); k++) {
    const int first = max(-k, k - n - m - 1);
    const complex_of<T> *left = flipped + fs_term(k, first),
                        *right = padded + fs_term(n - k, m + first) + n - k + 1;
    complex_of<T> entry = *right++;
#pragma unroll 2
    for (int l = first; l <= min(k, n - k - m); l++) {
      const complex_of<T> factor = *left++, next = *right++;
      add_product(sum[0], factor, entry), add_product(sum[1], factor, next);
      entry = next;
    }
  }
#pragma unroll
  for (int i = 0; i < 2; i++)
    if (m + i <= n)
      shared_code<T>::put_correlation(row, has_opposite, n, m + i, sum[i].re, sum[i].im,
                                      T(1) / T(job.numbering.boxes));
}

__host__ __device__ constexpr int whole_warps(int threads) { return (threads + 31) / 32 * 32; }
constexpr int MOST_M2L_THREADS = whole_warps((FS_HIGHEST_BOX_ORDER + 1) * (FS_HIGHEST_BOX_ORDER + 2) / 2) +
                                 whole_warps((FS_HIGHEST_BOX_ORDER + 1) * (FS_HIGHEST_BOX_ORDER + 1));

// A block takes a wave and its opposite, and a thread two terms of one degree: the table's entry for the
// second is the first's at the next order of the multipole. Further warps make the correlation.
template <class T>
__global__ void __launch_bounds__(MOST_M2L_THREADS) m2l(const __grid_constant__ fs_box_passes job) {
  using code = shared_code<T>;
  extern __shared__ __align__(16) char room[];
  const int wave = blockIdx.x, opposite = job.opposite[wave], order = job.order;
  auto *multipole = reinterpret_cast<complex_of<T> *>(room), *table = multipole + fs_terms(order);
  // With a correlation: the table has room at its end, for what correlate takes.
  complex_of<T> *flipped = table + fs_terms(2 * order) + 1, *padded = flipped + fs_terms(order);
  T *correlation =
      job.correlation ? static_cast<T *>(job.correlation) + code::table_start(&job, wave) : nullptr;
  for (int i = threadIdx.x + (opposite < wave ? 0 : 2 * fs_table_size(2 * order));
       correlation && i < code::table_start(&job, 1); i += blockDim.x)
    correlation[i] = 0;
  if (opposite < wave) return;
  T *own = code::spectrum_at(&job, wave), *other = code::spectrum_at(&job, opposite);
  const T *tabulated = static_cast<const T *>(job.table) + code::table_start(&job, wave);
#pragma unroll 4
  for (int term = threadIdx.x; term < fs_terms(2 * order); term += blockDim.x) {
    const int n = fs_term_degree(term), m = term - fs_term(n, 0);
    T value[2];
    code::get_table(tabulated, n, m, value);
    table[term] = {value[0], value[1]};
    if (n > order) continue;
    code::get_term(own, other, n, m, value);
    multipole[term] = {value[0] + (term ? 0 : code::mean_at(&job, wave)), value[1]};
    if (!correlation) continue;
    const complex_of<T> own_term = padded[term + n + 1] = multipole[term];
    const T sign = (n + m) % 2 ? -1 : 1;
    flipped[term] = {sign * own_term.re, -sign * own_term.im};
    if (m == n) padded[term + n + 2] = {0, 0};
    if (!term) padded[0] = {0, 0};
  }
  if (threadIdx.x >= blockDim.x - 2 * FS_POWER_TEAM)
    code::measure_wave(&job, threadIdx.x & FS_POWER_TEAM ? wave : opposite);
  if (threadIdx.x == 0) table[fs_terms(2 * order)] = {0, 0};
  __syncthreads();
  const int pair = int(threadIdx.x) - whole_warps(fs_table_size(order));
  if (pair >= 0) correlate(job, flipped, padded, pair, opposite != wave, correlation);
  if (threadIdx.x >= fs_table_size(order)) return;
  const int k = fs_table_degree(threadIdx.x), l = 2 * (threadIdx.x - fs_table_index(k, 0)) - k;
  complex_of<T> sum[2] = {};
  for (int n = order; n >= 0; n--) {
    const complex_of<T> *left = multipole + n * n, *right = table + fs_term(n + k, l - n);
    complex_of<T> entry = *right++;
    for (int pair = 0; pair < n; pair++, left += 2, right += 2) {
      const complex_of<T> first = left[0], second = left[1], next = right[0], last = right[1];
      add_product(sum[0], first, entry), add_product(sum[1], first, next);
      add_product(sum[0], second, next), add_product(sum[1], second, last);
      entry = last;
    }
    add_product(sum[0], *left, entry), add_product(sum[1], *left, *right);
  }
  const T unit = T(1) / T(job.numbering.boxes);
  code::put_local(own, other, k, l, sum[0].re, sum[0].im, unit);
  if (l < k) code::put_local(own, other, k, l + 1, sum[1].re, sum[1].im, unit);
}

// A block takes the particles of some boxes that follow each other, and the part that its y names.
template <class T>
__global__ void __launch_bounds__(THREADS) l2p(const __grid_constant__ fs_box_passes job, int in_a_block) {
  const int first = blockIdx.x * in_a_block, end = min(first + in_a_block, job.numbering.boxes);
  const int part = blockIdx.y;
  const auto local = [&](int box) {
    return static_cast<const T *>(part ? fs_part_at(&job, part) : job.locals) +
           2 * (int64_t)box * fs_row_width(job.order, sizeof(T) == sizeof(float));
  };
  for (int line = 32 * threadIdx.x; line < FS_TERM_CONSTANTS * fs_table_size(job.order); line += 32 * THREADS)
    FS_TOUCH(static_cast<const T *>(job.constants) + line);
  for (const T *line = local(first) + 8 * threadIdx.x; line < local(end); line += 8 * THREADS) FS_TOUCH(line);
  for (int box = first + threadIdx.x / FS_POWER_TEAM; !part && box < end; box += THREADS / FS_POWER_TEAM)
    shared_code<T>::measure_powers(&job, box);
  for (int place = job.start[first] + threadIdx.x, box = first; place < job.start[end]; place += THREADS) {
    for (int last = end - 1; box < last;) {
      const int middle = (box + last + 1) / 2;
      if (job.start[middle] <= place)
        box = middle;
      else
        last = middle - 1;
    }
    const T u[3] = {coordinate<T>(job, 0, place), coordinate<T>(job, 1, place), coordinate<T>(job, 2, place)};
    T field[4];
    shared_code<T>::evaluate_local(&job, local(box), u, field);
    static_cast<fs_quad<T> *>(part ? job.general.far_rows[part - 1]
                                   : job.far_results)[place] = {field[0], field[1], field[2], field[3]};
  }
}

template <class T> farsum_status launch_product(fs_gpu *gpu, const fs_product_job &job) {
  const unsigned blocks = fs_blocks(job.outer * job.width * sizeof(T) / 8, THREADS) *
                          (fs_padded_rows(job.rows) / FS_PRODUCT_ROWS);
  return launch(gpu, multiply<T>, blocks, THREADS, 0, job);
}

template <class T> farsum_status transform(fs_gpu *gpu, const fs_box_transform &job) {
  int64_t most = 0;
  for (const fs_product_job *stage = job.stage; stage < job.stage + job.stages; stage++)
    most = FS_MAX(most, stage->width / job.terms * stage->outer * FS_MAX(stage->rows, stage->columns));
  const size_t bytes = 2 * most * sizeof(complex_of<T>);
  if (bytes <= SMALL_BYTES)
    return launch(gpu, transform_small<T>, job.terms, SMALL_THREADS, bytes, job, int(most));
  for (int i = 0; i < job.stages; i++) FS_TRY(launch_product<T>(gpu, job.stage[i]));
  return FARSUM_OK;
}

template <class T, int MOST, int... HIGHER> farsum_status launch_p2m(fs_gpu *gpu, const fs_box_passes &job) {
  if constexpr (sizeof...(HIGHER) > 0)
    if (job.order > MOST) return launch_p2m<T, HIGHER...>(gpu, job);
  return launch(gpu, p2m<T, MOST>,
                dim3(fs_blocks(job.numbering.boxes * int64_t(job.order + 1), THREADS), fs_source_parts(&job)),
                THREADS, 0, job);
}

template <class T> farsum_status expand(fs_gpu *gpu, const fs_box_passes &job) {
  if constexpr (sizeof(T) == sizeof(float))
    return launch_p2m<T, 8, 10, 12, FS_HIGHEST_IN_FLOAT>(gpu, job);
  else
    return launch_p2m<T, 12, 15, 19, FS_HIGHEST_BOX_ORDER>(gpu, job);
}

template <class T> farsum_status go_up(fs_gpu *gpu, const fs_box_sum &sum) {
  const fs_box_passes &job = sum.passes;
  FS_TRY(expand<T>(gpu, job));
  if (fs_source_parts(&job) > 1)
    FS_TRY(fs_gpu_run_step(gpu, fs_add_source_parts_number, &job, fs_terms_in_boxes(&job), nullptr));
  return transform<T>(gpu, sum.forward);
}

template <class T> farsum_status translate(fs_gpu *gpu, const fs_box_passes &job) {
  const int order = job.order, terms = fs_terms(order), correlated = job.correlation ? terms : 0;
  const size_t bytes =
      (terms + fs_terms(2 * order) + 1 + (correlated ? 2 * terms + order + 2 : 0)) * sizeof(complex_of<T>);
  if (bytes > SMALL_BYTES)
    FS_CUDA(&gpu->device,
            cudaFuncSetAttribute(m2l<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
  return launch(gpu, m2l<T>, job.waves, whole_warps(fs_table_size(order)) + whole_warps(correlated), bytes,
                job);
}

template <class T> farsum_status go_down(fs_gpu *gpu, const fs_box_sum &sum) {
  const int in_a_block = fs_boxes_for(&sum, THREADS);
  const fs_box_passes &job = sum.passes;
  FS_TRY(transform<T>(gpu, sum.backward));
  if (fs_local_parts(&job) > 1)
    FS_TRY(fs_gpu_run_step(gpu, fs_differentiate_local_number, &job, fs_terms_in_boxes(&job), nullptr));
  return launch(gpu, l2p<T>, dim3(fs_blocks(job.numbering.boxes, in_a_block), fs_local_parts(&job)), THREADS,
                0, job, in_a_block);
}

template <class T> farsum_status make_table(fs_gpu *gpu, const fs_table_work &table) {
  const fs_table_job *job = &table.job;
  fs_gpu_mark(gpu, FARSUM_REPORT_OPERATOR_SECONDS);
  FS_TRY(fs_gpu_run_step(gpu, fs_start_table_number, job, fs_teams_for(job->offsets) + job->waves, nullptr));
  FS_TRY(transform<T>(gpu, table.transform));
  FS_TRY(fs_gpu_run_step(gpu, fs_add_aliases_number, job, fs_teams_for(job->waves), nullptr));
  return fs_fork(gpu);
}

template <class T> farsum_status strain_table(fs_gpu *gpu, const fs_table_work &strain) {
  const fs_table_job *job = &strain.job;
  FS_TRY(transform<T>(gpu, strain.transform));
  return fs_gpu_run_step(gpu, fs_strain_table_number, job, fs_teams_for(job->offsets + job->waves), nullptr);
}

// The branch takes the expansions, whose short kernels decide a small sum's time. The near field runs beside
// them, after the table and before its strain. All but the table counts as P2P: more events would cost time.
template <class T> farsum_status sum_boxes(fs_gpu *gpu, const fs_box_sum &sum) {
  FS_TRY(fs_fork(gpu));
  FS_TRY(fs_on_branch(gpu, [&] { return go_up<T>(gpu, sum); }));
  if (sum.table) FS_TRY(make_table<T>(gpu, *sum.table));
  fs_gpu_mark(gpu, FARSUM_REPORT_P2P_SECONDS);
  if (!sum.has_near_field) FS_TRY(fs_sum_near_boxes(gpu, &sum));
  FS_TRY(fs_on_branch(gpu, [&] { return translate<T>(gpu, sum.passes); }));
  if (sum.strain) FS_TRY(fs_join(gpu));
  gpu->branch.open = true;
  FS_TRY(fs_on_branch(gpu, [&] { return go_down<T>(gpu, sum); }));
  if (sum.strain) FS_TRY(strain_table<T>(gpu, *sum.strain));
  return fs_join(gpu);
}

} // namespace

farsum_status fs_sum_boxes_kernel(fs_gpu *gpu, const fs_box_sum *sum) {
  return sum->passes.single ? sum_boxes<float>(gpu, *sum) : sum_boxes<double>(gpu, *sum);
}
