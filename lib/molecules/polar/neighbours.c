#include "boxes/steps.h"
#include "molecules/polar/polar.h"
#include "periodic/steps.h"

/* Of the tolerance: the relative change in a pair's term that is left out. Such pairs are distant, so their
 * terms are small, but there are hundreds. */
#define SHARE_OF_TAILS 0.3

/* Damping that reaches over more cells than this is a mistake in the units. */
enum { MOST_IMAGES = 4 };

typedef struct {
  fs_hierarchy_job job;
  int32_t *order[2], *reorder, *start;
} sorting;

static size_t lay_out(fs_polar_sum *sum, void *base, sorting *sort) {
  fs_hierarchy *all = &sort->job.hierarchy;
  const size_t atoms = all->atoms, nodes = all->level_start[all->top + 1];
  fs_layout layout = {base, 0};
  all->site = fs_take(&layout, atoms * sizeof *all->site);
  all->node = fs_take(&layout, nodes * sizeof *all->node);
  sum->born.node = fs_take(&layout, sum->model.solute ? nodes * sizeof *sum->born.node : 0);
  sum->born.site = fs_take(&layout, sum->model.solute ? atoms * sizeof *sum->born.site : 0);
  sum->close.lists.start = fs_take(&layout, (atoms + 1) * sizeof(int32_t));
  sum->close.sums = fs_take(&layout, atoms * sizeof *sum->close.sums);
  sort->job.key = fs_take(&layout, atoms * sizeof *sort->job.key);
  int32_t **const indices[] = {&sort->job.digit, &sort->order[0], &sort->order[1], &sort->reorder};
  for (int i = 0; i < 4; i++) *indices[i] = fs_take(&layout, atoms * sizeof(int32_t));
  sort->start = fs_take(&layout, ((1 << FS_DIGIT_BITS) + 1) * sizeof(int32_t));
  return layout.used;
}

static int32_t nodes_at(const fs_hierarchy *all, int level) {
  return all->level_start[level + 1] - all->level_start[level];
}

static farsum_status bound_nodes(const fs_engine *engine, fs_hierarchy_job *job) {
  for (job->level = 0; job->level <= job->hierarchy.top; job->level++)
    FS_TRY(FS_RUN_STEP(engine, fs_bound_node, job, nodes_at(&job->hierarchy, job->level)));
  return FARSUM_OK;
}

static farsum_status sort_sites(const fs_engine *engine, sorting *sort) {
  fs_hierarchy_job *job = &sort->job;
  const int32_t atoms = job->hierarchy.atoms;
  fs_tally extent;
  double width = 0;
  FS_TRY(FS_RUN_TALLY(engine, fs_survey_atom, &job->model, atoms, &extent));
  for (int k = 0; k < 3; k++)
    job->corner[k] = extent.least[k], width = fmax(width, extent.most[k] - extent.least[k]);
  job->per_length = width > 0 ? ((1 << FS_CURVE_LEVELS) - 1) / width : 0, job->reorder = sort->reorder;
  FS_TRY(FS_RUN_STEP(engine, fs_find_curve_key, job, atoms));
  for (int digit = 0; digit < FS_KEY_DIGITS; digit++) {
    job->shift = FS_DIGIT_BITS * digit, job->next_order = sort->order[digit % 2];
    FS_TRY(FS_RUN_STEP(engine, fs_take_digit, job, atoms));
    FS_TRY(
        FS_RUN_KERNEL(engine, fs_sort_by_key,
                      (&(fs_key_sort){job->digit, atoms, 1 << FS_DIGIT_BITS, sort->reorder, sort->start})));
    job->order = job->next_order;
  }
  return FS_RUN_STEP(engine, fs_place_site, job, atoms);
}

