/* What defines a family of distributions. Each file beside this one fills in a `family`. */
#pragma once

#include "../special/inverse.h"

/* z = offset / scale. Kept apart, they still give log z where z overflows or underflows. */
typedef struct {
    vec z, offset, scale, inverse_scale;
} point;

typedef struct {
    vec low, high;
} ends;

/* All of these describe the standardised variable, for shapes a and b. They never see invalid shapes,
 * and need not keep NaN, which is put back after them. */
typedef struct {
    bool discrete;
    mask (*valid)(vec a, vec b);
    ends (*support)(vec a, vec b);
    void (*prepare)(vec a, vec b, void *constants); /* optional: what the density needs of the shapes alone */
    vec (*log_density)(point at, const void *constants);
    vec (*density)(point at, const void *constants); /* optional, and the one that includes the scale */
    tail (*tail)(point at, vec a, vec b);
    vec (*quantile)(vec p, mask upper, vec a, vec b); /* of a tail with mass 0 < p <= 1/2 */
} family;

/* max(z, 0), its inverse, and |z| */
INLINE extended positive_part(point at) { return known_quotient(vmax(at.z, ZERO), vmax(at.offset, ZERO), at.scale); }
INLINE extended inverse_part(point at) { return quotient(at.scale, vmax(at.offset, ZERO)); }
INLINE extended magnitude(point at) { return known_quotient(vabs(at.z), vabs(at.offset), at.scale); }

INLINE vec or_impossible(mask possible, vec log_density) { return pick(possible, log_density, -INFINITE); }

INLINE mask always_valid(vec a, vec b) { return ALL_LANES; }
INLINE mask positive_a(vec a, vec b) { return is_positive(a); }
INLINE ends whole_line(vec a, vec b) { return (ends){-INFINITE, INFINITE}; }
INLINE ends half_line(vec a, vec b) { return (ends){ZERO, INFINITE}; }
INLINE ends unit_interval(vec a, vec b) { return (ends){ZERO, ONE}; }
