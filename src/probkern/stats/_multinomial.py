"""The multinomial distribution."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._arrays import all_finite
from probkern._core.intake import as_rows, real_array, with_sample_weight
from probkern._core.output import deliver_as
from probkern._core.randomness import Seeded
from probkern._core.rowwise import rowwise
from probkern._core.shards import is_lazy
from probkern._core.types import Array, Floats, Out, Precision, Seed
from probkern.stats._binom import binom
from probkern.stats._blockwise import lazy_total
from probkern.stats._class_draws import draw_counts
from probkern.stats._drawing import shape_of_vectors
from probkern.stats._formulas import Formula
from probkern.stats._integrals import mean_over_counts
from probkern.stats._poisson import poisson
from probkern.stats._printing import call_text
from probkern.stats._simplex import NEEDS, Probabilities
from probkern.stats._vectors import VectorFamily, exponentiated, log_likelihood_by_blocks, sums_of_others

_cells, _cells_of_logits = Formula("cell"), Formula("cell_logits")


class Multinomial(Seeded):
    """A frozen multinomial: the counts, along the last axis, of n draws from a categorical."""

    def __init__(self, n: ArrayLike, p: ArrayLike | None = None, seed: Seed = None, *, logits: ArrayLike | None = None):
        self._n, self._chances = real_array(n, "n"), Probabilities.either(p, logits)
        self._stack = np.broadcast_shapes(self._n.shape, self._chances.stack)
        self.random_state = seed
        # Counts are Poisson given their total. This is the log chance of that total; NaN for an invalid n.
        self._log_total = poisson.logpmf(self._n, self._n) + binom.logpmf(0, self._n, 0.0)

    def checked(self) -> Multinomial:
        """With its own copies of the parameters, of which a single invalid one is refused."""
        if (self._n.ndim == 0 and math.isnan(self._log_total)) or not (self._chances.stack or self._chances.valid):
            raise ValueError(f"{self!r} is invalid: it needs a whole n >= 0, and {NEEDS}.")
        self._n, self._chances = self._n.copy(), Probabilities(self._chances.values.copy(), self._chances.are_logits)
        return self

    @property
    def n(self) -> Any:
        return self._n.copy()[()]

    @property
    def p(self) -> Floats:
        return self._chances.p.copy()

    def __repr__(self) -> str:
        return call_text(
            "multinomial", self._n[()], **{"logits" if self._chances.are_logits else "p": self._chances.values}
        )

    def _log_masses(self, x: ArrayLike) -> Array:
        counts, chances = real_array(x, "x"), self._chances
        if counts.shape[-1:] != (chances.n_classes,):
            raise ValueError(
                f"x has shape {counts.shape}, but its last axis must count the {chances.n_classes} classes."
            )
        cells, p = (_cells_of_logits, chances.log_p) if chances.are_logits else (_cells, chances.values)
        if self._n.ndim:
            logs = cells.over_last_axis(counts, (self._n[..., None], p, 0.0, 1.0), self._n, 0, -np.inf)
            logs -= self._log_total
        else:
            logs = cells.over_last_axis(counts, (self._n.item(), p, 0.0, 1.0), self._n, 0, -np.inf, -self._log_total)
        return logs if chances.are_all_valid else np.asarray(chances.or_nan(logs))

    @rowwise
    def logpmf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The log of `pmf`."""
        return deliver_as(self._log_masses(x), out, dtype)

    @rowwise
    def pmf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The probability of the counts along the last axis of `x`."""
        return deliver_as(exponentiated(self._log_masses(x)), out, dtype)

    def loglik(self, x: ArrayLike, *, weights: ArrayLike | None = None) -> float:
        """The weighted sum of the log masses."""
        if is_lazy(x):
            return lazy_total(self.logpmf(x), weights)
        return log_likelihood_by_blocks(self._log_masses, real_array(x, "x"), weights, bool(self._stack))

    @cached_property
    def _is_valid(self) -> bool:
        return self._chances.are_all_valid and all_finite(np.asarray(self._log_total))

    def _or_nan(self, result: Any, trailing: int) -> Any:
        if self._is_valid:
            return result
        invalid = np.isnan(self._log_total) | ~self._chances.valid
        return np.where(invalid.reshape(invalid.shape + (1,) * trailing), np.nan, result)[()]

    def mean(self) -> Any:
        """The mean."""
        return self._or_nan(self._n[..., None] * self._chances.p, 1)

    def var(self) -> Any:
        """The variance of each coordinate."""
        return self.mean() * sums_of_others(self._chances.p.T).T

    def cov(self) -> Any:
        """The covariance matrix."""
        cov, each = -self.mean()[..., None] * self._chances.p[..., None, :], np.arange(self._chances.n_classes)
        cov[..., each, each] = self.var()
        return cov

    def mode(self) -> Any:
        """Likeliest counts. Each class has at least the floor of its mean, and the rest go where they help most."""
        p, n_classes = self._chances.p, self._chances.n_classes
        counts = np.maximum(np.floor(self.mean() / p.sum(axis=-1, keepdims=True)) - 1, 0)  # one less, against rounding
        for _ in range(2 * n_classes):
            short, best = counts.sum(axis=-1) < self._n, (p / (counts + 1)).argmax(axis=-1)
            counts += short[..., None] & (np.arange(n_classes) == best[..., None])
        return counts

    def entropy(self) -> Any:
        """The entropy, in nats."""
        # It comes from the mean of the log masses of the Poisson cells, each of whose counts is binomial.
        # For a class that takes most trials, the sum runs over the others' count, which floats can tell apart at any n.
        n, p = self._n[..., None], self._chances.p
        is_most, means = p > 0.5, n * p
        chances = np.where(is_most, np.where(is_most, 0, p).sum(axis=-1, keepdims=True), p)

        def term(k: Floats) -> Floats:
            logs = poisson.logpmf(np.where(is_most, n - k, k), means)
            return np.asarray(binom.pmf(k, n, chances) * np.maximum(logs, -1e300))

        expected = np.fmax(self._or_nan(n * chances, 1), 0)
        cells = mean_over_counts(term, expected, np.fmax(expected * (1 - chances), 0), n)
        return self._or_nan(self._log_total - cells.sum(axis=-1), 0)

    def rvs(self, size: Any = 1, random_state: Seed = None, *, rng: Seed = None) -> Any:
        """Draws of shape size + (n_classes,)."""
        shape = shape_of_vectors(size, self._stack)
        return draw_counts(self._chances.p, self._trials, shape, self._source(rng, random_state))

    @cached_property
    def _trials(self) -> Array | int:
        if not self._is_valid:
            raise ValueError(f"To draw from {self!r}, it needs a whole n >= 0, and {NEEDS}, throughout.")
        if (most := int(self._n.max(initial=0))) >= 2**63:
            raise ValueError(f"n is {most:g}, but draws are int64, so it must be under 2^63.")
        return self._n.astype(np.int64) if self._n.ndim else most


class MultinomialFamily(VectorFamily):
    """multinomial(n, p, *, logits=None). Leading axes of n and p are a stack, which broadcasts against x."""

    name = "multinomial"

    def __call__(
        self, n: ArrayLike, p: ArrayLike | None = None, seed: Seed = None, *, logits: ArrayLike | None = None
    ) -> Multinomial:
        """The frozen distribution with these parameters."""
        return Multinomial(n, p, seed, logits=logits).checked()

    def logpmf(
        self, x: ArrayLike, n: ArrayLike, p: ArrayLike | None = None, *, logits: ArrayLike | None = None, **options: Any
    ) -> Any:
        """The log of `pmf`."""
        return Multinomial(n, p, logits=logits).logpmf(x, **options)

    def pmf(
        self, x: ArrayLike, n: ArrayLike, p: ArrayLike | None = None, *, logits: ArrayLike | None = None, **options: Any
    ) -> Any:
        """The probability of the counts along the last axis of `x`."""
        return Multinomial(n, p, logits=logits).pmf(x, **options)

    def loglik(self, x: ArrayLike, *args: Any, weights: ArrayLike | None = None, **kwds: Any) -> float:
        """The weighted sum of the log masses."""
        return Multinomial(*args, **kwds).loglik(x, weights=weights)

    def mean(self, *args: Any, **kwds: Any) -> Any:
        """The mean."""
        return Multinomial(*args, **kwds).mean()

    def var(self, *args: Any, **kwds: Any) -> Any:
        """The variance of each coordinate."""
        return Multinomial(*args, **kwds).var()

    def cov(self, *args: Any, **kwds: Any) -> Any:
        """The covariance matrix."""
        return Multinomial(*args, **kwds).cov()

    def mode(self, *args: Any, **kwds: Any) -> Any:
        """A point of greatest density."""
        return Multinomial(*args, **kwds).mode()

    def entropy(self, *args: Any, **kwds: Any) -> Any:
        """The entropy, in nats."""
        return Multinomial(*args, **kwds).entropy()

    def rvs(
        self,
        n: ArrayLike,
        p: ArrayLike | None = None,
        size: Any = None,
        random_state: Seed = None,
        *,
        logits: ArrayLike | None = None,
        rng: Seed = None,
    ) -> Any:
        """Random draws."""
        return Multinomial(n, p, logits=logits).rvs(size, self._source(rng, random_state))

    def fit(self, x: ArrayLike, *, weights: ArrayLike | None = None) -> tuple[Any, Floats]:
        """(n, p) for rows of counts. n is each row's total, or one number if they agree."""
        rows = with_sample_weight(as_rows(real_array(x, "x"), "x"), weights, "weights")
        counts = real_array(x, "x")
        totals = counts.sum(axis=1, dtype=np.float64)
        logs = _cells.over_last_axis(counts, (1.0, 1.0, 0.0, 1.0), totals, np.inf, np.nan)
        if (faulty := ~np.isfinite(logs)).any():
            raise ValueError(f"Row {faulty.argmax()} of x is {counts[faulty.argmax()]}, but must hold whole counts.")
        sums = (
            counts.sum(axis=0, dtype=np.float64)
            if rows.weights is None
            else np.einsum("i,ij->j", rows.weights * 1.0, counts)
        )
        if not sums.any():
            raise ValueError("x holds no counts, so there is nothing to fit.")
        n = totals.astype(np.int64)
        return n[0] if (n == n[0]).all() else n, sums / sums.sum()


multinomial = MultinomialFamily()
