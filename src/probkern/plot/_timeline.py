"""Where the steps of a series lie on the horizontal axis."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from probkern._core.types import Array, Floats
from probkern.plot import _canvas as canvas

calendar: Any = dates  # which has no annotations


class Timeline(NamedTuple):
    n_steps: int
    times: Array | None = None  # numbers or datetime64; without them, steps count from 0
    label: str = "step"
    zone: Any = None

    @classmethod
    def of(cls, time: Any, X: Any, n_steps: int) -> Timeline:
        """From `time`, or else from the index of a pandas X, if that can serve."""
        if time is not None:
            return cls._checked(time, n_steps)
        if hasattr(X, "iloc") and (type(X.index).__name__ != "RangeIndex" or X.index.name or X.index.start):
            try:
                return cls._checked(X.index, n_steps)
            except ValueError:
                pass
        return cls(n_steps)

    @classmethod
    def _checked(cls, time: Any, n_steps: int) -> Timeline:
        label, dtype = str(getattr(time, "name", None) or "time"), getattr(time, "dtype", None)
        zone = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)
        if hasattr(dtype, "freq"):  # pandas's periods
            time = time.array.to_timestamp()
        times = np.asarray(time, dtype="datetime64[us]" if zone else None)
        if times.shape != (n_steps,):
            raise ValueError(f"time must have one value for each of the {n_steps} steps, not shape {times.shape}.")
        if hasattr(times[0], "toordinal"):
            zone = getattr(times[0], "tzinfo", None)
            times = np.array([each.timestamp() * 1e6 for each in times], np.int64) if zone else times
            times = times.astype("datetime64[us]")
        if times.dtype.kind == "m":
            times, label = times / np.timedelta64(1, "s"), f"{label} (s)"
        if times.dtype.kind not in "fiuM":
            raise ValueError(f"time must hold numbers or dates, not {times.dtype}.")
        if not (np.isfinite(times).all() and (times[1:] >= times[:-1]).all()):
            raise ValueError("time must have no gaps and never go back. Sort the rows, or leave it out.")
        return cls(n_steps, times, label, zone)

    @property
    def has_dates(self) -> bool:
        return self.times is not None and self.times.dtype.kind == "M"

    def at(self, steps: Array) -> Floats:
        chosen = steps if self.times is None else self.times[steps]
        return np.asarray(calendar.date2num(chosen) if self.has_dates else chosen, np.float64)

    def before(self, steps: Array) -> Floats:
        """Halfway back to the previous step. The two ends get as much room as their neighbours."""
        if self.n_steps == 1:
            return self.at(np.zeros_like(steps)) + steps - 0.5
        inner = steps.clip(1, self.n_steps - 1)
        earlier, later = self.at(inner - 1), self.at(inner)
        return np.asarray(earlier + (later - earlier) * (0.5 + steps - inner))

    def mark(self, ax: Axes) -> None:
        if self.has_dates:
            ax.xaxis_date(self.zone)
            ax.xaxis.set_major_formatter(calendar.ConciseDateFormatter(ax.xaxis.get_major_locator(), self.zone))
        elif self.times is None:
            ax.xaxis.set_major_locator(canvas.whole_ticks())
        ax.set_xlabel(self.label, **canvas.LITERAL)
