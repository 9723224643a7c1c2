#include "io/formats.h"

#include "console.h"
#include "io/output.h"
#include <errno.h>
#include <string.h>
#include <strings.h>

#ifndef HAVE_HDF5
#define HAVE_HDF5 0
#endif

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
  } readers[] = {
      {"npy", read_npy}, {"pqr", read_pqr}, {"text", read_table}, {"hdf5", read_hdf5}, {"h5", read_hdf5}};
  for (int i = 0; i < LENGTH(readers); i++)
    if (strcasecmp(name, readers[i].name) == 0) return readers[i].read;
  return NULL;
}

static bool read_stream(FILE *file, const read_request *request, rows *particles) {
  enum { NPY_FIRST_BYTE = 0x93, HDF5_FIRST_BYTE = 0x89 };
  int first = ungetc(getc(file), file);
  if (first == EOF)
    return FAIL("%s: %s", request->path, ferror(file) ? strerror(errno) : "the file is empty");
  reader *read = reader_named(request->format ? request->format : path_extension(request->path));
  if (!read && request->format)
    return FAIL("--format takes npy, text, pqr or hdf5, not '%s'", request->format);
  if (!read) read = first == NPY_FIRST_BYTE ? read_npy : first == HDF5_FIRST_BYTE ? read_hdf5 : read_table;
  return read(file, request, particles);
}

bool read_particles(const read_request *request, rows *particles) {
  progress_stage("reading %.40s", request->path);
  if (strcmp(request->path, "-") == 0) {
    read_request piped = *request;
    piped.path = "standard input";
    return read_stream(stdin, &piped, particles);
  }
  FILE *file = fopen(request->path, "rb");
  if (!file) return FAIL("%s: %s", request->path, strerror(errno));
  bool ok = read_stream(file, request, particles);
  fclose(file);
  return ok;
}

static bool write_csv(FILE *file, const void *content) {
  const rows *field = ((const results *)content)->field;
  fputs("potential,gradient_x,gradient_y,gradient_z\n", file);
  for (int64_t i = 0; i < field->count && !ferror(file); i++) {
    const double *row = field->row[i];
    fprintf(file, "%.17g,%.17g,%.17g,%.17g\n", row[0], row[1], row[2], row[3]);
  }
  return true;
}

static output_writer *writer_for(const char *path) {
  static const struct {
    const char *extension;
    output_writer *write;
  } writers[] = {{"npy", write_npy}, {"csv", write_csv},   {"txt", write_csv},
                 {"", write_csv},    {"hdf5", write_hdf5}, {"h5", write_hdf5}};
  for (int i = 0; i < LENGTH(writers); i++)
    if (strcasecmp(path_extension(path), writers[i].extension) == 0) return writers[i].write;
  return NULL;
}

bool names_binary_format(const char *path) { return writer_for(path) && writer_for(path) != write_csv; }

bool check_results_path(const char *path) {
  output_writer *write = writer_for(path);
  if (!write) return FAIL("%s: unknown output format; end the name in .npy, .csv or .hdf5", path);
  return (write != write_hdf5 || check_hdf5(path)) && output_check(path);
}

bool write_results(const char *path, const results *all) {
  output_writer *write = writer_for(path);
  progress_stage("writing %.40s", path);
  return write && output_write(path, write, all);
}
