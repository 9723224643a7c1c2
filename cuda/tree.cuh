// The device builder. It emits the host builder's tree and lists; only the order within a leaf may differ.
#ifndef FS_TREE_CUH
#define FS_TREE_CUH

#include "device.cuh"
#include "tree/build.h"

enum { FS_TASK_TARGETS = 32 }; // at most, in a warp's share of a leaf

// Starts as all zeros. `tree` points into device memory, which belongs to the device's arena.
struct fs_device_tree : fs_stored_tree {
  int32_t tasks; // such shares; negative if they were not counted

  // What the next build expects. No tree depends on these.
  int key_levels, builds_with_fewer;

  fs_buffer progress, tally;
  fs_buffer temporary; // CUB's
};

// As `build` in sum/backend.h. The points are in device memory other than `scratch`, which is overwritten.
// They have been read by the time this returns; the lists may still be on their way, in the stream.
farsum_status fs_device_build(fs_device *device, fs_device_tree *built, const fs_points *points,
                              fs_tree_spec *spec);

// The host's tree may change once this returns.
farsum_status fs_device_upload(fs_device *device, fs_device_tree *built, const fs_host_tree *from);

// Copies a tree between the host and the device, either way, into memory from `arena`.
farsum_status fs_copy_tree(fs_device *device, fs_stored_tree *to, fs_arena *arena,
                           const fs_stored_tree *from);

#endif
