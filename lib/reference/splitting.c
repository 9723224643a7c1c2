#include "reference/splitting.h"

#include "reference/waves.h"

enum { SAMPLES = 1024 };

/* Rough costs, in nanoseconds. Waves are counted with those beyond the limit. */
static const double PER_IMAGE = 60, PER_PHASE = 40, PER_ROW = 60, PER_SOURCE_ROW = 8, PER_WAVE = 1;

/* Distances of pairs spread over all of them, because a cluster has more within a cutoff than a fluid. */
static void sample_distances(const fs_reference_system *system, int64_t targets, const fs_exact *exact,
                             int count, double distance[]) {
  for (int n = 0; n < count; n++) {
    const double golden = 0.6180339887498949 * (n + 1);
    const fs_exact *sample = &exact[n * targets / count];
    const fs_wide_vector target = fs_reference_wrap(&system->lattice, sample->position, sample->low);
    const fs_wide_vector source =
        fs_reference_source_at(system, (int64_t)((golden - floor(golden)) * (double)system->sources.count));
    double separation[3];
    fs_reference_separation(&system->lattice, &target, &source, separation);
    distance[n] = fs_reference_norm(separation);
  }
}

/* Of a source whose nearest is at this distance. */
static double images_within(const fs_reference_lattice *lattice, double cutoff, double distance) {
  if (distance >= cutoff) return 0;
  double images = 1;
  for (int i = 0; i < lattice->rank; i++)
    images *= fmax(1, 1.7 * cutoff * fs_reference_norm(lattice->dual[i]));
  return images + 1;
}

static double cost_per_point(const fs_waves *waves, double per_row) {
  return PER_PHASE * (double)(waves->top[0] + waves->top[1] + waves->top[2]) + per_row * (double)waves->rows +
         PER_WAVE * (double)fs_waves_count(waves);
}

static double cost_on_mesh(const fs_waves *waves) {
#ifdef HAVE_FFTW
  const double planning = 1e6, per_source = 5000, per_point = 25, gigabyte_of_points = 0x1p26;
  if ((double)fs_waves_mesh_points(waves) > gigabyte_of_points) return INFINITY;
  return planning + per_source * (double)waves->system->sources.count +
         per_point * (double)fs_waves_mesh_points(waves);
#else
  (void)waves;
  return INFINITY;
#endif
}

fs_splitting fs_cheapest_splitting(const fs_reference_system *system, const double extent[3], int64_t targets,
                                   const fs_exact *exact) {
  const fs_reference_lattice *lattice = &system->lattice;
  const double sources = (double)system->sources.count;
  const int samples = (int)fmin(SAMPLES, sources * (double)targets);
  double distance[SAMPLES], least = INFINITY;
  sample_distances(system, targets, exact, samples, distance);

  /* The first cutoff needs no waves at all. */
  double cutoff =
      fs_square(FS_REFERENCE_DECAY) / 3 * fs_reference_norm(lattice->basis[lattice->rank - 1].high);
  fs_splitting best = {.cutoff = cutoff};
  for (fs_waves waves; fs_waves_choose(system, cutoff, extent, &waves); cutoff *= 0.85) {
    const double plainly = sources * cost_per_point(&waves, PER_SOURCE_ROW), on_mesh = cost_on_mesh(&waves);
    double cost = fmin(plainly, on_mesh) + (double)targets * cost_per_point(&waves, PER_ROW);
    if (cost >= least) break;
    double images = images_within(lattice, cutoff, 0); /* a target's own */
    for (int n = 0; n < samples; n++)
      images += sources / samples * images_within(lattice, cutoff, distance[n]);
    cost += PER_IMAGE * images * (double)targets;
    if (cost < least) least = cost, best = (fs_splitting){cutoff, on_mesh < plainly};
  }
  return best;
}
