"""From what a caller passes to a target on free coordinates, and the chains' first points."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.types import Floats, Seed
from probkern.mcmc._arguments import checked_bounds, checked_init, checked_names
from probkern.mcmc._bounded import Bounded
from probkern.mcmc._callbacks import PythonTarget
from probkern.mcmc._compiled import compiled_target
from probkern.mcmc._distributions import native_of
from probkern.mcmc._driver import streams
from probkern.mcmc._native import Native
from probkern.mcmc._target import Target


class Setting:
    """`target` and `starts` are on free coordinates, unless the sampler `keeps_bounds` itself."""

    def __init__(
        self,
        target: Any,
        init: ArrayLike | None,
        n_chains: int,
        bounds: Any,
        names: Any,
        data: Any,
        rng: Seed,
        wants_gradient: bool,
        keeps_bounds: bool = False,
    ) -> None:
        *self.streams, self.shared = streams(rng, n_chains)
        self.native: Native | None = target._native() if hasattr(target, "_native") else native_of(target)
        starts = None if init is None else checked_init(init, n_chains)
        self.inner = _as_target(target, starts, data, wants_gradient) if self.native is None else self.native.target
        self.dim, self.wants_gradient = self.inner.dim, wants_gradient
        if data is not None and (self.native is not None or self.inner.needs_gil):
            raise ValueError("data is only for a compiled target. Bind a Python function's with functools.partial.")
        if starts is not None and starts.shape[1] != self.dim:
            raise ValueError(f"init has {starts.shape[1]} coordinates, but the target has {self.dim}.")
        self.names = checked_names(self.native.names if names is None and self.native else names, self.dim)
        self.bounds = checked_bounds(bounds, self.dim)
        if self.native is not None:
            if self.native.finish is not None and (bounds is not None or init is not None or keeps_bounds):
                raise ValueError("This target has coordinates of its own, so leave out init, bounds and proposal.")
            if (own := self.native.bounds) is not None:
                overlap = np.maximum(own[:, 0], self.bounds[:, 0]), np.minimum(own[:, 1], self.bounds[:, 1])
                self.bounds = checked_bounds(np.column_stack(overlap), self.dim)
        is_free = keeps_bounds or np.isinf(self.bounds).all()
        self._bounded = None if is_free else Bounded(self.inner, self.bounds)
        self.target: Target = self._bounded or self.inner
        self.starts = self.guesses(n_chains) if starts is None else self._freed(self._inside(starts))
        self.n_evaluations = 0

    def guesses(self, n: int) -> Floats:
        """Points that a native target expects. Those outside the caller's bounds are put just inside."""
        assert self.native is not None
        points, (low, high) = self.native.starts(n, self.shared), self.bounds.T
        margins = np.minimum(points.std(axis=0) + 1e-3 * abs(points).max(axis=0) + 1e-100, (high - low) / 2)
        margins = margins * self.shared.uniform(0.1, 1, points.shape)
        return self._freed(np.where(points <= low, low + margins, np.where(points >= high, high - margins, points)))

    def _inside(self, starts: Floats) -> Floats:
        if (faulty := ~((starts > self.bounds[:, 0]) & (starts < self.bounds[:, 1]))).any():
            chain, j = np.argwhere(faulty)[0]
            raise ValueError(
                f"init has {starts[chain, j]:g} for {self.names[j]} in chain {chain}, but must be finite and strictly "
                f"between {self.bounds[j, 0]:g} and {self.bounds[j, 1]:g}."
            )
        return starts

    def _freed(self, points: Floats) -> Floats:
        return points if self._bounded is None else self._bounded.free(points)

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        self.n_evaluations += 1
        return self.target(point)

    def first_states(self) -> list[tuple[Floats, Floats, float]]:
        """Each chain's point, gradient and log density, which must all be finite."""
        states = []
        hint = " Does it write to logp and grad?" * (self.native is None and not self.inner.needs_gil)
        for chain, point in enumerate(self.starts):
            log_density, gradient = self.evaluate(point)
            if not math.isfinite(log_density):
                raise ValueError(
                    f"The target's log density is {log_density} at the start of chain {chain}. Start inside its "
                    f"support, and declare any limits with bounds=.{hint * math.isnan(log_density)}"
                )
            if self.wants_gradient and not np.isfinite(gradient).all():
                j = np.isfinite(gradient).argmin()
                raise ValueError(
                    f"The gradient is {gradient[j]} for {self.names[j]} at the start of chain {chain}.{hint}"
                )
            states.append((point, gradient, log_density))
        return states

    def _constrained(self, draws: Floats) -> tuple[Floats, Floats]:
        if self._bounded is None:
            return draws, np.zeros(draws.shape[:-1])
        points = np.array(draws, order="C")
        return points, self._bounded.constrain(points.reshape(-1, self.dim)).reshape(draws.shape[:-1])

    def log_jacobians(self, draws: Floats) -> Floats:
        return self._constrained(draws)[1]

    def finish(self, draws: Floats) -> Floats:
        """Back to the caller's coordinates."""
        points = self._constrained(draws)[0]
        return points if self.native is None or self.native.finish is None else self.native.finish(points)


def _as_target(target: Any, starts: Floats | None, data: Any, wants_gradient: bool) -> Target:
    if not (callable(target) or hasattr(target, "user_data")):
        raise TypeError(
            "target must be a function, a compiled function, a GLM, or a frozen distribution or mixture of "
            f"probkern's, not {type(target).__name__}."
        )
    if starts is None:
        raise ValueError("init is needed, since a function does not say how many coordinates it has, or where.")
    return compiled_target(target, starts.shape[1], data) or PythonTarget(target, starts.shape[1], wants_gradient)
