"""Each way to score rows: by name, a function of (rng, n) that gives a method and n rows for it."""

import numpy as np

from probkern import stats
from probkern.cluster import KMeans
from probkern.mixture import CategoricalMixture, GaussianMixture, Mixture, PoissonMixture, StudentMixture
from probkern.regression import LinearRegression

MEANS = [[0, 0, 0], [1, 2, 3]]
SHAPES = [np.eye(3), np.eye(3) + 0.5]
GAUSSIANS = GaussianMixture.from_parameters([0.3, 0.7], MEANS, SHAPES)
NORMALS = Mixture([stats.norm(), stats.t(3, 2)], [0.4, 0.6])
CENTRES = KMeans(2, init=MEANS).fit(MEANS)
LINES = LinearRegression().fit(np.vstack([*SHAPES, MEANS]), np.arange(16).reshape(8, 2))
TABLES = CategoricalMixture.from_parameters([0.5, 0.5], [[[0.2, 0.8], [0.6, 0.4]]] * 3, [[0.5, 1.5]] * 3)


def on_points(method, dtype=np.float64):
    return lambda rng, n: (method, rng.standard_normal((n, 3), dtype))


def on_shares(method):
    return lambda rng, n: (method, rng.random(n))


def on_counts(method, shape=(), plus=0):
    return lambda rng, n: (method, rng.integers(2, size=(n, *shape)) + plus)


SCORERS = {
    "norm": on_shares(stats.norm.logpdf),
    "gamma": on_shares(stats.gamma(2, scale=3).ppf),
    "poisson": on_counts(stats.poisson(2).logsf),
    "categorical": on_counts(stats.categorical([0.2, 0.8]).logpmf),
    "multinomial": on_counts(stats.multinomial(2, [0.2, 0.3, 0.5]).pmf, (3,)),
    "multivariate normal": on_points(stats.multivariate_normal(MEANS[1], SHAPES[1]).logpdf),
    "multivariate t": on_points(stats.multivariate_t(MEANS[1], SHAPES[1], 4).pdf),
    "scale mixture": on_shares(stats.scale_mixture(stats.gamma(2)).logpdf),
    "Mixture": on_shares(NORMALS.logcdf),
    "responsibilities": on_shares(NORMALS.responsibilities),
    "score_samples": on_points(GAUSSIANS.score_samples),
    "float32": on_points(GAUSSIANS.score_samples, np.float32),
    "predict_proba": on_points(GAUSSIANS.predict_proba),
    "predict": on_points(GAUSSIANS.predict),
    "impute": on_points(GAUSSIANS.impute),
    "student mixture": on_points(StudentMixture.from_parameters([0.3, 0.7], MEANS, SHAPES, 4).score_samples),
    "poisson mixture": on_counts(PoissonMixture.from_parameters([0.3, 0.7], np.add(MEANS, 1)).score_samples, (3,)),
    "categorical mixture": on_counts(TABLES.predict_proba, (3,), 0.5),
    "nearest centre": on_points(CENTRES.predict),
    "distances": on_points(CENTRES.transform),
    "regression": on_points(LINES.predict),
}
