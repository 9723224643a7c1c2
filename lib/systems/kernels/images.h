/* Any sum over one small system, in double: every source's images within the cutoff, and then the waves.
 * Open space has one image and no screening. It follows waves.h. */

/* Lanes of a GPU that share out a target's sources and waves; and the terms that are summed apart. */
enum { IMAGE_TEAM = FS_TEAM_OF(4), IMAGE_BLOCK = 32 };

typedef struct {
  const fs_system_sum *job;
  const fs_lattice *lattice;
  const fs_periodic_task *periodic;
  int32_t system, first, count; /* the targets' places; the lanes after those repeat the last */
  int32_t lowest, highest;      /* of their partners, by the caller's indices */
  vec at[3], length, moment[FS_QUADRUPOLE];
  int32_t repeats, images; /* directions, and of each source */
  double close_square, cutoff_square;
  double stretch, power[4]; /* from a square to the smooth part's variable, or 0 in a wire; and of alpha */
} image_targets;

typedef struct {
  vec field[FS_SUMS], strain[6], first[FS_DERIVATIVES], second[FS_DERIVATIVES];
} image_sums;

typedef struct {
  vec apart[3], derivative[4];
} image_pair;

INLINE void add_lane_moment(vec entry[6], const vec a[3], const vec b[3], bool parallel) {
  FS_UNROLL for (int i = 0; i < 3; i++) {
    FS_UNROLL for (int j = i; j < 3; j++) entry[fs_hessian_entry(i, j)] +=
        parallel || i == j ? a[i] * b[j] : 0.5 * (a[i] * b[j] + a[j] * b[i]);
  }
}

INLINE void add_image_term(const image_targets *targets, const vec moment[FS_MOMENTS], const image_pair *pair,
                           bool general, image_sums *sums) {
  vec pull[3], term[FS_SUMS];
  if (general) {
    FS_UNROLL for (int k = 0; k < FS_SUMS; k++) term[k] = splat(-0.0);
    NAMED(add_source)(term, true, 1, moment, pair->apart, pair->derivative, splat(1), splat(1));
    FS_UNROLL for (int k = 0; k < FS_SUMS; k++) sums->field[k] += term[k];
  } else {
    NAMED(add_charge)(sums->field, moment[0], pair->apart, pair->derivative[0], pair->derivative[1], 1);
  }
  if (!targets->job->strain) return;
  FS_UNROLL for (int a = 0; a < 3; a++) {
    pull[a] = moment[0] * pair->derivative[1] * pair->apart[a];
    if (general) pull[a] = targets->moment[0] * term[a];
    FS_UNROLL for (int b = 0; b < 3; b++) {
      if (general) pull[a] += targets->moment[FS_DIPOLE + b] * term[FS_SUM_HESSIAN + fs_hessian_entry(a, b)];
    }
  }
  add_lane_moment(sums->strain, pull, pair->apart, !general);
}

/* The squared distances of a source's first image, for its term and for the scales; zero for none. */
typedef struct {
  vec summed, seen;
} image_squares;

/* Sums with care where the source is close, softened or a partner, and passes over the target itself. */
INLINE image_squares amend_lanes(const image_targets *targets, int32_t source, const vec moment[FS_MOMENTS],
                                 vec square, bool general, image_sums *sums) {
  const fs_system_sum *job = targets->job;
  const fs_sorted_systems *sorted = &job->sorted;
  image_squares squares = {square, square};
  vec close = splat(targets->close_square);
  if (sorted->copy.length) {
    const vec joined = NAMED(joined_square)(sorted->law, targets->length * targets->length,
                                            splat(fs_square(sorted->copy.length[source])));
    if (fs_is_endless(sorted->law))
      squares.summed += joined;
    else
      close = larger(close, fs_square(fs_reach(sorted->law)) * joined);
  }
  const bool listed = job->partners.offset && sorted->source[source] >= targets->lowest &&
                      sorted->source[source] <= targets->highest;
  if (!listed && !any_less(square, close)) return squares;
  image_pair pair = {{splat(0), splat(0), splat(0)}, {splat(0), splat(0), splat(0), splat(0)}};
  bool any = false;
  for (int lane = 0; lane < LANES; lane++) {
    const int32_t target = targets->first + FS_MIN(lane, targets->count - 1);
    if (LANE(square, lane) >= LANE(close, lane) && !(listed && fs_scale_in_system(job, target, source) != 1))
      continue;
    LANE(squares.seen, lane) = 0;
    if (target == source) {
      LANE(squares.summed, lane) = 0;
      continue;
    }
    const fs_careful_pair careful = fs_pair_with_care(job, targets->system, target, source);
    FS_UNROLL for (int k = 0; k < 3; k++) LANE(pair.apart[k], lane) = careful.apart[k];
    FS_UNROLL for (int k = 0; k < 4; k++) LANE(pair.derivative[k], lane) = careful.derivative[k];
    if (careful.whole) LANE(squares.summed, lane) = 0;
    any = true;
  }
  if (any) add_image_term(targets, moment, &pair, general, sums);
  return squares;
}

