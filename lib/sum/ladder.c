#include "sum/ladder.h"

#include <string.h>

#include "tree/tree.h"

/* Integrating r^(2n) over the pyramids under the faces leaves the mean of (1 + u^2 + v^2)^n over the unit
 * square, which two binomial expansions give. */
fs_spectrum fs_cube_spectrum(void) {
  fs_spectrum cube;
  double binomial[FS_MODEL_DEGREES + 1] = {1}, line[FS_MODEL_DEGREES + 1], odd[FS_MODEL_DEGREES + 1];
  double quarter = 1;
  for (int n = 0; n <= FS_MODEL_DEGREES; n++) {
    for (int k = n; k > 0; k--) binomial[k] += binomial[k - 1];
    odd[n] = 1.0 / (2 * n + 1);
    line[n] = n ? (ldexp(1, n) + 2 * n * line[n - 1]) * odd[n] : 1; /* the mean of (1 + u^2)^n */
    double face = 0;
    for (int k = 0; k <= n; k++) face += binomial[k] * line[k] * odd[n - k];
    cube.moment[n] = face * quarter * 3 / (2 * n + 3);
    quarter /= 4;
  }
  return cube;
}

/* The block of M2L from degree n to degree k at distance d has a squared Frobenius norm of
 * binomial(2n + 2k, 2n) / d^(2n + 2k + 2), in any direction. */
void fs_block_variances(const fs_spectrum *cube, int offset_square, int n, int top, fs_variance block[]) {
  double norm = fs_term_power(cube, n, FS_POTENTIAL) * fs_power(1.0 / offset_square, n + 1);
  memset(block, 0, (size_t)(top + 1) * sizeof *block);
  for (int k = 0; k <= top; k++) {
    for (int output = 0; output < FS_DERIVATIVES; output++)
      block[k].of[n ? FS_HIGHER : FS_MONOPOLE][output] = norm * fs_term_power(cube, k, output);
    norm *= (2.0 * (n + k) + 1) * (2 * (n + k) + 2) / ((2.0 * k + 1) * (2 * k + 2) * offset_square);
  }
}

/* Block norms suit a ball. The high degrees of a cube come from its corners, which point past the nearest
 * offsets and straight at the diagonal ones. This is the variance that block norms predict over the true one,
 * as bench/anisotropy.c measures it. It holds only where whole degrees are left out. */
static double corner_relief(int offset_square, int order) {
  enum { KNOTS = 10 };
  static const int orders[KNOTS] = {0, 4, 7, 10, 15, 21, 31, 39, 47, FARSUM_MAX_ORDER};
  static const double facing[KNOTS] = {1, 1.5, 3.4, 12, 60, 200, 260, 350, 500, 900};
  static const double beside[KNOTS] = {1, 1.2, 1.6, 2.2, 6.2, 28, 480, 3700, 15000, 60000};
  static const double diagonal[KNOTS] = {1, 0.5, 0.4, 0.3, 0.15, 0.06, 0.02, 0.01, 0.006, 0.004};
  const double *relief = offset_square == 4    ? facing
                         : offset_square == 5  ? beside
                         : offset_square == 12 ? diagonal
                                               : NULL;
  if (!relief) return 0.8;
  int k = 0;
  while (orders[k + 1] < order) k++;
  return relief[k] *
         pow(relief[k + 1] / relief[k], (double)(order - orders[k]) / (orders[k + 1] - orders[k]));
}

/* truncated[p]: the variance of M2L with degrees 0 to p at both ends, for p up to `order`. */
static void truncation_variance(const fs_spectrum *cube, int offset_square, int order,
                                fs_variance truncated[]) {
  const int top = order + 8; /* a degree more takes off about half, or more */
  fs_variance block[FS_MODEL_DEGREES + 1], shell[FS_MODEL_DEGREES + 1]; /* by the higher of the two degrees */
  memset(shell, 0, sizeof shell);
  for (int n = 0; n <= top; n++) {
    fs_block_variances(cube, offset_square, n, top, block);
    for (int k = 0; k <= top; k++) fs_variance_add(&shell[FS_MAX(n, k)], 1, &block[k]);
  }
  fs_variance beyond = {{{0}}};
  for (int p = top; p >= 0; p--) {
    if (p <= order) {
      truncated[p] = beyond;
      for (int output = 0; output < FS_DERIVATIVES; output++)
        truncated[p].of[FS_HIGHER][output] /= corner_relief(offset_square, p);
    }
    fs_variance_add(&beyond, 1, &shell[p]);
  }
}

