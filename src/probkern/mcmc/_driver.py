"""Runs chains side by side, and keeps what they drew if the run ends early."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from probkern._core._jobs import for_each
from probkern._core.arguments import AUTO, BOOLEAN, integer_from
from probkern._core.progress import Bar
from probkern._core.randomness import generator
from probkern._core.types import Floats, Seed
from probkern.mcmc._arguments import CHAINS
from probkern.mcmc._problems import warn_of_problems
from probkern.mcmc._trace import Trace

SECONDS_PER_ROUND = 0.1
MOST_VALUES = 1 << 33  # in a trace


class Chain(Protocol):
    def advance(self, draws: Floats, stats: Floats) -> None:
        """Fill a row of each per transition. The rows must not depend on how a run is cut into calls."""


def streams(rng: Seed, n_chains: int) -> list[np.random.Generator]:
    """One for each chain, and a last one for what they share."""
    CHAINS.check("chains", n_chains)
    seeds = generator(rng).integers(1 << 32, size=(n_chains + 1, 4), dtype=np.uint32)
    return [np.random.Generator(np.random.SFC64(seed)) for seed in seeds]


class Driver:
    """Advances all chains in rounds, so that they stay level and the caller's thread can be interrupted.

    `stat_types` names the columns of a chain's `stats`. Chains that `release_gil` run on threads.
    """

    def __init__(
        self,
        chains: Sequence[Chain],
        names: Sequence[str],
        stat_types: Mapping[str, DTypeLike],
        n_draws: int,
        release_gil: bool,
        progress: bool | str,
    ) -> None:
        integer_from(1).check("draws", n_draws)
        (AUTO | BOOLEAN).check("progress", progress)
        if (size := len(chains) * int(n_draws) * (len(names) + len(stat_types))) > MOST_VALUES:
            raise ValueError(f"The trace would take {8 * size // 10**9} GB. Ask for fewer draws, or thin them.")
        self.chains, self.names, self.stat_types, self.n_draws = chains, names, stat_types, n_draws
        self.release_gil = release_gil
        self.info: dict[str, Any] = {}  # for the trace
        self.states: Mapping[str, Sequence[Any]] = {}  # for the trace: the labels of coordinates that are codes
        self.finish: Callable[[Floats], Floats] = np.asarray  # from a chain's rows to the caller's
        self.log_jacobians: Callable[[Floats], Floats] | None = None  # which the chains' "lp" includes
        self._draws, self._stats = self._tables(0, len(names))
        self._n_kept, self._seconds_each = 0, SECONDS_PER_ROUND
        self._bar = Bar(progress, unit=" draws")

    def burn_in(self, n: int) -> None:
        """Take n transitions and forget them, in about the memory that the draws will need."""
        step = max(self.n_draws, 256)
        draws, stats = self._tables(min(n, step), len(self.names))
        for start in range(0, n, step):
            for done in self._rounds(draws[:, : n - start], stats[:, : n - start], step):
                self._bar.show("warming up", start + done, n)

    def warm_up(self, n: int, width: int) -> tuple[Floats, Floats]:
        """Take n transitions that the trace leaves out, and return their rows, which may have another width."""
        tables = self._tables(n, width)
        for done in self._rounds(*tables, n):
            self._bar.show("warming up", done, n)
        return tables

    def sample(self) -> Trace:
        self._draws, self._stats = self._tables(self.n_draws, len(self.names))
        self._seconds_each = SECONDS_PER_ROUND  # thinning may have changed it
        # An error in Python code loses the round that it is in.
        most = self.n_draws if self.release_gil else max(16, self.n_draws // 64)
        for self._n_kept in self._rounds(self._draws, self._stats, most):  # noqa: B020
            self._bar.show("sampling", self._n_kept, self.n_draws)
        self._bar.close()
        warn_of_problems(trace := self._trace())
        return trace

    @contextmanager
    def recoverable(self) -> Iterator[None]:
        """Whatever is raised inside, Ctrl-C too, carries the draws so far as its attribute `trace`."""
        try:
            yield
        except BaseException as error:
            error.trace = self._trace()  # type: ignore[attr-defined]
            error.add_note(f"The {self._n_kept} draws per chain so far are in this exception's attribute `trace`.")
            raise
        finally:
            self._bar.close()

    def _tables(self, n: int, width: int) -> tuple[Floats, Floats]:
        return np.empty((len(self.chains), n, width)), np.empty((len(self.chains), n, len(self.stat_types)))

    def _rounds(self, draws: Floats, stats: Floats, most: int) -> Iterator[int]:
        done, n = 0, draws.shape[1]
        while done < n:
            size = max(1, min(n - done, most, int(SECONDS_PER_ROUND / self._seconds_each)))
            rows, began = slice(done, done + size), time.perf_counter()

            def advance(i: int, rows: slice = rows) -> None:
                self.chains[i].advance(draws[i, rows], stats[i, rows])

            for_each(advance, len(self.chains), 1e9 * self._seconds_each * size / len(self.chains) * self.release_gil)
            self._seconds_each = max((time.perf_counter() - began) / size, self._seconds_each / 16)
            yield (done := done + size)

    def _trace(self) -> Trace:
        kept = np.s_[:, : self._n_kept]
        stats = {name: self._stats[kept][..., j].astype(kind) for j, (name, kind) in enumerate(self.stat_types.items())}
        if self.log_jacobians is not None:
            stats["lp"] -= self.log_jacobians(self._draws[kept])
        return Trace(self.finish(self._draws[kept]), self.names, stats, self.info, self.states)
