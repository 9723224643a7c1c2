#include "io/formats.h"

#include "console.h"
#include "io/fields.h"
#include "io/numpy/array.h"
#include <string.h>
#include <strings.h>

#ifndef HAVE_HDF5
#define HAVE_HDF5 0
#endif

static bool check_hdf5(const char *path) { return HAVE_HDF5 || FAIL_WITHOUT(path, "HDF5", "libhdf5-dev"); }

#if !HAVE_HDF5
bool read_hdf5(FILE *file, const read_request *request, rows *particles) {
  (void)file, (void)particles;
  return check_hdf5(request->path);
}

bool write_hdf5(FILE *file, const void *content) {
  (void)file, (void)content;
  return check_hdf5("the output");
}
#endif

const char *path_extension(const char *path) {
  const char *dot = strrchr(path, '.');
  return dot && !strchr(dot, '/') ? dot + 1 : "";
}

static bool looks_like_npy(const stream_head *head) { return head->byte[0] == NPY_MAGIC[0]; }
static bool looks_like_zip(const stream_head *head) { return memcmp(head->byte, "PK\3\4", 4) == 0; }
static bool looks_like_hdf5(const stream_head *head) { return memcmp(head->byte, "\x89HDF", 4) == 0; }

typedef struct {
  const char *name, *extensions;
  bool (*looks_like)(const stream_head *head); /* or null */
  reader *read;
  bool has_columns;
} format;

/* Tipsy starts with a time, which may look like anything. */
static const format formats[] = {{"text", " ", NULL, read_table, true},
                                 {"tipsy", " ", looks_like_tipsy, read_tipsy, false},
                                 {"gadget", " ", looks_like_gadget, read_gadget, false},
                                 {"npy", " npy ", looks_like_npy, read_npy, true},
                                 {"npz", " npz ", looks_like_zip, read_npz, true},
                                 {"pqr", " pqr ", NULL, read_pqr, false},
                                 {"xyz", " xyz extxyz ", NULL, read_xyz, true},
                                 {"lammps", " lammpstrj ", looks_like_lammps, read_lammps, true},
                                 {"hdf5", " hdf5 h5 ", looks_like_hdf5, read_hdf5, false}};

/* Null if --format names none. */
static const format *find_format(const read_request *request) {
  const format *const end = formats + LENGTH(formats);
  const char *chosen = request->format;
  for (const format *each = formats; each < end; each++)
    if (chosen ? strcasecmp(chosen, each->name) == 0 || is_listed(chosen, each->extensions)
               : each->looks_like && each->looks_like(&request->head))
      return each;
  char name[PATH_MAX];
  int packing = is_listed(path_extension(request->path), " gz ") ? strlen(".gz") : 0;
  snprintf(name, sizeof name, "%.*s", (int)strlen(request->path) - packing, request->path);
  for (const format *each = formats; !chosen && each < end; each++)
    if (is_listed(path_extension(name), each->extensions)) return each;
  return chosen ? NULL : formats;
}

/* Many programs write zeros for charges that they do not know. */
static bool check_charged(const read_request *request, const rows *particles) {
  if (request->needed <= CHARGE || particles->is_bare || !particles->count) return true;
  for (int64_t i = 0; i < particles->count; i++)
    if (particles->row[i][CHARGE] != 0) return true;
  return FAIL(
      "%s: every charge or mass is zero, as when they were never set; assign them first, or with --charges "
      "if the file has species",
      request->path);
}

static bool read_any_particles(FILE *file, const read_request *request, rows *particles) {
  const format *found = find_format(request);
  if (!found)
    return FAIL("--format takes npy, npz, text, pqr, xyz, lammps, hdf5, gadget or tipsy, not '%s'",
                request->format);
  if (!found->has_columns && (request->columns || request->charges))
    return FAIL("%s: %s does not apply to the format %s", request->path,
                request->columns ? request->columns_option : "--charges", found->name);
  return found->read(file, request, particles) && check_charged(request, particles) &&
         (particles->frames.count || rows_add_frame(particles, &(frame){.count = particles->count}));
}

static bool read_any_pairs(FILE *file, const read_request *request, rows *pairs) {
  return (looks_like_npy(&request->head) ? read_npy_pairs : read_text_pairs)(file, request, pairs);
}

static bool read_path(reader *read, const read_request *request, rows *content) {
  progress_stage("reading %.40s", request->path);
  read_request opened = *request;
  opened.path = input_name(request->path);
  FILE *file = stream_open(request->path, &opened.head);
  if (!file) return false;
  bool ok = read(file, &opened, content);
  fclose(file);
  return ok;
}

bool read_particles(const read_request *request, rows *particles) {
  return read_path(read_any_particles, request, particles);
}

bool read_pairs(const char *path, rows *pairs) {
  return read_path(read_any_pairs, &(read_request){.path = path}, pairs);
}

output_writer *writer_for(const char *path) {
  static const struct {
    const char *extension;
    output_writer *write;
  } writers[] = {{"npy", write_npy},    {"csv", write_csv_field}, {"txt", write_csv_field},
                 {"", write_csv_field}, {"hdf5", write_hdf5},     {"h5", write_hdf5},
                 {"xyz", write_xyz},    {"extxyz", write_xyz},    {"dx", write_dx},
                 {"cube", write_cube},  {"cub", write_cube}};
  for (int i = 0; i < LENGTH(writers); i++)
    if (strcasecmp(path_extension(path), writers[i].extension) == 0) return writers[i].write;
  return NULL;
}

bool is_map(const char *path) { return writer_for(path) == write_dx || writer_for(path) == write_cube; }

bool check_results_path(const char *path) {
  output_writer *write = writer_for(path);
  if (!write)
    return FAIL("%s: unknown output format; end the name in .npy, .csv, .xyz or .hdf5, or with --grid in .dx "
                "or .cube",
                path);
  return (write != write_hdf5 || check_hdf5(path)) && output_check(path);
}

bool check_results_frames(const char *path, int64_t frames) {
  if (frames > 1 && is_map(path))
    return FAIL("%s: a map cannot hold %lld frames; choose one with --frame", path, (long long)frames);
  return frames == 1 || writer_for(path) != write_hdf5 ||
         FAIL("%s: a snapshot cannot hold %lld frames; choose one with --frame, or write .xyz, .npy or .csv",
              path, (long long)frames);
}

bool write_results(const char *path, const results *all) {
  output_writer *write = writer_for(path);
  progress_stage("writing %.40s", path);
  return write && output_write(path, write, all);
}
