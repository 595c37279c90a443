from functools import partial

import numpy as np
from harness import OURS, Case, each_contender, measure, random_covariances
from scipy.special import gammaln

from probkern import stats
from probkern.mixture import Mixture

N = 1_000_000
N_NODES = 48  # enough for a fixed rule to agree with ours to 1e-8 on these draws


def conditioning_inputs(n, d, m):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, m)), rng.normal(size=d), random_covariances(rng, 1, d)[0]


def our_conditional_means(values, mean, cov):
    return stats.multivariate_normal.condition(range(values.shape[1]), values, mean, cov).mean


def plain_conditional_means(values, mean, cov):
    m = values.shape[1]
    means = (values - mean[:m]) @ np.linalg.solve(cov[:m, :m], cov[:m, m:])
    means += mean[m:]
    return means


def plain_log_sum(terms):
    peak = terms.max(axis=0)
    terms -= peak
    return np.log(np.exp(terms, out=terms).sum(axis=0)) + peak


# Each family's log density at a column of parameters.
PLAIN = {
    "norm": lambda x, loc: -0.5 * ((x - loc) ** 2 + np.log(2 * np.pi)),
    "gamma": lambda x, a: (a - 1) * np.log(x) - x - gammaln(a),
    "poisson": lambda x, mu: x * np.log(mu) - mu - gammaln(x + 1),
}


def mixture_inputs(name, k):
    rng = np.random.default_rng(0)
    parameters, weights = rng.uniform(1, 30, k), rng.dirichlet(np.full(k, 5))
    mixture = Mixture([getattr(stats, name)(p) for p in parameters], weights)
    return mixture.rvs(N, rng=rng), mixture, PLAIN[name], parameters[:, None], np.log(weights)[:, None]


def scale_mixture_inputs():
    dist = stats.scale_mixture(stats.lognorm(0.8))
    return dist.rvs(N, rng=0), dist


def plain_scale_mixture(x, dist):
    """The trapezoid rule in the log variance, on blocks that fit the cache."""
    log_v, step = np.linspace(-7, 9, N_NODES, retstep=True)
    weights = step * dist.variance_dist.pdf(np.exp(log_v)) * np.exp(log_v / 2) / np.sqrt(2 * np.pi)
    rates = -0.5 * np.exp(-log_v)
    return np.log(
        np.concatenate([np.exp(np.outer(part**2, rates)) @ weights for part in np.array_split(x, 1 + len(x) // 1000)])
    )


CONDITIONING = {
    OURS: lambda *p: partial(our_conditional_means, *p),
    "NumPy": lambda *p: partial(plain_conditional_means, *p),
}
MIXTURE = {
    OURS: lambda x, mixture, *_: partial(mixture.logpmf if mixture.kind == "discrete" else mixture.logpdf, x),
    "NumPy": lambda x, _, log_density, p, log_weights: lambda: plain_log_sum(log_density(x, p) + log_weights),
}
SCALE_MIXTURE = {OURS: lambda x, dist: partial(dist.logpdf, x), "NumPy": lambda *p: partial(plain_scale_mixture, *p)}
FIRST_CALL = SCALE_MIXTURE | {OURS: lambda x, dist: lambda: stats.scale_mixture(dist.variance_dist).logpdf(x)}
CASES = [
    *(
        Case("MVN condition", f"{n} x {m} of {d}", "float64", partial(conditioning_inputs, n, d, m), CONDITIONING)
        for n, d, m in [(N, 4, 2), (500_000, 16, 12), (100_000, 64, 32), (30_000, 256, 128)]
    ),
    *(
        Case("Mixture density", f"{N} under {k} {name}", "float64", partial(mixture_inputs, name, k), MIXTURE)
        for name in PLAIN
        for k in (3, 16)
    ),
    Case("scale_mixture logpdf", f"{N}", "float64", scale_mixture_inputs, SCALE_MIXTURE),
    Case("scale_mixture first logpdf", f"{N}", "float64", scale_mixture_inputs, FIRST_CALL),
]


@each_contender(CASES)
def test_algebra(benchmark, case, contender):
    measure(benchmark, case, contender)
