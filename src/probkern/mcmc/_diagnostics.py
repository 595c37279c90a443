"""R-hat, effective sample sizes and Monte Carlo errors, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

A private function takes a block (coordinates, chains, draws), and treats all of its coordinates at once.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import one_of
from probkern._core.intake import real_array
from probkern._core.types import Array, Floats
from probkern.mcmc._ranks import normal_scores

if TYPE_CHECKING:
    from probkern.mcmc._trace import Trace

LEAST_DRAWS = 4  # per chain, so that each half has a variance
VALUES_PER_BLOCK = 1 << 15
TAILS = (0.05, 0.95)


def rhat(draws: ArrayLike | Trace) -> Any:
    """Rank-normalised split R-hat: near 1 if the halves of all chains agree in location and in scale.

    `draws` is a trace, or has shape (draws,), (chains, draws) or (chains, draws, ...). There is a result for each
    coordinate. It is NaN if the draws are constant, not all finite, or fewer than 4 per chain.
    """
    return _diagnose(_rhat, draws)


def ess(draws: ArrayLike | Trace, method: str = "bulk") -> Any:
    """How many independent draws would tell as much of the "bulk", "tail", "mean" or "sd". Shapes are as in `rhat`."""
    one_of(*_ESS).check("method", method)
    return _diagnose(_ESS[method], draws)


def mcse(draws: ArrayLike | Trace, method: str = "mean") -> Any:
    """The Monte Carlo standard error of the "mean" or the "sd". Shapes are as in `rhat`."""
    one_of(*_MCSE).check("method", method)
    return _diagnose(_MCSE[method], draws, has_units=True)


def blocks(draws: Array) -> Iterator[tuple[slice, Floats]]:
    """Copies of (chains, draws, dim), some coordinates at a time so that they stay in cache, and coordinates first."""
    n_chains, n_draws, dim = draws.shape
    step = max(1, VALUES_PER_BLOCK // (n_chains * n_draws))
    for start in range(0, dim, step):
        part = slice(start, start + step)
        yield part, np.array(draws[..., part].transpose(2, 0, 1), dtype=np.float64, order="C")


def per_coordinate(statistic: Callable[[Floats], Floats], draws: Array, *, has_units: bool) -> Floats:
    """`statistic` of each block of (chains, draws, dim). A coordinate that is not all finite gets NaN."""
    result = np.full(draws.shape[2], np.nan)
    if draws.size == 0:
        return result
    with np.errstate(all="ignore"):
        for part, block in blocks(draws):
            largest = np.abs(block).max(axis=(1, 2))
            if (finite := np.isfinite(largest)).any():
                # A power of two keeps fourth powers in range, and rounds nothing.
                exponents = np.frexp(largest[finite])[1].clip(min=-1022)
                values = statistic(block[finite] * np.ldexp(1.0, -exponents)[:, None, None])
                result[part][finite] = np.ldexp(values, exponents) if has_units else values
    return result


def halves(x: Floats) -> Floats:
    """Each chain as two, so that a drift shows as a disagreement. An odd chain loses its middle draw."""
    n = x.shape[2] // 2
    if x.shape[2] % 2:
        x = np.delete(x, n, axis=2)
    return x.reshape(len(x), -1, n)


def pooled(x: Floats) -> Floats:
    return x.reshape(len(x), -1)


def centred(x: Floats) -> Floats:
    """Less the mean of all chains. A constant becomes exactly 0."""
    x = x - x[:, :1, :1]
    x -= x.mean(axis=(1, 2), keepdims=True)
    return x


def sd(x: Floats) -> Floats:
    flat = pooled(centred(x))
    return np.asarray(np.sqrt(np.vecdot(flat, flat) / (flat.shape[1] - 1)))


def quantile(x: Floats, share: ArrayLike) -> Floats:
    # NumPy's vector sort and a partition of the result are quicker than the partition alone.
    return np.asarray(np.quantile(np.sort(pooled(x)), np.asarray(share), axis=1, overwrite_input=True))


def _diagnose(statistic: Callable[[Floats], Floats], draws: Any, *, has_units: bool = False) -> Any:
    array = real_array(getattr(draws, "draws", draws), "draws")
    if array.ndim == 0:
        raise ValueError("draws must have shape (draws,), (chains, draws) or (chains, draws, ...), not ().")
    array = np.atleast_2d(array)
    n_chains, n_draws, *shape = array.shape
    if n_draws < LEAST_DRAWS:
        return np.full(shape, np.nan)[()]
    table = array.reshape(n_chains, n_draws, math.prod(shape))
    return per_coordinate(statistic, table, has_units=has_units).reshape(shape)[()]


def _normal_scores(x: Floats, with_folded: bool) -> Floats:
    return normal_scores(pooled(x), with_folded).reshape(-1, *x.shape)


def _plain_rhat(x: Floats) -> Floats:
    between, within = x.mean(axis=2).var(axis=1, ddof=1), x.var(axis=2, ddof=1).mean(axis=1)
    return np.asarray(np.sqrt(between / within + 1 - 1 / x.shape[2]))


def _rhat(x: Floats) -> Floats:
    return np.fmax(*map(_plain_rhat, _normal_scores(halves(x), True)))


def _autocorrelations(x: Floats) -> Floats:
    """By lag, over all chains. Chains that disagree raise them at every lag."""
    from scipy import fft

    x, n = centred(x), x.shape[2]
    means = x.mean(axis=2)
    size = fft.next_fast_len(2 * n, real=True)
    spectra = fft.rfft(x - means[..., None], size)
    covariances = fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=1), size)[:, :n] / n
    within = covariances[:, :1]
    rho: Floats = 1 - (within * n / (n - 1) - covariances) / (within + means.var(axis=1, ddof=1, keepdims=True))
    rho[:, 0] = 1
    return rho


def _plain_ess(x: Floats) -> Floats:
    """Geyer's estimate: pairs of lags count for as long as they are positive, each at most as much as the last."""
    rho, total = _autocorrelations(x), x[0].size
    n_pairs = max(1, (x.shape[2] - 1) // 2)
    pairs = rho[:, : 2 * n_pairs : 2] + rho[:, 1 : 2 * n_pairs : 2]
    falling = np.minimum.accumulate(pairs[:, :-1], axis=1)
    rows, end = np.arange(len(x)), (falling > 0).sum(axis=1)
    # Half of the pair that ends the sum steadies the estimate for antithetic chains.
    last = np.where(pairs[rows, end] < 0, rho[rows, 2 * end].clip(min=0), rho[rows, 2 * end])
    time = 2 * falling.clip(min=0).sum(axis=1) + last - 1
    return np.where(np.isnan(rho[:, 1]), np.nan, total / time.clip(min=1 / math.log10(total)))


def _ess_bulk(x: Floats) -> Floats:
    return _plain_ess(_normal_scores(halves(x), False)[0])


def _ess_mean(x: Floats) -> Floats:
    return _plain_ess(halves(x))


def _ess_sd(x: Floats) -> Floats:
    return _ess_mean(centred(x) ** 2)


def _ess_tail(x: Floats) -> Floats:
    """The worse of the two tails. Discrete draws may have only one, or none."""
    low, high = (_ess_mean((x <= border[:, None, None]).astype(np.float64)) for border in quantile(x, TAILS))
    return np.fmin(low, high)


def _mcse_mean(x: Floats) -> Floats:
    return sd(x) / np.sqrt(_ess_mean(x))


def _mcse_sd(x: Floats) -> Floats:
    """The error of the variance, through the square root's slope."""
    squares = centred(x) ** 2
    return np.asarray(np.sqrt(pooled(squares).var(axis=1) / _ess_mean(squares) / pooled(squares).mean(axis=1)) / 2)


_ESS = {"bulk": _ess_bulk, "tail": _ess_tail, "mean": _ess_mean, "sd": _ess_sd}
_MCSE = {"mean": _mcse_mean, "sd": _mcse_sd}
