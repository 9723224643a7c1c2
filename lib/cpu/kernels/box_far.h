/* The far field of boxes (boxes/passes.h). Lanes run across a box's particles in P2M and L2P, and across
 * terms in between. */
#ifndef FS_KERNELS_BOX_FAR_H
#define FS_KERNELS_BOX_FAR_H

#include "cpu/kernels/box_near.h"

#include "boxes/expansions.h"

enum {
  MOST_BOX_DEGREE = FS_FLOAT ? FS_HIGHEST_IN_FLOAT : FS_HIGHEST_BOX_ORDER,
  MOST_BOX_TERMS = (MOST_BOX_DEGREE + 1) * (MOST_BOX_DEGREE + 1),
  COMPLEX_LANES = LANES / 2,
  OUTPUT_VECTORS = REGISTERS / 8 + 1, /* that a convolution makes at once */
  PRODUCT_VECTORS = REGISTERS / 16
};

INLINE vec load_lanes(const void *column, int32_t place, int32_t end) {
  const vec values = *(const unaligned_vec *)((const real *)column + place);
  return if_less(lane_numbers(), splat((real)(end - place)), values, splat(0));
}

INLINE void expand_box_sources(const fs_box_passes *job, int32_t place, int32_t end, bool adds, vec sums[]) {
  const real *constants = job->constants;
  const vec u[3] = {load_lanes(job->point[0], place, end), load_lanes(job->point[1], place, end),
                    load_lanes(job->point[2], place, end)},
            square = dot(u, u);
  complex_vec power = {load_lanes(job->point[FS_BOX_CHARGE], place, end), splat(0)};
  for (ptrdiff_t m = 0; m <= job->order; m++, power = complex_product(power, (complex_vec){u[0], -u[1]})) {
    monic p = {splat(1), splat(0)};
    for (ptrdiff_t n = m, term = m * (m + 3) / 2; n <= job->order; term += ++n) {
      const vec harmonic = p.now * constants[FS_TERM_CONSTANTS * term + FS_LEAD];
      sums[2 * term] = adds ? sums[2 * term] + harmonic * power.re : harmonic * power.re;
      sums[2 * term + 1] = adds ? sums[2 * term + 1] + harmonic * power.im : harmonic * power.im;
      p = next_monic(p, u[2], square, constants[FS_TERM_CONSTANTS * term + FS_RECURRENCE]);
    }
  }
}

static void box_p2m(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_box_passes *job = context;
  const int reals = 2 * fs_row_width(job->order, FS_FLOAT);
  const real mean = (real)fs_mean_monopole(job);
  vec sums[MOST_BOX_TERMS + MOST_BOX_DEGREE + 1 + 16];
  flush_denormals();
  memset(sums, 0, reals * sizeof *sums);
  for (int64_t box = begin; box < end; box++) {
    const int32_t first = job->start[box], last = job->start[box + 1];
    real *multipole = (real *)job->multipoles + box * reals;
    expand_box_sources(job, first, last, false, sums);
    for (int32_t place = first + LANES; place < last; place += LANES)
      expand_box_sources(job, place, last, true, sums);
    for (int i = 0; i < reals; i += LANES) {
      vec rows[LANES];
      UNROLLED for (int lane = 0; lane < LANES; lane++) rows[lane] = sums[i + lane];
      *(vec *)(multipole + i) = transposed_sum(rows, LANES);
    }
    multipole[0] -= mean;
  }
}

static void box_l2p(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_box_passes *job = context;
  flush_denormals();
  for (int64_t box = begin; box < end; box++) {
    const real *local = (const real *)job->locals + 2 * box * fs_row_width(job->order, FS_FLOAT);
    if (!fs_is_wanted(job, box)) continue;
    measure_powers(job, box);
    for (int32_t place = job->start[box], last = job->start[box + 1]; place < last; place += LANES) {
      const vec u[3] = {load_lanes(job->point[0], place, last), load_lanes(job->point[1], place, last),
                        load_lanes(job->point[2], place, last)};
      vec field[FIELDS];
      evaluate_local(job, local, u, field);
      make_quads(field);
      for (int lane = 0; lane < FS_MIN(LANES, last - place); lane++)
        ((quad *)job->far_results)[place + lane] = *lane_quad(field, lane);
    }
  }
}

#define OTHER_PART(i, s) ((i) ^ 1)
#define SIGN_OF_I(i, s) ((i) % 2 ? 1 : -1)

/* a + i b, for vectors of complex numbers. */
INLINE vec plus_i_times(vec a, vec b) {
  return a + (vec){EACH_LANE(SIGN_OF_I, 0)} * SHUFFLE(b, b, OTHER_PART, 0);
}

