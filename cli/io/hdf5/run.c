#include "io/hdf5/run.h"

#include "console.h"
#include <math.h>
#include <stdarg.h>
#include <string.h>

#define G_IN_CGS 6.6743e-8

/* The group in which farsum's own output says how it was summed, which replaces what the run did. */
#define OURS "Farsum"

/* Codes keep the same setting in different groups. NaN if none has it. */
__attribute__((format(printf, 2, 3))) static double setting(const hdf5_file *file, const char *format, ...) {
  static const char *const groups[] = {"Units",       "Header", "Parameters",
                                       "RuntimePars", "Config", "GravityScheme"};
  char name[TEXT_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  double value = NAN;
  for (int i = 0; i < LENGTH(groups) && isnan(value); i++) value = hdf5_read_number(file, groups[i], name);
  return value;
}

static double or_else(double value, double otherwise) { return isnan(value) ? otherwise : value; }

static bool was_built_with(const hdf5_file *file, const char *option) {
  return hdf5_has_attribute(file, "Config", option);
}

static bool is_arepo(const hdf5_file *file) {
  return was_built_with(file, "VORONOI") || !isnan(setting(file, "SofteningTypeOfPartType0"));
}

/* Other codes write a group Config too. */
static bool is_gadget4(const hdf5_file *file) {
  return was_built_with(file, "SELFGRAVITY") &&
         (was_built_with(file, "NSOFTCLASSES") || !isnan(setting(file, "SofteningClassOfPartType0")));
}

/* 1, 0, or NaN if the file does not say. GADGET-4 is open unless it was built otherwise, and AREPO periodic.
 */
static double has_periodic_gravity(const hdf5_file *file) {
  if (was_built_with(file, "GRAVITY_NOT_PERIODIC")) return 0;
  static const char *const periodic[] = {"PERIODIC", "BOX_PERIODIC", "LONG_X_BITS", "LONG_Y_BITS",
                                         "LONG_Z_BITS"};
  for (int i = 0; i < LENGTH(periodic); i++)
    if (was_built_with(file, periodic[i])) return 1;
  double stated = or_else(setting(file, "InitialConditions:periodic"), setting(file, "PeriodicBoundariesOn"));
  return or_else(stated, is_arepo(file) ? 1 : is_gadget4(file) ? 0 : NAN);
}

void run_boundaries(const hdf5_file *file, const header_values *box_size, cell *box) {
  cell_set_box_size(box, box_size->count, box_size->value);
  for (int axis = 0; box_size->count == 1 && axis < 3; axis++) {
    char letter = "XYZ"[axis];
    double stretch =
        or_else(setting(file, "LONG_%c", letter), or_else(setting(file, "BOX_LONG_%c", letter), 1));
    box->vectors[4 * axis] *= stretch / exp2(or_else(setting(file, "LONG_%c_BITS", letter), 0));
  }
  if (hdf5_has(file, OURS)) {
    header_values vectors = hdf5_read_numbers(file, OURS, "Cell"),
                  flags = hdf5_read_numbers(file, OURS, "Periodic");
    cell_set_vectors(box, vectors.count, vectors.value);
    for (int axis = 0; axis < 3; axis++) box->periodic[axis] = flags.value[axis] != 0;
  } else {
    double periodic = has_periodic_gravity(file);
    if (isnan(periodic)) return;
    double open_axis =
        was_built_with(file, "GRAVITY_TALLBOX") ? or_else(setting(file, "GRAVITY_TALLBOX"), 2) : -1;
    for (int axis = 0; axis < 3; axis++) box->periodic[axis] = periodic != 0 && axis != open_axis;
  }
  box->doubt = NULL;
}

/* The unit that a SWIFT run worked in, over that of its snapshot. */
static double internal_unit(const hdf5_file *file, const char *name) {
  return or_else(hdf5_read_number(file, "InternalCodeUnits", name) / hdf5_read_number(file, "Units", name),
                 1);
}

#define SWIFT_LENGTH "Unit length in cgs (U_L)"
#define SWIFT_MASS "Unit mass in cgs (U_M)"
#define SWIFT_TIME "Unit time in cgs (U_t)"

static double swift_softening(const hdf5_file *file, int type) {
  const char *kind = type == 1 ? "DM" : type == 6 ? "neutrino" : "baryon";
  double comoving =
      setting(file, "Comoving %s softening length (Plummer equivalent)  [internal units]", kind);
  double physical = or_else(
      setting(file, "Maximal physical %s softening length (Plummer equivalent) [internal units]", kind),
      setting(file, "Maximal physical %s softening length (Plummer equivalent)  [internal units]", kind));
  return internal_unit(file, SWIFT_LENGTH) *
         fmin(comoving, physical / or_else(setting(file, "Scale-factor"), 1));
}

/* In a cosmological run, whose Time is the scale factor, a comoving length stops growing at a physical one.
 */
static double gadget_softening(const hdf5_file *file, int type) {
  static const char *const names[USUAL_TYPES] = {"Gas", "Halo", "Disk", "Bulge", "Stars", "Bndry"};
  const char *name = type < USUAL_TYPES ? names[type] : "?", *word = is_arepo(file) ? "Type" : "Class";
  double class = setting(file, "Softening%sOfPartType%d", word, type);
  double comoving =
      or_else(setting(file, "SofteningComoving%s%.0f", word, class), setting(file, "Softening%s", name));
  double physical = or_else(setting(file, "SofteningMaxPhys%s%.0f", word, class),
                            setting(file, "Softening%sMaxPhys", name));
  return setting(file, "ComovingIntegrationOn") > 0 ? fmin(comoving, physical / setting(file, "Time"))
                                                    : comoving;
}

static bool is_adaptive(const hdf5_file *file, int type) {
  const int swift_background = 2;
  double types_by_mass = or_else(setting(file, "INDIVIDUAL_GRAVITY_SOFTENING"), 0);
  return fmod(floor(types_by_mass / exp2(type)), 2) == 1 ||
         (type == GAS_TYPE && (is_arepo(file) || was_built_with(file, "ADAPTIVE_HYDRO_SOFTENING"))) ||
         (type == swift_background && !isnan(swift_softening(file, type)));
}

bool run_softening(const hdf5_file *file, int type, double *length) {
  if (hdf5_has(file, OURS)) {
    header_values lengths = hdf5_read_numbers(file, OURS, "Softening");
    *length = lengths.value[lengths.count == 1 ? 0 : type];
    return lengths.count > 0;
  }
  header_values supports = hdf5_read_numbers(file, "Header", "Fixed_ForceSoftening_Keplerian_Kernel_Extent");
  *length = type < supports.count ? supports.value[type] / SPLINE_SUPPORT
                                  : or_else(gadget_softening(file, type), swift_softening(file, type));
  if (isnan(*length)) return false;
  if (is_adaptive(file, type)) *length = NAN;
  return true;
}

bool run_has_kernel(const hdf5_file *file, int kernel) {
  return strcmp(hdf5_read_text(file, OURS, "SofteningKernel").text, kernel_names[kernel]) == 0;
}

static double unit(const hdf5_file *file, const char *quantity, const char *cgs, double otherwise) {
  return or_else(setting(file, "Unit%s_in_%s", quantity, cgs),
                 or_else(setting(file, "Unit%s_In_CGS", quantity), otherwise));
}

double run_length_unit(const hdf5_file *file) {
  return unit(file, "Length", "cm", or_else(setting(file, SWIFT_LENGTH), 0));
}

double run_gravity(const hdf5_file *file, double length, double mass, double speed) {
  if (run_length_unit(file) != 0) length = run_length_unit(file);
  mass = unit(file, "Mass", "g", or_else(setting(file, SWIFT_MASS), mass));
  speed = unit(file, "Velocity", "cm_per_s", or_else(length / setting(file, SWIFT_TIME), speed));
  double swift = or_else(hdf5_read_number(file, "PhysicalConstants/InternalUnits", "newton_G"),
                         setting(file, "PhysicalConstants:G"));
  const double in_order[] = {hdf5_read_number(file, OURS, "G"), setting(file, "GravityConstantInternal"),
                             setting(file, "Gravitational_Constant_In_Code_Inits"),
                             swift * pow(internal_unit(file, SWIFT_LENGTH), 3) /
                                 internal_unit(file, SWIFT_MASS) / pow(internal_unit(file, SWIFT_TIME), 2),
                             G_IN_CGS * mass / (length * speed * speed)};
  for (int i = 0; i < LENGTH(in_order); i++)
    if (isnormal(in_order[i])) return in_order[i];
  return 0;
}
