#define VECTOR_BYTES 0
#define REAL_BITS 64
#define FORMULA_TABLE ck_scalar_formulas
#include "../distributions/table.h"
