/* GADGET and SWIFT snapshots. A first pass over the pieces counts each type, and a second reads them. */
#include "console.h"
#include "farsum.h"
#include "io/columns.h"
#include "io/hdf5/run.h"
#include "io/pieces.h"
#include "io/units.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTHS, MASSES, SPEEDS, KINDS };

typedef struct {
  const read_request *request;
  rows *particles;
  header_values files, totals; /* of the file that was named */
  const char *number;          /* where a piece's number stands in the path; null for a single file */
  int64_t rows_read[MOST_TYPES];
  bool lacks_lengths[MOST_TYPES];
  bool tracers[MOST_TYPES]; /* AREPO's Monte Carlo tracers, which have neither place nor weight */
  struct {
    double cgs;
    hdf5_text name;
  } unit[KINDS]; /* of the datasets so far; 0 and empty if they state none */
} reading;

/* SWIFT can write a share of the particles, or leave a type out. */
static bool check_whole(const hdf5_file *file, reading *self) {
  header_values shares = hdf5_read_numbers(file, "Header", "SubSampleFractions");
  header_values simulated = hdf5_read_numbers(file, "Header", "TotalNumberOfParticles");
  for (int type = 0; self->request->needed > CHARGE && type < MOST_TYPES; type++) {
    if (type < shares.count && shares.value[type] < 1)
      return FAIL(
          "%s is subsampled: SubSampleFractions says that it has %g of the particles of type %d, so mass "
          "is missing; it can serve only as --targets",
          file->path, shares.value[type], type);
    if (type < simulated.count && simulated.value[type] > 0 && !self->particles->labels.type[type].count)
      return FAIL(
          "%s lacks the particles of type %d that TotalNumberOfParticles lists, so mass is missing; it "
          "can serve only as --targets",
          file->path, type);
  }
  return true;
}

static bool read_header(const hdf5_file *file, reading *self) {
  snapshot *labels = &self->particles->labels;
  header_values is_virtual;
  if (!hdf5_read_header(file, "NumFilesPerSnapshot", &self->files) ||
      !hdf5_read_header(file, "NumPart_Total", &self->totals) ||
      !hdf5_read_header(file, "Virtual", &is_virtual))
    return false;
  for (int entry = 0; entry < HEADER_ENTRIES; entry++)
    if (!hdf5_read_header(file, hdf5_header_names[entry], &labels->header[entry])) return false;
  labels->types = self->totals.count;
  if (!is_virtual.value[0]) self->number = piece_number(file->path, self->files.value[0]);
  return true;
}

static bool count_in_piece(const hdf5_file *file, int type, int64_t *count) {
  hdf5_text name = hdf5_dataset(type, "Coordinates");
  bool is_signed;
  *count = 0;
  return !hdf5_has(file, name.text) || hdf5_describe(file, name.text, 3, count, &is_signed);
}

static bool survey_type(const hdf5_file *file, int type, const header_values *listed, reading *self) {
  int64_t count;
  if (!count_in_piece(file, type, &count)) return false;
  self->tracers[type] |= !count && hdf5_has(file, hdf5_dataset(type, "TracerID").text);
  if (type < listed->count && (double)count != listed->value[type] && !self->tracers[type])
    return FAIL("%s: the header lists %.0f particles of type %d, but %s has %lld", file->path,
                listed->value[type], type, hdf5_dataset(type, "Coordinates").text, (long long)count);
  snapshot *labels = &self->particles->labels;
  labels->type[type].count += count;
  if (count && type >= labels->types) labels->types = type + 1;
  return true;
}

static bool survey_piece(const hdf5_file *file, reading *self) {
  header_values listed, time, files;
  if (!hdf5_read_header(file, "NumPart_ThisFile", &listed) || !hdf5_read_header(file, "Time", &time) ||
      !hdf5_read_header(file, "NumFilesPerSnapshot", &files))
    return false;
  if (self->number && (time.value[0] != self->particles->labels.header[SNAPSHOT_TIME].value[0] ||
                       files.value[0] != self->files.value[0]))
    return FAIL("%s and %s are of different snapshots: their Time or NumFilesPerSnapshot differs", file->path,
                self->request->path);
  for (int type = 0; type < MOST_TYPES; type++)
    if (!survey_type(file, type, &listed, self)) return false;
  return true;
}

