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
  const fs_shift *shift;
  int order;
  int axial_order; /* the highest m that is shifted */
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

/* a b, added to *sum if `add`. */
INLINE vec product_onto(const vec *sum, bool add, vec a, vec b) {
  if (add) return *sum + a * b;
  return a * b;
}

/* Turns each seat about z by `sense` times its azimuth, and inverts it if its heading says so. */
INLINE void spin(const translator *run, const coefficient *from, coefficient *to, real sense, bool add) {
  const ptrdiff_t order = run->order;
  const coefficient sign = run->odd_sign;
  complex_vec step[PAIR], turn[PAIR];
  UNROLLED for (int h = 0; h < PAIR; h++) {
    step[h] = (complex_vec){run->cosine.half[h] * sign.half[h], sense * run->sine.half[h] * sign.half[h]};
    turn[h] = step[h];
    vec factor = splat(1);
    for (ptrdiff_t n = 0, middle = 0; n <= order; n++, middle += 2 * n, factor *= sign.half[h])
      to[middle].half[h] = product_onto(&to[middle].half[h], add, from[middle].half[h], factor);
  }
  for (ptrdiff_t m = 1; m <= order; m++) {
    complex_vec now[PAIR], next[PAIR]; /* for degrees of the parity of m, and of the other */
    UNROLLED for (int h = 0; h < PAIR; h++) {
      now[h] = turn[h];
      next[h] = (complex_vec){turn[h].re * sign.half[h], turn[h].im * sign.half[h]};
      turn[h] = complex_product(turn[h], step[h]);
    }
    for (ptrdiff_t n = m, middle = m * (m + 1); n <= order; n++, middle += 2 * n) {
      UNROLLED for (int h = 0; h < PAIR; h++) {
        const complex_vec by = now[h], term = {from[middle + m].half[h], from[middle - m].half[h]};
        vec *re = &to[middle + m].half[h], *im = &to[middle - m].half[h];
        *re = product_onto(re, add, term.re, by.re) - term.im * by.im;
        *im = product_onto(im, add, term.re, by.im) + term.im * by.re;
        now[h] = next[h];
        next[h] = by;
      }
    }
  }
}

/* Adds the translation of `from` to `sum`, or without one leaves it in the translator's terms. */
static void translate(const translator *run, const coefficient *from, coefficient *sum) {
  spin(run, from, run->terms, -1, false);
  tilt(run, run->order, run->axial_order);
  shift_along_z(run);
  tilt(run, run->axial_order, run->order);
  if (sum)
    spin(run, run->terms, sum, 1, true);
  else
    spin(run, run->terms, run->terms, 1, false);
}

static void load_seats(const real *const from[SEATS], coefficient *terms, int order) {
  const int vectors = whole_vectors(fs_terms(order));
  for (int h = 0; h < PAIR; h++)
    for (int v = 0; v < vectors; v++) {
      vec rows[LANES];
      UNROLLED for (int i = 0; i < LANES; i++) rows[i] = ((const vec *)from[h * LANES + i])[v];
      transpose(rows, LANES);
      UNROLLED for (int i = 0; i < LANES; i++) terms[v * LANES + i].half[h] = rows[i];
    }
}

static void add_seats(coefficient *terms, real *const to[SEATS], int order) {
  const int count = fs_terms(order), vectors = whole_vectors(count);
  for (int i = count; i < vectors * LANES; i++) terms[i] = (coefficient){0};
  for (int h = 0; h < PAIR; h++)
    for (int v = 0; v < vectors; v++) {
      vec rows[LANES];
      UNROLLED for (int i = 0; i < LANES; i++) rows[i] = terms[v * LANES + i].half[h];
      transpose(rows, LANES);
      UNROLLED for (int i = 0; i < LANES; i++)((vec *)to[h * LANES + i])[v] += rows[i];
    }
}

INLINE coefficient *scratch_block(const fs_job *job, int worker, int index) {
  return (coefficient *)scratch_of(job, worker) + index * fs_padded_terms(job->order);
}

static translator new_translator(const fs_job *job, int worker, const fs_shift *shift) {
  flush_denormals();
  return (translator){.shift = shift,
                      .order = job->order,
                      .axial_order = job->order,
                      .terms = scratch_block(job, worker, FS_TERMS_BLOCK),
                      .spare = scratch_block(job, worker, FS_SPARE_BLOCK)};
}

/* Collects any pairs of cells that share a shift, until the seats are full. */
typedef struct {
  translator run;
  const real *from[SEATS];
  real *to[SEATS];
  int count;
} convoy;

/* Translates what has boarded. Empty seats repeat the first source, and add it where it does no harm. */
static void depart(convoy *pairs) {
  const translator *run = &pairs->run;
  if (!pairs->count) return;
  for (int seat = pairs->count; seat < SEATS; seat++) {
    pairs->from[seat] = pairs->from[0];
    pairs->to[seat] = (real *)run->spare;
  }
  load_seats(pairs->from, run->terms, run->order);
  translate(run, run->terms, NULL);
  add_seats(run->terms, pairs->to, run->order);
  pairs->count = 0;
}

/* Adds the translation of `from` to `to`, at the latest in the next depart. */
INLINE void board(convoy *pairs, const real *from, real *to, fs_heading heading) {
  const int seat = pairs->count;
  pairs->from[seat] = from;
  pairs->to[seat] = to;
  ((real *)&pairs->run.cosine)[seat] = heading.cosine;
  ((real *)&pairs->run.sine)[seat] = heading.sine;
  ((real *)&pairs->run.odd_sign)[seat] = heading.odd_sign;
  pairs->count = seat + 1;
  if (seat == SEATS - 1) depart(pairs);
}

#endif
