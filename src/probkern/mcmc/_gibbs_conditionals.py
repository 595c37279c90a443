"""Gibbs sweeps over the caller's conditionals, with Metropolis steps where there is none."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import frozen_floats
from probkern._core.types import Array, Floats
from probkern.mcmc._arguments import checked_bounds

METROPOLIS_STATS = {"acceptance_rate": np.float64, "n_nan": np.int64}


class Block(NamedTuple):
    coordinates: Array
    draw: Callable[[Floats, np.random.Generator], ArrayLike] | None
    low: Floats
    high: Floats


class Conditionals:
    """The caller's blocks, checked."""

    def __init__(
        self, blocks: Sequence[Any], names: list[str], log_density: Callable[[Floats], float] | None, bounds: Any
    ) -> None:
        self.names, self.log_density = names, log_density
        self.low, self.high = checked_bounds(bounds, len(names)).T
        self.blocks = [self._block(b, block) for b, block in enumerate(blocks)]
        covered = {i for block in self.blocks for i in block.coordinates.tolist()}
        if missing := [name for i, name in enumerate(names) if i not in covered]:
            raise ValueError(f"{missing[0]} is in no block, so it would never move. Put every coordinate in a block.")
        self.walks = any(block.draw is None for block in self.blocks)

    def _block(self, b: int, block: Any) -> Block:
        if not (isinstance(block, tuple | list) and len(block) == 2 and (block[1] is None or callable(block[1]))):
            raise TypeError(f"Block {b} must be a pair (coordinates, draw), where draw is a function or None.")
        where, draw = block
        if draw is None and not callable(self.log_density):
            raise ValueError(f"Block {b} has no draw, so its Metropolis step needs the function log_density.")
        try:
            if not isinstance(where, slice):
                listed = [where] if np.ndim(where) == 0 else where
                where = [self.names.index(each) if isinstance(each, str) else each for each in listed]
            coordinates = np.arange(len(self.names))[where]
        except IndexError, ValueError:
            coordinates = np.arange(0)
        if coordinates.ndim != 1 or not 0 < len(coordinates) == len(set(coordinates)):
            raise ValueError(
                f"Block {b} must have different coordinates, as indices below {len(self.names)}, names or a slice, "
                f"not {block[0]!r}."
            )
        return Block(coordinates, draw, self.low[coordinates], self.high[coordinates])


class ConditionalChain:
    """The caller's functions get copies of the state, which they may keep or change."""

    def __init__(
        self, target: Conditionals, number: int, start: Floats, rng: np.random.Generator, thin: int, n_warmup: int
    ) -> None:
        self.target, self.number, self.rng, self.thin = target, number, rng, thin
        self.x, self.n_sweeps, self.n_adapting = start.copy(), 0, int(n_warmup) * int(thin)
        # A Metropolis block's proposal is its root times a standard normal.
        self.roots = {b: np.eye(len(block.coordinates)) for b, block in enumerate(target.blocks) if block.draw is None}
        if len(outside := np.flatnonzero((start <= target.low) | (start >= target.high))):
            name, value = target.names[outside[0]], start[outside[0]]
            raise ValueError(f"Chain {number} starts with {name} at {value}. init must be strictly inside the bounds.")
        self.current = self._evaluate(start) if self.roots else None  # the log density, while it is known
        if self.current is not None and not math.isfinite(self.current):
            raise ValueError(f"log_density is {self.current} at the start of chain {number}. Choose another init.")

    def advance(self, draws: Floats, stats: Floats) -> None:
        for i in range(len(draws)):
            chances = []
            for _ in range(self.thin):
                self.n_sweeps += 1
                for b, block in enumerate(self.target.blocks):
                    if block.draw is None:
                        chances.append(self._walk(b, block))
                    else:
                        self._assign(b, block, block.draw(self.x.copy(), self.rng))
            draws[i] = self.x
            if chances:
                known = [chance for chance in chances if not math.isnan(chance)]
                stats[i] = sum(known) / len(chances), len(chances) - len(known)

    def _assign(self, b: int, block: Block, drawn: ArrayLike) -> None:
        values = frozen_floats(np.nan if drawn is None else drawn, f"The draw of block {b}").ravel()
        if len(values) != len(block.coordinates):
            raise ValueError(f"The draw of block {b} must return {len(block.coordinates)} values, not {drawn!r}.")
        if not (np.isfinite(values) & (block.low <= values) & (values <= block.high)).all():
            raise ValueError(
                f"The draw of block {b} returned {drawn!s} in chain {self.number}: not finite, or not within bounds."
            )
        self.x[block.coordinates], self.current = values, None

    def _walk(self, b: int, block: Block) -> float:
        """One Metropolis step. Returns its chance of acceptance, which is NaN if a density was."""
        if self.current is None:
            self.current = self._evaluate(self.x)
            if self.current == -math.inf:
                raise ValueError(f"log_density is -inf at {self.x}, where a conditional took chain {self.number}.")
        noise = self.rng.standard_normal(len(block.coordinates))
        step = self.roots[b] @ noise
        proposal, chance = self.x.copy(), 0.0
        proposal[block.coordinates] = values = self.x[block.coordinates] + step
        if ((block.low < values) & (values < block.high)).all():
            proposed = self._evaluate(proposal)
            chance = 1.0 if proposed >= self.current else math.exp(proposed - self.current)
            if self.rng.random() < chance:
                self.x, self.current = proposal, proposed
        if self.n_sweeps <= self.n_adapting:
            self._adapt(self.roots[b], noise, step, 0 if math.isnan(chance) else chance)
        return chance

    def _adapt(self, root: Floats, noise: Floats, step: Floats, chance: float) -> None:
        """Stretch or shrink the proposal along the step just tried, after Vihola's robust adaptive Metropolis."""
        best_chance = 0.234 + 0.206 / len(noise)
        gain = min(1, 2 * len(noise) * self.n_sweeps**-0.6)
        root += math.expm1(gain * (chance - best_chance)) / (noise @ noise) * np.outer(step, noise)

    def _evaluate(self, x: Floats) -> float:
        assert self.target.log_density is not None
        if (value := float(self.target.log_density(x.copy()))) == math.inf:
            raise ValueError(f"log_density is inf at {x} in chain {self.number}. Keep such points out with bounds.")
        return value
