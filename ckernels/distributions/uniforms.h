/* Uniform draws from interleaved SFC64 generators, whose adds, shifts and rotations all fit vectors.
 * Their number is fixed, so that every instruction set gives the same draws. */
#pragma once

#include "../simd.h"

enum { STREAMS = 16 };

typedef struct {
    uint64_t state[CK_KEY_WORDS][STREAMS], counter;
} generators;

/* Each word of the key starts a SplitMix64 sequence, of which every block has its own stretch.
 * Those numbers are well mixed already, so they need no rounds to warm up. */
INLINE void seed_generators(generators *restrict source, const uint64_t *restrict key, uint64_t block)
{
    for (int word = 0; word < CK_KEY_WORDS; word++)
        for (int i = 0; i < STREAMS; i++) {
            uint64_t x = key[word] + (block * STREAMS + (uint64_t)i + 1) * UINT64_C(0x9e3779b97f4a7c15);
            x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
            x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
            source->state[word][i] = x ^ x >> 31;
        }
    source->counter = 1;
}

/* Midpoints of the 2^52 equal parts of (0, 1): never 0 or 1, and symmetric about 1/2. Rounds n up to STREAMS. */
static void uniforms(generators *restrict source, ptrdiff_t n, double *restrict out)
{
    uint64_t *a = source->state[0], *b = source->state[1], *c = source->state[2], counter = source->counter;
    for (; n > 0; n -= STREAMS, out += STREAMS, counter++)
        for (int i = 0; i < STREAMS; i++) {
            uint64_t word = a[i] + b[i] + counter;
            a[i] = b[i] ^ b[i] >> 11;
            b[i] = c[i] + (c[i] << 3);
            c[i] = (c[i] << 24 | c[i] >> 40) + word;
            union { uint64_t bits; double value; } from_one_to_two = {word >> 12 | UINT64_C(0x3ff) << 52};
            out[i] = from_one_to_two.value - (1 - 0x1p-53);
        }
    source->counter = counter;
}
