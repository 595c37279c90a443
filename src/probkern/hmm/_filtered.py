"""Carries a stream from one call of `filter` to the next, without losing a state to underflow."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import real_array
from probkern._core.types import Array, Floats
from probkern.mixture._arguments import distributions
from probkern.mixture._updates import log_of

LEAST_LOG = -200  # a chance below this may not show in a filtered row


class Filtered(np.ndarray[Any, Any]):
    """Filtered chances, of which some last ones are too small to show. Indexing keeps the logs of those rows."""

    last_rows: Array | None = None
    logs: Floats | None = None  # of the last rows; or if there are none, of the whole array

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        if isinstance(part, Filtered) and self.logs is not None and self.last_rows is not None and part.size:
            chosen = np.broadcast_to(np.arange(len(self))[:, None], self.shape)[index]  # each entry's row
            places = np.searchsorted(self.last_rows, chosen).clip(max=len(self.last_rows) - 1)
            if np.array_equal(self.last_rows[places], chosen):
                part.logs = self.logs[places, np.broadcast_to(np.arange(self.shape[1]), self.shape)[index]]
        return part

    def copy(self, order: Any = "C") -> Any:
        twin = super().copy(order)
        twin.last_rows, twin.logs = self.last_rows, self.logs
        return twin

    def __reduce__(self) -> Any:
        return _rebuilt, (np.asarray(self), self.last_rows, self.logs)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__reduce__()


def _rebuilt(values: Array, last_rows: Array | None, logs: Floats | None) -> Filtered:
    result = values.view(Filtered)
    result.last_rows, result.logs = last_rows, logs
    return result


def with_last_logs(chances: Array, starts: Array, logs: Floats) -> Array:
    """A plain array, unless that would lose a state. `logs` has a row per sequence."""
    has_rows = np.diff(starts) > 0
    least = LEAST_LOG if chances.itemsize == 8 else -80
    if not ((logs < least) & (logs > -np.inf))[has_rows].any():
        return chances
    return _rebuilt(chances, starts[1:][has_rows] - 1, logs[has_rows])


def logs_of_previous(previous: ArrayLike, is_log: bool, n_sequences: int, n_states: int) -> Floats:
    """(1 or n_sequences, n_states), from what `filter` returned."""
    values = np.atleast_2d(real_array(previous, "previous")).astype(np.float64)
    if values.shape not in ((1, n_states), (n_sequences, n_states)):
        raise ValueError(
            f"previous must be the last filtered row, of {n_states} states, or one such for each of the {n_sequences} "
            f"sequences, but has shape {np.shape(previous)}."
        )
    distributions(np.exp(values) if is_log else values, "exp(previous)" if is_log else "previous", (None, n_states))
    if is_log:
        return values
    if isinstance(previous, Filtered) and previous.logs is not None and previous.last_rows is None:
        logs = np.atleast_2d(previous.logs)
        if np.allclose(np.exp(logs), values, rtol=1e-6, atol=1e-30):  # the caller has not changed it
            return logs
    return log_of(values)
