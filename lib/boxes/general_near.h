/* The near field of a sum with dipoles or a Hessian, at some targets of one box. Included as expansions.h is,
 * with what pair/terms.h takes as well. `degree` is that of the sources' highest moments. */

typedef struct {
  vec at[3], moment[FS_QUADRUPOLE], turn; /* the last counts the places from the box's first */
  vec sum[FS_SUMS], closeness, strain[6];
  int member, team; /* these sums take every so many of a box's sources */
} general_targets;

INLINE const real *moments_at(const fs_box_passes *job, int degree, int64_t place) {
  return (const real *)__builtin_assume_aligned(
      (const real *)job->general.near_moments + fs_moment_width(degree) * place, 16);
}

INLINE void add_general_box(const fs_box_passes *job, int32_t box, const double shift[3], bool own,
                            int degree, bool hessian, general_targets *targets) {
  const vec least = splat((real)fs_square(job->close)),
            at[3] = {targets->at[0] - (real)shift[0], targets->at[1] - (real)shift[1],
                     targets->at[2] - (real)shift[2]};
  const int32_t first = job->start[box], end = job->start[box + 1];
  vec sum[FS_SUMS]; /* of this box alone, since one long sum would round too much */
  FS_UNROLL for (int i = 0; i < FS_SUMS; i++) sum[i] = splat(0);
  for (int32_t place = first + targets->member; place < end; place += targets->team) {
    vec w[3], moment[FS_HIGHER_MOMENTS];
    FS_UNROLL for (int k = 0; k < 3; k++) w[k] = at[k] - ((const real *)job->near_point[k])[place];
    FS_UNROLL for (int i = 0; i < fs_moments_to(degree); i++) moment[i] =
        splat(moments_at(job, degree, place)[i]);
    const vec square = w[0] * w[0] + w[1] * w[1] + w[2] * w[2], other = targets->turn - (real)(place - first);
    vec inverse = reciprocal_root(if_less(square, least, least, square));
    if (own) inverse = if_less(other * other, splat(1), splat(0), inverse);
    targets->closeness = if_less(targets->closeness, inverse, inverse, targets->closeness);
    FS_UNROLL for (int k = 0; k < 3; k++) w[k] *= inverse;
    NAMED(add_multipole)(sum, hessian, degree, moment, w, inverse, inverse);
  }
  FS_UNROLL for (int i = 0; i < FS_SUMS; i++) if (hessian || i < FS_SUM_HESSIAN) targets->sum[i] += sum[i];
}

/* The sums start as zeros. Sources past the dipole have no virial. */
INLINE void sum_general(const fs_box_passes *job, const fs_near_boxes *near, int32_t box, int degree,
                        bool hessian, general_targets *targets) {
  const fs_box_index index = fs_index_of(&job->numbering, box);
  vec before[3] = {splat(0), splat(0), splat(0)};
  for (int i = 0; i < near->count; i++) {
    double shift[3];
    fs_combine(job->shape.edge, near->offset[i][0], near->offset[i][1], near->offset[i][2], shift);
    add_general_box(job, fs_box_beside(&job->numbering, index, near->offset[i]), shift, i == 0, degree,
                    hessian, targets);
    if (degree > 1 || !job->near_strain || i >= fs_half_of(near)) continue;
    FS_UNROLL for (int b = 0; b < 3; b++) {
      vec pull = targets->moment[0] * targets->sum[b];
      FS_UNROLL for (int a = 0; a < 3 * degree; a++) pull +=
          targets->moment[FS_DIPOLE + a] * targets->sum[FS_SUM_HESSIAN + fs_hessian_entry(a, b)];
      FS_UNROLL for (int a = 0; a < 3; a++) targets->strain[fs_hessian_entry(a, b)] +=
          (real)((a == b ? 1 : 0.5) * shift[a]) * (before[b] - pull);
      before[b] = pull;
    }
  }
}