/* As in fs_see_term, but by a dipole's largest component. */
INLINE void see_image_term(const vec moment[FS_MOMENTS], vec inverse, bool general, image_sums *sums) {
  vec size = larger(moment[0], -moment[0]), pole = splat(0);
  FS_UNROLL for (int k = FS_DIPOLE; k < FS_QUADRUPOLE; k++) pole =
      larger(pole, larger(moment[k], -moment[k]));
  if (general) size = larger(pole * inverse, size - 5.2 * pole * inverse);
  FS_UNROLL for (int k = 0; k < fs_derivatives_in(general); k++) {
    size *= inverse;
    sums->second[k] = larger(sums->second[k], smaller(sums->first[k], size));
    sums->first[k] = larger(sums->first[k], size);
  }
}

/* Even and odd powers are summed apart, so that fewer operations wait for each other. Unrolled, the loop has
 * the coefficients at fixed addresses, without which a GPU reads them slowly. */
INLINE void screen_lanes(const image_targets *targets, vec square, int derivatives, vec derivative[4]) {
  const fs_smooth_part *smooth = &targets->job->smooth;
  const vec t = square * targets->stretch - 1, t_square = t * t;
  vec odd[4], even[4];
  FS_UNROLL for (int m = 0; m < FS_MOST_SMOOTH_TERMS; m += 2) {
    if (m % 4 == 0 && m > 0 && m >= smooth->terms) break;
    FS_UNROLL for (int k = 0; k < derivatives; k++) {
      if (m == 0)
        odd[k] = splat(smooth->coefficient[0][k]), even[k] = splat(smooth->coefficient[1][k]);
      else
        odd[k] = odd[k] * t_square + smooth->coefficient[m][k],
        even[k] = even[k] * t_square + smooth->coefficient[m + 1][k];
    }
  }
  FS_UNROLL for (int k = 0; k < derivatives; k++) derivative[k] =
      if_less(square, splat(targets->cutoff_square),
              derivative[k] - targets->power[k] * (even[k] + t * odd[k]), splat(0));
}

INLINE vec squared_length(const vec v[3]) { return v[0] * v[0] + v[1] * v[1] + v[2] * v[2]; }

INLINE void add_image(const image_targets *targets, const vec moment[FS_MOMENTS], image_pair *pair,
                      vec square, vec inverse, double weight, bool periodic, bool general, image_sums *sums) {
  vec power = weight * inverse;
  NAMED(newton_factors)(pair->derivative);
  FS_UNROLL for (int k = 0; k < 4; k++, power *= inverse * inverse) pair->derivative[k] *= power;
  if (periodic && targets->stretch > 0) screen_lanes(targets, square, general ? 4 : 2, pair->derivative);
  add_image_term(targets, moment, pair, general, sums);
}

INLINE void leave_cell(const fs_lattice *lattice, const vec fraction[3], vec apart[3]) {
  FS_UNROLL for (int k = 0; k < 3; k++) apart[k] = fraction[0] * lattice->edge[0][k] +
                                                   fraction[1] * lattice->edge[1][k] +
                                                   fraction[2] * lattice->edge[2][k];
}

/* Whole edges from the first image, the nearer side first: 0, 1, -1, 2, ... */
INLINE double next_multiple(double multiple) { return multiple > 0 ? -multiple : 1 - multiple; }

