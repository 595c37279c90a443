"""CPTs from rows: counts, and EM where cells are missing or variables are hidden."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.climbing import Run, Stop
from probkern._core.columns import named_columns
from probkern._core.intake import checked_weights, packed_floats
from probkern._core.shards import shards_of
from probkern._core.types import Array, Floats, Table
from probkern.bayesnet._circuit import Circuit, Pattern
from probkern.bayesnet._compiler import Output, compile_program
from probkern.bayesnet._frames import Evidence, Slab
from probkern.bayesnet._graph import reachable
from probkern.bayesnet._grouping import Grouper
from probkern.bayesnet._machine import Action, Program
from probkern.bayesnet._model import Model

SMOOTHING = 0.01  # of a start under which some row is impossible
FEWEST_TO_PLAN = 4096  # complete rows: fewer are counted before a program could be compiled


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
        return evidence.n_rows, weight, evidence.ever_observed()

    def tally(self, model: Model, informed: set[int], orders: dict[Pattern, list[int]]) -> Tally:
        counts, log_likelihood, is_complete, orders = np.zeros_like(model.entries), 0.0, True, orders.copy()
        program = lru_cache(1)(partial(_program, model, informed, orders, self.max_memory))
        for slab in self.evidence:
            is_complete &= slab.pattern.partial.isdisjoint(informed)
            if slab.codes.shape[1] < FEWEST_TO_PLAN and informed <= slab.pattern.complete:
                counts += (own := self._count(model, informed, slab))
                with np.errstate(divide="ignore"):
                    log_likelihood += (own[own > 0] * np.log(model.entries[own > 0])).sum()
                continue
            for rows, pattern, codes in self._grouper.split(slab, tuple(informed)):
                weights = None if self.weights is None else packed_floats(self.weights[rows])
                counts += program(pattern).run(codes, [logs := np.empty(codes.shape[1])], None, weights)
                log_likelihood += logs.sum() if weights is None else (weights * np.where(weights > 0, logs, 0)).sum()
        return Tally(counts, log_likelihood, is_complete, orders)

    def _count(self, model: Model, informed: set[int], slab: Slab) -> Floats:
        """Of rows without gaps."""
        counts, codes = np.zeros_like(model.entries), dict(zip(self.evidence.columns, slab.codes, strict=True))
        weights = None if self.weights is None else packed_floats(self.weights[slab.rows])
        for v in informed:
            cpt = model.nodes[v].cpt
            cells = np.ravel_multi_index([codes[u] for u in model.family(v)], cpt.shape)
            counts[model.starts[v] : model.starts[v + 1]] = np.bincount(cells, weights, cpt.size)
        return counts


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
type Passes = Callable[[Callable[[Cases], Any], Callable[[Any, Any], Any]], Any]


def passes_over(read: Callable[[Table, Any], Cases], rows: Table, weights: Any) -> Passes:
    if shards := shards_of(rows, weights=weights):
        return lambda work, merge: shards.reduce(lambda *pieces: work(read(*pieces)), merge)
    cases = read(rows, weights)
    return lambda work, _: work(cases)


class Learner:
    def __init__(self, model: Model, passes: Passes, prior: str | None, equivalent_sample_size: float) -> None:
        self.model, self.passes = model, passes
        n_entries, sizes = np.diff(model.starts), np.array(model.sizes, np.intp)
        self._row_sizes = sizes.repeat(n_entries // sizes)
        self._row_starts = self._row_sizes.cumsum() - self._row_sizes
        uniform = (1 / sizes).repeat(n_entries)
        row_weights = (0 if prior is None else equivalent_sample_size) * sizes / n_entries
        self.pseudo_counts = (model.entries if prior == "current" else uniform) * row_weights.repeat(n_entries)
        n_rows, self.total_weight, observed = passes(Cases.survey, lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] | b[2]))
        if self.total_weight == 0:
            raise ValueError(f"There are no rows{' with weight' * bool(n_rows)} to fit.")
        if not observed:
            raise ValueError("Every cell is missing, so there is nothing to fit.")
        self.informed = reachable(model.parents, observed)  # the rows say nothing about any other variable
        self.hidden = self.informed - observed
        is_informed = np.repeat([v in self.informed for v in range(len(sizes))], n_entries)
        self._unseen = np.where(is_informed, uniform, model.entries)  # what a row of a CPT without counts becomes
        self.is_complete = not self.hidden  # until a pass shows otherwise
        self.has_impossible_rows = False
        self._orders: dict[Pattern, list[int]] = {}

    def fit(self, stop: Stop, rng: np.random.Generator) -> Run[Model]:
        model = self.model
        run = Run(start := _with_tables(model, partial(self._told_apart, rng)) if self.hidden else model)
        run.climb(self._step, stop._replace(max_iter=1))
        if self.is_complete:  # then the counts do not depend on the CPTs
            run.converged = True
            return run
        if self.has_impossible_rows:
            run = Run(_with_tables(start, self._smoothed))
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
        objective = -math.inf if is_ruled_out else float(log_likelihood + log_prior) / self.total_weight
        counts = counts + self.pseudo_counts
        totals = np.add.reduceat(counts, self._row_starts).repeat(self._row_sizes)
        return objective, model.with_entries(np.divide(counts, totals, out=self._unseen.copy(), where=totals > 0))


def _with_tables(model: Model, change: Callable[[int, Floats], Floats]) -> Model:
    return model.with_entries(np.concatenate([change(v, node.cpt).ravel() for v, node in enumerate(model.nodes)]))
