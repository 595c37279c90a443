#define VECTOR_BYTES 64
#define REAL_BITS 32
#define KERNEL_TABLE ck_avx512_f32
#include "../table.h"
