/* The reference: a direct sum in double precision with compensated summation, or in a periodic cell Ewald's.
 * It shares no code with the kernels that it checks. Far from a slab of area A the potential tends to
 * -(2 pi / A) sum q |z|, and far from a wire of period L to -(2 / L) sum q ln(rho / L). */
#ifndef FS_REFERENCE_DIRECT_H
#define FS_REFERENCE_DIRECT_H

#include "base/arena.h"
#include "base/progress.h"
#include "farsum.h"
#include "reference/wide.h"
FS_BEGIN_C

typedef struct {
  int64_t count;
  const double *position[3], *charge;
  const double *dipole[3]; /* or null */
  const double *low[3];    /* or null; in a cell, what rounding has taken off the positions */
  const double *length;    /* of the softening; or null */
  farsum_softening kernel;
  const double *cell;     /* three rows; null, or no flag in `periodic`, means open space */
  const double *cell_low; /* likewise off those; or null */
  int periodic[3];
  /* Source i's pair with partner[k] is scaled by partner_scale[k], for k from partner_offset[i] up to
   * partner_offset[i + 1], in any order. Every pair is listed from both ends. Null offsets: none. */
  const int64_t *partner_offset;
  const int32_t *partner;
  const double *partner_scale;
  /* The results of a system's parts add up to the whole's: `largest` by its maximum. A target that is a
   * source of another part may have partners here, under a `self` of `count` or more.
   *
   * Far from a slab or a wire, that would lose digits to the parts' net charges. Unless `anchor` is null, it
   * is a point that every part names, where each adds the charge that makes its net one `anchored_charge`.
   * Those must add up to the whole's. */
  const double *anchor;
  double anchored_charge;
  fs_progress *progress; /* or null. The results of a cancelled sum mean nothing. */
} fs_reference_sources;

typedef struct {
  double position[3], low[3], length;        /* given */
  int64_t self;                              /* given: the source that this target is, or -1 */
  double potential, gradient[3], hessian[6]; /* xx, yy, zz, xy, xz, yz */
  double largest[3], summed[3];              /* magnitudes of the sources' terms in each of the three */
} fs_exact;

fs_wide fs_reference_net_charge(const fs_reference_sources *sources);

/* Any sum. The cell must be regular, and its softening not Plummer's. All
 * working memory is in `room`. Without `hessian`, that and its magnitudes may be left unset. */
farsum_status fs_reference_solve(const fs_reference_sources *sources, bool hessian, int64_t targets,
                                 fs_exact *exact, fs_arena *arena, fs_buffer *room, int threads);

/* The same in open space without exclusions, which needs no memory. */
void fs_reference_sum(const fs_reference_sources *sources, bool hessian, int64_t targets, fs_exact *exact,
                      int threads);

FS_END_C
#endif
