#include "options.h"

#include "console.h"
#include "io/formats.h"
#include "workload.h"
#include <farsum.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const method_names[] = {"fmm", "treecode", "direct", NULL};
const char *const backend_names[] = {"auto", "cpu", "cuda", NULL};
const char *const precision_names[] = {"double", "single", NULL};
const char *const kernel_names[] = {"spline", "plummer", "gaussian", NULL};
static const char *const command_names[] = {"eval", "sweep", "bench", NULL};

enum {
  IN_EVAL = 1 << EVAL,
  IN_SWEEP = 1 << SWEEP,
  IN_BENCH = 1 << BENCH,
  IN_ALL = IN_EVAL | IN_SWEEP | IN_BENCH
};

typedef struct {
  const char *name, *argument, *help;
  int commands;
  enum { FLAG, TEXT, REAL, INTEGER, LIST, LENGTHS, CELL, AXES, CHARGES, CHOICE } kind;
  size_t offset;
  int64_t least, most;
  const char *const *choices;
  char letter;
} option_rule;

#define SETS(field, type) .kind = (type), .offset = offsetof(options, field)
#define FROM(low, high) .least = (low), .most = (high)

static const option_rule rules[] = {
    {"output", "FILE", ".npy, .csv, .xyz, .hdf5, .dx, .cube, or - for stdout", IN_ALL, SETS(output, TEXT),
     .letter = 'o'},
    {"format", "NAME", "npy, npz, text, pqr, xyz, lammps, hdf5, gadget or tipsy", IN_ALL, SETS(format, TEXT)},
    {"columns", "LIST", "x,y,z,q by the header's names or by number, or IN's columns in order", IN_ALL,
     SETS(columns, TEXT)},
    {"charges", "LIST", "by species or LAMMPS type, such as O=-0.8,H=0.4", IN_ALL, SETS(charges, CHARGES)},
    {"decimal-comma", NULL, "1,234 in a text file is a fraction", IN_ALL, SETS(decimal_comma, FLAG)},
    {"frame", "K", "only this frame of IN, from 0", IN_ALL, SETS(frame, INTEGER), FROM(0, FARSUM_MAX_COUNT)},
    {"generate", "SHAPE", "in place of IN: cube, neutral, plummer or sphere", IN_ALL, SETS(workload, CHOICE),
     .choices = workload_names},
    {"count", "N", "particles to generate (default 100000)", IN_ALL, SETS(count, INTEGER),
     FROM(0, FARSUM_MAX_COUNT), .letter = 'n'},
    {"seed", "N", "of the generator (default 1)", IN_ALL, SETS(seed, INTEGER), FROM(0, UINT32_MAX)},
    {"cell", "LIST", "a periodic cell: edges a,b,c, or vectors ax,ay,az,bx,...,cz", IN_ALL, SETS(cell, CELL)},
    {"periodic", "AXES", "which vectors repeat: xyz, xy, z, ..., or none", IN_ALL, SETS(periodic, AXES)},
    {"softening", "LENGTH", "Plummer-equivalent, or one for each type (default: IN's)", IN_ALL,
     SETS(softening, LENGTHS)},
    {"softening-kernel", "NAME", "spline (default), plummer or gaussian", IN_ALL,
     SETS(softening_kernel, CHOICE), .choices = kernel_names},
    {"method", "NAME", "fmm (default), treecode or direct", IN_ALL, SETS(method, CHOICE),
     .choices = method_names},
    {"backend", "NAME", "auto (default), cpu or cuda", IN_ALL, SETS(backend, CHOICE),
     .choices = backend_names},
    {"device", "N", "which GPU", IN_ALL, SETS(device, INTEGER), FROM(0, INT_MAX)},
    {"threads", "N", "host threads (default: OpenMP's)", IN_ALL, SETS(threads, INTEGER), FROM(0, INT_MAX)},
    {"leaf-size", "N", "split cells with more particles (default: chosen)", IN_ALL, SETS(leaf_size, INTEGER),
     FROM(0, INT_MAX)},
    {"precision", "NAME", "of a fixed order: double (default) or single", IN_ALL, SETS(precision, CHOICE),
     .choices = precision_names},
    {"samples", "N", "targets at which errors are measured (default 1000)", IN_ALL, SETS(samples, INTEGER),
     FROM(1, FARSUM_MAX_COUNT)},
    {"quiet", NULL, "no progress and no summary", IN_ALL, SETS(quiet, FLAG), .letter = 'q'},
    {"help", NULL, "print this text", IN_ALL, SETS(help, FLAG), .letter = 'h'},
    {"version", NULL, "print the version", IN_ALL, SETS(version, FLAG)},
    {"exclusions", "FILE", "pairs to leave out or scale: rows of i j [scale], from 0", IN_EVAL | IN_SWEEP,
     SETS(exclusions, TEXT)},
    {"tol", "T", "relative error, from 1e-12 to 1e-2 (default 1e-6)", IN_EVAL | IN_BENCH,
     SETS(tolerance, REAL)},
    {"order", "P", "a fixed expansion order, in place of --tol", IN_EVAL | IN_BENCH, SETS(order, INTEGER),
     FROM(0, FARSUM_MAX_ORDER)},
    {"targets", "FILE", "evaluate at these points instead of the sources", IN_EVAL, SETS(targets, TEXT)},
    {"target-columns", "LIST", "like --columns, for the targets", IN_EVAL, SETS(target_columns, TEXT)},
    {"grid", "SPACING", "map the potential around the sources, to .dx or .cube", IN_EVAL,
     SETS(spacing, REAL)},
    {"margin", "LENGTH", "how far the map reaches past them (default 10 spacings)", IN_EVAL,
     SETS(margin, REAL)},
    {"prefactor", "X", "multiplies every result (default 1)", IN_EVAL, SETS(prefactor, REAL)},
    {"energy", NULL, "print the energy, as CSV", IN_EVAL, SETS(energy, FLAG)},
    {"virial", NULL, "print the virial tensor, which takes longer", IN_EVAL, SETS(virial, FLAG)},
    {"verify", NULL, "measure the error, and recompute if it misses --tol", IN_EVAL, SETS(verify, FLAG)},
    {"report", NULL, "list counts, memory and the time of each phase", IN_EVAL, SETS(report, FLAG)},
    {"csv", NULL, "print CSV instead of a table", IN_SWEEP | IN_BENCH, SETS(csv, FLAG)},
    {"plot", "FILE", "draw a .svg, .png or .pdf with gnuplot", IN_SWEEP | IN_BENCH, SETS(plot, TEXT)},
    {"repeats", "N", "warm runs, of which the median counts (default 3)", IN_SWEEP | IN_BENCH,
     SETS(repeats, INTEGER), FROM(1, 1000)},
    {"orders", "LIST", "increasing, such as 4,8,16 (default 2,4,...,20)", IN_SWEEP, SETS(orders, LIST),
     FROM(0, FARSUM_MAX_ORDER)},
    {"sizes", "LIST", "increasing, such as 1e4,1e6 (default 100,300,1000,...,N)", IN_BENCH, SETS(sizes, LIST),
     FROM(1, FARSUM_MAX_COUNT)},
};

