/* Builds the hierarchy of hierarchy.h. */
#include "molecules/polar/polar.h"

typedef struct {
  fs_hierarchy_job job;
  int32_t *order[2], *reorder, *start;
} sorting;

static size_t lay_out(sorting *sort, void *base) {
  fs_hierarchy *all = &sort->job.hierarchy;
  const size_t atoms = all->atoms;
  fs_layout layout = {base, 0};
  all->site = fs_take(&layout, atoms * sizeof *all->site);
  all->node = fs_take(&layout, fs_count_nodes(all) * sizeof *all->node);
  sort->job.key = fs_take(&layout, atoms * sizeof *sort->job.key);
  int32_t **const indices[] = {&sort->job.digit, &sort->order[0], &sort->order[1], &sort->reorder};
  for (int i = 0; i < 4; i++) *indices[i] = fs_take(&layout, atoms * sizeof(int32_t));
  sort->start = fs_take(&layout, ((1 << FS_DIGIT_BITS) + 1) * sizeof(int32_t));
  return layout.used;
}

static farsum_status bound_nodes(const fs_engine *engine, fs_hierarchy_job *job) {
  for (job->level = 0; job->level <= job->hierarchy.top; job->level++)
    FS_TRY(FS_RUN_STEP(engine, fs_bound_node, job, fs_nodes_at(&job->hierarchy, job->level)));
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

farsum_status fs_build_hierarchy(const fs_engine *engine, fs_buffer *room, const fs_polar_model *model,
                                 int32_t atoms, const fs_vector *half, fs_hierarchy *built) {
  sorting sort = {.job = {.model = *model, .hierarchy.atoms = atoms, .half = half}};
  fs_hierarchy *all = &sort.job.hierarchy;
  for (;; all->top++) {
    all->level_start[all->top + 1] =
        all->level_start[all->top] + (int32_t)fs_ceil_div(atoms, fs_atoms_in_node(all->top));
    if (fs_nodes_at(all, all->top) <= 1) break;
  }
  FS_TRY(fs_reserve(fs_arena_of(engine), room, lay_out(&sort, NULL)));
  (void)lay_out(&sort, room->data);
  *built = *all;
  if (atoms) FS_TRY(sort_sites(engine, &sort));
  return bound_nodes(engine, &sort.job);
}

farsum_status fs_note_born_radii(const fs_engine *engine, const fs_polar_model *model,
                                 const fs_hierarchy *all) {
  fs_hierarchy_job job = {.model = *model, .hierarchy = *all};
  FS_TRY(FS_RUN_STEP(engine, fs_note_born_radius, &job, all->atoms));
  return bound_nodes(engine, &job);
}
