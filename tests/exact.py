"""Log densities and log tails in mpmath, from the definitions. Tails without a closed form are integrated."""

from functools import cache

import mpmath as mp
from mpmath.calculus.quadrature import GaussLegendre

DIGITS = 60


@cache
def _nodes():
    return GaussLegendre(mp.mp).calc_nodes(4, 100)


def _log_integral(log_density, slope, start, direction, landmarks):
    """Of a log-concave density from `start` outwards, in panels short enough for 24 nodes each."""
    top, total, at = log_density(start), 0, start
    while True:
        # Away from the landmarks, where it bends, such a density is a plain exponential.
        width = max(1, min(abs(at - mark) for mark in landmarks) / 2)
        while abs(slope(at + direction * width)) * width > 16:
            width /= 2
        middle = at + direction * width / 2
        total += width / 2 * mp.fsum(w * mp.exp(log_density(middle + t * width / 2) - top) for t, w in _nodes())
        at += direction * width
        if direction * slope(at) < 0 and mp.exp(log_density(at) - top) < 1e-22 * total * abs(slope(at)):
            return top + mp.log(total)


def _log_tails(log_density, slope, at, landmarks):
    direction = 1 if slope(at) < 0 else -1
    tail = _log_integral(log_density, slope, at, direction, landmarks)
    if tail > -0.01:
        direction = -direction
        tail = _log_integral(log_density, slope, at, direction, landmarks)
    return (_log_complement(tail), tail)[::direction]


def _log_complement(log_mass):
    return mp.log1p(-mp.exp(log_mass))


def _gamma_tails(x, a):
    if x > 1e25 * (a + 1):  # the first term of the asymptotic series is exact to our precision
        upper = (a - 1) * mp.log(x) - x - mp.loggamma(a)
        return _log_complement(upper), upper
    log_norm = mp.loggamma(a)
    return _log_tails(lambda s: a * s - mp.exp(s) - log_norm, lambda s: a - mp.exp(s), mp.log(x), [0])


def _log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def _beta_tails(logit, a, b):
    log_norm = _log_beta(a, b)
    return _log_tails(
        lambda s: a * s - (a + b) * mp.log1p(mp.exp(s)) - log_norm,
        lambda s: a - (a + b) / (1 + mp.exp(-s)),
        logit,
        [0, -mp.log(1 + b), mp.log(1 + a)],
    )


def _symmetric(x, log_tail):
    return (log_tail, _log_complement(log_tail))[:: 1 if x < 0 else -1]


def norm(x):
    log_density = -x * x / 2 - mp.log(2 * mp.pi) / 2
    return log_density, *_symmetric(x, mp.log(mp.ncdf(-abs(x))) if abs(x) < 1e15 else log_density - mp.log(abs(x)))


def lognorm(x, s):
    log_density, *tails = norm(mp.log(x) / s)
    return log_density - mp.log(x * s), *tails


def laplace(x):
    return -abs(x) - mp.ln2, *_symmetric(x, -abs(x) - mp.ln2)


def cauchy(x):
    return -mp.log(mp.pi * (1 + x * x)), *_symmetric(x, mp.log(mp.atan2(1, abs(x)) / mp.pi))


def t(x, df):
    half = mp.mpf(0.5)
    log_density = -(df + 1) / 2 * mp.log1p(x * x / df) - _log_beta(df / 2, half) - mp.log(df) / 2
    return log_density, *_symmetric(x, _beta_tails(mp.log(df / x / x), df / 2, half)[0] - mp.ln2)


def uniform(x):
    return mp.mpf(0), mp.log(x), mp.log1p(-x)


def expon(x):
    return -x, mp.log(-mp.expm1(-x)) if x < 1 else _log_complement(-x), -x


def gamma(x, a):
    return (a - 1) * mp.log(x) - x - mp.loggamma(a), *_gamma_tails(x, a)


def chi2(x, df):
    log_density, *tails = gamma(x / 2, df / 2)
    return log_density - mp.ln2, *tails


def invgamma(x, a):
    log_density, lower, upper = gamma(1 / x, a)
    return log_density - 2 * mp.log(x), upper, lower


def beta(x, a, b):
    log_x, log_y = mp.log(x), mp.log1p(-x)
    return (a - 1) * log_x + (b - 1) * log_y - _log_beta(a, b), *_beta_tails(log_x - log_y, a, b)


def poisson(k, mu):
    return k * mp.log(mu) - mu - mp.loggamma(k + 1), *_gamma_tails(mu, k + 1)[::-1]


def binom(k, n, p):
    log_p, log_q = mp.log(p), mp.log1p(-p)
    log_ways = 0 if k in (0, n) else -_log_beta(k + 1, n - k + 1) - mp.log(n + 1)
    tails = _beta_tails(log_p - log_q, k + 1, n - k)[::-1] if k < n else (0, -mp.inf)
    return log_ways + k * log_p + (n - k) * log_q, *tails


def bernoulli(k, p):
    return (mp.log(p), 0, -mp.inf) if k else (mp.log1p(-p), mp.log1p(-p), mp.log(p))
