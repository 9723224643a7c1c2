// Makes and keeps the operators, and lays out the expansions.
#include <cuda_fp16.h>

#include "math/translate.h"
#include "state.cuh"

namespace {

template <class T> void write_walk(fs_walk_entry<T> *entry, int order) {
  for (int m = 0; m <= order; m++)
    for (int n = m; n <= order; n++) {
      const double above = n < order ? 1.0 / (2 * n + 1) : 0;
      const double along = above * (n + 1 - m) * (n + 1 + m) * fs_monic_scale(n + 1, m);
      const double across = m ? -above * (n + 2 - m) * (n + 1 - m) * fs_monic_scale(n + 1, m - 1) : 0;
      *entry++ = {T(fs_monic_scale(n, m)), T(along), T(across), T(fs_recurrence(n, m)), n, m};
    }
}

void write_parity_order(int32_t *sorted_row, int32_t *first_row, int order) {
  int count = 0;
  for (int parity = 0; parity < 8; parity++)
    for (int n = 0; n <= order + 1; n++) {
      *first_row++ = count;
      for (int term = n * n; n <= order && term < fs_terms(n); term++)
        if (fs_term_parity(term) == parity) sorted_row[count++] = term;
    }
}

template <class T>
__global__ void fill_shift(fs_shift<T> shift, const fs_complex *harmonics, const double *schmidt) {
  const int along = blockIdx.x * blockDim.x + threadIdx.x, line = blockIdx.y;
  const bool real = along < shift.terms;
  const size_t at = (size_t)line * shift.stride + along;
  const_cast<T *>(shift.by_column)[at] = real ? T(fs_m2m_entry(harmonics, schmidt, along, line)) : 0;
  const_cast<T *>(shift.by_parity)[at] =
      real ? T(fs_m2m_entry(harmonics, schmidt, shift.sorted_row[line], along)) : 0;
}

// Points the operators' tables into `base`. The first `*written` bytes are the host's to fill.
template <class T>
size_t lay_out_tables(fs_operators *set, void *base, fs_complex **harmonics, size_t *written) {
  const size_t stride = set->stride(), matrix = fs_terms(set->order()) * stride * sizeof(T);
  fs_layout layout = {static_cast<char *>(base), 0};
  set->walk = fs_take(&layout, set->walk_entries() * sizeof(fs_walk_entry<T>));
  set->sorted_row = static_cast<int32_t *>(fs_take(&layout, stride * sizeof(int32_t)));
  set->first_row = static_cast<int32_t *>(fs_take(&layout, 8 * (set->order() + 2) * sizeof(int32_t)));
  for (double **table : {&set->schmidt, &set->source_factor, &set->target_factor})
    *table = static_cast<double *>(fs_take(&layout, stride * sizeof(double)));
  *harmonics = static_cast<fs_complex *>(fs_take(&layout, fs_table_size(set->order()) * sizeof(fs_complex)));
  *written = layout.used;
  set->by_column = fs_take(&layout, matrix);
  set->by_parity = fs_take(&layout, matrix);
  return layout.used;
}

template <class T> farsum_status make_tables(fs_gpu *gpu, fs_operators *set) {
  const int order = set->order();
  fs_complex *harmonics;
  size_t written;
  const size_t bytes = lay_out_tables<T>(set, nullptr, &harmonics, &written);
  FS_TRY(fs_reserve(&gpu->device.arena, &set->tables, bytes));
  FS_TRY(fs_reserve(&gpu->host, &gpu->host_scratch, written));

  lay_out_tables<T>(set, gpu->host_scratch.data, &harmonics, &written);
  write_walk(static_cast<fs_walk_entry<T> *>(set->walk), order);
  write_parity_order(set->sorted_row, set->first_row, order);
  const fs_spectrum cube = fs_cube_spectrum();
  for (int term = 0; term < set->stride(); term++) {
    const fs_term_name name = fs_name_term(term);
    set->schmidt[term] = fs_schmidt_scale(name.n, name.m);
    set->source_factor[term] = name.n <= order ? 1 / fs_source_size(&cube, name.n) : 0;
    set->target_factor[term] = name.n <= order ? 1 / fs_target_size(&cube, name.n) : 0;
  }
  const double corner[3] = {0.5, 0.5, 0.5};
  for (int m = 0; m <= order; m++) fs_fill_harmonics(harmonics, order, m, corner, true);

  FS_TRY(fs_gpu_copy(gpu, set->tables.data, gpu->host_scratch.data, written));
  lay_out_tables<T>(set, set->tables.data, &harmonics, &written);
  fill_shift<<<dim3(set->stride() / 32, fs_terms(order)), 32, 0, gpu->device.stream>>>(
      set->shift_as<T>(), harmonics, set->schmidt);
  return fs_launched(&gpu->device, "fill_shift");
}

// A fixed order replaces the last one, so that a sweep does not pile its operators up.
fs_operators *find_set(fs_gpu *gpu, fs_accuracy wanted) {
  for (fs_operators &set : gpu->sets) {
    const fs_accuracy has = set.tiling.accuracy;
    if (set.chosen && has.order == wanted.order && has.arithmetic == wanted.arithmetic &&
        has.graded == wanted.graded)
      return &set;
  }
  fs_operators *set = &gpu->sets[wanted.graded ? 1 + gpu->next_set++ % (FS_OPERATOR_SETS - 1) : 0];
  set->chosen = set->sliced = false;
  return set;
}

size_t lay_out_expansions(fs_gpu *gpu, void *base) {
  const fs_operators *set = gpu->operators;
  const size_t cells = 8 * (size_t)gpu->arrays.tree.groups;
  const size_t bytes = cells * set->stride() * fs_real_bytes(fs_in_float(gpu));
  fs_layout layout = {static_cast<char *>(base), 0};
  gpu->arrays.multipoles = fs_take(&layout, bytes);
  gpu->locals = fs_take(&layout, gpu->treecode ? 0 : bytes);
  const int planes = FS_MAX(fs_planes(&set->tiling, FS_SHORT), fs_planes(&set->tiling, FS_LONG));
  gpu->planes = fs_take(&layout, gpu->treecode ? 0 : cells * planes * FS_PLANE_BYTES);
  gpu->turns = static_cast<unsigned *>(fs_take(&layout, FS_M2L_TURNS * sizeof(unsigned)));
  gpu->level_largest = static_cast<int *>(fs_take(&layout, FS_MAX_LEVELS * sizeof(int)));
  return layout.used;
}

__global__ void fill_offset_harmonics(fs_complex *tables, int order) {
  const int offset = blockIdx.x;
  const double point[3] = {offset % 7 - 3.0, offset / 7 % 7 - 3.0, offset / 49 - 3.0};
  if (offset != 343 / 2)
    fs_fill_harmonics(tables + (size_t)offset * fs_table_size(order), order, threadIdx.x, point, false);
}

// A slice is stored as the lanes of mma.sync read it: [16 rows][instruction][lane][16 bytes]. Its rows are
// dealt out so that a lane's four are consecutive terms.
template <class Element>
__global__ void fill_slices(const fs_slice *slices, const fs_complex *tables, int table_size,
                            const double *schmidt, const double *source_factor, const double *target_factor,
                            double scale, Element *out) {
  constexpr int PER_LANE = 16 / sizeof(Element), PER_OPERAND = sizeof(Element) == 2 ? 2 : 1;
  const fs_slice slice = slices[blockIdx.x];
  const int lane = threadIdx.x % 32, instruction = threadIdx.x / 32 % 2, upper = threadIdx.x / 64;
  for (int e = 0; e < PER_LANE; e++) {
    const int operand = e / PER_OPERAND;
    const int row = slice.row + lane / 4 * 4 + 2 * upper + operand % 2;
    const int column = slice.column + lane % 4 * PER_LANE + instruction * PER_LANE / 2 +
                       operand / 2 * PER_OPERAND + e % PER_OPERAND;
    double value = 0;
    if (FS_MAX(row, column) < fs_terms(slice.order))
      value = fs_m2l_entry(tables + (size_t)slice.offset * table_size, schmidt, row, column) * scale /
              (source_factor[column] * target_factor[row]);
    if (slice.low) value -= (double)__half2float(__double2half(value));
    out[((size_t)blockIdx.x * 128 + threadIdx.x) * PER_LANE + e] = Element(value);
  }
}

template <class Element> farsum_status make_pass(fs_gpu *gpu, int format, double scale) {
  fs_device *device = &gpu->device;
  fs_operators *set = gpu->operators;
  fs_m2l_pass *pass = &set->pass[format];
  fs_listing *listing = &gpu->listing;
  if (!fs_planes(&set->tiling, format)) return FARSUM_OK;
  FS_TRY(fs_write_programs(&set->tiling, format, listing, &gpu->host, &gpu->host_scratch));

  const int top = 2 * set->order(), table_size = fs_table_size(top);
  const size_t table_bytes = 343 * sizeof(fs_complex) * table_size,
               slice_bytes = listing->slice_count * sizeof(fs_slice);
  FS_TRY(fs_reserve(&device->arena, &pass->programs, listing->program_count * sizeof(fs_program)));
  FS_TRY(fs_reserve(&device->arena, &pass->steps, listing->step_count * sizeof(fs_step)));
  FS_TRY(fs_reserve(&device->arena, &pass->slices, listing->slice_count * FS_TILE * FS_PLANE_BYTES));
  FS_TRY(fs_reserve(&device->arena, &device->small, table_bytes + slice_bytes));
  auto *tables = fs_data<fs_complex>(device->small);
  auto *slices = reinterpret_cast<fs_slice *>(fs_data<char>(device->small) + table_bytes);
  FS_TRY(fs_gpu_copy(gpu, pass->programs.data, listing->programs.data,
                     listing->program_count * sizeof(fs_program)));
  FS_TRY(fs_gpu_copy(gpu, pass->steps.data, listing->steps.data, listing->step_count * sizeof(fs_step)));
  FS_TRY(fs_gpu_copy(gpu, slices, listing->slices.data, slice_bytes));
  fill_offset_harmonics<<<343, top + 1, 0, device->stream>>>(tables, top);
  fill_slices<<<listing->slice_count, 128, 0, device->stream>>>(slices, tables, table_size, set->schmidt,
                                                                set->source_factor, set->target_factor, scale,
                                                                fs_data<Element>(pass->slices));
  return fs_launched(device, "fill_slices");
}

} // namespace

