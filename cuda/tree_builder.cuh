// The phases of the device builder, and what they share.
#ifndef FS_TREE_BUILDER_CUH
#define FS_TREE_BUILDER_CUH

#include "tree.cuh"
#include "tree/cells.h"

struct fs_device_builder {
  fs_device *device;
  fs_device_tree *built;
  fs_draft draft;    // its tree is a copy of the stored one
  uint64_t *keys[2]; // in scratch, each with room for one more than the points
  int32_t *points;   // [place], as `draft.sorted` has them
  int32_t *spare_points;
};

// Sorts all points by keys that probably reach the deepest leaf.
farsum_status fs_sort_root(fs_device_builder *builder);

// Gives the points of a level's crowded cells keys for the levels below, and sorts them.
farsum_status fs_sort_crowded(fs_device_builder *builder, int level, int32_t crowded_points);

// Makes the groups, the draft cells and the neighbours, and counts the piles.
farsum_status fs_grow_levels(fs_device_builder *builder);

// Copies the points in, parts sources from targets, and lists the piles. Overwrites the keys.
farsum_status fs_settle_points(fs_device_builder *builder);

// Makes the lists and completes the shape. Overwrites all scratch.
farsum_status fs_make_lists(fs_device_builder *builder);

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
