/* GADGET and SWIFT snapshots. A first pass over the pieces counts each type, and a second reads them. */
#include "console.h"
#include "io/columns.h"
#include "io/hdf5/access.h"
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum { NAME_SIZE = 64 };

typedef struct {
  const read_request *request;
  rows *particles;
  header_values files, totals; /* of the file that was named */
  const char *number;          /* where a piece's number stands in the path; null for a single file */
  int64_t rows_read[MOST_TYPES];
  bool tracers[MOST_TYPES]; /* AREPO's Monte Carlo tracers, which have neither place nor weight */
} reading;

typedef struct {
  char text[NAME_SIZE];
} dataset_name;

static dataset_name name_of(int type, const char *dataset) {
  dataset_name name;
  snprintf(name.text, sizeof name.text, "PartType%d/%s", type, dataset);
  return name;
}

/* The 3 of snap.3.hdf5 or snap.3; null if there is none. */
static const char *piece_number(const char *path) {
  const char *end = path + strlen(path), *extension = path_extension(path);
  if (extension[strspn(extension, DIGITS)]) end = extension - 1;
  const char *start = end;
  while (start > path && strchr(DIGITS, start[-1])) start--;
  return start < end && start > path && start[-1] == '.' ? start : NULL;
}

static bool read_header(const hdf5_file *file, reading *self) {
  snapshot *labels = &self->particles->labels;
  header_values is_virtual;
  if (!hdf5_read_header(file, "NumFilesPerSnapshot", &self->files) ||
      !hdf5_read_header(file, "NumPart_Total", &self->totals) ||
      !hdf5_read_header(file, "Virtual", &is_virtual) || !hdf5_read_header(file, "Time", &labels->time) ||
      !hdf5_read_header(file, "Redshift", &labels->redshift) ||
      !hdf5_read_header(file, "BoxSize", &labels->box_size))
    return false;
  labels->types = self->totals.count;
  const char *number = piece_number(file->path);
  double files = self->files.value[0];
  if (number && files > 1 && (double)strtoll(number, NULL, 10) < files && !is_virtual.value[0])
    self->number = number;
  return true;
}

static bool count_in_piece(const hdf5_file *file, int type, int64_t *count) {
  dataset_name name = name_of(type, "Coordinates");
  bool is_signed;
  *count = 0;
  return !hdf5_has(file, name.text) || hdf5_describe(file, name.text, 3, count, &is_signed);
}

static bool survey_type(const hdf5_file *file, int type, const header_values *listed, reading *self) {
  int64_t count;
  if (!count_in_piece(file, type, &count)) return false;
  self->tracers[type] |= !count && hdf5_has(file, name_of(type, "TracerID").text);
  if (type < listed->count && (double)count != listed->value[type] && !self->tracers[type])
    return FAIL("%s: the header lists %.0f particles of type %d, but %s has %lld", file->path,
                listed->value[type], type, name_of(type, "Coordinates").text, (long long)count);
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
  if (self->number &&
      (time.value[0] != self->particles->labels.time.value[0] || files.value[0] != self->files.value[0]))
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
  labels->id = calloc((size_t)count + 1, sizeof *labels->id);
  return labels->id || FAIL("out of memory");
}

static bool check_height(const hdf5_file *file, const char *name, int width, int64_t count, bool *is_signed) {
  int64_t height;
  return hdf5_describe(file, name, width, &height, is_signed) &&
         (height == count || FAIL("%s: %s has %lld rows for %lld particles", file->path, name,
                                  (long long)height, (long long)count));
}

/* Fills `width` columns of `part`, from `column` on. */
static bool read_columns(const hdf5_file *file, const char *name, int column, int width, const rows *part) {
  bool is_signed;
  if (!check_height(file, name, width, part->count, &is_signed)) return false;
  double *values = calloc((size_t)part->count * (size_t)width, sizeof *values);
  if (!values) return FAIL("out of memory");
  bool ok = hdf5_read(file, name, H5T_NATIVE_DOUBLE, values);
  for (int64_t i = 0; ok && i < part->count; i++)
    for (int k = 0; ok && k < width; k++) {
      double value = part->row[i][column + k] = values[i * width + k];
      ok = isfinite(value) || FAIL("%s: row %lld of %s has %s = %g", file->path, (long long)i, name,
                                   quantity_name(column + k), value);
    }
  free(values);
  return ok;
}

static bool read_masses(const hdf5_file *file, int type, const rows *part) {
  static const char *const datasets[] = {"DynamicalMasses", "Masses", "Mass"};
  for (int i = 0; i < LENGTH(datasets); i++) {
    dataset_name name = name_of(type, datasets[i]);
    if (hdf5_has(file, name.text)) return read_columns(file, name.text, CHARGE, 1, part);
  }
  header_values table;
  if (!hdf5_read_header(file, "MassTable", &table)) return false;
  double mass = table.value[type];
  if (mass == 0 || !isfinite(mass))
    return FAIL("%s: PartType%d has no Masses, and no mass in the header's MassTable", file->path, type);
  for (int64_t i = 0; i < part->count; i++) part->row[i][CHARGE] = mass;
  return true;
}

/* The first piece with particles of the type decides what its IDs are. */
static bool read_ids(const hdf5_file *file, int type, int64_t first, int64_t count, snapshot *labels) {
  dataset_name name = name_of(type, "ParticleIDs");
  bool present = hdf5_has(file, name.text), is_signed = false;
  if (present && !check_height(file, name.text, 1, count, &is_signed)) return false;
  id_kind *kind = &labels->type[type].ids;
  if (present && first == labels->type[type].first) *kind = is_signed ? SIGNED_IDS : UNSIGNED_IDS;
  if (present != (*kind != NO_IDS)) return FAIL("%s: only some of the files have %s", file->path, name.text);
  return !present || hdf5_read(file, name.text, *kind == SIGNED_IDS ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64,
                               labels->id + first);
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
  return read_columns(file, name_of(type, "Coordinates").text, 0, 3, &part) &&
         (self->request->needed <= CHARGE || read_masses(file, type, &part)) &&
         read_ids(file, type, first, part.count, labels);
}

static bool read_piece(const hdf5_file *file, reading *self) {
  for (int type = 0; type < self->particles->labels.types; type++)
    if (!read_type(file, type, self)) return false;
  return true;
}

typedef bool file_visitor(const hdf5_file *file, reading *self);

static bool visit_file(const char *path, file_visitor *visit, reading *self) {
  SCOPED_ID id = hdf5_open(path, self->request);
  return id >= 0 && visit(&(hdf5_file){id, path, self->request}, self);
}

static bool visit_pieces(file_visitor *visit, reading *self) {
  const char *named = self->request->path, *number = self->number;
  if (!number) return visit_file(named, visit, self);
  size_t digits = strspn(number, DIGITS);
  int padding = number[0] == '0' ? (int)digits : 1;
  for (long long piece = 0; (double)piece < self->files.value[0]; piece++) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%0*lld%s", (int)(number - named), named, padding, piece,
             number + digits);
    if (!visit_file(path, visit, self)) return false;
  }
  return true;
}

bool read_hdf5(FILE *file, const read_request *request, rows *particles) {
  if (file == stdin) return FAIL("HDF5 cannot be read from standard input; name the file");
  if (request->columns) return FAIL("%s: %s does not apply to HDF5", request->path, request->columns_option);
  hdf5_silence();
  reading self = {.request = request, .particles = particles};
  return visit_file(request->path, read_header, &self) && visit_pieces(survey_piece, &self) &&
         check_totals(&self) && make_room(&self) && visit_pieces(read_piece, &self);
}
