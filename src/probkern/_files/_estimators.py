"""The fields of estimators: the constructor's arguments, and those of the attributes below that are set."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from probkern import cluster, hmm, mixture, regression
from probkern._core.arguments import BOOLEAN, NON_NEGATIVE, Domain, one_of
from probkern._core.estimator import Estimator
from probkern._core.intake import checked_floats, real_array
from probkern._files._attributes import CATEGORIES, FEATURE_NAMES, MONITOR, OUTPUT, SUMMARY, UNCERTAINTY, Held
from probkern._files._fields import COUNT, NONE, NUMBER, TEXT, Fields, Kind, check_names, dict_of, floats, list_of
from probkern.hmm._estimator import HiddenMarkovModel
from probkern.mixture._arguments import frozen_masks
from probkern.mixture._covariance_types import COVARIANCE_TYPES
from probkern.mixture._estimator import MixtureEstimator
from probkern.regression._regressor import SummaryRegressor

type Schema = dict[str, Domain | Held]

PARAMETER = floats()  # whose shape and values the model itself checks
PER_TARGET = NUMBER | floats(0, 1)
LABELS = Domain("a vector of integers", lambda x: isinstance(x, np.ndarray) and x.ndim == 1 and x.dtype.kind in "iu")
AMOUNTS = Domain("a float64 vector of numbers from 0", lambda x: floats(1).contains(x) and (x >= 0).all())
ROUTED = ("fit", "partial_fit", "score")
REQUESTS = dict_of(one_of(*ROUTED), BOOLEAN | TEXT | NONE)

COLUMNS: Schema = {"n_features_in_": COUNT, "feature_names_in_": FEATURE_NAMES}
KMEANS: Schema = {
    "cluster_centers_": PARAMETER,
    "labels_": LABELS,
    "inertia_": NUMBER,
    "n_iter_": COUNT,
    "cluster_weights": Held("_cluster_weights", AMOUNTS),
    "transform_output": OUTPUT,
}

REGRESSION: Schema = {
    "coef_": PARAMETER,
    "intercept_": PARAMETER,
    "coef_stderr_": floats(1, 2),
    "intercept_stderr_": PER_TARGET,
    "centre": Held("_centre", floats(1)),
}
SUMMARISED: Schema = REGRESSION | {"summary": SUMMARY, "uncertainty": UNCERTAINTY}
LINEAR: Schema = {"residual_std_": PER_TARGET, "df_residual_": NUMBER, "rank_": COUNT, "singular_": floats(1)}
BAYESIAN: Schema = {"log_evidence_": NUMBER, "noise_df": Held("_df", NUMBER), "noise_scale": Held("_scale", NUMBER)}
HETEROSCEDASTIC: Schema = {
    "log_scale_coef_": floats(1),
    "log_scale_intercept_": floats(0),
    "log_scale_coef_stderr_": floats(1),
    "log_scale_intercept_stderr_": NUMBER,
    "log_likelihood_": NUMBER,
    "log_likelihoods_": floats(1),
    "n_iter_": COUNT,
    "converged_": BOOLEAN,
}

MIXTURE: Schema = {
    "weights_": PARAMETER,
    "converged_": BOOLEAN,
    "n_iter_": COUNT,
    "lower_bound_": NUMBER,
    "lower_bounds_": list_of(NUMBER),
    "n_samples_seen_": NON_NEGATIVE,
    "bics_": dict_of(COUNT, NUMBER),
}
GAUSSIANS: Schema = {"means_": PARAMETER, "fitted_covariance_type": Held("_matrices_type", one_of(*COVARIANCE_TYPES))}
ELLIPTICAL: Schema = MIXTURE | GAUSSIANS | {"ridge_floors": Held("_ridge_floors", AMOUNTS)}
CATEGORICAL: Schema = {"categories_": CATEGORIES, "probabilities_": Held("_joined_probabilities", floats(2))}

HIDDEN: Schema = {"startprob_": PARAMETER, "transmat_": PARAMETER, "monitor_": MONITOR}
EMITTING: Schema = HIDDEN | {"n_features": COUNT}
USUAL_TRIALS = Held("_usual_trials", COUNT | NONE)

SCHEMAS: dict[str, tuple[type[Estimator], Schema]] = {
    "KMeans": (cluster.KMeans, KMEANS),
    "LinearRegression": (regression.LinearRegression, SUMMARISED | LINEAR),
    "BayesianLinearRegression": (regression.BayesianLinearRegression, SUMMARISED | BAYESIAN),
    "HeteroscedasticRegression": (regression.HeteroscedasticRegression, REGRESSION | HETEROSCEDASTIC),
    "GaussianMixture": (mixture.GaussianMixture, ELLIPTICAL | {"covariances_": PARAMETER}),
    "StudentMixture": (mixture.StudentMixture, ELLIPTICAL | {"shapes_": PARAMETER, "df_": PARAMETER}),
    "BernoulliMixture": (mixture.BernoulliMixture, MIXTURE | {"probabilities_": PARAMETER}),
    "PoissonMixture": (mixture.PoissonMixture, MIXTURE | {"rates_": PARAMETER}),
    "CategoricalMixture": (mixture.CategoricalMixture, MIXTURE | CATEGORICAL),
    "GaussianHMM": (hmm.GaussianHMM, EMITTING | GAUSSIANS | {"covars_": Held("_covars_", PARAMETER)}),
    "GMMHMM": (hmm.GMMHMM, EMITTING | GAUSSIANS | {"weights_": PARAMETER, "covars_": PARAMETER}),
    "CategoricalHMM": (hmm.CategoricalHMM, HIDDEN | {"emissionprob_": PARAMETER}),
    "MultinomialHMM": (hmm.MultinomialHMM, EMITTING | {"emissionprob_": PARAMETER, "usual_trials": USUAL_TRIALS}),
    "PoissonHMM": (hmm.PoissonHMM, EMITTING | {"lambdas_": PARAMETER}),
    "PrecomputedHMM": (hmm.PrecomputedHMM, HIDDEN),
}


def _fields_of(schema: dict[str, Held], model: Estimator) -> Fields:
    state, fields = model.__getstate__(), model.get_params()
    fields |= {name: held.simplify(state[held.attribute]) for name, held in schema.items() if held.attribute in state}
    if "_metadata_request" in state:
        requests = {method: getattr(state["_metadata_request"], method).requests for method in ROUTED}
        fields["weight_requests"] = {method: each["sample_weight"] for method, each in requests.items() if each}
    return fields


def _build(cls: type[Estimator], schema: dict[str, Held], fields: Fields) -> Estimator:
    """An argument that a file lacks, being newer than it, takes its default."""
    REQUESTS.check("weight_requests", requests := fields.pop("weight_requests", {}))
    check_names(fields, {*cls._defaults, *schema})
    model, state = cls(**{name: fields[name] for name in cls._defaults if name in fields}), {}
    for name, domain in {**cls._domains, "nan_policy": cls._nan_policies}.items():
        domain.check(name, getattr(model, name))
    for name, held in schema.items():
        if name in fields:
            held.domain.check(name, fields[name])
            state[held.attribute] = held.restore(fields[name])
    model.__setstate__(state)
    if model.__sklearn_is_fitted__():
        check_fitted(model)
    elif "_summary" in state:
        raise ValueError("it has a summary, but no coefficients.")
    with suppress(ImportError):  # without scikit-learn, there is no one to heed them
        for method, alias in requests.items():
            model._request(method, alias)
    return model


def check_fitted(model: Any) -> None:
    """Make now the checks that a model would make on its first use, and those that a fit makes needless."""
    if isinstance(model, mixture.CategoricalMixture):
        model.probabilities_ = model.probabilities_
    scorer = model._scorer(8)
    if len(names := getattr(model, "feature_names_in_", range(scorer.n_features))) != scorer.n_features:
        raise ValueError(f"it has {len(names)} feature names, but {scorer.n_features} features.")
    for name in ("prior_mean", "prior_cov", "n_trials"):  # which scoring and partial_fit read
        if getattr(model, name, None) is not None:
            real_array(getattr(model, name), name)
    if isinstance(model, MixtureEstimator):
        frozen_masks(model.frozen, model._parameters, scorer.n_components)
    if isinstance(model, HiddenMarkovModel):
        for name in ("startprob_", "transmat_"):
            model._chain_part(name)
    if isinstance(model, SummaryRegressor) and "_summary" in vars(model):
        _check_summary(model)
    for name in {"_centre", "_ridge_floors"} & vars(model).keys():  # these are the last fit's, whatever was assigned
        checked_floats(getattr(model, name), name.lstrip("_"), (model.n_features_in_,))


def _check_summary(model: SummaryRegressor) -> None:
    if not len(model._summary.centre) > len(model._uncertainty.centre) == model.n_features_in_:
        raise ValueError(f"its summary or uncertainty is not that of {model.n_features_in_} features.")
    with suppress(ValueError):  # too few rows to know the noise; only an absent attribute is a fault
        model._noise()


def _kind(name: str, cls: type[Estimator], schema: Schema) -> Kind:
    held = {field: each if isinstance(each, Held) else Held(field, each) for field, each in (COLUMNS | schema).items()}
    return Kind(name, cls, partial(_fields_of, held), partial(_build, cls, held))


KINDS = [_kind(name, cls, schema) for name, (cls, schema) in SCHEMAS.items()]
