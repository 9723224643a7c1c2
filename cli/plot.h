/* Pictures, drawn by gnuplot. */
#ifndef CLI_PLOT_H
#define CLI_PLOT_H

#include "io/output.h"

typedef struct {
  const char *title;   /* any text: it is never read as gnuplot's code or markup */
  const char *drawing; /* draws two panels from $data, whose columns have names */
  output_writer *write_csv;
  const void *data;
} plot;

bool plot_check(const char *path);
bool plot_write(const char *path, const plot *picture);

#endif
