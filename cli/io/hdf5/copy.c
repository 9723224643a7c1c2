#include "io/hdf5/copy.h"

#include "console.h"
#include <stdlib.h>
#include <string.h>

typedef struct {
  hid_t object;
  bool only_units;
} destination;

static bool is_about_units(const char *name) {
  return strstr(name, "Unit") || strstr(name, "Omega") || strstr(name, "Comoving") || strstr(name, "Scale");
}

static herr_t copy_attribute(hid_t from, const char *name, const H5A_info_t *info, void *state) {
  const destination *to = state;
  (void)info;
  if (H5Aexists(to->object, name) || (to->only_units && !is_about_units(name))) return 0;
  SCOPED_ID source = H5Aopen(from, name, H5P_DEFAULT);
  SCOPED_ID stored = H5Aget_type(source);
  SCOPED_ID type = H5Tcopy(stored);
  SCOPED_ID space = H5Aget_space(source);
  hssize_t count = H5Sget_simple_extent_npoints(space);
  if (count <= 0 || H5Tdetect_class(type, H5T_REFERENCE)) return 0; /* those lead into the input */
  SCOPED_ID copy = H5Acreate2(to->object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
  void *values = calloc((size_t)count, H5Tget_size(type));
  herr_t status = values && H5Aread(source, type, values) >= 0 ? H5Awrite(copy, type, values) : -1;
  if (status >= 0) H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
  free(values);
  return status;
}

static herr_t copy_attributes(hid_t input, const char *from, hid_t output, const char *to, bool only_units) {
  if (H5Lexists(input, from, H5P_DEFAULT) <= 0 || H5Lexists(output, to, H5P_DEFAULT) <= 0) return 0;
  SCOPED_ID object = H5Oopen(output, to, H5P_DEFAULT);
  return H5Aiterate_by_name(input, from, H5_INDEX_NAME, H5_ITER_INC, NULL, copy_attribute,
                            &(destination){object, only_units}, H5P_DEFAULT);
}

herr_t copy_dataset_units(const char *origin, int type, hid_t output) {
  static const struct {
    const char *from, *to;
  } datasets[] = {{"Coordinates", "Coordinates"},
                  {MASS_DATASETS, "Masses"},
                  {VELOCITY_DATASETS, "Velocities"},
                  {"Softenings", "Softenings"},
                  {"ParticleIDs", "ParticleIDs"}};
  SCOPED_ID input = H5Fopen(origin, H5F_ACC_RDONLY, H5P_DEFAULT);
  for (int i = 0; input >= 0 && i < LENGTH(datasets); i++)
    if (copy_attributes(input, hdf5_find(&(hdf5_file){.id = input}, type, datasets[i].from).text, output,
                        hdf5_dataset(type, datasets[i].to).text, false) < 0)
      return -1;
  return input < 0 ? -1 : 0;
}

herr_t copy_run(const snapshot *labels, hid_t output) {
  static const char *const groups[] = {"Units",     "InternalCodeUnits", "Parameters",       "Config",
                                       "Cosmology", "Constants",         "PhysicalConstants"};
  int type = 0;
  while (type < labels->types && !labels->type[type].origin) type++;
  if (type == labels->types) return 0;
  SCOPED_ID input = H5Fopen(labels->type[type].origin, H5F_ACC_RDONLY, H5P_DEFAULT);
  for (int i = 0; i < LENGTH(groups); i++)
    if (H5Lexists(input, groups[i], H5P_DEFAULT) &&
        H5Ocopy(input, groups[i], output, groups[i], H5P_DEFAULT, H5P_DEFAULT) < 0)
      return -1;
  return copy_attributes(input, "Header", output, "Header", true);
}
