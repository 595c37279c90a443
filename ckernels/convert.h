/* Reading the usual types of number, at any stride and alignment. */
#pragma once

#include "simd.h"

#define READ_AS(from)                                \
    do {                                             \
        from value;                                  \
        memcpy(&value, p, sizeof value);             \
        return (real)value;                          \
    } while (0)

INLINE real read_value(ck_type type, const char *p)
{
    switch (type) {
    case CK_FLOAT32: READ_AS(float);
    case CK_FLOAT64: READ_AS(double);
    case CK_INT32: READ_AS(int32_t);
    case CK_INT64: READ_AS(int64_t);
    default: READ_AS(uint8_t);
    }
}

INLINE ptrdiff_t size_of(ck_type type) { return type == CK_UINT8 ? 1 : type == CK_FLOAT32 || type == CK_INT32 ? 4 : 8; }

/* Each panel goes `panel_step` values after the last. Its fixed length lets the compiler choose vector conversions. */
INLINE void read_panels(ck_type type, const char *restrict data, ptrdiff_t stride, ptrdiff_t n, ptrdiff_t panel_step,
                        real *restrict out, ptrdiff_t ahead)
{
    for (; n >= PANEL_ROWS; n -= PANEL_ROWS, data += PANEL_ROWS * stride, out += panel_step) {
        for (ptrdiff_t line = 0; stride <= 32 && line < PANEL_ROWS * stride; line += 64)
            prefetch(data + line, ahead);
#if REAL_BITS == 64
        if (type == CK_INT64 && stride == 8) {
            EACH(v, PANEL) {
                vec integers;
                memcpy(&integers, data + v * sizeof(vec), sizeof(vec));
                store(out + v * LANES, from_integer_bits(integers));
            }
            continue;
        }
#endif
        UNROLLED_BY_8 for (int i = 0; i < PANEL_ROWS; i++)
            out[i] = read_value(type, data + i * stride);
    }
    for (ptrdiff_t i = 0; i < n; i++)
        out[i] = read_value(type, data + i * stride);
}

INLINE void read_values(const char *data, ptrdiff_t stride, ck_type given, ptrdiff_t n, ptrdiff_t panel_step, real *out,
                        ptrdiff_t ahead)
{
    EACH(type, CK_N_TYPES)
        if ((ck_type)type == given && stride == size_of(given))
            read_panels((ck_type)type, data, size_of((ck_type)type), n, panel_step, out, ahead);
        else if ((ck_type)type == given)
            read_panels((ck_type)type, data, stride, n, panel_step, out, ahead);
}

static void convert(ck_values from, ptrdiff_t n, void *out)
{
    read_values(from.data, from.stride, from.type, n, PANEL_ROWS, out, 4096);
}

/* Fills `count` columns of a tile of n_columns, from row `start` on. `tile` points to the first of them.
 * The hardware follows only a few columns at once, so the next tile's part of each is prefetched. */
static void load_columns(const ck_values *columns, ptrdiff_t count, ptrdiff_t start, ptrdiff_t n_rows,
                         ptrdiff_t n_columns, void *tile)
{
    ptrdiff_t filled = (n_rows - 1) % PANEL_ROWS + 1, panel_step = n_columns * PANEL_ROWS;
    real *to = tile;
    for (const ck_values *from = columns; from < columns + count; from++, to += PANEL_ROWS) {
        real *last = to + (count_panels(n_rows) - 1) * panel_step;
        read_values(from->data + start * from->stride, from->stride, from->type, n_rows, panel_step, to,
                    n_rows * from->stride);
        for (ptrdiff_t r = filled; r < PANEL_ROWS; r++)
            last[r] = last[filled - 1];
    }
}