/* A stale total in a single file is harmless. */
static bool check_totals(const reading *self) {
  const char *path = self->request->path;
  const snapshot *labels = &self->particles->labels;
  if (!labels->types)
    return FAIL("%s: no PartType group has Coordinates; is it a GADGET or SWIFT snapshot?", path);
  double files = self->files.value[0];
  bool whole = self->totals.count > 0;
  for (int type = 0; type < self->totals.count; type++) {
    double total = self->totals.value[type];
    if (total == (double)labels->type[type].count || self->tracers[type]) continue;
    whole = false;
    if (files > 1 && !self->number) break;
    console_message("%s: NumPart_Total lists %.0f particles of type %d, but there are %lld", path, total,
                    type, (long long)labels->type[type].count);
    if (self->number) return false;
  }
  return whole || self->number || !(files > 1) ||
         FAIL("%s is one of %.0f files, whose names must end in .0.hdf5, .1.hdf5 and so on", path, files);
}

static bool make_room(const reading *self) {
  snapshot *labels = &self->particles->labels;
  int64_t count = 0;
  for (int type = 0; type < labels->types; type++) {
    labels->type[type].first = count;
    count += labels->type[type].count;
  }
  if (!rows_resize(self->particles, count)) return false;
  memset(self->particles->row, 0, (size_t)count * sizeof *self->particles->row);
  return rows_carry(self->particles, false, false, true) &&
         rows_add_frame(self->particles, &(frame){.count = count});
}

static bool check_height(const hdf5_file *file, const char *name, int width, int64_t count, bool *is_signed) {
  int64_t height;
  return hdf5_describe(file, name, width, &height, is_signed) &&
         (height == count || FAIL("%s: %s has %lld rows for %lld particles", file->path, name,
                                  (long long)height, (long long)count));
}

static bool note_unit(const hdf5_file *file, const char *dataset, int kind, reading *self) {
  static const char *const factors[] = {"to_cgs", "CGSConversionFactor", "CGS conversion factor",
                                        "Conversion factor to CGS (not including cosmological corrections)"};
  static const char *const names[] = {"units", "unit", "Units", "Unit"};
  bool differs = false;
  for (int i = 0; i < LENGTH(factors); i++) {
    double cgs = hdf5_read_number(file, dataset, factors[i]);
    if (!(cgs > 0)) continue;
    differs |= units_differ(cgs, self->unit[kind].cgs);
    self->unit[kind].cgs = cgs;
  }
  for (int i = 0; i < LENGTH(names); i++) {
    hdf5_text name = hdf5_read_text(file, dataset, names[i]), *earlier = &self->unit[kind].name;
    if (!*name.text) continue;
    differs |= *earlier->text && strcmp(name.text, earlier->text) != 0;
    *earlier = name;
    if (kind == LENGTHS && !note_unit_in(name.text, dataset, file->path, self->particles)) return false;
  }
  if (differs && kind != SPEEDS)
    return FAIL("%s: %s has another unit than the %s before it; convert them to one", file->path, dataset,
                kind == MASSES ? "masses" : "lengths");
  return kind != LENGTHS || note_length_unit(self->unit[kind].cgs, dataset, file->path, self->particles);
}

static bool read_reals(const hdf5_file *file, const char *name, int kind, int width, int64_t count,
                       double *values, reading *self) {
  bool is_signed;
  return check_height(file, name, width, count, &is_signed) && note_unit(file, name, kind, self) &&
         hdf5_read(file, name, H5T_NATIVE_DOUBLE, values);
}