static void print_heading(int commands) {
  printf("\nOptions of");
  for (int i = 0, printed = 0; command_names[i]; i++)
    if (commands >> i & 1) printf("%s %s", printed++ ? "," : "", command_names[i]);
  puts(":");
}

void print_help(void) {
  puts("Usage: farsum eval IN -o OUT [OPTION]...  potential and gradient\n"
       "       farsum sweep [IN] [OPTION]...      error and time against expansion order\n"
       "       farsum bench [IN] [OPTION]...      time against N, beside the direct sum\n\n"
       "Sums q / r over particles by the fast multipole method. IN has x, y, z, q in each\n"
       "row: .npy or .npz, text or CSV, PQR, XYZ, a LAMMPS dump, a snapshot in HDF5 or in\n"
       "GADGET's or tipsy's binary format, or - for standard input. It may be gzipped. OUT\n"
       "gets the potential and its x, y and z derivatives in each row. In HDF5 it gets\n"
       "gravity's Potential and Acceleration, with G from --prefactor or IN's units.");
  for (const option_rule *rule = rules; rule < rules + LENGTH(rules); rule++) {
    char usage[32];
    if (rule == rules || rule->commands != rule[-1].commands) print_heading(rule->commands);
    snprintf(usage, sizeof usage, "--%s %s", rule->name, rule->argument ? rule->argument : "");
    printf(rule->letter ? "  -%c, " : "      ", rule->letter);
    printf("%-23s %s\n", usage, rule->help);
  }
  puts("\nExample: farsum eval protein.pqr -o field.csv --tol 1e-9 --verify");
}