farsum_status fs_gpu_prepare(fs_gpu *gpu, fs_accuracy accuracy, const fs_ladder **ladder) {
  fs_operators *set = gpu->operators = find_set(gpu, accuracy);
  if (!set->chosen) {
    fs_gpu_mark(gpu, FARSUM_REPORT_OPERATOR_SECONDS);
    FS_TRY(fs_choose_tiles(&set->tiling, accuracy, &gpu->host, &gpu->host_scratch));
    FS_TRY(accuracy.arithmetic == FS_SINGLE ? make_tables<float>(gpu, set) : make_tables<double>(gpu, set));
    set->chosen = true;
  }
  *ladder = &set->tiling.orders.ladder;
  gpu->arrays.single_multipoles = accuracy.arithmetic == FS_SINGLE;
  FS_TRY(fs_reserve(&gpu->device.arena, &gpu->device.scratch, lay_out_expansions(gpu, nullptr)));
  lay_out_expansions(gpu, gpu->device.scratch.data);
  return FARSUM_OK;
}

// Left until M2L runs: a treecode never needs them, nor does an order that the error control passes over.
farsum_status fs_make_slices(fs_gpu *gpu) {
  if (gpu->operators->sliced) return FARSUM_OK;
  fs_gpu_mark(gpu, FARSUM_REPORT_OPERATOR_SECONDS);
  FS_TRY(make_pass<__half>(gpu, FS_SHORT, gpu->operators->tiling.short_scale));
  FS_TRY(make_pass<double>(gpu, FS_LONG, 1));
  gpu->operators->sliced = true;
  fs_gpu_mark(gpu, FARSUM_REPORT_M2L_SECONDS);
  return FARSUM_OK;
}
