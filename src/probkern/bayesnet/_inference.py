"""Exact answers from a model, through plans that are compiled once per kind of question."""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from probkern._core.errors import row_number, warn
from probkern._core.output import direct_output
from probkern._core.types import Array, Floats
from probkern.bayesnet._circuit import PLANS_KEPT, Circuit, Pattern, Scope
from probkern.bayesnet._compiler import Output, compile_program, require_room
from probkern.bayesnet._enumeration import enumerate_logs
from probkern.bayesnet._evidence import Observations
from probkern.bayesnet._frames import Evidence
from probkern.bayesnet._graph import reachable
from probkern.bayesnet._grouping import Grouper
from probkern.bayesnet._machine import Action, Program
from probkern.bayesnet._model import Model
from probkern.bayesnet._sampling import Ancestral
from probkern.special import softmax

FEW_ROWS = 3  # up to this many, lanes are better filled from within the tables
ROWS_PER_FOLD = 30  # a constant product may cost this many rows' worth more, which also bounds its memory
FEW_SETTINGS = 16  # up to this many, enumerating is as quick as running a plan, and needs none
MOST_SETTINGS = 2**32


class Inference:
    def __init__(self, model: Model, max_memory: float) -> None:
        self.model, self.max_memory = model, max_memory
        # Bound to the model and not to self, so that dropping this object frees its plans at once.
        self._joint_plan = lru_cache(PLANS_KEPT)(partial(_joint_plan, model, max_memory))
        self._batch_plans = lru_cache(PLANS_KEPT)(partial(_batch_plans, model, max_memory))
        self.sampler = lru_cache(2)(partial(_sampler, model))
        self._grouper = Grouper(model, max_memory)

    def joint(self, asked: tuple[int, ...], seen: Observations, method: str) -> Floats:
        """The posterior, with axes in the order asked."""
        plan = self._joint_plan(asked, seen.pattern(asked), method)
        values = plan(seen)
        if math.isnan(values.item(0)):
            raise seen.impossible(self.model)
        return values

    def batch(
        self, evidence: Evidence, targets: tuple[int, ...], action: Action, outs: list[Array] | None = None
    ) -> list[Floats]:
        """Each row's log probability if the action is TOTAL, or else each target's posterior or likeliest code."""
        n_rows, n_impossible, first_impossible = evidence.n_rows, 0, evidence.n_rows
        widths = [(self.model.sizes[v],) if action == Action.POSTERIOR else () for v in targets] or [()]
        results = [np.empty((n_rows, *width)) for width in widths] if outs is None else outs
        direct = [direct_output(each, (n_rows, *width), 8) for each, width in zip(results, widths, strict=True)]
        for rows, pattern, codes in (group for slab in evidence for group in self._grouper.split(slab, targets)):
            in_place = isinstance(rows, slice) and all(each is not None for each in direct)
            outputs = [
                result[rows] if in_place else np.empty((codes.shape[1], *result.shape[1:])) for result in results
            ]
            totals, pending = np.empty(codes.shape[1]) if targets else outputs[0], iter(outputs)
            for program, n_targets in self._batch_plans(targets, pattern, action, len(totals) > FEW_ROWS):
                program.run(codes, [totals, *itertools.islice(pending, n_targets)])
            for result, output in () if in_place else zip(results, outputs, strict=True):
                result[rows] = output
            if totals.min() == -np.inf:
                first_impossible = min(first_impossible, np.r_[rows][totals.argmin()])
                n_impossible += int(np.isinf(totals).sum())
        if n_impossible:
            outcome = {Action.TOTAL: "-inf", Action.POSTERIOR: "NaN", Action.LIKELIEST: "None"}[action]
            warn(
                f"{n_impossible} of {n_rows} rows, first row {row_number(first_impossible)}, are impossible under "
                f"this network, and get {outcome}.",
                RuntimeWarning,
            )
        return results


def _sampler(model: Model, settled: Scope) -> Ancestral:
    """Of all other variables."""
    return Ancestral(model, set(range(len(model.nodes))) - settled, {})


