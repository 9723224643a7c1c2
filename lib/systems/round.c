/* The rounds in which a batch's small systems are summed together. */
#include "systems/choice.h"
#include "systems/steps.h"
#include "systems/systems.h"

/* A round's arrays on the host, with room for every system. */
typedef struct {
  int32_t *pending, count;
  fs_system_task *task;
  fs_periodic_task *periodic; /* null if no system repeats */
  fs_system_outcome *outcome;
} task_lists;

static size_t lay_out_lists(const fs_systems *systems, void *base, task_lists *lists) {
  fs_layout layout = {base, 0};
  const size_t count = systems->given.count;
  lists->pending = fs_take(&layout, count * sizeof *lists->pending);
  lists->task = fs_take(&layout, count * sizeof *lists->task);
  lists->periodic =
      systems->job.sorted.fraction[0] ? fs_take(&layout, count * sizeof *lists->periodic) : NULL;
  lists->outcome = fs_take(&layout, count * sizeof *lists->outcome);
  return layout.used;
}

static void list_tasks(fs_systems *systems, const fs_system_rules *rules, const task_lists *lists) {
  fs_system_sum *job = &systems->job;
  job->tasks = 0, job->tiles = job->runs = 0, job->ways = 0;
  for (int32_t i = 0; i < lists->count; i++) {
    const int32_t number = lists->pending[i];
    const fs_system *system = &systems->system[number];
    fs_periodic_task periodic = {0};
    const fs_system_way way =
        fs_choose_way(rules, system, fs_given_lattice(&systems->given, number), &periodic);
    if (way == FS_SERIAL) continue;
    if (lists->periodic) lists->periodic[job->tasks] = periodic;
    lists->task[job->tasks++] =
        (fs_system_task){number, system->first, system->count, way, job->tiles, job->runs};
    job->tiles += fs_ceil_div(system->count, FS_TILE_TARGETS), job->runs += fs_runs_of(&periodic);
    job->ways |= 1U << way | (way == FS_PLAIN_IN_FLOAT) << FS_PLAIN_IN_DOUBLE;
    if (periodic.cutoff == INFINITY && job->tail[periodic.tail].constant == 0)
      fs_fit_wire_tail(periodic.tail, &job->tail[periodic.tail]);
  }
  if (job->runs && job->smooth.exponent != rules->highest_exponent)
    fs_fit_smooth_part(rules->highest_exponent, &job->smooth);
}

static size_t lay_out_round(fs_system_sum *job, size_t sources, bool virial, void *base) {
  fs_layout layout = {base, 0};
  const size_t tasks = job->tasks, staged = job->ways >> FS_PLAIN_IN_DOUBLE & 1 ? sources : 0;
  job->task = fs_take(&layout, tasks * sizeof *job->task);
  job->periodic = fs_take(&layout, (job->ways >> FS_IMAGE_PAIRS & 1) * tasks * sizeof *job->periodic);
  job->strengths = fs_take(&layout, tasks * sizeof *job->strengths);
  job->outcome = fs_take(&layout, tasks * sizeof *job->outcome);
  job->run = fs_take(&layout, job->runs * sizeof *job->run);
  for (int k = 0; k < 2; k++) job->step[k] = fs_take(&layout, job->runs ? sources * sizeof(double) : 0);
  job->sites = fs_take(&layout, staged * sizeof(fs_result_double));
  job->reaches = fs_take(&layout, job->sorted.copy.length ? staged * sizeof(double) : 0);
  job->strain = virial ? fs_take(&layout, sources * sizeof *job->strain) : NULL;
  job->doubt = fs_take(&layout, sources * sizeof *job->doubt);
  return layout.used;
}

