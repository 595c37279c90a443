#define VECTOR_BYTES 0
#define REAL_BITS 64
#define KERNEL_TABLE ck_scalar_f64
#include "../table.h"
