#include "cpu/operators.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "tree/tree.h"

enum { STENCIL = 8 * FS_NEIGHBOURS * 8, REACH = 3, DEGREES = FARSUM_MAX_ORDER + 1 };

/* An array of floats or doubles. */
typedef struct {
  void *data;
  bool single;
} reals;

static void set_real(reals array, size_t i, double value) {
  if (array.single)
    ((float *)array.data)[i] = (float)value;
  else
    ((double *)array.data)[i] = value;
}

static size_t axial_entries(int order) { return (size_t)(order + 1) * (order + 2) * (2 * order + 3) / 6; }
static size_t tilt_entries(int order) { return axial_entries(order) + axial_entries(order - 1) - 1; }

/* Square roots of binomial coefficients, by Pascal's rule. Row n has k up to n / 2. */
typedef struct {
  double root[DEGREES * (DEGREES + 1)];
} binomials;

static int binomial_index(int n, int k) { return (n + 1) * (n + 1) / 4 + FS_MIN(k, n - k); }
static double root_binomial(const binomials *table, int n, int k) {
  return table->root[binomial_index(n, k)];
}

static void fill_binomials(binomials *table, int rows) {
  double row[2 * DEGREES] = {1};
  for (int n = 0; n <= rows; n++) {
    for (int k = n; k > 0; k--) row[k] += row[k - 1];
    for (int k = 0; 2 * k <= n; k++) table->root[binomial_index(n, k)] = sqrt(row[k]);
  }
}

static void fill_powers(double power[], int highest, double base) {
  for (int i = 0; i <= highest; i++) power[i] = pow(base, i);
}

/* Entry (m, k), m >= k, of every degree's two symmetric matrices. They are the sum and difference of Wigner's
 * d(m, -k) and d(m, k), up to signs, which start as `seed` in degree m and rise by the recurrence in
 * Varshalovich, Moskalev and Khersonskii 1988, Quantum Theory of Angular Momentum, section 4.8.1. */
static void fill_tilt_entry(reals matrices, int order, double cosine, int m, int k, const double seed[2]) {
  const double weight = k ? 1 : m ? sqrt(0.5) : 0.5;
  double now[2] = {seed[0], seed[1]}, before[2] = {0, 0}, root = 0;
  for (int n = m; n <= order; n++) {
    for (int sine = 0; n && sine <= (k > 0); sine++) {
      const size_t start = tilt_entries(n - 1) + (sine ? (n + 1) * (n + 1) : 0), size = n + 1 - sine;
      const double entry = weight * (sine ? now[0] - now[1] : now[0] + now[1]);
      set_real(matrices, start + (m - sine) * size + k - sine, entry);
      set_real(matrices, start + (k - sine) * size + m - sine, entry);
    }
    const double above = fs_square(n + 1), next_root = sqrt((above - m * m) * (above - k * k));
    for (int i = 0; i < 2; i++) {
      const double lead = (2 * n + 1) * (n * (n + 1) * cosine + (i ? m * k : -m * k));
      const double next =
          n ? (lead * now[i] - (n + 1) * root * before[i]) / (n * next_root) : cosine * now[i];
      before[i] = now[i];
      now[i] = next;
    }
    root = next_root;
  }
}

/* The half turn that exchanges the z axis with the direction whose polar angle has this cosine. */
static void fill_tilt(reals matrices, int order, double cosine) {
  binomials table = {{0}};
  double half_cosine[2 * DEGREES] = {0}, half_sine[2 * DEGREES] = {0};
  fill_binomials(&table, 2 * order);
  fill_powers(half_cosine, 2 * order, sqrt((1 + cosine) / 2));
  fill_powers(half_sine, 2 * order, sqrt((1 - cosine) / 2));
  for (int m = 0; m <= order; m++)
    for (int k = 0; k <= m; k++) {
      const double root = root_binomial(&table, 2 * m, m + k);
      const double seed[2] = {(k % 2 ? -root : root) * half_cosine[m + k] * half_sine[m - k],
                              root * half_cosine[m - k] * half_sine[m + k]};
      fill_tilt_entry(matrices, order, cosine, m, k, seed);
    }
}

typedef enum { M2L, M2M, L2L } translation;

