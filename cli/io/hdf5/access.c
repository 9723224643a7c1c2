#include "io/hdf5/access.h"

#include "console.h"
#include "io/fields.h"
#include "io/pieces.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const hdf5_header_names[HEADER_ENTRIES] = {"Time",   "Redshift",    "BoxSize",
                                                       "Omega0", "OmegaLambda", "HubbleParam"};

hdf5_text hdf5_dataset(int type, const char *name) {
  hdf5_text path;
  snprintf(path.text, sizeof path.text, "PartType%d/%s", type, name);
  return path;
}

void hdf5_close(const hid_t *id) {
  if (*id >= 0) H5Idec_ref(*id);
}

void hdf5_silence(void) { H5Eset_auto2(H5E_DEFAULT, NULL, NULL); }

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *text) {
  if (depth == 0 && error->desc) snprintf(text, TEXT_SIZE, "%s", error->desc);
  return 0;
}

const char *hdf5_cause(void) {
  static char text[TEXT_SIZE];
  snprintf(text, sizeof text, "no reason given");
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, text);
  return text;
}

hid_t hdf5_open(const char *path, const read_request *request) {
  if (!piece_is_readable(path, request)) return H5I_INVALID_HID;
  hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
  if (file < 0) console_message("%s: not a readable HDF5 file (%s)", path, hdf5_cause());
  return file;
}

bool hdf5_has(const hdf5_file *file, const char *name) { return H5Lexists(file->id, name, H5P_DEFAULT) > 0; }

hdf5_text hdf5_find(const hdf5_file *file, int type, const char *names) {
  fields each;
  split_fields(names, " ", &each);
  for (int i = 0; i < each.count; i++)
    if (hdf5_has(file, hdf5_dataset(type, each.field[i]).text)) return hdf5_dataset(type, each.field[i]);
  return (hdf5_text){""};
}

bool hdf5_has_attribute(const hdf5_file *file, const char *object, const char *name) {
  return H5Aexists_by_name(file->id, object, name, H5P_DEFAULT) > 0;
}

static hssize_t count_values(hid_t attribute) {
  SCOPED_ID space = H5Aget_space(attribute);
  return H5Sget_simple_extent_npoints(space);
}

hdf5_text hdf5_read_text(const hdf5_file *file, const char *object, const char *name) {
  hdf5_text result = {""};
  SCOPED_ID attribute = H5Aopen_by_name(file->id, object, name, H5P_DEFAULT, H5P_DEFAULT);
  SCOPED_ID stored = H5Aget_type(attribute);
  if (H5Tget_class(stored) != H5T_STRING || count_values(attribute) != 1) return result;
  SCOPED_ID type = H5Tcopy(stored);
  if (H5Tis_variable_str(type) > 0) {
    char *text = NULL;
    if (H5Aread(attribute, type, &text) >= 0 && text) snprintf(result.text, sizeof result.text, "%s", text);
    H5free_memory(text);
  } else if (H5Tset_size(type, sizeof result.text) >= 0 && H5Tset_strpad(type, H5T_STR_NULLTERM) >= 0) {
    H5Aread(attribute, type, result.text);
  }
  return result;
}

header_values hdf5_read_numbers(const hdf5_file *file, const char *object, const char *name) {
  header_values values = {0};
  if (!hdf5_has_attribute(file, object, name)) return values;
  SCOPED_ID attribute = H5Aopen_by_name(file->id, object, name, H5P_DEFAULT, H5P_DEFAULT);
  hssize_t count = count_values(attribute);
  if (count >= 0 && count <= MOST_TYPES && H5Aread(attribute, H5T_NATIVE_DOUBLE, values.value) >= 0)
    values.count = (int)count;
  else
    values.count = parse_number(hdf5_read_text(file, object, name).text, values.value) ? 1 : -1;
  return values;
}

double hdf5_read_number(const hdf5_file *file, const char *object, const char *name) {
  header_values values = hdf5_read_numbers(file, object, name);
  return values.count > 0 ? values.value[0] : NAN;
}

bool hdf5_read_header(const hdf5_file *file, const char *name, header_values *values) {
  *values = hdf5_read_numbers(file, "Header", name);
  return values->count >= 0 ||
         FAIL("%s: the header's %s is not a list of at most %d numbers", file->path, name, MOST_TYPES);
}

static bool cannot_read(const hdf5_file *file, const char *name) {
  return FAIL("%s: cannot read %s (%s)", file->path, name, hdf5_cause());
}

