#define FS_VARIANT fs_avx2_double
#define FS_FLOAT 0
#define FS_VECTOR_BYTES 32
#include "cpu/kernels/variant.h"
