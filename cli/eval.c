/* farsum eval: the potential and its gradient. */
#include "commands.h"
#include "console.h"
#include "io/formats.h"
#include "softening.h"
#include <math.h>

static bool load_targets(const options *given, rows *targets) {
  /* Once the sources are in another order than x, y, z, q, four unnamed columns here may be too. */
  read_request request = {.path = given->targets,
                          .columns = given->target_columns,
                          .columns_option = "--target-columns",
                          .needed = 3,
                          .widest_unnamed = given->columns ? 3 : ROW_WIDTH,
                          .decimal_comma = given->decimal_comma,
                          .output = given->output};
  return read_particles(&request, targets) &&
         (!targets->labels.types || soften_by_type(&given->softening, given->targets, targets));
}

static void print_summary(const run_record *run, int64_t sources, int64_t targets) {
  int method = (int)run->report[FARSUM_REPORT_METHOD];
  fprintf(stderr, "%lld sources, %lld targets: %s", (long long)sources, (long long)targets,
          method_names[method]);
  if (method != FARSUM_DIRECT) fprintf(stderr, " of order %.0f", run->report[FARSUM_REPORT_ORDER]);
  fprintf(stderr, " on %s in %.3g s (tree %.2g s)\n", backend_names[(int)run->report[FARSUM_REPORT_BACKEND]],
          run->seconds - run->report[FARSUM_REPORT_VERIFY_SECONDS], run->report[FARSUM_REPORT_TREE_SECONDS]);
}

static void print_errors(const run_record *run) {
  fprintf(stderr, "measured error: potential %.2e, gradient %.2e%s\n",
          run->report[FARSUM_REPORT_POTENTIAL_ERROR], run->report[FARSUM_REPORT_GRADIENT_ERROR],
          run->report[FARSUM_REPORT_RECOMPUTED] > 0
              ? " (recomputed after a first result missed the tolerance)"
              : "");
}

static void print_report(const run_record *run) {
  for (int item = FARSUM_REPORT_ORDER; item < REPORT_ITEMS; item++) {
    const char *name = farsum_report_name((farsum_report_item)item);
    double value = run->report[item];
    if (item == FARSUM_REPORT_PRECISION)
      fprintf(stderr, "%-18s %s\n", name, precision_names[(int)value]);
    else
      fprintf(stderr, "%-18s %.*g\n", name, value == floor(value) ? 17 : 3, value);
  }
}

static bool evaluate(const options *given, solver *fast, const rows *sources, const rows *targets) {
  run_record run;
  progress_stage("summing over %lld particles", (long long)sources->count);
  if (!solver_run(fast, sources, targets, given->verify ? given->samples : 0, &run)) return false;
  results all = {.field = &fast->results, .points = targets ? targets : sources, .given = given};
  if (given->output && !write_results(given->output, &all)) return false;
  progress_clear();
  if (!given->quiet) print_summary(&run, sources->count, fast->results.count);
  if (given->verify) print_errors(&run);
  if (given->report) print_report(&run);
  return true;
}

bool run_eval(const options *given, solver *fast, rows *sources) {
  if (!given->targets) return evaluate(given, fast, sources, NULL);
  rows targets = {0};
  bool ok = load_targets(given, &targets) && evaluate(given, fast, sources, &targets);
  rows_free(&targets);
  return ok;
}