/* What degree `from` adds to degree `to` in order m, by the addition theorems for a shift along z. */
static double axial_entry(translation kind, const binomials *table, const double power[], int m, int to,
                          int from) {
  if (kind == M2L) {
    const int sum = to + from;
    const double size =
        root_binomial(table, sum, to + m) * root_binomial(table, sum, to - m) * power[sum + 1];
    return (to + m) % 2 ? -size : size;
  }
  const int parent = kind == M2M ? to : from, child = kind == M2M ? from : to, rise = parent - child;
  if (rise < 0) return 0;
  const double size = root_binomial(table, parent + m, rise) * root_binomial(table, parent - m, rise);
  return ldexp(size * power[rise], -child - (kind == L2L));
}

/* Up the z axis. `base` is one over the distance for M2L, and otherwise the distance. */
static void fill_axial(reals matrices, int order, translation kind, double base) {
  binomials table = {{0}};
  double power[2 * DEGREES] = {0};
  fill_binomials(&table, 2 * order);
  fill_powers(power, 2 * order + 1, base);
  size_t i = 0;
  for (int m = 0; m <= order; m++)
    for (int from = m; from <= order; from++)
      for (int to = m; to <= order; to++)
        set_real(matrices, i++, axial_entry(kind, &table, power, m, to, from));
}

static fs_heading heading_of(fs_offset offset) {
  const double x = offset.along[0], y = offset.along[1], sign = offset.along[2] < 0 ? -1 : 1;
  const double radius = sqrt(x * x + y * y);
  return radius > 0 ? (fs_heading){sign * x / radius, sign * y / radius, sign} : (fs_heading){1, 0, sign};
}

static fs_m2l_link stencil_link(int i, fs_offset *offset) {
  const fs_m2l_link link = {.target_octant = i % 8, .source_octant = i / 8 % 8, .direction = i / 64};
  *offset = fs_stencil_offset(link.target_octant, link.direction, link.source_octant);
  return link;
}

static void plan_shifts(fs_operators *operators) {
  int count[FS_MAX_OFFSET_SQUARE + 1][REACH + 1] = {{0}};
  for (int i = 0; i < STENCIL; i++) {
    fs_offset offset;
    stencil_link(i, &offset);
    count[fs_offset_square(offset)][abs(offset.along[2])] += fs_offset_is_far(offset);
  }
  int shifts = 0, links = 0;
  for (int square = FS_MAX_OFFSET_SQUARE; square >= 0; square--)
    for (int height = 0; height <= REACH; height++) {
      if (!count[square][height]) continue;
      operators->shift[shifts++] = (fs_shift){
          .offset_square = square, .height = height, .first_link = links, .links = count[square][height]};
      links += count[square][height];
    }
  operators->shift[FS_M2M_SHIFT] = operators->shift[FS_L2L_SHIFT] =
      (fs_shift){.offset_square = 3, .height = 1};
}

static void fill_links(fs_operators *operators) {
  int shift_at[FS_MAX_OFFSET_SQUARE + 1][REACH + 1] = {{0}}, filled[FS_M2L_SHIFTS] = {0};
  for (int i = 0; i < FS_M2L_SHIFTS; i++)
    shift_at[operators->shift[i].offset_square][operators->shift[i].height] = i;
  for (int i = 0; i < STENCIL; i++) {
    fs_offset offset;
    fs_m2l_link link = stencil_link(i, &offset);
    int16_t *place = &operators->link_at[link.direction][link.source_octant][link.target_octant];
    *place = FS_NO_LINK;
    if (!fs_offset_is_far(offset)) continue;
    link.heading = heading_of(offset);
    link.shift = shift_at[fs_offset_square(offset)][abs(offset.along[2])];
    *place = operators->shift[link.shift].first_link + filled[link.shift]++;
    operators->link[*place] = link;
  }
  for (int octant = 0; octant < 8; octant++)
    operators->to_child[octant] =
        heading_of((fs_offset){{octant & 1 ? 1 : -1, octant & 2 ? 1 : -1, octant & 4 ? 1 : -1}});
}

/* Returns whether any shift's order rose. */
static bool raise_orders(fs_operators *operators, int order, const fs_order_ladder *orders) {
  bool rose = false;
  for (int i = 0; i < FS_SHIFTS; i++) {
    fs_shift *shift = &operators->shift[i];
    for (int grade = 0; grade < FS_GRADES; grade++) {
      const int wanted = i < FS_M2L_SHIFTS ? orders->order[grade][shift->offset_square] : order;
      rose |= wanted > shift->order;
      shift->order = FS_MAX(shift->order, wanted);
    }
  }
  return rose;
}

