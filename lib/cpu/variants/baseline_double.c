#define FS_VARIANT fs_baseline_double
#define FS_FLOAT 0
#define FS_VECTOR_BYTES 16
#include "cpu/kernels/variant.h"
