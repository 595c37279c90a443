"""What the regressors share: a mean that is linear in x, and the fit from a summary that can grow."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._affine import Affine
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.errors import NotFittedError, compatible
from probkern._core.estimator import Estimator
from probkern._core.intake import as_rows, checked_floats
from probkern._core.output import in_precision_of, output_for
from probkern._core.rowwise import rowwise
from probkern._core.shards import shards_of
from probkern._core.threads import serial_blas
from probkern._core.types import Array, Floats, Out, Table
from probkern.regression._attributes import Unwrapped
from probkern.regression._observations import Errors, Observations
from probkern.regression._passes import squared_errors
from probkern.regression._solving import Uncertainty
from probkern.regression._summary import Summary
from probkern.stats._frozen import FrozenContinuous
from probkern.stats._gaussians import fits_float32
from probkern.stats._t import t

type Summarized = tuple[Summary | None, Observations]  # None if no row has weight


class Regressor(Estimator):
    """A model whose mean is `intercept_ + X @ coef_.T`."""

    _estimator_kind = "regressor"
    _model_attributes: ClassVar[tuple[str, ...]] = ("coef_", "intercept_")
    _multi_output: ClassVar[bool] = False

    coef_: Floats
    intercept_ = Unwrapped()
    _centre: Floats  # of the training rows

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.regressor_tags = RegressorTags()
        tags.target_tags.required, tags.target_tags.multi_output = True, self._multi_output
        return tags

    @rowwise
    def predict(self, X: Table, *, out: Out = None) -> Array:
        """The mean of each row's targets."""
        scorer, rows = self._scoring_rows(X)
        if out is None and scorer.itemsize == rows.itemsize:
            return self._per_target(scorer, rows)
        direct = output_for(rows, out, scorer.itemsize, *self.coef_.shape[:-1])
        return in_precision_of(rows, self._per_target(scorer, rows, direct), out)

    @rowwise
    def _predictive(self, X: Table) -> dict[str, Array]:
        line, rows = self._scoring_rows(X)
        line, scales = line if line.itemsize == 8 else self._scorer(8), self._scales(rows.n_features)
        return {"loc": self._per_target(line, rows), "scale": self._per_target(scales, rows)}

    def _scales(self, n_features: int) -> Scorer:
        """Scores the scale of a row's new targets."""
        raise NotImplementedError

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R squared, averaged over the targets. A constant target scores 1 if it is met exactly, and else 0."""
        weight, _, variances, errors = self._errors(X, y, sample_weight)
        self._require_weight(weight)
        if not np.isfinite(errors).all() and not self._refuses_nonfinite():
            return math.nan
        return float(1 - np.divide(errors, variances, out=np.sign(errors), where=variances > 0).mean())

    def _errors(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None) -> Errors:
        if shards := shards_of(X, y=y, sample_weight=sample_weight):
            return shards.reduce(self._errors, Errors.merge)
        data = self._observations(self._scoring_rows(X)[1], y, sample_weight, multi_output=True)
        line = self._scorer(8)
        if data.targets.n_features != line.n_components:
            raise ValueError(f"y has {data.targets.n_features} targets, but the model predicts {line.n_components}.")
        if data.weight == 0:
            return Errors(0, *np.zeros((3, line.n_components)))
        errors = squared_errors(data.features, data.targets, line) / data.features.total_weight
        if not np.isfinite(errors).all():
            if not self._refuses_nonfinite():
                return Errors(data.weight, errors, errors, errors)
            data.require_finite(weighted_only=True)
        return Errors(data.weight, *data.target_moments(), errors)

    def _build_scorer(self, itemsize: int) -> Scorer:
        shape = (None,) * min(max(1, self.coef_.ndim), 1 + self._multi_output)
        matrix = np.atleast_2d(checked_floats(self.coef_, "coef_", shape))
        shape_of_intercept = (len(matrix),) if self.intercept_.ndim else ()
        constants = np.broadcast_to(checked_floats(self.intercept_, "intercept_", shape_of_intercept), len(matrix))
        if itemsize == 4:  # which has no digits to spare for cancelling the features' offsets
            is_known = "_centre" in vars(self) and len(self._centre) == matrix.shape[1]
            centre = self._centre if is_known else np.zeros(matrix.shape[1])
            if fits_float32(np.append(centre, constants), matrix):
                return Affine(matrix, constants + (matrix * centre).sum(axis=1), centre, 4)
        return Affine(matrix, constants, None, 8)

    def _per_target(self, scorer: Scorer, rows: Rows, out: Out = None) -> Array:
        scores = scorer.scores(rows, out, self._refuses_nonfinite(), True)
        return scores.ravel() if self.coef_.ndim == 1 else scores

    def _observations(
        self, rows: Rows, y: ArrayLike | None, sample_weight: ArrayLike | None, multi_output: bool
    ) -> Observations:
        data = Observations.of(self._weigh(rows, sample_weight), y, type(self).__name__, multi_output)
        if data.features.has_zero_weights and self._refuses_nonfinite():
            data.require_finite(weighted_only=False)
        return data

    def _training_data(self, rows: Rows, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Observations:
        self._check_arguments()
        data = self._observations(rows, y, sample_weight, self._multi_output)
        return data if self._refuses_nonfinite() else data.only_finite()

    @staticmethod
    def _require_weight(weight: float) -> None:
        if weight == 0:
            raise ValueError("X has n_samples=0 that are finite and have weight, but at least 1 is needed.")


class SummaryRegressor(Regressor):
    """A regressor that depends on its rows only through their `Summary`, and predicts a Student's t."""

    _summary: Summary
    _uncertainty: Uncertainty

    def _summary_of(self, data: Observations) -> Summary:
        return Summary.of(data)

    def _solve(self, summary: Summary, data: Observations) -> dict[str, Any]:
        """The fitted attributes. `data` has the names and shapes, but perhaps no rows."""
        raise NotImplementedError

    def _noise(self) -> tuple[float, ArrayLike]:
        """The degrees of freedom, and each target's scale."""
        raise NotImplementedError

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to these rows alone. A weight counts as that many copies of its row."""
        summary, columns = self._summarized(False, X, y, sample_weight)
        self._require_weight(summary.weight if summary else 0)
        assert summary is not None
        return self._fit_summary(summary, columns)

    def partial_fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to these rows together with all those since the last `fit`, and its own."""
        if "_summary" not in vars(self):
            return self.fit(X, y, sample_weight)
        summary, (features, targets, _) = self._summarized(True, X, y, sample_weight)
        if targets.n_features != (before := len(self._summary.centre) - features.n_features):
            raise ValueError(f"y has {targets.n_features} targets, but had {before}. Call fit to start anew.")
        if summary is None:
            return self
        names = tuple(self.feature_names_in_) if "feature_names_in_" in vars(self) else None
        as_before = Observations(Rows(np.empty((0, features.n_features)), names), targets, self.coef_.shape[:-1])
        return self._fit_summary(self._summary.merge(summary), as_before)

    def _summarized(self, is_batch: bool, X: Table, y: ArrayLike, sample_weight: ArrayLike | None) -> Summarized:
        if shards := shards_of(X, y=y, sample_weight=sample_weight):
            return shards.reduce(lambda *pieces: _without_rows(self._summarized(is_batch, *pieces)), _merged)
        data = self._training_data(self._scoring_rows(X)[1] if is_batch else as_rows(X), y, sample_weight)
        return self._summary_of(data) if data.weight else None, data

    def _fit_summary(self, summary: Summary, data: Observations) -> Self:
        with serial_blas(len(summary.centre) + 1):
            fitted = self._solve(summary, data)
        self._adopt(data.features, _summary=summary, _centre=summary.centre[: data.features.n_features], **fitted)
        return self

    def predict_dist(self, X: Table) -> FrozenContinuous:
        """A Student's t for each row's new targets. It includes the noise, and the uncertainty of the fit."""
        loc, scale = self._predictive(X).values()
        return FrozenContinuous(t, (self._noise()[0], loc, scale), {})

    def _scales(self, n_features: int) -> Scorer:
        self._require_summary()
        noise = self._noise()[1]  # which a caller may have assigned
        noises = (noise,) if isinstance(noise, float) else tuple(np.ravel(noise))
        return self._derived(noises, lambda: self._uncertainty.predictive_scales(np.array(noises)))

    def _require_summary(self) -> None:
        if "_summary" not in self.__dict__:
            raise compatible(NotFittedError)(f"This {type(self).__name__} has seen no data yet. Call fit first.")


def _without_rows(summarized: Summarized) -> Summarized:
    return summarized[0], summarized[1].without_rows()


def _merged(first: Summarized, second: Summarized) -> Summarized:
    (a, columns), (b, _) = first, second
    return a.merge(b) if a and b else a or b, columns
