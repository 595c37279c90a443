#define VECTOR_BYTES 16
#define REAL_BITS 64
#define FORMULA_TABLE ck_baseline_formulas
#include "../distributions/table.h"
