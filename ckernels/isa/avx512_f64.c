#define VECTOR_BYTES 64
#define REAL_BITS 64
#define KERNEL_TABLE ck_avx512_f64
#include "../table.h"