INLINE void add_other_images(const image_targets *targets, const vec moment[FS_MOMENTS], const vec first[3],
                             bool general, image_sums *sums) {
  const int32_t *images = targets->periodic->images,
                whole = images[0] - (targets->stretch > 0 ? 0 : 2 * FS_TAIL_NODES);
  const fs_wire_tail *tail = &targets->job->tail[targets->periodic->tail];
  vec back[3];
  FS_UNROLL for (int a = 0; a < 3; a++) back[a] = if_less(first[a], splat(0), splat(1), splat(-1));
  double multiple[3] = {0, 0, 0}, weight = 1;
  for (int32_t left = targets->images - 1, a = 0, b = 0; left > 0; left--) {
    if (++a < whole) {
      multiple[0] = next_multiple(multiple[0]);
    } else if (a < images[0]) {
      multiple[0] = (a & 1 ? 1 : -1) * tail->multiple[(a - whole) / 2],
      weight = tail->weight[(a - whole) / 2];
    } else if (++b < images[1]) {
      a = 0, multiple[0] = 0, multiple[1] = next_multiple(multiple[1]);
    } else {
      a = b = 0, multiple[0] = multiple[1] = 0, multiple[2] = next_multiple(multiple[2]);
    }
    const vec moved[3] = {first[0] + multiple[0] * back[0], first[1] + multiple[1] * back[1],
                          first[2] + multiple[2] * back[2]};
    image_pair pair;
    leave_cell(targets->lattice, moved, pair.apart);
    const vec square = squared_length(pair.apart);
    if (any_less(square, splat(targets->cutoff_square)))
      add_image(targets, moment, &pair, square, reciprocal_root(square), weight, true, general, sums);
  }
}

INLINE void add_all_images(const image_targets *targets, int32_t source, bool periodic, bool general,
                           image_sums *sums) {
  const fs_system_sum *job = targets->job;
  vec moment[FS_MOMENTS], offset[3];
  image_pair pair;
  FS_UNROLL for (int k = 0; k < FS_MOMENTS; k++) moment[k] = splat(0);
  moment[0] = splat(job->charge[source]);
  FS_UNROLL for (int a = 0; a < 3; a++) {
    if (general && job->dipole[0]) moment[FS_DIPOLE + a] = splat(job->dipole[a][source]);
    pair.apart[a] = offset[a] =
        targets->at[a] - (periodic ? job->sorted.fraction : job->sorted.copy.position)[a][source];
    if (periodic && a < targets->repeats) offset[a] -= nearest_whole(offset[a]);
  }
  if (periodic) leave_cell(targets->lattice, offset, pair.apart);
  const vec square = squared_length(pair.apart);
  const image_squares squares = amend_lanes(targets, source, moment, square, general, sums);
  const vec inverse = if_less(splat(0), squares.summed, reciprocal_root(squares.summed), splat(0));
  if (periodic) see_image_term(moment, if_less(splat(0), squares.seen, inverse, splat(0)), general, sums);
  add_image(targets, moment, &pair, square, inverse, 1, periodic, general, sums);
  if (periodic && targets->images > 1) add_other_images(targets, moment, offset, general, sums);
}

INLINE vec load_target_lanes(const image_targets *targets, const double *column) {
  vec values = splat(0);
  for (int lane = 0; column && lane < LANES; lane++)
    LANE(values, lane) = column[targets->first + FS_MIN(lane, targets->count - 1)];
  return values;
}

/* False if no row takes any of them. */
INLINE bool load_image_targets(const fs_system_sum *job, int32_t number, int32_t first, bool periodic,
                               image_targets *targets) {
  const fs_system_task *task = &job->task[number];
  bool wanted = false;
  targets->job = job, targets->system = task->system,
  targets->lattice = fs_system_lattice(&job->sorted, task->system);
  targets->first = task->first + first, targets->count = FS_MIN(task->count - first, LANES);
  targets->lowest = INT32_MAX, targets->highest = -1;
  for (int32_t place = targets->first; place < targets->first + targets->count; place++) {
    const fs_partner_list partners = fs_partners_of(&job->partners, job->sorted.source[place]);
    if (partners.count) targets->lowest = FS_MIN(targets->lowest, partners.lowest);
    targets->highest = FS_MAX(targets->highest, partners.highest), wanted |= fs_rows_at(job, place) > 0;
  }
  if (!wanted) return false;
  targets->length = load_target_lanes(targets, job->sorted.copy.length);
  targets->moment[0] = load_target_lanes(targets, job->charge);
  FS_UNROLL for (int a = 0; a < 3; a++) {
    targets->at[a] =
        load_target_lanes(targets, (periodic ? job->sorted.fraction : job->sorted.copy.position)[a]);
    targets->moment[FS_DIPOLE + a] = load_target_lanes(targets, job->dipole[a]);
  }
  targets->periodic = periodic ? &job->periodic[number] : NULL;
  const fs_periodic_task *cell = targets->periodic;
  targets->repeats = targets->lattice->periodic;
  targets->images = periodic ? cell->images[0] * cell->images[1] * cell->images[2] : 1;
  targets->close_square = periodic ? fs_square(cell->close) : DBL_MIN;
  targets->cutoff_square = periodic ? fs_square(cell->cutoff) : INFINITY;
  targets->stretch =
      periodic && cell->runs_in_a_line ? 2 * fs_square(cell->split.alpha) / job->smooth.exponent : 0;
  FS_UNROLL for (int k = 0; k < 4; k++) targets->power[k] =
      periodic ? fs_power(cell->split.alpha, 2 * k + 1) : 0;
  return true;
}

