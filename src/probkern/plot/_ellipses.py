"""The components of a mixture as ellipses, over a scatter of its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from probkern._core.arguments import integer_from
from probkern._core.intake import checked_floats
from probkern._core.types import Array, Floats, Table
from probkern.mixture import Mixture
from probkern.mixture._elliptical_mixture import EllipticalMixture
from probkern.mixture._frozen_components import NormalComponent
from probkern.plot import _canvas as canvas
from probkern.plot._columns import Columns
from probkern.plot._mixtures import as_mixture
from probkern.plot._reduction import hull, sample_index, window

ANGLES = np.linspace(0, 2 * np.pi, 181)
DASHES: tuple[Any, ...] = ("-", "--", ":", "-.")  # from the innermost ellipse outwards
HALO = [withStroke(linewidth=2.5, foreground="white")]
FARTHEST = 6  # the radius, in scales, beyond which a heavy tail does not widen the view


def ellipses(
    model: Any,
    X: Table | None = None,
    *,
    columns: Sequence[int | str] = (0, 1),
    coverage: ArrayLike = (0.5, 0.95),
    max_points: int = 5000,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ellipses that hold each share `coverage` of each component, in two `columns` given by index or name.

    `model` is a `GaussianMixture`, a `StudentMixture`, a multivariate normal or t, or a `Mixture` of those. A random
    sample of `max_points` rows of X is drawn beneath, each in the colour of its likeliest component.
    """
    integer_from(1).check("max_points", max_points)
    shares = np.sort(checked_floats(np.atleast_1d(coverage), "coverage", (None,)))
    if shares[0] <= 0 or shares[-1] >= 1:
        raise ValueError(f"coverage must lie strictly between 0 and 1, not {coverage!r}.")
    mixture = _elliptical(model)
    table = Columns(model, mixture.dim or 1, X)
    pair = [] if isinstance(columns, str) or not np.iterable(columns) else [table.find(column) for column in columns]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(f"columns must be two different indices or names, not {columns!r}.")
    data = None if X is None else table.all_numbers()

    ax, plane = canvas.axes_for(ax, (7.5, 5)), mixture.marginal(pair)
    present = [(k, dist) for k, dist in enumerate(plane.distributions) if plane.weights[k] > 0]
    entries: list[tuple[Any, str]] = []
    for k, dist in present:
        for i, share in enumerate(shares):
            outline = _ellipse(dist, _radius(dist, share))
            ax.plot(*outline, color=canvas.colour(k), linestyle=DASHES[i % 4], linewidth=1.5, gid=f"component {k}")
        if len(plane.weights) > 1:
            ax.annotate(str(k), tuple(dist._centre), ha="center", va="center", weight="bold", path_effects=HALO)
        if 1 < len(plane.weights) <= len(canvas.PALETTE):
            name = canvas.component_label(k, plane.weights[k])
            entries.append((Line2D([], [], color=canvas.colour(k), linewidth=5), name))
    for i, share in enumerate(shares):
        entries.append((Line2D([], [], color="black", linestyle=DASHES[i % 4]), f"holds {100 * share:g}%"))

    reach = np.hstack([_ellipse(dist, min(FARTHEST, _radius(dist, shares[-1]))) for _, dist in present])
    view = [hull([(along.min(), along.max())]) for along in reach]
    if data is not None and len(data[0]):
        index = sample_index(len(data[0]), max_points)
        rows = np.column_stack([column[index] for column in data]).astype(np.float64)
        entries.append(_scatter(ax, mixture, pair, rows, len(data[0]), view))
    x, y = ((low - 0.04 * (high - low), high + 0.04 * (high - low)) for low, high in view)
    ax.set(xlim=x, ylim=y)
    canvas.name_axes(ax, *map(table.label, pair))
    canvas.add_legend(ax, entries, **canvas.BESIDE)
    return ax


def _elliptical(model: Any) -> Mixture:
    mixture = as_mixture(model) if isinstance(model, EllipticalMixture) or not hasattr(model, "predict") else None
    if mixture is None or not all(isinstance(each, NormalComponent) for each in mixture._terms.components):
        raise TypeError(f"Ellipses need multivariate normal or t components, which {type(model).__name__} lacks.")
    if mixture.dim == 1:
        raise ValueError("The model has one column, but ellipses need two. Use plot.density.")
    return mixture


def _radius(dist: Any, share: float) -> float:
    """The Mahalanobis distance within which this share lies. In two dimensions it has a closed form."""
    square, df = -2 * np.log1p(-share), getattr(dist, "df", np.inf)
    return float(np.sqrt(square if df == np.inf else df * np.expm1(min(square / df, 100))))


def _ellipse(dist: Any, radius: float) -> Floats:
    """Two cosines, out of phase by the correlation. Unlike eigenvectors, that is accurate in any units."""
    matrix = dist._cov.covariance
    scales = np.sqrt(matrix.diagonal())
    phase = np.arccos(np.clip(matrix[0, 1] / scales[0] / scales[1], -1, 1)) if scales.all() else np.pi / 2
    return np.asarray(dist._centre[:, None] + radius * scales[:, None] * np.cos([ANGLES, ANGLES - phase]))


def _scatter(
    ax: Axes, mixture: Mixture, pair: list[int], rows: Floats, n_rows: int, view: list[tuple[float, float]]
) -> tuple[Line2D, str]:
    """Draw the rows, widen `view` to their bulk, and return their entry in the legend."""
    shown = rows[np.isfinite(rows[:, pair]).all(axis=1)]
    points = shown[:, pair]
    if len(points):
        view[:] = [hull([limits, window(along)]) for limits, along in zip(view, points.T, strict=True)]
        tints = to_rgba_array(canvas.PALETTE)[_likeliest(mixture, pair, shown) % len(canvas.PALETTE)]
        size, alpha = (14, 0.6) if len(points) < 1000 else (5, 0.3)
        ax.scatter(points[:, 0], points[:, 1], s=size, c=tints, alpha=alpha, linewidths=0)
    low, high = np.transpose(view)
    notes = {"missing": len(rows) - len(points), "out of view": int(((points < low) | (points > high)).any(1).sum())}
    name = f"{n_rows:,} rows" if len(rows) == n_rows else f"{len(rows):,} of {n_rows:,} rows"
    return Line2D([], [], linestyle="", marker=".", color="grey"), canvas.with_notes(name, len(rows), notes)


def _likeliest(mixture: Mixture, pair: list[int], rows: Floats) -> Array:
    """Given all columns, or for a row with gaps, given the two that are shown."""
    chances = mixture.responsibilities(rows)
    gappy = np.isnan(chances[:, 0])
    chances[gappy] = mixture.marginal(pair).responsibilities(rows[gappy][:, pair])
    return np.asarray(chances.argmax(axis=1))
