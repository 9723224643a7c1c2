/* A sample of the particles tells where species are needed: among common lengths, and most among those that
 * span many particles. */
#include "soft/mesh/meshes.h"
#include "soft/steps.h"

#include <stdlib.h>
#include <string.h>

/* A length that this share of the sample has is a knot. So many others follow the need. */
enum { COMMON = FS_SAMPLED_LENGTHS / 24, QUANTILES = 8 };

/* Below the longest length, down to which the knots halve. */
enum { OCTAVES = 40 };

/* Lengths as their logarithms, each with the need of species below it. */
typedef struct {
  int count;
  double at[FS_SAMPLED_LENGTHS + 2], below[FS_SAMPLED_LENGTHS + 2];
} profile;

/* False if that would make more than `most`. */
static bool add_knot(fs_knots *knots, double square, int most) {
  int place = 0;
  while (place < knots->count && knots->square[place] < square) place++;
  if (place < knots->count && knots->square[place] == square) return true;
  if (knots->count == most) return false;
  memmove(&knots->square[place + 1], &knots->square[place], (knots->count++ - place) * sizeof square);
  knots->square[place] = square;
  return true;
}

/* Adds the lengths that a sample has missed, two at a time, for as long as there is room for all. */
static farsum_status complete_knots(fs_engine *engine, fs_knots *knots) {
  fs_mesh *mesh = &engine->meshes->job;
  const fs_tree *tree = &mesh->soft.arrays.tree;
  while (mesh->has_all_lengths) {
    fs_tally missed;
    mesh->squares = knots->count;
    memcpy(mesh->square, knots->square, knots->count * sizeof *knots->square);
    FS_TRY(FS_RUN_TALLY(engine, fs_bound_squares, mesh, FS_MAX(tree->sources, tree->targets), &missed));
    if (missed.least[0] > missed.most[0]) break;
    mesh->has_all_lengths =
        add_knot(knots, missed.least[0], FS_MOST_EXACT) && add_knot(knots, missed.most[0], FS_MOST_EXACT);
  }
  return FARSUM_OK;
}

static int compare_samples(const void *a, const void *b) {
  const fs_sampled_length *first = a, *second = b;
  return (first->square > second->square) - (first->square < second->square);
}

static double logarithm_of(const fs_knots *knots, double square) {
  return 0.5 * log(fmax(square, fmax(knots->square[0], knots->sparse_below)));
}

/* The share of a force that depends on the length. With one sign, the pulls of the sources within that cancel
 * but for the density's slope and its noise. */
static double share_softened(const fs_meshes *meshes, const fs_sampled_length *own) {
  if (meshes->mixed_signs) return sqrt(fmin(own->spanned, 1));
  return own->pull * fmax(own->pull, 1 / sqrt(1 + own->spanned));
}

/* A length between two species errs as the square of their distance. The mean squared error is then least if
 * their density goes as the fifth root of the weight's. */
static void draw_profile(const fs_knots *knots, const fs_sampled_length sample[], const double weight[],
                         profile *need) {
  need->count = FS_SAMPLED_LENGTHS + 2, need->at[0] = logarithm_of(knots, 0), need->below[0] = 0;
  for (int i = 0; i <= FS_SAMPLED_LENGTHS; i++) {
    need->at[i + 1] =
        logarithm_of(knots, i < FS_SAMPLED_LENGTHS ? sample[i].square : knots->square[knots->count - 1]);
    const double between = fmin(weight[FS_MAX(i - 1, 0)], weight[FS_MIN(i, FS_SAMPLED_LENGTHS - 1)]);
    need->below[i + 1] = need->below[i] + pow(between * fs_power(need->at[i + 1] - need->at[i], 4), 0.2);
  }
}

/* Of y at x, where both ascend. */
static double interpolate(int count, const double x[], const double y[], double at) {
  int i = 1;
  while (i + 1 < count && x[i] < at) i++;
  return x[i] > x[i - 1] ? y[i - 1] + (y[i] - y[i - 1]) * (at - x[i - 1]) / (x[i] - x[i - 1]) : y[i];
}

