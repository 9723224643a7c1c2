#include "io/formats.h"

#include "console.h"
#include <errno.h>
#include <string.h>
#include <strings.h>

#ifndef HAVE_HDF5
#define HAVE_HDF5 0
#endif

enum { NPY_FIRST_BYTE = 0x93, HDF5_FIRST_BYTE = 0x89 };

typedef bool reader(FILE *file, const read_request *request, rows *particles);

static bool check_hdf5(const char *path) {
  return HAVE_HDF5 || FAIL("%s: this farsum was built without HDF5; install that library (libhdf5-dev) and "
                           "configure again",
                           path);
}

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

static reader *reader_named(const char *name) {
  static const struct {
    const char *name;
    reader *read;
  } readers[] = {{"npy", read_npy}, {"pqr", read_pqr}, {"text", read_table}, {"hdf5", read_hdf5},
                 {"h5", read_hdf5}, {"xyz", read_xyz}, {"extxyz", read_xyz}};
  for (int i = 0; i < LENGTH(readers); i++)
    if (strcasecmp(name, readers[i].name) == 0) return readers[i].read;
  return NULL;
}

static int peek(FILE *file) { return ungetc(getc(file), file); }

static bool read_any_particles(FILE *file, const read_request *request, rows *particles) {
  int first = peek(file);
  reader *read = reader_named(request->format ? request->format : path_extension(request->path));
  if (!read && request->format)
    return FAIL("--format takes npy, text, pqr, xyz or hdf5, not '%s'", request->format);
  if (!read) read = first == NPY_FIRST_BYTE ? read_npy : first == HDF5_FIRST_BYTE ? read_hdf5 : read_table;
  return read(file, request, particles) &&
         (particles->frames.count || rows_add_frame(particles, &(frame){.count = particles->count}));
}

static bool read_any_pairs(FILE *file, const read_request *request, rows *pairs) {
  return (peek(file) == NPY_FIRST_BYTE ? read_npy_pairs : read_text_pairs)(file, request, pairs);
}

static bool read_stream(reader *read, FILE *file, const read_request *request, rows *content) {
  if (peek(file) == EOF)
    return FAIL("%s: %s", request->path, ferror(file) ? strerror(errno) : "the file is empty");
  return read(file, request, content);
}

static bool read_path(reader *read, const read_request *request, rows *content) {
  progress_stage("reading %.40s", request->path);
  if (strcmp(request->path, "-") == 0) {
    read_request piped = *request;
    piped.path = "standard input";
    return read_stream(read, stdin, &piped, content);
  }
  FILE *file = fopen(request->path, "rb");
  if (!file) return FAIL("%s: %s", request->path, strerror(errno));
  bool ok = read_stream(read, file, request, content);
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
                 {"xyz", write_xyz},    {"extxyz", write_xyz}};
  for (int i = 0; i < LENGTH(writers); i++)
    if (strcasecmp(path_extension(path), writers[i].extension) == 0) return writers[i].write;
  return NULL;
}

bool check_results_path(const char *path) {
  output_writer *write = writer_for(path);
  if (!write) return FAIL("%s: unknown output format; end the name in .npy, .csv, .xyz or .hdf5", path);
  return (write != write_hdf5 || check_hdf5(path)) && output_check(path);
}

bool check_results_frames(const char *path, int64_t frames) {
  return frames == 1 || writer_for(path) != write_hdf5 ||
         FAIL("%s: a snapshot cannot hold %lld frames; choose one with --frame, or write .xyz, .npy or .csv",
              path, (long long)frames);
}

bool write_results(const char *path, const results *all) {
  output_writer *write = writer_for(path);
  progress_stage("writing %.40s", path);
  return write && output_write(path, write, all);
}
