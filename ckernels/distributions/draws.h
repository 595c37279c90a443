/* A block of random draws: one attempt at each, and more at those that failed, packed into fewer vectors. */
#pragma once

#include "arrays.h"
#include "uniforms.h"

enum { MOST_UNIFORMS = 4 };

/* What the pending attempts start from. The shapes are filled up to a whole vector with valid ones. */
typedef struct {
    real uniforms[MOST_UNIFORMS][CK_DRAW_BLOCK], a[CK_DRAW_BLOCK + LANES], b[CK_DRAW_BLOCK + LANES];
    ptrdiff_t a_mask, b_mask, n; /* an index mask is 0 for a shape that does not vary */
} pending;

typedef struct {
    const char *name;
    bool (*attempts)(const pending *in, real *z); /* false if a shape is invalid */
    int n_uniforms;
} sampler;

INLINE bool attempts(const family *f, vec (*attempt)(const vec *, vec, vec), int n_uniforms, const pending *in,
                     real *restrict z)
{
    for (ptrdiff_t i = 0; i < in->n; i += LANES) {
        vec u[MOST_UNIFORMS], a = load(in->a + (i & in->a_mask)), b = load(in->b + (i & in->b_mask));
        if (RARELY(!all(f->valid(a, b))))
            return false;
        EACH(j, n_uniforms) u[j] = load(in->uniforms[j] + i);
        store(z + i, attempt(u, a, b));
    }
    return true;
}

INLINE void copy_shapes(ck_operand given, ptrdiff_t n, real *shapes, ptrdiff_t *index_mask)
{
    *index_mask = given.varies ? -1 : 0;
    n = given.varies ? n : 0;
    memcpy(shapes, given.data, (size_t)n * sizeof(real));
    store(shapes + n, splat(*given.data));
}

/* Keeps the pending draws whose attempt in z failed. `places` tell where in the block each belongs. */
INLINE void keep_failures(pending *in, const real *z, bool is_first, int16_t *places)
{
    ptrdiff_t kept = 0;
    for (ptrdiff_t first = 0; first < in->n; first += 64) {
        uint64_t failed = 0;
        for (ptrdiff_t i = first; i < smaller(first + 64, in->n); i += LANES)
            failed |= (uint64_t)lane_flags((mask)~equal(load(z + i), load(z + i))) << (i - first);
        for (ptrdiff_t i; failed && (i = first + lowest_set_bit(failed)) < in->n; failed &= failed - 1, kept++) {
            places[kept] = is_first ? (int16_t)i : places[i];
            in->a[kept & in->a_mask] = in->a[i & in->a_mask];
            in->b[kept & in->b_mask] = in->b[i & in->b_mask];
        }
    }
    in->n = kept;
}

/* A scale of zero is allowed, as in SciPy: the draw is then loc. */
INLINE bool shift_and_scale(const real *z, ck_operand loc, ck_operand scale, ptrdiff_t n, real *out)
{
    mask valid = ALL_LANES;
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        vec factor = load_operand(scale, i, n);
        vec x = load_operand(loc, i, n) + only(less(ZERO, factor), factor * load_first(z + i, n - i, 1));
        valid &= at_most(ZERO, factor) & equal(x, x);
        prefetch(out + i, AHEAD);
        store_first(out + i, n - i, x);
    }
    return all(valid);
}

static bool draw_with(const sampler *s, const uint64_t *key, uint64_t block, const ck_operand *given, ptrdiff_t n,
                      real *out)
{
    _Alignas(CK_ALIGNMENT) pending in;
    _Alignas(CK_ALIGNMENT) real z[CK_DRAW_BLOCK], retried[CK_DRAW_BLOCK];
    int16_t places[CK_DRAW_BLOCK];
    generators source;
    seed_generators(&source, key, block);
    copy_shapes(given[CK_A], n, in.a, &in.a_mask);
    copy_shapes(given[CK_B], n, in.b, &in.b_mask);
    in.n = n;
    for (real *results = z; in.n > 0; results = retried) {
        for (int j = 0; j < s->n_uniforms; j++)
            uniforms(&source, in.n, in.uniforms[j]);
        if (!s->attempts(&in, results))
            return false;
        if (s->n_uniforms == 1) /* inversion */
            break;
        for (ptrdiff_t i = 0; results != z && i < in.n; i++)
            z[places[i]] = results[i];
        keep_failures(&in, results, results == z, places);
    }
    return shift_and_scale(z, given[CK_LOC], given[CK_SCALE], n, out);
}
