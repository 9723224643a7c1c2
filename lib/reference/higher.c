/* A kernel's derivatives come from the recursion of McMurchie and Davidson (1978, J. Comput. Phys. 26, 218),
 * and a cell's sum is Ewald's. A slab is a cell with so much vacuum that its copies act only by a constant.
 */
#include "reference/higher.h"

#include <complex.h>

#include "base/parallel.h"

enum { HIGHEST = 5, SPAN = HIGHEST + 1, OUTPUTS = 10 };

/* What is cut off falls exponentially, but five derivatives multiply it. */
#define SPARE_EXPONENT 16.0
#define WAVES_A_PAIR 20.0 /* in time */
#define ROOT_PI 1.7724538509055160273

/* The derivatives that make up the potential, the gradient and the Hessian. */
static const int output_powers[OUTPUTS][3] = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {2, 0, 0},
                                              {0, 2, 0}, {0, 0, 2}, {1, 1, 0}, {1, 0, 1}, {0, 1, 1}};

typedef struct {
  double k[3];
  double complex amplitude;
} wave;

typedef struct {
  const fs_reference_sources *sources;
  const fs_reference_moments *moments;
  fs_lattice given, filled; /* the latter has a slab's third edge */
  double exponent;          /* all that is below exp(-this) is left out */
  double alpha, cutoff;     /* 0 and infinite in open space */
  double heights[2];        /* of a slab's sources, along that edge */
  double constant;
  int images[3]; /* within the cutoff, to either side along each edge */
  wave *wave;
  int64_t waves;
  fs_exact *exact;
} ewald_sum;

/* (1 / r d / dr)^n of erfc(alpha r) / r, less `omitted` times 1 / r; at r = 0, of minus erf(alpha r) / r. */
static void find_radial(double r, double alpha, double omitted, double radial[SPAN]) {
  const double x = alpha * r, gaussian = 2 * alpha / ROOT_PI * exp(-x * x);
  if (x < 1) {
    double bare = r > 0 ? (1 - omitted) / r : 0;
    for (int n = 0; n < SPAN; n++) {
      double series = 0, term = 1.0 / (2 * n + 1);
      for (int i = 0; i < 24 && alpha > 0; i++) series += term, term *= 2 * x * x / (2 * n + 2 * i + 3);
      radial[n] = bare - gaussian * fs_power(-2 * alpha * alpha, n) * series;
      bare *= r > 0 ? -(2 * n + 1) / (r * r) : 0;
    }
    return;
  }
  double screened = erfc(x) / r, bare = omitted / r;
  for (int n = 0; n < SPAN; n++) {
    radial[n] = screened - bare;
    screened = -((2 * n + 1) * screened + gaussian * fs_power(-2 * alpha * alpha, n)) / (r * r);
    bare *= -(2 * n + 1) / (r * r);
  }
}

/* Sets table[t][u][v], the kernel's derivative so often by x, y and z. */
static void differentiate(const double apart[3], const double radial[SPAN], double table[SPAN][SPAN][SPAN]) {
  for (int n = HIGHEST; n >= 0; n--) {
    for (int total = HIGHEST - n; total > 0; total--)
      for (int t = 0; t <= total; t++)
        for (int u = 0; t + u <= total; u++) {
          int at[3] = {t, u, total - t - u};
          const int axis = t ? 0 : u ? 1 : 2, lower = --at[axis];
          double value = apart[axis] * table[at[0]][at[1]][at[2]];
          if (at[axis]-- > 0) value += lower * table[at[0]][at[1]][at[2]];
          table[t][u][total - t - u] = value;
        }
    table[0][0][0] = radial[n];
  }
}

static void find_term(const fs_reference_moments *source, const double apart[3], double alpha, double omitted,
                      double term[OUTPUTS]) {
  double radial[SPAN], table[SPAN][SPAN][SPAN];
  find_radial(fs_length(apart), alpha, omitted, radial);
  differentiate(apart, radial, table);
  for (int output = 0; output < OUTPUTS; output++) {
    term[output] = 0;
    for (int i = 0; i < 9; i++) {
      int at[3] = {output_powers[output][0], output_powers[output][1], output_powers[output][2]};
      at[i / 3]++, at[i % 3]++;
      const double *octupole = source->octupole[i / 3][i % 3];
      term[output] += source->quadrupole[i / 3][i % 3] * table[at[0]][at[1]][at[2]] -
                      octupole[0] * table[at[0] + 1][at[1]][at[2]] -
                      octupole[1] * table[at[0]][at[1] + 1][at[2]] -
                      octupole[2] * table[at[0]][at[1]][at[2] + 1];
    }
  }
}

