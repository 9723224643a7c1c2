// P2M and P2L. A warp takes a cell, and its lanes the sources. They write their terms side by side into
// shared memory, 16 harmonics at a time, and then each lane adds up one term.
#include "walk.cuh"

namespace {

constexpr int WARPS = 4, BATCH = 16;

template <class T> struct term_room {
  alignas(16) T term[2 * BATCH][32 + 16 / sizeof(T)];
  T recurrence[BATCH];
};

template <class T> struct expansion_job {
  fs_tree tree;
  const double *charge;
  fs_walk<T> walk;
  T *expansions;
};

template <class T> __device__ T add_up(const T *row) {
  T total[2] = {0, 0};
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const fs_quad<T> four = reinterpret_cast<const fs_quad<T> *>(row)[i];
    total[i % 2] += (four.x + four.y) + (four.z + four.w);
  }
  return total[0] + total[1];
}

// Adds up to 32 K sources to the cell's expansion.
template <bool LOCAL, int K, class T>
__device__ void add_sources(const expansion_job<T> &job, int32_t cell, int32_t first, int32_t count, bool add,
                            term_room<T> &room) {
  const int lane = threadIdx.x % 32;
  const fs_cell_frame frame(job.tree, cell);
  fs_walker<T> source[K];
#pragma unroll
  for (int k = 0; k < K; k++) {
    const int32_t j = first + min(32 * k + lane, count - 1);
    T u[3], charge = 32 * k + lane < count ? T(job.charge[j]) : 0;
    if constexpr (LOCAL) {
      double outside[3];
      frame.locate(job.tree.source, j, outside);
      charge *= fs_invert(outside, u);
    } else {
      frame.locate(job.tree.source, j, u);
    }
    source[k].start(u, charge);
  }

  T *expansion = job.expansions + (size_t)cell * job.walk.stride;
  fs_walk_place place = {0, job.walk.order + 1};
  for (int base = 0; base < job.walk.entries; base += BATCH) {
    const int entries = min(BATCH, job.walk.entries - base);
    const fs_walk_entry<T> mine = job.walk.entry[base + min(lane % BATCH, entries - 1)];
    if (lane < BATCH) room.recurrence[lane] = mine.recurrence;
    __syncwarp();
    auto visit = [&](int i) {
      T cosine = 0, sine = 0;
#pragma unroll
      for (fs_walker<T> &at : source) {
        cosine += at.current * at.re, sine += at.current * at.im;
        at.next_degree(room.recurrence[i]);
      }
      room.term[i][lane] = cosine, room.term[BATCH + i][lane] = sine;
    };
    fs_walk_on(place, job.walk.order, entries, visit, [&] {
#pragma unroll
      for (fs_walker<T> &at : source) at.next_column();
    });
    __syncwarp();
    if (lane % BATCH < entries && (lane < BATCH || mine.m)) {
      T *term = &expansion[fs_term(mine.n, lane < BATCH ? mine.m : -mine.m)];
      *term = (add ? *term : 0) + mine.scale * add_up(room.term[lane]);
    }
  }
  __syncwarp();
}

template <class T>
__global__ void __launch_bounds__(32 * WARPS) p2m(const __grid_constant__ expansion_job<T> job) {
  __shared__ term_room<T> room[WARPS];
  const int warp = fs_warp_index();
  const int32_t leaf = blockIdx.x * WARPS + warp;
  if (!fs_is_leaf(&job.tree, leaf)) return;
  const fs_cell cell = fs_acting(&job.tree, leaf);
  constexpr int MOST = sizeof(T) == sizeof(float) ? 2 : 3;
  for (int32_t done = 0; done < cell.sources; done += 32 * MOST) {
    const int32_t count = min(cell.sources - done, 32 * MOST);
    if (count <= 32)
      add_sources<false, 1>(job, leaf, cell.first_source + done, count, done > 0, room[warp]);
    else if (count <= 64)
      add_sources<false, 2>(job, leaf, cell.first_source + done, count, done > 0, room[warp]);
    else
      add_sources<false, MOST>(job, leaf, cell.first_source + done, count, done > 0, room[warp]);
  }
}

template <class T>
__global__ void __launch_bounds__(32 * WARPS) p2l(const __grid_constant__ expansion_job<T> job) {
  __shared__ term_room<T> room[WARPS];
  const int warp = fs_warp_index();
  const int32_t cell = blockIdx.x * WARPS + warp;
  for (int64_t entry = job.tree.p2l.offset[cell]; entry < job.tree.p2l.offset[cell + 1]; entry++) {
    const fs_cell from = fs_acting(&job.tree, job.tree.p2l.source[entry]);
    for (int32_t done = 0; done < from.sources; done += 32)
      add_sources<true, 1>(job, cell, from.first_source + done, min(from.sources - done, 32), true,
                           room[warp]);
  }
}

template <class T> farsum_status launch(fs_gpu *gpu, bool local) {
  const expansion_job<T> job = {gpu->built.tree, gpu->strength(gpu->vector), gpu->operators->walk_as<T>(),
                                static_cast<T *>(local ? gpu->locals : gpu->multipoles)};
  (local ? p2l<T> : p2m<T>)<<<job.tree.groups *(8 / WARPS), 32 * WARPS, 0, gpu->device.stream>>>(job);
  return fs_launched(&gpu->device, local ? "p2l" : "p2m");
}

farsum_status launch(fs_gpu *gpu, bool local) {
  return fs_in_float(gpu) ? launch<float>(gpu, local) : launch<double>(gpu, local);
}

} // namespace

farsum_status fs_gpu_p2m(void *state) { return launch(fs_gpu_of(state), false); }
farsum_status fs_gpu_p2l(void *state) { return launch(fs_gpu_of(state), true); }
