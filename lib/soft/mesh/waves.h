/* Fourier transforms of the grids, as a matrix product along each axis, and the convolution. With 2 n - 1
 * waves for n nodes, no two nodes are taken for each other's images. */
#ifndef FS_SOFT_WAVES_H
#define FS_SOFT_WAVES_H

#include "soft/mesh/mesh.h"

enum {
  FS_WAVES_AT_ONCE = 4, /* that an item of a complex transform makes */
  FS_RUNS_ABREAST = 4   /* consecutive items of a product, which are of one group */
};

/* An item is a node and a wave, each up to fs_turns_along. */
FS_SHARED int fs_turns_along(const fs_nodes *grid) { return 2 * grid->pitch; }

FS_SHARED void fs_make_turns(const fs_mesh *mesh, int64_t item) {
  const fs_nodes *grid = &mesh->grid;
  const int64_t along = fs_turns_along(grid), wave = item / along, node = item % along, pitch = grid->pitch;
  const double angle = 6.283185307179586477 * (double)(wave * node % grid->waves) / grid->waves;
  const double cosine = cos(angle), sine = sin(angle), kept = wave < grid->nodes;
  mesh->turn[2 * item] = cosine, mesh->turn[2 * item + 1] = sine;
  if (wave >= pitch) return;
  mesh->to_z[node * 2 * pitch + wave] = kept * cosine;
  mesh->to_z[node * 2 * pitch + pitch + wave] = -kept * sine;
  if (node >= pitch) return;
  const double weight = kept * (wave ? 2 : 1) / fs_power(grid->waves, 3); /* for its conjugate too */
  mesh->from_z[wave * pitch + node] = weight * cosine;
  mesh->from_z[(pitch + wave) * pitch + node] = -weight * sine;
}

/* Offsets with no negative component. The law at the others is a mirror image. */
FS_SHARED int fs_offsets_along(const fs_mesh *mesh) { return mesh->level.span[mesh->species - 1]; }

FS_SHARED int64_t fs_laws(const fs_mesh *mesh) {
  const int64_t along = fs_offsets_along(mesh);
  return mesh->species * along * along * along;
}

/* Sets `output` to what a node does at another: the whole term between cells that touch, and between others
 * what expansions lack. An item is one of [species][offset][wave][wave][wave]. */
FS_SHARED void fs_tabulate_law(const fs_mesh *mesh, int64_t item) {
  const uint32_t waves = (uint32_t)mesh->grid.waves, along = (uint32_t)fs_offsets_along(mesh);
  uint32_t node = (uint32_t)item, law = node / (waves * waves * waves);
  fs_offset offset;
  double square = 0;
  FS_UNROLL for (int axis = 2; axis >= 0; axis--, node /= waves, law /= along) {
    const int step = (int)(node % waves), apart = step < mesh->grid.nodes ? step : step - (int)waves;
    offset.along[axis] = (int)(law % along);
    square += fs_square((offset.along[axis] + apart * mesh->grid.spacing) * mesh->level.side);
  }
  const fs_radial radial = fs_radial_at(mesh->soft.arrays.softening.kernel, square, sqrt(mesh->square[law]));
  const double newton = fs_offset_is_far(offset) ? fs_inverse_sqrt(square) : 0;
  mesh->output[item] = radial.c[0] * radial.inverse - newton;
}

/* Along z, by a real matrix of [from][to]. Rows of `in` are `inner` apart. An item is a run of `out`. */
FS_SHARED void fs_transform_rows(const fs_mesh *mesh, int64_t item) {
  const fs_axis_transform *by = &mesh->transform;
  const int64_t at = item * FS_RUN_LENGTH, to = by->to;
  const double *row = by->in + at / to * by->inner;
  double *column = by->matrix + at % to;
  fs_run sum = {0};
  FS_LOAD_AHEAD for (int i = 0; i < by->from; i++) sum += row[i] * *fs_run_at(column + i * to);
  *fs_run_at(by->out + at) = sum;
}

FS_SHARED int64_t fs_runs_in(const fs_nodes *grid, int64_t rows) {
  return rows * grid->pitch / FS_RUN_LENGTH;
}