static farsum_status run_round(fs_engine *engine, bool virial, const task_lists *lists) {
  fs_systems *systems = engine->systems;
  fs_system_sum *job = &systems->job;
  const int64_t items = (int64_t)FS_SYSTEM_TEAM * job->tasks;
  FS_TRY(fs_reserve(fs_arena_of(engine), &systems->round, lay_out_round(job, engine->sources, virial, NULL)));
  (void)lay_out_round(job, engine->sources, virial, systems->round.data);
  FS_TRY(fs_copy(engine, job->task, lists->task, job->tasks * sizeof *job->task));
  if (job->ways >> FS_IMAGE_PAIRS & 1)
    FS_TRY(fs_copy(engine, (void *)job->periodic, lists->periodic, job->tasks * sizeof *job->periodic));
  FS_TRY(FS_RUN_STEP(engine, fs_open_task, job, items));
  if (job->runs) {
    fs_begin_phase(engine, FARSUM_REPORT_IMAGE_SECONDS);
    FS_TRY(FS_RUN_KERNEL(engine, fs_sum_system_waves, job));
    FS_TRY(fs_unless_cancelled(engine));
  }
  fs_begin_phase(engine, FARSUM_REPORT_P2P_SECONDS);
  FS_TRY(FS_RUN_KERNEL(engine, fs_sum_system_pairs, job));
  FS_TRY(fs_unless_cancelled(engine));
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  FS_TRY(FS_RUN_STEP(engine, fs_close_task, job, items));
  return fs_copy(engine, lists->outcome, job->outcome, job->tasks * sizeof *job->outcome);
}

/* Leaves pending those for which there is a finer way: double, or a higher exponent. */
static void judge_round(fs_systems *systems, double tolerance, task_lists *lists, fs_outcome *outcome) {
  lists->count = 0;
  for (int32_t i = 0; i < systems->job.tasks; i++) {
    const fs_system_outcome *found = &lists->outcome[i];
    if (found->doubt <= tolerance * tolerance) {
      systems->outcome[lists->task[i].system] = *found;
      outcome->estimated_error = fmax(outcome->estimated_error, sqrt(found->doubt));
      if (found->way != FS_PLAIN_IN_FLOAT && found->way < FS_NO_ROWS)
        outcome->accuracy.arithmetic = FS_DOUBLE;
    } else if (found->way == FS_PLAIN_IN_FLOAT ||
               (found->way == FS_IMAGE_PAIRS && lists->periodic[i].runs_in_a_line &&
                isfinite(found->largest[FS_POTENTIAL]))) {
      lists->pending[lists->count++] = lists->task[i].system;
    }
  }
}

farsum_status fs_sum_together(fs_engine *engine, const fs_request *request, fs_outcome *outcome) {
  fs_systems *systems = engine->systems;
  fs_system_sum *job = &systems->job;
  const fs_arrays *arrays = &engine->work->arrays;
  task_lists lists = {0};
  fs_system_rules rules;
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  FS_TRY(fs_reserve(&engine->context->host, &systems->lists, lay_out_lists(systems, NULL, &lists)));
  (void)lay_out_lists(systems, systems->lists.data, &lists);
  for (int32_t i = 0; i < systems->given.count; i++) {
    systems->outcome[i] = (fs_system_outcome){.way = systems->system[i].count ? FS_SERIAL : FS_NO_ROWS};
    if (systems->system[i].count) lists.pending[lists.count++] = i;
  }
  job->partners = engine->kin.partners, job->charge = arrays->charge, job->copies = arrays->rows.copies;
  for (int k = 0; k < 3; k++) job->dipole[k] = arrays->dipole[k];
  job->results = arrays->results, job->hessians = arrays->hessians;
  *outcome =
      (fs_outcome){.accuracy.arithmetic = FS_SINGLE, .direct = true, .measured_error = {NAN, NAN, NAN}};
  for (; lists.count && fs_rules_for_round(engine, request, outcome->passes, &rules); outcome->passes++) {
    list_tasks(systems, &rules, &lists);
    if (!job->tasks) break;
    FS_TRY(run_round(engine, request->virial, &lists));
    judge_round(systems, request->tolerance * request->optimism, &lists, outcome);
  }
  return FARSUM_OK;
}
