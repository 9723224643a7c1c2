/* The command line. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cell.h"
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NOT_GIVEN = -1, DEFAULT_COUNT = 100000, DEFAULT_SAMPLES = 1000, LONGEST_LIST = 64 };
#define DEFAULT_TOLERANCE 1e-6
#define DEFAULT_MARGIN 10 /* spacings */

enum { ALL_AXES = 7, MOST_SPECIES = 256 };

typedef enum { EVAL, SWEEP, BENCH } command;

/* The words for the library's enumerations, in their order and ending in null. */
extern const char *const method_names[], *const backend_names[], *const precision_names[],
                                                                     *const kernel_names[];

typedef struct {
  int count;
  int64_t value[LONGEST_LIST]; /* increasing */
} integer_list;

typedef struct {
  int count;
  double value[LONGEST_LIST];
} length_list;

typedef struct {
  int count;
  struct {
    const char *name; /* not terminated */
    size_t length;
    double charge;
  } species[MOST_SPECIES];
} charge_list;

/* Strings are null, and integers NOT_GIVEN, where an option is absent and has no default. */
typedef struct {
  command command;
  const char *input, *format, *columns, *targets, *target_columns, *exclusions, *output, *plot;
  int64_t workload, count, seed, frame;
  double tolerance, prefactor;
  double spacing, margin; /* of a map; NaN without one */
  int64_t order, precision, method, backend, device, threads, leaf_size, samples, repeats;
  integer_list orders, sizes;
  length_list softening; /* one for all particles, or one for each type */
  int64_t softening_kernel;
  charge_list charges;
  cell cell;                      /* only its vectors */
  int64_t periodic;               /* a bit for each lattice vector, from the lowest */
  bool has_prefactor, has_kernel; /* without these, the input may replace the default */
  bool decimal_comma, energy, virial, verify, report, csv, quiet, help, version;
} options;

/* Says why it fails. With `help` or `version` set, the rest is not checked. */
bool parse_options(int argc, char **argv, options *given);

/* Null if the list lacks the species. */
const double *listed_charge(const charge_list *list, const char *species, size_t length);

void print_help(void);

#endif