/* A pair of one length has no error, however close the species are. */
static double scatter_of(const fs_knots *knots, const fs_sampled_length sample[], const double weight[]) {
  double sum = 0, total = DBL_MIN;
  for (int i = 0; i < FS_SAMPLED_LENGTHS; i++) {
    const double apart = logarithm_of(knots, sample[i].square) - logarithm_of(knots, sample[i].neighbours);
    if (apart != 0) sum += weight[i] * fabs(apart), total += weight[i];
  }
  return sum > 0 ? sum / total : 1;
}

static void fill_octaves(fs_knots *knots) {
  const fs_knots sparse = *knots;
  for (int i = sparse.count - 1; i > 0; i--) {
    const double top = sparse.square[i], bottom = fmax(sparse.square[i - 1], sparse.sparse_below / 4);
    const int parts = top > bottom ? (int)ceil(log2(top / bottom) / 2) : 0;
    for (int k = 1; k < parts; k++)
      (void)add_knot(knots, top * pow(bottom / top, (double)k / parts), FS_MOST_KNOTS);
  }
}

static void spread_knots(fs_meshes *meshes, fs_sampled_length sample[]) {
  fs_knots *knots = &meshes->knots;
  double weight[FS_SAMPLED_LENGTHS];
  profile need;
  const double last_octave = ldexp(knots->square[knots->count - 1], -2 * OCTAVES);
  knots->sparse_below = knots->square[0] < last_octave ? last_octave : 0;
  qsort(sample, FS_SAMPLED_LENGTHS, sizeof *sample, compare_samples);
  for (int i = 0; i < FS_SAMPLED_LENGTHS; i++)
    weight[i] = fs_square(share_softened(meshes, &sample[i])) / FS_SAMPLED_LENGTHS;
  draw_profile(knots, sample, weight, &need);
  const double whole = need.below[need.count - 1];
  knots->width = pow(whole, 1.25), knots->scatter = scatter_of(knots, sample, weight);
  for (int i = COMMON; i < FS_SAMPLED_LENGTHS; i++)
    if (sample[i].square == sample[i - COMMON].square) (void)add_knot(knots, sample[i].square, FS_MOST_KNOTS);
  const int quantiles = (int)fmin(QUANTILES, fs_species_wanted(meshes, meshes->tolerance) / 2);
  for (int i = 1; i < quantiles; i++)
    (void)add_knot(knots, exp(2 * interpolate(need.count, need.below, need.at, whole * i / quantiles)),
                   FS_MOST_KNOTS);
  fill_octaves(knots);
  double before = 0;
  for (int i = 1; i < knots->count && whole > 0; i++) {
    const double below = interpolate(need.count, need.at, need.below, logarithm_of(knots, knots->square[i]));
    knots->share[i - 1] = (below - before) / whole, before = below;
  }
}

farsum_status fs_find_knots(fs_engine *engine) {
  fs_knots *knots = &engine->meshes->knots;
  fs_mesh *mesh = &engine->meshes->job;
  const fs_softening *softening = &mesh->soft.arrays.softening;
  if (!mesh->soft.varied) return FARSUM_OK;
  const fs_knots ends = *knots =
      (fs_knots){.count = 2, .square = {fs_square(softening->shortest), fs_square(softening->longest)}};
  fs_sampled_length sample[FS_SAMPLED_LENGTHS];
  FS_TRY(FS_RUN_STEP(engine, fs_sample_length, mesh, FS_SAMPLED_LENGTHS));
  FS_TRY(fs_copy(engine, sample, mesh->sample, sizeof sample));
  for (int i = 0; i < FS_SAMPLED_LENGTHS && mesh->has_all_lengths; i++)
    mesh->has_all_lengths = add_knot(knots, sample[i].square, FS_MOST_EXACT);
  FS_TRY(complete_knots(engine, knots));
  if (mesh->has_all_lengths) return FARSUM_OK;
  *knots = ends;
  spread_knots(engine->meshes, sample);
  return FARSUM_OK;
}
