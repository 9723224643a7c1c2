/* A program written for FMM3D 1.0: its integers are ints, and its kernel is 1 / r. */
#include <farsum_fmm3d.h>

_Static_assert(sizeof(farsum_fmm3d_int) == sizeof(int), "the target must define FARSUM_FMM3D_V1");

int main(void) {
  const double eps = 1e-9, source[] = {0, 0, 0, 2, 0, 0}, charge[] = {1, 3};
  const int count = 2;
  double potential[2];
  int ier = -1;
  lfmm3d_s_c_p_(&eps, &count, source, charge, potential, &ier);
  return ier != 0 || potential[0] < 1.5 - eps || potential[0] > 1.5 + eps;
}