/* A strain turns the waves against the dipoles, which it leaves as they are. */
INLINE void add_all_waves(const image_targets *targets, int32_t number, int member, bool general,
                          vec field[FS_SUMS], vec strain[6]) {
  const fs_system_sum *job = targets->job;
  const fs_wave_run *run = job->run + job->task[number].first_run;
  const int64_t runs = fs_runs_of(targets->periodic);
  if (!runs) return;
  const lane_phase next = {load_target_lanes(targets, job->step[0]),
                           load_target_lanes(targets, job->step[1])};
  double step[3];
  find_wave_step(targets->lattice, targets->periodic, step);
  for (int64_t i = member; i < runs; i += IMAGE_TEAM) {
    while (i + IMAGE_TEAM < runs && !run[i].count) i += IMAGE_TEAM; /* so that a GPU's lanes all have work */
    if (run[i].count) add_wave_run(&run[i], step, targets->at, next, general, field);
  }
  const vec against[3] = {-2 * field[0], -2 * field[1], -2 * field[2]};
  if (general) add_lane_moment(strain, targets->moment + FS_DIPOLE, against, false);
}

/* At the targets from `first` on, counted within the system of task `number`. */
INLINE void sum_image_targets(const fs_system_sum *job, int32_t number, int32_t first, bool periodic,
                              bool general) {
  const int member = fs_team_member(IMAGE_TEAM);
  image_targets targets;
  image_sums sums;
  vec total[FS_SUMS];
  if (!load_image_targets(job, number, first, periodic, &targets)) return;
  FS_UNROLL for (int k = 0; k < FS_SUMS; k++) total[k] = splat(0);
  FS_UNROLL for (int i = 0; i < 6; i++) sums.strain[i] = splat(0);
  FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) sums.first[k] = sums.second[k] = splat(0);
  if (periodic) add_all_waves(&targets, number, member, general, total, sums.strain);

  const int32_t end = job->task[number].first + job->task[number].count,
                block = IMAGE_TEAM * FS_MAX(IMAGE_BLOCK / targets.images, 1);
  for (int32_t start = job->task[number].first; start < end; start += block) {
    FS_UNROLL for (int k = 0; k < FS_SUMS; k++) sums.field[k] = splat(0);
    for (int32_t source = start + member; source < FS_MIN(start + block, end); source += IMAGE_TEAM)
      add_all_images(&targets, source, periodic, general, &sums);
    FS_UNROLL for (int k = 0; k < FS_SUMS; k++) if (general || k < FS_SUM_HESSIAN) total[k] += sums.field[k];
  }

  for (int lane = 0; lane < FS_MIN(targets.count, LANES); lane++) {
    fs_target_sums own;
    FS_UNROLL for (int k = 0; k < FS_SUMS; k++) own.field[k] = LANE(total[k], lane);
    FS_UNROLL for (int i = 0; i < 6; i++) own.strain[i] = LANE(sums.strain[i], lane);
    FS_UNROLL for (int k = 0; k < FS_DERIVATIVES; k++) own.first[k] = LANE(sums.first[k], lane),
                                                       own.second[k] = LANE(sums.second[k], lane);
    fs_merge_sums(IMAGE_TEAM, &own);
    if (member == 0) fs_finish_in_system(job, number, targets.first + lane, &own, periodic, general);
  }
}