static bool parse_choice(const char *what, const char *const *choices, const char *text, int64_t *value) {
  char listed[128] = "";
  for (*value = 0; choices[*value]; ++*value) {
    if (strcmp(text, choices[*value]) == 0) return true;
    size_t used = strlen(listed);
    snprintf(listed + used, sizeof listed - used, "%s%s", used ? ", " : "", choices[*value]);
  }
  return FAIL("unknown %s '%s'; choose from %s", what, text, listed);
}

static bool parse_real(const option_rule *rule, const char *text, double *value) {
  char *end;
  *value = strtod(text, &end);
  return (end != text && !*end && isfinite(*value)) ||
         FAIL("--%s takes a number, not '%s'", rule->name, text);
}

/* Reads the first `length` characters, which may be in the form 1e6. */
static bool parse_integer(const option_rule *rule, const char *text, size_t length, int64_t *value) {
  char *end;
  double number = strtod(text, &end);
  if (!length || end != text + length || number != floor(number) || number < (double)rule->least ||
      number > (double)rule->most)
    return FAIL("--%s takes whole numbers from %lld to %lld, not '%.*s'", rule->name, (long long)rule->least,
                (long long)rule->most, (int)length, text);
  *value = (int64_t)number;
  return true;
}

static bool parse_list(const option_rule *rule, const char *text, integer_list *list) {
  for (list->count = 0; list->count < LONGEST_LIST; text++) {
    int64_t *value = &list->value[list->count++];
    size_t length = strcspn(text, ",");
    if (!parse_integer(rule, text, length, value)) return false;
    if (list->count > 1 && *value <= value[-1]) return FAIL("--%s must increase", rule->name);
    text += length;
    if (!*text) return true;
  }
  return FAIL("--%s takes at most %d numbers", rule->name, LONGEST_LIST);
}

static bool parse_lengths(const option_rule *rule, const char *text, length_list *list) {
  bool is_signed = rule->kind == CELL;
  for (list->count = 0; list->count < LONGEST_LIST; text++) {
    char *end;
    double value = list->value[list->count++] = strtod(text, &end);
    size_t length = strcspn(text, ",");
    if (!length || end != text + length || !isfinite(value) || (value < 0 && !is_signed))
      return FAIL("--%s takes finite lengths%s, not '%.*s'", rule->name,
                  is_signed ? " between commas" : " of 0 or more", (int)length, text);
    text = end;
    if (!*text) return true;
  }
  return FAIL("--%s takes at most %d numbers", rule->name, LONGEST_LIST);
}

static bool parse_cell(const option_rule *rule, const char *text, cell *box) {
  length_list list;
  return parse_lengths(rule, text, &list) &&
         (cell_set_vectors(box, list.count, list.value) ||
          FAIL("--%s takes 3 numbers (the edges a,b,c) or 9 (the vectors ax,ay,az,bx,...,cz), not %d",
               rule->name, list.count));
}

static bool parse_axes(const option_rule *rule, const char *text, int64_t *axes) {
  size_t found = 0;
  *axes = 0;
  if (strcmp(text, "none") == 0) return true;
  for (int axis = 0; axis < 3; axis++)
    if (strchr(text, "xyz"[axis])) *axes |= 1 << axis, found++;
  return (found && found == strlen(text)) ||
         FAIL("--%s takes one or more of the letters xyz, or none; not '%s'", rule->name, text);
}

