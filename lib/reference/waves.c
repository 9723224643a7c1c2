#include "reference/waves.h"

#include "base/parallel.h"
#include "reference/profile.h"

#include <string.h>

/* A BLOCK of sources is summed without compensation. */
enum { MOST_WAVES = 1 << 22, BLOCK = 64 };

static const double TURN = (double)(2 * FS_REFERENCE_PI);

static double longest_wavelength(const fs_reference_lattice *lattice) {
  double longest = 0;
  for (int i = 0; i < lattice->rank; i++) longest = fmax(longest, 1 / fs_reference_norm(lattice->dual[i]));
  return longest;
}

double fs_waves_reach(const fs_reference_lattice *lattice) {
  return fs_square(FS_REFERENCE_DECAY) * longest_wavelength(lattice) / TURN;
}

bool fs_waves_choose(const fs_reference_system *system, double cutoff, const double extent[3],
                     fs_waves *waves) {
  const fs_reference_lattice *lattice = &system->lattice;
  *waves = (fs_waves){.system = system, .limit = 2 * fs_square(FS_REFERENCE_DECAY) / cutoff};
  double top[3];
  for (int i = 0; i < 3; i++) {
    waves->period[i] = i < lattice->rank ? 1 : extent[i] + fs_waves_reach(lattice);
    for (int k = 0; k < 3; k++) waves->vector[i][k] = TURN * lattice->dual[i][k] / waves->period[i];
    top[i] = floor(waves->limit * waves->period[i] * fs_reference_norm(lattice->basis[i].high) / TURN);
  }
  if (top[lattice->rank - 1] == 0) return true; /* not even one along the longest lattice vector */
  if (!((2 * top[0] + 1) * (2 * top[1] + 1) * (top[2] + 1) <= MOST_WAVES)) return false;
  for (int i = 0; i < 3; i++) waves->top[i] = (int64_t)top[i];
  waves->rows = (2 * waves->top[0] + 1) * (2 * waves->top[1] + 1);
  return true;
}

/* The part of a row that is within the limit. */
typedef struct {
  int64_t index[2], first, last;
  double vector[3]; /* where c is 0 */
  double (*amplitude)[2];
} row;

static row row_at(const fs_waves *waves, int64_t number) {
  row r = {.last = -1, .amplitude = waves->amplitude + number * (waves->top[2] + 1)};
  fs_waves_row_indices(waves, number, r.index);
  for (int k = 0; k < 3; k++)
    r.vector[k] = r.index[0] * waves->vector[0][k] + r.index[1] * waves->vector[1][k];
  const int rank = waves->system->lattice.rank;
  const bool through_origin = r.index[0] == 0 && r.index[1] == 0;
  if ((rank == 1 && r.index[0] == 0) || (rank == 2 && through_origin)) return r;
  const double step = fs_dot(waves->vector[2], waves->vector[2]),
               middle = -fs_dot(r.vector, waves->vector[2]) / step;
  const double spread = middle * middle + (fs_square(waves->limit) - fs_dot(r.vector, r.vector)) / step;
  if (spread < 0) return r;
  r.first = (int64_t)fmax(through_origin, ceil(middle - sqrt(spread)));
  r.last = (int64_t)fmin((double)waves->top[2], floor(middle + sqrt(spread)));
  return r;
}

/* A point's phases, exp(i k . x), are tabulated along each direction, one table after another. */
static int64_t phase_at(const fs_waves *waves, int direction, int64_t index) {
  for (int i = 0; i < direction; i++) index += 2 * waves->top[i] + 1;
  return index + (direction < 2 ? waves->top[direction] : 0);
}

static int64_t phase_count(const fs_waves *waves) { return phase_at(waves, 2, waves->top[2] + 1); }

static void find_phases(const fs_waves *waves, const double coordinate[3], double (*phase)[2]) {
  for (int i = 0; i < 3; i++) {
    const double turns = coordinate[i] / waves->period[i];
    double(*table)[2] = phase + phase_at(waves, i, 0);
    for (int64_t m = 0; m <= waves->top[i]; m++) {
      const double angle = TURN * fma(m, turns, -round(m * turns));
      table[m][0] = cos(angle);
      table[m][1] = sin(angle);
      if (i == 2) continue;
      table[-m][0] = table[m][0];
      table[-m][1] = -table[m][1];
    }
  }
}

static void multiply(const double a[2], const double b[2], double product[2]) {
  product[0] = a[0] * b[0] - a[1] * b[1];
  product[1] = a[0] * b[1] + a[1] * b[0];
}

static void row_phase(const fs_waves *waves, const row *r, double (*phase)[2], double product[2]) {
  multiply(phase[phase_at(waves, 0, r->index[0])], phase[phase_at(waves, 1, r->index[1])], product);
}

typedef struct {
  const fs_waves *waves;
  int64_t first, count; /* the block */
  double (*phase)[2];   /* [BLOCK][phase_count], conjugated */
  double (*part)[2];    /* the block's own sums, laid out like the amplitudes */
} plain_sum;

static void find_block_phases(void *context, int64_t begin, int64_t end, int worker) {
  const plain_sum *p = context;
  (void)worker;
  for (int64_t j = begin; j < end; j++) {
    double opposite[3];
    for (int i = 0; i < 3; i++) opposite[i] = -p->waves->system->coordinate[i][p->first + j];
    find_phases(p->waves, opposite, p->phase + j * phase_count(p->waves));
  }
}

