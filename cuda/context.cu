#include "context.cuh"

#include <dlfcn.h>

namespace {

template <class Function> bool look_up(void *library, const char *name, Function **function) {
  *function = reinterpret_cast<Function *>(dlsym(library, name));
  return *function != nullptr;
}

} // namespace

// The driver and the runtime number their errors alike.
#define TRY_DRIVER(call)                                                                                     \
  do {                                                                                                       \
    if (const CUresult result = (call)) return static_cast<cudaError_t>(result);                             \
  } while (0)

// The runtime has loaded the driver, and keeps it. Linking it would stop the library loading without one.
cudaError_t fs_context_switch::find_driver() {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!driver) return cudaErrorInsufficientDriver;
  found =
      look_up(driver, "cuCtxGetCurrent", &get_context) && look_up(driver, "cuCtxSetCurrent", &set_context) &&
      look_up(driver, "cuCtxGetDevice", &get_current_device) && look_up(driver, "cuDeviceGet", &get_device) &&
      look_up(driver, "cuDevicePrimaryCtxRetain", &retain_primary);
  (void)dlclose(driver);
  return found ? cudaSuccess : cudaErrorInsufficientDriver;
}

cudaError_t fs_context_switch::enter(int device) {
  if (const cudaError_t error = found ? cudaSuccess : find_driver()) return error;
  CUdevice wanted, current;
  TRY_DRIVER(get_device(&wanted, device));
  TRY_DRIVER(get_context(&callers));
  if (callers && get_current_device(&current) == CUDA_SUCCESS && current == wanted) return cudaSuccess;
  // Like the runtime, this never releases it: the next plan would have to start the device again.
  if (!primary) TRY_DRIVER(retain_primary(&primary, wanted));
  TRY_DRIVER(set_context(primary));
  switched = true;
  return cudaSuccess;
}

void fs_context_switch::leave() {
  if (switched) (void)set_context(callers);
  switched = false;
}
