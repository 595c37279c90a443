/* The loops that all families share: location and scale, invalid parameters, and which tail is meant. */
#pragma once

#include "family.h"

/* Whole vectors of operands. One that does not vary is a vector of copies, with an index mask of 0. */
typedef struct {
    const real *data[CK_N_OPERANDS];
    ptrdiff_t index_mask[CK_N_OPERANDS], n;
    real *out;
} batch;

INLINE vec operand(const batch *in, int which, ptrdiff_t i) { return load(in->data[which] + (i & in->index_mask[which])); }

INLINE point point_at(const batch *in, ptrdiff_t i, bool discrete)
{
    vec x = operand(in, CK_X, i), loc = operand(in, CK_LOC, i), offset = x - loc;
    if (discrete)
        return (point){offset, offset, ONE};
    vec scale = operand(in, CK_SCALE, i);
    mask overflowed = equal(vabs(offset), INFINITE);
    if (RARELY(any(overflowed))) {
        overflowed &= less(ONE, scale);
        offset = pick(overflowed, 0.5 * x - 0.5 * loc, offset);
        scale = pick(overflowed, 0.5 * scale, scale);
    }
    return (point){offset / scale, offset, scale};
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

INLINE vec or_nan(mask valid, point at, vec result)
{
    return pick(valid & less(ZERO, at.scale) & equal(at.z, at.z), result, splat(NAN));
}

/* exp(log_density) / scale, also where only the quotient is in range. */
INLINE vec scaled_density(vec log_density, vec scale)
{
    vec density = vexp(log_density) / scale, size = vabs(log_density);
    mask extreme = less(splat(700), size) & less(size, splat(1500)) & ~equal(scale, ONE);
    return RARELY(any(extreme)) ? pick(extreme, slow_exp(log_density - slow_log(scale)), density) : density;
}

/* What depends on the shapes or on the scale alone is redone only if they vary. */
INLINE void density_loop(const family *f, batch in, void *constants, bool log, bool shapes_vary)
{
    checked given = shapes_at(f, &in, 0);
    if (f->prepare && !shapes_vary)
        f->prepare(given.a, given.b, constants);
    vec log_scale = log && !f->discrete ? slow_log(operand(&in, CK_SCALE, 0)) : ZERO;
    for (ptrdiff_t i = 0; i < in.n; i += LANES) {
        if (shapes_vary) {
            given = shapes_at(f, &in, i);
            f->prepare(given.a, given.b, constants);
        }
        vec scale = f->discrete ? ONE : operand(&in, CK_SCALE, i), y;
        if (log && !f->discrete && in.index_mask[CK_SCALE])
            log_scale = vlog(scale);
        point at = point_at(&in, i, f->discrete);
        if (log)
            y = f->log_density(at, constants) - log_scale;
        else
            y = f->density ? f->density(at, constants) / scale : scaled_density(f->log_density(at, constants), scale);
        store(in.out + i, or_nan(given.valid, at, y));
    }
}

INLINE void densities(const family *f, const batch *in, void *constants, bool log)
{
    if (f->prepare && (in->index_mask[CK_A] || in->index_mask[CK_B]))
        density_loop(f, *in, constants, log, true);
    else
        density_loop(f, *in, constants, log, false);
}

INLINE void tails(const family *f, batch in, bool upper, bool log)
{
    mask side = upper ? ALL_LANES : NO_LANES;
    for (ptrdiff_t i = 0; i < in.n; i += LANES) {
        checked given = shapes_at(f, &in, i);
        point at = point_at(&in, i, f->discrete);
        tail t = f->tail(at, given.a, given.b);
        store(in.out + i, or_nan(given.valid, at, log ? log_probability(t, side) : probability(t, side)));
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

/* Any other function of a point and the shapes. */
INLINE void terms(vec (*term)(point, vec, vec), batch in)
{
    for (ptrdiff_t i = 0; i < in.n; i += LANES)
        store(in.out + i, term(point_at(&in, i, false), operand(&in, CK_A, i), operand(&in, CK_B, i)));
}
