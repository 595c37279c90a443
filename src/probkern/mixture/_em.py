"""Expectation-maximisation, whatever the model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from probkern._core._moments import Accumulator
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Floats
from probkern.mixture._expectation import expect

Model = TypeVar("Model")
Collect: TypeAlias = Callable[[Accumulator], Floats]  # one pass over the data, under fixed responsibilities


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


Components = TypeVar("Components")


class Family(Protocol[Components]):
    """A kind of component, set up for one table of rows."""

    rows: Rows

    def scorer(self, components: Components, weights: Floats) -> Scorer:
        """Scores each component's log density plus the log of its weight."""

    def refit(self, components: Components, collect: Collect) -> tuple[Floats, Components]:
        """The M step: the weight that each component received, and the best components for it."""


class Mixture(NamedTuple, Generic[Components]):
    weights: Floats
    components: Components


def mixture_step(family: Family[Components], mixture: Mixture[Components]) -> tuple[float, Mixture[Components]]:
    """The mean log likelihood of `mixture`, and the mixture one iteration on."""
    scorer = family.scorer(mixture.components, mixture.weights)
    log_likelihood = 0.0

    def collect(accumulator: Accumulator) -> Floats:
        nonlocal log_likelihood
        log_likelihood, statistics = expect(scorer, accumulator, family.rows)
        return statistics

    counts, components = family.refit(mixture.components, collect)
    return log_likelihood, Mixture(counts / counts.sum(), components)
