/* This uses the complex harmonics of Dehnen 2014 (Comput. Astrophys. Cosmol. 1:1, appendix A), in which a
 * translation by any vector is a convolution. */
#include "periodic/distant.h"

#include <complex.h>
#include <string.h>

#include "base/tally.h"

#ifndef CMPLX /* glibc hides it from clang */
#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#endif

#define PI (FS_TWO_PI / 2)
#define EULER 0.57721566490153286061
enum { MOST_DEGREE = 80 };

typedef double complex term;

typedef struct {
  term *sums, *multipole, *local, *harmonic;
} expansions;

static int index_of(int n, int m) { return n * (n + 1) + m; }

/* Terms whose two degrees add up to more are as small as those left out of either expansion. */
static int lattice_degree(const fs_distant *distant) {
  const double steeper = log(FS_BALL_RADIUS - 1) / log(FS_BALL_RADIUS / 2);
  return FS_MIN((int)(steeper * distant->tiling.degree) + 1, MOST_DEGREE);
}

static size_t lay_out(const fs_distant *distant, expansions *all) {
  const size_t bytes = index_of(lattice_degree(distant) + 1, 0) * sizeof(term);
  fs_layout layout = {distant->room.data, 0};
  all->sums = fs_take(&layout, bytes);
  all->multipole = fs_take(&layout, bytes);
  all->local = fs_take(&layout, bytes);
  all->harmonic = fs_take(&layout, bytes);
  return layout.used;
}

static term times(term a, term b) {
  return CMPLX(creal(a) * creal(b) - cimag(a) * cimag(b), creal(a) * cimag(b) + cimag(a) * creal(b));
}

/* The regular harmonics with m >= 0, times `weight`. */
static void harmonics(const double at[3], double weight, int degree, term out[]) {
  const double square = fs_dot(at, at);
  out[0] = weight;
  for (int n = 1; n <= degree; n++) {
    term *row = out + index_of(n, 0);
    const term *last = out + index_of(n - 1, 0), *before = out + index_of(FS_MAX(n - 2, 0), 0);
    const double rising = (2 * n - 1) * at[2];
    for (int m = 0; m < n - 1; m++)
      row[m] = (rising * last[m] - square * before[m]) * (1.0 / (n * n - m * m));
    row[n - 1] = at[2] * last[n - 1];
    row[n] = times(CMPLX(at[0], at[1]), last[n - 1]) * (0.5 / n);
  }
}

static void fill_negative_orders(int degree, term expansion[]) {
  for (int n = 1; n <= degree; n++)
    for (int m = 1; m <= n; m++)
      expansion[index_of(n, -m)] = (m % 2 ? -1 : 1) * conj(expansion[index_of(n, m)]);
}

/* Adds the function whose part of even degree n is weight[n] r^n P_n(the cosine of the angle to `towards`).
 * The `constant` is kept apart, as a net charge needs all its digits. */
static void add_zonal(const double towards[3], const double weight[], int degree, const expansions *all,
                      fs_long_sum *constant) {
  const double length = fs_length(towards);
  harmonics((double[]){towards[0] / length, towards[1] / length, towards[2] / length}, 1, degree,
            all->harmonic);
  fs_add_to(constant, weight[0]);
  for (int n = 2; n <= degree; n += 2)
    for (int i = index_of(n, 0); i <= index_of(n, n); i++) all->sums[i] += weight[n] * all->harmonic[i];
}

/* Of a lattice point and its opposite: the harmonic part of erfc(split r) / r, less 1 / r for near ones. The
 * incomplete gamma functions are sums of positive terms, which keep their digits. */
static void screen(double distance, double split, bool near, int degree, double weight[]) {
  enum { TAIL = 48 };
  const double x = split * distance;
  const bool by_tail = near && x < 3;
  const int count = degree + (by_tail ? TAIL : 0);
  double part[MOST_DEGREE + TAIL + 1] = {2 * x * exp(-x * x) / sqrt(PI)};
  for (int n = 1; n <= count; n++) part[n] = part[n - 1] * x * x / (n + 0.5);
  double sum = by_tail ? 0 : erfc(x) - near;
  for (int n = count; by_tail && n >= 0; n--) {
    sum -= part[n];
    if (n <= degree) weight[n] = sum;
  }
  for (int n = 0; !by_tail && n <= degree; n++) weight[n] = sum, sum += part[n];
  double power = 2 / distance;
  for (int n = 0; n <= degree; n++, power /= distance) weight[n] *= power;
}

