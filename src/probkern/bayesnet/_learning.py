"""CPTs from rows: counts, and EM where cells are missing or variables are hidden."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from probkern._core.climbing import Run, Stop
from probkern._core.types import Array, Floats
from probkern.bayesnet._circuit import Circuit, Pattern
from probkern.bayesnet._compiler import Output, compile_program
from probkern.bayesnet._frames import Evidence
from probkern.bayesnet._machine import Action, Program
from probkern.bayesnet._model import Model

SMOOTHING = 0.01  # of the start, so that no row is impossible under it


class Learner:
    """`pseudo_counts` is laid out as the model's entries."""

    def __init__(self, evidence: Evidence, weights: Array | None, pseudo_counts: Floats, max_memory: float) -> None:
        self.evidence, self.weights, self.pseudo_counts, self.max_memory = evidence, weights, pseudo_counts, max_memory
        self.total_weight = float(evidence.n_rows if weights is None else weights.sum(dtype=np.float64))
        self.is_complete = len(evidence.columns) == len(evidence.model.nodes)  # until a slab shows otherwise
        self._orders: dict[Pattern, list[int]] = {}

    def fit(self, stop: Stop, rng: np.random.Generator) -> Run[Model]:
        run = Run(self._start(self.evidence.model, rng))
        run.climb(self._step, stop._replace(max_iter=1))
        if self.is_complete:  # then the counts do not depend on the CPTs
            run.converged = True
        else:
            run.climb(self._step, stop)
        return run

    def _start(self, model: Model, rng: np.random.Generator) -> Model:
        """The current CPTs. Where a hidden variable's states are all alike in one, it is drawn at random instead."""
        hidden = set(range(len(model.nodes))) - self.evidence.columns.keys()

        def start(v: int, cpt: Floats) -> Floats:
            alike = any(np.ptp(cpt, axis=i).max() == 0 for i, u in enumerate(model.parents[v]) if u in hidden)
            if alike or (v in hidden and model.parents[v] and np.ptp(cpt) == 0):
                cpt = rng.dirichlet(np.full(cpt.shape[-1], 2.0), cpt.shape[:-1])
            return np.asarray((1 - SMOOTHING) * cpt + SMOOTHING / cpt.shape[-1])

        return _with_tables(model, start, model.entries)

    def _step(self, model: Model) -> tuple[float, Model]:
        """The mean log likelihood plus the prior's term, and the model that the expected counts give."""
        counts, log_likelihood = self.pseudo_counts.copy(), 0.0
        programs: dict[Pattern, Program] = {}
        for rows, pattern, codes in self.evidence:
            self.is_complete &= not pattern.partial
            if pattern not in programs:
                programs = {pattern: self._program(model, pattern)}
            weights = None if self.weights is None else np.ascontiguousarray(self.weights[rows], dtype=np.float64)
            counts += programs[pattern].run(codes, [logs := np.empty(codes.shape[1])], None, weights)
            log_likelihood += logs.sum() if weights is None else (weights * np.where(weights > 0, logs, 0)).sum()
        priors = self.pseudo_counts > 0
        log_prior = (self.pseudo_counts[priors] * np.log(model.entries[priors])).sum()
        objective = (log_likelihood + log_prior) / self.total_weight

        def normalized(_: int, table: Floats) -> Floats:
            totals = table.sum(axis=-1, keepdims=True)
            rows = np.full(table.shape, 1 / table.shape[-1])
            np.divide(table, totals, out=rows, where=totals > 0)
            return rows

        return (float(objective) if math.isfinite(objective) else -math.inf), _with_tables(model, normalized, counts)

    def _program(self, model: Model, pattern: Pattern) -> Program:
        circuit = Circuit(model, pattern, range(len(model.nodes)), whole=True, order=self._orders.get(pattern))
        self._orders[pattern] = circuit.order
        families = [leaf for leaf in circuit.leaves if leaf.kind == "cpt"]
        counts = [
            Output(
                Action.COUNT,
                circuit.posterior_at(leaf, leaf.scope) if leaf.scope else circuit.one,
                variable=leaf.variable,
            )
            for leaf in families
        ]
        return compile_program(circuit, [Output(Action.TOTAL, circuit.result), *counts], True, self.max_memory)


def _with_tables(model: Model, change: Callable[[int, Floats], Floats], entries: Floats) -> Model:
    tables = model.tables(entries)
    return Model([node._replace(cpt=change(v, tables[v])) for v, node in enumerate(model.nodes)])
