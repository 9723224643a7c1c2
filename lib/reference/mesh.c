/* Structure factors by the particle-mesh method: sources are spread onto a mesh with B-splines, whose
 * transform is divided out of the mesh's (Essmann et al. 1995, J. Chem. Phys. 103, 8577). The only file that
 * uses FFTW. */
#include "base/parallel.h"
#include "reference/profile.h"
#include "reference/waves.h"

#include <fftw3.h>
#include <stdlib.h>
#include <string.h>

/* A spline covers ORDER points a side. With these two, no wave's alias survives the screening above 1e-16. */
enum { ORDER = 16 };
static const double OVERSAMPLING = 1.6;

enum { BATCH = 1024 };

/* One source's share of the points from `first` on, along each direction. */
typedef struct {
  int64_t first[3];
  double charge, weight[3][ORDER], dipole_weight[3][ORDER];
} stencil;

typedef struct {
  const fs_waves *waves;
  int64_t size[3], row_length; /* rows run on past the period, and are folded at the end */
  double *sum, *excess;        /* Kahan's: all the sources of a cluster land on the same points */
  int32_t *order, *column_start;
  stencil *stencils;
  int64_t batch_start, batch_size;
  double *correction[3]; /* by index: one over the spline's transform */
} mesh;

static int64_t mesh_size(const fs_waves *waves, int direction) {
  return ORDER * (int64_t)ceil(OVERSAMPLING * (double)(2 * waves->top[direction] + 2) / ORDER);
}

int64_t fs_waves_mesh_points(const fs_waves *waves) {
  return mesh_size(waves, 0) * mesh_size(waves, 1) * (mesh_size(waves, 2) + ORDER);
}

static int64_t modulo(int64_t index, int64_t size) { return (index % size + size) % size; }

/* The first point that a source's spline covers, and how far the source is past the point before it. */
static int64_t locate(const mesh *m, int64_t j, int direction, double *offset) {
  const double turns = m->waves->system->coordinate[direction][j] / m->waves->period[direction];
  const double size = (double)m->size[direction], before = floor(turns * size);
  *offset = fma(turns, size, -before);
  return modulo((int64_t)before - ORDER / 2 + 1, m->size[direction]);
}

static int64_t column_of(const mesh *m, int64_t j) {
  double offset;
  return locate(m, j, 0, &offset) * m->size[1] + locate(m, j, 1, &offset);
}

/* So that one source after another finds its points in the cache. */
static void sort_by_column(const mesh *m) {
  const int64_t sources = m->waves->system->sources.count, columns = m->size[0] * m->size[1];
  memset(m->column_start, 0, (columns + 1) * sizeof *m->column_start);
  for (int64_t j = 0; j < sources; j++) m->column_start[column_of(m, j) + 1]++;
  for (int64_t c = 0; c < columns; c++) m->column_start[c + 1] += m->column_start[c];
  for (int64_t j = 0; j < sources; j++) m->order[m->column_start[column_of(m, j)]++] = (int32_t)j;
}

/* By de Boor's recurrence. A spline's slope is the difference of two of the order below. */
static void spline(double offset, double moment, double weight[ORDER], double dipole_weight[ORDER]) {
  double value[ORDER + 1] = {0, 1};
  for (int order = 2; order <= ORDER; order++) {
    for (int i = 0; order == ORDER && i < ORDER; i++) dipole_weight[i] = moment * (value[i] - value[i + 1]);
    for (int i = order; i > 0; i--)
      value[i] = (offset + (order - i)) * value[i - 1] + (i - offset) * value[i];
  }
  double factorial = 1;
  for (int order = 2; order < ORDER; order++) factorial *= order;
  for (int i = 0; i < ORDER; i++) {
    weight[i] = value[i + 1] / factorial;
    dipole_weight[i] *= (ORDER - 1) / factorial;
  }
}

static void find_stencils(void *context, int64_t begin, int64_t end, int worker) {
  const mesh *m = context;
  const fs_reference_system *system = m->waves->system;
  (void)worker;
  for (int64_t n = begin; n < end; n++) {
    const int64_t j = m->order[m->batch_start + n];
    stencil *s = &m->stencils[n];
    double dipole[3], offset;
    fs_reference_dipole_of(system, j, dipole);
    s->charge = system->sources.charge[j];
    for (int i = 0; i < 3; i++) {
      const double moment =
          fs_dot(dipole, system->lattice.dual[i]) * (double)m->size[i] / m->waves->period[i];
      s->first[i] = locate(m, j, i, &offset);
      spline(offset, moment, s->weight[i], s->dipole_weight[i]);
    }
  }
}