static size_t lay_out(fs_operators *operators, void *base, bool single) {
  const size_t real = fs_real_bytes(single);
  const size_t terms = fs_padded_terms(operators->shift[FS_M2M_SHIFT].order + 1);
  fs_layout layout = {.base = base};
  operators->link = fs_take(&layout, FS_LINKS * sizeof(fs_m2l_link));
  operators->link_at = fs_take(&layout, STENCIL * sizeof(int16_t));
  operators->recurrence = fs_take(&layout, terms * real);
  for (int w = 0; w < FS_WEIGHTS; w++) operators->weight[w] = fs_take(&layout, terms * real);
  for (fs_shift *shift = operators->shift; shift < operators->shift + FS_SHIFTS; shift++) {
    shift->tilt = fs_take(&layout, tilt_entries(shift->order) * real);
    shift->axial = fs_take(&layout, axial_entries(shift->order) * real);
  }
  return layout.used;
}

static void fill_weights(const fs_operators *operators, bool single) {
  const int order = operators->shift[FS_M2M_SHIFT].order + 1;
  for (int term = 0; term < fs_padded_terms(order); term++) {
    const int n = fs_term_degree(term), m = abs(term - fs_term(n, 0));
    const double scale = n <= order ? fs_monic_scale(n, m) : 0, slope = scale * (n - m) / (2 * n - 1);
    const double weight[FS_WEIGHTS] = {
        [FS_VALUE] = scale, [FS_AXIAL] = slope * (n + m), [FS_RADIAL] = -slope * (n - m - 1) / 2};
    for (int w = 0; w < FS_WEIGHTS; w++) set_real((reals){operators->weight[w], single}, term, weight[w]);
    set_real((reals){operators->recurrence, single}, term, fs_recurrence(n, m));
  }
}

typedef struct {
  const fs_operators *operators;
  bool single;
} filling;

static void fill_shifts(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const filling *job = context;
  for (int64_t i = begin; i < end; i++) {
    const fs_shift *shift = &job->operators->shift[i];
    const double distance = sqrt(shift->offset_square);
    const reals axial = {shift->axial, job->single};
    fill_tilt((reals){shift->tilt, job->single}, shift->order, shift->height / distance);
    if (i < FS_M2L_SHIFTS)
      fill_axial(axial, shift->order, M2L, 1 / distance);
    else /* between a child and its parent, in sides of the latter */
      fill_axial(axial, shift->order, i == FS_M2M_SHIFT ? M2M : L2L, distance / 4);
  }
}

farsum_status fs_prepare_operators(fs_operators *operators, int order, const fs_order_ladder *orders,
                                   bool single, fs_arena *arena, int threads) {
  if (!operators->ready) plan_shifts(operators);
  if (!raise_orders(operators, order, orders) && operators->ready) return FARSUM_OK;
  operators->ready = false;
  FS_TRY(fs_reserve(arena, &operators->buffer, lay_out(operators, NULL, single)));
  lay_out(operators, operators->buffer.data, single);
  fill_links(operators);
  fill_weights(operators, single);
  fs_parallel_for(threads, FS_SHIFTS, 1, fill_shifts, &(filling){operators, single});
  operators->ready = true;
  return FARSUM_OK;
}

farsum_status fs_prepare_derivatives(fs_operators *operators, int order, fs_arena *arena) {
  const int terms = fs_terms(order + 1);
  if (terms <= operators->derivative_terms) return FARSUM_OK;
  operators->derivative_terms = 0;
  FS_TRY(fs_reserve(arena, &operators->derivatives, sizeof(fs_share[2][3][2]) * terms));
  fs_share *shares = operators->derivatives.data;
  for (int multipole = 0; multipole < 2; multipole++)
    for (int axis = 0; axis < 3; axis++) {
      operators->derivative[multipole][axis] = shares;
      for (int term = 0; term < terms; term++, shares += 2)
        (multipole ? fs_multipole_derivative : fs_local_derivative)(order + 1, axis, term, shares);
    }
  operators->derivative_terms = terms;
  return FARSUM_OK;
}
