/* The near field of a sum with dipoles or a Hessian, at some targets of one box. Included as expansions.h is,
 * for doubles, with what pair/terms.h takes as well. */

typedef struct {
  vec at[3], moment[FS_QUADRUPOLE], place;
  vec sum[FS_SUMS], closeness, strain[6];
} general_targets;

INLINE void add_general_box(const fs_box_passes *job, int32_t box, const double shift[3], bool own,
                            int degree, bool hessian, general_targets *targets) {
  const vec least = splat(fs_square(job->close)),
            at[3] = {targets->at[0] - shift[0], targets->at[1] - shift[1], targets->at[2] - shift[2]};
  vec c[4];
  NAMED(newton_factors)(c);
  for (int32_t place = job->start[box], end = job->start[box + 1]; place < end; place++) {
    vec w[3], moment[FS_QUADRUPOLE] = {splat(((const double *)job->point[FS_BOX_CHARGE])[place])};
    FS_UNROLL for (int k = 0; k < 3; k++) {
      w[k] = at[k] - ((const double *)job->point[k])[place];
      if (degree) moment[FS_DIPOLE + k] = splat(job->general.dipole[k][place]);
    }
    const vec square = w[0] * w[0] + w[1] * w[1] + w[2] * w[2], other = targets->place - (double)place;
    vec inverse = reciprocal_root(if_less(square, least, least, square));
    if (own) inverse = if_less(other * other, splat(1), splat(0), inverse);
    targets->closeness = if_less(targets->closeness, inverse, inverse, targets->closeness);
    FS_UNROLL for (int k = 0; k < 3; k++) w[k] *= inverse;
    NAMED(add_source)(targets->sum, hessian, degree, moment, w, c, inverse, inverse);
  }
}

INLINE void sum_general_as(const fs_box_passes *job, const fs_near_boxes *near, int32_t box, int degree,
                           bool hessian, general_targets *targets) {
  const fs_box_index index = fs_index_of(&job->numbering, box);
  vec before[3] = {splat(0), splat(0), splat(0)};
  for (int i = 0; i < near->count; i++) {
    double shift[3];
    fs_combine(job->shape.edge, near->offset[i][0], near->offset[i][1], near->offset[i][2], shift);
    add_general_box(job, fs_box_beside(&job->numbering, index, near->offset[i]), shift, i == 0, degree,
                    hessian, targets);
    if (!job->near_strain || i >= fs_half_of(near)) continue;
    FS_UNROLL for (int b = 0; b < 3; b++) {
      vec pull = targets->moment[0] * targets->sum[b];
      FS_UNROLL for (int a = 0; a < 3 * degree; a++) pull +=
          targets->moment[FS_DIPOLE + a] * targets->sum[FS_SUM_HESSIAN + fs_hessian_entry(a, b)];
      FS_UNROLL for (int a = 0; a < 3; a++) targets->strain[fs_hessian_entry(a, b)] +=
          (a == b ? 1 : 0.5) * shift[a] * (before[b] - pull);
      before[b] = pull;
    }
  }
}

/* The sums start as zeros. */
INLINE void sum_general(const fs_box_passes *job, const fs_near_boxes *near, int32_t box,
                        general_targets *targets) {
  if (!job->general.dipole[0])
    sum_general_as(job, near, box, 0, true, targets);
  else if (job->general.near_hessians)
    sum_general_as(job, near, box, 1, true, targets);
  else
    sum_general_as(job, near, box, 1, false, targets);
}
