/* .npz files: a zip archive of arrays, whose names are those of a table's columns. Only the arrays that are
 * used are unpacked. */
#include "console.h"
#include "io/numpy/array.h"
#include "io/stream.h"
#include "io/units.h"
#include <stdlib.h>
#include <string.h>

#if HAVE_LIBZIP
#include <zip.h>

enum { NONE = -1, SEVERAL = -2 };

typedef struct {
  zip_t *zip;
  const char *path;
  const read_request *request;
  rows *particles;
  fields names; /* of the columns of scalars and of arrays N, N x 1 and N x 3 */
  struct {
    zip_int64_t member;
    int column;
  } source[MOST_FIELDS];
  zip_int64_t table, cell, pbc; /* members, or NONE; SEVERAL are not read */
  fields owners[2];             /* of positions and of charges: "star" for star_pos and star_mass */
  long long height;             /* of the latest positions */
  long long cell_height;
  char unused[64];    /* an array that would change the sum, but is not read; or empty */
  char contents[256]; /* for messages */
} archive;

static ssize_t read_member(void *source, char *bytes, size_t size) {
  zip_int64_t count = zip_fread(source, bytes, size);
  return count < 0 ? stream_damaged() : (ssize_t)count;
}

static int close_member(void *source) { return zip_fclose(source); }

static FILE *open_member(const archive *self, zip_int64_t member) {
  FILE *file =
      stream_unpacking(zip_fopen_index(self->zip, (zip_uint64_t)member, 0), read_member, close_member);
  if (!file) console_message("%s: cannot unpack an array (%s)", self->path, zip_strerror(self->zip));
  return file;
}

static bool load(const archive *self, zip_int64_t member, bool with_data, npy_array *array) {
  array->data = NULL;
  FILE *file = open_member(self, member);
  if (!file) return false;
  bool ok =
      npy_read_header(file, self->path, array) && (!with_data || npy_read_data(file, self->path, array));
  fclose(file);
  return ok;
}

/* A text such as pos_unit = "kpc". */
static bool note_unit(const archive *self, zip_int64_t member, const char *name) {
  static pattern of_length = {.source = WORD_START "(pos|coord|length|dist|[xyz]" WORD_END "|" CELL_WORD
                                                   ")|^units?$"},
                 of_softening = {.source = SOFT_WORD};
  const wording words = words_of(name);
  if (matches(&of_softening, name, NULL) ? !self->request->wants_softening
                                         : !matches(&of_length, words.text, NULL))
    return true;
  npy_array array;
  char text[64] = "";
  bool ok = load(self, member, true, &array);
  for (size_t i = 0, length = 0; ok && i < (size_t)array.type.size && length < sizeof text - 1; i++)
    if (array.data[i]) text[length++] = (char)array.data[i];
  free(array.data);
  return ok && note_unit_in(text, name, self->path, self->particles);
}

/* Exclusions, dipoles that are no columns, and points with their own count or their own charges. */
static void note_unused(archive *self, const char *name, const npy_array *array) {
  static pattern pairs = {.source = WORD_START "excl(u|_|$)"},
                 kinds[] = {{.source = "^(.*_)?(pos|positions?|coords?|coordinates|xyz|x|targets)(_(.*))?$"},
                            {.source = "^(.*_)?(m|mass|masses|q|charges?)(_(.*))?$"}};
  const wording words = words_of(name);
  int role = role_suggested(name);
  bool is_unused = array->height && ((matches(&pairs, words.text, NULL) && !self->request->indexes_rows) ||
                                     (role >= DIPOLE && role < CELL_EDGE && array->width > 3));
  match found;
  for (int k = 0; k < LENGTH(kinds); k++) {
    if (!matches(&kinds[k], words.text, &found) || (k == 0 && array->height < 2)) continue;
    add_field(&self->owners[k], "%s%s", found.group[1], found.group[4]);
    if (k || array->rank != 2 || array->width != 3) continue;
    is_unused |= self->height && self->height != array->height;
    self->height = array->height;
  }
  if (is_unused) snprintf(self->unused, sizeof self->unused, "%.60s", name);
}

