/* The loops that all families share: location and scale, invalid parameters, and which tail is meant. */
#pragma once

#include "family.h"

/* Whole vectors of operands. One that does not vary is a vector of copies, with an index mask of 0. */
typedef struct {
    const real *data[CK_N_OPERANDS];
    ptrdiff_t index_mask[CK_N_OPERANDS], n;
    real *out;
    bool x_is_int64;
} batch;

/* A long chain of arithmetic keeps too few loads in flight to cover the latency of memory. */
#define AHEAD 4096

INLINE vec stream(const real *p)
{
    prefetch(p, AHEAD);
    return load(p);
}

INLINE vec operand(const batch *in, int which, ptrdiff_t i)
{
    return stream(in->data[which] + (i & in->index_mask[which]));
}

INLINE bool only_x_varies(const batch *in)
{
    const ptrdiff_t *varies = in->index_mask;
    return varies[CK_X] && !(varies[CK_LOC] | varies[CK_SCALE] | varies[CK_A] | varies[CK_B]);
}

/* Without an overflow on the way to z. */
INLINE point careful_point(vec x, vec loc, vec scale)
{
    vec offset = x - loc, inverse_scale = 1 / scale;
    mask overflowed = is_not_finite(offset);
    if (RARELY(any(overflowed))) {
        overflowed &= less(ONE, scale);
        offset = pick(overflowed, 0.5 * x - 0.5 * loc, offset);
        scale = pick(overflowed, 0.5 * scale, scale);
    }
    return (point){offset / scale, offset, scale, inverse_scale};
}

/* A product for the quotient, as a division would take as long as some densities.
 * Sets `poison` to NaN where z is NaN. */
INLINE point quick_point(vec x, vec loc, vec scale, vec inverse_scale, vec *poison)
{
    point at = {(x - loc) * inverse_scale, x - loc, scale, inverse_scale};
    mask unusual = is_not_finite(at.z);
    if (RARELY(any(unusual))) {
        point careful = careful_point(x, loc, scale);
        at = (point){pick(unusual, careful.z, at.z), careful.offset, careful.scale, inverse_scale};
        *poison = pick(equal(at.z, at.z), *poison, at.z);
    }
    return at;
}

/* The shapes, with 1 in place of invalid ones. */
typedef struct {
    vec a, b;
    mask valid;
} checked;

INLINE checked shapes_at(const family *f, const batch *in, ptrdiff_t i)
{
    vec a = operand(in, CK_A, i), b = operand(in, CK_B, i);
    mask valid = f->valid(a, b);
    return (checked){pick(valid, a, ONE), pick(valid, b, ONE), valid};
}

/* What depends on the shapes or on the scale alone is redone only if they vary. `fixed` says that nothing does. */
INLINE void density_loop(const family *f, batch in, void *constants, bool log, bool fixed)
{
    bool shapes_vary = !fixed && (in.index_mask[CK_A] || in.index_mask[CK_B]);
    bool scale_varies = !fixed && !f->discrete && in.index_mask[CK_SCALE];
    vec loc = operand(&in, CK_LOC, 0), scale = ONE, inverse_scale = ONE, log_scale = ZERO, bias = ZERO;
    mask valid = ALL_LANES;
    for (ptrdiff_t i = 0; i < in.n;) {
        if (i == 0 || shapes_vary) {
            checked given = shapes_at(f, &in, i);
            valid = given.valid;
            if (f->prepare)
                f->prepare(given.a, given.b, constants);
        }
        if (!f->discrete && (i == 0 || scale_varies)) {
            scale = operand(&in, CK_SCALE, i), inverse_scale = 1 / scale;
            log_scale = log ? vlog(scale) : ZERO;
        }
        bias = pick(valid & less(ZERO, scale), -log_scale, splat(NAN));
        do {
            vec poison = bias;
            vec x = fixed ? stream(in.data[CK_X] + i) : operand(&in, CK_X, i);
            if (f->discrete && in.x_is_int64)
                x = from_integer_bits(x);
            point at = quick_point(x, fixed ? loc : operand(&in, CK_LOC, i), scale, inverse_scale, &poison);
            store(in.out + i, (log ? f->log_density(at, constants) : f->density(at, constants)) + poison);
            prefetch(in.out + i, AHEAD);
            i += LANES;
        } while (fixed && i < in.n);
    }
}

