/* Results as CSV, with enough digits to read back the same doubles. */
#include "console.h"
#include "io/formats.h"

bool write_csv_field(FILE *file, const void *content) {
  const results *all = content;
  bool several = all->frames->count > 1;
  fprintf(file, "potential,gradient_x,gradient_y,gradient_z%s\n", several ? ",frame" : "");
  for (int64_t k = 0; k < all->frames->count; k++) {
    const rows field = results_field(all, k);
    for (int64_t i = 0; i < field.count && !ferror(file); i++) {
      const double *row = field.row[i];
      fprintf(file, "%.17g,%.17g,%.17g,%.17g", row[0], row[1], row[2], row[3]);
      if (several) fprintf(file, ",%lld", (long long)k);
      putc('\n', file);
    }
  }
  return true;
}

bool write_csv_totals(FILE *file, const void *content) {
  static const int components[] = {0, 4, 8, 1, 2, 5};
  const results *all = content;
  bool energy = all->given->energy, virial = all->given->virial;
  fprintf(file, "%s%s%s\n", energy ? "energy" : "", energy && virial ? "," : "",
          virial ? "virial_xx,virial_yy,virial_zz,virial_xy,virial_xz,virial_yz" : "");
  for (const totals *sums = all->totals; sums < all->totals + all->frames->count; sums++) {
    if (energy) fprintf(file, "%.17g", sums->energy);
    for (int i = 0; virial && i < LENGTH(components); i++)
      fprintf(file, "%s%.17g", energy || i ? "," : "", sums->virial[components[i]] + 0.0); /* not -0 */
    putc('\n', file);
  }
  return true;
}