/* Fills the positions of `part`, or its masses. */
static bool read_columns(const hdf5_file *file, const char *name, int kind, const rows *part, reading *self) {
  int column = kind == MASSES ? CHARGE : 0, width = kind == MASSES ? 1 : 3;
  double *values = calloc((size_t)part->count * (size_t)width, sizeof *values);
  if (!values) return FAIL("out of memory");
  bool ok = read_reals(file, name, kind, width, part->count, values, self);
  for (int64_t i = 0; ok && i < part->count; i++)
    for (int k = 0; ok && k < width; k++) {
      double value = part->row[i][column + k] = values[i * width + k];
      ok = isfinite(value) || FAIL("%s: row %lld of %s has %s = %g", file->path, (long long)i, name,
                                   quantity_name(column + k), value);
    }
  free(values);
  return ok;
}

static bool read_masses(const hdf5_file *file, int type, const rows *part, reading *self) {
  hdf5_text name = hdf5_find(file, type, MASS_DATASETS);
  if (*name.text) return read_columns(file, name.text, MASSES, part, self);
  header_values table;
  if (!hdf5_read_header(file, "MassTable", &table)) return false;
  double mass = table.value[type];
  if (mass == 0 || !isfinite(mass))
    return FAIL("%s: PartType%d has no Masses, and no mass in the header's MassTable", file->path, type);
  for (int64_t i = 0; i < part->count; i++) part->row[i][CHARGE] = mass;
  return true;
}

/* Keeps a name that suggests softening lengths, and stops at one that surely has them. */
static herr_t keep_softening(hid_t group, const char *name, const H5L_info_t *info, void *kept) {
  (void)group, (void)info;
  if (role_named(name) != SOFTENING) return 0;
  snprintf(kept, TEXT_SIZE / 2, "%s", name);
  return (names_plain_softening(name) && !names_epsilon(name)) || strcmp(name, "Softening_KernelRadius") == 0;
}

static bool read_lengths(const hdf5_file *file, int type, int64_t first, int64_t count, reading *self) {
  char found[TEXT_SIZE / 2] = "";
  herr_t is_sure = H5Literate_by_name(file->id, hdf5_dataset(type, ".").text, H5_INDEX_NAME, H5_ITER_INC,
                                      NULL, keep_softening, found, H5P_DEFAULT);
  if (*found && is_sure <= 0) return FAIL(UNSURE_SOFTENING, file->path, found);
  hdf5_text name = *found ? hdf5_dataset(type, found) : (hdf5_text){""};
  double common = 0;
  self->lacks_lengths[type] = !*name.text && !run_softening(file, type, &common);
  if (self->lacks_lengths[type]) return true;
  if (!rows_carry(self->particles, true, false, false)) return false;
  double *length = self->particles->length + first;
  if (*name.text && !read_reals(file, name.text, LENGTHS, 1, count, length, self)) return false;
  for (int64_t i = 0; i < count; i++)
    length[i] = !*name.text                         ? common
                : strstr(name.text, "KernelRadius") ? length[i] / SPLINE_SUPPORT
                                                    : length[i];
  return true;
}

/* Of the types that have none while others do. */
static void mark_missing_lengths(const reading *self) {
  const rows *all = self->particles;
  for (int type = 0; all->length && type < all->labels.types; type++)
    for (int64_t i = 0; self->lacks_lengths[type] && i < all->labels.type[type].count; i++)
      all->length[all->labels.type[type].first + i] = NAN;
}

static bool read_velocities(const hdf5_file *file, int type, int64_t first, int64_t count, reading *self) {
  hdf5_text name = hdf5_find(file, type, VELOCITY_DATASETS);
  particle_type *labels = &self->particles->labels.type[type];
  labels->has_velocities = *name.text && (labels->has_velocities || first == labels->first);
  return !labels->has_velocities ||
         (rows_carry(self->particles, false, true, false) &&
          read_reals(file, name.text, SPEEDS, 3, count, self->particles->velocity[first], self));
}