/* As the contract has it, by the source's size. */
static void note_size(const fs_reference_moments *source, double r, double scale, fs_exact *target) {
  double squares[2] = {0, 0};
  for (int i = 0; i < 9; i++) {
    squares[0] += fs_square(source->quadrupole[i / 3][i % 3]);
    squares[1] += fs_dot(source->octupole[i / 3][i % 3], source->octupole[i / 3][i % 3]);
  }
  const double size = fabs(scale) * fmax(sqrt(squares[0]), sqrt(squares[1]) / r) / (r * r * r),
               term[3] = {size, size / r, sqrt(18) * size / (r * r)};
  for (int k = 0; k < 3; k++)
    target->largest[k] = fmax(target->largest[k], term[k]), target->summed[k] += term[k];
}

static double scale_of(const fs_reference_sources *sources, int64_t self, int64_t source) {
  if (!sources->partner_offset || self < 0) return 1;
  for (int64_t k = sources->partner_offset[self]; k < sources->partner_offset[self + 1]; k++)
    if (sources->partner[k] == source) return sources->partner_scale[k];
  return 1;
}

/* `nearest` is the separation from the image that the scale applies to. */
static void add_images(const ewald_sum *all, const fs_reference_moments *source, const double nearest[3],
                       double scale, fs_long_sum sum[OUTPUTS]) {
  for (int a = -all->images[0]; a <= all->images[0]; a++)
    for (int b = -all->images[1]; b <= all->images[1]; b++)
      for (int c = -all->images[2]; c <= all->images[2]; c++) {
        const double omitted = a || b || c ? 0 : 1 - scale;
        double apart[3] = {nearest[0], nearest[1], nearest[2]}, term[OUTPUTS];
        fs_move(&all->given, (fs_fraction){{a, b, c}}, apart);
        if (fs_dot(apart, apart) > fs_square(all->cutoff) && omitted == 0) continue;
        find_term(source, apart, all->alpha, omitted, term);
        for (int output = 0; output < OUTPUTS; output++) fs_add_to(&sum[output], term[output]);
      }
}

static void add_pairs(const ewald_sum *all, bool feels_cell, fs_exact *target, fs_long_sum sum[OUTPUTS]) {
  for (int64_t j = 0; j < all->sources->count; j++) {
    double apart[3];
    for (int k = 0; k < 3; k++) apart[k] = target->position[k] - all->sources->position[k][j];
    if (all->given.periodic)
      fs_move_exactly(&all->given, fs_nearest_image(&all->given, apart), apart, (double[3]){0, 0, 0});
    const double r = fs_length(apart), scale = scale_of(all->sources, target->self, j);
    if (r > 0 || all->given.periodic) /* at its own place, a source's nearest image acts */
      note_size(&all->moments[j], r > 0 ? r : fs_length(all->given.edge[0]), scale, target);
    if (feels_cell) add_images(all, &all->moments[j], apart, scale, sum);
  }
}

static void add_waves(const ewald_sum *all, const fs_exact *target, fs_long_sum sum[OUTPUTS]) {
  for (const wave *each = all->wave; each < all->wave + all->waves; each++) {
    const double complex value = each->amplitude * cexp(I * fs_dot(each->k, target->position));
    for (int output = 0; output < OUTPUTS; output++) {
      double factor = 1;
      for (int k = 0; k < 3; k++) factor *= fs_power(each->k[k], output_powers[output][k]);
      fs_add_to(&sum[output], factor * (output == 0  ? creal(value)
                                        : output < 4 ? -cimag(value)
                                                     : -creal(value)));
    }
  }
  fs_add_to(&sum[0], all->constant);
}

static void solve_targets(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const ewald_sum *all = context;
  for (fs_exact *target = all->exact + begin; target < all->exact + end; target++) {
    const double height = fs_dot(all->filled.dual[2], target->position);
    const bool feels_cell =
        all->given.periodic != 2 || (height > all->heights[0] && height < all->heights[1]);
    fs_long_sum sum[OUTPUTS] = {{0, 0}};
    add_pairs(all, feels_cell, target, sum);
    if (feels_cell) add_waves(all, target, sum);
    for (int output = 0; output < OUTPUTS; output++)
      *(output == 0  ? &target->potential
        : output < 4 ? &target->gradient[output - 1]
                     : &target->hessian[output - 4]) += sum[output].sum + sum[output].lost;
  }
}

