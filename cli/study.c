#include "study.h"

#include "console.h"
#include "io/formats.h"
#include "io/output.h"
#include "plot.h"
#include "workload.h"
#include <stdarg.h>
#include <string.h>

void study_add(study *self, const char *name, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  snprintf(self->cell[0][self->width], CELL_SIZE, "%s", name);
  vsnprintf(self->cell[self->height][self->width++], CELL_SIZE, format, arguments);
  va_end(arguments);
}

void study_begin_row(study *self, int64_t count, const run_record *run) {
  self->height++;
  self->width = 0;
  study_add(self, "n", "%lld", (long long)count);
  study_add(self, "backend", "%s", backend_names[(int)run->report[FARSUM_REPORT_BACKEND]]);
  study_add(self, "method", "%s", method_names[(int)run->report[FARSUM_REPORT_METHOD]]);
  study_add(self, "order", "%.0f", run->report[FARSUM_REPORT_ORDER]);
  study_add(self, "potential_error", "%.2e", run->report[FARSUM_REPORT_POTENTIAL_ERROR]);
  study_add(self, "gradient_error", "%.2e", run->report[FARSUM_REPORT_GRADIENT_ERROR]);
  study_add(self, "seconds", "%.4g", run->seconds);
}

void study_end_row(study *self, const run_record *run) {
  self->first_phase = self->width;
  for (int item = 0; item < REPORT_ITEMS; item++)
    if (is_time(item) && item != FARSUM_REPORT_VERIFY_SECONDS)
      study_add(self, farsum_report_name((farsum_report_item)item), "%.3g", run->report[item]);
}

static bool write_csv(FILE *file, const void *content) {
  const study *self = content;
  for (int row = 0; row <= self->height; row++)
    for (int column = 0; column < self->width; column++)
      fprintf(file, "%s%c", self->cell[row][column], column + 1 < self->width ? ',' : '\n');
  return true;
}

/* Phases drop the _seconds from their names, to fit a terminal. */
static int shown_length(const study *self, int row, int column) {
  return (int)strcspn(self->cell[row][column], column >= self->first_phase ? "_" : "");
}

static void print_cell(const study *self, int row, int column) {
  int widest = 0;
  for (int other = 0; other <= self->height; other++)
    if (shown_length(self, other, column) > widest) widest = shown_length(self, other, column);
  printf("%*.*s", widest + 2, shown_length(self, row, column), self->cell[row][column]);
}

static void print_tables(const study *self, const options *given, const char *title, const char *remarks) {
  enum { COUNT_COLUMN = 0, ORDER_COLUMN = 3 };
  printf("%s\nTimes include the tree, and are the median of %lld warm run%s.\n\n", title,
         (long long)given->repeats, given->repeats == 1 ? "" : "s");
  for (int row = 0; row <= self->height; row++, puts(""))
    for (int column = 0; column < self->first_phase; column++) print_cell(self, row, column);
  printf("%s\nSeconds in each phase:\n\n", remarks);
  for (int row = 0; row <= self->height; row++, puts("")) {
    print_cell(self, row, given->command == SWEEP ? ORDER_COLUMN : COUNT_COLUMN);
    for (int column = self->first_phase; column < self->width; column++) print_cell(self, row, column);
  }
}

static void make_title(const options *given, char *title, size_t size) {
  const char *name = given->input ? given->input : workload_names[given->workload];
  const char *slash = strrchr(name, '/'), *precision = precision_names[given->precision];
  int used = snprintf(title, size, "%.255s: %s, ", slash ? slash + 1 : name, method_names[given->method]);
  if (given->command == SWEEP)
    snprintf(title + used, size - used, "%s precision", precision);
  else if (given->order != NOT_GIVEN)
    snprintf(title + used, size - used, "order %lld, %s precision", (long long)given->order, precision);
  else
    snprintf(title + used, size - used, "tolerance %g", given->tolerance);
}

bool study_check_outputs(const options *given) {
  if (given->output && writer_for(given->output) != write_csv_field)
    return FAIL("%s: sweep and bench write CSV; end the name in .csv", given->output);
  return (!given->output || check_results_path(given->output)) && (!given->plot || plot_check(given->plot));
}

bool study_show(const study *self, const options *given, const char *remarks, const char *drawing) {
  char title[512];
  make_title(given, title, sizeof title);
  progress_clear();
  bool to_file = given->output && strcmp(given->output, "-") != 0;
  bool csv = given->csv || (given->output && !to_file);
  if (!csv) print_tables(self, given, title, remarks);
  if (csv && !output_write("-", write_csv, self)) return false;
  if (csv && !given->quiet) fputs(remarks, stderr);
  if (to_file && !output_write(given->output, write_csv, self)) return false;
  return !given->plot || plot_write(given->plot, &(plot){title, drawing, write_csv, self});
}
