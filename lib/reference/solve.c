/* Puts the parts of the reference together. */
#include "base/parallel.h"
#include "reference/profile.h"
#include "reference/splitting.h"
#include "reference/waves.h"

typedef struct {
  const fs_reference_sources *given;
  int64_t targets;
  fs_exact *exact;
  int threads;
  fs_reference_system system;
  double *high[3], *low[3], *coordinate[3]; /* what `system` points to */
  fs_waves waves;
  char *scratch; /* for each thread */
} solver;

static void point_into(solver *s, fs_layout *layout) {
  fs_reference_system *system = &s->system;
  const size_t bytes = s->given->count * sizeof(double);
  for (int k = 0; k < 3; k++) {
    system->sources.position[k] = s->high[k] = fs_take(layout, bytes);
    system->low[k] = s->low[k] = fs_take(layout, bytes);
    system->coordinate[k] = s->coordinate[k] = fs_take(layout, bytes);
  }
}

static fs_wide_vector wrapped_source(const solver *s, int64_t j) {
  double position[3], low[3];
  for (int k = 0; k < 3; k++)
    position[k] = s->given->position[k][j], low[k] = s->given->low[0] ? s->given->low[k][j] : 0;
  return fs_reference_wrap(&s->system.lattice, position, low);
}

static void place_sources(void *context, int64_t begin, int64_t end, int worker) {
  const solver *s = context;
  const fs_wide_vector origin = wrapped_source(s, 0);
  (void)worker;
  for (int64_t j = begin; j < end; j++) {
    const fs_wide_vector at = wrapped_source(s, j);
    double coordinate[3];
    fs_reference_coordinates(&s->system.lattice, &at, &origin, coordinate);
    for (int k = 0; k < 3; k++) {
      s->high[k][j] = at.high[k];
      s->low[k][j] = at.low[k];
      s->coordinate[k][j] = coordinate[k];
    }
  }
}

fs_wide fs_reference_net_charge(const fs_reference_sources *sources) {
  fs_wide sum = {0};
  for (int64_t j = 0; j < sources->count; j++) sum = fs_wide_add(sum, (fs_wide){.high = sources->charge[j]});
  return sum;
}

static void locate(const solver *s, const double position[3], double coordinate[3]) {
  const fs_wide_vector origin = wrapped_source(s, 0),
                       at = fs_reference_wrap(&s->system.lattice, position, (double[3]){0});
  fs_reference_coordinates(&s->system.lattice, &at, &origin, coordinate);
}

/* Along an open direction, of the sources and of the targets that their waves reach. */
static double find_extent(const solver *s, int direction) {
  double least = 0, most = 0;
  for (int64_t j = 0; j < s->given->count; j++) {
    least = fmin(least, s->coordinate[direction][j]);
    most = fmax(most, s->coordinate[direction][j]);
  }
  double beyond = 0;
  for (int64_t i = 0; i < s->targets; i++) {
    double coordinate[3];
    locate(s, s->exact[i].position, coordinate);
    beyond = fmax(beyond, fmax(least - coordinate[direction], coordinate[direction] - most));
  }
  return most - least + fmin(beyond, fs_waves_reach(&s->system.lattice));
}

/* Like its parts, it only measures the memory if the layout has no base. */
static bool find_amplitudes(solver *s, bool mesh, fs_layout *layout) {
  s->waves.amplitude = fs_take(layout, fs_waves_count(&s->waves) * sizeof(double[2]));
  s->scratch = fs_take(layout, s->threads * fs_waves_scratch_bytes(&s->waves));
#ifdef HAVE_FFTW
  if (mesh) return fs_waves_sum_on_mesh(&s->waves, layout, s->threads);
#endif
  (void)mesh;
  fs_waves_sum_plainly(&s->waves, layout, s->threads);
  return true;
}

static void add_in_space(const fs_reference_lattice *lattice, const fs_reference_field *field,
                         fs_exact *target) {
  static const int row[6] = {0, 1, 2, 0, 0, 1}, column[6] = {0, 1, 2, 1, 2, 2};
  const double(*dual)[3] = lattice->dual;
  target->potential = (double)(target->potential + field->value);
  for (int k = 0; k < 3; k++) {
    long double sum = target->gradient[k];
    for (int i = 0; i < 3; i++) sum += field->first[i] * dual[i][k];
    target->gradient[k] = (double)sum;
  }
  for (int k = 0; k < 6; k++) {
    long double sum = target->hessian[k];
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 3; j++)
        sum += field->second[FS_MAX(i, j)][FS_MIN(i, j)] * dual[i][row[k]] * dual[j][column[k]];
    target->hessian[k] = (double)sum;
  }
}

