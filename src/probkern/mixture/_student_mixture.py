"""The mixture of multivariate t distributions."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.blocks import AnyRows
from probkern._core.intake import real_array
from probkern._core.types import Array, Floats, Out, Seed
from probkern.mixture._arguments import within
from probkern.mixture._covariance_types import kind_named
from probkern.mixture._elliptical_fit import StudentFit
from probkern.mixture._elliptical_mixture import EllipticalMixture
from probkern.mixture._estimator import Count, Frozen
from probkern.mixture._fit import Problem
from probkern.mixture._student_family import StudentFamily, Students
from probkern.mixture._updates import log_of


class StudentMixture(EllipticalMixture[Students]):
    """A mixture of multivariate t distributions, which outliers do not drag about.

    It has the arguments, methods and attributes of `GaussianMixture`, with `shapes_` for the covariances:
    they are `multivariate_t`'s shape matrices. `df_` has each component's degrees of freedom, fitted between
    0.1 and 1000. To fix them, pass `df_init` and `frozen="df"`.
    """

    _parameters, _matrices = ("weights", "means", "shapes", "df"), "shapes"
    _model_attributes = ("weights_", "means_", "shapes_", "df_")

    df_init: ArrayLike
    shapes_: Floats
    df_: Floats

    def __init__(
        self,
        n_components: Count = 1,
        *,
        covariance_type: str = "full",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 1000,
        n_init: int | str = "auto",
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        shapes_init: ArrayLike | None = None,
        df_init: ArrayLike = 5.0,
        frozen: Frozen = (),
        learning_decay: float = 0.7,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    @classmethod
    def from_parameters(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        shapes: ArrayLike,
        df: ArrayLike,
        covariance_type: str = "full",
        **params: Any,
    ) -> Self:
        """A model that is ready to score. `df` is one number, or one per component."""
        model = cls(covariance_type=covariance_type, **params)
        return model._ready(weights=weights, means=means, shapes=shapes, df=_each_df(df, "df", np.size(weights)))

    def _components(self, suffix: str) -> tuple[int, Students]:
        gaussians = self._gaussians(suffix)
        return len(gaussians.means), Students(gaussians, _each_df(self.df_, "df" + suffix, len(gaussians.means)))

    def _attributes(self, components: Students) -> dict[str, Any]:
        return super()._attributes(components) | {"df_": components.df}

    def _given(self, k: int, d: int) -> dict[str, Floats]:
        return super()._given(k, d) | {"df": _each_df(self.df_init, "df_init", k)}

    def _count_values(self, components: Students) -> dict[str, int]:
        return super()._count_values(components) | {"df": len(components.df)}

    def _new_fit(self, problem: Problem) -> StudentFit:
        return StudentFit(problem, kind_named(self.covariance_type), self.reg_covar)

    def _family_for_batch(self, rows: AnyRows, components: Students) -> StudentFamily:
        return StudentFamily(self._gaussian_family(rows, components.gaussians))

    def _log_densities(self, scorer: Scorer, rows: Rows, out: Out = None) -> Array:
        """A row whose squared distance overflows still has a moderate log density, which `multivariate_t` finds."""
        logs = super()._log_densities(scorer, rows, out)
        if np.fmin.reduce(logs, initial=0) > -np.inf:
            return logs
        (weights, components), far = self._model(), np.flatnonzero(np.isneginf(logs))
        points = rows.take(far)
        patterns, which = np.unique(~np.isnan(points), axis=0, return_inverse=True)
        for i, seen in enumerate(map(np.flatnonzero, patterns)):
            here = which.ravel() == i
            terms = [each.marginal(seen).logpdf(points[here][:, seen]) for each in components.distributions()]
            logs[far[here]] = np.logaddexp.reduce(np.column_stack(terms) + log_of(weights), axis=1)
        return logs


def _each_df(value: ArrayLike, name: str, k: int) -> Floats:
    array = real_array(value, name)
    return within(np.full(k, array) if array.ndim == 0 else array, name, (k,), 1e-3, 1e15)