/* Of the real parts of a run, among rows of waves. */
FS_SHARED int64_t fs_start_of_run(const fs_nodes *grid, uint32_t run) {
  return (int64_t)run * FS_RUN_LENGTH + (int64_t)(run * FS_RUN_LENGTH / (uint32_t)grid->pitch) * grid->pitch;
}

/* Along x or y; `inner` counts rows of waves. An item is one of [outer][run][some waves]. */
FS_SHARED void fs_transform_across(const fs_mesh *mesh, int64_t item) {
  const fs_axis_transform *by = &mesh->transform;
  const int64_t pitch = mesh->grid.pitch, stride = 2 * pitch * by->inner, along = fs_turns_along(&mesh->grid);
  const int64_t runs = fs_runs_in(&mesh->grid, by->inner), blocks = fs_ceil_div(by->to, FS_WAVES_AT_ONCE);
  const int64_t first = item % blocks * FS_WAVES_AT_ONCE, outer = item / blocks / runs;
  const int64_t start = fs_start_of_run(&mesh->grid, (uint32_t)(item / blocks - outer * runs));
  double *in = by->in + outer * by->from * stride + start, *out = by->out + outer * by->to * stride + start;
  fs_run real[FS_WAVES_AT_ONCE] = {0}, imaginary[FS_WAVES_AT_ONCE] = {0};
  FS_LOAD_AHEAD for (int i = 0; i < by->from; i++) {
    const fs_run a = *fs_run_at(in + i * stride), b = by->sign * *fs_run_at(in + i * stride + pitch);
    FS_UNROLL for (int k = 0; k < FS_WAVES_AT_ONCE; k++) {
      const double *turn = mesh->turn + 2 * (i * along + first + k);
      real[k] += turn[0] * a, imaginary[k] += turn[0] * b;
      real[k] -= turn[1] * b, imaginary[k] += turn[1] * a;
    }
  }
  FS_UNROLL for (int k = 0; k < FS_WAVES_AT_ONCE; k++) {
    if (first + k >= by->to) continue;
    *fs_run_at(out + (first + k) * stride) = real[k];
    *fs_run_at(out + (first + k) * stride + pitch) = by->sign * imaginary[k];
  }
}

/* One run of waves, in each cell of a group. */
typedef struct {
  fs_run real[8], imaginary[8];
} fs_group_waves;

FS_SHARED void fs_clear_waves(fs_group_waves *waves) {
  const fs_run zero = {0};
  FS_UNROLL for (int octant = 0; octant < 8; octant++) waves->real[octant] = waves->imaginary[octant] = zero;
}

/* Where a run is in a spectrum, and where its mirror images along x and y are: the sum of one of each. */
typedef struct {
  int64_t x[2], y[2];
} fs_mirrored;

/* Adds what the cells of the group in a direction do, under a species' law. Cells are taken by the 27
 * differences of their octants, as those share the law's values. */
FS_SHARED void fs_add_products(const fs_mesh *mesh, int species, int direction, const fs_mirrored *run,
                               const fs_group_waves *from, fs_group_waves *sum) {
  const int64_t along = fs_offsets_along(mesh), size = fs_spectrum_size(&mesh->grid);
  const fs_offset between = fs_stencil_offset(0, direction, 0);
  const int span = mesh->level.span[species];
  FS_UNROLL for (int shift = 0; shift < FS_NEIGHBOURS; shift++) {
    const int dx = shift % 3 - 1, dy = shift / 3 % 3 - 1, dz = shift / 9 - 1;
    const int x = between.along[0] + dx, y = between.along[1] + dy, z = between.along[2] + dz;
    const fs_offset offset = {{FS_MAX(x, -x), FS_MAX(y, -y), FS_MAX(z, -z)}};
    if (offset.along[0] >= span || offset.along[1] >= span || offset.along[2] >= span ||
        !fs_meshes_offset(mesh, offset))
      continue;
    /* The waves that are not kept along z are the conjugates of their opposites. */
    double *law =
        mesh->law +
        (((species * along + offset.along[0]) * along + offset.along[1]) * along + offset.along[2]) * size +
        ((x < 0) != (z < 0) ? run->x[1] : run->x[0]) + ((y < 0) != (z < 0) ? run->y[1] : run->y[0]);
    const fs_run real = *fs_run_at(law),
                 imaginary = (z < 0 ? -1.0 : 1.0) * *fs_run_at(law + mesh->grid.pitch);
    FS_UNROLL for (int to = 0; to < 8; to++) {
      const int sx = (to & 1) - dx, sy = (to >> 1 & 1) - dy, sz = (to >> 2) - dz;
      if ((sx | sy | sz) & ~1) continue;
      const int octant = sx + 2 * sy + 4 * sz;
      sum->real[to] += real * from->real[octant], sum->imaginary[to] += real * from->imaginary[octant];
      sum->real[to] -= imaginary * from->imaginary[octant],
          sum->imaginary[to] += imaginary * from->real[octant];
    }
  }
}

