#include "molecules/grid.h"

/* A run should fill a few vectors, and a slice waste little of one. */
#define ATOMS_IN_A_RUN 45.0
enum { SLICES_IN_REACH = 12, BINS_FOR_EACH = 4 };

/* In cut-offs. A position then has the digits to find its bin. */
#define WIDEST_SPAN 1e10

static double width_across(const fs_lattice *lattice, int a) { return 1 / fs_length(lattice->dual[a]); }

/* The gap has room for the cut-off and a cluster of targets. Where it is as wide as the atoms, none has a
 * nearer image than itself. */
void fs_close_open_directions(const fs_tally *bounds, double cutoff, fs_neighbour_grid *grid) {
  fs_lattice *lattice = &grid->lattice;
  fs_fraction corner = {{0, 0, 0}};
  double stretch[3] = {1, 1, 1};
  bool wraps[3] = {true, true, true};
  for (int a = lattice->periodic; a < 3; a++) {
    const double unit = fs_length(lattice->edge[a]), extent = unit * (bounds->most[a] - bounds->least[a]),
                 gap = fmin(2 * cutoff, extent);
    corner.along[a] = bounds->least[a], wraps[a] = gap < extent;
    const double width = fmax(extent + gap, isfinite(cutoff) ? cutoff : 1);
    stretch[a] = 1.01 * (width > 0 ? width : 1) / unit;
  }
  fs_move(lattice, corner, grid->origin);
  *lattice = fs_stretch_lattice(*lattice, stretch);
  for (int a = 0; a < 3; a++)
    if (wraps[a]) grid->least_period = fmin(grid->least_period, width_across(lattice, a));
}

/* Folds the longest direction in two until the table is small enough. */
static void fit_table(double most, fs_neighbour_grid *grid) {
  double table[3] = {grid->bins[0], grid->bins[1], grid->bins[2]}, folds[3] = {1, 1, 1};
  while (table[0] * table[1] * table[2] > most) {
    const int across = table[1] > table[0];
    const int a = table[2] > fmax(table[across] * SLICES_IN_REACH / 2, 1) || table[across] == 1 ? 2 : across;
    table[a] = floor(table[a] / 2), folds[a] *= 2;
  }
  for (int a = 0; a < 3; a++) grid->table[a] = (int32_t)table[a], grid->bins[a] = table[a] * folds[a];
}

static void measure_bins(double cutoff, fs_neighbour_grid *grid) {
  const fs_lattice *lattice = &grid->lattice;
  const double length = fs_length(lattice->edge[2]), per_length = grid->bins[2] / length;
  double slack = FS_SPARE_OF_BIN;
  int32_t count[2];
  bool whole[2];
  for (int a = 0; a < 2; a++) {
    const double width = width_across(lattice, a) / grid->bins[a],
                 shear = fs_dot(lattice->edge[a], lattice->edge[2]) / length / grid->bins[a] * per_length;
    const double in_reach = 2 * ceil(cutoff / width + FS_SPARE_OF_BIN) + 1;
    whole[a] = !(in_reach <= grid->table[a]), count[a] = whole[a] ? grid->table[a] : (int32_t)in_reach;
    grid->width[a] = whole[a] ? 0 : (float)width;
    grid->shear[a] = (float)shear, slack += (0.5 + FS_SPARE_OF_BIN) * fabs(shear);
  }
  grid->columns = count[0] * count[1];
  for (int32_t i = 0; i < grid->columns; i++)
    grid->step[0][i] = i / count[1] - count[0] / 2, grid->step[1][i] = i % count[1] - count[1] / 2;
  const double cosine =
      fs_dot(lattice->dual[0], lattice->dual[1]) * width_across(lattice, 0) * width_across(lattice, 1);
  grid->squared_cutoff = (float)fmin(cutoff * cutoff, 1e30);
  grid->obliquity = (float)(1 / (1 + fabs(cosine)));
  grid->per_length = (float)per_length, grid->slack = (float)slack;
  if (!whole[0] && !whole[1]) return;
  /* It is then unknown which image of a column is meant. */
  grid->shear[0] = grid->shear[1] = grid->per_length = 0;
  grid->slack =
      (float)fmin(cutoff * grid->bins[2] / width_across(lattice, 2) + FS_SPARE_OF_BIN, grid->table[2]);
}

void fs_shrink_table(int64_t atoms, double cutoff, fs_neighbour_grid *grid) {
  fit_table(fmin(BINS_FOR_EACH * (double)atoms + 1000, INT32_MAX / 2), grid);
  measure_bins(cutoff, grid);
}

bool fs_choose_neighbour_grid(fs_lattice lattice, const fs_tally *bounds, int64_t atoms, double cutoff,
                              fs_neighbour_grid *grid) {
  *grid = (fs_neighbour_grid){.lattice = lattice, .least_period = INFINITY};
  fs_close_open_directions(bounds, cutoff, grid);
  const double in_reach = (double)atoms / fs_lattice_volume(&grid->lattice) * fs_power(cutoff, 3),
               columns =
                   fmin(fmax(round(sqrt(in_reach / ATOMS_IN_A_RUN) + 0.7), 1), FS_MOST_COLUMNS_IN_REACH);
  for (int a = 0; a < 3; a++) {
    const double span = width_across(&grid->lattice, a) / cutoff;
    if (!(span <= WIDEST_SPAN)) return false;
    grid->bins[a] =
        a < 2 ? fmax(floor(span * (columns - 3 * FS_SPARE_OF_BIN)), 1) : ceil(span * SLICES_IN_REACH);
  }
  if (!isfinite(cutoff)) grid->bins[0] = grid->bins[1] = 2, grid->bins[2] = ceil((double)atoms / 16);
  fs_shrink_table(atoms, cutoff, grid);
  return true;
}

double fs_resolution_of(const fs_neighbour_grid *grid) { return 0x1p-31 * fs_lattice_radius(&grid->lattice); }
