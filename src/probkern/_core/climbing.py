"""The loop of every EM fit: steps uphill, and when to stop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

Model = TypeVar("Model")


class Stop(NamedTuple):
    """Stop when the objective changes by less than `tol`, or if `on_fall`, when it gains less."""

    tol: float
    max_iter: int
    on_fall: bool = False  # only rounding makes EM fall, so there is nothing left to gain


@dataclass
class Run(Generic[Model]):
    """A model on its way up. `bounds[i]` is the objective before update i."""

    model: Model
    bounds: list[float] = field(default_factory=list)
    last_bound: float = -float("inf")
    last_gain: float = float("inf")
    converged: bool = False

    def climb(
        self,
        step: Callable[[Model], tuple[float, Model]],
        stop: Stop,
        report: Callable[[int, float], None] | None = None,
    ) -> None:
        """Go on until `stop`, whose `max_iter` counts earlier iterations too."""
        self.converged = abs(self.last_gain) < stop.tol
        while not self.converged and len(self.bounds) < stop.max_iter:
            bound, self.model = step(self.model)
            gain = self.last_gain = bound - self.last_bound
            self.last_bound = bound
            self.bounds.append(bound)
            self.converged = (gain if stop.on_fall else abs(gain)) < stop.tol
            if report:
                report(len(self.bounds), gain)

    def resume(self, step: Callable[[Model], tuple[float, Model]], stop: Stop) -> None:
        """Climb on after the objective has changed. The first step only takes the change in."""
        bound, self.model = step(self.model)
        self.bounds.append(bound)
        self.last_bound, self.last_gain = -float("inf"), float("inf")
        self.climb(step, stop)
