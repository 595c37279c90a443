"""Our equals of other libraries' models. They are known by name, so that none of those libraries is imported."""

import copy
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from probkern import cluster, hmm, mixture, regression, stats
from probkern._core.estimator import Estimator
from probkern._files._distributions import FAMILIES
from probkern._files._estimators import check_fitted
from probkern.hmm._estimator import ConvergenceMonitor

AGREEMENT = 1e-6  # relative, of the entries of two covariances that are the same but for rounding


def convert(fitted: Any) -> Any:
    """probkern's own form of a fitted scikit-learn or hmmlearn model, or of a frozen SciPy distribution.

    The two share nothing, and score the same but for rounding. A model that has no exact equal raises a TypeError.
    """
    if (converter := CONVERTERS.get(_identity(type(fitted)))) is None:
        raise _refusal(fitted)
    return converter(fitted)


def _identity(cls: type) -> tuple[str, str]:
    return cls.__module__.partition(".")[0], cls.__name__


def _refusal(model: object) -> TypeError:
    library, name = _identity(type(model))
    bases = [base for base in type(model).__mro__[1:] if _identity(base) in CONVERTERS]
    reason = f" It is a subclass of {bases[0].__name__}, and so may score in another way." if bases else ""
    estimators = ", ".join(each for source, each in CONVERTERS if source != "scipy")
    return TypeError(
        f"probkern has no exact equal of {name} from {library}.{reason} convert takes scikit-learn's or hmmlearn's "
        f"{estimators}, and SciPy's frozen distributions of the families in probkern.stats."
    )


# ---- Estimators ----


def _estimator[E: Estimator](
    cls: type[E], theirs: Any, needed: list[str], optional: list[str], unlike: tuple[str, ...] = ()
) -> E:
    """With their attributes, and their arguments but for those that are `unlike` ours of the same name."""
    if lacking := [name for name in needed if not hasattr(theirs, name)]:
        raise ValueError(f"This {type(theirs).__name__} is not fitted: it has no {lacking[0]}. Call fit first.")
    ours = cls(**{name: _own(getattr(theirs, name)) for name in cls._defaults.keys() & vars(theirs).keys() - {*unlike}})
    for name in [*needed, *optional, "n_features_in_", "feature_names_in_"]:
        if hasattr(theirs, name):
            setattr(ours, name, _own(getattr(theirs, name)))
    return ours


def _own(value: Any) -> Any:
    return value if value is np.random else copy.deepcopy(value)


def _checked[E: Estimator](model: E) -> E:
    check_fitted(model)
    return model


def _gaussian_mixture(theirs: Any) -> mixture.GaussianMixture:
    record = ["converged_", "n_iter_", "lower_bound_", "lower_bounds_"]
    ours = _estimator(mixture.GaussianMixture, theirs, ["weights_", "means_", "precisions_cholesky_"], record)
    # They score by the factors alone, so covariances that a caller left stale must not count.
    covariances: Any = getattr(theirs, "covariances_", ())
    if np.shape(covariances) == ours.covariances_.shape and np.allclose(covariances, ours.covariances_, AGREEMENT, 0):
        ours.covariances_ = covariances
    return _checked(ours)


def _kmeans(theirs: Any, unlike: tuple[str, ...] = ()) -> cluster.KMeans:
    ours = _estimator(cluster.KMeans, theirs, ["cluster_centers_"], ["labels_", "inertia_", "n_iter_"], unlike)
    sizes = np.bincount(getattr(theirs, "labels_", np.zeros(0, int)), minlength=len(ours.cluster_centers_))
    vars(ours)["_cluster_weights"] = np.array(getattr(theirs, "_counts", sizes), np.float64)  # for partial_fit
    return _checked(ours.set_output(**getattr(theirs, "_sklearn_output_config", {})))


def _linear_regression(theirs: Any) -> regression.LinearRegression:
    ours = _estimator(regression.LinearRegression, theirs, ["coef_", "intercept_"], ["rank_"], unlike=("tol",))
    if hasattr(theirs, "singular_"):
        ours.singular_ = np.array(theirs.singular_, np.float64)
    return _checked(ours)


