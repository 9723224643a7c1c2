// Makes a device current for the length of a call, and then puts back exactly what the thread had.
#ifndef FS_CONTEXT_CUH
#define FS_CONTEXT_CUH

#include <cuda.h>
#include <cuda_runtime.h>

// cudaSetDevice cannot do this: going back to a device that had no context would make one there, which takes
// hundreds of megabytes of a GPU that nobody chose. It starts as all zeros, and serves one device.
class fs_context_switch {
public:
  cudaError_t enter(int device);
  void leave();

private:
  cudaError_t find_driver();

  CUresult (*get_context)(CUcontext *), (*set_context)(CUcontext), (*get_current_device)(CUdevice *);
  CUresult (*get_device)(CUdevice *, int), (*retain_primary)(CUcontext *, CUdevice);
  CUcontext primary, callers;
  bool found, switched;
};

#endif
