#include "systems/choice.h"

#include <float.h>

#include "systems/tasks.h"

#define FINEST_IN_FLOAT 5e-5

/* A softening length, in widths of the system, whose terms are still well within a float's range. */
#define LONGEST_IN_FLOAT 1e3

/* Of the cell's smallest width: nearer than this, fractions of the cell would lose a pair a digit. */
#define CLOSE 0.05

/* The cutoff stays clear of the images that are left out. A particle's own may lie just there, and must
 * cancel the one opposite. */
#define SHORT_OF_A_TIE (1 - 1e-9)

/* The first exponent is that of a tolerance so many times finer, with which most systems pass. */
#define FIRST_MARGIN 30.0
#define MARGIN_OF_A_VIRIAL 2.0
#define MARGIN_OF_DIPOLES 2.5
#define MARGIN_OF_A_HESSIAN 15.0

/* A crystal's errors grow as the 2/3 power of its particles. From so many on, that adds to the exponent. */
#define FEW_PARTICLES 64.0
#define MOST_FOR_SIZE 3.0

/* Measured, in pairs: a run's cost for each particle, and for its weights. */
#define RUN_COST 1.5
#define WEIGHTS_COST 60.0

static double exponent_for(const fs_request *request, int round) {
  const fs_form form = request->form;
  const double first = FIRST_MARGIN * (form.dipoles ? MARGIN_OF_DIPOLES : 1) *
                       (form.hessian      ? MARGIN_OF_A_HESSIAN
                        : request->virial ? MARGIN_OF_A_VIRIAL
                                          : 1);
  return fmin(log(first / request->tolerance) + 2 * (fs_power(2, round) - 1), FS_HIGHEST_EXPONENT);
}

bool fs_rules_for_round(const fs_engine *engine, const fs_request *request, int round,
                        fs_system_rules *rules) {
  const bool plain =
                 !request->form.dipoles && !request->form.hessian && !request->virial && !engine->excludes,
             on_device = fs_is_on_device(engine);
  const double digits = -log10(request->tolerance);
  const int32_t direct_below =
      engine->backend->tuning(digits, plain && request->tolerance >= FINEST_IN_FLOAT).direct_below;
  *rules = (fs_system_rules){
      .exponent = exponent_for(request, round),
      .highest_exponent = fmin(exponent_for(request, round) + MOST_FOR_SIZE, FS_HIGHEST_EXPONENT),
      .all_serial = request->order >= 0 || request->method == FARSUM_TREECODE || request->leaf_size ||
                    request->l2_bound || engine->context->host_tree,
      .plain = plain,
      .single = plain && round == 0 && request->tolerance >= FINEST_IN_FLOAT,
      .clouds = fs_is_cloud(engine->work->arrays.softening.kernel),
      .most_open = 3 * direct_below / 2,
      .serial = on_device ? 3e7 / fs_double_cost(engine) : 1.5e6,
      .serial_each = on_device ? 0 : 40 * digits * digits};
  return round == 0 || exponent_for(request, round - 1) < FS_HIGHEST_EXPONENT;
}

static double padded(const fs_system *system) { return 8 * (double)fs_ceil_div(system->count, 8); }

static double choose_for_wire(const fs_system *system, const fs_lattice *lattice, fs_periodic_task *task) {
  const double period = fs_length(lattice->edge[0]), furthest = hypot(system->width / period, 0.5);
  *task = (fs_periodic_task){.cutoff = INFINITY, .images = {0, 1, 1}, .steepness = 2 / period};
  while (task->tail < FS_TAIL_LEVELS && fs_tail_start(task->tail) < 2 * furthest) task->tail++;
  task->images[0] = 2 * (fs_tail_start(task->tail) + FS_TAIL_NODES) - 1;
  task->rounding = DBL_EPSILON / (period + system->width);
  /* These pairs need no screening, and a wire's own plan takes a tree. */
  return task->tail < FS_TAIL_LEVELS ? padded(system) * system->count * task->images[0] / 8 : INFINITY;
}

typedef struct {
  double exponent, thickness; /* the latter of a slab; else negative */
  double edge[2], width[3];
} cell_measures;

static double height_of(const cell_measures *cell, double cutoff) {
  return cell->thickness < 0 ? cell->width[2] : 2 * (cell->thickness + cutoff);
}

/* Sets the most turns along two edges, and the runs in a line. */
static double count_runs(const cell_measures *cell, double cutoff, double counts[3]) {
  const double turns = 2 * cell->exponent / (FS_TWO_PI * cutoff);
  counts[0] = floor(turns * cell->edge[0]), counts[1] = floor(turns * cell->edge[1]);
  counts[2] = floor(2 * turns * height_of(cell, cutoff) / FS_RUN_WAVES) + 1;
  return (counts[0] + 1) * (2 * counts[1] + 1) * counts[2];
}