/* For a slab or a wire, the term of the reciprocal sum with no wave in it. Its constant sets the zero of the
 * potential: far away a slab's is a multiple of |z|, and a wire's one of ln(rho / period). */
static void add_smooth_part(const fs_lattice *lattice, double period, double split, int degree,
                            const expansions *all, fs_long_sum *constant) {
  const bool slab = lattice->periodic == 2;
  double weight[MOST_DEGREE + 1] = {0}, normal[3];
  fs_cross(lattice->edge[0], lattice->edge[1], normal);
  const double *axis = slab ? normal : lattice->edge[0];
  double series = (slab ? 2 * sqrt(PI) / split : 2) / fs_length(axis);
  weight[0] = series * (slab ? -1 : EULER / 2 + log(split * period));
  for (int n = 2; n <= degree; n += 2) {
    series *= (slab ? -2 : 2) * split * split * (n - 1) / ((2 * n - 1) * (2 * n - 3));
    weight[n] = series / (n - slab);
  }
  add_zonal(axis, weight, degree, all, constant);
}

static double longest_wave(const fs_lattice *lattice) {
  double least = INFINITY;
  for (int tried = 0; tried < 13; tried++) {
    const int step[3] = {tried % 3 - 1, tried / 3 % 3 - 1, tried / 9 - 1};
    double wave[3] = {0, 0, 0};
    for (int k = 0; k < lattice->periodic; k++)
      for (int i = 0; i < 3; i++) wave[i] += step[k] * lattice->dual[k][i];
    if (fs_length(wave) > 0) least = fmin(least, fs_length(wave));
  }
  return 1 / least;
}

/* Ewald's sum, split so far out that no wave of the reciprocal sum is left. Which points count is decided on
 * the lattice at rest, so that the sums are smooth in the strain. */
static void sum_lattice(const fs_distant *distant, const fs_lattice *strained, const expansions *all) {
  const fs_lattice *rest = &distant->scaled;
  const int degree = lattice_degree(distant);
  const double fall = distant->tiling.degree * log(FS_BALL_RADIUS - 1) + 4; /* of the terms left out */
  const double split = PI / (longest_wave(rest) * sqrt(fall));
  const double cutoff = fmax(sqrt(fall) / split, 1.001 * FS_BALL_RADIUS);
  fs_long_sum constant = {-2 * split / sqrt(PI), 0}; /* the origin's own */
  int32_t size[3], at[3];
  for (int k = 0; k < 3; k++) size[k] = 2 * fs_supercell_reach(rest, cutoff, k) + 1;
  memset(all->sums, 0, index_of(degree + 1, 0) * sizeof(term));
  for (int32_t number = 0; number < fs_product(size) / 2; number++) {
    double resting[3] = {0, 0, 0}, point[3] = {0, 0, 0}, weight[MOST_DEGREE + 1] = {0};
    fs_find_in(size, number, at);
    for (int k = 0; k < 3; k++) at[k] -= size[k] / 2;
    const fs_fraction by = {{at[0], at[1], at[2]}};
    fs_move(rest, by, resting);
    const double distance = fs_length(resting);
    const bool near = fs_is_near_supercell(&distant->supercell, distant->radius, &distant->tiling, at);
    if (!near && distance > cutoff) continue;
    const int wanted = distance > FS_BALL_RADIUS ? FS_MIN((int)(fall / log(distance / 2)), degree) : degree;
    fs_move(strained, by, point);
    screen(fs_length(point), split, near, wanted, weight);
    add_zonal(point, weight, wanted, all, &constant);
  }
  const int doublings = fs_size_exponent(rest, &distant->tiling, distant->tiling.levels - 1, 0);
  if (rest->periodic < 3)
    add_smooth_part(strained, ldexp(fs_length(strained->edge[0]), -doublings), split, degree, all, &constant);
  all->sums[0] = constant.sum + constant.lost;

  double factorial[2 * MOST_DEGREE + 1] = {1};
  for (int n = 1; n <= 2 * degree; n++) factorial[n] = n * factorial[n - 1];
  for (int n = 0; n <= degree; n++)
    for (int m = 0; m <= n; m++)
      all->sums[index_of(n, m)] = conj(all->sums[index_of(n, m)]) * factorial[n - m] * factorial[n + m];
  fill_negative_orders(degree, all->sums);
}

enum { AT_ONCE = 32 };

/* Pairs of opposite nodes, which share their harmonics up to the sign of the odd degrees. */
typedef struct {
  double at[3][AT_ONCE], square[AT_ONCE];
  double charge[2][AT_ONCE]; /* for the even and the odd degrees */
} node_pairs;

