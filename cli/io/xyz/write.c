/* Results as extended XYZ, under the names that ASE gives a meaning. */
#include "io/formats.h"
#include <string.h>

static void put_numbers(FILE *file, int count, const double *values, double factor) {
  /* Adding zero turns -0 into 0. */
  for (int i = 0; i < count; i++) fprintf(file, i ? " %.17g" : "%.17g", factor * values[i] + 0.0);
}

static void put_matrix(FILE *file, const char *key, const double values[9], double factor) {
  fprintf(file, "%s=\"", key);
  put_numbers(file, 9, values, factor);
  fputs("\" ", file);
}

static void put_header(FILE *file, const char *species_property, const cell *box, const totals *sums,
                       const options *given) {
  if (box->has_vectors) put_matrix(file, "Lattice", box->vectors, 1);
  fprintf(file, "Properties=%s:pos:R:3:potential:R:1:gradient:R:3", species_property);
  if (given->targets)
    fputs(" ", file);
  else
    fprintf(file, ":initial_charges:R:1:forces:R:3 energy=%.16e ", sums->energy);
  if (given->virial) put_matrix(file, "virial", sums->virial, 1);
  if (given->virial && cell_dimensions(box) == 3)
    put_matrix(file, "stress", sums->virial, -1 / cell_volume(box));
  fprintf(file, "pbc=\"%c %c %c\"\n", "FT"[box->periodic[0]], "FT"[box->periodic[1]], "FT"[box->periodic[2]]);
}

static void put_atom(FILE *file, const char *species, const double *point, const double *field,
                     bool is_source) {
  fprintf(file, "%s ", species);
  put_numbers(file, 3, point, 1);
  putc(' ', file);
  put_numbers(file, ROW_WIDTH, field, 1);
  if (is_source) {
    fprintf(file, " %.17g ", point[CHARGE]);
    put_numbers(file, 3, field + 1, -point[CHARGE]);
  }
  putc('\n', file);
}

bool write_xyz(FILE *file, const void *content) {
  const results *all = content;
  for (int64_t k = 0; k < all->frames->count && !ferror(file); k++) {
    const rows points = results_points(all, k), field = results_field(all, k);
    const frame *labels = points.frames.frame;
    const char *species = labels->species_property ? points.frames.species + labels->first_species : "X";
    fprintf(file, "%lld\n", (long long)points.count);
    put_header(file, labels->species_property ? labels->species_property : "species:S:1",
               &all->frames->frame[k].cell, &all->totals[k], all->given);
    for (int64_t i = 0; i < points.count; i++) {
      put_atom(file, species, points.row[i], field.row[i], !all->given->targets);
      if (labels->species_property) species += strlen(species) + 1;
    }
  }
  return true;
}
