"""Each chain's draws in turn, and their distribution."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from probkern._core.types import Array
from probkern.mcmc import Trace
from probkern.plot import _canvas as canvas
from probkern.plot._reduction import histogram, hull, outline, stretches

DEFAULT_ROWS, MOST_ROWS = 10, 40
N_BINS = 31  # odd, so that a constant is in the middle of one
MOST_TICKS = 8


def traces(trace: Trace, names: str | Sequence[str] | None = None, *, axes: Any = None) -> Figure:
    """Draw a row per coordinate: each chain's draws in order, and beside them each chain's histogram.

    `names` picks coordinates, or variables such as "beta" for all its elements. The default is the first ten.
    Divergences are ticks along the bottom. `axes` is an array of Axes, (n_coordinates, 2), to draw into.
    """
    if not isinstance(trace, Trace):
        raise TypeError(f"trace must be a sampler's Trace, not {type(trace).__name__}. Wrap arrays in mcmc.Trace.")
    if trace.draws.size == 0:
        raise ValueError("The trace has no draws.")
    chosen = _chosen(trace, names)
    grid = _new_grid(len(chosen)) if axes is None else np.atleast_2d(axes)
    if grid.shape != (len(chosen), 2):
        raise ValueError(f"axes must have shape ({len(chosen)}, 2), for these coordinates, not {np.shape(axes)}.")
    if not all(isinstance(ax, Axes) for ax in grid.flat):
        raise TypeError("axes must hold matplotlib Axes.")
    diverged = _divergent_draws(trace)
    for j, (series, side) in zip(chosen, grid, strict=True):
        _draw_row(series, side, trace.draws[..., j], trace.states.get(trace.names[j]))
        series.set_ylabel(canvas.shortened(trace.names[j], 18), **canvas.LITERAL)
        if len(diverged):
            series.vlines(diverged, 0, 0.08, "black", transform=series.get_xaxis_transform(), gid="divergences")
    grid[-1, 0].set_xlabel("draw")
    grid[-1, 1].set_xlabel("share of draws")

    n_chains, entries = len(trace.draws), []
    if n_chains <= len(canvas.PALETTE):
        entries = [(Line2D([], [], color=canvas.colour(i)), f"chain {i}") for i in range(n_chains)]
    if len(diverged):
        count = np.count_nonzero(trace.stats["diverging"])
        entries.append((Line2D([], [], color="black", marker="|", linestyle=""), f"{count:,} diverged"))
    is_cut = names is None and len(chosen) < len(trace.names)
    title = f"The first {len(chosen)} of {len(trace.names)} coordinates" if is_cut else None
    if entries or title:
        canvas.add_legend(
            grid[0, 0], entries, title=title, ncols=5, loc="lower left", bbox_to_anchor=(0, 1), frameon=False
        )
    return cast(Figure, grid[0, 0].figure.figure)  # the root, should the axes lie in a subfigure


def _chosen(trace: Trace, names: str | Sequence[str] | None) -> list[int]:
    if names is None:
        return list(range(min(len(trace.names), DEFAULT_ROWS)))
    numbered = Trace(np.arange(len(trace.names))[None, None], trace.names, trace.stats)
    chosen = [j for name in ([names] if isinstance(names, str) else names) for j in numbered[name].ravel().tolist()]
    if not 1 <= len(chosen) <= MOST_ROWS:
        raise ValueError(f"names picks {len(chosen)} coordinates, but a figure holds from 1 to {MOST_ROWS}.")
    return chosen


def _new_grid(n_rows: int) -> Array:
    figure = canvas.new_figure((9, 0.9 + 1.4 * n_rows))
    grid: Array = figure.subplots(n_rows, 2, squeeze=False, sharey="row", width_ratios=[4, 1])
    for ax in grid[:-1, 0]:
        ax.sharex(grid[-1, 0])
        ax.tick_params(labelbottom=False)
    return grid


def _divergent_draws(trace: Trace) -> Array:
    """At most one per stretch."""
    draws = np.flatnonzero(np.any(trace.stats.get("diverging", [[]]), axis=0))
    return draws[np.unique(np.searchsorted(stretches(trace.draws.shape[1]), draws, "right"), return_index=True)[1]]


def _draw_row(series: Axes, side: Axes, draws: Array, states: Sequence[Any] | None) -> None:
    outlines = [outline(chain) for chain in draws]
    extremes = np.concatenate([chain[steps] for chain, steps in zip(draws, outlines, strict=True)])
    extremes = extremes[np.isfinite(extremes)].astype(np.float64)
    low, high = hull([(extremes.min(), extremes.max()) if len(extremes) else (0, 0)])
    edges = np.linspace(low, high, N_BINS + 1) if states is None else np.arange(len(states) + 1) - 0.5
    for i, (chain, steps) in enumerate(zip(draws, outlines, strict=True)):
        style = "default" if states is None else "steps-mid"
        series.plot(steps, chain[steps], color=canvas.colour(i), linewidth=0.6, alpha=0.65, drawstyle=style)
        side.stairs(histogram(chain, edges) / len(chain), edges, orientation="horizontal", color=canvas.colour(i))
    margin = 0.05 * (edges[-1] - edges[0])
    for ax in (series, side):
        ax.set_ylim(edges[0] - margin, edges[-1] + margin)
    series.set_xlim(-0.5, draws.shape[1] - 0.5)
    series.xaxis.set_major_locator(canvas.whole_ticks())
    side.tick_params(labelleft=False)
    if states is not None:
        ticks = range(0, len(states), -(-len(states) // MOST_TICKS))
        series.set_yticks(ticks, [canvas.shortened(states[i], 14) for i in ticks], **canvas.LITERAL)