FS_SHARED int64_t fs_spectrum_runs(const fs_nodes *grid) {
  return fs_runs_in(grid, (int64_t)grid->waves * grid->waves);
}

FS_SHARED int64_t fs_products(const fs_mesh *mesh) {
  return fs_ceil_div(fs_spectrum_runs(&mesh->grid), FS_RUNS_ABREAST) * FS_RUNS_ABREAST * mesh->level.rows *
         mesh->species;
}

/* From the charges' waves in `output` to the potentials' in `input`. Items go through all groups for a few
 * runs, whose values then stay in the cache. */
FS_SHARED void fs_multiply_waves(const fs_mesh *mesh, int64_t item) {
  const fs_nodes *grid = &mesh->grid;
  const int64_t size = fs_spectrum_size(grid), pitch = grid->pitch, waves = grid->waves;
  const int64_t grids = (int64_t)mesh->level.rows * mesh->species, tile = item / FS_RUNS_ABREAST / grids;
  const int64_t run = tile * FS_RUNS_ABREAST + item % FS_RUNS_ABREAST;
  if (run >= fs_spectrum_runs(grid)) return;
  const int own = (int)(item / FS_RUNS_ABREAST - tile * grids), row = own / mesh->species,
            species = own % mesh->species;
  const int64_t start = fs_start_of_run(grid, (uint32_t)run), line = (uint32_t)start / (uint32_t)(2 * pitch);
  const int64_t x = (uint32_t)line / (uint32_t)waves, y = line - x * waves, z = start - 2 * pitch * line;
  const fs_mirrored mirrored = {{x * waves * 2 * pitch, (x ? waves - x : 0) * waves * 2 * pitch},
                                {y * 2 * pitch + z, (y ? waves - y : 0) * 2 * pitch + z}};
  const int64_t cell_stride = mesh->species * size;
  fs_group_waves sum, from;
  fs_clear_waves(&sum);
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    const int32_t other = fs_linked_group(mesh, mesh->group[mesh->level.first_group + row], direction);
    for (int law = species; other && law < mesh->species; law++) {
      if (!mesh->level.span[law]) continue;
      fs_clear_waves(&from);
      /* The targets' own law serves all sources whose lengths are no longer. */
      for (int theirs = law == species ? 0 : law; theirs <= law; theirs++) {
        double *in = mesh->output + 8 * cell_stride * mesh->row[other] + theirs * size + start;
        FS_UNROLL for (int octant = 0; octant < 8; octant++) {
          from.real[octant] += *fs_run_at(in + octant * cell_stride);
          from.imaginary[octant] += *fs_run_at(in + octant * cell_stride + pitch);
        }
      }
      fs_add_products(mesh, law, direction, &mirrored, &from, &sum);
    }
  }
  double *out = mesh->input + 8 * cell_stride * row + species * size + start;
  FS_UNROLL for (int octant = 0; octant < 8; octant++) {
    *fs_run_at(out + octant * cell_stride) = sum.real[octant];
    *fs_run_at(out + octant * cell_stride + pitch) = sum.imaginary[octant];
  }
}

#endif
