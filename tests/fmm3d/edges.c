/* libfarsum_fmm3d at its edges: failures, empty sets, extreme eps and close pairs. */
#include <CUnit/Basic.h>
#include <farsum.h>
#include <farsum_fmm3d.h>
#include <stdbool.h>
#include <string.h>

#include "support/random.h"

#define COUNT(n) (&(const int64_t){n})
#define REAL(x) (&(const double){x})

static const double pair[6] = {0, 0, 0, 0.5, 0, 0}, charges[2] = {1, 3};

static bool near(double found, double sum) { return fabs(4 * PI * found - sum) <= 1e-12 * fabs(sum); }

static void any_eps_is_taken(void) {
  const double eps[] = {0, -1, 1e-300, 1e-16, 0.5, 10, INFINITY, NAN};
  for (size_t i = 0; i < sizeof eps / sizeof *eps; i++) {
    double pot[2] = {0};
    int64_t ier = -1;
    lfmm3d_s_c_p_(&eps[i], COUNT(2), pair, charges, pot, &ier);
    CU_ASSERT(ier == 0 && near(pot[0], 6) && near(pot[1], 2));
  }
}

static void empty_sets(void) {
  double pot[2] = {7, 7};
  int64_t ier = -1;
  l3ddirectcp_(COUNT(1), NULL, NULL, COUNT(0), pair, COUNT(2), pot, REAL(0));
  l3ddirectcp_(COUNT(1), pair, charges, COUNT(2), NULL, COUNT(0), NULL, REAL(0));
  lfmm3d_s_c_p_vec_(COUNT(0), REAL(1e-6), COUNT(2), pair, charges, pot, &ier);
  CU_ASSERT(ier == 0 && pot[0] == 7 && pot[1] == 7);
  lfmm3d_st_cd_p_(REAL(1e-6), COUNT(0), NULL, NULL, NULL, NULL, COUNT(2), pair, pot, &ier);
  CU_ASSERT(ier == 0 && pot[0] == 0 && pot[1] == 0);
  lfmm3d_st_c_p_(REAL(1e-6), COUNT(2), pair, charges, pot, COUNT(0), NULL, NULL, &ier);
  CU_ASSERT(ier == 0 && near(pot[0], 6));
  lfmm3d_s_c_p_(REAL(1e-6), COUNT(1), pair, charges, pot, &ier);
  CU_ASSERT(ier == 0 && pot[0] == 0);
}

static void failures(void) {
  const double nowhere[3] = {0, NAN, 0};
  double pot[2] = {7, 7}, grad[6] = {0}, pottarg = 7, gradtarg[3] = {0};
  int64_t ier = 0;
  const int64_t bad_counts[] = {-1, 2 + ((int64_t)5 << 32)}; /* the second is a 32-bit 2 and its neighbour */
  for (int i = 0; i < 2; i++) {
    lfmm3d_s_c_p_(REAL(1e-6), &bad_counts[i], pair, charges, pot, &ier);
    CU_ASSERT(ier == FARSUM_FMM3D_FAILED + FARSUM_ERROR_COUNT && pot[0] == 7);
  }
  lfmm3d_st_c_g_(REAL(1e-6), COUNT(2), pair, charges, pot, grad, COUNT(1), nowhere, &pottarg, gradtarg, &ier);
  CU_ASSERT_EQUAL(ier, FARSUM_FMM3D_FAILED + FARSUM_ERROR_NOT_FINITE);
  CU_ASSERT(isnan(pot[0]) && isnan(grad[5]) && isnan(pottarg) && isnan(gradtarg[2]));
}

static double direct_at_first(double thresh) {
  double pot = 0;
  l3ddirectcp_(COUNT(1), pair, charges, COUNT(2), pair, COUNT(1), &pot, &thresh);
  return pot;
}

static void thresh_drops_only_closer_pairs(void) {
  CU_ASSERT(near(direct_at_first(0), 6));
  CU_ASSERT(near(direct_at_first(0.5), 6));
  CU_ASSERT(direct_at_first(nextafter(0.5, 1)) == 0);
}

/* Each point has a twin among the sources and one among the targets, in a box of width 1 that the last source
 * spans. Twins are just within 2^-51 of their point, or just beyond; many straddle cells of the merging grid.
 */
