#define FS_VARIANT fs_avx512_float
#define FS_FLOAT 1
#define FS_VECTOR_BYTES 64
#include "cpu/kernels/variant.h"
