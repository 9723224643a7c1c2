// The phases of the device builder, and what they share.
//
// A build does not wait for its counts. It expects those of the tree before, with some room to spare, and
// sends all phases to the device. A kernel that finds otherwise sets `stop`, at which those after it do
// nothing; the host then makes room, and goes on from there.
#ifndef FS_TREE_BUILDER_CUH
#define FS_TREE_BUILDER_CUH

#include "tree.cuh"
#include "tree/cells.h"

enum fs_build_stop : int32_t {
  FS_GOES_ON,
  FS_REFUSED,
  FS_DEEPER_KEYS,
  FS_CROWDED,
  FS_MORE_GROUPS,
  FS_LARGER_TREE
};

// What comes before `groups` is zeroed whenever a build goes on after a stop.
struct fs_growth {
  fs_build_stop stop;
  int32_t levels;         // that have their groups; the last is where the kernel stopped
  int32_t crowded_points; // in cells at which the keys end
  int32_t piles;
  int32_t suspect_levels; // one more than the latest level with a suspected pile
  int32_t groups;         // so far, or wanted
  bool counted;           // the lists are, and the rest here
  int32_t leaves, largest_leaf, tasks;
  int64_t entries[3]; // P2P, M2P and P2L
  int32_t level_start[FS_MAX_LEVELS + 1];
};

// In device memory.
struct fs_build_progress {
  fs_tree_spec spec; // fitted

  int key_levels;
  fs_grid grid; // of the root's keys
  fs_growth growth;

  __device__ bool has_stopped() const { return growth.stop != FS_GOES_ON; }
  __device__ int64_t cells() const { return 8 * (int64_t)growth.groups; }
};

struct fs_device_builder {
  fs_device *device;
  fs_device_tree *built;
  fs_draft draft; // kernels take the frame, and the depth of the root's keys, from the progress instead
  fs_build_progress *progress;
  int32_t room;        // for groups, in the phases after the levels
  int64_t split_cells; // the first so many get a warp each for their lists
  uint64_t *keys[2];   // in scratch, each with room for one more than the points
  int32_t *points;     // [place], as `draft.sorted` has them
  int32_t *spare_points;
};

// Fits the spec, and finds how deep the keys must be to probably reach the deepest leaf. Touches no tree.
farsum_status fs_survey_and_probe(fs_device_builder *builder);

// Sorts all points, as deep as the tree expects.
farsum_status fs_sort_root(fs_device_builder *builder);

// Gives the points of a level's crowded cells keys for the levels below, and sorts them.
farsum_status fs_sort_crowded(fs_device_builder *builder, int level, int32_t crowded_points);

// From the last of the shape's levels on, makes the groups, the draft cells and the neighbours, and counts
// piles.
farsum_status fs_grow_levels(fs_device_builder *builder);

// Copies the points in, parts sources from targets, and lists the piles. The last two overwrite the keys, and
// need the tree's true counts.
farsum_status fs_settle_points(fs_device_builder *builder);

// The lists, in two walks. These overwrite the scratch, of which they need so many bytes for a split cell.
farsum_status fs_count_lists(fs_device_builder *builder);
farsum_status fs_write_lists(fs_device_builder *builder);
constexpr size_t FS_SPLIT_CELL_BYTES = 32 * sizeof(int2);

// Replaces each number by the sum of those before it.
farsum_status fs_scan(fs_device_builder *builder, int64_t *numbers, int64_t count);

template <class T> struct fs_exactly { using type = T; };

// Launches a thread for each item, and a few more.
template <int THREADS = 256, class... Parameters>
farsum_status fs_launch_each(fs_device *device, int64_t items, void (*kernel)(Parameters...),
                             typename fs_exactly<Parameters>::type... arguments) {
  kernel<<<fs_blocks(items, THREADS), THREADS, 0, device->stream>>>(arguments...);
  return fs_launched(device, "a kernel of the tree builder");
}

__device__ inline int64_t fs_thread_item() { return (int64_t)blockIdx.x * blockDim.x + threadIdx.x; }

// The last of [begin, end) whose start is at most `place`, or `begin` if there is none. Starts ascend.
template <class Start>
__device__ int32_t fs_last_starting_by(int32_t begin, int32_t end, int64_t place, Start start) {
  while (end - begin > 1) {
    const int32_t middle = begin + (end - begin) / 2;
    if (start(middle) <= place)
      begin = middle;
    else
      end = middle;
  }
  return begin;
}

#endif
