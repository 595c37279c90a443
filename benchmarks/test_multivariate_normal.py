from functools import partial

import numpy as np
import plain_numpy
import scipy.stats
from harness import DTYPES, OURS, Case, each_contender, jitted, measure, random_covariances, torch

from probkern import stats

SHAPES = [
    (1_000_000, 2),
    (1_000_003, 3),
    (500_000, 7),
    (500_000, 16),
    (200_001, 33),
    (131_072, 64),
    (50_000, 127),
    (32_768, 256),
]


def inputs(n, d, dtype):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)).astype(dtype), rng.normal(size=d), random_covariances(rng, 1, d)[0]


def prepared(X, mean, cov):
    return X, mean.astype(X.dtype), *plain_numpy.gaussian_constants(cov, X.dtype)


def array_logpdf(X, mean, whitener, log_norm):
    return log_norm - 0.5 * (((X - mean) @ whitener) ** 2).sum(-1)


CONTENDERS = {
    OURS: lambda X, *p: partial(stats.multivariate_normal(*p).logpdf, X, dtype=X.dtype),
    "NumPy": lambda *p: partial(plain_numpy.gaussian_logpdf, *prepared(*p)),
    "SciPy": lambda X, *p: partial(scipy.stats.multivariate_normal(*p).logpdf, X),
    "JAX": lambda *p: jitted(array_logpdf, *prepared(*p)),
    "PyTorch": lambda *p: partial(array_logpdf, *map(torch().as_tensor, prepared(*p))),
}
ONE_ROW = {
    OURS: lambda X, *p: partial(stats.multivariate_normal(*p).logpdf, X[0]),
    "SciPy": lambda X, *p: partial(scipy.stats.multivariate_normal(*p).logpdf, X[0]),
}
CASES = [
    *(Case("MVN logpdf", f"{n} x {d}", t, partial(inputs, n, d, t), CONTENDERS) for n, d in SHAPES for t in DTYPES),
    *(Case("MVN one row", f"1 x {d}", "float64", partial(inputs, 1, d, "float64"), ONE_ROW) for d in (2, 16, 64)),
]


@each_contender(CASES)
def test_multivariate_normal(benchmark, case, contender):
    measure(benchmark, case, contender)