static bool check_unused(const archive *self) {
  bool has_second_set = false;
  for (int i = 0; self->owners[0].count > 1 && i < self->owners[0].count; i++)
    has_second_set |= find_field(&self->owners[1], self->owners[0].field[i]) >= 0;
  return self->request->columns || !reads_sources(self->request) || !(has_second_set || *self->unused) ||
         FAIL("%s, with the arrays %s: %s would be left out; join sets of particles into one, and save pairs "
              "for "
              "--exclusions and points for --targets on their own, or name the only arrays to sum with "
              "--columns",
              self->path, self->contents, *self->unused ? self->unused : "a second set of particles");
}

static bool survey_member(archive *self, zip_int64_t member) {
  char name[128];
  const char *file_name = zip_get_name(self->zip, (zip_uint64_t)member, 0);
  if (!file_name || strcmp(path_extension(file_name), "npy") != 0 || strchr(file_name, '/')) return true;
  snprintf(name, sizeof name, "%.*s", (int)(strlen(file_name) - strlen(".npy")), file_name);
  npy_array array;
  if (!load(self, member, false, &array)) return false;
  size_t used = strlen(self->contents);
  snprintf(self->contents + used, sizeof self->contents - used, "%s%.40s %.*s)", used ? ", " : "", name,
           (int)strcspn(array.shape, ")"), array.shape);

  static pattern unit = {.source = "unit"};
  if (array.height * array.width == 1 && strchr("SU", array.type.kind) && array.type.size &&
      matches(&unit, name, NULL))
    return note_unit(self, member, name);
  if (is_listed(name, " pbc periodic ")) return self->pbc = member, true;
  if (role_suggested(name) == CELL_EDGE && (array.rank || !is_listed(name, " dimensions "))) {
    if (array.height > 9) /* perhaps one for each particle */
      self->cell_height = array.height;
    else
      return self->cell = self->cell == NONE && names_whole_cell(name) ? member : SEVERAL, true;
  }
  note_unused(self, name, &array);
  if (array.record || (array.rank == 2 && array.width >= 3))
    self->table = self->table == NONE ? member : SEVERAL;
  if (array.record || array.rank > 2 || (array.width != 1 && array.width != 3)) return true;
  int first = self->names.count;
  add_array_names(&self->names, name, array.width);
  for (int i = first; i < self->names.count; i++)
    self->source[i].member = member, self->source[i].column = i - first;
  return true;
}

/* Gives the count of a member's numbers if it has at most nine, and else 0. */
static bool load_few(const archive *self, zip_int64_t member, double numbers[9], int *count) {
  npy_array array;
  *count = 0;
  if (member < 0) return true;
  if (!load(self, member, false, &array)) return false;
  if (!is_number(array.type) || array.rank > 2 || array.height * array.width > 9) return true;
  bool ok = load(self, member, true, &array);
  for (; ok && *count < array.height * array.width; ++*count) {
    view column = npy_column(&array, *count % array.width);
    numbers[*count] = read_real(column.first + (size_t)(*count / array.width) * column.stride, column.type);
  }
  free(array.data);
  return ok;
}

static bool read_cell(const archive *self, rows *particles) {
  double vectors[9] = {0}, flags[9];
  int count, flag_count;
  if (!load_few(self, self->cell, vectors, &count) || !load_few(self, self->pbc, flags, &flag_count))
    return false;
  cell box = {0};
  bool is_stated = flag_count == 1 || flag_count == 3, is_zero = count > 0;
  for (int i = 0; i < count; i++) is_zero &= vectors[i] == 0;
  if (count == 1) vectors[1] = vectors[2] = vectors[0], count = 3;
  if (!is_zero && !cell_set_vectors(&box, count, vectors) && count == 6) cell_set_parameters(&box, vectors);
  for (int axis = 0; is_stated && axis < 3; axis++) box.periodic[axis] = flags[axis % flag_count] != 0;
  bool has_cell = self->cell != NONE ? !is_zero : self->cell_height && self->cell_height != particles->count;
  if (!has_cell && !is_stated) return true;
  if (!is_stated) box.doubt = "an array for a cell";
  for (int64_t k = 0; k < particles->frames.count; k++) particles->frames.frame[k].cell = box;
  return true;
}

