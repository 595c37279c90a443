"""CPTs from rows: counts, and EM where cells are missing or variables are hidden."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.climbing import Run, Stop
from probkern._core.columns import named_columns
from probkern._core.intake import checked_weights, packed_floats
from probkern._core.shards import shards_of
from probkern._core.types import Array, Floats, Table
from probkern.bayesnet._circuit import Circuit, Pattern
from probkern.bayesnet._compiler import Output, compile_program
from probkern.bayesnet._frames import Evidence
from probkern.bayesnet._graph import reachable
from probkern.bayesnet._grouping import Grouper
from probkern.bayesnet._machine import Action, Program
from probkern.bayesnet._model import Model

SMOOTHING = 0.01  # of a start under which some row is impossible


class Tally(NamedTuple):
    """What a pass over some rows finds."""

    counts: Floats
    log_likelihood: float
    is_complete: bool
    orders: dict[Pattern, list[int]]  # of elimination, which the next pass need not search for again

    def merge(self, other: Tally) -> Tally:
        sums = self.counts + other.counts, self.log_likelihood + other.log_likelihood
        return Tally(*sums, self.is_complete and other.is_complete, self.orders | other.orders)


class Cases:
    """Weighted rows of evidence."""

    def __init__(self, evidence: Evidence, weights: Array | None, max_memory: float) -> None:
        self.evidence, self.weights, self.max_memory = evidence, weights, max_memory
        self._grouper = Grouper(evidence.model, max_memory)

    def survey(self) -> tuple[int, float, set[int]]:
        """The number of rows, their weight, and the variables that any of them observes."""
        evidence = self.evidence
        weight = float(evidence.n_rows if self.weights is None else self.weights.sum(dtype=np.float64))
        return evidence.n_rows, weight, set(filter(evidence.is_ever_observed, evidence.columns))

    def tally(self, model: Model, informed: set[int], orders: dict[Pattern, list[int]]) -> Tally:
        counts, log_likelihood, is_complete, orders = np.zeros_like(model.entries), 0.0, True, orders.copy()
        program = lru_cache(1)(partial(_program, model, informed, orders, self.max_memory))
        for slab in self.evidence:
            is_complete &= slab.pattern.partial.isdisjoint(informed)
            for rows, pattern, codes in self._grouper.split(slab, tuple(informed)):
                weights = None if self.weights is None else packed_floats(self.weights[rows])
                counts += program(pattern).run(codes, [logs := np.empty(codes.shape[1])], None, weights)
                log_likelihood += logs.sum() if weights is None else (weights * np.where(weights > 0, logs, 0)).sum()
        return Tally(counts, log_likelihood, is_complete, orders)


def read_cases(
    model: Model, on_unknown: str, nulls: str, max_memory: float, rows: Table, weights: ArrayLike | str | None
) -> Cases:
    evidence = Evidence(model, rows, (), on_unknown, nulls, [weights] if isinstance(weights, str) else [])
    if isinstance(weights, str):
        if weights not in (columns := dict(named_columns(rows))):
            raise ValueError(f"weights names the column {weights!r}, which the rows do not have.")
        weights = np.asarray(columns[weights])
    held = None if weights is None else checked_weights(weights, "weights", (evidence.n_rows,))
    return Cases(evidence, held, max_memory)


def _program(
    model: Model, informed: set[int], orders: dict[Pattern, list[int]], max_memory: float, pattern: Pattern
) -> Program:
    circuit = Circuit(model, pattern, informed, whole=True, order=orders.get(pattern))
    orders[pattern] = circuit.order
    outputs = [Output(Action.TOTAL, circuit.result)]
    for leaf in circuit.leaves:
        if leaf.kind == "cpt" and leaf.variable in informed:
            posterior = circuit.posterior_at(leaf, leaf.scope) if leaf.scope else circuit.one
            outputs.append(Output(Action.COUNT, posterior, variable=leaf.variable))
    return compile_program(circuit, outputs, True, max_memory)


# Calls a function on each block's cases, and merges the results with another.
Passes: TypeAlias = Callable[[Callable[[Cases], Any], Callable[[Any, Any], Any]], Any]


def passes_over(read: Callable[[Table, Any], Cases], rows: Table, weights: Any) -> Passes:
    if shards := shards_of(rows, weights=weights):
        return lambda work, merge: shards.reduce(lambda *pieces: work(read(*pieces)), merge)
    cases = read(rows, weights)
    return lambda work, _: work(cases)


class Learner:
    def __init__(self, model: Model, passes: Passes, prior: str | None, equivalent_sample_size: float) -> None:
        self.model, self.passes = model, passes
        self.pseudo_counts = model.entries.copy()
        for table in model.tables(self.pseudo_counts):
            shares = table if prior == "current" else 1 / table.shape[-1]
            table[...] = shares * (0 if prior is None else equivalent_sample_size * table.shape[-1] / table.size)
        n_rows, self.total_weight, observed = passes(Cases.survey, lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] | b[2]))
        if self.total_weight == 0:
            raise ValueError(f"There are no rows{' with weight' * bool(n_rows)} to fit.")
        if not observed:
            raise ValueError("Every cell is missing, so there is nothing to fit.")
        self.informed = reachable(model.parents, observed)  # the rows say nothing about any other variable
        self.hidden = self.informed - observed
        self.is_complete = not self.hidden  # until a pass shows otherwise
        self.has_impossible_rows = False
        self._orders: dict[Pattern, list[int]] = {}

    def fit(self, stop: Stop, rng: np.random.Generator) -> Run[Model]:
        model = self.model
        run = Run(start := _with_tables(model, partial(self._told_apart, rng), model.entries))
        run.climb(self._step, stop._replace(max_iter=1))
        if self.is_complete:  # then the counts do not depend on the CPTs
            run.converged = True
            return run
        if self.has_impossible_rows:
            run = Run(_with_tables(start, self._smoothed, start.entries))
        run.climb(self._step, stop)
        return run

    def _told_apart(self, rng: np.random.Generator, v: int, cpt: Floats) -> Floats:
        """EM could never part the states of a hidden variable that start alike, so such a CPT is drawn at random."""
        parents = self.model.parents[v]
        alike = any(
            cpt.shape[i] > 1 and not np.ptp(cpt, axis=i).any() for i, u in enumerate(parents) if u in self.hidden
        )
        if v in self.informed and (alike or (v in self.hidden and parents and np.ptp(cpt) == 0)):
            return rng.dirichlet(np.full(cpt.shape[-1], 2.0), cpt.shape[:-1])
        return cpt

    def _smoothed(self, v: int, cpt: Floats) -> Floats:
        return cpt + (SMOOTHING * (v in self.informed)) * (1 / int(cpt.shape[-1]) - cpt)

    def _step(self, model: Model) -> tuple[float, Model]:
        """The mean log likelihood plus the prior's term, and the model that the expected counts give."""
        count = partial(Cases.tally, model=model, informed=self.informed, orders=self._orders)
        counts, log_likelihood, is_complete, self._orders = self.passes(count, Tally.merge)
        self.is_complete &= is_complete
        self.has_impossible_rows = not math.isfinite(log_likelihood)
        priors = (self.pseudo_counts > 0) & (model.entries > 0)
        log_prior = (self.pseudo_counts[priors] * np.log(model.entries[priors])).sum()
        is_ruled_out = self.has_impossible_rows or self.pseudo_counts[~priors].any()

        def normalized(v: int, table: Floats) -> Floats:
            totals = table.sum(axis=-1, keepdims=True)
            rows = np.full(table.shape, 1 / table.shape[-1] if v in self.informed else model.nodes[v].cpt)
            np.divide(table, totals, out=rows, where=totals > 0)
            return rows

        objective = -math.inf if is_ruled_out else float(log_likelihood + log_prior) / self.total_weight
        return objective, _with_tables(model, normalized, counts + self.pseudo_counts)


def _with_tables(model: Model, change: Callable[[int, Floats], Floats], entries: Floats) -> Model:
    tables = model.tables(entries)
    return Model([node._replace(cpt=change(v, tables[v])) for v, node in enumerate(model.nodes)])
