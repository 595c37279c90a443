"""A series, in front of the hidden states that explain it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from probkern._core.types import Array, Floats, Table
from probkern.hmm._estimator import HiddenMarkovModel
from probkern.hmm._sequences import Sequences
from probkern.plot import _canvas as canvas
from probkern.plot._columns import position
from probkern.plot._reduction import outline, stretches
from probkern.plot._timeline import Timeline

MOST_BORDERS = 100  # of sequences; more would hide the series
MOST_BLUR = 0.1  # the share of the steps that are not in the main state of their stretch
STRIP = 0.2  # of the height
HATCHES = ("", "//", "..")  # to tell states apart once the colours have run out


def states(
    model: HiddenMarkovModel[Any],
    X: Table,
    lengths: ArrayLike | None = None,
    *,
    column: int | str = 0,
    time: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    probabilities: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw one column of X, with the background in the colour of the state that `model.predict` finds.

    With `probabilities`, a strip beneath the series stacks those of `predict_proba` instead. If states change too fast
    to be seen, the strip stacks their shares of the time. `time` has a number or date per step, by default a pandas
    index. `names` names the states. Dotted lines part the sequences.
    """
    if not isinstance(model, HiddenMarkovModel):
        raise TypeError(f"model must be one of probkern's hidden Markov models, not {type(model).__name__}.")
    model._require_fitted()
    k, sequences = model.n_components, model._sequences(X, lengths)
    rows = sequences.rows
    if rows.n_rows == 0:
        raise ValueError("X has no steps to draw.")
    if names is not None and len(names) != k:
        raise ValueError(f"names must have one for each of the {k} states, not {len(names)}.")
    j, timeline = position(column, rows.names, rows.n_features), Timeline.of(time, X, rows.n_rows)
    borders = stretches(rows.n_rows)
    shares = _shares((model.predict_proba if probabilities else model.predict)(X, lengths), borders, k)

    ax, edges = canvas.axes_for(ax, (9, 3.4)), timeline.before(borders)
    # Behind the series, stacked shares would read as ranges of its values.
    has_strip = probabilities or (shares.sum(axis=0) - shares.max(axis=0)).mean() > MOST_BLUR
    entries = _shade(
        ax, edges, shares * (STRIP if has_strip else 1), [f"state {i}" for i in range(k)] if names is None else names
    )
    entries += _draw_series(ax, sequences, j, timeline)
    ax.set_xlim(edges[0], edges[-1])
    timeline.mark(ax)
    if all(values.dtype.kind != "f" for values in (rows.data if isinstance(rows.data, list) else [rows.data])):
        ax.yaxis.set_major_locator(canvas.whole_ticks())
    if has_strip:
        _make_room(ax)
    own = getattr(X, "name", None) or ("value" if rows.n_features == 1 else f"column {j}")
    ax.set_ylabel(rows.names[j] if rows.names else str(own), **canvas.LITERAL)
    title = "probability" if probabilities else "share of the steps" if has_strip else None
    canvas.add_legend(ax, entries, title=title, title_fontsize="small", ncols=-(-len(entries) // 13), **canvas.BESIDE)
    return ax


def _shares(found: Array, borders: Array, k: int) -> Floats:
    """(k, n_stretches), from a path or from probabilities. A step without a state, -1 or NaN, counts for none."""
    totals = [
        np.nansum(part, axis=0) if part.ndim == 2 else np.bincount(part + 1, minlength=k + 1)[1:]
        for part in np.split(found, borders[1:-1])
    ]
    return np.asarray(np.transpose(totals) / np.diff(borders))


def _shade(ax: Axes, edges: Floats, shares: Floats, names: Sequence[str]) -> list[tuple[Any, str]]:
    entries, n_colours = [], len(canvas.PALETTE)
    tops = np.pad(shares.cumsum(axis=0), [(1, 0), (0, 1)], "constant")
    for i in np.flatnonzero(shares.any(axis=1)).tolist():
        looks = {"facecolor": (canvas.colour(i), 0.45), "hatch": HATCHES[i // n_colours % 3], "edgecolor": "white"}
        band = ax.fill_between(edges, tops[i], tops[i + 1], step="post", transform=ax.get_xaxis_transform())
        band.set(linewidth=0, gid=f"state {i}", **looks)
        entries.append((band, canvas.shortened(names[i], 30)))
    return entries if len(shares) <= n_colours * len(HATCHES) else []


def _make_room(ax: Axes) -> None:
    """Lift the series and its ticks clear of the strip."""
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.set_ylim(high - (high - low) / (1 - STRIP), high)
    ax.plot([0, 1], [STRIP, STRIP], color="black", linewidth=0.8, transform=ax.transAxes)


def _draw_series(ax: Axes, sequences: Sequences, j: int, timeline: Timeline) -> list[tuple[Any, str]]:
    data = sequences.rows.data
    values = data[j] if isinstance(data, list) else data[:, j]
    steps = outline(values)
    x, y = timeline.at(steps), values[steps].astype(np.float64)
    starts = np.setdiff1d(sequences.starts, [0, len(values)])
    if is_parted := 0 < len(starts) <= MOST_BORDERS:
        x, y = (np.insert(along, np.searchsorted(steps, starts), np.nan) for along in (x, y))
        ax.vlines(timeline.before(starts), 0, 1, "black", ":", linewidth=1, transform=ax.get_xaxis_transform())
    is_drawn = np.pad(np.isfinite(y), 1)
    alone = np.flatnonzero(~is_drawn[:-2] & ~is_drawn[2:]).tolist()  # which a line would not show
    ax.plot(x, y, ".-", color="#222222", linewidth=1 if len(steps) < 500 else 0.5, markersize=2, markevery=alone)
    return [(Line2D([], [], color="black", linestyle=":", linewidth=1), "new sequence")] if is_parted else []