/* A scalar serves all particles. Any other array of another length is not about them. */
static bool view_role(const archive *self, int role, const collector *all, npy_array arrays[ROLES],
                      view *result) {
  int column = all->columns.index[role], owner = 0;
  if (column < 0 || !is_wanted(all->request, role)) return true;
  zip_int64_t member = self->source[column].member;
  while (owner < role && !(arrays[owner].data && self->source[all->columns.index[owner]].member == member))
    owner++;
  npy_array *array = &arrays[owner];
  if (!array->data && !load(self, member, false, array)) return false;
  if (role > SOFTENING && (array->height != arrays->height || !array->type.size)) return true;
  if (array->rank && array->height != arrays->height)
    return FAIL("%s: the arrays differ in length: %s", self->path, self->contents);
  if (!array->data && !load(self, member, true, array)) return false;
  *result = npy_column(array, self->source[column].column);
  return true;
}

static bool read_named_arrays(const archive *self, const read_request *request, rows *particles) {
  char place[PATH_MAX + sizeof self->contents];
  snprintf(place, sizeof place, "%s, with the arrays %s", self->path, self->contents);
  npy_array *arrays = calloc(ROLES, sizeof *arrays);
  if (!arrays) return FAIL("out of memory");
  collector all = collector_for(request, particles);
  view views[ROLES] = {{0}};
  bool ok = collector_choose(&all, &self->names, self->names.count, place);
  for (int role = 0; ok && role < ROLES; role++) ok = view_role(self, role, &all, arrays, &views[role]);
  ok = ok && collect_views(&all, views, arrays->height) && collect_end(&all);
  for (int role = 0; role < ROLES; role++) free(arrays[role].data);
  free(arrays);
  return ok;
}

static bool read_sole_table(const archive *self, const read_request *request, rows *particles) {
  FILE *file = open_member(self, self->table);
  if (!file) return false;
  bool ok = read_npy(file, request, particles);
  fclose(file);
  return ok;
}

static bool read_archive(archive *self, const read_request *request, rows *particles) {
  for (zip_int64_t member = 0; member < zip_get_num_entries(self->zip, 0); member++)
    if (!survey_member(self, member)) return false;
  if (!*self->contents)
    return FAIL("%s: a zip archive without NumPy's arrays; unpack it, or save a workbook as CSV", self->path);
  if (!check_unused(self)) return false;
  columns found = columns_named(&self->names);
  bool is_named =
      request->columns ? columns_are_among(request, &self->names) : found.index[0] != COLUMN_MISSING;
  if (is_named) return read_named_arrays(self, request, particles) && read_cell(self, particles);
  bool says_more = found.index[CHARGE] != COLUMN_MISSING ||
                   (found.index[SOFTENING] != COLUMN_MISSING && request->wants_softening);
  if (self->table < 0 || says_more)
    return FAIL(
        "%s: which of the arrays %s are the particles? Save them as pos (N, 3) and q or mass (N,), or give "
        "%s their names",
        self->path, self->contents, request->columns_option);
  return read_sole_table(self, request, particles) && read_cell(self, particles);
}

bool read_npz(FILE *file, const read_request *request, rows *particles) {
  size_t size;
  unsigned char *bytes = stream_read_up_to(file, request->path, SIZE_MAX / 2, &size);
  if (!bytes) return false;
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t *source = zip_source_buffer_create(bytes, size, 0, &error);
  archive self = {source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL,
                  request->path,
                  request,
                  particles,
                  .table = NONE,
                  .cell = NONE,
                  .pbc = NONE};
  bool ok = self.zip ? read_archive(&self, request, particles)
                     : FAIL("%s: the archive is damaged or cut short (%s)", request->path,
                            zip_error_strerror(&error));
  if (self.zip)
    zip_discard(self.zip);
  else
    zip_source_free(source);
  zip_error_fini(&error);
  free(bytes);
  return ok;
}
#else
bool read_npz(FILE *file, const read_request *request, rows *particles) {
  (void)file, (void)particles;
  return FAIL_WITHOUT(request->path, "libzip", "libzip-dev");
}
#endif
