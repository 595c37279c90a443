"""The shape of a target, learnt from a window of draws."""

from typing import NamedTuple

import numpy as np

from probkern._core.types import Floats
from probkern.mcmc._metric import Metric

MOST_DIRECTIONS = 100
WIDEST_IN_FULL, MOST_ROWS = 500, 200  # with more coordinates, directions are sought among this many draws
CUTOFFS = (3.0, 1.2)  # a direction counts if the target's variance there is off by this factor


class Shape(NamedTuple):
    """A `Metric`'s parts."""

    scales: Floats
    directions: Floats
    stretches: Floats

    @classmethod
    def diagonal(cls, scales: Floats) -> Shape:
        return cls(scales, np.empty((len(scales), 0)), np.empty(0))

    def metric(self) -> Metric:
        return Metric(*self)

    def stretched(self, rows: Floats, power: int) -> Floats:
        if not len(self.stretches):
            return rows
        result: Floats = rows + (rows @ self.directions * (self.stretches**power - 1)) @ self.directions.T
        return result

    def whitened(self, offsets: Floats) -> Floats:
        return self.stretched(offsets / self.scales, -1)

    def divergence(self, offsets: Floats, slopes: Floats) -> float:
        """Fisher's, from the standard normal, whose gradient is minus the position."""
        misfit = (self.whitened(offsets) + self.stretched(slopes * self.scales, 1)).ravel()
        return float(misfit @ misfit) / len(offsets)

    def centre(self, points: Floats, gradients: Floats) -> Floats:
        """Of the normal of this shape that fits them best."""
        pull = self.stretched(gradients.mean(axis=0) * self.scales, 2) * self.scales
        return np.asarray(points.mean(axis=0) + pull)

    def beyond(self, cutoff: float) -> Shape:
        sizes = np.abs(np.log(self.stretches))
        kept = np.argsort(-sizes)[: min(MOST_DIRECTIONS, np.count_nonzero(sizes > np.log(cutoff) / 2))]
        return Shape(self.scales, self.directions[:, kept], self.stretches[kept])


def centred(rows: Floats) -> Floats:
    """From (chains, draws, width) to rows about their own chain's mean, so that separate modes do not count."""
    return np.asarray(rows - rows.mean(axis=1, keepdims=True)).reshape(-1, rows.shape[2])


def fisher_shape(offsets: Floats, slopes: Floats, old: Shape, kind: str) -> Shape:
    """The shape of least Fisher divergence. It is exact for a Gaussian, wherever the draws lie.

    Under "auto", directions count as far as they do better than scales alone on draws that were held out.
    """
    with np.errstate(all="ignore"):
        spreads = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
        scales = np.sqrt(spreads / np.sqrt(np.einsum("ij,ij->j", slopes, slopes)))
    if not (is_known := (scales > 0) & (scales < np.inf)).all():  # a chain was stuck, or the gradient constant
        return Shape.diagonal(np.where(is_known, scales, np.fmax(old.scales, spreads / np.sqrt(len(offsets)))))
    plain = Shape.diagonal(scales)
    if kind == "diagonal" or len(scales) == 1:
        return plain
    if len(scales) > WIDEST_IN_FULL:
        offsets, slopes = (rows[:: -(-len(rows) // MOST_ROWS)] for rows in (offsets, slopes))
    cutoff = CUTOFFS[-1]
    if kind == "auto":
        half = len(offsets) // 2
        trial, held_out = _with_directions(offsets[:half], slopes[:half], scales), (offsets[half:], slopes[half:])
        least, cutoff = plain.divergence(*held_out), 0
        for candidate in CUTOFFS:
            if (divergence := trial.beyond(candidate).divergence(*held_out)) < 0.9 * least - 0.05:
                least, cutoff = divergence, candidate
    return _with_directions(offsets, slopes, scales).beyond(cutoff) if cutoff else plain


def _with_directions(offsets: Floats, slopes: Floats, scales: Floats) -> Shape:
    """The geometric mean of the draws' covariance and the inverse of the gradients', within the span of both."""
    (n, d), x, g = offsets.shape, offsets / scales, slopes * scales
    basis = np.linalg.qr(np.vstack([x, g]).T)[0] if 2 * n < d else None
    x, g = (x, g) if basis is None else (x @ basis, g @ basis)
    of_x, of_g = x.T @ x, g.T @ g
    # Too few rows leave directions unseen, which then keep their scales.
    ridge = np.eye(len(of_x)) * (of_x.trace() / d * (1e-13 if n > d + 6 else 1 / n))
    try:
        root = np.linalg.cholesky(of_g + ridge)
        _, singular, right = np.linalg.svd(np.linalg.cholesky(of_x + ridge).T @ root)
        directions, stretches, _ = np.linalg.svd(np.linalg.solve(root.T, right.T * np.sqrt(singular)))
    except np.linalg.LinAlgError:
        return Shape.diagonal(scales)
    return Shape(scales, directions if basis is None else basis @ directions, stretches)


def covariance_shape(offsets: Floats, old: Shape, old_size: float, trust: float) -> Shape:
    """The draws' covariance in the share `trust`, and in the rest that of `old` enlarged by `old_size`."""
    n, d = offsets.shape
    if d > MOST_DIRECTIONS:
        return Shape.diagonal(np.sqrt(trust * offsets.var(axis=0) + (1 - trust) * (old_size * old.scales) ** 2))
    earlier = old.stretched(np.eye(d), 1) * (old.scales * old_size * np.sqrt(1 - trust))
    root = np.vstack([offsets * np.sqrt(trust / n), earlier])
    scales = np.linalg.norm(root, axis=0)
    _, stretches, directions = np.linalg.svd(root / scales, full_matrices=False)
    return Shape(scales, directions.T, np.maximum(stretches, 1e-12))