static void find_amplitudes(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const ewald_sum *all = context;
  for (wave *each = all->wave + begin; each < all->wave + end; each++) {
    const double *k = each->k, square = fs_dot(k, k);
    double complex sum = 0;
    for (int64_t j = 0; j < all->sources->count; j++) {
      double second = 0, third = 0, phase = 0;
      for (int i = 0; i < 3; i++) {
        const fs_reference_moments *source = &all->moments[j];
        second += k[i] * fs_dot(source->quadrupole[i], k), phase += k[i] * all->sources->position[i][j];
        for (int l = 0; l < 3; l++) third += k[i] * k[l] * fs_dot(source->octupole[i][l], k);
      }
      sum += (I * third - second) * cexp(-I * phase);
    }
    each->amplitude = sum * 4 * FS_TWO_PI / fs_lattice_volume(&all->filled) / square *
                      exp(-square / fs_square(2 * all->alpha));
  }
}

/* One of each opposite pair. With null `list` it only counts them. */
static int64_t list_waves(const ewald_sum *all, wave *list) {
  const double longest = 2 * all->alpha * sqrt(all->exponent);
  int most[3];
  int64_t count = 0;
  for (int a = 0; a < 3; a++) most[a] = (int)(longest * fs_length(all->filled.edge[a]) / FS_TWO_PI);
  for (int a = 0; a <= most[0]; a++)
    for (int b = a ? -most[1] : 0; b <= most[1]; b++)
      for (int c = a || b ? -most[2] : 1; c <= most[2]; c++) {
        wave each = {{0}, 0};
        for (int k = 0; k < 3; k++)
          each.k[k] = FS_TWO_PI *
                      (a * all->filled.dual[0][k] + b * all->filled.dual[1][k] + c * all->filled.dual[2][k]);
        if (fs_length(each.k) > longest) continue;
        if (list) list[count] = each;
        count++;
      }
  return count;
}

/* A sheet of quadrupoles has no potential outside, where the cell's has no mean. */
static void add_vacuum(ewald_sum *all) {
  const fs_lattice *slab = &all->given;
  const double edge = fs_length(slab->edge[2]),
               vacuum = all->exponent / FS_TWO_PI * fs_length(slab->edge[1]) / edge;
  double lowest = INFINITY, highest = -INFINITY, normal_part = 0;
  for (int64_t j = 0; j < all->sources->count; j++) {
    double height = 0;
    for (int k = 0; k < 3; k++) {
      height += slab->dual[2][k] * all->sources->position[k][j];
      normal_part += slab->edge[2][k] * fs_dot(all->moments[j].quadrupole[k], slab->dual[2]);
    }
    lowest = fmin(lowest, height), highest = fmax(highest, height);
  }
  const double stretch = highest - lowest + 2 * vacuum;
  all->filled = fs_stretch_lattice(*slab, (double[]){1, 1, stretch});
  all->heights[0] = (lowest - vacuum) / stretch, all->heights[1] = (highest + vacuum) / stretch;
  all->constant = -2 * FS_TWO_PI * normal_part / fs_lattice_volume(&all->filled);
}

/* The one at which the pairs and the waves take about as long. A slab's vacuum is wider than it. */
static void choose_cutoff(ewald_sum *all, double targets) {
  const double sources = (double)all->sources->count, half = fs_smallest_width(&all->given) / 2,
               pairs = sources * targets * 2 * FS_TWO_PI / 3 * fs_power(half, 3) /
                       fs_lattice_volume(&all->filled),
               waves = fs_lattice_volume(&all->filled) * fs_power(2 * all->exponent / half, 3) /
                       (3 * fs_square(FS_TWO_PI));
  all->cutoff =
      half * fmin(fmax(pow((sources + targets) * waves / (WAVES_A_PAIR * pairs + 1), 1.0 / 6), 1), 4);
  all->alpha = sqrt(all->exponent) / all->cutoff;
  /* In a reduced cell, the nearest image is within one and a half edges along each. */
  for (int a = 0; all->cutoff > half && a < all->given.periodic; a++)
    all->images[a] = (int)(all->cutoff * fs_length(all->given.dual[a]) + 1.5);
}

farsum_status fs_reference_add_higher(const fs_reference_sources *sources,
                                      const fs_reference_moments moments[], const fs_lattice *lattice,
                                      double tolerance, int64_t targets, fs_exact exact[], fs_arena *arena,
                                      fs_buffer *room, int threads) {
  ewald_sum all = {
      sources,       moments, *lattice, *lattice, SPARE_EXPONENT - log(tolerance), .cutoff = INFINITY,
      .exact = exact};
  if (lattice->periodic) {
    if (lattice->periodic == 2) add_vacuum(&all);
    choose_cutoff(&all, (double)targets);
    FS_TRY(fs_reserve(arena, room, list_waves(&all, NULL) * sizeof(wave)));
    all.wave = room->data, all.waves = list_waves(&all, all.wave);
    fs_watched_for(sources->progress, threads, all.waves, 16, find_amplitudes, &all);
  }
  fs_watched_for(sources->progress, threads, targets, 1, solve_targets, &all);
  return FARSUM_OK;
}