INLINE void densities(const family *f, const batch *in, void *constants, bool log)
{
    if (only_x_varies(in))
        density_loop(f, *in, constants, log, true);
    else
        density_loop(f, *in, constants, log, false);
}

INLINE void tails(const family *f, batch in, bool upper, bool log)
{
    mask side = upper ? ALL_LANES : NO_LANES;
    for (ptrdiff_t i = 0; i < in.n; i += LANES) {
        checked given = shapes_at(f, &in, i);
        vec scale = f->discrete ? ONE : operand(&in, CK_SCALE, i);
        point at = careful_point(operand(&in, CK_X, i), operand(&in, CK_LOC, i), scale);
        tail t = f->tail(at, given.a, given.b);
        vec y = log ? log_probability(t, side) : probability(t, side);
        store(in.out + i, pick(given.valid & less(ZERO, at.scale) & equal(at.z, at.z), y, splat(NAN)));
    }
}

INLINE void quantiles(const family *f, batch in, bool from_above)
{
    for (ptrdiff_t i = 0; i < in.n; i += LANES) {
        checked given = shapes_at(f, &in, i);
        vec q = operand(&in, CK_X, i), scale = operand(&in, CK_SCALE, i);
        /* Past one half, 1 - q is exact, and names the other tail. */
        mask past_half = less(splat(0.5), q), upper = from_above ? ~past_half : past_half;
        vec p = pick(past_half, 1 - q, q);
        mask inside = less(ZERO, p);
        /* There, q stands for all that rounds to it: a count's own cdf must lead back to that count. */
        vec slack = f->discrete ? only(past_half, splat(from_above ? -0x1p-54 : 0x1p-54)) : ZERO;
        vec z = f->quantile(pick(inside, p + slack, splat(0.5)), upper, given.a, given.b);
        ends end = f->support(given.a, given.b);
        z = pick(inside, z, pick(upper, end.high, end.low - (real)f->discrete));
        mask valid = given.valid & at_most(ZERO, p) & less(ZERO, scale);
        store(in.out + i, pick(valid, operand(&in, CK_LOC, i) + scale * z, splat(NAN)));
    }
}

INLINE void support_ends(const family *f, batch in, bool upper)
{
    for (ptrdiff_t i = 0; i < in.n; i += LANES) {
        checked given = shapes_at(f, &in, i);
        ends end = f->support(given.a, given.b);
        vec scale = operand(&in, CK_SCALE, i), x = operand(&in, CK_LOC, i) + scale * (upper ? end.high : end.low);
        store(in.out + i, pick(given.valid & less(ZERO, scale), x, splat(NAN)));
    }
}

/* Any other function of a point and the shapes. It keeps NaN by itself. */
INLINE void terms(vec (*term)(point, vec, vec), batch in)
{
    vec scale = operand(&in, CK_SCALE, 0), inverse_scale = 1 / scale, unused = ZERO;
    if (only_x_varies(&in)) {
        vec loc = operand(&in, CK_LOC, 0), a = operand(&in, CK_A, 0), b = operand(&in, CK_B, 0);
        for (ptrdiff_t i = 0; i < in.n; i += LANES)
            store(in.out + i, term(quick_point(stream(in.data[CK_X] + i), loc, scale, inverse_scale, &unused), a, b));
        return;
    }
    for (ptrdiff_t i = 0; i < in.n; i += LANES) {
        if (in.index_mask[CK_SCALE])
            scale = operand(&in, CK_SCALE, i), inverse_scale = 1 / scale;
        point at = quick_point(operand(&in, CK_X, i), operand(&in, CK_LOC, i), scale, inverse_scale, &unused);
        store(in.out + i, term(at, operand(&in, CK_A, i), operand(&in, CK_B, i)));
    }
}
