"""The categorical distribution. Its parameter is a vector, so it has tables where others have formulas."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._arrays import common_shape
from probkern._core._dispatch import log_in_place
from probkern._core.intake import real_array
from probkern._core.output import deliver_as, direct_output
from probkern._core.shards import is_lazy
from probkern._core.types import Array, Floats, Out, Precision
from probkern.stats._blockwise import lazy_values, sliced_values
from probkern.stats._class_draws import draw_classes
from probkern.stats._classes import count_below, pick
from probkern.stats._drawing import is_whole, shape_of_draws, shifted_counts, trimmed
from probkern.stats._family import Discrete, Method, Moments, Parameters, Parsed
from probkern.stats._formulas import MassLookUp, look_up
from probkern.stats._sample import Sample
from probkern.stats._simplex import NEEDS, Probabilities, padded, sum_tolerance

MOST_FITTED_CLASSES = 10**8
TIE = 64 * np.finfo(np.float64).eps  # as for the other counts, a tie must not hang on the rounding of a sum


class Categorical(Discrete):
    """categorical(p, loc=0, *, logits=None): class k of 0, 1, ... with probability p[..., k].

    Leading axes of p are a stack, which broadcasts against k. logits is log(p) up to a constant.
    """

    name, shapes, _needs, _broadcasts = "categorical", "p", NEEDS, False

    def __init__(self) -> None:
        self._density, self._log_density = (MassLookUp(log, _method(_mass, log)) for log in (False, True))
        self._cdf, self._logcdf = (_method(_tail, False, log) for log in (False, True))
        self._sf, self._logsf = (_method(_tail, True, log) for log in (False, True))
        self._ppf, self._isf = (_method(_quantile, upper) for upper in (False, True))
        self._low, self._high = partial(_end, False), partial(_end, True)
        self._log_likelihood, self._draw = _log_likelihood, _draw

    def _parse(self, p: ArrayLike | None = None, loc: ArrayLike = 0, *, logits: ArrayLike | None = None) -> Parsed:
        return self, (Probabilities.either(p, logits), loc, 1.0)

    def _intake(self, parameter: Any) -> Any:
        if isinstance(parameter, Probabilities):  # it caches, so it needs its own copy
            return Probabilities(parameter.values.copy(), parameter.are_logits)
        return super()._intake(parameter)

    def _accepts(self, parameters: Parameters) -> bool:
        return bool(parameters[0].stack or parameters[0].valid)

    def _as_floats(self, parameters: Parameters, valid: Array | None) -> list[Any]:
        return [parameters[0], *super()._as_floats(parameters[1:], valid)]

    def _moments(self, chances: Probabilities) -> Moments:
        mean = self._raw_moment(1, chances)
        offsets = np.arange(chances.n_classes) - mean[..., None]
        second, third, fourth = ((chances.p * offsets**order).sum(axis=-1) for order in (2, 3, 4))
        return mean, second, third / second**1.5, fourth / second**2 - 3

    def _raw_moment(self, order: int, chances: Probabilities) -> Any:
        return (chances.p * np.arange(chances.n_classes, dtype=np.float64) ** order).sum(axis=-1)

    def _entropy(self, chances: Probabilities) -> Any:
        return 0 - (chances.p * np.maximum(chances.log_p, -1e300)).sum(axis=-1)

    def _mode(self, chances: Probabilities) -> Any:
        return chances.values.argmax(axis=-1)

    def _fit(self, sample: Sample, p: None, loc: float | None) -> tuple[Floats, float]:
        sample.require_counts(self, loc or 0, MOST_FITTED_CLASSES)
        classes = np.asarray(sample.values - loc if loc else sample.values, dtype=np.intp)
        counts = np.bincount(classes, sample.weights)
        return counts / counts.sum(), loc or 0


def _method(function: Callable[..., Any], *flags: bool) -> Method:
    whole = partial(function, *flags)

    def call(k: Any, parameters: Parameters, out: Out, dtype: Precision) -> Any:
        if type(k) is np.ndarray or not is_lazy(k):
            return whole(k, parameters, None, dtype) if out is None else sliced_values(whole, k, parameters, out, dtype)
        chances, *others = parameters
        if chances.stack:
            raise ValueError("On Dask input, categorical takes one vector of probabilities for all rows.")
        return lazy_values(lambda k, others, *rest: call(k, (chances, *others), *rest), k, tuple(others), out, dtype)

    return call


def _classes(k: ArrayLike, loc: Any) -> Array:
    return np.asarray(np.subtract(real_array(k, "k"), loc, dtype=np.float64)) if np.any(loc) else real_array(k, "k")


def _entries(tables: Floats, k: ArrayLike, loc: Any, below: float, above: float, whole_only: bool) -> Floats:
    if tables.ndim == 1 and np.ndim(loc) == 0:
        return look_up(padded(tables, below, above), k, float(loc), whole_only)
    return pick(tables, _classes(k, loc), below, above, whole_only)


def _mass(log: bool, k: ArrayLike, parameters: Parameters, out: Out, dtype: Precision) -> Any:
    chances, loc, _ = parameters
    classes = _classes(k, loc) if chances.stack else None
    if chances.are_logits or classes is None or classes.shape not in ((), chances.stack):
        tables, nothing = (chances.log_p, -np.inf) if log else (chances.p, 0)
        return deliver_as(chances.or_nan(_entries(tables, k, loc, nothing, nothing, whole_only=True)), out, dtype)
    # With a row of p for each k, one pass checks the rows and picks from them.
    result = pick(chances.p, classes, 0, 0, True, sum_tolerance(chances.values))
    if log and result.size:
        log_in_place(result.reshape(-1))
    return deliver_as(result, out, dtype)


def _log_likelihood(k: ArrayLike, parameters: Parameters, weights: Array | None) -> float:
    logs = _mass(True, k, parameters, None, None)
    return float(logs.sum() if weights is None else (weights * np.where(weights > 0, logs, 0)).sum())


def _tables(chances: Probabilities, log: bool) -> tuple[Floats, Floats]:
    """Each class's lower and upper tail. The smaller is summed, and the other is its complement."""
    add, terms, nothing = (np.logaddexp, chances.log_p, -np.inf) if log else (np.add, chances.p, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        lower, upper = add.accumulate(terms, axis=-1), np.full(terms.shape, nothing, dtype=np.float64)
        upper[..., :-1] = add.accumulate(terms[..., :0:-1], axis=-1)[..., ::-1]
        smaller = np.minimum(lower, upper)
        larger = np.log1p(-np.exp(smaller)) if log else 1 - smaller
    return np.where(lower <= upper, lower, larger), np.where(lower <= upper, larger, upper)


def _tail(upper: bool, log: bool, k: ArrayLike, parameters: Parameters, out: Out, dtype: Precision) -> Any:
    chances, loc, _ = parameters
    nothing, everything = (-np.inf, 0) if log else (0, 1)
    below, above = (everything, nothing) if upper else (nothing, everything)
    result = _entries(_tables(chances, log)[upper], k, loc, below, above, whole_only=False)
    return deliver_as(chances.or_nan(result), out, dtype)


def _quantile(upper: bool, q: ArrayLike, parameters: Parameters, out: Out, dtype: Precision) -> Any:
    chances, loc, _ = parameters
    mass, tails = np.asarray(real_array(q, "q"), dtype=np.float64), _tables(chances, log=False)[upper]
    slack = TIE * np.minimum(tails, 1 - tails)
    classes = count_below(-tails + slack, -mass) if upper else count_below(tails + slack, mass)
    classes = np.where(mass == int(upper), -1, classes)
    return deliver_as(chances.or_nan(np.where((mass >= 0) & (mass <= 1), classes + loc, np.nan)), out, dtype)


def _draw(parameters: Parameters, size: Any, rng: np.random.Generator, out: Out, dtype: Precision) -> Any:
    chances, loc, _ = parameters
    loc = loc if type(loc) is int else real_array(loc, "loc")
    if not chances.are_all_valid or (type(loc) is not int and np.isnan(loc).any()):
        return None
    stack = common_shape(chances.stack, getattr(loc, "shape", ()))
    shape = shape_of_draws(getattr(out, "shape", None) if size is None else size, stack)
    if out is None and dtype is None and is_whole(loc):
        return shifted_counts(draw_classes(chances.p, shape, rng), loc)
    target = direct_output(out, shape, 8, np.asarray(loc), chances.values)
    classes = draw_classes(chances.p, shape, rng, np.empty(shape) if target is None else target)
    classes += trimmed(loc * 1.0, len(shape))
    return deliver_as(classes, out, dtype)


def _end(upper: bool, _: float, parameters: Parameters, *unused: None) -> Any:
    chances, loc, _ = parameters
    return (np.where(chances.valid, upper * (chances.n_classes - 1.0), np.nan) + loc)[()]


categorical = Categorical()
