/* Bins in which to find the atoms within a cut-off. They are columns along a cell's third edge, cut into thin
 * slices, so that the atoms near a target are one run of places in each column. An open direction is made
 * periodic with room to spare. Where that would take too many bins, distant ones share a place in the table.
 */
#ifndef FS_MOLECULES_GRID_H
#define FS_MOLECULES_GRID_H

#include "base/view.h"
#include "math/lattice.h"
FS_BEGIN_C

typedef struct {
  fs_view position;
  const int32_t *place; /* [atom]: its row of that; null for its own number */
  double scale;         /* to the law's unit of length, in which all else here is */
} fs_atoms;

enum { FS_MOST_COLUMNS_IN_REACH = 3, FS_MOST_COLUMNS = 64 };

typedef struct {
  fs_lattice lattice; /* with `periodic` as the caller has it, and all three edges */
  double origin[3];
  double least_period; /* of the widths across which a separation may wrap */
  double bins[3];      /* along each edge: a multiple of `table` */
  int32_t table[3];
  int32_t columns;                  /* around a target's */
  int32_t step[2][FS_MOST_COLUMNS]; /* to those */
  float width[2];                   /* between a column's faces; 0 if the cut-off reaches round the table */
  float squared_cutoff;
  float obliquity;  /* a squared distance over the summed squares of the gaps across those, at least */
  float per_length; /* slices along the third edge */
  float shear[2];   /* the slices by which the next column is raised */
  float slack;      /* slices */
} fs_neighbour_grid;

/* For so many atoms, whose coordinates along the lattice's open directions have these bounds. The cut-off
 * may be infinite in open space. False if they span too many cut-offs. */
bool fs_choose_neighbour_grid(fs_lattice lattice, const fs_tally *bounds, int64_t atoms, double cutoff,
                              fs_neighbour_grid *grid);

/* The part of that which sets the origin, and all edges of the grid's lattice. The cut-off may be 0. */
void fs_close_open_directions(const fs_tally *bounds, double cutoff, fs_neighbour_grid *grid);

/* For a rank that holds only so many of them. */
void fs_shrink_table(int64_t atoms, double cutoff, fs_neighbour_grid *grid);

/* The longest error of a separation that is taken from fractions of the edges in 32 bits. */
double fs_resolution_of(const fs_neighbour_grid *grid);

FS_SHARED int32_t fs_table_entries(const fs_neighbour_grid *grid) {
  return grid->table[0] * grid->table[1] * grid->table[2];
}

FS_SHARED void fs_read_atom(const fs_atoms *atoms, int32_t atom, double position[3]) {
  const int32_t row = atoms->place ? atoms->place[atom] : atom;
  FS_UNROLL for (int k = 0; k < 3; k++) position[k] = atoms->scale * fs_view_read(&atoms->position, row, k);
}

typedef struct {
  int32_t bin[3];  /* in the table */
  float within[3]; /* that bin */
} fs_bin_location;

/* Of the edges, from 0 to 1. */
FS_SHARED void fs_find_fractions(const fs_neighbour_grid *grid, const double position[3],
                                 double fraction[3]) {
  const double relative[3] = {position[0] - grid->origin[0], position[1] - grid->origin[1],
                              position[2] - grid->origin[2]};
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const double along = fs_dot(grid->lattice.dual[a], relative);
    fraction[a] = along - floor(along);
  }
}

/* Also sets those fractions. */
FS_SHARED fs_bin_location fs_locate_atom(const fs_neighbour_grid *grid, const double position[3],
                                         double fraction[3]) {
  fs_bin_location at;
  fs_find_fractions(grid, position, fraction);
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const double bins = fraction[a] * grid->bins[a], whole = floor(bins);
    at.bin[a] = (int32_t)(whole < grid->table[a] ? (int64_t)whole : (int64_t)whole % grid->table[a]);
    at.within[a] = (float)(bins - whole);
  }
  return at;
}

/* Of a bin's side: covers the rounding of all that finds the runs. */
#define FS_SPARE_OF_BIN 1e-3F

/* Without a branch, so that a loop over columns can be vectorised. */
FS_SHARED int32_t fs_floor_of(float x) { return (int32_t)x - (x < (float)(int32_t)x); }

/* For an index that is less than a count out of range. */
FS_SHARED int32_t fs_wrap_bin(int32_t index, int32_t count) {
  return index + (count & -(int32_t)(index < 0)) - (count & -(int32_t)(index >= count));
}

/* Entries of the table, in two parts if they pass the end of their column. */
typedef struct {
  int32_t first, end, column, wrapped_end;
} fs_slices;

/* Those of a column that may hold atoms within the cut-off of some targets. These share a column, and are up
 * to `spread` bins from `at`. */
FS_SHARED fs_slices fs_find_slices(const fs_neighbour_grid *grid, const fs_bin_location *at,
                                   const float spread[3], int32_t number) {
  const int32_t step[2] = {grid->step[0][number], grid->step[1][number]};
  float gap[2], middle = at->within[2], slack = grid->slack + spread[2];
  FS_UNROLL for (int a = 0; a < 2; a++) {
    const float apart = (float)step[a] + 0.5F - at->within[a],
                beyond = fabsf(apart) - (0.5F + FS_SPARE_OF_BIN + spread[a]);
    gap[a] = (beyond + fabsf(beyond)) * 0.5F * grid->width[a], gap[a] *= gap[a];
    middle -= apart * grid->shear[a], slack += spread[a] * fabsf(grid->shear[a]);
  }
  const float both = grid->obliquity * (gap[0] + gap[1]), either = FS_MAX(gap[0], gap[1]),
              left = grid->squared_cutoff - FS_MAX(both, either);
  const int32_t count = grid->table[2];
  const float half = sqrtf(fabsf(left)) * grid->per_length + slack;
  const int32_t low = fs_floor_of(middle - half), wanted = fs_floor_of(middle + half) - low + 1,
                length = FS_MIN(wanted, count) & -(int32_t)(left >= 0),
                first = fs_wrap_bin(fs_wrap_bin(at->bin[2] + low, count), count) & -(int32_t)(wanted < count);
  const int32_t column = (fs_wrap_bin(at->bin[0] + step[0], grid->table[0]) * grid->table[1] +
                          fs_wrap_bin(at->bin[1] + step[1], grid->table[1])) *
                         count;
  const fs_slices slices = {column + first, column + FS_MIN(first + length, count), column,
                            column + FS_MAX(first + length - count, 0)};
  return slices;
}

FS_END_C
#endif