INLINE void multiply_vectors(const fs_product_job *job, int64_t outer, int64_t x, int vectors) {
  const int64_t width = 2 * job->width, rows = fs_padded_rows(job->rows);
  const real *in = (const real *)job->in + outer * job->columns * width + x;
  real *out = (real *)job->out + outer * job->rows * width + x;
  for (int64_t row = 0; row < job->rows; row += FS_PRODUCT_ROWS) {
    const real *matrix = (const real *)job->matrix + 2 * (outer * job->matrix_stride + row);
    vec sum[2 * FS_PRODUCT_ROWS][PRODUCT_VECTORS];
    UNROLLED for (int i = 0; i < 2 * FS_PRODUCT_ROWS; i++) {
      UNROLLED for (int v = 0; v < vectors; v++) sum[i][v] = splat(0);
    }
    for (int64_t column = 0; column < job->columns; column++) {
      const vec *values = (const vec *)(in + column * width);
      UNROLLED for (int i = 0; i < 2 * FS_PRODUCT_ROWS; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) sum[i][v] += matrix[2 * column * rows + i] * values[v];
      }
    }
    UNROLLED for (ptrdiff_t i = 0; i < FS_PRODUCT_ROWS; i++) {
      UNROLLED for (int v = 0; v < vectors; v++) {
        if (row + i < job->rows)
          ((vec *)(out + (row + i) * width))[v] = plus_i_times(sum[2 * i][v], sum[2 * i + 1][v]);
      }
    }
  }
}

/* Over the complex numbers of one row of each o, in chunks of whole vectors. */
static void box_product(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_product_job *job = context;
  flush_denormals();
  for (int64_t outer = begin / job->width; outer * job->width < end; outer++) {
    const int64_t last = 2 * FS_MIN(end - outer * job->width, job->width);
    int64_t x = 2 * FS_MAX(begin - outer * job->width, 0);
    for (; x + (int64_t)PRODUCT_VECTORS * LANES <= last; x += (int64_t)PRODUCT_VECTORS * LANES)
      multiply_vectors(job, outer, x, PRODUCT_VECTORS);
    if (PRODUCT_VECTORS > 1 && x < last) multiply_vectors(job, outer, x, 1);
  }
}

/* A vector of a convolution's output: the orders from m on, of degree n. */
typedef struct {
  int n, m;
} output_vector;

typedef struct {
  const real *coefficient; /* [fs_term] */
  const real *const *row;  /* [degree]: at its order 0 */
} convolving;

/* sum[i] = sum over k and l of coefficient(k, l) row[n + direction k][m + l], for degrees k in `degrees`. */
INLINE void convolve(convolving with, const output_vector output[], int direction, span degrees, vec sum[]) {
  vec part[OUTPUT_VECTORS][2];
  UNROLLED for (int i = 0; i < OUTPUT_VECTORS; i++) part[i][0] = part[i][1] = splat(0);
  for (ptrdiff_t k = degrees.end - 1; k >= degrees.begin; k--) {
    const real *coefficient = with.coefficient + 2 * k * k, *from[OUTPUT_VECTORS];
    UNROLLED for (int i = 0; i < OUTPUT_VECTORS; i++) from[i] =
        with.row[output[i].n + direction * k] + 2 * (output[i].m - k);
    for (ptrdiff_t l = 0; l <= 4 * k; l += 2) {
      UNROLLED for (int i = 0; i < OUTPUT_VECTORS; i++) {
        const vec values = *(const unaligned_vec *)(from[i] + l);
        part[i][0] += coefficient[l] * values, part[i][1] += coefficient[l + 1] * values;
      }
    }
  }
  UNROLLED for (int i = 0; i < OUTPUT_VECTORS; i++) sum[i] = plus_i_times(part[i][0], part[i][1]);
}

/* Of degrees up to `top`, in whole groups; the last vector is repeated to fill its group. */
static int list_outputs(int top, bool both_signs, output_vector output[]) {
  int count = 0;
  for (int n = 0; n <= top; n++)
    for (int m = both_signs ? -n : 0; m <= n; m += COMPLEX_LANES) output[count++] = (output_vector){n, m};
  for (; count % OUTPUT_VECTORS; count++) output[count] = output[count - 1];
  return count;
}

enum { PADDED_ROW = 4 * MOST_BOX_DEGREE + 1 + COMPLEX_LANES };

