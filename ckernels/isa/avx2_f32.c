#define VECTOR_BYTES 32
#define REAL_BITS 32
#define KERNEL_TABLE ck_avx2_f32
#include "../table.h"
