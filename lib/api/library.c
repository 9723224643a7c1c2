/* What can be asked without a plan. */
#include "sum/backend.h"

#define QUOTE(x) #x
#define VERSION_TEXT(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *farsum_version(void) {
  return VERSION_TEXT(FARSUM_VERSION_MAJOR, FARSUM_VERSION_MINOR, FARSUM_VERSION_PATCH);
}

const char *farsum_status_text(farsum_status status) {
  static const char *const texts[] = {[FARSUM_OK] = "success",
                                      [FARSUM_ERROR_NULL] = "a required pointer is null",
                                      [FARSUM_ERROR_COUNT] = "a count is out of range",
                                      [FARSUM_ERROR_NOT_FINITE] = "a value is NaN or infinite",
                                      [FARSUM_ERROR_TOLERANCE] = "the tolerance is out of range",
                                      [FARSUM_ERROR_ORDER] = "the order is out of range",
                                      [FARSUM_ERROR_OPTION] = "an option is out of range",
                                      [FARSUM_ERROR_ARRAY] = "an array's description is invalid",
                                      [FARSUM_ERROR_SEQUENCE] = "a call is out of sequence",
                                      [FARSUM_ERROR_NO_DEVICE] = "there is no such CUDA device",
                                      [FARSUM_ERROR_POINTER] = "an array is in the wrong memory",
                                      [FARSUM_ERROR_OUT_OF_MEMORY] = "out of memory",
                                      [FARSUM_ERROR_DEVICE] = "CUDA reported a failure",
                                      [FARSUM_ERROR_RANGE] = "the input's range is past the limits",
                                      [FARSUM_ERROR_ACCURACY] = "the tolerance cannot be met",
                                      [FARSUM_ERROR_VALUE] = "a value in an array is out of range",
                                      [FARSUM_ERROR_CELL] = "the periodic cell is unfit",
                                      [FARSUM_ERROR_NET_CHARGE] = "a net charge was refused",
                                      [FARSUM_ERROR_MPI] = "MPI cannot be used, or failed",
                                      [FARSUM_ERROR_CANCELLED] = "the sum was cancelled",
                                      [FARSUM_ERROR_CONVERGENCE] = "the induced dipoles did not converge"};
  return (unsigned)status < sizeof texts / sizeof *texts ? texts[status] : "unknown status";
}

#ifndef HAVE_CUDA
const fs_backend *fs_cuda_backend(void) { return NULL; }

fs_double_rate fs_cuda_rate_doubles(int device) {
  (void)device;
  return (fs_double_rate){1, INFINITY};
}

farsum_status fs_cuda_count_devices(fs_error *error, int *count) {
  *count = 0;
  return fs_fail(error, FARSUM_ERROR_NO_DEVICE,
                 "backend cuda: no device can be used, as farsum was built without CUDA");
}
#endif
