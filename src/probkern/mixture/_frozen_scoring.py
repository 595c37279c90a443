"""Densities and responsibilities of a Mixture, block by block."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from probkern._core._arrays import all_finite, broadcast, common_shape
from probkern._core._jobs import for_each
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Array, Floats
from probkern.mixture._densities import Densities, Gammas
from probkern.mixture._frozen_components import Component, Shape
from probkern.special import logsumexp, softmax
from probkern.stats._formulas import extremes, look_up
from probkern.stats._gamma import gamma
from probkern.stats._gaussians import gaussian_scorer
from probkern.stats._roots import square_whitener
from probkern.stats._simplex import padded

TERMS_PER_BLOCK, FEWEST_ROWS = 1 << 16, 1 << 11  # the second-level cache, unless calls would then cost more
FEWEST_TO_TABULATE = 256
MOST_CANCELLATION = 500  # of the terms of a log density that is taken as linear in x and log x
SHRINK, FAR = 2.0**-32, 1e50


class Terms:
    """Components and their weights (..., k), of which a mixture's every function is a sum."""

    def __init__(self, components: list[Component], weights: Floats) -> None:
        self.components, self.event = components, components[0].event
        self.weights = np.moveaxis(weights, -1, 0)
        self.batch = np.broadcast_shapes(weights.shape[:-1], *(component.batch for component in components))
        self._all_have_weight = bool(weights.all())
        self.discrete = np.array([component.is_discrete for component in components])
        self.kind = "discrete" if self.discrete.all() else "mixed" if self.discrete.any() else "continuous"

    def __reduce__(self) -> tuple[Any, ...]:
        return Terms, (self.components, np.moveaxis(self.weights, 0, -1))

    def weights_for(self, ndim: int) -> Floats:
        """The weights, to broadcast against an array of `ndim` axes whose first runs over components."""
        return self.weights[(slice(None),) + (None,) * (ndim - self.weights.ndim)]

    def average(self, values: Any, trailing: int = 0) -> Any:
        """The weighted sum of a value per component, with `trailing` axes after the batch's."""
        total = whole = np.zeros(())
        with np.errstate(invalid="ignore", over="ignore"):
            for weight, value in zip(self.weights, values, strict=True):
                weight = weight.reshape(weight.shape + (1,) * trailing) if trailing else weight
                total = total + weight * (value if self._all_have_weight else np.where(weight == 0, 0, value))
                whole = whole + weight
        return total / whole  # so that ones average to exactly 1

    def log_weighted(self, logs: Floats) -> Floats:
        """Add the log weights in place. A component of no weight drops out, whatever its value."""
        weights = self.weights_for(logs.ndim)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs += np.log(weights)
        if not self._all_have_weight:
            np.copyto(logs, -np.inf, where=weights == 0)
        return logs

    def by_blocks(
        self, function: Callable[[Terms, Array], Any], x: Array, trailing: Shape = (), name: str = "x"
    ) -> Floats:
        """function(terms, part) for parts (n, *batch, *event) of x. A long batch is cut too, if it can be."""
        given = x.shape[: x.ndim - len(self.event)]
        try:
            shape = common_shape(given, self.batch)
        except ValueError:
            raise ValueError(
                f"{name} has shape {x.shape}, which does not broadcast against the mixture's batch {self.batch}."
            ) from None
        n_leading = len(shape) - len(self.batch)
        n, inner = math.prod(shape[:n_leading]), shape[n_leading:]
        rows = broadcast(x, shape + self.event).reshape(n, *inner, *self.event)
        result = np.empty((n, *inner, *trailing))
        size = max(FEWEST_ROWS, TERMS_PER_BLOCK // len(self.components))
        width = max(1, size // max(1, math.prod(inner[1:])))
        cuts = range(0, inner[0], width) if self._can_be_cut else range(1)
        step = max(1, size // max(1, math.prod(inner)))

        def fill(i: int) -> None:
            start, cut = i // len(cuts) * step, cuts[i % len(cuts)]
            block = (slice(start, start + step), slice(cut, cut + width))[: 1 + (len(cuts) > 1)]
            with np.errstate(all="ignore"):
                result[block] = function(self._cut(block[1]) if len(cuts) > 1 else self, rows[block])

        # Others' distributions may not be safe on threads.
        are_ours = all(type(component.dist).__module__.startswith("probkern.stats") for component in self.components)
        for_each(fill, -(-n // step) * len(cuts) if result.size else 0, 2.0 * TERMS_PER_BLOCK * are_ours)
        return result.reshape(shape + trailing)

    def _has_rows(self, batch: Shape) -> bool:
        return len(batch) == len(self.batch) and batch[:1] > (1,)

    @property
    def _can_be_cut(self) -> bool:
        return self._has_rows(self.batch) and all(c.can_be_cut for c in self.components if self._has_rows(c.batch))

    def _cut(self, rows: slice) -> Terms:
        weights = np.moveaxis(self.weights, 0, -1)
        components = [c.cut(rows) if self._has_rows(c.batch) else c for c in self.components]
        return Terms(components, weights[rows] if self._has_rows(weights.shape[:-1]) else weights)

    # ---- Densities ----

    def log_density(self, x: Array, atoms_only: bool = False) -> Floats:
        if self._gaussians is not None:
            rows, shape = self._rows(x)
            result = self._gaussians.log_totals(Rows(rows), False)
            if not all_finite(result):
                result[np.isnan(result) & ~np.isnan(rows).any(axis=1)] = -np.inf
            return result.reshape(shape)
        if (logs := self._quick_log_density(x)) is None:
            return self._log_density_by_blocks(x, atoms_only)
        if not all_finite(logs):
            unusual = ~np.isfinite(logs)
            logs[unusual] = self._log_density_by_blocks(x[unusual], atoms_only)
        return logs

    def _quick_log_density(self, x: Array) -> Floats | None:
        """Right wherever it is finite."""
        if x.size > FEWEST_TO_TABULATE and self.kind == "discrete" and not (self.batch or self.event):
            low, high = extremes(x)
            if high - low < x.size // 4 and max(-low, high) < 1 << 52 and low == int(low):  # score each count once
                table = self.log_density(np.arange(low, high + 1))
                return look_up(padded(table, np.nan, np.nan), x, low, True)
        if self._densities is None:
            return None
        return self._densities.log_totals(Rows(x.reshape(-1, 1)), False).reshape(x.shape)

    def _log_density_by_blocks(self, x: Array, atoms_only: bool) -> Floats:
        return self.by_blocks(lambda terms, part: logsumexp(terms._log_terms(part, atoms_only), axis=0), x)

    def responsibilities(self, x: Array) -> Floats:
        k = len(self.components)
        if self._gaussians is None:
            return self.by_blocks(lambda terms, part: np.moveaxis(terms._shares(part), 0, -1), x, (k,))
        rows, shape = self._rows(x)
        return self._gaussians.responsibilities(Rows(rows), False).reshape(*shape, k)

    def _rows(self, x: Array) -> tuple[Array, Shape]:
        return x.reshape(-1, math.prod(self.event)), x.shape[: x.ndim - len(self.event)]

    @cached_property
    def _gaussians(self) -> Scorer | None:
        normals = [] if self.batch else [n for component in self.components if (n := component.as_normal()) is not None]
        if len(normals) < len(self.components):
            return None
        factors = [normal._cov._factors for normal in normals]
        diagonal = all(each.diagonal for each in factors)
        whiteners = [
            square_whitener(normal._cov) if each.diagonal and not diagonal else each.whitener
            for normal, each in zip(normals, factors, strict=True)
        ]
        constants = self.log_weighted(np.array([normal._quadratic.constant for normal in normals]))
        return gaussian_scorer(np.array([n.mean for n in normals]), np.array(whiteners), constants, diagonal, 8)

    @cached_property
    def _densities(self) -> Scorer | None:
        """For our own families, all discrete or all continuous."""
        formulas = [formula for component in self.components if (formula := component.as_formula()) is not None]
        if self.batch or len(formulas) < len(self.components) or self.kind == "mixed":
            return None
        logs = self.log_weighted(np.zeros(len(formulas)))
        return self._gammas(logs) or Densities(formulas, logs)

    def _gammas(self, log_weights: Floats) -> Scorer | None:
        """Gammas from 0 can share one log of x."""
        parameters = [each for component in self.components if (each := component.as_gamma()) is not None]
        if len(parameters) < len(self.components):
            return None
        shapes, scales = np.array(parameters).T
        log_means = np.log(shapes) + np.log(scales)
        centre = log_means.mean()
        if (np.maximum(shapes, 1) > MOST_CANCELLATION / (1 + np.abs(log_means - centre))).any() or abs(centre) > 100:
            return None
        unit = math.exp(centre)
        constants = log_weights + gamma.logpdf(shapes * scales, shapes, scale=scales)
        constants += shapes - (shapes - 1) * (log_means - centre)
        return Gammas(np.column_stack([-unit / scales, shapes - 1]), constants, unit)

    def _log_terms(self, x: Array, atoms_only: bool = False) -> Floats:
        terms = np.empty((len(self.components), *x.shape[: x.ndim - len(self.event)]))
        for component, row in zip(self.components, terms, strict=True):
            component.score(x, row)
        self.log_weighted(terms)
        if self.kind == "mixed":  # any mass outweighs any density
            on_atom = atoms_only | (terms[self.discrete] > -np.inf).any(axis=0)
            terms[~self.discrete] = np.where(on_atom, -np.inf, terms[~self.discrete])
        return terms

    def _shares(self, x: Array) -> Any:
        terms = self._log_terms(x)
        if not np.isfinite(best := terms.max(axis=0)).all():
            reach = np.abs(x, dtype=np.float64).reshape(*best.shape, -1).max(axis=-1)
            # Where every density overflowed, only the direction decides, so the row is drawn in along its ray.
            while (lost := (best == -np.inf) & (reach > FAR) & (reach < np.inf)).any():
                x, reach = x * np.float64(SHRINK), reach * SHRINK
                terms = np.where(lost, self._log_terms(x), terms)
                best = terms.max(axis=0)
            # Components that tie at a pole, or at no density at all, share by their weights.
            tied = self.log_weighted(np.where(terms == best, 0.0, -np.inf))
            terms = np.where(reach < np.inf, np.where(np.isinf(best), tied, terms), np.nan)
        return softmax(terms, axis=0, out=terms)