static void spread_on_plane(const mesh *m, const stencil *s, int a) {
  const int64_t plane = (s->first[0] + a) % m->size[0];
  const double strength = s->charge * s->weight[0][a] + s->dipole_weight[0][a];
  for (int b = 0; b < ORDER; b++) {
    const int64_t row = s->first[1] + b - (s->first[1] + b < m->size[1] ? 0 : m->size[1]);
    const int64_t start = (plane * m->size[1] + row) * m->row_length + s->first[2];
    const double share = s->weight[0][a] * s->weight[1][b];
    const double across = strength * s->weight[1][b] + s->weight[0][a] * s->dipole_weight[1][b];
    double *sum = m->sum + start, *excess = m->excess + start;
#pragma omp simd
    for (int c = 0; c < ORDER; c++) {
      const double term = across * s->weight[2][c] + share * s->dipole_weight[2][c] - excess[c];
      const double after = sum[c] + term;
      excess[c] = (after - sum[c]) - term;
      sum[c] = after;
    }
  }
}

/* A task owns the planes with one remainder by ORDER, of which each source covers one. */
static void spread(void *context, int64_t begin, int64_t end, int worker) {
  const mesh *m = context;
  (void)worker;
  for (int64_t remainder = begin; remainder < end; remainder++)
    for (int64_t n = 0; n < m->batch_size; n++)
      spread_on_plane(m, &m->stencils[n], (int)modulo(remainder - m->stencils[n].first[0], ORDER));
}

/* In place: a row's overhang leaves room for its transform. FFTW's planner serves one thread at a time, and
 * only its estimates give the same plan on every run. */
static bool transform(const mesh *m) {
  for (int64_t row = 0; row < m->size[0] * m->size[1]; row++) {
    double *values = m->sum + row * m->row_length;
    for (int c = 0; c < ORDER; c++) values[c] += values[m->size[2] + c];
  }
  const int size[3] = {(int)m->size[0], (int)m->size[1], (int)m->size[2]};
  const int real[3] = {size[0], size[1], (int)m->row_length},
            complex_shape[3] = {size[0], size[1], real[2] / 2};
  fftw_plan plan = NULL;
#pragma omp critical(farsum_fftw_planner)
  plan = fftw_plan_many_dft_r2c(3, size, 1, m->sum, real, 1, 0, (fftw_complex *)m->sum, complex_shape, 1, 0,
                                FFTW_ESTIMATE);
  if (!plan) return false;
  fftw_execute(plan);
#pragma omp critical(farsum_fftw_planner)
  fftw_destroy_plan(plan);
  return true;
}

static void read_amplitudes(const mesh *m) {
  const fs_waves *waves = m->waves;
  for (int i = 0; i < 3; i++)
    for (int64_t index = 0; index <= waves->top[i]; index++) {
      const long double angle = FS_REFERENCE_PI * index / m->size[i];
      m->correction[i][index] = index ? (double)powl(angle / sinl(angle), ORDER) : 1;
    }
  double(*amplitude)[2] = waves->amplitude;
  for (int64_t row = 0; row < waves->rows; row++) {
    int64_t index[2];
    fs_waves_row_indices(waves, row, index);
    const double *values =
        m->sum + (modulo(index[0], m->size[0]) * m->size[1] + modulo(index[1], m->size[1])) * m->row_length;
    const double across = m->correction[0][llabs(index[0])] * m->correction[1][llabs(index[1])];
    for (int64_t c = 0; c <= waves->top[2]; c++, amplitude++)
      for (int k = 0; k < 2; k++) (*amplitude)[k] = values[2 * c + k] * across * m->correction[2][c];
  }
}

bool fs_waves_sum_on_mesh(const fs_waves *waves, fs_layout *layout, int threads) {
  const int64_t sources = waves->system->sources.count;
  const size_t bytes = fs_waves_mesh_points(waves) * sizeof(double);
  mesh m = {.waves = waves, .row_length = mesh_size(waves, 2) + ORDER};
  for (int i = 0; i < 3; i++) {
    m.size[i] = mesh_size(waves, i);
    m.correction[i] = fs_take(layout, (waves->top[i] + 1) * sizeof(double));
  }
  m.sum = fs_take(layout, bytes);
  m.excess = fs_take(layout, bytes);
  m.order = fs_take(layout, sources * sizeof *m.order);
  m.column_start = fs_take(layout, (m.size[0] * m.size[1] + 1) * sizeof *m.column_start);
  m.stencils = fs_take(layout, BATCH * sizeof *m.stencils);
  if (!layout->base) return true;

  memset(m.sum, 0, bytes);
  memset(m.excess, 0, bytes);
  sort_by_column(&m);
  for (; m.batch_start < sources; m.batch_start += BATCH) {
    if (fs_report_progress(waves->system->sources.progress, (double)m.batch_start / (double)sources))
      return true;
    m.batch_size = FS_MIN(BATCH, sources - m.batch_start);
    fs_parallel_for(threads, m.batch_size, 64, find_stencils, &m);
    fs_parallel_for(threads, ORDER, 1, spread, &m);
  }
  if (!transform(&m)) return false;
  read_amplitudes(&m);
  return true;
}
