/* One member's pairs (pairs.h), for both back ends' kernels. It is included once for each type, after laws.h,
 * and needs besides: LANES, consecutive places in a vec; SINGLE, whether it holds floats; and
 *
 *   load_reals(at)                     reciprocal_root(x)       lane_numbers()
 *   load_wrapped(own, at)              any_less(a, b)           LANE(x, i)
 *   if_same(at, value, then, otherwise)  look_up(row, index)    round_lanes(x)
 *   only(lane_mask, x)                 reciprocal(x)            magnitude(x)
 *
 * of which the second gives `own` less each of some 32-bit fractions, and the next compares integers. */

typedef struct {
  int32_t member;
  uint32_t fraction[3];
  real position[3], parameter[2], listed_reach;
  real squared_cutoff, doubtful; /* the latter is how far a square may be off there */
  const real *types;
  int64_t first_listed, end_listed;
} NAMED(pair_target);

/* Its square leaves all powers finite. */
#define FS_FURTHEST_PAIR (SINGLE ? 1e15 : 1e150)

INLINE const real *NAMED(row_of_type)(const fs_short_law *law, real type) {
  return (const real *)law->table[SINGLE] + (int64_t)type * FS_POWERS * law->types;
}

INLINE NAMED(pair_target) NAMED(take_pair_target)(const fs_pair_sum *job, int32_t place) {
  const fs_short_law *law = &job->law;
  NAMED(pair_target) own;
  own.member = job->placed.member[place], own.listed_reach = ((const real *)job->listed_reach)[place];
  FS_UNROLL for (int k = 0; k < 3; k++) {
    own.fraction[k] = SINGLE ? ((const uint32_t *)job->placed.position[k])[place] : 0;
    own.position[k] = SINGLE ? 0 : ((const real *)job->placed.position[k])[place];
  }
  FS_UNROLL for (int i = 0; i < 2; i++) own.parameter[i] = ((const real *)job->placed.parameter[i])[place];
  const double cutoff = FS_MIN(law->cutoff, FS_FURTHEST_PAIR);
  const bool jumps = SINGLE && law->rule != FS_OF_FAST_CHARGES && law->modifier <= FARSUM_MODIFIER_SHIFT;
  own.squared_cutoff = (real)(cutoff * cutoff);
  own.doubtful = (real)(jumps ? cutoff * (2 * job->resolution + 1e-6 * cutoff) : 0);
  own.types = law->rule == FS_BY_TYPES ? NAMED(row_of_type)(law, own.parameter[0]) : NULL;
  own.first_listed = job->members.offset ? job->members.offset[own.member] : 0;
  own.end_listed = job->members.offset ? job->members.offset[own.member + 1] : 0;
  return own;
}

/* Returns the square. */
INLINE vec NAMED(separate_from)(const fs_pair_sum *job, const NAMED(pair_target) * own,
                                const fs_placed_members *from, int32_t place, vec apart[3]) {
  vec along[3];
  if (SINGLE) {
    FS_UNROLL for (int a = 0; a < 3; a++) along[a] =
        load_wrapped(own->fraction[a], (const uint32_t *)from->position[a] + place);
    FS_UNROLL for (int k = 0; k < 3; k++) apart[k] =
        along[0] * job->quantum[0][k] + along[1] * job->quantum[1][k] + along[2] * job->quantum[2][k];
  } else {
    FS_UNROLL for (int k = 0; k < 3; k++) apart[k] =
        own->position[k] - load_reals((const real *)from->position[k] + place);
    FS_UNROLL for (int a = 0; a < 3; a++) along[a] =
        round_lanes((real)job->wrapping[a][0] * apart[0] + (real)job->wrapping[a][1] * apart[1] +
                    (real)job->wrapping[a][2] * apart[2]);
    FS_UNROLL for (int i = 0; i < 9; i++) apart[i % 3] -=
        along[i / 3] * (real)job->grid.lattice.edge[i / 3][i % 3];
  }
  return apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2];
}

/* Moves the pairs that do not count beyond the cut-off. Where the force jumps there, doubles decide. */
INLINE vec NAMED(sift_pairs)(const fs_pair_sum *job, const NAMED(pair_target) * own,
                             const fs_placed_members *from, int32_t place, int32_t end, vec square) {
  const vec beyond = splat(2 * own->squared_cutoff);
  if (LANES > 1) square = if_less(lane_numbers(), splat((real)(end - place)), square, beyond);
  if (any_less(square, splat(own->listed_reach))) {
    square = if_same(from->member + place, own->member, beyond, square);
    for (int64_t i = own->first_listed; i < own->end_listed; i++)
      square = if_same(from->member + place, job->members.partner[i], beyond, square);
  }
  const vec off = square - own->squared_cutoff;
  if (!any_less(magnitude(off), splat(own->doubtful))) return square;
  for (int lane = 0; lane < LANES; lane++) {
    if (!(fabs(LANE(off, lane)) < own->doubtful)) continue;
    const bool within = fs_are_within_cutoff(job, own->member, from->member[place + lane]);
    LANE(square, lane) = own->squared_cutoff * (real)(within ? 1 - 1e-7 : 2);
  }
  return square;
}