/* The first piece with particles of the type decides what its IDs are. */
static bool read_ids(const hdf5_file *file, int type, int64_t first, int64_t count, rows *particles) {
  snapshot *labels = &particles->labels;
  hdf5_text name = hdf5_dataset(type, "ParticleIDs");
  bool present = hdf5_has(file, name.text), is_signed = false;
  if (present && !check_height(file, name.text, 1, count, &is_signed)) return false;
  id_kind *kind = &labels->type[type].ids;
  if (present && first == labels->type[type].first) *kind = is_signed ? SIGNED_IDS : UNSIGNED_IDS;
  if (present != (*kind != NO_IDS)) return FAIL("%s: only some of the files have %s", file->path, name.text);
  return !present || hdf5_read(file, name.text, *kind == SIGNED_IDS ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64,
                               particles->id + first);
}

static bool read_type(const hdf5_file *file, int type, reading *self) {
  snapshot *labels = &self->particles->labels;
  int64_t first = labels->type[type].first + self->rows_read[type];
  rows part = {.row = self->particles->row + first};
  if (!count_in_piece(file, type, &part.count)) return false;
  if (!part.count) return true;
  self->rows_read[type] += part.count;
  if (self->rows_read[type] > labels->type[type].count)
    return FAIL("%s changed while it was read", file->path);
  const read_request *request = self->request;
  char **origin = &labels->type[type].origin;
  return (*origin || (*origin = strdup(file->path)) || FAIL("out of memory")) &&
         read_columns(file, hdf5_dataset(type, "Coordinates").text, LENGTHS, &part, self) &&
         (request->needed <= CHARGE || read_masses(file, type, &part, self)) &&
         (!request->wants_softening || read_lengths(file, type, first, part.count, self)) &&
         (!request->wants_labels || read_velocities(file, type, first, part.count, self)) &&
         read_ids(file, type, first, part.count, self->particles);
}

static bool read_piece(const hdf5_file *file, reading *self) {
  for (int type = 0; type < self->particles->labels.types; type++)
    if (!read_type(file, type, self)) return false;
  return true;
}

static bool read_run(const hdf5_file *file, reading *self) {
  rows *all = self->particles;
  mark_missing_lengths(self);
  run_boundaries(file, &all->labels.header[BOX_SIZE], &all->frames.frame->cell);
  all->labels.gravity =
      run_gravity(file, self->unit[LENGTHS].cgs, self->unit[MASSES].cgs, self->unit[SPEEDS].cgs);
  if (all->length_unit == 0) all->length_unit = run_length_unit(file);
  if (all->length && run_has_kernel(file, FARSUM_PLUMMER)) all->labels.softening = PLUMMER_LENGTHS;
  if (all->length && run_has_kernel(file, FARSUM_GAUSSIAN)) all->labels.softening = GAUSSIAN_LENGTHS;
  return true;
}

typedef bool file_visitor(const hdf5_file *file, reading *self);

static bool visit_file(const char *path, file_visitor *visit, reading *self) {
  SCOPED_ID id = hdf5_open(path, self->request);
  return id >= 0 && visit(&(hdf5_file){id, path, self->request}, self);
}

static bool visit_pieces(file_visitor *visit, reading *self) {
  for (long long piece = 0; (double)piece < (self->number ? self->files.value[0] : 1); piece++) {
    char path[PATH_MAX];
    piece_path(self->request->path, self->number, piece, path);
    if (!visit_file(path, visit, self)) return false;
  }
  return true;
}

bool read_hdf5(FILE *file, const read_request *request, rows *particles) {
  const char *path = request->path;
  (void)file;
  if (strcmp(path, input_name("-")) == 0)
    return FAIL("HDF5 cannot be read from standard input; name the file");
  if (is_listed(path_extension(path), " gz "))
    return FAIL("%s: HDF5 cannot be read through gzip; unpack it", path);
  hdf5_silence();
  reading self = {.request = request, .particles = particles};
  return visit_file(path, read_header, &self) && visit_pieces(survey_piece, &self) &&
         visit_file(path, check_whole, &self) && check_totals(&self) && make_room(&self) &&
         visit_pieces(read_piece, &self) && visit_file(path, read_run, &self);
}
