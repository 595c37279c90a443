"""The constants of the special functions, in float64."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import zip_longest

import mpmath as mp
from fitting import Function, array, constant, rational_fit, shortest_fit

TOLERANCE = 1e-16
UNIFORM_TERMS = 26
NEAR_ZERO = mp.mpf("1e-12")  # stands for 0 where a formula is 0 / 0


def between(low: float, high: float) -> Function:
    return lambda t: low + (high - low) * t


def stirling_error(u: mp.mpf) -> mp.mpf:
    with mp.workdps(120):
        a = 1 / (u or NEAR_ZERO**2)
        return a * (mp.loggamma(a) - (a - 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2)


def student_constant(u: mp.mpf) -> mp.mpf:
    with mp.workdps(120):
        df = 1 / (u or NEAR_ZERO**2)
        return df * (mp.loggamma((df + 1) / 2) - mp.loggamma(df / 2) - mp.log(df / 2) / 2)


def central_quantile(r: mp.mpf) -> mp.mpf:
    q = mp.sqrt(max(mp.mpf(3) / 16 - r, NEAR_ZERO**2))
    return mp.sqrt(2) * mp.erfinv(2 * q) / q


def tail_quantile(r: mp.mpf) -> mp.mpf:
    square = (r + 1.5) ** 2
    return mp.findroot(lambda z: mp.log(mp.ncdf(-z)) + square, mp.sqrt(2 * square) - 0.5)


def over_root(f: Function) -> Function:
    return lambda square: f(root := mp.sqrt(square) or NEAR_ZERO) / root


RATIONALS = [
    ("STIRLING_ERROR", "a (log gamma(a) - Stirling's formula), in 1 / a <= 1", stirling_error, between(0, 1), (8, 8)),
    ("LOG_GAMMA", "log gamma(2 + t) / t, for |t| <= 1/2",
     lambda t: mp.loggamma(2 + t) / t if t else 1 - mp.euler, between(-0.5, 0.5), (6, 5)),
    ("STUDENT", "df log(t's density at 0 / the normal's), in 1 / df <= 1", student_constant, between(0, 1), (11, 11)),
    ("MILLS", "exp(z^2 / 2) P(Z > z), for 0 <= z <= 1e9",
     lambda z: mp.ncdf(-z) * mp.exp(z * z / 2), lambda t: 4 * t / (1 + 4e-9 - t), (10, 11)),
    ("NORMAL_CENTRE", "ppf(1/2 + q) / q, in 3/16 - q^2 >= 0", central_quantile, between(0, 3 / 16), (8, 8)),
    ("NORMAL_TAIL", "isf(p), in sqrt(-log p) - 1.5 <= 26", tail_quantile, lambda t: 1.6 * 17.2**t - 1.5, (10, 10)),
    ("ARCTAN", "atan(x) / (pi x), in x^2 <= 1", over_root(lambda x: mp.atan(x) / mp.pi), between(0, 1), (6, 6)),
    ("TAN", "tan(pi x) / x, in x^2 <= 1/16", over_root(lambda x: mp.tan(mp.pi * x)), between(0, 1 / 16), (3, 3)),
]  # fmt: skip


def uniform_series() -> list[list[Fraction]]:
    """The Taylor coefficients f[m] of eta / v, where v v' = eta (1 + s v - w v^2) and s^2 = 1 - 4 w.

    f[m] is s^(m mod 2) times a polynomial in w, whose coefficients are returned. So is v[m + 1].
    """

    def add(*terms: list[Fraction]) -> list[Fraction]:
        return [sum(column) for column in zip_longest(*terms, fillvalue=0)]

    def scaled(factor: Fraction | int, p: list[Fraction]) -> list[Fraction]:
        return [factor * c for c in p]

    def times(p: list[Fraction], i: int, q: list[Fraction], j: int) -> list[Fraction]:
        product = add(*([0] * k + scaled(c, q) for k, c in enumerate(p)))
        return add(product, [0, *scaled(-4, product)]) if i % 2 and j % 2 else product

    # u[m] = v[m + 1], and square[m] is the coefficient of eta^(m + 2) in v^2.
    u, square, f = [[Fraction(1)]], [[Fraction(1)]], [[Fraction(1)]]
    for m in range(1, UNIFORM_TERMS + 1):
        slope = add(times([1], 1, u[m - 1], m - 1), [0, *scaled(-1, square[m - 2])] if m > 1 else [])
        square.append(scaled(Fraction(2, m + 2), slope))
        known = add(*(times(u[i], i, u[m - i], m - i) for i in range(1, m)))
        u.append(scaled(Fraction(1, 2), add(square[m], scaled(-1, known))))
        f.append(scaled(-1, add(*(times(u[i], i, f[m - i], m - i) for i in range(1, m + 1)))))
    return f[1:]


def lines() -> Iterator[str]:
    yield ""
    yield constant("LOG_PI", mp.log(mp.pi))
    yield constant("LOG_2", mp.ln2)
    yield constant("TWO_PI", 2 * mp.pi)
    yield constant("LOG_SQRT_2PI", mp.log(2 * mp.pi) / 2)
    for name, meaning, f, place, degrees in RATIONALS:
        top, bottom, error = rational_fit(f, place, degrees)
        if error > TOLERANCE:
            raise ArithmeticError(f"{name} is off by {mp.nstr(error, 2)}")
        yield f"\n/* {meaning}. Relative error {mp.nstr(error, 1)}. */"
        yield array(f"{name}_TOP", top)
        yield array(f"{name}_BOTTOM", bottom)
    yield "\n/* (e^x - 1 - x) / x^2, for |x| <= 1/2 */"
    yield array("EXPM1_SERIES", shortest_fit(lambda x: mp.hyp1f1(1, 3, x) / 2, -0.5, 0.5, TOLERANCE / 2))
    yield "\n/* Stirling's series for log gamma(a), in 1 / a: exact to rounding from a = 10 */"
    yield array("STIRLING_SERIES", [mp.bernoulli(k + 1) / (k * (k + 1)) if k % 2 else 0 for k in range(18)])
    yield "\n/* Term m, from 1, has m / 2 + 1 coefficients. See uniform_series. */"
    yield f"#define UNIFORM_TERMS {UNIFORM_TERMS}"
    yield array("UNIFORM_SERIES", [mp.mpf(c.numerator) / c.denominator for term in uniform_series() for c in term])
