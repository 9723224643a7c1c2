/* farsum sweep: error and time against expansion order. */
#include "commands.h"
#include "console.h"
#include "study.h"

static const char drawing[] = "set xlabel 'expansion order'\nset ylabel 'rms relative error'\nset key right\n"
                              "plot $data using 'order':'potential_error' title 'potential' pt 7, "
                              "$data using 'order':'gradient_error' title 'gradient' pt 5\n"
                              "set ylabel 'seconds'\nset key left\nunset logscale y\nset yrange [0:*]\n"
                              "plot $data using 'order':'seconds' title 'total' pt 7, $data using "
                              "'order':'tree_seconds' title 'tree' pt 5\n";

bool run_sweep(const options *given, solver *fast, rows *sources) {
  static const integer_list default_orders = {10, {2, 4, 6, 8, 10, 12, 14, 16, 18, 20}};
  const integer_list *orders = given->orders.count ? &given->orders : &default_orders;
  if (sources->count == 0) return FAIL("there are no particles to measure");
  study table = {0};
  bool expansions_unused = false;
  for (int i = 0; i < orders->count; i++) {
    run_record run;
    progress_stage("order %lld, %d of %d", (long long)orders->value[i], i + 1, orders->count);
    if (!solver_set_order(fast, orders->value[i], given->precision) ||
        !solver_measure(fast, sources, given, &run))
      return false;
    double *report = run.report;
    expansions_unused |= !report[FARSUM_REPORT_M2L_PAIRS] && !report[FARSUM_REPORT_M2P_PAIRS];
    report[FARSUM_REPORT_ORDER] = (double)orders->value[i]; /* also where the direct sum was chosen */
    study_begin_row(&table, sources->count, &run);
    study_end_row(&table, &run);
  }
  const char *remarks =
      "\nAt some orders every pair was summed directly; more particles or a smaller --leaf-size\n"
      "would show the expansions' error.\n";
  return study_show(&table, given, expansions_unused ? remarks : "", drawing);
}