static farsum_status set_ranges(const fs_polar_sum *sum, double left_out, fs_close_lists *job) {
  const fs_lattice *lattice = &sum->model.lattice;
  double tail[FS_RADIAL_POWERS];
  job->thole_end = 0;
  do fs_thole_tails(job->thole_end += 0.5, tail);
  while (tail[4] > left_out);
  job->thole_reach = sum->model.polarizable ? fs_square(cbrt(job->thole_end / sum->terms->least_thole)) : 0;
  job->solvent_end = sum->model.solute ? -FS_KIRKWOOD_CONSTANT * log(left_out) : 0;
  const double range = sqrt(job->thole_reach) * fs_square(sum->terms->longest_damping);
  for (int k = 0; k < lattice->periodic; k++) {
    const double cells = ceil(range * fs_length(lattice->dual[k]));
    if (cells > MOST_IMAGES)
      return fs_fail(&sum->engine->context->error, FARSUM_ERROR_CELL,
                     "dampings: they reach %g, which is over %d widths of the cell", range, MOST_IMAGES);
    job->images[k] = (int)cells;
  }
  return FARSUM_OK;
}

/* Those whose terms change by more than `left_out`. */
static farsum_status list_pairs(const fs_polar_sum *sum, double left_out, int64_t stride, fs_buffer *room,
                                fs_close_lists *lists) {
  const fs_engine *engine = sum->engine;
  const int32_t atoms = sum->model.atoms, count = (int32_t)fs_ceil_div(atoms, stride);
  fs_tally pairs;
  FS_TRY(set_ranges(sum, left_out, lists));
  lists->stride = stride, lists->entry = NULL;
  fs_close_listing job = {sum->model, sum->close.hierarchy, *lists};
  FS_TRY(FS_RUN_TEAMS(engine, fs_list_close_pairs, &job, count));
  FS_TRY(FS_RUN_TALLY(engine, fs_count_close_pairs, lists, count, &pairs));
  if (pairs.sum[0] > INT32_MAX || (double)fs_count_images(lists) * atoms > UINT32_MAX)
    return fs_fail(
        &engine->context->error, FARSUM_ERROR_COUNT,
        "sources: %.2g pairs are within the range of the damping or the solvent, where 2e9 are the most",
        pairs.sum[0]);
  FS_TRY(fs_reserve(fs_arena_of(engine), room, (size_t)(pairs.sum[0] + 1) * sizeof *lists->entry));
  FS_TRY(FS_RUN_STEP(engine, fs_clear_count, (&(fs_counts){lists->start + count, 1}), 1));
  FS_TRY(FS_RUN_KERNEL(engine, fs_add_up, (&(fs_counts){lists->start, count + 1})));
  job.lists.entry = lists->entry = room->data;
  return FS_RUN_TEAMS(engine, fs_list_close_pairs, &job, count);
}

farsum_status fs_weigh_solutes(fs_polar_sum *sum) {
  fs_born_job *job = &sum->born;
  for (job->level = 0; job->level <= job->hierarchy.top; job->level++)
    FS_TRY(FS_RUN_STEP(sum->engine, fs_weigh_node, job, nodes_at(&job->hierarchy, job->level)));
  return FARSUM_OK;
}

static farsum_status find_born_radii(fs_polar_sum *sum, fs_hierarchy_job *job) {
  fs_born_job *born = &sum->born;
  born->model = sum->model, born->hierarchy = job->hierarchy, born->stride = 1;
  born->contact = sum->terms->contact, born->tolerance = sum->tolerance;
  FS_TRY(fs_weigh_solutes(sum));
  FS_TRY(FS_RUN_IN_TEAMS(sum->engine, fs_find_born_radius, born, sum->model.atoms));
  FS_TRY(FS_RUN_STEP(sum->engine, fs_note_born_radius, born, sum->model.atoms));
  return bound_nodes(sum->engine, job);
}

