"""The draws of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from probkern._core.types import Array


class Trace:
    def __init__(
        self,
        draws: Array,
        names: Sequence[str],
        stats: Mapping[str, Array],
        info: Mapping[str, Any] | None = None,
        states: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self.draws, self.names, self.stats = draws, tuple(names), dict(stats)
        self.info, self.states = dict(info or {}), dict(states or {})


def warn_of_problems(trace: Trace) -> None:
    """Divergences, NaNs and poor mixing."""