typedef struct {
  real multipole[2 * MOST_BOX_TERMS], table[2 * (4 * MOST_BOX_TERMS + COMPLEX_LANES)];
  const real *table_row[2 * MOST_BOX_DEGREE + 1];
  /* For the correlation: the multipole with zeros around it, and one more row of zeros for other degrees. */
  real padded[MOST_BOX_DEGREE + 2][2 * PADDED_ROW];
  const real *padded_row[3 * MOST_BOX_DEGREE + 1];
  output_vector local[MOST_BOX_TERMS + OUTPUT_VECTORS], correlated[2 * MOST_BOX_TERMS + OUTPUT_VECTORS];
  int locals, correlations;
} wave_room;

static void correlate_wave(const fs_box_passes *job, wave_room *room, bool has_opposite, real *row) {
  const int order = job->order;
  real flipped[2 * MOST_BOX_TERMS];
  for (int k = 0; k <= order; k++) {
    memcpy(room->padded[k] + (ptrdiff_t)2 * (order - k), room->multipole + (ptrdiff_t)2 * k * k,
           sizeof(real) * 2 * (2 * k + 1));
    for (ptrdiff_t term = (ptrdiff_t)k * k, sign = 1; term < fs_terms(k); term++, sign = -sign)
      flipped[2 * term] = (real)sign * room->multipole[2 * term],
                  flipped[2 * term + 1] = (real)-sign * room->multipole[2 * term + 1];
  }
  for (const output_vector *output = room->correlated; output < room->correlated + room->correlations;
       output += OUTPUT_VECTORS) {
    const span degrees = {FS_MAX(output->n - order, 0), FS_MIN(output[OUTPUT_VECTORS - 1].n, order) + 1};
    vec sum[OUTPUT_VECTORS];
    convolve((convolving){flipped, room->padded_row + order}, output, -1, degrees, sum);
    for (int i = 0; i < OUTPUT_VECTORS; i++)
      for (int lane = 0; lane < FS_MIN(COMPLEX_LANES, output[i].n - output[i].m + 1); lane++)
        put_correlation(row, has_opposite, output[i].n, output[i].m + lane, sum[i][2 * lane],
                        sum[i][2 * lane + 1], (real)1 / (real)job->all_boxes);
  }
}

static void translate_wave(const fs_box_passes *job, wave_room *room, int32_t wave) {
  const int32_t opposite = job->opposite[wave], order = job->order;
  real *correlation = job->correlation ? (real *)job->correlation + table_start(job, wave) : NULL;
  if (correlation) memset(correlation, 0, table_start(job, 1) * sizeof(real));
  if (opposite < wave) return;
  measure_wave(job, wave), measure_wave(job, opposite);
  real *to = room->multipole, *own = spectrum_at(job, wave), *other = spectrum_at(job, opposite);
  for (int n = 0; n <= order; n++)
    for (int m = -n; m <= n; m++, to += 2) get_term(own, other, n, m, to);
  room->multipole[0] += mean_at(job, wave);
  const real *table = (const real *)job->table + table_start(job, wave);
  for (int n = 0; n <= 2 * order; n++) {
    real *middle = room->table + (ptrdiff_t)2 * fs_term(n, 0);
    for (ptrdiff_t m = 0; m <= n; m++)
      get_table(table, n, (int)-m, middle - 2 * m), get_table(table, n, (int)m, middle + 2 * m);
  }
  if (correlation) correlate_wave(job, room, opposite != wave, correlation);
  for (const output_vector *output = room->local; output < room->local + room->locals;
       output += OUTPUT_VECTORS) {
    vec sum[OUTPUT_VECTORS];
    convolve((convolving){room->multipole, room->table_row}, output, 1, (span){0, order + 1}, sum);
    for (int i = 0; i < OUTPUT_VECTORS; i++)
      for (int lane = 0; lane < FS_MIN(COMPLEX_LANES, output[i].n - output[i].m + 1); lane++)
        put_local(own, other, output[i].n, output[i].m + lane, sum[i][2 * lane], sum[i][2 * lane + 1],
                  (real)1 / (real)job->all_boxes);
  }
}

static void box_m2l(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fs_box_passes *job = context;
  const int order = job->order;
  wave_room room = {0};
  flush_denormals();
  room.locals = list_outputs(order, true, room.local);
  room.correlations = list_outputs(2 * order, false, room.correlated);
  for (int n = 0; n <= 2 * order; n++) room.table_row[n] = room.table + (ptrdiff_t)2 * fs_term(n, 0);
  for (int n = -order; n <= 2 * order; n++)
    room.padded_row[order + n] = room.padded[n < 0 || n > order ? order + 1 : n] + (ptrdiff_t)2 * order;
  for (int64_t wave = begin; wave < end; wave++) translate_wave(job, &room, (int32_t)wave);
}

#endif
