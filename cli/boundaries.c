#include "boundaries.h"

#include "console.h"
#include "workload.h"
#include <string.h>

static bool choose_cell(const options *given, const char *name, bool several, cell *box) {
  if (box->doubt && given->periodic == NOT_GIVEN && !given->cell.has_vectors)
    return FAIL(
        "%s has %s, but does not say whether the system is periodic; %s if it is, and --periodic none "
        "if it is isolated",
        name, box->doubt, box->has_vectors ? "pass --periodic xyz" : "give the cell with --cell");
  if (given->cell.has_vectors) cell_set_vectors(box, 9, given->cell.vectors);
  if (given->periodic != NOT_GIVEN)
    for (int axis = 0; axis < 3; axis++) box->periodic[axis] = (int)(given->periodic >> axis & 1);
  else if (given->cell.has_vectors && !cell_dimensions(box))
    memcpy(box->periodic, (int[]){1, 1, 1}, sizeof box->periodic);
  return box->has_vectors || !cell_dimensions(box) ||
         FAIL("%s%s has no cell to be periodic in; give --cell, or --periodic none for open space",
              several ? "a frame of " : "", name);
}

bool choose_boundaries(const options *given, const char *name, rows *sources) {
  cell *first = &sources->frames.frame[0].cell;
  bool is_cube = !given->input && (given->workload == CUBE || given->workload == NEUTRAL);
  if (is_cube) cell_set_vectors(first, 3, (double[]){1, 1, 1});
  for (int64_t i = 0; i < sources->frames.count; i++)
    if (!choose_cell(given, name, sources->frames.count > 1, &sources->frames.frame[i].cell)) return false;
  return !is_cube || !given->cell.has_vectors || fill_cell(first, sources);
}
