/* Translation in O(p^3): turn the expansion until the shift is along z, shift it, and turn it back (White and
 * Head-Gordon 1996, J. Chem. Phys. 105:5061). Lanes run across pairs of cells. They share the polar angle and
 * the distance, and so every matrix, while each has its own azimuth. */
#ifndef FS_KERNELS_TRANSLATE_H
#define FS_KERNELS_TRANSLATE_H

#include "cpu/kernels/cells.h"

enum { PAIR = FS_PAIRED_VECTORS, SEATS = PAIR * LANES, PANEL_ROWS = REGISTERS == 32 ? 12 : 6 };

/* One coefficient of every expansion in flight. */
typedef struct {
  vec half[PAIR];
} coefficient;

typedef struct {
  coefficient cosine, sine, odd_sign; /* of each seat's fs_heading */
  const real *from[SEATS];
  real *to[SEATS];
  int count, order;
  int axial_order; /* the highest m that is shifted */
  const fs_shift *shift;
  coefficient *terms, *spare;
} translator;

/* Coefficients at steps that grow evenly: those of one degree, or of one order. */
typedef struct {
  coefficient *at;
  ptrdiff_t step, growth;
} strand;

INLINE coefficient *advance(strand *along) {
  coefficient *now = along->at;
  along->at += along->step;
  along->step += along->growth;
  return now;
}

/* Reads all of `in` before it writes `out`, so they may be the same. */
INLINE void multiply_panel(const real *matrix, ptrdiff_t stride, int rows, int columns, strand in,
                           strand *out) {
  vec sum[PANEL_ROWS][PAIR];
  coefficient x = *advance(&in);
  UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int h = 0; h < PAIR; h++) sum[i][h] =
      matrix[i] * x.half[h];
  for (int j = 1; j < columns; j++) {
    matrix += stride;
    x = *advance(&in);
    UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int h = 0; h < PAIR; h++) sum[i][h] +=
        matrix[i] * x.half[h];
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    coefficient *y = advance(out);
    UNROLLED for (int h = 0; h < PAIR; h++) y->half[h] = sum[i][h];
  }
}

#define PANEL_CASES(CASE)                                                                                    \
  CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) CASE(11) CASE(12)

/* Part of a matrix that is stored by columns. */
typedef struct {
  const real *entries;
  int stride, rows, columns;
} block;

static void multiply_tall(const block *matrix, strand *terms, coefficient *spare) {
  strand in = *terms, out = *terms;
  const real *entries = matrix->entries;
  const int stride = matrix->stride, columns = matrix->columns;
  for (int j = 0; j < columns; j++) spare[j] = *advance(&in);
  for (int left = matrix->rows; left;) {
    const int rows = left >= 2 * PANEL_ROWS ? PANEL_ROWS : left > PANEL_ROWS ? left / 2 : left;
#define TALL_CASE(n)                                                                                         \
  case n:                                                                                                    \
    if ((n) <= PANEL_ROWS && 2 * (n) >= PANEL_ROWS)                                                          \
      multiply_panel(entries, stride, n, columns, (strand){spare, 1, 0}, &out);                              \
    break;
    switch (rows) { PANEL_CASES(TALL_CASE) }
    entries += rows;
    left -= rows;
  }
}

/* Replaces the start of a strand by its product with a matrix. */
INLINE void multiply(block matrix, strand terms, coefficient *spare) {
#define SHORT_CASE(n)                                                                                        \
  case n:                                                                                                    \
    if ((n) <= PANEL_ROWS) multiply_panel(matrix.entries, matrix.stride, n, matrix.columns, terms, &terms);  \
    break;
  if (matrix.rows > PANEL_ROWS)
    multiply_tall(&(block){matrix.entries, matrix.stride, matrix.rows, matrix.columns},
                  &(strand){terms.at, terms.step, terms.growth}, spare);
  else
    switch (matrix.rows) { PANEL_CASES(SHORT_CASE) }
}

/* Exchanges the z axis with the shift's direction in the xz plane, which is its own inverse. Reads and writes
 * orders m up to the given ones. */
static void tilt(const translator *run, int read, int written) {
  const real *matrix = run->shift->tilt;
  coefficient *middle = run->terms, *spare = run->spare;
  for (int n = 1, order = run->order; n <= order; n++) {
    const int rows = FS_MIN(n, written), columns = FS_MIN(n, read);
    middle += 2 * n;
    multiply((block){matrix, n + 1, rows + 1, columns + 1}, (strand){middle, 1, 0}, spare);
    matrix += (n + 1) * (n + 1);
    multiply((block){matrix, n, rows, columns}, (strand){middle - 1, -1, 0}, spare);
    matrix += n * n;
  }
}

