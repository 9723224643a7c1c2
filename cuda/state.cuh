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

enum { FS_GPU_BATCH = 64, FS_M2L_TURNS = 1 << 15, FS_OPERATOR_SETS = 8, FS_MARKS = 96 };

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
  double earlier[FS_PHASE_END]; // seconds between events that have since been used again
};

// A second stream, on which the upward pass runs beside the near field, and M2P beside M2L.
struct fs_branch {
  cudaStream_t stream;
  cudaEvent_t forked, done;
  bool open; // the plan's stream has yet to wait for it
};

// A third, for steps that the library diverts. Their tallies have a room of their own.
struct fs_siding : fs_branch {
  cudaStream_t plans_stream;
  bool in_use;
  fs_buffer tallies;
};

struct fs_gpu : fs_workspace {
  fs_device device;
  fs_context_switch current;
  int code_capability; // that the running kernels were compiled for
  cudaEvent_t last_call, chunk_done[2];
  fs_branch branch;
  fs_siding siding;
  fs_timeline timeline;
  fs_arena host, pinned;

  fs_device_tree built;
  fs_host_tree host_built;
  int32_t tasks;
  bool has_all_tasks; // and not those of a subset, or of an earlier tree
  fs_buffer task, near_notes;
  fs_buffer position_variance; // [target]: as in fs_separating, of the latest P2P in float
  fs_busy_groups busy;
  fs_buffer busy_list;
  fs_buffer arrivals; // [group]: zero between the kernels that climb the tree

  fs_buffer board, relay; // of signals.cuh
  fs_buffer mailbox, chunks, staged_targets, host_copy, host_scratch;
  fs_buffer softening_room;
  fs_buffer subset; // the rows' arrays, and the masked cells

  fs_operators sets[FS_OPERATOR_SETS], *operators;
  int next_set;
  fs_listing listing;
  void *locals, *planes; // in the device's scratch, with the multipoles
  unsigned *turns;
  int *level_largest; // follows those, and is cleared with them
};

inline bool fs_in_float(const fs_gpu *gpu) { return gpu->arrays.single_multipoles; }

template <class T> T *fs_data(const fs_buffer &buffer) { return static_cast<T *>(buffer.data); }

// device.cu
farsum_status fs_gpu_create(fs_context *context, fs_workspace **work);
void fs_gpu_destroy(fs_gpu *gpu);
farsum_status fs_gpu_enter(fs_gpu *gpu);
void fs_gpu_leave(fs_gpu *gpu);
farsum_status fs_fork(fs_gpu *gpu);
farsum_status fs_join(fs_gpu *gpu);
farsum_status fs_divert_kernel(fs_gpu *gpu, const bool *aside);
farsum_status fs_gpu_wait(fs_gpu *gpu);

// timeline.cu
void fs_gpu_mark(fs_gpu *gpu, int phase);
farsum_status fs_gpu_phase_seconds(fs_gpu *gpu, double seconds[FS_PHASE_END]);

// Has the passes of `work` run on the branch, if that is open.
template <class Work> farsum_status fs_on_branch(fs_gpu *gpu, Work work) {
  const cudaStream_t own = gpu->device.stream;
  if (gpu->branch.open) gpu->device.stream = gpu->branch.stream;
  const farsum_status status = work();
  gpu->device.stream = own;
  return status;
}

// transfer.cu. A view that is moved becomes packed doubles.
farsum_status fs_gpu_check_view(fs_gpu *gpu, const fs_view *view, const char *name);
farsum_status fs_view_to_device(fs_gpu *gpu, fs_view *view, fs_buffer *room);
farsum_status fs_view_to_host(fs_gpu *gpu, fs_view *view, fs_buffer *device_room, double *room);
farsum_status fs_gpu_copy(fs_gpu *gpu, void *to, const void *from, size_t bytes);
farsum_status fs_gpu_store(fs_gpu *gpu, const fs_storing *job);

// steps.cu, and the features' kernels
farsum_status fs_gpu_run_step(fs_gpu *gpu, int step, const void *job, int64_t items, fs_tally *tally);
farsum_status fs_sum_moments_kernel(fs_gpu *gpu, const struct fs_moment_job *job);
farsum_status fs_run_mesh_pass_kernel(fs_gpu *gpu, const struct fs_mesh_pass *job);
void fs_launch_wave_pass(const fs_gpu *gpu, const struct fs_mesh_pass &job); // if it is one
farsum_status fs_launch_gathering(fs_gpu *gpu, const struct fs_mesh_pass &job);
farsum_status fs_soften_kernel(fs_gpu *gpu, const struct fs_far_softening *job);
farsum_status fs_sum_higher_kernel(fs_gpu *gpu, const struct fs_higher_on_tree *job);
farsum_status fs_sum_boxes_kernel(fs_gpu *gpu, const struct fs_box_sum *sum);
farsum_status fs_sum_short_pairs_kernel(fs_gpu *gpu, const struct fs_pair_sum *job);
farsum_status fs_sum_near_boxes(fs_gpu *gpu, const fs_box_sum *sum);
farsum_status fs_sum_general_boxes(fs_gpu *gpu, const fs_box_sum *sum);
farsum_status fs_sum_system_waves_kernel(fs_gpu *gpu, const struct fs_system_sum *job);
farsum_status fs_sum_system_pairs_kernel(fs_gpu *gpu, const struct fs_system_sum *job);

// rows.cu, tasks.cu, operators.cu, control.cu, separate.cu
farsum_status fs_take_rows(fs_gpu *gpu, const fs_view *active);
farsum_status fs_cut_tasks(fs_gpu *gpu, int32_t known_count); // waits for the count, if that is negative
farsum_status fs_gpu_prepare(fs_gpu *gpu, fs_accuracy accuracy, const fs_ladder **ladder);
farsum_status fs_make_slices(fs_gpu *gpu);
farsum_status fs_gpu_summarise(fs_gpu *gpu, const fs_model *model);
farsum_status fs_gpu_judge(fs_gpu *gpu, const fs_model *model, fs_error_totals *totals);
farsum_status fs_gpu_separate(fs_gpu *gpu, const fs_separating *job, double tolerance);

// The passes.
farsum_status fs_gpu_p2p(fs_gpu *gpu, int vectors, double tolerance);
farsum_status fs_gpu_direct(fs_gpu *gpu, int32_t sources);
farsum_status fs_gpu_sum_listed(fs_gpu *gpu, fs_listed listed);
farsum_status fs_gpu_m2l(fs_gpu *gpu, const uint8_t *grades);
using fs_pass = farsum_status(fs_gpu *gpu);
fs_pass fs_gpu_p2m, fs_gpu_m2m, fs_gpu_p2l, fs_gpu_l2l, fs_gpu_l2p, fs_gpu_m2p;

#endif
