/* The loops around the passes of softening's meshes (soft/mesh/passes.h), and those that are the CPU's own.
 */
#ifndef FS_KERNELS_MESH_H
#define FS_KERNELS_MESH_H

#include "cpu/kernels/linked.h"
#include "soft/mesh/passes.h"

/* The rows of a line that have a neighbour in one direction. */
typedef struct {
  int count;
  int32_t to[FS_ROWS_IN_PRODUCT], from[FS_ROWS_IN_PRODUCT];
} mesh_links;

/* What so many cells of the neighbours do at a vector of cells. The law's values stay in registers. */
enum { MESH_SOURCES = REGISTERS / 4 };

INLINE void add_wave_products(const mesh_links *links, const double *const law[2], int source, int target,
                              const double *charges, double *potentials) {
  vec factor[MESH_SOURCES][2];
  UNROLLED for (int i = 0; i < 2 * MESH_SOURCES; i++) {
    const double *first = law[i % 2] + fs_part_of_octant(target) - fs_part_of_octant(source + i / 2);
#define OF_OCTANT(octant, values) (values)[fs_part_of_octant(octant)]
    factor[i / 2][i % 2] = (vec){EACH_LANE(OF_OCTANT, first)};
  }
  for (int link = 0; link < links->count; link++) {
    const double *from = charges + (int64_t)links->from[link] * FS_COMPLEX + source;
    double *to = potentials + (int64_t)links->to[link] * FS_COMPLEX + target;
    vec sum[2][2] = {{*fs_run_at(to), *fs_run_at(to + FS_REAL)},
                     {factor[0][1] * from[FS_REAL], factor[0][0] * from[FS_REAL]}};
    UNROLLED for (int i = 0; i < MESH_SOURCES; i++) {
      sum[0][0] += factor[i][0] * from[i], sum[0][1] += factor[i][1] * from[i];
      if (i) sum[1][0] += factor[i][1] * from[FS_REAL + i], sum[1][1] += factor[i][0] * from[FS_REAL + i];
    }
    *fs_run_at(to) = sum[0][0] - sum[1][0], *fs_run_at(to + FS_REAL) = sum[0][1] + sum[1][1];
  }
}

static void fs_multiply_waves(const fs_mesh *mesh, int64_t item) {
  const fs_product_line line = fs_product_line_of(mesh, item);
  mesh_links links[FS_NEIGHBOURS];
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    int count = 0;
    for (int32_t row = line.first; row < line.end; row++) {
      links[direction].to[count] = row;
      links[direction].from[count] = line.neighbour[(int64_t)direction * mesh->rows + row];
      count += links[direction].from[count] != FS_NO_ROW;
    }
    links[direction].count = count;
  }
  for (int wave = 0; wave < line.waves; wave++) {
    double law[2][FS_SIGNED_OFFSETS];
    for (int i = 0; i < FS_SIGNED_OFFSETS; i += 7) {
      UNROLLED for (int x = 0; x < 7; x++) {
        const fs_factor factor = fs_law_at(&line, wave, x - 3, i / 7 % 7 - 3, i / 49 - 3);
        law[0][i + x] = factor.real, law[1][i + x] = factor.imaginary;
      }
    }
    const int64_t start = (int64_t)wave * line.rows * FS_COMPLEX;
    memset(line.potentials + start + (int64_t)line.first * FS_COMPLEX, 0,
           (line.end - line.first) * sizeof(double[FS_COMPLEX]));
    for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
      const double *const between[2] = {law[0] + fs_part_of_direction(direction),
                                        law[1] + fs_part_of_direction(direction)};
      for (int source = 0; source < 8 && links[direction].count; source += MESH_SOURCES)
        for (int target = 0; target < 8; target += LANES)
          add_wave_products(&links[direction], between, source, target, line.charges + start,
                            line.potentials + start);
    }
  }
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
    fs_sum_locals(locals, false, locals.terms, hessian, at, sum);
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
  for (int i = 0; i < targets->count; i++) {
    targets->member[i] = fs_membership_of(mesh, fs_target_square(&mesh->soft, targets->first + i));
    targets->field[i] = fs_no_field();
  }
  for (int species = 0; species < mesh->species && fs_is_holder(mesh, targets->cell); species++)
    gather_species(mesh, targets, species, hessian);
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

#define ALL_MESH_PASSES(PASS)                                                                                \
  FS_MESH_PASSES(PASS) PASS(fs_multiply_waves, 1) PASS(fs_gather_locals, 1) PASS(fs_sum_linked_pairs, 1)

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
  (void)worker;
  const fs_mesh_pass *job = context;
  ALL_MESH_PASSES(RUN_PASS_IF)
}

#endif
