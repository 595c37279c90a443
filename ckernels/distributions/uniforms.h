/* Uniform draws from CK_STREAMS interleaved SFC64 generators, whose adds, shifts and rotations all fit vectors.
 * Their number is fixed, so that every instruction set gives the same draws. */
#pragma once

#include "../simd.h"

/* Midpoints of the 2^52 equal parts of (0, 1): never 0 or 1, and symmetric about 1/2. */
INLINE void next_uniforms(uint64_t state[restrict 3][CK_STREAMS], uint64_t counter, double *restrict out)
{
    uint64_t *a = state[0], *b = state[1], *c = state[2];
    for (int i = 0; i < CK_STREAMS; i++) {
        uint64_t word = a[i] + b[i] + counter;
        a[i] = b[i] ^ b[i] >> 11;
        b[i] = c[i] + (c[i] << 3);
        c[i] = (c[i] << 24 | c[i] >> 40) + word;
        union { uint64_t bits; double value; } from_one_to_two = {word >> 12 | UINT64_C(0x3ff) << 52};
        out[i] = from_one_to_two.value - (1 - 0x1p-53);
    }
}

/* `seeds` are random words, (3, CK_STREAMS). Being well mixed already, they need no rounds to warm up. */
static void uniforms(const uint64_t *seeds, ptrdiff_t n, double *out)
{
    uint64_t state[3][CK_STREAMS], counter = 1;
    double last[CK_STREAMS];
    memcpy(state, seeds, sizeof state);
    for (; n >= CK_STREAMS; n -= CK_STREAMS, out += CK_STREAMS)
        next_uniforms(state, counter++, out);
    next_uniforms(state, counter, last);
    memcpy(out, last, (size_t)n * sizeof(double));
}
