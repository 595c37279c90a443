"""The EM step of a mixture, whatever its components."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from probkern._core._moments import Accumulator
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Floats
from probkern.mixture._expectation import expect

Collect: TypeAlias = Callable[[Accumulator], Floats]  # one pass over the data, under fixed responsibilities
Components = TypeVar("Components")


class Family(Protocol[Components]):
    """A kind of component, set up for one table of rows."""

    rows: Rows

    def scorer(self, components: Components, weights: Floats) -> Scorer:
        """Scores each component's log density plus the log of its weight."""

    def refit(self, components: Components, collect: Collect) -> tuple[Floats, Components]:
        """The M step: the weight that each component received, and the best components for it."""


class Weighted(NamedTuple, Generic[Components]):
    weights: Floats
    components: Components


def mixture_step(family: Family[Components], mixture: Weighted[Components]) -> tuple[float, Weighted[Components]]:
    """The mean log likelihood of `mixture`, and the mixture one iteration on."""
    scorer = family.scorer(mixture.components, mixture.weights)
    log_likelihood = 0.0

    def collect(accumulator: Accumulator) -> Floats:
        nonlocal log_likelihood
        log_likelihood, statistics = expect(scorer, accumulator, family.rows)
        return statistics

    counts, components = family.refit(mixture.components, collect)
    return log_likelihood, Weighted(counts / counts.sum(), components)
