"""A distribution over a histogram of data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from probkern._core.arguments import AUTO, integer_from
from probkern._core.columns import factorized, sliceable
from probkern._core.intake import checked_floats
from probkern._core.labels import Labels
from probkern._core.types import Array, Floats, Table
from probkern.mixture import CategoricalMixture, Mixture
from probkern.plot import _canvas as canvas
from probkern.plot._bins import MOST_BINS, aligned_edges, bin_edges
from probkern.plot._columns import Columns, numbers
from probkern.plot._mixtures import count_columns, univariate
from probkern.plot._reduction import BULK, blocks, count_finite, fenced, finite_sample, histogram, hull, window
from probkern.stats._summaries import kind_of

TAIL = 1e-3  # the mass that is not worth showing
LEVELS = np.linspace(0, 1, 201)
ATOM_LEVELS = np.linspace(0, 1, 2001)[1:-1]
MARGIN = 0.02  # of a curve beyond the bins
MOST_TICKS = 40
STYLES = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"))  # of one model after another on the same axes


class Part(NamedTuple):
    number: int
    weight: float
    dist: Any
    is_discrete: bool


def density(
    model: Any,
    data: Table | None = None,
    *,
    column: int | str | None = None,
    bins: int | str = "auto",
    limits: tuple[float, float] | None = None,
    log: bool = False,
    label: str = "model",
    ax: Axes | None = None,
) -> Axes:
    """Draw a model's density or masses over a histogram of `data`, with a mixture's components in colour.

    `model` is a frozen distribution, ours or SciPy's, a `Mixture` or a fitted mixture. If it has several columns,
    `column` picks one by index or name. `limits` is the range of x, which by default leaves out far tails. `log`
    makes the vertical axis logarithmic. Pass the result as `ax` to draw another model beside this one.
    """
    (AUTO | integer_from(1)).check("bins", bins)
    columns = Columns(model, count_columns(model), data)
    if column is None and columns.n_columns > 1:
        raise ValueError(f"The model has {columns.n_columns} columns. Choose one with column=.")
    j = columns.find(0 if column is None else column)
    parts = _parts(univariate(model, j))
    categories = model._categories.columns[j] if isinstance(model, CategoricalMixture) else None
    values = np.empty(0) if data is None else _values(columns[j], categories)
    sample = finite_sample(values)
    if data is not None and len(sample) == 0:
        raise ValueError("data has no finite value to draw.")
    if limits is None:
        low, high = (0, len(categories.states) - 1) if categories else _window(parts, sample)
    else:
        low, high = checked_floats(limits, "limits", (2,))
        if low >= high:
            raise ValueError(f"limits must be (low, high) with low < high, not {limits!r}.")

    is_discrete = all(part.is_discrete for part in parts)  # unlike mixture.kind, this ignores parts without weight
    picture = Picture(canvas.axes_for(ax, (8, 4.2)), parts, values, label, log)
    if picture.n_earlier and limits is None:
        left, right = picture.ax.get_xlim()
        inset = 0.5 + 1e-6 if is_discrete else (right - left) * MARGIN / (1 + 2 * MARGIN)
        low, high = hull([(low, high), (left + inset, right - inset)])
    if is_discrete:
        n_bins = MOST_BINS if isinstance(bins, str) else int(bins)
        picture.masses(aligned_edges(low, high, n_bins, float(parts[0].dist.ppf(0.5)), 1))
    else:
        picture.densities(bin_edges(low, high, bins, sample))
    picture.ax.set_xlabel(columns.label(j), **canvas.LITERAL)
    if categories and len(categories.states) <= MOST_TICKS:
        _name_ticks(picture.ax, categories.states)
    return picture.ax


def _values(column: Any, categories: Labels | None) -> Array:
    if categories is None:
        return numbers(column, "data")
    codes, labels = factorized(sliceable("data", column))
    indices = np.array([*(code if (code := categories.code(label)) >= 0 else np.nan for label in labels), np.nan])
    return indices.astype(np.float32)[np.where((codes >= 0) & (codes < len(labels)), codes, -1)]


def _parts(mixture: Mixture) -> list[Part]:
    pairs = enumerate(zip(mixture.weights, mixture.distributions, strict=True))
    return [Part(k, weight, dist, kind_of(dist, "model") == "discrete") for k, (weight, dist) in pairs if weight > 0]


def _window(parts: list[Part], sample: Floats) -> tuple[float, float]:
    least = min(TAIL, max(part.weight for part in parts))
    windows = [fenced(*part.dist.ppf([TAIL, *BULK, 1 - TAIL])) for part in parts if part.weight >= least]
    if not np.isfinite(windows).all():
        raise ValueError("The model's quantiles are not finite. Check its parameters, or pass limits=(low, high).")
    low, high = hull(windows + ([window(sample)] if len(sample) else []))
    # An end of the support that is close by belongs in the picture.
    ends = [float(end) for part in parts for end in part.dist.support()]
    return hull([(low, high), *((end, end) for end in ends if abs(end - (low + high) / 2) < 0.6 * (high - low))])


def _name_ticks(ax: Axes, states: Sequence[Any]) -> None:
    names = [canvas.shortened(state, 20) for state in states]
    is_crowded = len(names) * max(map(len, names)) > 60
    ax.set_xticks(range(len(names)), names, rotation=90 * is_crowded, **canvas.LITERAL)


class Picture:
    def __init__(self, ax: Axes, parts: list[Part], values: Array, label: str, log: bool) -> None:
        self.ax, self.parts, self.values, self.label, self.log = ax, parts, values, label, log
        self.n_finite = count_finite(values)
        self.n_earlier = sum(line.get_gid() == "model" for line in ax.lines)
        self.dashes, self.marker = STYLES[self.n_earlier % len(STYLES)]
        self.entries: list[tuple[Any, str]] = []

    def masses(self, edges: Floats) -> None:
        width, centres = round(edges[1] - edges[0]), (edges[:-1] + edges[1:]) / 2
        shares = self._histogram(edges, histogram(self.values, edges), width)
        curves = {part: _mass_between(part, edges) / width for part in self.parts}
        total = self._curves(centres, curves, linestyle="", marker=self.marker, markersize=_dot_size(centres))
        if self.n_finite and len(centres) <= MOST_TICKS:
            self.ax.vlines(
                edges, 0, shares.max(), self.ax.get_facecolor(), linewidth=min(8, 60 / len(edges)), zorder=0.6
            )
        self.ax.xaxis.set_major_locator(canvas.whole_ticks())
        self.ax.set_ylabel("probability" if width == 1 else f"mean probability, in bins of {width:,}")
        self._finish(edges, np.append(shares, total), 0)

    def densities(self, edges: Floats) -> None:
        smooth = [part for part in self.parts if not part.is_discrete]
        atoms = _quantiles([part for part in self.parts if part.is_discrete], ATOM_LEVELS, edges)
        on_atoms = _count_equal(self.values, atoms)
        counts = histogram(self.values, edges) - np.histogram(atoms, edges, weights=on_atoms)[0]
        heights = self._histogram(edges, counts, edges[1] - edges[0], on_atoms.sum())
        # Each component's own quantiles resolve it however narrow it is, and their neighbours its jumps.
        own, margin = _quantiles(smooth, LEVELS, edges), MARGIN * (edges[-1] - edges[0])
        beside = np.append(np.nextafter(own, -np.inf), np.nextafter(own, np.inf))
        x = np.union1d(np.linspace(edges[0] - margin, edges[-1] + margin, 601), beside)
        with np.errstate(all="ignore"):
            total = self._curves(x, {part: part.weight * part.dist.pdf(x) for part in smooth}, linestyle=self.dashes)
        self.ax.set_ylabel("density")
        if len(atoms):
            self._atoms(atoms, on_atoms)
        averages = sum(_mass_between(part, edges) for part in smooth) / np.diff(edges)
        self._finish(x, np.append(heights, averages), total.max())

    def _histogram(self, edges: Floats, counts: Floats, width: float, n_elsewhere: float = 0) -> Floats:
        """Scaled by all finite values, in view or not, so that its heights compare with the model's."""
        heights = counts / (max(1, self.n_finite) * width)
        if self.n_finite:
            bars = self.ax.stairs(heights, edges, fill=True, color=canvas.DATA_GREY, zorder=0.5)
            hidden = int(self.n_finite - counts.sum() - n_elsewhere)
            notes = {"missing": len(self.values) - self.n_finite, "out of view": hidden}
            self.entries.append((bars, canvas.with_notes("data", len(self.values), notes)))
        return heights

    def _curves(self, x: Floats, curves: dict[Part, Floats], **style: Any) -> Floats:
        total: Floats = np.sum(list(curves.values()), axis=0)
        (line,) = self.ax.plot(x, total, color="black", linewidth=1.5, gid="model", zorder=3, **style)
        self.entries.append((line, self.label))
        if len(curves) > 1 and not self.n_earlier:
            for part, curve in curves.items():
                handle = self._component(x, curve, canvas.colour(part.number), part.is_discrete)
                if len(curves) <= len(canvas.PALETTE):
                    self.entries.append((handle, canvas.component_label(part.number, part.weight)))
        return total

    def _component(self, x: Floats, curve: Floats, tint: str, is_discrete: bool) -> Any:
        """Filled or ringed, as its line alone would hide under the total's."""
        if is_discrete:
            return self.ax.plot(x, curve, "o", color=tint, markerfacecolor="none", markersize=1.5 * _dot_size(x))[0]
        return self.ax.fill_between(x, curve, facecolor=(tint, 0.3), edgecolor=tint)

    def _atoms(self, atoms: Floats, counts: Floats) -> None:
        """A mass is no density, so it gets a scale of its own."""
        masses = np.sum([part.weight * part.dist.pmf(atoms) for part in self.parts if part.is_discrete], axis=0)
        side, tint = self.ax.twinx(), canvas.PALETTE[5]
        side.vlines(atoms, 0, counts / max(1, self.n_finite), color="grey", linewidth=5, alpha=0.6)
        (dots,) = side.plot(atoms, masses, self.marker, color=tint)
        side.set_ylim(0, 1.05)
        side.set_yticks([0.25, 0.5, 0.75, 1], ["25%", "50%", "75%", "100%"], ha="right")
        side.tick_params(axis="y", direction="in", pad=-6, colors=tint)  # inside, to leave room for the legend
        self.entries.append((dots, "point mass\non the right scale"))

    def _finish(self, x: Floats, heights: Floats, peak: float) -> None:
        """`heights` are averages over bins. A `peak` far above them, such as a pole, runs off the top."""
        ax, tallest = self.ax, heights.max() or 1
        top = max(peak, tallest) if peak < 3 * tallest else 1.5 * tallest
        bottom, top = 0.0, top * (3 if self.log else 1.08)
        if self.log:
            ax.set_yscale("log")
            bottom = (
                max(heights.min(where=heights > 0, initial=tallest), min(1e-5, 1 / (self.n_finite + 1)) * tallest) / 2
            )
        if self.n_earlier:
            bottom, top = hull([(bottom, top), ax.get_ylim()])
        ax.set(xlim=(x[0], x[-1]), ylim=(bottom, top))
        canvas.add_legend(ax, self.entries, **canvas.BESIDE)


def _dot_size(x: Floats) -> float:
    return min(6, 1.5 + 100 / len(x))


def _mass_between(part: Part, edges: Floats) -> Floats:
    """From the nearer tail, where the difference does not cancel."""
    below, above = part.dist.cdf(edges), part.dist.sf(edges)
    return np.asarray(part.weight * np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)))


def _quantiles(parts: list[Part], levels: Floats, edges: Floats) -> Floats:
    found = np.unique([part.dist.ppf(levels) for part in parts])
    return np.asarray(found[(found >= edges[0]) & (found <= edges[-1])])


def _count_equal(values: Array, atoms: Floats) -> Floats:
    """How many of the values equal each of the sorted atoms."""
    counts = np.zeros(len(atoms))
    for block in blocks(values):
        counts += np.bincount(np.searchsorted(atoms, block[np.isin(block, atoms)]), minlength=len(atoms))
    return counts
