// The CUDA back end's state, and the functions that its files offer each other.
#ifndef FS_STATE_CUH
#define FS_STATE_CUH

#include <initializer_list>

#include "context.cuh"
#include "device.cuh"
#include "operators.cuh"
#include "sum/backend.h"
#include "tree.cuh"
#include "tree/build.h"

enum { FS_GPU_BATCH = 64, FS_TASK_TARGETS = 32, FS_OPERATOR_SETS = 8, FS_MARKS = 96, FS_PHASES = 64 };

// A warp's share of a leaf's targets.
struct alignas(16) fs_task {
  int32_t leaf, first_target, targets;
};

// The groups that M2L works on: all of them, or those with targets where many have none.
struct fs_busy_groups {
  const int32_t *list; // ascending; null for all
  int32_t count;
};

// Events at the starts of phases. The first two bracket the tree.
struct fs_timeline {
  cudaEvent_t event[FS_MARKS];
  int phase[FS_MARKS];
  int count;
  bool building;
  double earlier[FS_PHASES]; // seconds between events that have since been used again
};

struct fs_gpu {
  fs_context *context;
  fs_device device;
  fs_context_switch current;
  int code_capability; // that the running kernels were compiled for
  cudaEvent_t last_call, chunk_done[2];
  fs_timeline timeline;
  fs_arena host, pinned;

  fs_device_tree built;
  fs_host_tree host_built;
  bool treecode;
  int32_t tasks;
  bool has_all_tasks; // and not those of a subset, or of an earlier tree
  fs_buffer task, task_tally, near_notes;
  fs_buffer position_variance; // [target]: as in fs_separating, of the latest P2P in float
  fs_busy_groups busy;
  fs_buffer busy_list;
  fs_buffer arrivals; // [group]: zero between the kernels that climb the tree

  fs_points points;       // the latest surveyed, where the builder can read them
  fs_buffer board, relay; // of signals.cuh
  fs_buffer mailbox, chunks, staged[2], host_copy, host_scratch;

  fs_softening softening;
  fs_buffer lengths, softening_room;

  fs_form form;
  int vector; // the selected one
  fs_rows rows;
  fs_buffer subset;    // the rows' arrays, and the masked cells that then stand in `built.tree`
  fs_buffer strengths; // [vector][source], then the dipoles' [axis][source]
  fs_buffer model, hessians;
  fs_buffer results_in[2];        // double, float
  bool single_results, of_all[2]; // of_all: that buffer is [vector][target], and not one vector's

  double *strength(int row) const {
    return static_cast<double *>(strengths.data) + (size_t)row * built.tree.sources;
  }
  size_t result_bytes() const {
    return built.tree.targets * (single_results ? sizeof(fs_result_float) : sizeof(fs_result_double));
  }
  template <class T = void> T *results() const {
    char *start = static_cast<char *>(results_in[single_results].data);
    return reinterpret_cast<T *>(start + (of_all[single_results] ? vector * result_bytes() : 0));
  }

  fs_operators sets[FS_OPERATOR_SETS], *operators;
  int next_set;
  fs_listing listing;
  void *multipoles, *locals, *planes; // in the device's scratch
  float *level_largest;
};

inline fs_gpu *fs_gpu_of(void *state) { return static_cast<fs_gpu *>(state); }
inline bool fs_in_float(const fs_gpu *gpu) { return gpu->operators->tiling.accuracy.arithmetic == FS_SINGLE; }

template <class T> T *fs_data(const fs_buffer &buffer) { return static_cast<T *>(buffer.data); }

// backend.cu
fs_arrays fs_gpu_arrays(const fs_gpu *gpu);

// device.cu
farsum_status fs_gpu_create(fs_context *context, void **state);
void fs_gpu_destroy(void *state);
farsum_status fs_gpu_enter(void *state);
void fs_gpu_leave(void *state);
void fs_gpu_usage(void *state, size_t *host_bytes, size_t *device_bytes, int64_t *allocations);

// timeline.cu
void fs_gpu_mark(void *state, int phase);
farsum_status fs_gpu_phase_seconds(void *state, int phase, double *seconds);

// transfer.cu. A view that is moved becomes packed doubles.
farsum_status fs_gpu_check_view(void *state, const fs_view *view, const char *name);
farsum_status fs_view_to_device(fs_gpu *gpu, fs_view *view, fs_buffer *room);
farsum_status fs_view_to_host(fs_gpu *gpu, fs_view *view, fs_buffer *device_room, double *room);
farsum_status fs_gpu_to_host(void *state, void *to, const void *from, size_t bytes);
farsum_status fs_gpu_from_host(void *state, void *to, const void *from, size_t bytes);
farsum_status fs_gpu_store(void *state, const fs_view outputs[FS_OUTPUTS], const double factor[FS_OUTPUTS]);
farsum_status fs_gpu_store_hessian(void *state, const fs_view *output, const int entries[3], double factor);
farsum_status fs_gpu_host_arrays(void *state, fs_arrays *arrays);

// reductions.cu
farsum_status fs_gpu_inspect(void *state, const fs_view *values, fs_value_range *range);
farsum_status fs_gpu_inspect_indices(void *state, const fs_view *indices, int64_t targets,
                                     int64_t *first_bad);
farsum_status fs_gpu_count_pairs(void *state, fs_pair_counts *counts);

// steps.cu, moments.cu
farsum_status fs_gpu_run_step(void *state, int step, const void *job, int64_t items, fs_tally *tally);
farsum_status fs_gpu_sort_by_key(void *state, const fs_key_sort *sort);
farsum_status fs_gpu_sum_moments(void *state, const fs_moment_job *job);

// load.cu
farsum_status fs_gpu_load(void *state, const fs_view *charges, double charge_scale, const fs_view *dipoles,
                          double dipole_scale);
farsum_status fs_gpu_load_lengths(void *state, const fs_softening *wanted, const fs_view *sources,
                                  const fs_view *targets, double common, double scale);

// rows.cu, tasks.cu, operators.cu, control.cu
farsum_status fs_take_rows(fs_gpu *gpu, const fs_view *active);
farsum_status fs_cut_tasks(fs_gpu *gpu);
farsum_status fs_count_tasks(fs_gpu *gpu); // waits for that
farsum_status fs_gpu_prepare(void *state, fs_accuracy accuracy, const fs_ladder **ladder);
farsum_status fs_make_slices(fs_gpu *gpu);
farsum_status fs_gpu_expose(void *state, const fs_model *model);
farsum_status fs_gpu_judge(void *state, const fs_model *model, fs_outlook *outlook);
farsum_status fs_gpu_mend(void *state, const fs_model *model, int32_t outliers);

// The passes.
farsum_status fs_gpu_p2p(void *state, bool single, double tolerance);
farsum_status fs_gpu_p2p_of_all(void *state, bool single, double tolerance);
farsum_status fs_gpu_soften(void *state, double tolerance, bool linear, const int32_t *set_aside,
                            int64_t *pairs);
farsum_status fs_gpu_separate(void *state, const fs_separating *job, double tolerance);
farsum_status fs_gpu_m2l(void *state, const uint8_t *grades);
farsum_status fs_gpu_direct(void *state, int32_t sources);
fs_pass fs_gpu_widen, fs_gpu_p2m, fs_gpu_m2m, fs_gpu_p2l, fs_gpu_l2l, fs_gpu_l2p, fs_gpu_m2p;

#endif