def _hidden_markov_model(cls: Any, emissions: list[str], theirs: Any) -> Any:
    ours = _estimator(cls, theirs, ["startprob_", "transmat_", *emissions], ["n_features"])
    if cls is hmm.GaussianHMM:  # their `covars_` has the wrong shape for the spherical type
        ours.covars_ = theirs._covars_
    if history := deque(map(float, theirs.monitor_.history)):
        converged = len(history) > 1 and history[-1] - history[-2] < theirs.tol  # theirs counts running out, too
        ours.monitor_ = ConvergenceMonitor(theirs.tol, theirs.n_iter, theirs.verbose, history, converged)
    if cls is hmm.MultinomialHMM and np.ndim(theirs.n_trials):  # their fit leaves each training row's total there
        totals, ours.n_trials = np.unique(theirs.n_trials), None
        ours._usual_trials = int(totals[0]) if len(totals) == 1 else None
    return _checked(ours)


# ---- Distributions ----


def _seeded(ours: Any, theirs: Any) -> Any:
    stream = theirs.random_state
    ours.random_state = None if stream is np.random.mtrand._rand else _own(stream)
    return ours


def _univariate(theirs: Any) -> Any:
    name = theirs.dist.name
    if name not in FAMILIES or _identity(type(theirs.dist)) != ("scipy", f"{name}_gen"):
        raise _refusal(theirs.dist)
    return _seeded(FAMILIES[name](*_own(theirs.args), **_own(theirs.kwds)), theirs)


def _multivariate_normal(theirs: Any) -> Any:
    settings = {name: getattr(theirs, name) for name in ("allow_singular", "maxpts", "abseps", "releps")}
    ours = stats.multivariate_normal(theirs.mean, theirs.cov_object, **settings)
    # Ours may have come from SciPy's factors, whose draws keep their axes of length 1.
    ours._squeezes_draws = type(theirs.cov_object).__name__ == "CovViaPSD"
    return _of_rank(theirs.cov_object.rank, _seeded(ours, theirs))


def _multivariate_t(theirs: Any) -> Any:
    ours = stats.multivariate_t(theirs.loc, theirs.shape, theirs.df, theirs.shape_info.rank < theirs.dim)
    return _of_rank(theirs.shape_info.rank, _seeded(ours, theirs))


def _of_rank(rank: int, ours: Any) -> Any:
    if ours._cov.rank != rank:
        raise ValueError(
            f"SciPy takes this matrix to have rank {rank}, but its correlations have rank {ours._cov.rank}, so the "
            "densities would differ. Pass the parameters to probkern.stats to get the latter."
        )
    return ours


CONVERTERS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("sklearn", "GaussianMixture"): _gaussian_mixture,
    ("sklearn", "KMeans"): _kmeans,
    ("sklearn", "MiniBatchKMeans"): partial(_kmeans, unlike=("max_iter", "tol")),
    ("sklearn", "LinearRegression"): _linear_regression,
    ("hmmlearn", "GaussianHMM"): partial(_hidden_markov_model, hmm.GaussianHMM, ["means_", "_covars_"]),
    ("hmmlearn", "GMMHMM"): partial(_hidden_markov_model, hmm.GMMHMM, ["weights_", "means_", "covars_"]),
    ("hmmlearn", "CategoricalHMM"): partial(_hidden_markov_model, hmm.CategoricalHMM, ["emissionprob_"]),
    ("hmmlearn", "MultinomialHMM"): partial(_hidden_markov_model, hmm.MultinomialHMM, ["emissionprob_"]),
    ("hmmlearn", "PoissonHMM"): partial(_hidden_markov_model, hmm.PoissonHMM, ["lambdas_"]),
    ("scipy", "rv_continuous_frozen"): _univariate,
    ("scipy", "rv_discrete_frozen"): _univariate,
    ("scipy", "multivariate_normal_frozen"): _multivariate_normal,
    ("scipy", "multivariate_t_frozen"): _multivariate_t,
    ("scipy", "dirichlet_frozen"): lambda theirs: _seeded(stats.dirichlet(theirs.alpha), theirs),
    ("scipy", "multinomial_frozen"): lambda theirs: _seeded(stats.multinomial(theirs.n, theirs.p), theirs),
}
