#define VECTOR_BYTES 32
#define REAL_BITS 64
#define FORMULA_TABLE ck_avx2_formulas
#include "../distributions/table.h"
