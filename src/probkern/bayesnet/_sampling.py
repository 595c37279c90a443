"""Random rows from a network, and estimates from them."""

import math
from collections.abc import Iterable

import numpy as np

from probkern._core._cells import unfilled
from probkern._core.randomness import draw_in_blocks
from probkern._core.types import Array, Floats
from probkern.bayesnet._draws import draw_states
from probkern.bayesnet._evidence import Observations
from probkern.bayesnet._graph import reachable
from probkern.bayesnet._model import Model
from probkern.bayesnet._traceback import Traceback

CELLS_PER_BLOCK = 1 << 21
ROWS_PER_BLOCK = 1 << 14


class Ancestral:
    """Draws some variables, parents first. A likelihood tilts its variable's draws."""

    def __init__(self, model: Model, variables: Iterable[int], likelihoods: dict[int, Floats]) -> None:
        wanted = set(variables)
        self.steps = []
        self.log_masses: dict[int, Floats] = {}  # of the tilted variables, per setting of their parents
        for v in (v for v in model.order if v in wanted):
            sums = (model.nodes[v].cpt.reshape(-1, model.sizes[v]) * likelihoods.get(v, 1)).cumsum(axis=1).T
            mass = sums[-1]
            if v in likelihoods:
                with np.errstate(divide="ignore"):
                    self.log_masses[v] = np.log(mass)
            passed = np.ascontiguousarray(sums[:-1] / np.where(mass > 0, mass, 1))
            strides = [stride // model.sizes[v] for stride in model.strides(v).values()][:-1]
            self.steps.append((v, passed, np.array(model.parents[v], np.intp), np.array(strides, np.intp)))

    def fill(self, codes: Array, rng: np.random.Generator) -> None:
        uniforms = np.empty(codes.shape[1])
        for v, passed, parents, strides in self.steps:
            draw_states(passed, codes, parents, strides, rng.random(out=uniforms), codes[v])

    def log_weights(self, codes: Array) -> Floats:
        """The log of the mass that each row's tilts took away."""
        logs = np.zeros(codes.shape[1])
        for v, _, parents, strides in self.steps:
            if v in self.log_masses:
                logs += self.log_masses[v][(strides[:, None] * codes[parents]).sum(axis=0)]
        return logs


def draw_rows(
    model: Model, n: int, seen: Observations, traceback: Traceback | None, rest: Ancestral, rng: np.random.Generator
) -> list[Array]:
    """Each variable's labels. Ancestors of the evidence come from the traceback, exactly, and the `rest` from them."""
    trace_back = None if traceback is None else traceback.given(seen)
    columns = [unfilled(n, labels.dtype) for labels in model.labels]

    def fill(source: np.random.Generator, block: slice) -> None:
        codes = np.zeros((len(columns), len(range(n)[block])), dtype=np.int32)
        for v, code in seen.hard.items():
            codes[v] = code
        if trace_back is not None:
            trace_back(codes, lambda logs: _draw_from_logs(logs, source))
        rest.fill(codes, source)
        for column, labels, its_codes in zip(columns, model.labels, codes, strict=True):
            labels.decode(its_codes, column[block])

    cells_per_row = max(len(columns), 1 if traceback is None else traceback.widest)
    draw_in_blocks(fill, n, rng, block_size=max(1, min(ROWS_PER_BLOCK, CELLS_PER_BLOCK // cells_per_row)))
    return columns


def _draw_from_logs(logs: Floats, rng: np.random.Generator) -> Array:
    passed = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
    return np.asarray((passed < (1 - rng.random((len(passed), 1))) * passed[:, -1:]).sum(axis=1))


def weigh_by_likelihood(
    model: Model, asked: tuple[int, ...], seen: Observations, n_samples: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """An estimate of the posterior, and the effective number of samples behind it."""
    likelihoods = seen.soft | {v: np.eye(1, model.sizes[v], code)[0] for v, code in seen.hard.items()}
    sampler = Ancestral(model, reachable(model.parents, [*asked, *likelihoods]), likelihoods)
    shape = [model.sizes[v] for v in asked]
    # The sums are relative to exp(peak), the largest weight so far.
    totals, squares, peak = np.zeros(math.prod(shape)), 0.0, -math.inf
    block_size = max(256, min(ROWS_PER_BLOCK, CELLS_PER_BLOCK // len(model.nodes)))
    for start in range(0, n_samples, block_size):
        codes = np.zeros((len(model.nodes), min(block_size, n_samples - start)), dtype=np.int32)
        sampler.fill(codes, rng)
        logs = sampler.log_weights(codes)
        if logs.max() == -np.inf:
            continue
        shrink, peak = math.exp(min(0, peak - logs.max())), max(peak, logs.max())
        weights = np.exp(logs - peak)
        totals = shrink * totals + np.bincount(
            np.ravel_multi_index(tuple(codes[list(asked)]), shape), weights, len(totals)
        )
        squares = shrink**2 * squares + float((weights**2).sum())
    if squares == 0:
        raise ValueError(
            f"None of the {n_samples} samples agreed with the evidence: it is impossible or very rare. "
            "Use an exact method, or raise n_samples."
        )
    return (totals / totals.sum()).reshape(shape), float(totals.sum() ** 2 / squares)