/* The limit, for long waves, of what the Gaussians take off 4 pi / (V k^2). */
static long double mean_of_gaussians(const solver *s, const fs_exact *target) {
  const fs_reference_sources *sources = s->given;
  if (sources->kernel != FARSUM_GAUSSIAN || !sources->length || s->system.lattice.rank < 3) return 0;
  long double sum = s->system.net_charge * target->length * target->length;
  for (int64_t j = 0; j < sources->count; j++)
    sum += (long double)sources->charge[j] * sources->length[j] * sources->length[j];
  return 2 * FS_REFERENCE_PI * sum / s->system.lattice.volume;
}

static void solve_targets(void *context, int64_t begin, int64_t end, int worker) {
  const solver *s = context;
  const fs_reference_lattice *lattice = &s->system.lattice;
  for (fs_exact *target = s->exact + begin; target < s->exact + end; target++) {
    fs_reference_near(&s->system, target);
    if (lattice->rank == 0) continue;
    double coordinate[3];
    locate(s, target->position, coordinate);
    fs_reference_field smooth = {.value = mean_of_gaussians(s, target)};
    const double gap = fs_reference_add_mean(&s->system, coordinate, &smooth);
    if (s->waves.rows && gap < fs_waves_reach(lattice))
      fs_waves_add(&s->waves, coordinate, s->scratch + worker * fs_waves_scratch_bytes(&s->waves), &smooth);
    add_in_space(lattice, &smooth, target);
  }
}

static farsum_status prepare_sources(solver *s, fs_arena *arena, fs_buffer *room, size_t *used) {
  fs_layout layout = {0};
  point_into(s, &layout);
  FS_TRY(fs_reserve(arena, room, *used = layout.used));
  point_into(s, &(fs_layout){.base = room->data});
  fs_parallel_for(s->threads, s->given->count, 4096, place_sources, s);
  const fs_wide net = fs_reference_net_charge(s->given);
  s->system.net_charge = (long double)net.high + net.low;
  if (s->given->anchor) locate(s, s->given->anchor, s->system.anchor);
  return FARSUM_OK;
}

/* The sources hold the first `used` bytes of the room. */
static farsum_status prepare_waves(solver *s, fs_splitting splitting, fs_arena *arena, fs_buffer *room,
                                   size_t used) {
  fs_reference_system *system = &s->system;
  double extent[3] = {0};
  for (int i = system->lattice.rank; i < 3; i++) extent[i] = find_extent(s, i);
  if (splitting.cutoff == 0) splitting = fs_cheapest_splitting(system, extent, s->targets, s->exact);
  system->cutoff = splitting.cutoff;
  system->alpha = FS_REFERENCE_DECAY / splitting.cutoff;
  if (!fs_waves_choose(system, splitting.cutoff, extent, &s->waves))
    return fs_fail(arena->error, FARSUM_ERROR_RANGE, "the reference's cutoff of %g needs too many waves",
                   splitting.cutoff);
  if (s->waves.rows == 0) return FARSUM_OK;

  fs_layout layout = {.used = used};
  find_amplitudes(s, splitting.mesh, &layout);
  FS_TRY(fs_extend(arena, room, layout.used, used));
  layout = (fs_layout){.base = room->data};
  point_into(s, &layout);
  if (!find_amplitudes(s, splitting.mesh, &layout))
    return fs_fail(arena->error, FARSUM_ERROR_OUT_OF_MEMORY, "FFTW could not plan the reference's transform");
  fs_waves_screen(&s->waves, s->threads);
  return FARSUM_OK;
}

farsum_status fs_reference_solve_split(const fs_reference_sources *sources, fs_splitting splitting,
                                       bool hessian, int64_t targets, fs_exact *exact, fs_arena *arena,
                                       fs_buffer *room, int threads) {
  solver s = {
      sources, targets, exact, threads,
      .system = {.sources = *sources,
                 .lattice = fs_reference_lattice_of(sources->cell, sources->cell_low, sources->periodic),
                 .hessian = hessian}};
  const bool periodic = s.system.lattice.rank > 0;
  if (sources->count == 0 || targets == 0 || (!periodic && !sources->partner_offset)) {
    fs_reference_sum(sources, hessian, targets, exact, threads);
    return FARSUM_OK;
  }
  if (periodic) {
    size_t used = 0;
    FS_TRY(prepare_sources(&s, arena, room, &used));
    FS_TRY(prepare_waves(&s, splitting, arena, room, used));
  }
  fs_watched_for(sources->progress, threads, targets, 1, solve_targets, &s);
  return FARSUM_OK;
}

farsum_status fs_reference_solve(const fs_reference_sources *sources, bool hessian, int64_t targets,
                                 fs_exact *exact, fs_arena *arena, fs_buffer *room, int threads) {
  return fs_reference_solve_split(sources, (fs_splitting){0}, hessian, targets, exact, arena, room, threads);
}
