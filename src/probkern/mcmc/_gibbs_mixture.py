"""The Bayesian Gaussian mixture: its data and priors, its chains' starts, and the labels of its draws."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import POSITIVE, Domain, integer_from
from probkern._core.errors import ConvergenceWarning
from probkern._core.faults import column_label, require_finite
from probkern._core.intake import as_rows, checked_floats
from probkern._core.summary import Columns
from probkern._core.threads import serial_blas
from probkern._core.types import Floats, Table
from probkern.cluster import KMeans
from probkern.mcmc._gibbs_sweeps import MixtureSweeper

MATCHING_ROUNDS = 3


class Prior(NamedTuple):
    concentration: float
    mean: Floats
    mean_precision: float
    freedom: float
    scatter: Floats


class BayesianGaussianMixture:
    """The posterior of a Gaussian mixture given the rows of X, as a target for `gibbs`.

        weights ~ Dirichlet(weight_concentration_prior)
        covariances[c] ~ InverseWishart(degrees_of_freedom_prior, covariance_prior)
        means[c] ~ Normal(mean_prior, covariances[c] / mean_precision_prior)

    With d columns, the defaults are the columns' means, d + 2 degrees of freedom, and a diagonal of the columns'
    variances over n_components^(2 / d). The posterior ignores the components' order, so each draw's components are
    matched to the trace's average ones, which are numbered by their means in the first column.
    """

    def __init__(
        self,
        X: Table,
        n_components: int,
        *,
        weight_concentration_prior: float = 1.0,
        mean_prior: ArrayLike | None = None,
        mean_precision_prior: float = 0.01,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
    ) -> None:
        integer_from(1).check("n_components", n_components)
        POSITIVE.check("weight_concentration_prior", weight_concentration_prior)
        POSITIVE.check("mean_precision_prior", mean_precision_prior)
        rows = as_rows(X)
        require_finite(rows, remedy="Drop or fill such rows.")
        k, d = self._shape = int(n_components), rows.n_features
        if rows.n_rows < k:
            raise ValueError(f"X has {rows.n_rows} rows, fewer than n_components={k}.")
        freedom = d + 2 if degrees_of_freedom_prior is None else degrees_of_freedom_prior
        enough = Domain(f"at least {d}, the number of columns", lambda x: POSITIVE.contains(x) and x >= d)
        enough.check("degrees_of_freedom_prior", freedom)

        # Chains work on standardised columns.
        self._centre, variances, _ = Columns.of(rows)
        is_constant = variances == 0
        if covariance_prior is None and is_constant.any():
            label = column_label(rows, int(is_constant.argmax()))
            raise ValueError(f"X is constant in {label}, so it gives no scale. Drop it, or give covariance_prior.")
        self._scales = np.where(is_constant, 1, np.sqrt(variances))
        self._columns = np.array(rows.take(slice(0, rows.n_rows)).T, dtype=np.float64, order="C")
        self._columns -= self._centre[:, None]
        self._columns /= self._scales[:, None]

        mean = self._centre if mean_prior is None else checked_floats(mean_prior, "mean_prior", (d,))
        scatter = np.eye(d) / k ** (2 / d)
        if covariance_prior is not None:
            scatter = checked_floats(covariance_prior, "covariance_prior", (d, d)) / np.outer(*[self._scales] * 2)
            if not np.allclose(scatter, scatter.T, atol=1e-8 * scatter.max()) or np.linalg.eigvalsh(scatter)[0] <= 0:
                raise ValueError("covariance_prior must be symmetric and positive definite.")
        mean = (mean - self._centre) / self._scales
        self._prior = Prior(weight_concentration_prior, mean, mean_precision_prior, freedom, scatter)

    @property
    def names(self) -> list[str]:
        k, d = self._shape
        shapes = {"weights": (k,), "means": (k, d), "covariances": (k, d, d)}
        return [f"{name}{list(index)}" for name, shape in shapes.items() for index in np.ndindex(shape)]

    def _chain(self, rng: np.random.Generator, thin: int) -> MixtureSweeper:
        """Each starts from its own k-means clustering."""
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # any centres will do
            centres = KMeans(self._shape[0], rng=rng).fit(self._columns.T).cluster_centers_
        return MixtureSweeper(rng, thin, self._columns, self._prior, centres)

    def _finish(self, draws: Floats) -> Floats:
        """The chains' rows, relabelled and in the data's units."""
        if draws.size == 0:
            return draws
        k, d = self._shape
        flat = np.split(draws.reshape(-1, draws.shape[-1]), [k, k + k * d], axis=1)
        with serial_blas(d):
            weights, means, covariances = relabelled(flat[0], flat[1].reshape(-1, k, d), flat[2].reshape(-1, k, d, d))
        parts = weights, self._centre + self._scales * means, covariances * np.outer(self._scales, self._scales)
        return np.concatenate([part.reshape(*draws.shape[:2], -1) for part in parts], axis=-1)


def relabelled(weights: Floats, means: Floats, covariances: Floats) -> list[Floats]:
    """Permute each draw's components so that their rows are likeliest under one reference mixture.

    The reference is the last draw, and then the average of the matched draws. Sorting by one parameter would instead
    blend the components that overlap in it.
    """
    from scipy.optimize import linear_sum_assignment

    parts, each = [weights, means, covariances], np.arange(len(weights))[:, None]
    reference = [part[-1] for part in parts]
    for _ in range(MATCHING_ROUNDS):
        costs = np.stack([_cross_entropies(parts, *component) for component in zip(*reference, strict=True)], axis=1)
        orders = np.array([linear_sum_assignment(cost)[1] for cost in costs])
        parts = [part[each, orders] for part in parts]
        # By weight, as a component without rows is a wild draw from the prior.
        shares = parts[0] + np.finfo(float).tiny
        reference = [np.einsum("nc,nc...->c...", shares / shares.sum(axis=0), part) for part in parts]
    order = np.argsort(reference[1][:, 0])
    return [part[:, order] for part in parts]


def _cross_entropies(parts: list[Floats], weight: float, mean: Floats, covariance: Floats) -> Floats:
    """Of each component of each draw with one reference component, up to a constant, times its weight."""
    weights, means, covariances = parts
    precision, offsets = np.linalg.inv(covariance), means - mean
    distances = np.einsum("ncij,ij->nc", covariances, precision) + ((offsets @ precision) * offsets).sum(axis=-1)
    return np.asarray(weights * (distances + np.linalg.slogdet(covariance)[1] - 2 * math.log(max(weight, 1e-300))))
