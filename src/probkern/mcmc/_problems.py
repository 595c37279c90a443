"""Warns of a run that should not be trusted. It follows every run, so a healthy one must cost next to nothing."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from probkern._core.errors import warn
from probkern._core.types import Array, Floats
from probkern.mcmc._diagnostics import LEAST_DRAWS, blocks, ess, halves, pooled, rhat

if TYPE_CHECKING:
    from probkern.mcmc._trace import Trace

MOST_RHAT = 1.01
FALSE_ALARM_RATE = 1e-3  # of R-hat, per run
HEALTHY_TIME = 2  # draws per effective draw
LEAST_ESS_PER_CHAIN = 100
MOST_CHAINS_COUNTED = 4  # more chains do not raise the ESS that an estimate needs
BATCHES_PER_HALF = 10
LANDMARKS = 64  # draws from which the screen takes its quantiles

# A statistic that counts mishaps, the share of the draws that may have one, and what to say.
MISHAPS = (
    (
        "diverging",
        0,
        "{} transitions diverged, most in chain {}, so the draws may be biased. "
        "Raise target_accept, give bounds for constrained coordinates, or reparametrise the target.",
    ),
    (
        "n_nan",
        0,
        "The target gave NaN {} times, most in chain {}, and those steps were rejected. "
        "Give bounds, or return -inf where the density is 0.",
    ),
    (
        "reached_max_treedepth",
        0.05,
        "{} transitions stopped at the maximum tree depth, most in chain {}, which slows mixing. "
        "Raise the maximum depth, warm up for longer, or reparametrise the target.",
    ),
)


def warn_of_problems(trace: Trace) -> None:
    """Divergences, NaNs, cut trajectories, stuck chains and poor mixing: one warning for each kind."""
    for message in (*_mishaps(trace), *_faults_in_draws(trace)):
        warn(message)


def _mishaps(trace: Trace) -> Iterator[str]:
    for name, share, message in MISHAPS:
        if (counts := trace.stats.get(name)) is not None and np.count_nonzero(counts) > share * counts.size:
            yield message.format(int(counts.sum()), counts.sum(axis=1).argmax())


def _faults_in_draws(trace: Trace) -> Iterator[str]:
    n_chains, n_draws, dim = trace.draws.shape
    if n_chains == 0 or n_draws < LEAST_DRAWS:
        return
    least_ess = LEAST_ESS_PER_CHAIN * min(n_chains, MOST_CHAINS_COUNTED)
    is_finite, is_suspect, is_still = np.empty(dim, bool), np.empty(dim, bool), np.empty((dim, n_chains), bool)
    with np.errstate(all="ignore"):
        for part, block in blocks(trace.draws):
            low, high = block.min(axis=2), block.max(axis=2)
            is_finite[part], is_still[part] = (np.isfinite(low) & np.isfinite(high)).all(axis=1), low == high
            is_suspect[part] = (low.min(axis=1) < high.max(axis=1)) & ~_clearly_mixes(block, least_ess)

    if not is_finite.all():
        name = trace.names[is_finite.argmin()]
        yield f"Some draws of {name} are not finite. Check the code that draws it, and that the target is proper."
    # A discrete coordinate may rightly stay in one state. If chains disagree on which, R-hat shows it.
    is_still[[name in trace.states for name in trace.names]] = False
    if is_still.any():
        coordinate, chain = np.argwhere(is_still)[0]
        yield (
            f"Chain {chain} is stuck: {trace.names[coordinate]} never moved in {n_draws} draws "
            f"({is_still.any(axis=0).sum()} of {n_chains} chains are stuck). "
            "Start it elsewhere, take smaller steps, or check the target at that point and that it is proper."
        )
    if len(suspects := np.flatnonzero(is_suspect & is_finite & ~is_still.any(axis=1))):
        yield from _poor_mixing(trace, suspects, least_ess)


def _clearly_mixes(x: Floats, least_ess: float) -> Array:
    """A cheap screen by batch means, which passes only what is well inside both limits. NaN does not pass."""
    if (size := x.shape[2] // (2 * BATCHES_PER_HALF)) == 0:
        return np.zeros(len(x), bool)
    # Clipping stands in for ranks: without it, one outlier would hide all else.
    flat = pooled(x)
    marks = np.sort(flat[:, :: max(1, flat.shape[1] // LANDMARKS)])
    low, middle, high = (marks[:, i, None, None] for i in marks.shape[1] * np.array([1, 4, 7]) // 8)
    if (is_flat := low == high).any():  # as for a rare state
        low, high = np.where(is_flat, -np.inf, low), np.where(is_flat, np.inf, high)
    kept = halves(x)[..., : size * BATCHES_PER_HALF]
    both = np.empty((2, *kept.shape))  # location, and scale
    np.subtract(kept.clip(low, high), middle, out=both[0])
    np.abs(both[0], out=both[1])

    batches = (both.reshape(-1, size) @ np.full(size, 1 / size)).reshape(2, len(x), -1)
    means = batches.mean(axis=2)
    both = both.reshape(2, len(x), -1)
    variances = np.vecdot(both, both) / both.shape[2] - means**2
    batches -= means[..., None]
    parts = batches.reshape(2, len(x), -1, BATCHES_PER_HALF).mean(axis=3)
    between = np.vecdot(parts, parts) / (parts.shape[2] - 1)
    squared_errors = np.vecdot(batches[0], batches[0]) / batches.shape[2] ** 2  # of the mean
    agrees = (between < 0.6 * (MOST_RHAT**2 - 1) * variances).all(axis=0)
    return np.asarray(agrees & (variances[0] > 2 * least_ess * squared_errors))


def _rhat_limit(n_chains: int, n_draws: int, dim: int) -> float:
    """MOST_RHAT, plus what chance adds to the worst of 2 * dim comparisons of healthy half chains."""
    from scipy.special import chdtri

    freedom = 2 * n_chains - 1
    chance = chdtri(freedom, FALSE_ALARM_RATE / (2 * dim)) / freedom * HEALTHY_TIME / (n_draws // 2)
    return math.sqrt(MOST_RHAT**2 + chance)


def _poor_mixing(trace: Trace, suspects: Array, least_ess: float) -> Iterator[str]:
    draws = trace.draws[..., suspects]
    rhats, sizes = rhat(draws), ess(draws)
    is_apart, is_scarce = rhats > _rhat_limit(*trace.draws.shape), sizes < least_ess
    findings = []
    if is_apart.any():
        worst = np.nanargmax(rhats)
        findings.append(f"R-hat is {rhats[worst]:.4g} for {trace.names[suspects[worst]]} (aim for {MOST_RHAT})")
    if is_scarce.any():
        worst = np.nanargmin(sizes)
        findings.append(f"bulk ESS is {int(sizes[worst])} for {trace.names[suspects[worst]]} (aim for {least_ess})")
    if findings:
        yield (
            f"The chains mixed poorly in {(is_apart | is_scarce).sum()} of {len(trace.names)} coordinates: "
            f"{', and '.join(findings)}. Take more draws; if that does not help, look for several modes, "
            "or reparametrise the target. See trace.summary()."
        )
