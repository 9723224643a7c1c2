/* The potential on a grid, as OpenDX or as a Gaussian cube. Viewers know OpenDX only in the words that APBS
 * writes, and some read no more than 80 characters of a comment. */
#include "io/formats.h"
#include "io/units.h"
#include <math.h>

/* A line ends after `per_line` values, and after each `run` of them. */
static void put_values(FILE *file, const results *all, double factor, int per_line, int64_t run) {
  const int decimals = (int)ceil(-log10(fmin(all->given->tolerance, DEFAULT_TOLERANCE)));
  for (int64_t i = 0; i < all->field->count && !ferror(file); i++) {
    const int64_t done = i % run + 1;
    fprintf(file, "% .*e%c", decimals, factor * all->field->row[i][0],
            done % per_line && done < run ? ' ' : '\n');
  }
}

static bool is_in_angstroms(const results *all) {
  return all->sources->length_unit != 0 && !units_differ(all->sources->length_unit, ANGSTROM);
}

static void put_unit_of_values(FILE *file, const results *all) {
  fputs("Potential in ", file);
  fputs(is_in_angstroms(all) ? "e/Angstrom" : "the input's charge/length", file);
  if (all->given->prefactor != 1) fprintf(file, ", multiplied by %.9g", all->given->prefactor);
  putc('\n', file);
}

bool write_dx(FILE *file, const void *content) {
  const results *all = content;
  const grid *map = all->grid;
  fputs("# Written by farsum. Lengths in ", file);
  if (is_in_angstroms(all))
    fputs("Angstrom", file);
  else if (all->sources->length_unit != 0)
    fprintf(file, "units of %g cm", all->sources->length_unit);
  else
    fputs("the input's unit", file);
  fputs("\n# ", file);
  put_unit_of_values(file, all);

  const long long nx = map->count[0], ny = map->count[1], nz = map->count[2];
  fprintf(file, "object 1 class gridpositions counts %lld %lld %lld\n", nx, ny, nz);
  fprintf(file, "origin %.15g %.15g %.15g\n", map->origin[0], map->origin[1], map->origin[2]);
  fprintf(file, "delta %.15g 0 0\ndelta 0 %.15g 0\ndelta 0 0 %.15g\n", map->spacing, map->spacing,
          map->spacing);
  fprintf(file, "object 2 class gridconnections counts %lld %lld %lld\n", nx, ny, nz);
  fprintf(file, "object 3 class array type double rank 0 items %lld data follows\n", nx * ny * nz);
  put_values(file, all, 1, 3, all->field->count);
  fputs("attribute \"dep\" string \"positions\"\n"
        "object \"potential\" class field\n"
        "component \"positions\" value 1\n"
        "component \"connections\" value 2\n"
        "component \"data\" value 3\n",
        file);
  return true;
}

static void put_vector(FILE *file, const double vector[3], double factor) {
  fprintf(file, " %17.12f %17.12f %17.12f\n", factor * vector[0], factor * vector[1], factor * vector[2]);
}

bool write_cube(FILE *file, const void *content) {
  const results *all = content;
  const grid *map = all->grid;
  const rows *atoms = all->sources;
  const double bohrs = (atoms->length_unit != 0 ? atoms->length_unit : ANGSTROM) / BOHR;
  fprintf(file, "Written by farsum. Lengths in bohr%s\n",
          atoms->length_unit != 0 ? "" : ", taking the input's to be in Angstrom");
  if (all->given->has_prefactor)
    put_unit_of_values(file, all);
  else
    fputs("Potential in hartree/e\n", file);

  fprintf(file, "%5lld", (long long)atoms->count);
  put_vector(file, map->origin, bohrs);
  for (int axis = 0; axis < 3; axis++) {
    fprintf(file, "%5lld", (long long)map->count[axis]);
    put_vector(file, (double[]){axis == 0, axis == 1, axis == 2}, bohrs * map->spacing);
  }
  for (int64_t i = 0; i < atoms->count; i++) {
    fprintf(file, "    0 %11.6f", atoms->row[i][CHARGE]);
    put_vector(file, atoms->row[i], bohrs);
  }
  put_values(file, all, all->given->has_prefactor ? 1 : 1 / bohrs, 6, map->count[2]);
  return true;
}
