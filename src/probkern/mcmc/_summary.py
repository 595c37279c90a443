"""A table of estimates and diagnostics, with a row for each coordinate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from probkern._core.types import Array, Floats
from probkern.mcmc._diagnostics import ess, mcse, per_coordinate, pooled, quantile, rhat, sd

MOST_ROWS_SHOWN = 60
FORMATS = {"mcse_mean": ".2g", "mcse_sd": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}


class Summary(Mapping[str, Floats]):
    """Maps a column's name to its values, in the order of `names`."""

    def __init__(self, draws: Array, names: Sequence[str]) -> None:
        def estimate(statistic: Callable[[Floats], Floats]) -> Floats:
            return per_coordinate(statistic, draws, has_units=True)

        self.names = tuple(names)
        self._columns: dict[str, Floats] = {
            "mean": estimate(lambda x: pooled(x).mean(axis=1)),
            "sd": estimate(sd),
            **{f"{share:.0%}": estimate(partial(quantile, share=share)) for share in (0.05, 0.5, 0.95)},
            "mcse_mean": mcse(draws, "mean"),
            "mcse_sd": mcse(draws, "sd"),
            "ess_bulk": ess(draws, "bulk"),
            "ess_tail": ess(draws, "tail"),
            "r_hat": rhat(draws),
        }

    def __getitem__(self, column: str) -> Floats:
        if column not in self._columns:
            raise KeyError(f"The summary has no column {column!r}. It has {', '.join(self)}.")
        return self._columns[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        rows = [["", *self]]
        for i, name in enumerate(self.names[:MOST_ROWS_SHOWN]):
            rows.append([name, *(format(values[i], FORMATS.get(column, ".4g")) for column, values in self.items())])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)]) for name, *cells in rows]
        if (hidden := len(self.names) - MOST_ROWS_SHOWN) > 0:
            lines.append(f"... and {hidden} more, which to_pandas() has too")
        return "\n".join(lines)

    def to_pandas(self) -> Any:
        """A data frame, indexed by the coordinates' names."""
        import pandas

        return pandas.DataFrame(self._columns, index=list(self.names))
