"""Hidden Markov models of real numbers."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.arguments import AUTO, NON_NEGATIVE, integer_from
from probkern._core.intake import checked_floats, frozen_floats
from probkern._core.types import Array, Floats, Seed
from probkern.hmm._estimator import HiddenMarkovModel
from probkern.hmm._gaussian_emissions import GaussianEmissions, MixtureEmissions, Mixtures, Prior
from probkern.hmm._paths import ungrouped
from probkern.hmm._sequences import Sequences
from probkern.mixture._arguments import distributions
from probkern.mixture._covariance_types import COVARIANCE_TYPE, CovarianceType, kind_named
from probkern.mixture._gaussian_family import Gaussians
from probkern.stats._class_draws import draw_classes

DOMAINS = HiddenMarkovModel._domains | {"covariance_type": COVARIANCE_TYPE, "min_covar": AUTO | NON_NEGATIVE}


class WithCovariances[Components](HiddenMarkovModel[Components]):
    covariance_type: str
    _matrices_type: str  # covariance_type when the covariances were set

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == self._letters["c"][0]:
            self._matrices_type = self.covariance_type

    def _kind_of(self, covariances: Floats) -> CovarianceType:
        """Their shape shows a change of type, but for a square of variances and a tied matrix."""
        was, now = vars(self).get("_matrices_type"), self.covariance_type
        if (was, now) in (("diag", "tied"), ("tied", "diag")) and len(set(covariances.shape[-2:])) == 1:
            raise ValueError(f"covars_ was set for covariance_type={was!r}, which is now {now!r}. Set it anew, or fit.")
        return kind_named(now)


class GaussianHMM(WithCovariances[Gaussians]):
    """A hidden Markov model with Gaussian emissions, with the arguments, methods and attributes of hmmlearn's.

    A number means what it means there. These defaults differ, and none depends on the data's units:

    - `tol="auto"` runs until the log likelihood per step gains less than 1e-9 (1e-8 past 10,000 steps).
    - `covars_prior="auto"` adds only the tiny ridge of `GaussianMixture`, and `min_covar="auto"` nothing.
    - `n_init="auto"` races several starts, on a sample of large data, and finishes the best.

    `implementation` changes nothing: the results are those of log space at the speed of scaling. With
    `nan_policy="marginalize"`, a NaN is a missing cell. With "propagate", a sequence that has one gives NaN and is left
    out of the fit.

    Attributes: `startprob_`, `transmat_`, `means_` and `covars_` are read-only arrays, and assigning a new one takes
    effect. `covars_` always reads as full matrices, and takes those or the shape of its type. Also `monitor_`.
    """

    _letters: ClassVar = {"m": ("means_", "means"), "c": ("_covars_", "covariances")}
    _model_attributes = ("startprob_", "transmat_", "means_", "_covars_")
    _domains = DOMAINS

    min_covar: float | str
    means_weight: ArrayLike
    covars_prior: Any
    covars_weight: Any
    means_: Floats
    _covars_: Floats  # in the shape of its type

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float | str = "auto",
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike = "auto",
        covars_weight: float = 1,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 1000,
        tol: float | str = "auto",
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
        *,
        n_init: int | str = "auto",
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    @property
    def covars_(self) -> Floats:
        """(n_components, n_features, n_features), whatever the type."""
        if "_covars_" not in vars(self):
            self._require_fitted()
        own_width = self._covars_.shape[-1] if self._covars_.ndim > 1 else 1  # spherical ones have none
        d = self._given({"m"}, None)["means"].shape[1] if "means_" in vars(self) else own_width
        stack = self._kind_of(self._covars_).stack(self._covars_, "covars_", self.n_components, d)
        full = stack[:, :, None] * np.eye(d) if stack.ndim == 2 else stack
        return frozen_floats(np.broadcast_to(full, (self.n_components, d, d)), "covars_")

    @covars_.setter
    def covars_(self, value: ArrayLike) -> None:
        kind, given = kind_named(self.covariance_type), np.atleast_1d(frozen_floats(value, "covars_"))
        compact = given
        if given.ndim == 3 and given.shape[1] == given.shape[2] and (kind.tied or kind.diagonal):
            compact = given[0] if kind.tied else given.diagonal(axis1=1, axis2=2)
            if not (given == (compact if kind.tied else compact[:, :, None] * np.eye(given.shape[1]))).all():
                form = "the same for all states" if kind.tied else "diagonal"
                raise ValueError(f"For covariance_type={self.covariance_type!r}, covars_ must be {form}.")
        if kind.isotropic and compact.ndim == 2:
            if (compact != compact[:, :1]).any():
                raise ValueError("For covariance_type='spherical', each state of covars_ must have one variance.")
            compact = compact[:, 0]
        kind.stack(compact, "covars_", self.n_components, 1 if kind.isotropic else compact.shape[-1])
        self._covars_ = compact

    def _given(self, letters: set[str], d: int | None) -> dict[str, Floats]:
        given = {"means": checked_floats(self.means_, "means_", (self.n_components, d))} if "m" in letters else {}
        if "c" in letters:
            d = d or given["means"].shape[1]
            given["covariances"] = self._kind_of(self._covars_).stack(self._covars_, "covars_", self.n_components, d)
        return given

    def _components(self) -> Gaussians:
        return Gaussians.of(kind_named(self.covariance_type), *self._given({"m", "c"}, None).values())

    def _scorer_of(self, components: Gaussians) -> Scorer:
        return components.scorer(np.ones(self.n_components), 8, self._marginalizes)

    def _emissions_for(self, whole: Sequences, given: set[str], sequences: Sequences) -> GaussianEmissions:
        k, d, kind = int(self.n_components), whole.rows.n_features, kind_named(self.covariance_type)
        n_groups, is_auto = 1 if kind.tied else k, isinstance(self.covars_prior, str)
        if is_auto:
            AUTO.check("covars_prior", self.covars_prior)
        shape = (n_groups, d) if kind.diagonal else (n_groups, d, d)
        prior = Prior(
            self._prior("means_prior", (k, d), -math.inf),
            self._prior("means_weight", (k, 1))[:, 0],
            np.zeros(shape) if is_auto else self._prior("covars_prior", shape, -math.inf),
            np.maximum(self._prior("covars_weight", (n_groups,), -math.inf) - (1 if kind.diagonal else d), 0),
            is_auto,
        )
        is_flat = is_auto and not prior.mean_weights.any() and not prior.scatter_weights.any()
        return GaussianEmissions(
            sequences, k, kind, self._given(given, d), None if is_flat else prior, self._marginalizes, _widening(self)
        )

    def _attributes(self, components: Gaussians) -> dict[str, Any]:
        kind, means, covariances, _, _ = components
        return {
            "means_": means,
            "_covars_": kind.public(covariances),
            "_matrices_type": self.covariance_type,
            "n_features": means.shape[1],
        }

    def _count_values(self, components: Gaussians) -> int:
        return components.means.size + components.kind.n_parameters(*components.means.shape)

    def _emit(self, components: Gaussians, counts: Array, rng: np.random.Generator) -> Array:
        return components.draw(counts, rng)


class GMMHMM(WithCovariances[Mixtures]):
    """A hidden Markov model whose states emit Gaussian mixtures, with the interface of hmmlearn's.

    The defaults are those of `GaussianHMM`, but that `tol="auto"` is 1e-6 per step.

    Attributes: `weights_` (n_components, n_mix), `means_` (n_components, n_mix, n_features), and `covars_` in the shape
    of its type. Tied covariances are one matrix per state.
    """

    _letters: ClassVar = {"m": ("means_", "means"), "c": ("covars_", "covariances"), "w": ("weights_", "weights")}
    _model_attributes = ("startprob_", "transmat_", "weights_", "means_", "covars_")
    _domains = DOMAINS | {"n_mix": integer_from(1)}

    n_mix: int
    min_covar: float | str
    covars_prior: Any
    covars_weight: Any
    weights_: Floats
    means_: Floats
    covars_: Floats

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float | str = "auto",
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Seed = None,
        n_iter: int = 1000,
        tol: float | str = "auto",
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
        *,
        n_init: int | str = "auto",
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    def _auto_tol(self, rows: Rows) -> float:
        """The members of a state trade rows for thousands of iterations, to no purpose."""
        return 1e-6

    @property
    def _member_kind(self) -> CovarianceType:
        """Each member holds its own copy of a tied covariance."""
        return kind_named(self.covariance_type)._replace(tied=False)

    def _given(self, letters: set[str], d: int | None) -> dict[str, Floats]:
        k, m, given = int(self.n_components), int(self.n_mix), {}
        if "w" in letters:
            given["weights"] = distributions(self.weights_, "weights_", (k, m))
        if "m" in letters:
            given["means"] = checked_floats(self.means_, "means_", (k, m, d)).reshape(k * m, -1)
        if "c" in letters:
            d, kind = d or given["means"].shape[1], self._kind_of(self.covars_)
            covariances = checked_floats(self.covars_, "covars_", (k, *kind.shape(m, d)))
            stacks = [kind.stack(each, f"covars_[{state}]", m, d) for state, each in enumerate(covariances)]
            given["covariances"] = np.concatenate(stacks).repeat(m if kind.tied else 1, axis=0)
        return given

    def _components(self) -> Mixtures:
        weights, means, covariances = self._given({"w", "m", "c"}, None).values()
        return Mixtures(weights, Gaussians.of(self._member_kind, means, covariances))

    def _scorer_of(self, components: Mixtures) -> Scorer:
        return components.scorer(self._marginalizes)

    def _emissions_for(self, whole: Sequences, given: set[str], sequences: Sequences) -> MixtureEmissions:
        k, m, d = int(self.n_components), int(self.n_mix), whole.rows.n_features
        prior = Prior(
            self._prior("means_prior", (k, m, d), -math.inf).reshape(k * m, d),
            self._prior("means_weight", (k, m)).ravel(),
            *self._covariance_prior(d),
            self.covars_prior is None and self.covars_weight is None,
        )
        concentrations = self._prior("weights_prior", (k, m))
        arguments = self._member_kind, self._given(given, d), prior, self._marginalizes, _widening(self)
        return MixtureEmissions(sequences, k, *arguments, concentrations)

    def _covariance_prior(self, d: int) -> tuple[Floats, Floats]:
        """hmmlearn gives an inverse Wishart's scale and degrees of freedom, or an inverse gamma's shape and scale."""
        k, m, kind = int(self.n_components), int(self.n_mix), kind_named(self.covariance_type)
        groups = (k,) if kind.tied else (k, m)

        def argument(name: str, shape: tuple[int, ...], flat: float) -> Floats:
            is_flat = getattr(self, name) is None
            values = np.full(groups + shape, flat) if is_flat else self._prior(name, groups + shape, -math.inf)
            return values.reshape(-1, *shape)

        if not kind.diagonal:
            offset = d + 1 + (m if kind.tied else 1)
            return argument("covars_prior", (d, d), 0.0), argument("covars_weight", (), -offset) + offset
        shared = d if kind.isotropic else 1
        shape = () if kind.isotropic else (d,)
        shapes, scales = argument("covars_prior", shape, -1 - shared / 2), argument("covars_weight", shape, 0.0)
        shapes, scales = shapes.reshape(k * m, -1), scales.reshape(k * m, -1)
        if (shapes != shapes[:, :1]).any():
            raise ValueError("For diagonal covariances, covars_prior must be the same for all features of a member.")
        return np.broadcast_to(2 * scales / shared, (k * m, d)), 1 + 2 * (shapes[:, 0] + 1) / shared

    def _attributes(self, components: Mixtures) -> dict[str, Any]:
        weights, (_, means, covariances, _, _) = components
        by_state = np.split(covariances, len(weights))
        return {
            "weights_": weights,
            "means_": means.reshape(*weights.shape, -1),
            "covars_": np.array([kind_named(self.covariance_type).public(stack) for stack in by_state]),
            "_matrices_type": self.covariance_type,
            "n_features": means.shape[1],
        }

    def _count_values(self, components: Mixtures) -> int:
        (k, m), d = components.weights.shape, components.gaussians.means.shape[1]
        return int(k * (m - 1 + m * d + kind_named(self.covariance_type).n_parameters(m, d)))

    def _emit(self, components: Mixtures, counts: Array, rng: np.random.Generator) -> Array:
        pairs = enumerate(zip(components.weights, counts, strict=True))
        members = np.concatenate([k * len(p) + draw_classes(p, (n,), rng) for k, (p, n) in pairs])
        counts = np.bincount(members, minlength=components.weights.size)
        return ungrouped(components.gaussians.draw(counts, rng), members)


def _widening(model: GaussianHMM | GMMHMM) -> float:
    """As in hmmlearn, `min_covar` is added to the variances that a fit starts from, and no more."""
    return 0 if isinstance(model.min_covar, str) else model.min_covar
