#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

farsum_status fs_fail(fs_error *error, farsum_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  return status;
}