static void check_twins(double distance, double unit) {
  enum { POINTS = 200, SOURCES = 2 * POINTS + 1 };
  static double source[SOURCES][3], targ[POINTS][3], before[SOURCES][3], charge[SOURCES];
  double pot[SOURCES], pottarg[POINTS];
  generator random = {6};
  int64_t ier = -1;
  for (int i = 0; i < POINTS; i++)
    for (int k = 0; k < 3; k++) {
      const double x = i ? uniform(&random, 1e-4, 1e-3) : 0, step = distance * 0x1p-51 / sqrt(3);
      source[i][k] = x * unit;
      source[POINTS + i][k] = (x + step) * unit;
      targ[i][k] = (x + (k == i % 3 ? -step : step)) * unit;
    }
  source[SOURCES - 1][0] = unit;
  for (int i = 0; i < SOURCES; i++) charge[i] = unit;
  memcpy(before, source, sizeof source);
  lfmm3d_st_c_p_(REAL(1e-6), COUNT(SOURCES), *source, charge, pot, COUNT(POINTS), *targ, pottarg, &ier);
  CU_ASSERT_EQUAL(ier, 0);
  int huge = 0, moved = 0;
  for (int i = 0; i < POINTS; i++) huge += (pot[i] > 1e12) + (pot[POINTS + i] > 1e12) + (pottarg[i] > 1e12);
  for (int i = 0; i < 3 * SOURCES; i++) moved += before[i / 3][i % 3] != source[i / 3][i % 3];
  CU_ASSERT_EQUAL(huge, distance < 1 ? 0 : 3 * POINTS);
  CU_ASSERT_EQUAL(moved, 0);
}

static void pairs_within_rounding_are_dropped(void) {
  const double units[] = {1, 3e-200, 7e200};
  for (int i = 0; i < 3; i++) {
    check_twins(0.95, units[i]);
    check_twins(1.05, units[i]);
  }
}

/* Enough points for threads, most of them in a pile, and one pair that only the targets bring. */
static void one_close_pair_among_many(void) {
  enum { N = 12000, SPREAD = 2000 };
  static double source[N][3], charge[N];
  generator random = {7};
  for (int i = 0; i < N; i++) {
    charge[i] = 1;
    for (int k = 0; k < 3 && i < SPREAD; k++) source[i][k] = uniform(&random, 0, 1);
  }
  const double *last = source[SPREAD - 1], targ[3] = {nextafter(last[0], 1), last[1], last[2]};
  double found = 0, wanted = 0;
  int64_t ier = -1;
  lfmm3d_t_c_p_(REAL(1e-9), COUNT(N), *source, charge, COUNT(1), targ, &found, &ier);
  l3ddirectcp_(COUNT(1), *source, charge, COUNT(N), targ, COUNT(1), &wanted, REAL(0x1p-51));
  CU_ASSERT(ier == 0 && wanted < N && fabs(found - wanted) <= 1e-9 * wanted);
}

/* Too many for the direct sum to stand in. On the plate every term of the potential is zero. */
static void a_flat_plate_of_dipoles(void) {
  enum { N = 400000, SAMPLES = 100 };
  static double source[N][3], dipole[N][3], pot[N], grad[N][3], wanted_pot[SAMPLES], wanted[SAMPLES][3];
  generator random = {8};
  for (int i = 0; i < N; i++) {
    for (int k = 0; k < 2; k++) source[i][k] = uniform(&random, 0, 1);
    dipole[i][2] = uniform(&random, 1, 2);
  }
  int64_t ier = -1;
  lfmm3d_s_d_g_(REAL(1e-3), COUNT(N), *source, *dipole, pot, *grad, &ier);
  CU_ASSERT_EQUAL(ier, 0);
  l3ddirectdg_(COUNT(1), *source, *dipole, COUNT(N), *source, COUNT(SAMPLES), wanted_pot, *wanted, REAL(0));
  double squares = 0;
  for (int i = 0; i < SAMPLES; i++) {
    squares += pow(grad[i][2] / wanted[i][2] - 1, 2);
    CU_ASSERT(fabs(pot[i]) <= 1e-3 * pow(fabs(wanted[i][2]), 2.0 / 3));
  }
  CU_ASSERT(sqrt(squares / SAMPLES) <= 1e-3);
}

int main(void) {
  if (CU_initialize_registry() != CUE_SUCCESS) return 1;
  CU_pSuite suite = CU_add_suite("fmm3d", NULL, NULL);
  CU_ADD_TEST(suite, any_eps_is_taken);
  CU_ADD_TEST(suite, empty_sets);
  CU_ADD_TEST(suite, failures);
  CU_ADD_TEST(suite, thresh_drops_only_closer_pairs);
  CU_ADD_TEST(suite, pairs_within_rounding_are_dropped);
  CU_ADD_TEST(suite, one_close_pair_among_many);
  CU_ADD_TEST(suite, a_flat_plate_of_dipoles);
  const bool passed = CU_basic_run_tests() == CUE_SUCCESS && CU_get_number_of_failures() == 0;
  CU_cleanup_registry();
  return !passed;
}
