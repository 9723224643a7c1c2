#define FS_VARIANT fs_avx512_double
#define FS_FLOAT 0
#define FS_VECTOR_BYTES 64
#include "cpu/kernels/variant.h"
