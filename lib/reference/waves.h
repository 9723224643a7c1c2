/* The smooth part of Ewald's sum as a Fourier series, without its average along the lattice.
 *
 * In a slab or a wire every such wave dies away exponentially along the open directions. So those are made
 * periodic too, with a gap that no wave crosses, and one series serves all three cases. */
#ifndef FS_REFERENCE_WAVES_H
#define FS_REFERENCE_WAVES_H

#include "reference/system.h"

/* Waves have indices (a, b, c) with |a| <= top[0], |b| <= top[1] and 0 <= c <= top[2]. A row is those of one
 * a and b. */
typedef struct {
  const fs_reference_system *system;
  double period[3];    /* in the lattice's coordinates */
  double vector[3][3]; /* of the first wave along each */
  double limit;        /* of a wave vector's length */
  int64_t top[3], rows;
  double (*amplitude)[2]; /* [rows][top[2] + 1], real and imaginary */
} fs_waves;

/* How far beyond the sources the waves reach along the open directions. */
double fs_waves_reach(const fs_reference_lattice *lattice);

/* The waves that go with a cutoff, for points that span `extent` along the open directions. False if there
 * are too many. */
bool fs_waves_choose(const fs_reference_system *system, double cutoff, const double extent[3],
                     fs_waves *waves);

static inline int64_t fs_waves_count(const fs_waves *waves) { return waves->rows * (waves->top[2] + 1); }

static inline void fs_waves_row_indices(const fs_waves *waves, int64_t row, int64_t index[2]) {
  index[0] = row / (2 * waves->top[1] + 1) - waves->top[0];
  index[1] = row % (2 * waves->top[1] + 1) - waves->top[1];
}

/* Two ways to set each amplitude to the structure factor, the sum of (q - i k . d) exp(-i k . x): wave by
 * wave, and through a mesh. Given a layout without a base, they only measure the memory that they need. */
void fs_waves_sum_plainly(const fs_waves *waves, fs_layout *layout, int threads);
#ifdef HAVE_FFTW
bool fs_waves_sum_on_mesh(const fs_waves *waves, fs_layout *layout, int threads); /* false if FFTW fails */
int64_t fs_waves_mesh_points(const fs_waves *waves);
#endif

/* Turns the structure factors into the potential's amplitudes. */
void fs_waves_screen(const fs_waves *waves, int threads);

/* Of the scratch memory that one thread needs to add them up. */
size_t fs_waves_scratch_bytes(const fs_waves *waves);

void fs_waves_add(const fs_waves *waves, const double coordinate[3], void *scratch,
                  fs_reference_field *field);

#endif
