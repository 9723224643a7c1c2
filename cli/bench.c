/* farsum bench: time against N, beside the direct sum. */
#include "commands.h"
#include "console.h"
#include "study.h"
#include "workload.h"
#include <stdlib.h>
#include <string.h>

static const char drawing[] =
    "set logscale x\nset format x '%g'\nset xlabel 'particles'\nset ylabel 'seconds'\n"
    "set key bottom right\n"
    "plot $data using 'n':'seconds' title 'farsum, tree included' pt 7, "
    "$data using 'n':'direct_seconds' title 'direct sum (hollow: scaled up)' pt 4 lc 2, "
    "$data using 'n':(column('direct_targets') == column('n') ? column('direct_seconds') : NaN) "
    "with points notitle pt 5 lc 2\n"
    "set ylabel 'seconds in each phase'\nset key outside top right\n"
    "plot for [phase in 'tree p2p p2m m2m control m2l p2l l2l l2p m2p softening image'] "
    "$data using 'n':(column(phase . '_seconds')) title phase\n";

typedef struct {
  double seconds;
  int64_t targets; /* fewer than the sources if `seconds` was scaled up */
} direct_time;

typedef struct {
  int64_t count;
  bool wins; /* with expansions: for a small input the library sums directly too */
} comparison;

static rows first_rows(const rows *all, int64_t count) {
  return (rows){.row = all->row, .count = count, .length = all->length, .frames = all->frames};
}

/* 100, 300, 1000, ... and then `largest`. */
static integer_list default_sizes(int64_t largest) {
  integer_list sizes = {0};
  for (int64_t n = 100; n < largest; n = sizes.count % 2 ? 3 * n : n / 3 * 10) sizes.value[sizes.count++] = n;
  sizes.value[sizes.count++] = largest;
  return sizes;
}

/* Takes more and more targets until a run is long enough to scale up. Only the pairs' time is scaled. */
static bool time_direct_with(solver *direct, const options *given, const rows *sources, direct_time *result) {
  const double long_enough = 0.25;
  int64_t enough_to_fill = given->backend == FARSUM_BACKEND_CUDA ? 1 << 18 : 1 << 11;
  for (int64_t count = enough_to_fill;; count *= 4) {
    bool all = 2 * count >= sources->count;
    rows subset = first_rows(sources, all ? sources->count : count);
    const rows *targets = all ? NULL : &subset;
    run_record run;
    if (!solver_run(direct, sources, targets, 0, &run)) return false;
    if (!all && run.report[FARSUM_REPORT_P2P_SECONDS] < long_enough) continue;
    if (!solver_time(direct, sources, targets, given->repeats, &run)) return false;
    double untimed_share = (double)(sources->count - subset.count) / (double)subset.count;
    *result =
        (direct_time){run.seconds + untimed_share * run.report[FARSUM_REPORT_P2P_SECONDS], subset.count};
    return true;
  }
}

/* At the same accuracy, on the back end that the fast run used, and always in open space: a periodic direct
 * sum goes through dozens of images, which would flatter the fast method. */
static bool time_direct(const options *given, const run_record *fast, const rows *sources,
                        direct_time *result) {
  options changed = *given;
  changed.method = FARSUM_DIRECT;
  changed.backend = (int64_t)fast->report[FARSUM_REPORT_BACKEND];
  changed.leaf_size = 0;
  rows without_images = *sources;
  without_images.frames.frame = &(frame){.count = sources->count};
  solver direct;
  bool ok = solver_open(&direct, &changed) && time_direct_with(&direct, &changed, &without_images, result);
  solver_close(&direct);
  return ok;
}

static bool measure_both(const options *given, solver *fast, const rows *sample, run_record *run,
                         direct_time *direct) {
  progress_stage("N = %lld", (long long)sample->count);
  if (!solver_measure(fast, sample, given, run)) return false;
  progress_stage("N = %lld: direct sum", (long long)sample->count);
  return time_direct(given, run, sample, direct);
}

/* The crossover is where the last loss turns into a win. */
static void describe_crossover(const comparison *all, int count, char *text, size_t size) {
  int first_win = count;
  while (first_win > 0 && all[first_win - 1].wins) first_win--;
  if (first_win == count) {
    snprintf(text, size, "above N = %lld", (long long)all[count - 1].count);
  } else if (first_win == 0) {
    snprintf(text, size, "below N = %lld", (long long)all[0].count);
  } else {
    snprintf(text, size, "between N = %lld and %lld", (long long)all[first_win - 1].count,
             (long long)all[first_win].count);
  }
}

bool run_bench(const options *given, solver *fast, rows *sources) {
  if (sources->count == 0) return FAIL("there are no particles to measure");
  integer_list sizes = given->sizes.count ? given->sizes : default_sizes(sources->count);
  if (sizes.value[sizes.count - 1] > sources->count)
    return FAIL("--sizes goes past the %lld particles of %s", (long long)sources->count, given->input);
  if (given->input) shuffle_rows(sources, (uint32_t)given->seed);

  study table = {0};
  comparison comparisons[LONGEST_LIST];
  bool scaled = false;
  for (int i = 0; i < sizes.count; i++) {
    rows sample = first_rows(sources, sizes.value[i]);
    run_record run;
    direct_time direct;
    if (!measure_both(given, fast, &sample, &run, &direct)) return false;

    double speedup = direct.seconds / run.seconds;
    bool expanded = run.report[FARSUM_REPORT_METHOD] != FARSUM_DIRECT;
    comparisons[i] = (comparison){sample.count, expanded && speedup > 1};
    scaled |= direct.targets < sample.count;
    study_begin_row(&table, sample.count, &run);
    study_add(&table, "direct_seconds", "%.4g", direct.seconds);
    study_add(&table, "direct_targets", "%lld", (long long)direct.targets);
    study_add(&table, "speedup", "%.2f", speedup);
    study_end_row(&table, &run);
  }

  char crossover[64], remarks[512];
  describe_crossover(comparisons, sizes.count, crossover, sizeof crossover);
  bool periodic = cell_dimensions(&sources->frames.frame->cell);
  snprintf(remarks, sizeof remarks, "\nThe crossover with the direct sum%s lies %s.\n%s%s",
           periodic ? " in open space" : "", crossover,
           periodic ? "With the cell's images a direct sum takes longer, so speedup is a lower bound.\n" : "",
           scaled ? "Where direct_targets is below n, direct_seconds is scaled up from that many targets.\n"
                  : "");
  return study_show(&table, given, remarks, drawing);
}
