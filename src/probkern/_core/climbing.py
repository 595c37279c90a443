"""The loop of every EM fit: steps uphill, when to stop, and which start to go on with."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from probkern._core.progress import tick

CLEAR_LEAD = 1e-5  # less than this, in mean log likelihood, is the same optimum with its labels shuffled


class Stop(NamedTuple):
    """Stop when the objective changes by less than `tol`, or if `on_fall`, when it gains less."""

    tol: float
    max_iter: int
    on_fall: bool = False  # only rounding makes EM fall, so there is nothing left to gain


@dataclass
class Run[Model]:
    """A model on its way up. `bounds[i]` is the objective before update i."""

    model: Model
    bounds: list[float] = field(default_factory=list)
    last_bound: float = -float("inf")
    last_gain: float = float("inf")
    converged: bool = False

    def climb(
        self,
        step: Callable[[Model], tuple[float, Model]],
        stop: Stop,
        report: Callable[[int, float], None] | None = None,
    ) -> None:
        """Go on until `stop`, whose `max_iter` counts earlier iterations too."""
        self.converged = abs(self.last_gain) < stop.tol
        while not self.converged and len(self.bounds) < stop.max_iter:
            bound, self.model = step(self.model)
            gain = self.last_gain = bound - self.last_bound
            self.last_bound = bound
            self.bounds.append(bound)
            self.converged = (gain if stop.on_fall else abs(gain)) < stop.tol
            tick(len(self.bounds) / stop.max_iter, gain, stop.tol)
            if report:
                report(len(self.bounds), gain)

    def resume(self, step: Callable[[Model], tuple[float, Model]], stop: Stop) -> None:
        """Climb on after the objective has changed. The first step only takes the change in."""
        bound, self.model = step(self.model)
        self.bounds.append(bound)
        self.last_bound, self.last_gain = -float("inf"), float("inf")
        self.climb(step, stop)


def best_run[Model](runs: Iterator[Run[Model]], objective: Callable[[Model], float]) -> Run[Model]:
    """The objective is worked out only if there is more than one."""
    best = next(runs)
    lead: float | None = None
    for run in runs:
        lead = objective(best.model) if lead is None else lead
        if (value := objective(run.model)) > lead + CLEAR_LEAD:
            best, lead = run, value
    return best


@dataclass(eq=False)
class Entrant[Model]:
    run: Run[Model]
    n_collapses: float  # a collapse brings a spurious likelihood, so it loses

    def beats(self, other: Entrant[Model]) -> bool:
        return (-self.n_collapses, self.run.last_bound - CLEAR_LEAD) > (-other.n_collapses, other.run.last_bound)


def race[Model](
    starts: Sequence[Callable[[], Model]],
    step: Callable[[Model], tuple[float, Model]],
    count_collapses: Callable[[Model], float],
    final: Stop,
) -> Run[Model]:
    """Each start runs a quarter of the way to `final`, and the best third of them all the way. Returns the winner."""

    def advanced(run: Run[Model], stop: Stop) -> Entrant[Model]:
        run.climb(step, stop)
        return Entrant(run, count_collapses(run.model))

    entrants: list[Entrant[Model]] = []
    for start in starts:
        entrants.append(advanced(Run(start()), final._replace(max_iter=-(-final.max_iter // 4))))
        leader = _leader(entrants)
        if sum(each.run.converged and not leader.beats(each) for each in entrants) > len(starts) // 4:
            break  # so many have settled on the best that more would only find it again
    finalists = []
    for _ in range(min(len(entrants), max(1, len(starts) // 3))):
        entrants.remove(leader := _leader(entrants))
        finalists.append(advanced(leader.run, final))
    return _leader(finalists).run


def _leader[Model](entrants: list[Entrant[Model]]) -> Entrant[Model]:
    return reduce(lambda best, each: each if each.beats(best) else best, entrants)
