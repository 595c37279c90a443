"""Log densities as a careful user would write them with NumPy, and with SciPy's log gamma where needed."""

import numpy as np
from scipy.special import betaln, gammaln

LOG_SQRT_2PI = 0.5 * np.log(2 * np.pi)


def norm(x, loc, scale):
    return -0.5 * ((x - loc) / scale) ** 2 - (np.log(scale) + LOG_SQRT_2PI)


def lognorm(x, s, loc, scale):
    log = np.log(x)
    return -0.5 * ((log - np.log(scale)) / s) ** 2 - log - (np.log(s) + LOG_SQRT_2PI)


def laplace(x, loc, scale):
    return np.abs(x - loc) / -scale - np.log(2 * scale)


def cauchy(x, loc, scale):
    return -np.log(np.pi * scale) - np.log1p(((x - loc) / scale) ** 2)


def t(x, df, loc, scale):
    constant = -betaln(df / 2, 0.5) - np.log(np.sqrt(df) * scale)
    return np.log1p(((x - loc) / scale) ** 2 / df) * (-(df + 1) / 2) + constant


def uniform(x, loc, scale):
    return np.where((x >= loc) & (x <= loc + scale), -np.log(scale), -np.inf)


def expon(x, loc, scale):
    return np.where(x >= 0, x / -scale - np.log(scale), -np.inf)


def gamma(x, a, loc, scale):
    return np.log(x) * (a - 1) - x / scale - (gammaln(a) + a * np.log(scale))


def chi2(x, df, loc, scale):
    return gamma(x, df / 2, loc, 2 * scale)


def invgamma(x, a, loc, scale):
    return np.log(x) * (-a - 1) - scale / x + (a * np.log(scale) - gammaln(a))


def beta(x, a, b, loc, scale):
    return np.log(x) * (a - 1) + np.log1p(-x) * (b - 1) - betaln(a, b)


def poisson(k, mu):
    return k * np.log(mu) - mu - gammaln(k + 1)


def binom(k, n, p):
    return k * np.log(p) + (n - k) * np.log1p(-p) + gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def bernoulli(k, p):
    return k * np.log(p / (1 - p)) + np.log1p(-p)


def categorical(k, p):
    return np.log(p)[k] if p.ndim == 1 else np.log(p[np.arange(len(k)), k])


def multinomial(x, n, p):
    return (x * np.log(p) - gammaln(x + 1)).sum(axis=-1) + gammaln(n + 1)


def dirichlet(x, alpha):
    terms = (alpha - 1) @ np.log(x) if alpha.ndim == 1 else np.einsum("ij,ij->j", alpha - 1, np.log(x))
    return terms + (gammaln(alpha.sum(axis=0)) - gammaln(alpha).sum(axis=0))


def multivariate_t(x, loc, shape, df):
    white, d = (x - loc) @ np.linalg.inv(np.linalg.cholesky(shape)).T, len(loc)
    constant = gammaln((df + d) / 2) - gammaln(df / 2) - 0.5 * np.linalg.slogdet(np.pi * df * shape)[1]
    return np.log1p(np.einsum("ij,ij->i", white, white) / df) * (-(df + d) / 2) + constant
