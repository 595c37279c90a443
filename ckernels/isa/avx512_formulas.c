#define VECTOR_BYTES 64
#define REAL_BITS 64
#define FORMULA_TABLE ck_avx512_formulas
#include "../distributions/table.h"
