#include "io/pieces.h"

#include "console.h"
#include "io/fields.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *piece_number(const char *path, double files) {
  const char *end = path + strlen(path), *extension = path_extension(path);
  if (extension[strspn(extension, DIGITS)]) end = extension - 1;
  const char *start = end;
  while (start > path && strchr(DIGITS, start[-1])) start--;
  bool is_numbered = start < end && start > path && start[-1] == '.';
  return is_numbered && files > 1 && (double)strtoll(start, NULL, 10) < files ? start : NULL;
}

void piece_path(const char *path, const char *number, long long piece, char result[PATH_MAX]) {
  snprintf(result, PATH_MAX, "%s", path);
  if (!number) return;
  size_t digits = strspn(number, DIGITS);
  int padding = number[0] == '0' ? (int)digits : 1;
  snprintf(result, PATH_MAX, "%.*s%0*lld%s", (int)(number - path), path, padding, piece, number + digits);
}

bool is_no_output(const char *path, const read_request *request) {
  return output_spares(request->output, path) && output_spares(request->plot, path);
}

bool piece_is_readable(const char *path, const read_request *request) {
  return is_no_output(path, request) &&
         (access(path, R_OK) == 0 ||
          FAIL("%s: %s; it is a piece of the snapshot %s", path, strerror(errno), request->path));
}
