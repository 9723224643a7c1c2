#include "io/output.h"

#include "console.h"
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file being written; global so that a signal can remove it. */
static char temporary[PATH_MAX];

static bool cannot_write(const char *path) { return FAIL("cannot write %s: %s", path, strerror(errno)); }

static bool same_file(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool same_regular_file(const char *a, const char *b) {
  struct stat first, second;
  return a && b && !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) &&
         same_file(&first, &second);
}

bool output_spares(const char *output, const char *input) {
  return !same_regular_file(output, input) ||
         FAIL("%s is also an input; give the output another name", output);
}

bool is_standard_output(const char *path) {
  struct stat named, standard;
  if (strcmp(path, "-") == 0) return true;
  return !stat(path, &named) && !fstat(STDOUT_FILENO, &standard) && same_file(&named, &standard);
}

static bool is_special(const char *path) {
  struct stat status;
  return !stat(path, &status) && !S_ISREG(status.st_mode);
}

bool path_beside(const char *path, const char *name, char result[PATH_MAX]) {
  const char *slash = strrchr(path, '/');
  size_t folder = slash && name[0] != '/' ? (size_t)(slash + 1 - path) : 0, size = strlen(name) + 1;
  if (folder + size > PATH_MAX) {
    errno = ENAMETOOLONG;
    return false;
  }
  memmove(result, path, folder);
  memcpy(result + folder, name, size);
  return true;
}

/* Unlike realpath, this reaches a file that does not exist yet. */
static bool follow_links(const char *path, char target[PATH_MAX]) {
  enum { MOST_LINKS = 40 };
  if (!path_beside("", path, target)) return false;
  for (int links = 0; links < MOST_LINKS; links++) {
    char link[PATH_MAX] = "";
    if (readlink(target, link, sizeof link - 1) < 0) return errno == EINVAL || errno == ENOENT;
    if (!path_beside(target, link, target)) return false;
  }
  errno = ELOOP;
  return false;
}

bool output_check(const char *path) {
  if (is_standard_output(path)) return true;
  struct stat status;
  if (stat(path, &status) == 0) {
    if (S_ISDIR(status.st_mode)) return FAIL("cannot write %s: it is a folder", path);
    if (access(path, W_OK) != 0) return cannot_write(path);
    if (!S_ISREG(status.st_mode)) return true;
  }
  char folder[PATH_MAX];
  return (follow_links(path, folder) && path_beside(folder, ".", folder) && access(folder, W_OK) == 0) ||
         cannot_write(path);
}

static void remove_and_die(int number) {
  unlink(temporary);
  signal(number, SIG_DFL);
  raise(number);
}

static void remove_temporary_on_signals(void) {
  static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  for (int i = 0; i < LENGTH(fatal); i++)
    if (signal(fatal[i], remove_and_die) == SIG_IGN) signal(fatal[i], SIG_IGN);
  signal(SIGXFSZ, SIG_IGN); /* a file size limit then fails like a full disk */
}

/* Those of the file that is replaced, or else those of any new file. */
static mode_t permissions_for(const char *path) {
  struct stat status;
  if (stat(path, &status) == 0) return status.st_mode & 0777;
  mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

static bool write_and_flush(FILE *file, const char *path, output_writer *write, const void *content) {
  if (isatty(fileno(file))) progress_clear();
  return write(file, content) && ((fflush(file) == 0 && !ferror(file)) || cannot_write(path));
}

/* Writes to `destination`, which messages call `path`. */
static bool write_to(const char *destination, const char *path, output_writer *write, const void *content) {
  FILE *file = fopen(destination, "wb");
  if (!file) return cannot_write(path);
  bool ok = write_and_flush(file, path, write, content);
  return fclose(file) == 0 ? ok : ok && cannot_write(path);
}

static bool write_and_rename(const char *path, output_writer *write, const void *content) {
  char target[PATH_MAX];
  if (!follow_links(path, target) || !path_beside(target, ".farsum-XXXXXX", temporary))
    return cannot_write(path);
  remove_temporary_on_signals();
  int descriptor = mkstemp(temporary);
  if (descriptor < 0) return cannot_write(path);
  bool ok = write_to(temporary, path, write, content);
  fchmod(descriptor, permissions_for(target)); /* some file systems have no permissions */
  ok = ok && ((fsync(descriptor) == 0 && rename(temporary, target) == 0) || cannot_write(path));
  close(descriptor);
  if (!ok) unlink(temporary);
  return ok;
}

bool output_write(const char *path, output_writer *write, const void *content) {
  /* Replacing the file behind /dev/stdout would lose what the shell appends to it. */
  if (is_standard_output(path)) return write_and_flush(stdout, "standard output", write, content);
  return is_special(path) ? write_to(path, path, write, content) : write_and_rename(path, write, content);
}
