"""The draws of a run."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from probkern._core.intake import real_array
from probkern._core.types import Array
from probkern.mcmc._summary import Summary

ELEMENT = re.compile(r"(.+)\[(\d+(?:, ?\d+)*)\]")  # beta[3], or cov[0, 1]
MOST_NAMES_SHOWN = 10


class Trace:
    """What a sampler drew, and how it went.

    `draws` has shape (chains, draws, dim), and `names` names its last axis. `stats` maps ArviZ's names for the
    sampler's statistics to arrays (chains, draws). `info` describes the run. `states` has the labels of each
    coordinate whose draws are integer codes.
    """

    draws: Array
    names: tuple[str, ...]
    stats: dict[str, Array]
    info: dict[str, Any]
    states: dict[str, Sequence[Any]]

    def __init__(
        self,
        draws: Array,
        names: Sequence[str],
        stats: Mapping[str, Array],
        info: Mapping[str, Any] | None = None,
        states: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self._hold(draws, names)
        self.stats, self.info, self.states = dict(stats), dict(info or {}), dict(states or {})

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "draws":
            self._hold(value, self.names)
        elif name == "names":
            old = self.names
            self._hold(self.draws, value)
            self.states = {
                new: self.states[was] for was, new in zip(old, self.names, strict=True) if was in self.states
            }
        else:
            super().__setattr__(name, dict(value) if name in ("stats", "info", "states") else value)

    def _hold(self, draws: Array, names: Sequence[str]) -> None:
        draws, names = real_array(draws, "draws"), tuple(names)
        if draws.shape[2:] != (len(names),):
            raise ValueError(f"draws must have shape (chains, draws, {len(names)}) to match names, not {draws.shape}.")
        if len(set(names)) < len(names):
            raise ValueError(f"names has {Counter(names).most_common(1)[0][0]!r} more than once. Rename one.")
        vars(self).update(draws=draws, names=names)

    def __getitem__(self, name: str) -> Array:
        """The draws of a coordinate, (chains, draws), or of all of beta[0], beta[1], ... for "beta"."""
        if name in self.names:
            return self.draws[..., self.names.index(name)]
        if name not in (variables := self._variables()):
            hint = f" Use trace.stats[{name!r}]." if name in self.stats else ""
            raise KeyError(f"The trace has no variable {name!r}. It has {self._listing()}.{hint}")
        return self.draws[..., variables[name]]

    def __contains__(self, name: object) -> bool:
        return name in self.names or name in self._variables()

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables())

    def __repr__(self) -> str:
        n_chains, n_draws, _ = self.draws.shape
        n_diverging = np.count_nonzero(self.stats.get("diverging", ()))
        trouble = f"; {n_diverging} diverged" if n_diverging else ""
        return f"<Trace of {n_chains} x {n_draws} draws: {self._listing()}{trouble}>"

    def marginal(self, name: str) -> dict[Any, float]:
        """The share of the draws in each state of a coordinate that has `states`."""
        codes = self[name].astype(np.intp).ravel()
        if name not in self.states:
            raise ValueError(f"{name!r} has no states. Use trace[{name!r}] for its draws, or trace.summary().")
        labels = self.states[name]
        counts = np.bincount(codes, minlength=len(labels)).tolist()
        return {label: n / len(codes) if len(codes) else math.nan for label, n in zip(labels, counts, strict=True)}

    def summary(self) -> Summary:
        """Each coordinate's mean, sd and quantiles, with their Monte Carlo errors, effective sizes and R-hat."""
        return Summary(self.draws, self.names)

    def to_arviz(self) -> Any:
        """A DataTree with the groups `posterior` and `sample_stats`."""
        from probkern.mcmc._arviz import to_arviz

        return to_arviz(self)

    def _variables(self) -> dict[str, Array]:
        """Each variable's columns, in its shape. Elements that do not fill an array keep their own names."""
        families: dict[str, dict[int, tuple[int, ...]]] = {}
        for column, name in enumerate(self.names):
            match = ELEMENT.fullmatch(name)
            stem, index = (match[1], tuple(map(int, match[2].split(",")))) if match else (name, ())
            families.setdefault(stem, {})[column] = index
        variables = {}
        for stem, indices in families.items():
            shape = tuple(i + 1 for i in max(indices.values()))
            if len(indices) == math.prod(shape) and set(indices.values()) == set(np.ndindex(shape)):
                variables[stem] = np.reshape(sorted(indices, key=indices.__getitem__), shape)
            else:
                variables.update({self.names[column]: np.array(column) for column in indices})
        return variables

    def _listing(self) -> str:
        shown = [f"{name} {at.shape}" if at.ndim else name for name, at in self._variables().items()]
        hidden = len(shown) - MOST_NAMES_SHOWN
        return ", ".join(shown[:MOST_NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")
