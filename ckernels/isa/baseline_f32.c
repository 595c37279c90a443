#define VECTOR_BYTES 16
#define REAL_BITS 32
#define KERNEL_TABLE ck_baseline_f32
#include "../table.h"
