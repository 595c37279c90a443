#define VECTOR_BYTES 16
#define REAL_BITS 64
#define KERNEL_TABLE ck_baseline_f64
#include "../table.h"
