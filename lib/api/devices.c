/* Which GPUs there are. */
#include "api/plan.h"

/* The driver may compute as it starts, and the threads that it makes inherit the mode. */
static farsum_status count_devices(fs_error *error, int *count) {
  fenv_t callers_mode;
  (void)fegetenv(&callers_mode);
  (void)fesetenv(FE_DFL_ENV);
  const farsum_status status = fs_cuda_count_devices(error, count);
  (void)fesetenv(&callers_mode);
  return status;
}

int farsum_device_count(void) {
  fs_error ignored;
  int count = 0;
  (void)count_devices(&ignored, &count);
  return count;
}

farsum_status fs_require_device(farsum_plan *plan, int device) {
  fs_error *error = &plan->context.error;
  int count = 0;
  FS_TRY(count_devices(error, &count));
  if (device < count) return FARSUM_OK;
  return fs_fail(error, FARSUM_ERROR_NO_DEVICE, "device: %d does not exist; there are %d", device, count);
}