/* So many images along an edge hold all within as many half widths. Returns the least cost. */
static double choose_cutoff(const cell_measures *cell, const fs_system *system, double most,
                            fs_periodic_task *task) {
  const double pairs = padded(system) * system->count, run_cost = RUN_COST * padded(system) + WEIGHTS_COST;
  double least = most, counts[3];
  for (int32_t images[3] = {1, 1, 1}; pairs * images[0] * images[1] * images[2] < least;) {
    int shortest = 0;
    for (int a = 1; a < (cell->thickness < 0 ? 3 : 2); a++)
      if (images[a] * cell->width[a] < images[shortest] * cell->width[shortest]) shortest = a;
    const double cutoff = SHORT_OF_A_TIE * images[shortest] * cell->width[shortest] / 2,
                 cost =
                     pairs * images[0] * images[1] * images[2] + run_cost * count_runs(cell, cutoff, counts);
    if (cost < least) {
      least = cost;
      *task = (fs_periodic_task){.cutoff = cutoff,
                                 .images = {images[0], images[1], images[2]},
                                 .turns = {(int32_t)counts[0], (int32_t)counts[1]},
                                 .runs_in_a_line = (int32_t)counts[2]};
    }
    images[shortest]++;
  }
  return least;
}

/* Scattered errors go as in Kolafa and Perram (1992, Mol. Sim. 9, 351). Coherent ones are those of a net
 * charge and of a crystal's peaks. The particles may fill no more of a long cell than the cutoff spans. */
static void expect_errors(const cell_measures *cell, fs_periodic_task *task) {
  const double omitted = exp(-cell->exponent), cutoff = task->cutoff;
  double volume = task->split.volume;
  for (int a = 0; a < 3; a++)
    volume *= fmin(2 * cutoff / (a < 2 ? cell->width[a] : height_of(cell, cutoff)), 1);
  task->scattered = 2 * omitted * sqrt(cutoff / volume) / cell->exponent;
  task->coherent = 16 * omitted * cutoff * cutoff / (volume * cell->exponent * sqrt(cell->exponent));
  task->own = 1.5 * omitted / cutoff;
  task->steepness = task->wave_cutoff;
  task->rounding = 0.05 * DBL_EPSILON * task->split.alpha;
}

static double choose_for_cell(const fs_system_rules *rules, const fs_system *system,
                              const fs_lattice *lattice, double most, fs_periodic_task *task) {
  const bool slab = lattice->periodic == 2;
  const double exponent =
      fmin(rules->exponent + log(fmax(system->count / FEW_PARTICLES, 1)) * 2 / 3, rules->highest_exponent);
  cell_measures cell = {
      exponent, slab ? system->width : -1, {fs_length(lattice->edge[0]), fs_length(lattice->edge[1])}, {0}};
  for (int a = 0; a < 3; a++) cell.width[a] = 1 / fs_length(lattice->dual[a]);
  const double cost = choose_cutoff(&cell, system, most, task);
  if (cost >= most) return INFINITY;
  const double height = height_of(&cell, task->cutoff);
  task->last_axis = slab ? 1 / height : 1;
  task->exponent = exponent, task->wave_cutoff = 2 * exponent / task->cutoff;
  task->split = (fs_split){.alpha = sqrt(exponent) / task->cutoff,
                           .volume = fs_lattice_volume(lattice) / task->last_axis,
                           .end = slab ? height / 2 : 0};
  for (int k = 0; slab && k < 3; k++) task->split.normal[k] = lattice->edge[2][k];
  expect_errors(&cell, task);
  return cost;
}

static fs_system_way choose_in_open_space(const fs_system_rules *rules, const fs_system *system) {
  if (system->count > rules->most_open || !fs_is_usual(system->width, FS_LARGEST_USUAL_LENGTH))
    return FS_SERIAL;
  if (!rules->plain) return FS_OPEN_PAIRS;
  return rules->single && system->count > FS_TILE_TARGETS &&
                 system->longest < LONGEST_IN_FLOAT * system->width
             ? FS_PLAIN_IN_FLOAT
             : FS_PLAIN_IN_DOUBLE;
}

fs_system_way fs_choose_way(const fs_system_rules *rules, const fs_system *system, const fs_lattice *lattice,
                            fs_periodic_task *periodic) {
  if (rules->all_serial || system->count > FS_MOST_TOGETHER ||
      !fs_is_usual(system->longest, FS_LARGEST_USUAL_LENGTH))
    return FS_SERIAL;
  if (!lattice->periodic) return choose_in_open_space(rules, system);
  if (rules->clouds && system->longest > 0) return FS_SERIAL; /* the kernel softens only a nearest image */
  const double narrowest = fs_smallest_width(lattice),
               most = rules->serial + rules->serial_each * system->count,
               longest = fs_length(lattice->edge[lattice->periodic - 1]) + system->width;
  if (!fs_is_usual(narrowest, FS_LARGEST_USUAL_LENGTH) || !fs_is_usual(longest, FS_LARGEST_USUAL_LENGTH))
    return FS_SERIAL;
  const double cost = lattice->periodic == 1 ? choose_for_wire(system, lattice, periodic)
                                             : choose_for_cell(rules, system, lattice, most, periodic);
  periodic->close = CLOSE * narrowest, periodic->slack = DBL_EPSILON * longest / periodic->close;
  return cost < most ? FS_IMAGE_PAIRS : FS_SERIAL;
}