bool hdf5_describe(const hdf5_file *file, const char *name, int width, int64_t *height, bool *is_signed) {
  SCOPED_ID dataset = H5Dopen2(file->id, name, H5P_DEFAULT);
  if (dataset < 0) return cannot_read(file, name);
  SCOPED_ID type = H5Dget_type(dataset);
  H5T_class_t class = H5Tget_class(type);
  if (class != H5T_FLOAT && class != H5T_INTEGER)
    return FAIL("%s: %s does not hold numbers", file->path, name);
  *is_signed = class == H5T_FLOAT || H5Tget_sign(type) != H5T_SGN_NONE;

  SCOPED_ID space = H5Dget_space(dataset);
  hsize_t shape[H5S_MAX_RANK] = {1, 1};
  int rank = H5Sget_simple_extent_dims(space, shape, NULL);
  *height = 0;
  if (H5Sget_simple_extent_npoints(space) == 0) return true;
  if (rank < 0 || rank > 2 || shape[1] != (hsize_t)width)
    return FAIL("%s: %s does not have the shape N x %d", file->path, name, width);
  if (shape[0] > FARSUM_MAX_COUNT) return FAIL("%s: more than %d particles", file->path, FARSUM_MAX_COUNT);
  SCOPED_ID properties = H5Dget_create_plist(dataset);
  if (width == 3 && H5Pget_layout(properties) != H5D_VIRTUAL && H5Dget_storage_size(dataset) == 0)
    return FAIL("%s: %s was created but never written", file->path, name);
  *height = (int64_t)shape[0];
  return true;
}

/* Where HDF5 looks for a source of the virtual file `path`: beside it, or beside what it links to. */
static void locate_source(const char *path, const char *name, char found[PATH_MAX]) {
  snprintf(found, PATH_MAX, "%s", name);
  if (name[0] == '/' && access(name, F_OK) == 0) return;
  if (name[0] == '/') name = strrchr(name, '/') + 1;
  char real[PATH_MAX];
  if (path_beside(path, name, found) && access(found, F_OK) != 0 && realpath(path, real) &&
      path_beside(real, name, real) && access(real, F_OK) == 0)
    memcpy(found, real, sizeof real);
}

/* HDF5 would put zeros, without a word, in place of a virtual dataset's missing source. */
static bool check_sources(const hdf5_file *file, hid_t properties) {
  size_t count = 0;
  if (H5Pget_layout(properties) == H5D_VIRTUAL) H5Pget_virtual_count(properties, &count);
  for (size_t i = 0; i < count; i++) {
    char name[PATH_MAX] = "", dataset[TEXT_SIZE] = "", path[PATH_MAX];
    H5Pget_virtual_filename(properties, i, name, sizeof name - 1);
    H5Pget_virtual_dsetname(properties, i, dataset, sizeof dataset - 1);
    SCOPED_ID part = H5Pget_virtual_vspace(properties, i);
    if (strcmp(name, ".") == 0 || H5Sget_select_npoints(part) == 0) continue;
    locate_source(file->path, name, path);
    SCOPED_ID id = hdf5_open(path, file->request);
    if (id < 0) return false;
    if (!hdf5_has(&(hdf5_file){.id = id}, dataset))
      return FAIL("%s lacks %s, to which %s refers", path, dataset, file->path);
  }
  return true;
}

static bool check_filters(const hdf5_file *file, const char *name, hid_t properties) {
  for (int i = 0; i < H5Pget_nfilters(properties); i++) {
    char label[TEXT_SIZE] = "";
    H5Z_filter_t filter =
        H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, sizeof label, label, NULL);
    if (H5Zfilter_avail(filter) <= 0)
      return FAIL("%s: %s is compressed with filter %d (%s); name its plugin's folder in HDF5_PLUGIN_PATH",
                  file->path, name, filter, label);
  }
  return true;
}

static H5T_conv_ret_t refuse_inexact(H5T_conv_except_t exception, hid_t from, hid_t to, void *source,
                                     void *result, void *inexact) {
  (void)exception, (void)from, (void)to, (void)source, (void)result;
  *(bool *)inexact = true;
  return H5T_CONV_ABORT;
}

bool hdf5_read(const hdf5_file *file, const char *name, hid_t type, void *values) {
  SCOPED_ID dataset = H5Dopen2(file->id, name, H5P_DEFAULT);
  SCOPED_ID properties = H5Dget_create_plist(dataset);
  char home[PATH_MAX] = ""; /* another file, behind an external link */
  H5Fget_name(dataset, home, sizeof home);
  if (!is_no_output(home, file->request) || !check_sources(file, properties) ||
      !check_filters(file, name, properties))
    return false;

  bool inexact = false;
  SCOPED_ID transfer = H5Pcreate(H5P_DATASET_XFER);
  if (H5Tget_class(type) == H5T_INTEGER) H5Pset_type_conv_cb(transfer, refuse_inexact, &inexact);
  if (H5Dread(dataset, type, H5S_ALL, H5S_ALL, transfer, values) >= 0) return true;
  return inexact ? FAIL("%s: %s has a value that is no 64-bit integer", file->path, name)
                 : cannot_read(file, name);
}
