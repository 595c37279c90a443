/* Functions of one plain array. */
#pragma once

#include "vmath.h"

INLINE void map(vec (*f)(vec), const real *x, ptrdiff_t n, real *y)
{
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES)
        store(y + i, f(load(x + i)));
    if (i < n)
        store_first(y + i, n - i, f(load_first(x + i, n - i, 1)));
}

static inline void exp_array(const void *x, ptrdiff_t n, void *y) { map(vexp, x, n, y); }
static inline void log_array(const void *x, ptrdiff_t n, void *y) { map(vlog, x, n, y); }
