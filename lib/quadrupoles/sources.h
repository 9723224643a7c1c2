/* Quadrupoles and octupoles as sources. The passes after P2M and the error control work on the multipoles,
 * whatever their sources are. */
#ifndef FS_QUADRUPOLES_SOURCES_H
#define FS_QUADRUPOLES_SOURCES_H

#include "base/team.h"
#include "farsum.h"
#include "math/translate.h"
#include "sum/higher.h"
#include "sum/partners.h"

typedef struct {
  const fs_higher_source *given;
  int32_t count; /* what follows them has none */
  double factor[2];
} fs_higher_column;

FS_SHARED fs_higher_source fs_scaled_higher(const fs_higher_column *column, int64_t source) {
  fs_higher_source scaled = {{0}, {0}};
  if (source < column->count) scaled = column->given[source];
  FS_UNROLL for (int i = 0; i < 6; i++) scaled.quadrupole[i] *= column->factor[0];
  FS_UNROLL for (int i = 0; i < FS_THIRDS; i++) scaled.octupole[i] *= column->factor[1];
  return scaled;
}

typedef struct {
  fs_higher_column column;
  int degree;               /* the highest */
  const int32_t *index;     /* [place]: its row of the column; null for its own number */
  fs_higher_source *placed; /* [place] */
  fs_partners partners;
  uint8_t *met; /* [entry of those]: whether the near field had the pair */
} fs_placed_higher;

FS_SHARED void fs_place_higher(const fs_placed_higher *job, int64_t place) {
  job->placed[place] = fs_scaled_higher(&job->column, job->index ? job->index[place] : place);
}

/* The source's multipole about its own place, in the harmonics U: order m of the degrees 2 and 3. */
FS_SHARED void fs_own_multipole(const fs_higher_source *source, int m, fs_complex own[2]) {
  enum { XX, YY, ZZ, XY, XZ, YZ };
  enum { XXX, YYY, ZZZ, XXY, XXZ, XYY, YYZ, XZZ, YZZ, XYZ };
  const double *q = source->quadrupole, *o = source->octupole;
  const int size = m < 0 ? -m : m;
  own[0].re = size == 0 ? 1.5 * q[ZZ] : size == 1 ? q[XZ] : size == 2 ? (q[XX] - q[YY]) / 4 : 0;
  own[0].im = size == 1 ? q[YZ] : size == 2 ? q[XY] / 2 : 0;
  own[1].re = size == 0   ? 2.5 * o[ZZZ]
              : size == 1 ? 1.875 * o[XZZ]
              : size == 2 ? 0.75 * (o[XXZ] - o[YYZ])
                          : (o[XXX] - 3 * o[XYY]) / 8;
  own[1].im = size == 0   ? 0
              : size == 1 ? 1.875 * o[YZZ]
              : size == 2 ? 1.5 * o[XYZ]
                          : (3 * o[XXY] - o[YYY]) / 8;
  FS_UNROLL for (int k = 0; k < 2; k++) own[k] = fs_at_signed_order(own[k], m);
}

#endif