void fs_count_offsets(int count[FS_MAX_OFFSET_SQUARE + 1]) {
  memset(count, 0, (FS_MAX_OFFSET_SQUARE + 1) * sizeof *count);
  for (int i = 0; i < 8 * FS_NEIGHBOURS; i++) count[fs_offset_square(fs_stencil_offset(0, i / 8, i % 8))]++;
}

double fs_grade_allowance(const fs_spectrum *cube, int order) {
  fs_variance truncated[FARSUM_MAX_ORDER + 1];
  double unavoidable = 0;
  int count[FS_MAX_OFFSET_SQUARE + 1];
  fs_count_offsets(count);
  for (int square = 4; square <= 9; square++) {
    if (!count[square]) continue;
    truncation_variance(cube, square, order, truncated);
    unavoidable += count[square] * fs_variance_worth(&truncated[order]);
  }
  return 1.5 * unavoidable;
}

void fs_ladder_add(fs_ladder *ladder, int grade, int offset_square, double count,
                   const fs_variance *variance) {
  static const double ring_size[FS_RINGS] = {6, 48, 135};
  const int ring = fs_ring(offset_square);
  if (ring == FS_ADJACENT) return;
  fs_variance_add(&ladder->error[grade][ring], count / ring_size[ring], variance);
}

typedef struct {
  int lowest, count[FS_MAX_OFFSET_SQUARE + 1];
  fs_variance truncated[FS_MAX_OFFSET_SQUARE + 1][FARSUM_MAX_ORDER + 1];
} offset_errors;

/* Takes one degree off the offsets where that saves the most work for the error that it adds, if the total
 * stays within the allowance. */
static bool lower_one_order(const offset_errors *errors, uint8_t order[], double *spare) {
  int best = 0;
  double best_price = INFINITY, best_loss = 0;
  for (int square = 4; square <= FS_MAX_OFFSET_SQUARE; square++) {
    const int p = order[square];
    if (!errors->count[square] || p <= errors->lowest) continue;
    const fs_variance *truncated = errors->truncated[square];
    const double loss = fs_variance_worth(&truncated[p - 1]) - fs_variance_worth(&truncated[p]);
    const double price = loss / fs_square(p + 1);
    if (price < best_price) best = square, best_price = price, best_loss = errors->count[square] * loss;
  }
  if (!best || best_loss > *spare) return false;
  order[best]--;
  *spare -= best_loss;
  return true;
}

void fs_order_ladder_above(fs_order_ladder *orders, fs_accuracy accuracy, int lowest) {
  memset(&orders->ladder, 0, sizeof orders->ladder);
  memset(orders->order, accuracy.order, sizeof orders->order);
  if (!accuracy.graded) return;

  const fs_spectrum cube = fs_cube_spectrum();
  offset_errors errors = {.lowest = lowest};
  fs_count_offsets(errors.count);
  double spent = 0;
  for (int square = 4; square <= FS_MAX_OFFSET_SQUARE; square++) {
    if (!errors.count[square]) continue;
    truncation_variance(&cube, square, accuracy.order, errors.truncated[square]);
    spent += errors.count[square] * fs_variance_worth(&errors.truncated[square][accuracy.order]);
  }
  const double finest = fs_grade_allowance(&cube, accuracy.order);
  for (int grade = 0; grade < FS_GRADES; grade++) {
    uint8_t *order = orders->order[grade];
    if (grade) memcpy(order, orders->order[grade - 1], sizeof orders->order[grade]);
    const double allowance = finest * fs_grade_step(grade);
    double spare = allowance - spent;
    while (lower_one_order(&errors, order, &spare)) continue;
    spent = allowance - spare;
    orders->ladder.facing_order[grade] = order[4];
    for (int square = 4; square <= FS_MAX_OFFSET_SQUARE; square++)
      if (errors.count[square])
        fs_ladder_add(&orders->ladder, grade, square, errors.count[square],
                      &errors.truncated[square][order[square]]);
  }
}

void fs_order_ladder_init(fs_order_ladder *orders, fs_accuracy accuracy) {
  fs_order_ladder_above(orders, accuracy, 2);
}
