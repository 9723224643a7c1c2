/* The loops around the passes of softening's meshes (soft/mesh/passes.h), and those that are the CPU's own.
 */
#ifndef FS_KERNELS_MESH_H
#define FS_KERNELS_MESH_H

#include "cpu/kernels/linked.h"
#include "cpu/kernels/mesh_product.h"
#include "cpu/kernels/mesh_waves.h"
#include "soft/mesh/passes.h"

typedef struct {
  vec sum[FS_TILE_TERMS][FS_TILE_TERMS / LANES][FS_TILE_TERMS]; /* along x, z and y */
} fs_tile_sums;

INLINE void fs_add_batch(fs_batch *batch, int count, const fs_tile_place *tile, fs_tile_sums *sums) {
  for (int x = 0; x < FS_MIN(tile->terms - tile->first[0], FS_TILE_TERMS); x++)
    for (int z = 0; z < FS_MIN(tile->terms - tile->first[2], FS_TILE_TERMS); z += LANES) {
      vec sum[FS_TILE_TERMS];
      UNROLLED for (int y = 0; y < FS_TILE_TERMS; y++) sum[y] = sums->sum[x][z / LANES][y];
      for (int i = 0; i < count; i++) {
        double *staged = batch->polynomial[i];
        const vec line = staged[x] * *fs_run_at(staged + 2 * FS_TILE_TERMS + z);
        UNROLLED for (int y = 0; y < FS_TILE_TERMS; y++) sum[y] += staged[FS_TILE_TERMS + y] * line;
      }
      UNROLLED for (int y = 0; y < FS_TILE_TERMS; y++) sums->sum[x][z / LANES][y] = sum[y];
    }
}

INLINE void fs_store_tile(const fs_tile_place *tile, const fs_tile_sums *sums, double *series, int stride) {
  for (int x = 0; x < FS_MIN(tile->terms - tile->first[0], FS_TILE_TERMS); x++)
    for (int y = 0; y < FS_MIN(tile->terms - tile->first[1], FS_TILE_TERMS); y++)
      for (int z = 0; z < FS_TILE_TERMS; z++)
        fs_put_term(tile, series, stride, x, y, z, sums->sum[x][z / LANES][y][z % LANES]);
}

#include "soft/mesh/spread.h"

static void fs_spread_portion(const fs_mesh *mesh, int64_t item) {
  fs_batch batch;
  fs_spread_tile(mesh, item, &batch, &(fs_tile_sums){0});
}

/* Some targets of one holder. */
typedef struct {
  int32_t cell, first, count;
  fs_membership member[FS_TARGETS_GATHERED];
  fs_field field[FS_TARGETS_GATHERED];
} mesh_targets;

INLINE void gather_species(const fs_mesh *mesh, mesh_targets *targets, int species, bool hessian) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const fs_series_frame frame = fs_series_frame_of(&mesh->soft, targets->cell);
  const fs_series locals = fs_series_of_cell(mesh, false, targets->cell, species);
  int listed[FS_TARGETS_GATHERED], count = 0;
  for (int i = 0; i < targets->count; i++) {
    listed[count] = i;
    const bool taken = fs_is_taken(arrays, targets->first + i);
    count += (fs_share_in_species(targets->member[i], species) > 0) & taken;
  }
  for (int first = 0; first < count; first += LANES) {
    fs_run at[3], sum[FS_SUMS];
#define IN_FRAME(lane, axis)                                                                                 \
  fs_in_frame(&frame, arrays->tree.target, targets->first + listed[FS_MIN(first + (lane), count - 1)], axis)
    UNROLLED for (int axis = 0; axis < 3; axis++) at[axis] = (vec){EACH_LANE(IN_FRAME, axis)};
    fs_sum_locals(locals, hessian, at, sum);
    for (int lane = 0; lane < FS_MIN(count - first, LANES); lane++) {
      const int i = listed[first + lane];
      targets->field[i] = fs_add_fields(
          targets->field[i],
          fs_field_in_lane(sum, lane, &frame, fs_share_in_species(targets->member[i], species)));
    }
  }
}

INLINE void gather_holder(const fs_mesh *mesh, mesh_targets *targets, bool hessian) {
  const bool holds_self = fs_holds_self(mesh, targets->cell);
  for (int i = 0; i < targets->count; i++) targets->field[i] = fs_no_field();
  if (fs_is_holder(mesh, targets->cell)) {
    const fs_mesh_level *level = fs_level_of(mesh, targets->cell >> 3);
    for (int i = 0; i < targets->count; i++)
      targets->member[i] = fs_membership_of(mesh, level, fs_target_square(&mesh->soft, targets->first + i));
    for (int species = 0; species < level->species; species++)
      gather_species(mesh, targets, species, hessian);
  }
  for (int i = 0; i < targets->count; i++)
    if (fs_is_taken(&mesh->soft.arrays, targets->first + i))
      fs_take_mesh_field(mesh, targets->first + i, targets->field[i], holds_self,
                         fs_soft_is_full(&mesh->soft));
}

static void fs_gather_locals(const fs_mesh *mesh, int64_t item) {
  const fs_tree *tree = &mesh->soft.arrays.tree;
  const int32_t end = (int32_t)FS_MIN((item + 1) * FS_TARGETS_GATHERED, tree->targets);
  mesh_targets targets;
  for (targets.first = (int32_t)item * FS_TARGETS_GATHERED; targets.first < end;
       targets.first += targets.count) {
    targets.count = 1;
    if (!fs_is_taken(&mesh->soft.arrays, targets.first)) continue;
    targets.cell = fs_descend_to_holder(mesh, targets.first, true);
    const fs_cell ranges = tree->cell[targets.cell];
    targets.count = FS_MIN(ranges.first_target + ranges.targets, end) - targets.first;
    if (mesh->soft.arrays.hessians)
      gather_holder(mesh, &targets, true);
    else
      gather_holder(mesh, &targets, false);
  }
}

#define ALL_MESH_PASSES(PASS) FS_MESH_PASSES(PASS) FS_OWN_MESH_PASSES(PASS)

/* With a copy of the job, no store to a grid can be taken to change it. */
#define DEFINE_PASS(pass, lanes)                                                                             \
  __attribute__((flatten, noinline)) static void run_##pass(const fs_mesh mesh, int64_t begin,               \
                                                            int64_t end) {                                   \
    for (int64_t item = begin; item < end; item++) pass(&mesh, item);                                        \
  }
ALL_MESH_PASSES(DEFINE_PASS)

#define RUN_PASS_IF(pass, lanes)                                                                             \
  if (job->number == pass##_pass) run_##pass(*job->mesh, begin, end);

static void mesh_pass(void *context, int64_t begin, int64_t end, int worker) {
  const fs_mesh_pass *job = context;
  ALL_MESH_PASSES(RUN_PASS_IF)
  for (int64_t item = begin; job->number == fs_multiply_waves_pass && item < end; item++)
    multiply_waves(job->mesh, item, (product_room *)(job->scratch + (size_t)worker * FS_MESH_SCRATCH));
}

#endif
