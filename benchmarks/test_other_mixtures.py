from functools import partial

import numpy as np
import plain_mixtures
import pytest
from harness import DTYPES, OURS, Case, each_contender, measure, random_covariances, torch

from probkern.mixture import BernoulliMixture, CategoricalMixture, GaussianMixture, PoissonMixture, StudentMixture

pytestmark = pytest.mark.filterwarnings("ignore:EM did not converge")

# Rows, columns and components.
SHAPES = [(500_000, 4, 3), (200_001, 13, 8), (100_000, 16, 32), (50_000, 64, 10)]
N_ITER, DF = 20, 4.0
CLASSES = {
    "Bernoulli": BernoulliMixture,
    "Poisson": PoissonMixture,
    "Categorical": CategoricalMixture,
    "Student": StudentMixture,
}


def inputs(family, n, d, k, dtype):
    """Draws of a mixture whose components overlap, and its parameters."""
    rng = np.random.default_rng(0)
    own = {
        "Bernoulli": lambda: [rng.uniform(0.15, 0.85, (k, d))],
        "Poisson": lambda: [rng.gamma(20, 0.4, (k, d))],
        "Categorical": lambda: [rng.dirichlet(np.full(5, 4), (d, k))],
        "Student": lambda: [rng.normal(size=(k, d)) * 5 / np.sqrt(d), random_covariances(rng, k, d), DF],
    }[family]()
    X = rng.permutation(CLASSES[family].from_parameters(np.full(k, 1 / k), *own).sample(n, rng=0)[0]).astype(dtype)
    kind = np.float32 if dtype == "float32" else np.float64
    return X, family, [np.asarray(each, kind) if np.ndim(each) else each for each in (np.full(k, 1 / k), *own)]


def ours(task, X, family, parameters, **settings):
    cls = CLASSES.get(family, GaussianMixture)
    if task == "score":
        return partial(cls.from_parameters(*parameters, **settings).score_samples, X)
    settings |= {name + "_init": value for name, value in zip(cls._parameters, parameters, strict=True)}
    settings |= {"frozen": "df", "reg_covar": 0} if family == "Student" else {}
    return lambda: cls(len(parameters[0]), max_iter=N_ITER, tol=0, **settings).fit(X).weights_


def with_numpy(task, X, family, parameters):
    cls = getattr(plain_mixtures, family)
    return partial(cls(*parameters).score_samples, X) if task == "score" else lambda: cls(*parameters).fit(X, N_ITER)


def with_pomegranate(task, X, family, parameters):
    """In its own precision, float32."""
    distributions = pytest.importorskip("pomegranate.distributions")
    weights, first = (torch().tensor(each, dtype=torch().float32) for each in parameters)
    X = torch().tensor(X, dtype=torch().int64 if family == "Categorical" else torch().float32)

    def model():
        members = first.transpose(0, 1) if family == "Categorical" else first
        parts = [getattr(distributions, family)(each.clone(), check_data=False) for each in members]
        mixture = pytest.importorskip("pomegranate.gmm").GeneralMixtureModel
        return mixture(parts, weights / weights.sum(), max_iter=N_ITER, tol=-np.inf, check_data=False)

    return partial(model().log_probability, X) if task == "score" else lambda: model().fit(X).priors.detach()


def gappy_inputs(n, d, k, dtype):
    X, _, (weights, means, shapes, _) = inputs("Student", n, d, k, dtype)
    gappy = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
    return X, gappy, [weights, means, 2 * shapes]


def all_cases():
    for task, name, repeats in [("score", "score_samples", 1), ("fit", "fit, per iteration", N_ITER)]:
        for family in CLASSES:
            peers = {OURS: partial(ours, task), "NumPy": partial(with_numpy, task)}
            peers |= {} if family == "Student" else {"pomegranate": partial(with_pomegranate, task)}
            for n, d, k in SHAPES:
                for dtype in {"Student": DTYPES, "Bernoulli": ("bool", *DTYPES)}.get(family, ["int64"]):
                    made, size = partial(inputs, family, n, d, k, dtype), f"{n} x {d}, k {k}"
                    yield Case(
                        f"{family} mixture {name}",
                        size,
                        dtype,
                        made,
                        peers,
                        repeats,
                        known_errors={"pomegranate": 2e-3},
                    )
        # Here the "peer" is the same call on whole rows.
        whole_or_not = {
            OURS: lambda _, X, parameters, task=task: ours(task, X, "Gaussian", parameters, nan_policy="marginalize"),
            "whole rows": lambda X, _, parameters, task=task: ours(task, X, "Gaussian", parameters),
        }
        for k in (2, 8, 32):
            for dtype in DTYPES:
                made, size = partial(gappy_inputs, 200_000, 8, k, dtype), f"200000 x 8, k {k}"
                yield Case(f"GMM {name}, 10% missing", size, dtype, made, whole_or_not, repeats, check=False)


@each_contender(all_cases())
def test_other_mixtures(benchmark, case, contender):
    measure(benchmark, case, contender)
