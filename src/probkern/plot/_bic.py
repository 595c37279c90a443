"""The BIC of each number of components."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from probkern.mixture._estimator import MixtureEstimator
from probkern.plot import _canvas as canvas

MARKERS = "os^Dv"


def bic(searches: Any, *, ax: Axes | None = None) -> Axes:
    """Draw BIC against the number of components, and ring the choice.

    `searches` is a mixture that was fitted with a range or "auto" for `n_components`, or a dict from counts to BICs,
    as of HMMs. A dict from labels to either gives a curve for each.
    """
    is_several = isinstance(searches, Mapping) and len(searches) > 0 and not _is_curve(searches)
    curves = {label: _curve(each) for label, each in (searches if is_several else {None: searches}).items()}
    ax, entries = canvas.axes_for(ax), []
    for i, (label, (bics, _)) in enumerate(curves.items()):
        (line,) = ax.plot(*zip(*sorted(bics.items()), strict=True), marker=MARKERS[i % 5], color=canvas.colour(i))
        entries += [(line, str(label))] if is_several else []
    least, count, winner = min((bics[chosen], chosen, str(label)) for label, (bics, chosen) in curves.items())
    (ring,) = ax.plot(count, least, "o", markersize=14, markerfacecolor="none", color="black")
    ax.xaxis.set_major_locator(canvas.whole_ticks())
    ax.ticklabel_format(axis="y", useOffset=False)
    canvas.name_axes(ax, "number of components", "BIC (lower is better)")
    canvas.add_legend(
        ax, [*entries, (ring, f"chosen: {count}" + f", {winner}" * is_several)], labelspacing=0.8, borderpad=0.8
    )
    return ax


def _is_curve(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(k, Integral) and isinstance(v, Real) for k, v in value.items())


def _curve(search: Any) -> tuple[Mapping[int, float], int]:
    """The BICs and the chosen count, which is not the lowest if that fit collapsed."""
    if isinstance(search, MixtureEstimator):
        search._require_fitted()
        if len(bics := getattr(search, "bics_", {})) < 2:
            raise ValueError('This mixture has not compared counts. Fit it with n_components=range(1, 9) or "auto".')
        return bics, search.n_components_
    if not _is_curve(search):
        raise TypeError(f"Pass a fitted mixture or a dict from counts to BICs, not {type(search).__name__}.")
    if not (finite := [count for count, value in search.items() if np.isfinite(value)]):
        raise ValueError("There is no finite BIC to draw.")
    return search, min(finite, key=search.__getitem__)