def _batch_plans(
    model: Model, max_memory: float, targets: tuple[int, ...], pattern: Pattern, action: Action, many_rows: bool
) -> list[tuple[Program, int]]:
    """Programs, and how many of the targets each takes. Fewer targets leave more to prune, and so may fit."""
    try:
        return [(_batch_plan(model, max_memory, targets, pattern, action, many_rows), len(targets))]
    except MemoryError:
        if len(targets) <= 1:
            raise
    halves = targets[: len(targets) // 2], targets[len(targets) // 2 :]
    return [plan for half in halves for plan in _batch_plans(model, max_memory, half, pattern, action, many_rows)]


def _batch_plan(
    model: Model, max_memory: float, targets: tuple[int, ...], pattern: Pattern, action: Action, many_rows: bool
) -> Program:
    if len(targets) > 1:
        circuit = Circuit(model, pattern, targets)
        total, posteriors = circuit.result, circuit.marginals(targets)
    else:  # no pass back down the tree, so what is constant on the way up stays so
        build = partial(Circuit, model, pattern, targets, whole=action == Action.TOTAL, kept=Scope(targets))
        candidates = (build(constants_first=choice) for choice in (False, True)[: 1 + many_rows])
        circuit = min(candidates, key=lambda each: each.cost_of_rows(ROWS_PER_FOLD))
        total, posteriors = (circuit.sum_of_result(), [circuit.result]) if targets else (circuit.result, [])
    outputs = [Output(Action.TOTAL, total)] + [
        Output(action, table, [v]) for table, v in zip(posteriors, targets, strict=True)
    ]
    return compile_program(circuit, outputs, many_rows, max_memory)


def _joint_plan(
    model: Model, max_memory: float, asked: tuple[int, ...], pattern: Pattern, method: str
) -> Callable[[Observations], Floats]:
    relevant = sorted(reachable(model.parents, set(asked).union(*pattern)))
    n_settings = math.prod(model.sizes[v] for v in relevant if v not in pattern.complete)
    shape = [model.sizes[v] for v in asked]
    if method == "enumeration" or (method == "auto" and n_settings <= FEW_SETTINGS and len(relevant) <= 64):
        require_room(math.prod(shape) * 3, max_memory)
        if n_settings > MOST_SETTINGS:
            raise ValueError(
                f"Enumeration would go through about 2^{n_settings.bit_length()} settings, but its limit is 2^32. "
                "Use method='auto', or estimate with method='likelihood_weighting'."
            )
        return _enumerator(model, asked, pattern, relevant)

    if method == "junction_tree":
        circuit = Circuit(model, pattern, asked, joined=Scope(asked))
        outputs = [Output(Action.TOTAL, circuit.result), Output(Action.POSTERIOR, circuit.joined_posterior(), asked)]
    else:
        circuit = Circuit(model, pattern, asked, kept=Scope(asked))
        outputs = [Output(Action.POSTERIOR, circuit.result, asked)]
    program, n_totals = compile_program(circuit, outputs, False, max_memory), len(outputs) - 1

    def run(seen: Observations) -> Floats:
        values = np.empty(shape)
        program.run(seen.codes(), [np.empty(1), values] if n_totals else [values], seen.likelihoods())
        return values

    return run


def _enumerator(
    model: Model, asked: tuple[int, ...], pattern: Pattern, relevant: list[int]
) -> Callable[[Observations], Floats]:
    """The factors are the relevant CPTs, and then one for each variable that keeps its axis but has evidence."""
    weighed = sorted(pattern.partial | pattern.soft)
    free, fixed = [v for v in relevant if v not in pattern.complete], sorted(pattern.complete)
    factors = [model.strides(v) for v in relevant] + [{v: 1} for v in weighed]
    moves, shifts = (
        np.array([[f.get(v, 0) for f in factors] for v in each], np.intp).reshape(len(each), len(factors))
        for each in (free, fixed)
    )
    with np.errstate(divide="ignore"):
        tables = [np.log(model.nodes[v].cpt.ravel()) for v in relevant]
    log_cpts = np.concatenate(tables)
    starts = np.cumsum([0, *map(len, tables), *(model.sizes[v] for v in weighed)])[:-1]
    shape = [model.sizes[v] for v in asked]
    cells = np.array([math.prod(shape[asked.index(v) + 1 :]) if v in asked else 0 for v in free], dtype=np.intp)
    sizes = np.array([model.sizes[v] for v in free], dtype=np.intp)

    def run(seen: Observations) -> Floats:
        entries, at = log_cpts, starts + np.array([seen.hard[v] for v in fixed], dtype=np.intp).dot(shifts)
        if weighed:
            evidence = [seen.soft[v] if v in seen.soft else np.arange(model.sizes[v]) == seen.hard[v] for v in weighed]
            with np.errstate(divide="ignore"):
                entries = np.concatenate([log_cpts, *(np.log(each, dtype=np.float64) for each in evidence)])
        values: Floats = softmax(enumerate_logs(entries, at, moves, sizes, cells, math.prod(shape)))
        return values.reshape(shape)

    return run