/* A harmonic is that of its order's lowest degree times a real polynomial. */
static void add_pairs(const node_pairs *pairs, int degree, term multipole[]) {
  double real[AT_ONCE], imaginary[AT_ONCE];
  for (int i = 0; i < AT_ONCE; i++) real[i] = 1, imaginary[i] = 0;
  for (int m = 0; m <= degree; m++) {
    double now[AT_ONCE], before[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++) now[i] = 1, before[i] = 0;
    for (int n = m; n <= degree; n++) {
      const double *charge = pairs->charge[n % 2];
      const double divisor = 1.0 / ((n + 1) * (n + 1) - m * m), rising = (2 * n + 1) * divisor;
      double real_sum = 0, imaginary_sum = 0;
#pragma omp simd reduction(+ : real_sum, imaginary_sum)
      for (int i = 0; i < AT_ONCE; i++) {
        const double next = rising * pairs->at[2][i] * now[i] - divisor * pairs->square[i] * before[i];
        real_sum += charge[i] * now[i] * real[i], imaginary_sum += charge[i] * now[i] * imaginary[i];
        before[i] = now[i], now[i] = next;
      }
      if (n) multipole[index_of(n, m)] += CMPLX(real_sum, imaginary_sum);
    }
    for (int i = 0; i < AT_ONCE; i++) {
      const term raised =
          times(CMPLX(pairs->at[0][i], pairs->at[1][i]), CMPLX(real[i], imaginary[i])) * (0.5 / (m + 1));
      real[i] = creal(raised), imaginary[i] = cimag(raised);
    }
  }
}

static double net_charge(const fs_tiling *tiling, const double at_nodes[]) {
  fs_long_sum net = {0, 0};
  for (int32_t i = 0; i < fs_product(tiling->nodes[tiling->levels - 1]); i++) fs_add_to(&net, at_nodes[i]);
  return net.sum + net.lost;
}

/* Of the charges mirrored in the centre, from degree 1 on. Returns their second moment. */
static double expand(const fs_distant *distant, const fs_lattice *strained, const double at_nodes[],
                     const expansions *all) {
  const fs_tiling *tiling = &distant->tiling;
  const int32_t *nodes = tiling->nodes[tiling->levels - 1], last = fs_product(nodes) - 1;
  double node[3][FS_MOST_NODES], weight[FS_MOST_NODES], second = 0;
  for (int k = 0; k < 3; k++) fs_gauss_nodes(nodes[k], node[k], weight);
  memset(all->multipole, 0, index_of(tiling->degree + 1, 0) * sizeof(term));
  for (int32_t number = 0; 2 * number <= last;) {
    node_pairs pairs = {0};
    for (int i = 0; i < AT_ONCE && 2 * number <= last; i++, number++) {
      int32_t at[3];
      double position[3] = {0, 0, 0};
      fs_find_in(nodes, number, at);
      fs_move(strained, (fs_fraction){{node[0][at[0]] / 2, node[1][at[1]] / 2, node[2][at[2]] / 2}},
              position);
      const double other = 2 * number < last ? at_nodes[last - number] : 0;
      for (int k = 0; k < 3; k++) pairs.at[k][i] = position[k];
      pairs.square[i] = fs_dot(position, position);
      pairs.charge[0][i] = other + at_nodes[number], pairs.charge[1][i] = other - at_nodes[number];
      second += pairs.charge[0][i] * pairs.square[i];
    }
    add_pairs(&pairs, tiling->degree, all->multipole);
  }
  fill_negative_orders(tiling->degree, all->multipole);
  return second;
}

/* The small terms come first, so that they are not each rounded to the large ones' digits. */
static void translate(const fs_distant *distant, const expansions *all) {
  const int degree = distant->tiling.degree, both = lattice_degree(distant);
  for (int k = 0; k <= degree; k++)
    for (int l = 0; l <= k; l++) {
      term sum = 0;
      const int highest = FS_MIN(degree, both - k);
      for (int n = highest - (highest + k) % 2; n >= 0; n -= 2)
        for (int m = -n; m <= n; m++)
          sum += times(all->multipole[index_of(n, m)], all->sums[index_of(n + k, m + l)]);
      all->local[index_of(k, l)] = sum;
    }
}

/* In three dimensions the lattice's potential also has the part 2 pi r^2 / (3 volume). */
static void add_tin_foil(const fs_lattice *strained, double second_moment, const expansions *all) {
  const double curvature = 2 * PI / (3 * fs_lattice_volume(strained));
  all->local[0] += curvature * second_moment;
  all->local[index_of(1, 0)] += 2 * curvature * all->multipole[index_of(1, 0)];
  all->local[index_of(1, 1)] += 4 * curvature * conj(all->multipole[index_of(1, 1)]);
}

