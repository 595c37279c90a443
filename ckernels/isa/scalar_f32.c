#define VECTOR_BYTES 0
#define REAL_BITS 32
#define KERNEL_TABLE ck_scalar_f32
#include "../table.h"