const double *listed_charge(const charge_list *list, const char *species, size_t length) {
  for (int i = 0; i < list->count; i++)
    if (list->species[i].length == length && strncmp(list->species[i].name, species, length) == 0)
      return &list->species[i].charge;
  return NULL;
}

/* Adds to those of an earlier --charges. */
static bool parse_charges(const option_rule *rule, const char *text, charge_list *list) {
  for (char *end = NULL; list->count < MOST_SPECIES; text = end + 1) {
    text += strspn(text, " ");
    size_t length = strcspn(text, "=, "), whole = strcspn(text, ",");
    const char *number = text + length + strspn(text + length, " ");
    double charge = *number == '=' ? strtod(++number, &end) : NAN;
    if (!length || !isfinite(charge) || end == number || end != text + whole)
      return FAIL("--%s takes SPECIES=CHARGE between commas, not '%.*s'", rule->name, (int)whole, text);
    if (listed_charge(list, text, length)) return FAIL("--%s has %.*s twice", rule->name, (int)length, text);
    list->species[list->count].name = text;
    list->species[list->count].length = length;
    list->species[list->count++].charge = charge;
    if (!*end) return true;
  }
  return FAIL("--%s takes at most %d species", rule->name, MOST_SPECIES);
}

static bool apply(const option_rule *rule, const char *text, options *given) {
  void *field = (char *)given + rule->offset;
  switch (rule->kind) {
  case FLAG:
    return *(bool *)field = true;
  case TEXT:
    *(const char **)field = text;
    return (*text && strlen(text) < PATH_MAX) || FAIL("--%s is %s", rule->name, *text ? "too long" : "empty");
  case REAL:
    return parse_real(rule, text, field);
  case INTEGER:
    return parse_integer(rule, text, strlen(text), field);
  case LIST:
    return parse_list(rule, text, field);
  case LENGTHS:
    return parse_lengths(rule, text, field);
  case CELL:
    return parse_cell(rule, text, field);
  case AXES:
    return parse_axes(rule, text, field);
  case CHARGES:
    return parse_charges(rule, text, field);
  default:
    return parse_choice(rule->name, rule->choices, text, field);
  }
}

static int option_code(int index) {
  return rules[index].letter ? rules[index].letter : UCHAR_MAX + 1 + index;
}

