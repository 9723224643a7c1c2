#define FS_VARIANT fs_avx2_float
#define FS_FLOAT 1
#define FS_VECTOR_BYTES 32
#include "cpu/kernels/variant.h"
