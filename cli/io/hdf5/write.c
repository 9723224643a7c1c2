/* Results as a one-file snapshot, with GADGET's names and signs. It is put together in memory, so that it
 * reaches the disk like any other output. */
#include "console.h"
#include "io/hdf5/copy.h"
#include <stdlib.h>
#include <string.h>

static bool succeeded(int64_t status) { return status >= 0 || FAIL("cannot write HDF5 (%s)", hdf5_cause()); }

/* Without time stamps, equal results give equal files. */
static hid_t timeless(hid_t class) {
  hid_t properties = H5Pcreate(class);
  H5Pset_obj_track_times(properties, false);
  return properties;
}

static hid_t create_group(hid_t file, const char *name) {
  SCOPED_ID properties = timeless(H5P_GROUP_CREATE);
  return H5Gcreate2(file, name, H5P_DEFAULT, properties, H5P_DEFAULT);
}

/* One value makes a scalar, and none no attribute. */
static bool put_attribute(hid_t group, const char *name, hid_t type, int count, const void *values) {
  if (!count) return true;
  SCOPED_ID space = H5Screate_simple(count > 1, &(hsize_t){(hsize_t)count}, NULL);
  SCOPED_ID attribute = H5Acreate2(group, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
  return succeeded(attribute) && succeeded(H5Awrite(attribute, type, values));
}

static bool put_reals(hid_t group, const char *name, int count, const double *values) {
  return put_attribute(group, name, H5T_NATIVE_DOUBLE, count, values);
}

static bool put_text(hid_t group, const char *name, const char *text) {
  SCOPED_ID type = H5Tcopy(H5T_C_S1);
  return succeeded(H5Tset_size(type, strlen(text) + 1)) && put_attribute(group, name, type, 1, text);
}

static bool put_dataset(hid_t group, const char *name, hid_t type, int64_t count, int width,
                        const void *values) {
  SCOPED_ID space = H5Screate_simple(width > 1 ? 2 : 1, (hsize_t[]){(hsize_t)count, (hsize_t)width}, NULL);
  SCOPED_ID properties = timeless(H5P_DATASET_CREATE);
  SCOPED_ID dataset = H5Dcreate2(group, name, type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
  return succeeded(dataset) && succeeded(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
}

static bool put_columns(hid_t group, const char *name, const rows *part, int column, int width, double sign) {
  double *values = calloc((size_t)part->count * (size_t)width, sizeof *values);
  if (!values) return FAIL("out of memory");
  for (int64_t i = 0; i < part->count; i++)
    for (int k = 0; k < width; k++) values[i * width + k] = sign * part->row[i][column + k];
  bool ok = put_dataset(group, name, H5T_NATIVE_DOUBLE, part->count, width, values);
  free(values);
  return ok;
}

/* A table's header may have named the unit. */
static bool put_length_unit(hid_t group, const rows *points) {
  SCOPED_ID dataset = H5Dopen2(group, "Coordinates", H5P_DEFAULT);
  return put_reals(dataset, "to_cgs", points->length_unit != 0, &points->length_unit);
}

static bool put_type(hid_t file, int type, const snapshot *labels, const results *all) {
  const particle_type *own = &labels->type[type];
  int64_t first = own->first, count = own->count;
  if (!count) return true;
  SCOPED_ID group = create_group(file, hdf5_dataset(type, "").text);
  const rows *from = all->points, points = {.row = from->row + first, .count = count};
  const rows field = {.row = all->field->row + first, .count = count};
  return succeeded(group) && put_columns(group, "Coordinates", &points, 0, 3, 1) &&
         (all->given->targets || put_columns(group, "Masses", &points, CHARGE, 1, 1)) &&
         put_columns(group, "Potential", &field, 0, 1, -1) &&
         put_columns(group, "Acceleration", &field, 1, 3, 1) &&
         (!own->has_velocities ||
          put_dataset(group, "Velocities", H5T_NATIVE_DOUBLE, count, 3, from->velocity + first)) &&
         (!from->length ||
          put_dataset(group, "Softenings", H5T_NATIVE_DOUBLE, count, 1, from->length + first)) &&
         (own->ids == NO_IDS ||
          put_dataset(group, "ParticleIDs", own->ids == SIGNED_IDS ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64,
                      count, 1, from->id + first)) &&
         (own->origin ? succeeded(copy_dataset_units(own->origin, type, file))
                      : put_length_unit(group, from));
}

static bool put_header(hid_t file, const snapshot *labels) {
  static const uint32_t high_words[MOST_TYPES];
  static const double mass_table[MOST_TYPES];
  uint32_t counts[MOST_TYPES] = {0};
  for (int type = 0; type < labels->types; type++) counts[type] = (uint32_t)labels->type[type].count;
  int types = labels->types > USUAL_TYPES ? labels->types : USUAL_TYPES;
  SCOPED_ID group = create_group(file, "Header");
  for (int entry = 0; entry < HEADER_ENTRIES; entry++)
    if (!put_reals(group, hdf5_header_names[entry], labels->header[entry].count, labels->header[entry].value))
      return false;
  return succeeded(group) && put_attribute(group, "NumPart_ThisFile", H5T_NATIVE_UINT32, types, counts) &&
         put_attribute(group, "NumPart_Total", H5T_NATIVE_UINT32, types, counts) &&
         put_attribute(group, "NumPart_Total_HighWord", H5T_NATIVE_UINT32, types, high_words) &&
         put_attribute(group, "NumFilesPerSnapshot", H5T_NATIVE_INT, 1, &(int){1}) &&
         put_reals(group, "MassTable", types, mass_table);
}

static bool put_settings(hid_t file, const results *all) {
  const options *given = all->given;
  const cell *box = &all->frames->frame->cell;
  SCOPED_ID group = create_group(file, "Farsum");
  bool fixed_order = given->order != NOT_GIVEN;
  return succeeded(group) && put_text(group, "Version", farsum_version()) &&
         put_reals(group, "G", 1, &given->prefactor) &&
         put_reals(group, "Tolerance", !fixed_order, &given->tolerance) &&
         put_attribute(group, "Order", H5T_NATIVE_INT64, fixed_order, &given->order) &&
         put_reals(group, "Cell", cell_dimensions(box) ? 9 : 0, box->vectors) &&
         put_attribute(group, "Periodic", H5T_NATIVE_INT, cell_dimensions(box) ? 3 : 0, box->periodic) &&
         put_reals(group, "Softening", given->softening.count, given->softening.value) &&
         (!(given->softening.count || all->sources->length) ||
          put_text(group, "SofteningKernel", kernel_names[given->softening_kernel]));
}

static bool put_snapshot(hid_t file, const results *all) {
  snapshot untyped = {.types = USUAL_TYPES, .type[HALO_TYPE] = all->points->labels.type[HALO_TYPE]};
  untyped.type[HALO_TYPE].count = all->points->count;
  const snapshot *labels = all->points->labels.types ? &all->points->labels : &untyped;
  for (int type = 0; type < labels->types; type++)
    if (!put_type(file, type, labels, all)) return false;
  return put_header(file, labels) && put_settings(file, all) &&
         succeeded(copy_run(&all->sources->labels, file));
}

static bool copy_out(hid_t file, FILE *stream) {
  if (!succeeded(H5Fflush(file, H5F_SCOPE_LOCAL))) return false;
  ssize_t size = H5Fget_file_image(file, NULL, 0);
  if (!succeeded(size)) return false;
  void *image = malloc((size_t)size);
  if (!image) return FAIL("out of memory");
  bool ok = succeeded(H5Fget_file_image(file, image, (size_t)size));
  if (ok) fwrite(image, 1, (size_t)size, stream);
  free(image);
  return ok;
}

bool write_hdf5(FILE *file, const void *content) {
  enum { GROWTH = 1 << 20 };
  hdf5_silence();
  SCOPED_ID creation = timeless(H5P_FILE_CREATE);
  SCOPED_ID in_memory = H5Pcreate(H5P_FILE_ACCESS);
  if (!succeeded(H5Pset_fapl_core(in_memory, GROWTH, false))) return false;
  /* HDF5 first tries to open a file of this name, which cannot exist. */
  SCOPED_ID id = H5Fcreate("/dev/null/results", H5F_ACC_TRUNC, creation, in_memory);
  return succeeded(id) && put_snapshot(id, content) && copy_out(id, file);
}
