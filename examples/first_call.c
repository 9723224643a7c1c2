/* The Madelung constant of rock salt, from the potential at the centre of a cube of ions. */
#include <farsum.h>

#include <math.h>
#include <stdio.h>

enum { SIDE = 21, IONS = SIDE * SIDE * SIDE };

static double positions[IONS][3], charges[IONS], potential[IONS];

int main(void) {
  for (int i = 0; i < IONS; i++) {
    const int site[3] = {i % SIDE, i / SIDE % SIDE, i / SIDE / SIDE};
    charges[i] = i % 2 ? -1 : 1;
    for (int k = 0; k < 3; k++) {
      positions[i][k] = site[k];
      if (site[k] == 0 || site[k] == SIDE - 1) charges[i] /= 2; /* Evjen's weights make the cube neutral */
    }
  }

  const farsum_status status = farsum_sum(IONS, &positions[0][0], charges, 1e-7, potential, NULL);
  if (status != FARSUM_OK) {
    fprintf(stderr, "farsum: %s\n", farsum_status_text(status));
    return 1;
  }

  const double madelung = -potential[IONS / 2] / charges[IONS / 2], infinite_crystal = 1.7475646;
  printf("Madelung constant %.5f (infinite crystal: %.5f)\n", madelung, infinite_crystal);
  return fabs(madelung - infinite_crystal) < 1e-4 ? 0 : 1;
}
