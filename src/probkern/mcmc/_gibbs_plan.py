"""Lays out a network's Gibbs sweep so that no zero can trap the chain.

Variables that zeros tie together are drawn as one block, from a list of their possible settings. The possible states
are then exactly the product of these lists, so a single sweep can lead from any of them to any other.

Only ancestors of the evidence need this. The rest are summed out of it, and then drawn given their parents.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from probkern._core.types import Array, Floats
from probkern.bayesnet._evidence import Observations
from probkern.bayesnet._graph import reachable
from probkern.bayesnet._model import Model

MOST_SETTINGS = 1 << 14  # of a block
LEAST_LOG_PRODUCT = -650


class TooTiedError(ValueError):
    """A block has too many settings to list."""


class Factor(NamedTuple):
    """A CPT, times its variable's likelihoods, with an axis for each unobserved member of the family."""

    scope: list[int]
    logs: Floats

    def given(self, codes: dict[int, int]) -> Factor:
        logs = self.logs[tuple(codes.get(v, slice(None)) for v in self.scope)]
        return Factor([v for v in self.scope if v not in codes], np.array(logs, order="C"))

    def shifts(self, variables: list[int], settings: Array) -> Array:
        """How far each setting (n, len(variables)) moves along the flattened table."""
        strides = dict(zip(self.scope, self.logs.strides, strict=True))
        return settings @ np.array([strides.get(v, 0) // self.logs.itemsize for v in variables], dtype=np.intp)


class Plan:
    """The flat tables that `NetworkSweeper` reads. The factors and shifts of the blocks follow one another."""

    def __init__(self, model: Model, seen: Observations, free: list[int]) -> None:
        factors = [_factor(model, seen, v) for v in range(len(model.nodes))]
        upstream = set(reachable(model.parents, [*seen.hard, *seen.soft]))
        blocks = _blocks(model, seen, [factors[v] for v in sorted(upstream)])
        blocks += [([v], np.arange(model.sizes[v])[:, None]) for v in model.order if v not in upstream]

        mentions = _mentions(factors)
        depths = [factor.logs.min(where=factor.logs > -np.inf, initial=0) for factor in factors]
        headers, linked, shifts, codes, columns, n_codes = [], [], [], [], {}, 0
        for b, (variables, settings) in enumerate(blocks):
            touched = {f for v in variables for f in mentions[v]}
            weighing = sorted(f for f in touched if f in upstream or f in variables)
            its_factors = weighing + sorted(touched.difference(weighing))
            in_logs = sum(depths[f] for f in weighing) < LEAST_LOG_PRODUCT
            headers.append((len(settings), len(weighing), len(its_factors), in_logs))
            linked += its_factors
            shifts += [factors[f].shifts(variables, settings) for f in its_factors]
            for v, its_codes in zip(variables, settings.T, strict=True):
                columns[v], n_codes = (b, n_codes), n_codes + len(settings)
                codes.append(its_codes)

        self.blocks, self.factors = np.array(headers, np.intp), np.array(linked, np.intp)
        self.shifts = np.concatenate(shifts, dtype=np.intp)
        self.codes = np.concatenate(codes, dtype=np.float64)  # of each variable, in each setting of its block
        self.columns = np.array([columns[v] for v in free], np.intp)  # its block, and where its codes start
        self.logs = np.concatenate([factor.logs.ravel() for factor in factors])
        self.entries = np.exp(self.logs)
        self._starts = np.cumsum([0] + [factor.logs.size for factor in factors[:-1]])

    def random_settings(self, rng: np.random.Generator) -> Array:
        """A start for each block. Any will do: a variable downstream is drawn afresh before anything reads it."""
        return rng.integers(self.blocks[:, 0])

    def places(self, settings: Array) -> Array:
        """Each factor's index in `entries`."""
        lengths, chosen = (np.repeat(values, self.blocks[:, 2]) for values in (self.blocks[:, 0], settings))
        places = self._starts.copy()
        np.add.at(places, self.factors, self.shifts[lengths.cumsum() - lengths + chosen])
        return places


def _factor(model: Model, seen: Observations, v: int) -> Factor:
    with np.errstate(divide="ignore"):
        logs = np.log(model.nodes[v].cpt) + np.log(seen.soft.get(v, 1))
    factor = Factor(model.family(v), logs).given(seen.hard)
    if (peak := factor.logs.max()) == -np.inf:
        raise seen.impossible(model)
    factor.logs[...] -= peak
    return factor


def _mentions(factors: list[Factor]) -> dict[int, list[int]]:
    """The factors that each variable has an axis in."""
    mentions = defaultdict(list)
    for f, factor in enumerate(factors):
        for v in factor.scope:
            mentions[v].append(f)
    return mentions


def _blocks(model: Model, seen: Observations, factors: list[Factor]) -> list[tuple[list[int], Array]]:
    """Groups of the factors' variables that no zero ties to one another, with the possible settings of each."""
    states = {v: np.arange(model.sizes[v]) for factor in factors for v in factor.scope}
    ties = _prune(states, [factor for factor in factors if factor.logs.min() == -np.inf])
    if not all(map(len, states.values())):
        raise seen.impossible(model)
    settled = {v: int(codes[0]) for v, codes in states.items() if len(codes) == 1}  # these link nothing
    ties = [tie.given(settled) for tie in ties]
    mentions, blocks = _mentions(ties), []
    neighbours = {v: [u for f in mentions[v] for u in ties[f].scope] for v in states}
    rank = {v: i for i, v in enumerate(model.order)}
    left = set(states)
    for first in model.order:
        if first not in left:
            continue
        # With parents first, a variable that they determine never lengthens the list.
        variables = sorted(reachable(neighbours, [first]), key=rank.__getitem__)
        left.difference_update(variables)
        settings = np.zeros((1, 0), dtype=np.intp)
        for n, v in enumerate(variables, 1):
            settings = np.column_stack([settings.repeat(len(states[v]), axis=0), np.tile(states[v], len(settings))])
            for tie in (ties[f] for f in mentions[v] if max(ties[f].scope, key=rank.__getitem__) == v):
                settings = settings[tie.logs.ravel()[tie.shifts(variables[:n], settings)] > -np.inf]
            if len(settings) == 0:
                raise seen.impossible(model)
            if n > 1 and len(settings) > MOST_SETTINGS:
                raise TooTiedError(f"Zeros in the CPTs tie {model.names[v]!r} to {len(variables) - 1} other variables.")
        blocks.append((variables, settings))
    return blocks


def _prune(states: dict[int, Array], factors: list[Factor]) -> list[Factor]:
    """Drop the states that a factor rules out whatever the rest are, and return the factors with zeros left."""
    while True:
        ties, before = [], sum(map(len, states.values()))
        for factor in factors:
            possible = factor.logs[np.ix_(*(states[v] for v in factor.scope))] > -np.inf
            for axis, v in enumerate(factor.scope):
                states[v] = states[v][possible.any(axis=tuple(set(range(possible.ndim)) - {axis}))]
            if not possible.all():
                ties.append(factor)
        if sum(map(len, states.values())) == before:
            return ties
        factors = ties