/* Leaves the other arguments at argv[optind] and after. */
static bool apply_all(int argc, char **argv, options *given, bool seen[]) {
  struct option known[LENGTH(rules) + 1] = {{0}};
  char letters[2 * LENGTH(rules) + 1] = "", *letter = letters;
  for (int i = 0; i < LENGTH(rules); i++) {
    known[i] = (struct option){rules[i].name, rules[i].argument != NULL, NULL, option_code(i)};
    if (rules[i].letter) *letter++ = rules[i].letter;
    if (rules[i].letter && rules[i].argument) *letter++ = ':';
  }
  for (int code; (code = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
    int i = 0;
    while (i < LENGTH(rules) && option_code(i) != code) i++;
    if (i == LENGTH(rules) || !apply(&rules[i], optarg, given)) return false;
    seen[i] = true;
  }
  return true;
}

static bool check_input(const options *given) {
  if (given->input && (given->workload != NOT_GIVEN || given->count != NOT_GIVEN))
    return FAIL("--generate and -n take the place of an input file; give one or the other");
  if (given->command == EVAL && !given->input && given->workload == NOT_GIVEN)
    return FAIL("eval needs an input file or --generate");
  if (!given->input && (given->columns || given->charges.count || given->format || given->frame != NOT_GIVEN))
    return FAIL("--columns, --charges, --format and --frame need an input file");
  if (given->target_columns && !given->targets) return FAIL("--target-columns needs --targets");
  if (given->targets && (given->exclusions || given->energy || given->virial))
    return FAIL("--exclusions, --energy and --virial are about the sources, and do not go with --targets");
  if (given->sizes.count && given->count != NOT_GIVEN) return FAIL("give --sizes or -n, not both");
  return true;
}

static bool check_map(const options *given) {
  bool has_grid = !isnan(given->spacing);
  if (given->command == EVAL && has_grid != (given->output && is_map(given->output)))
    return FAIL("a map needs both --grid SPACING and an output that ends in .dx or .cube");
  if (!has_grid) return isnan(given->margin) || FAIL("--margin needs --grid");
  if (given->spacing <= 0 || given->margin < 0) return FAIL("--grid must be above 0, and --margin 0 or more");
  return !(given->targets || given->exclusions || given->energy || given->virial) ||
         FAIL("--targets, --exclusions, --energy and --virial do not go with --grid");
}

static bool check_combinations(const options *given) {
  bool fixed_order = given->order != NOT_GIVEN || given->command == SWEEP;
  if (fixed_order && !isnan(given->tolerance)) return FAIL("give --tol or --order, not both");
  if (!fixed_order && given->precision != NOT_GIVEN)
    return FAIL("--precision needs --order; --tol chooses its own");
  if (given->command != EVAL && given->method == FARSUM_DIRECT)
    return FAIL("%s measures --method fmm or treecode against the direct sum", command_names[given->command]);
  bool prints_totals = given->energy || given->virial;
  if (prints_totals && given->output && is_standard_output(given->output))
    return FAIL("--energy and --virial print to standard output; give -o a file, or leave it out");
  if (given->command == EVAL && !given->output && !prints_totals && !given->verify && !given->report)
    return FAIL("eval needs -o FILE, or -o - for standard output");
  if (given->softening_kernel != NOT_GIVEN && !given->softening.count && !given->input)
    return FAIL("--softening-kernel needs --softening");
  return check_map(given) && check_input(given);
}

bool parse_options(int argc, char **argv, options *given) {
  *given = (options){.workload = NOT_GIVEN,
                     .count = NOT_GIVEN,
                     .seed = 1,
                     .frame = NOT_GIVEN,
                     .tolerance = NAN,
                     .prefactor = NAN,
                     .spacing = NAN,
                     .margin = NAN,
                     .order = NOT_GIVEN,
                     .precision = NOT_GIVEN,
                     .device = NOT_GIVEN,
                     .softening_kernel = NOT_GIVEN,
                     .periodic = NOT_GIVEN,
                     .samples = DEFAULT_SAMPLES,
                     .repeats = 3};
  bool seen[LENGTH(rules)] = {false};
  if (!apply_all(argc, argv, given, seen)) return false;
  if (given->help || given->version) return true;

  int64_t chosen;
  if (optind == argc) return FAIL("name a command: eval, sweep or bench");
  if (!parse_choice("command", command_names, argv[optind++], &chosen)) return false;
  given->command = (command)chosen;
  if (optind < argc) given->input = argv[optind++];
  if (optind < argc) return FAIL("'%s' is a second input file; an output goes after -o", argv[optind]);
  for (int i = 0; i < LENGTH(rules); i++)
    if (seen[i] && !(rules[i].commands >> chosen & 1))
      return FAIL("--%s does not apply to %s", rules[i].name, command_names[chosen]);
  if (!check_combinations(given)) return false;

  if (isnan(given->tolerance)) given->tolerance = DEFAULT_TOLERANCE;
  if (isnan(given->margin)) given->margin = DEFAULT_MARGIN * given->spacing;
  if (given->precision == NOT_GIVEN) given->precision = FARSUM_DOUBLE;
  given->has_prefactor = !isnan(given->prefactor);
  if (!given->has_prefactor) given->prefactor = 1;
  given->has_kernel = given->softening_kernel != NOT_GIVEN;
  if (!given->has_kernel) given->softening_kernel = FARSUM_SPLINE;
  if (given->workload == NOT_GIVEN) given->workload = CUBE;
  if (given->count == NOT_GIVEN)
    given->count = given->sizes.count ? given->sizes.value[given->sizes.count - 1] : DEFAULT_COUNT;
  return true;
}
