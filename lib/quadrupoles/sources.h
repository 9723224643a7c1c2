/* What quadrupoles and octupoles add to a cell's multipole, and to a target's near field. The passes in
 * between and the error control work on the multipoles, whatever their sources are. */
#ifndef FS_QUADRUPOLES_SOURCES_H
#define FS_QUADRUPOLES_SOURCES_H

#include "base/team.h"
#include "farsum.h"
#include "math/translate.h"
#include "sum/higher.h"
#include "sum/partners.h"

typedef struct {
  const fs_higher_source *given;
  double factor[2];
  bool octupoles;
  int32_t sources;
  const int32_t *index;     /* [place]: a source, or a separate target after those */
  fs_higher_source *placed; /* [place] */
  const double *position[3];
  fs_partners partners;
  uint8_t *met;          /* [entry of those]: whether the near field had the pair */
  double surely_nearest; /* the squared distance within which an image is the nearest */
} fs_placed_higher;

FS_SHARED void fs_place_higher(const fs_placed_higher *job, int64_t place) {
  const int32_t source = job->index[place];
  fs_higher_source placed = {{0}, {0}};
  if (source < job->sources) placed = job->given[source];
  FS_UNROLL for (int i = 0; i < 6; i++) placed.quadrupole[i] *= job->factor[0];
  FS_UNROLL for (int i = 0; i < FS_THIRDS; i++) placed.octupole[i] *= job->factor[1];
  job->placed[place] = placed;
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

/* Adds order m of a source's multipole to `column`, by degree. `at` and `unit` are in the cell's sides. */
FS_SHARED void fs_add_to_column(const fs_higher_source *source, const double at[3], double unit, int m,
                                int order, fs_complex column[]) {
  const double square = fs_dot(at, at);
  for (int own_order = -3; own_order <= 3; own_order++) {
    const int other = m - own_order, size = other < 0 ? -other : other;
    if (size + 2 > order) continue;
    fs_complex own[2];
    fs_own_multipole(source, own_order, own);
    const fs_complex diagonal = fs_at_signed_order(fs_diagonal_harmonic(size, at, true), other);
    own[0] = fs_times(own[0], diagonal), own[1] = fs_times(own[1], diagonal);
    double previous = 0, current = unit * unit;
    for (int n = size; n + 2 <= order; n++) {
      // NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): n + 3 is from m to order + 1, which are set
      if (n + 2 >= m) column[n + 2].re += own[0].re * current, column[n + 2].im += own[0].im * current;
      column[n + 3].re += own[1].re * (current * unit), column[n + 3].im += own[1].im * (current * unit);
      // NOLINTEND(clang-analyzer-core.uninitialized.Assign)
      const double next = fs_next_harmonic(n, size, at[2], square, current, previous, true);
      previous = current, current = next;
    }
  }
}

enum { FS_COLUMN_ROOM = FARSUM_MAX_ORDER + 2 };

/* Sets order m of the multipole of some places, which a team of `lanes` shares out. */
FS_SHARED void fs_find_column(const fs_placed_higher *job, int32_t first, int32_t end, const double centre[3],
                              double unit, int m, int order, int lanes, fs_complex column[FS_COLUMN_ROOM]) {
  for (int n = m; n <= order + 1; n++) column[n].re = column[n].im = 0;
  for (int32_t place = first + fs_team_member(lanes); place < end; place += lanes) {
    double at[3];
    FS_UNROLL for (int k = 0; k < 3; k++) at[k] = (job->position[k][place] - centre[k]) * unit;
    fs_add_to_column(&job->placed[place], at, unit, m, order, column);
  }
  for (int n = m; n <= order; n++) fs_team_add(lanes, &column[n].re, 1), fs_team_add(lanes, &column[n].im, 1);
}

typedef struct {
  int32_t particle, lowest, highest; /* the latter two of its partners */
  int64_t first, end;                /* of their entries */
  fs_field sum;
} fs_higher_target;

FS_SHARED fs_higher_target fs_begin_higher_target(const fs_placed_higher *job, int32_t particle) {
  const int64_t *offset = job->partners.offset;
  fs_higher_target target = {
      particle, 0, -1, offset ? offset[particle] : 0, offset ? offset[particle + 1] : 0, fs_no_field()};
  if (target.first < target.end)
    target.lowest = job->partners.partner[target.first],
    target.highest = job->partners.partner[target.end - 1];
  for (int64_t entry = target.first; entry < target.end; entry++) job->met[entry] = false;
  return target;
}

FS_SHARED void fs_add_places_as(const fs_placed_higher *job, bool octupoles, fs_higher_target *target,
                                const double at[3], int32_t first, int32_t end) {
  for (int32_t place = first; place < end; place++) {
    double apart[3], scale = 1;
    FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = at[k] - job->position[k][place];
    const int32_t source = job->index[place];
    const fs_higher_source moments = job->placed[place];
    if (source >= target->lowest && source <= target->highest && fs_dot(apart, apart) < job->surely_nearest) {
      const int64_t entry = fs_find_partner(&job->partners, target->particle, source);
      if (entry >= 0) scale = job->partners.scale[entry], job->met[entry] = true;
    }
    fs_add_higher_term(&target->sum, &moments, octupoles, apart, scale);
  }
}

/* `at` is the target's position, as those of the places count. */
FS_SHARED void fs_add_places(const fs_placed_higher *job, fs_higher_target *target, const double at[3],
                             int32_t first, int32_t end) {
  if (job->octupoles)
    fs_add_places_as(job, true, target, at, first, end);
  else
    fs_add_places_as(job, false, target, at, first, end);
}

#endif