static void shift_along_z(const translator *run) {
  const real *matrix = run->shift->axial;
  for (int m = 0; m <= run->axial_order; m++) {
    const int stride = run->shift->order + 1 - m, size = run->order + 1 - m;
    for (int sine = 0; sine <= (m > 0); sine++) {
      const strand terms = {run->terms + fs_term(m, sine ? -m : m), 2 * m + 2, 2};
      multiply((block){matrix, stride, size, size}, terms, run->spare);
    }
    matrix += stride * stride;
  }
}

/* Turns each seat about z by `sense` times its azimuth, and inverts it if its heading says so. */
static void spin(const translator *run, real sense) {
  const ptrdiff_t order = run->order;
  coefficient *terms = run->terms;
  const coefficient sign = run->odd_sign;
  complex_vec step[PAIR], turn[PAIR];
  UNROLLED for (int h = 0; h < PAIR; h++) {
    step[h] = (complex_vec){run->cosine.half[h] * sign.half[h], sense * run->sine.half[h] * sign.half[h]};
    turn[h] = step[h];
  }
  for (ptrdiff_t n = 1; n <= order; n += 2)
    UNROLLED for (int h = 0; h < PAIR; h++) terms[n * (n + 1)].half[h] *= sign.half[h];
  for (ptrdiff_t m = 1; m <= order; m++) {
    complex_vec now[PAIR], next[PAIR]; /* for degrees of the parity of m, and of the other */
    UNROLLED for (int h = 0; h < PAIR; h++) {
      now[h] = turn[h];
      next[h] = (complex_vec){turn[h].re * sign.half[h], turn[h].im * sign.half[h]};
      turn[h] = complex_product(turn[h], step[h]);
    }
    coefficient *middle = terms + m * (m + 1);
    for (ptrdiff_t n = m; n <= order; n++, middle += 2 * n) {
      UNROLLED for (int h = 0; h < PAIR; h++) {
        const complex_vec used = now[h];
        const complex_vec turned =
            complex_product((complex_vec){middle[m].half[h], middle[-m].half[h]}, used);
        middle[m].half[h] = turned.re;
        middle[-m].half[h] = turned.im;
        now[h] = next[h];
        next[h] = used;
      }
    }
  }
}

static void load_seats(const translator *run) {
  const int vectors = whole_vectors(fs_terms(run->order));
  coefficient *terms = run->terms;
  for (int h = 0; h < PAIR; h++)
    for (int v = 0; v < vectors; v++) {
      vec rows[LANES];
      UNROLLED for (int i = 0; i < LANES; i++) rows[i] = ((const vec *)run->from[h * LANES + i])[v];
      transpose(rows, LANES);
      UNROLLED for (int i = 0; i < LANES; i++) terms[v * LANES + i].half[h] = rows[i];
    }
}

static void add_seats(const translator *run) {
  const int count = fs_terms(run->order), vectors = whole_vectors(count);
  coefficient *terms = run->terms;
  for (int i = count; i < vectors * LANES; i++) terms[i] = (coefficient){0};
  for (int h = 0; h < whole_vectors(run->count); h++)
    for (int v = 0; v < vectors; v++) {
      vec rows[LANES];
      UNROLLED for (int i = 0; i < LANES; i++) rows[i] = terms[v * LANES + i].half[h];
      transpose(rows, LANES);
      UNROLLED for (int i = 0; i < LANES; i++)((vec *)run->to[h * LANES + i])[v] += rows[i];
    }
}

/* Translates what is seated. Empty seats repeat the first source, and add it where it does no harm. */
static void depart(translator *run) {
  if (!run->count) return;
  for (int seat = run->count; seat < SEATS; seat++) {
    run->from[seat] = run->from[0];
    run->to[seat] = (real *)run->spare;
  }
  load_seats(run);
  spin(run, -1);
  tilt(run, run->order, run->axial_order);
  shift_along_z(run);
  tilt(run, run->axial_order, run->order);
  spin(run, 1);
  add_seats(run);
  run->count = 0;
}

/* Adds the translation of `from` to `to`, at the latest in the next depart. */
INLINE void board(translator *run, const real *from, real *to, const fs_heading *heading) {
  const int seat = run->count++;
  run->from[seat] = from;
  run->to[seat] = to;
  ((real *)&run->cosine)[seat] = heading->cosine;
  ((real *)&run->sine)[seat] = heading->sine;
  ((real *)&run->odd_sign)[seat] = heading->odd_sign;
  if (seat == SEATS - 1) depart(run);
}

static translator new_translator(const fs_job *job, int worker, const fs_shift *shift) {
  flush_denormals();
  coefficient *terms = scratch_of(job, worker);
  return (translator){.order = job->order,
                      .axial_order = job->order,
                      .shift = shift,
                      .terms = terms,
                      .spare = terms + fs_padded_terms(job->order)};
}

#endif