INLINE void NAMED(find_term)(const fs_pair_sum *job, fs_pair_form form, const NAMED(pair_target) * own,
                             const vec parameter[2], vec square, vec term[2]) {
  const vec first = parameter[0], inverse = reciprocal_root(square);
  if (form.rule == FS_OF_FAST_CHARGES) {
    NAMED(fast_coulomb)(&job->law, square, inverse, term);
    FS_UNROLL for (int i = 0; i < 2; i++) term[i] = if_less(splat(0), square, first * term[i], splat(0));
    return;
  }
  vec coefficient[FS_POWERS];
  if (form.rule == FS_BY_TYPES) {
    FS_UNROLL for (int k = 0; k < FS_POWERS; k++) coefficient[k] =
        look_up(own->types + k * job->law.types, first);
  } else {
    const vec sigma =
                  job->law.rule == FS_ADDING_SIGMAS ? own->parameter[0] + first : own->parameter[0] * first,
              cube = sigma * sigma * sigma;
    coefficient[FS_ATTRACTION] = own->parameter[1] * parameter[1] * cube * cube;
    coefficient[FS_REPULSION] = coefficient[FS_ATTRACTION] * cube * cube;
  }
  NAMED(lennard_jones)(coefficient, inverse, term);
  if (!form.modified) return;
  vec change[2];
  NAMED(modify_lennard_jones)(&job->law, coefficient, square, inverse, change);
  term[0] += change[0], term[1] += change[1];
}

INLINE void NAMED(add_pair_terms)(fs_pair_form form, const vec term[2], const vec apart[3], vec square,
                                  vec sum[FS_PAIR_SUMS]) {
  sum[FS_SUM_POTENTIAL] += term[0];
  sum[FS_SUM_CLOSEST] = if_less(square, sum[FS_SUM_CLOSEST], square, sum[FS_SUM_CLOSEST]);
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const vec gradient = term[1] * apart[a];
    sum[a] += gradient;
    FS_UNROLL for (int b = a; b < 3; b++) if (form.strains) sum[FS_SUM_STRAIN + fs_hessian_entry(a, b)] +=
        gradient * apart[b];
  }
}

/* The next LANES, of a run that ends at `end`. */
INLINE void NAMED(meet_places)(const fs_pair_sum *job, fs_pair_form form, const NAMED(pair_target) * own,
                               const fs_placed_members *from, int32_t place, int32_t end,
                               vec sum[FS_PAIR_SUMS]) {
  vec apart[3], term[2], parameter[2];
  const vec square =
      NAMED(sift_pairs)(job, own, from, place, end, NAMED(separate_from)(job, own, from, place, apart));
  FS_UNROLL for (int i = 0; i < 2; i++) parameter[i] = load_reals((const real *)from->parameter[i] + place);
  NAMED(find_term)(job, form, own, parameter, square, term);
  FS_UNROLL for (int i = 0; i < 2; i++) term[i] =
      if_less(square, splat(own->squared_cutoff), term[i], splat(0));
  NAMED(add_pair_terms)(form, term, apart, square, sum);
}

/* A cluster of targets meets most sources in coordinates of its own, from one of its members. Those are the
 * plain pairs. The others are delicate, and left to meet_places: they may be listed, are very close, or lie
 * at the cut-off. These are squared distances. */
typedef struct {
  real close, surely_inside, surely_outside;
  bool has_plain_pairs; /* not if a source's nearest image may differ among the targets */
} NAMED(plain_range);

/* Beyond half the cluster's radius, a difference of its coordinates loses about two bits. */
INLINE NAMED(plain_range) NAMED(range_of_cluster)(const fs_pair_sum *job, real squared_radius) {
  const real cutoff = (real)FS_MIN(job->law.cutoff, FS_FURTHEST_PAIR), radius = (real)sqrt(squared_radius),
             blur = 8 * (real)job->resolution + (real)4e-6 * (cutoff + radius),
             inside = FS_MAX(cutoff - blur, 0), outside = cutoff + blur;
  const NAMED(plain_range) range = {squared_radius / 4, inside * inside, outside * outside,
                                    outside + radius < job->grid.least_period / 2};
  return range;
}

/* Lennard-Jones terms are symmetric, so the source stands where find_term has the target. In units of its
 * sigma, an unmodified one takes a third fewer operations. */
INLINE void NAMED(add_plain_pairs)(const fs_pair_sum *job, fs_pair_form form, const real source[2],
                                   const vec target[2], const vec apart[3], vec square, lane_mask within,
                                   vec sum[FS_PAIR_SUMS]) {
  vec term[2];
  if (form.rule < FS_BY_TYPES && !form.modified) {
    const vec area = only(within, reciprocal(square)), depth = source[1] * target[1],
              sigma = form.rule == FS_ADDING_SIGMAS ? source[0] + target[0] : source[0] * target[0],
              ratio = sigma * sigma * area, coefficient[FS_POWERS] = {depth, depth};
    NAMED(lennard_jones_by_powers)(coefficient, area, ratio * ratio * ratio, term);
  } else {
    NAMED(pair_target) own;
    own.parameter[0] = source[0], own.parameter[1] = source[1];
    own.types = form.rule == FS_BY_TYPES ? NAMED(row_of_type)(&job->law, source[0]) : NULL;
    const vec other[2] = {form.rule == FS_OF_FAST_CHARGES ? splat(source[0]) : target[0], target[1]};
    NAMED(find_term)(job, form, &own, other, square, term);
    FS_UNROLL for (int i = 0; i < 2; i++) term[i] = only(within, term[i]);
  }
  NAMED(add_pair_terms)(form, term, apart, square, sum);
}

INLINE void NAMED(clear_pair_sums)(vec sum[FS_PAIR_SUMS]) {
  FS_UNROLL for (int i = 0; i < FS_PAIR_SUMS; i++) sum[i] = splat(i == FS_SUM_CLOSEST ? (real)INFINITY : 0);
}

#undef FS_FURTHEST_PAIR
