"""The EM step of a mixture, whatever its components."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from probkern._core._moments import Accumulator
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.blocks import AnyRows
from probkern._core.types import Array, Floats
from probkern.mixture._expectation import Labelled, expect
from probkern.mixture._updates import shares_of

type Collect = Callable[[Accumulator], Floats]  # one pass over the data, under fixed responsibilities


class Hold(NamedTuple):
    """What ties an M step to the parameters that it starts from."""

    frozen: Mapping[str, Array] = {}  # by parameter, a mask of the components that keep it
    memory: Floats | None = None  # by component, the weight of earlier rows, whose statistics the parameters stand for

    def keep(self, name: str, old: Floats, new: Floats) -> Floats:
        if name in self.frozen:
            kept = self.frozen[name][: len(new)]  # a tied parameter has one member
            new[kept] = old[kept]
        return new


FREE = Hold()


class Family[Components](Protocol):
    """A kind of component, set up for one table of rows."""

    @property
    def rows(self) -> AnyRows: ...

    def scorer(self, components: Components, weights: Floats) -> Scorer:
        """Scores each component's log density plus the log of its weight. Only its sums over `rows` need be right."""

    def refit(self, components: Components, scorer: Scorer, collect: Collect, hold: Hold) -> tuple[Floats, Components]:
        """The M step: the weight that each component received, and the best components for it."""


class Weighted[Components](NamedTuple):
    weights: Floats
    components: Components


def with_labels(scorer: Scorer, labels: Array | None) -> Scorer:
    return scorer if labels is None else Labelled(scorer, labels)


def _expect_labelled(rows: Rows, scorer: Scorer, accumulator: Accumulator) -> Floats:
    return expect(rows, with_labels(scorer, rows.labels), accumulator)


def labelled_total(rows: Rows, scorer: Scorer) -> float:
    return with_labels(scorer, rows.labels).total(rows, True)


def mixture_step[Components](
    family: Family[Components], mixture: Weighted[Components], hold: Hold = FREE, *, labelled: bool = True
) -> tuple[float, Weighted[Components]]:
    """The mean log likelihood of `mixture`, and the mixture one iteration on."""
    rows, scorer = family.rows, family.scorer(mixture.components, mixture.weights)
    if (
        labelled
        and np.count_nonzero(mixture.weights) < len(mixture.weights)
        and not mixture.weights[rows.labels_in_use].all()
    ):
        raise ValueError("labels names a component whose weight is 0. Start it from a positive weight.")
    log_likelihood = 0.0

    def collect(accumulator: Accumulator) -> Floats:
        nonlocal log_likelihood
        sums = rows.sum(_expect_labelled if labelled else expect, scorer, accumulator)
        log_likelihood, statistics = sums.item(-1) / rows.total_weight, sums[:-1]
        if not log_likelihood > -np.inf and np.isnan(statistics).any():
            rows.map(_refuse_impossible, scorer, labelled)
            raise ValueError("The statistics of X overflow float64. Rescale it, or start nearer to the data.")
        return statistics

    counts, components = family.refit(mixture.components, scorer, collect, hold)
    if hold.memory is not None:
        counts = counts + hold.memory
    if "weights" not in hold.frozen:
        return log_likelihood, Weighted(shares_of(counts), components)
    free, weights = ~hold.frozen["weights"], mixture.weights.copy()
    if counts[free].any():
        weights[free] = counts[free] * (weights[free].sum() / counts[free].sum())
    return log_likelihood, Weighted(weights, components)


def _refuse_impossible(rows: Rows, scorer: Scorer, labelled: bool) -> None:
    logs = with_labels(scorer, rows.labels if labelled else None).log_totals(rows, False)
    if (impossible := np.isneginf(logs) & (True if rows.weights is None else rows.weights > 0)).any():
        row = np.array2string(rows.take(impossible.argmax(0, keepdims=True))[0], threshold=12)
        raise ValueError(
            f"The row {row} of X has probability 0 under every component that it may belong to, and EM never moves "
            "a probability from 0. Start from parameters that allow it."
        )
