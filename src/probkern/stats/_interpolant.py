"""A costly function of a distance, replaced by polynomials on each octave as it is first needed."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from probkern._core.types import Array, Floats
from probkern.stats._octaves import N_OCTAVES, N_TERMS, evaluate

SHALLOWEST, DEEPEST = 2, 8  # log2 of the number of pieces in an octave
TOLERANCE, NOISE = 1e-12, 1e-8  # an error under the second is accepted once finer pieces stop helping
ROUNDING = 0.02  # of a value's size, what is added to the unit in which errors are measured

NODES = chebyshev.chebpts1(N_TERMS)
TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(NODES, N_TERMS - 1))
TO_POWERS = np.array([np.pad(chebyshev.cheb2poly([0] * i + [1]), (0, N_TERMS - 1 - i)) for i in range(N_TERMS)]).T


class Interpolant:
    """`function` maps a vector of distances, from 0 to infinity, to values that do not depend on each other.

    Errors are measured against `unit` plus a share of the value. An octave's polynomials depend on
    nothing else, so a result does not depend on earlier calls.
    """

    def __init__(self, function: Callable[[Floats], Floats], unit: float) -> None:
        self._function, self._unit = function, unit
        # Replaced whole, so that callers on other threads see one state. Row 0 is NaN, for octaves not yet fitted.
        self._table: tuple[Array, Floats] = np.zeros((N_OCTAVES, 2), np.int32), np.full((1, N_TERMS), np.nan)

    def __call__(self, x: Array, centre: float = 0) -> Floats:
        """The function of |x - centre|."""
        table = self._table
        values, missed = evaluate(x, centre, *table)
        # The first octave holds zero and the subnormals, and the last infinity and NaN.
        if len(new := 1 + np.flatnonzero((missed & (table[0][:, 0] == 0))[1:-1])):
            self._table = table = self._extended(*table, new)
            values, missed = evaluate(x, centre, *table)
        if missed.any():
            gaps = np.isnan(values)
            with np.errstate(invalid="ignore", over="ignore"):
                distances, places = np.unique(np.abs(x[gaps].astype(np.float64) - centre), return_inverse=True)
            known = ~np.isnan(distances)
            distances[known] = self._function(distances[known])
            values[gaps] = distances[places]
        return values

    def _extended(self, layout: Array, powers: Floats, octaves: Array) -> tuple[Array, Floats]:
        layout, parts, last_errors = layout.copy(), [powers], np.full(len(octaves), np.inf)
        for depth in range(SHALLOWEST, DEEPEST + 1):
            pieces, errors = self._fit(octaves, 1 << depth)
            worst = np.nan_to_num(errors).max(axis=1)
            done = (worst < TOLERANCE) | ((worst < NOISE) & (worst > last_errors / 4)) | (depth == DEEPEST)
            pieces[~(errors < NOISE)] = np.nan  # left to the function itself
            layout[octaves[done], 0] = sum(map(len, parts)) + (np.arange(done.sum()) << depth)
            layout[octaves[done], 1] = depth
            parts.append(pieces[done].reshape(-1, N_TERMS))
            if done.all():
                break
            octaves, last_errors = octaves[~done], worst[~done]
        return layout, np.concatenate(parts)

    def _fit(self, octaves: Array, n_pieces: int) -> tuple[Floats, Floats]:
        """Polynomials (n_octaves, n_pieces, N_TERMS) and their errors, which are NaN where a value is not finite."""
        mantissas = 1 + (np.arange(n_pieces)[:, None] + (1 + NODES) / 2) / n_pieces
        distances = np.ldexp(mantissas, octaves[:, None, None] - 1023)
        values = self._function(distances.reshape(-1)).reshape(distances.shape)
        with np.errstate(all="ignore"):
            level = values[..., N_TERMS // 2]  # taken out, lest its rounding reach the other terms
            series = (TO_CHEBYSHEV * (values - level[..., None])[..., None, :]).sum(axis=-1)
            powers = (TO_POWERS * series[..., None, :]).sum(axis=-1)
            powers[..., 0] += level
            errors = np.abs(series[..., -2:]).max(axis=-1) / (self._unit + ROUNDING * np.abs(level))
        return powers, np.where(np.isfinite(powers).all(axis=-1), errors, np.nan)