/* Up to the nearest distant charge; or for a folded tree, past the corners of the cells around the window. */
static double sphere_radius(const fs_tiling *tiling) { return tiling->folded ? 3.1 : FS_BALL_RADIUS - 1; }

static void ring_point(double radius, double height, double at[3]) {
  at[0] = radius * sqrt(1 - height * height), at[1] = 0, at[2] = radius * height;
}

/* A surface charge of (2n + 1) / (4 pi radius) times a field's part of degree n makes that part. */
static void spread(int degree, double radius, const expansions *all, double charge[]) {
  const int around = 2 * degree + 1;
  double height[FS_MOST_NODES], weight[FS_MOST_NODES];
  term turn[2 * FS_MOST_NODES];
  fs_gauss_nodes(degree + 1, height, weight);
  for (int j = 0; j < around; j++) turn[j] = CMPLX(cos(2 * PI * j / around), sin(2 * PI * j / around));
  for (int ring = 0; ring <= degree; ring++) {
    double at[3];
    term wave[FS_MOST_NODES] = {0};
    ring_point(radius, height[ring], at);
    harmonics(at, radius * weight[ring] / (2 * around), degree, all->harmonic);
    for (int n = 0; n <= degree; n++)
      for (int m = 0; m <= n; m++)
        wave[m] +=
            (m ? 2 : 1) * (2 * n + 1) * creal(all->harmonic[index_of(n, m)]) * all->local[index_of(n, m)];
    for (int j = 0; j < around; j++, charge++) {
      *charge = 0;
      for (int m = 0, angle = 0; m <= degree; m++, angle += angle + j < around ? j : j - around)
        *charge += creal(times(wave[m], turn[angle]));
    }
  }
}

void fs_sphere_positions(const fs_distant *distant, double position[]) {
  const int degree = distant->tiling.degree, around = 2 * degree + 1;
  double height[FS_MOST_NODES], weight[FS_MOST_NODES];
  fs_gauss_nodes(degree + 1, height, weight);
  for (int j = 0; j < around; j++) {
    const double cosine = cos(2 * PI * j / around), sine = sin(2 * PI * j / around);
    for (int ring = 0; ring <= degree; ring++) {
      double *at = position + (ptrdiff_t)3 * (ring * around + j);
      ring_point(sphere_radius(&distant->tiling), height[ring], at);
      at[1] = distant->radius * at[0] * sine, at[0] *= distant->radius * cosine, at[2] *= distant->radius;
    }
  }
}

double fs_sphere_charges(fs_distant *distant, const double (*strain)[3], const double at_nodes[],
                         double charge[]) {
  expansions all;
  fs_lattice strained = distant->scaled;
  (void)lay_out(distant, &all);
  for (int i = 0; strain && i < 9; i++)
    strained.edge[i / 3][i % 3] += fs_dot(strain[i % 3], distant->scaled.edge[i / 3]);
  if (strain || !distant->has_sums) sum_lattice(distant, &strained, &all);
  distant->has_sums = !strain;
  const double second_moment = expand(distant, &strained, at_nodes, &all);
  if (strained.periodic < 3) all.multipole[0] = net_charge(&distant->tiling, at_nodes);
  translate(distant, &all);
  if (strained.periodic == 3) add_tin_foil(&strained, second_moment, &all);
  spread(distant->tiling.degree, sphere_radius(&distant->tiling), &all, charge);
  return creal(all.local[0]) / distant->radius;
}

farsum_status fs_set_distant(fs_distant *distant, fs_arena *host, const fs_lattice *supercell,
                             const fs_tiling *tiling) {
  const double radius = fs_lattice_radius(supercell);
  bool kept = distant->has_sums && !memcmp(tiling, &distant->tiling, sizeof *tiling) &&
              supercell->periodic == distant->supercell.periodic;
  for (int i = 0; i < 9; i++) kept &= supercell->edge[i / 3][i % 3] == distant->supercell.edge[i / 3][i % 3];
  expansions all;
  distant->tiling = *tiling, distant->supercell = *supercell, distant->radius = radius,
  distant->has_sums = false;
  distant->scaled = fs_stretch_lattice(*supercell, (double[]){1 / radius, 1 / radius, 1 / radius});
  FS_TRY(fs_reserve(host, &distant->room, lay_out(distant, &all)));
  distant->has_sums = kept;
  return FARSUM_OK;
}