static void add_source_to_row(const plain_sum *p, int64_t j, const row *r, double (*sum)[2]) {
  const fs_waves *waves = p->waves;
  double(*phase)[2] = p->phase + j * phase_count(waves), (*along)[2] = phase + phase_at(waves, 2, 0);
  double dipole[3], across[2], start[2], step[2];
  fs_reference_dipole_of(waves->system, p->first + j, dipole);
  row_phase(waves, r, phase, across);
  multiply(across, (double[2]){waves->system->sources.charge[p->first + j], -fs_dot(r->vector, dipole)},
           start);
  multiply(across, (double[2]){0, -fs_dot(waves->vector[2], dipole)}, step);
#pragma omp simd
  for (int c = (int)r->first; c <= (int)r->last; c++) {
    const double real = start[0] + c * step[0], imaginary = start[1] + c * step[1];
    sum[c][0] += real * along[c][0] - imaginary * along[c][1];
    sum[c][1] += real * along[c][1] + imaginary * along[c][0];
  }
}

static void add_block(void *context, int64_t begin, int64_t end, int worker) {
  const plain_sum *p = context;
  (void)worker;
  for (int64_t number = begin; number < end; number++) {
    const row r = row_at(p->waves, number);
    if (r.last < r.first) continue;
    double(*sum)[2] = p->part + (r.amplitude - p->waves->amplitude);
    for (int64_t j = 0; j < p->count; j++) add_source_to_row(p, j, &r, sum);
    for (int64_t c = r.first; c <= r.last; c++)
      for (int k = 0; k < 2; k++) {
        const fs_wide added = fs_two_sum(r.amplitude[c][k], sum[c][k]);
        r.amplitude[c][k] = added.high;
        sum[c][k] = added.low; /* the next block starts from what was rounded off */
      }
  }
}

void fs_waves_sum_plainly(const fs_waves *waves, fs_layout *layout, int threads) {
  const size_t bytes = fs_waves_count(waves) * sizeof(double[2]);
  plain_sum p = {.waves = waves};
  p.phase = fs_take(layout, BLOCK * fs_waves_scratch_bytes(waves));
  p.part = fs_take(layout, bytes);
  if (!layout->base) return;
  memset(waves->amplitude, 0, bytes);
  memset(p.part, 0, bytes);
  for (const int64_t sources = waves->system->sources.count; p.first < sources; p.first += BLOCK) {
    if (fs_report_progress(waves->system->sources.progress, (double)p.first / (double)sources)) return;
    p.count = FS_MIN(BLOCK, sources - p.first);
    fs_parallel_for(threads, p.count, 8, find_block_phases, &p);
    fs_parallel_for(threads, waves->rows, 8, add_block, &p);
  }
}

static void screen_rows(void *context, int64_t begin, int64_t end, int worker) {
  const fs_waves *waves = context;
  const fs_reference_system *system = waves->system;
  const double volume = system->lattice.volume * waves->period[1] * waves->period[2];
  (void)worker;
  for (int64_t number = begin; number < end; number++) {
    const row r = row_at(waves, number);
    for (int64_t c = r.first; c <= r.last; c++) {
      double square = 0;
      for (int k = 0; k < 3; k++) square += fs_square(r.vector[k] + c * waves->vector[2][k]);
      /* Beyond c = 0 a wave stands for its opposite too. */
      const double factor =
          (c ? 4 : 2) * TURN / (volume * square) * exp(-square / fs_square(2 * system->alpha));
      for (int k = 0; k < 2; k++) r.amplitude[c][k] *= factor;
    }
  }
}

void fs_waves_screen(const fs_waves *waves, int threads) {
  fs_waves copy = *waves;
  fs_parallel_for(threads, waves->rows, 64, screen_rows, &copy);
}

size_t fs_waves_scratch_bytes(const fs_waves *waves) { return phase_count(waves) * sizeof(double[2]); }

/* Derivatives are by the angles of the first waves. */
static void add_row(const fs_waves *waves, const row *r, double (*phase)[2], fs_reference_field *field) {
  double(*along)[2] = phase + phase_at(waves, 2, 0);
  double moment[3][2] = {{0}}, across[2], sum[3][2];
  for (int64_t c = r->last; c >= r->first; c--) { /* the small ones first */
    double term[2];
    multiply(r->amplitude[c], along[c], term);
    FS_UNROLL for (int power = 0; power < 3; power++) {
      FS_UNROLL for (int k = 0; k < 2; k++) {
        moment[power][k] += term[k];
        term[k] *= (double)c;
      }
    }
  }
  row_phase(waves, r, phase, across);
  for (int power = 0; power < 3; power++) multiply(across, moment[power], sum[power]);
  const double index[3] = {(double)r->index[0], (double)r->index[1], 1};
  field->value += sum[0][0];
  for (int i = 0; i < 3; i++) {
    field->first[i] -= index[i] * sum[i == 2][1];
    for (int k = 0; k <= i; k++) field->second[i][k] -= index[i] * index[k] * sum[(i == 2) + (k == 2)][0];
  }
}

void fs_waves_add(const fs_waves *waves, const double coordinate[3], void *scratch,
                  fs_reference_field *field) {
  fs_reference_field sum = {0};
  find_phases(waves, coordinate, scratch);
  for (int64_t number = 0; number < waves->rows; number++) {
    const row r = row_at(waves, number);
    if (r.first <= r.last) add_row(waves, &r, scratch, &sum);
  }
  field->value += sum.value;
  for (int i = 0; i < 3; i++) {
    const long double rate = 2 * FS_REFERENCE_PI / waves->period[i];
    field->first[i] += rate * sum.first[i];
    for (int k = 0; k <= i; k++)
      field->second[i][k] += rate * 2 * FS_REFERENCE_PI / waves->period[k] * sum.second[i][k];
  }
}
