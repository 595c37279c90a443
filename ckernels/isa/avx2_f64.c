#define VECTOR_BYTES 32
#define REAL_BITS 64
#define KERNEL_TABLE ck_avx2_f64
#include "../table.h"
