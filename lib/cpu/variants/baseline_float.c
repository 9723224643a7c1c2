#define FS_VARIANT fs_baseline_float
#define FS_FLOAT 1
#define FS_VECTOR_BYTES 16
#include "cpu/kernels/variant.h"