farsum_status fs_find_neighbours(fs_polar_sum *sum) {
  fs_engine *engine = sum->engine;
  const int32_t atoms = sum->model.atoms;
  sorting sort = {.job = {.model = sum->model, .hierarchy.atoms = atoms}};
  fs_hierarchy *all = &sort.job.hierarchy;
  if (!sum->model.polarizable && !sum->model.solute) return FARSUM_OK;
  for (;; all->top++) {
    all->level_start[all->top + 1] =
        all->level_start[all->top] + (int32_t)fs_ceil_div(atoms, fs_atoms_in_node(all->top));
    if (nodes_at(all, all->top) == 1) break;
  }
  FS_TRY(fs_reserve(fs_arena_of(engine), &sum->room->neighbours, lay_out(sum, NULL, &sort)));
  (void)lay_out(sum, sum->room->neighbours.data, &sort);
  fs_begin_phase(engine, FARSUM_REPORT_EXCLUSION_SECONDS);
  FS_TRY(sort_sites(engine, &sort));
  FS_TRY(bound_nodes(engine, &sort.job));
  sum->close.model = sum->model, sum->close.hierarchy = *all;
  if (sum->model.solute) FS_TRY(find_born_radii(sum, &sort.job));
  return list_pairs(sum, SHARE_OF_TAILS * sum->tolerance, 1, &sum->room->lists[0], &sum->close.lists);
}

static size_t lay_out_check(void *base, fs_close_job *close, fs_born_job *born) {
  const size_t atoms = close->model.atoms;
  fs_layout layout = {base, 0};
  close->sums = fs_take(&layout, atoms * sizeof *close->sums);
  close->lists.start = fs_take(&layout, (atoms + 1) * sizeof(int32_t));
  born->pull = fs_take(&layout, atoms * sizeof *born->pull);
  born->model.born_radius = fs_take(&layout, atoms * sizeof(double));
  return layout.used;
}

farsum_status fs_verify_neighbours(fs_polar_sum *sum, double squared_forces) {
  fs_engine *engine = sum->engine;
  const int64_t atoms = sum->model.atoms, stride = FS_MAX(atoms / sum->samples, 1),
                samples = fs_ceil_div(atoms, stride);
  fs_close_job close = sum->close;
  fs_born_job born = sum->born;
  fs_tally found;
  born.stride = stride, born.tolerance = 0;
  FS_TRY(fs_reserve(fs_arena_of(engine), &sum->room->checks, lay_out_check(NULL, &close, &born)));
  (void)lay_out_check(sum->room->checks.data, &close, &born);
  fs_polar_check check = {
      close.hierarchy, stride, {sum->close.sums, close.sums}, .prefactor = sum->prefactor};
  fs_begin_phase(engine, FARSUM_REPORT_VERIFY_SECONDS);
  FS_TRY(list_pairs(sum, 1e-16, stride, &sum->room->lists[1], &close.lists));
  FS_TRY(FS_RUN_TEAMS(engine, fs_correct_energy, &close, samples));
  if (sum->model.solute) {
    FS_TRY(FS_RUN_IN_TEAMS(engine, fs_find_born_radius, &born, samples));
    FS_TRY(FS_RUN_IN_TEAMS(engine, fs_pull_by_born_radii, &born, samples));
    check.born_pull[0] = sum->born.pull, check.born_pull[1] = born.pull;
    check.born_radius[0] = sum->model.born_radius, check.born_radius[1] = born.model.born_radius;
  }
  FS_TRY(FS_RUN_TALLY(engine, fs_compare_atom, &check, samples, &found));
  const double of_forces = found.sum[0] > 0 ? found.sum[0] * (double)atoms / squared_forces : 0;
  sum->measured_error = sqrt(fmax(of_forces, found.sum[1]) / (double)samples);
  if (sum->measured_error <= sum->tolerance) return FARSUM_OK;
  return fs_fail(&engine->context->error, FARSUM_ERROR_ACCURACY,
                 "tolerance: the damping and the solvent are off by %.2g; choose a finer one",
                 sum->measured_error);
}
