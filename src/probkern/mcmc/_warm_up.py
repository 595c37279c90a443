"""Warm-up in growing windows. After each, the chains pool their draws for one metric."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.mcmc._driver import Driver
from probkern.mcmc._hamiltonian import Hamiltonian, Hmc, Nuts
from probkern.mcmc._setting import Setting
from probkern.mcmc._shapes import WIDEST_IN_FULL, Shape, centred, covariance_shape, fisher_shape
from probkern.mcmc._walker import Walker

GROWTH = 1.4
LEAST_WARM_UP, MOST_WARM_UP, LAST_WINDOW = 60, 1000, 30  # transitions per chain, with gradients
# A target that no metric makes normal, by a Fisher divergence of MISFIT per coordinate, has steep walls somewhere.
USUAL_RATE, CAREFUL_RATE, MISFIT = 0.8, 0.95, 0.25
NEARLY_NORMAL = 0.05  # by that divergence
BOLD, CALM = 0.08, 0.2  # dampings of the step size
USUAL_PATH = 1.8  # of HMC, in standard deviations: a little over a quarter turn


def windows(first: int, total: int) -> Iterator[int]:
    """Sizes that add up to `total`. The last takes in what would be too short."""
    while total > 0:
        size = first if total >= 2 * first else total
        yield size
        first, total = math.ceil(first * GROWTH), total - size


def is_level(*log_densities: Floats) -> bool:
    """Whether each chain has the same mean log density in each of these windows (chains, draws)."""
    spread = math.sqrt(log_densities[-1].var(axis=1).mean())
    return bool(np.ptp([each.mean(axis=1) for each in log_densities]) < 3 * max(spread, 0.5))


def tuned(driver: Driver, walkers: Sequence[Walker], n: int, rate: float, damping: float) -> tuple[Floats, Floats]:
    """Positions with their gradients, and log densities, while the step size adapts to that acceptance rate."""
    for walker in walkers:
        walker.tune(rate, damping)
    rows, stats = driver.warm_up(n, 2 * len(driver.names))
    for walker in walkers:
        walker.settle()
    driver.info["warmup"] += n
    return rows, stats[..., 0]


def pool_step_sizes(walkers: Sequence[Walker]) -> float:
    """Their geometric mean is less noisy, but a chain that needs far shorter steps keeps them."""
    pooled = math.exp(sum(math.log(walker.step_size) for walker in walkers) / len(walkers))
    for walker in walkers:
        walker.step_size = min(pooled, 1.5 * walker.step_size)
    return pooled


def first_shape(setting: Setting, gradients: Floats, kind: str) -> Shape:
    """From a native target's own guesses, or else between the coordinates' units and what their gradients suggest."""
    sizes = np.abs(gradients).mean(axis=0)
    shape = Shape.diagonal(np.where(sizes > 0, sizes, 1).clip(1e-100, 1e100) ** -0.5)
    if setting.native is None:
        # A tiny gradient may only mean a start at the mode, and a leap from there can overflow the caller's code.
        return Shape.diagonal(np.minimum(shape.scales, np.abs(setting.starts).max(axis=0).clip(1)))
    points = setting.guesses(min(2 * setting.dim + 16, 256))
    logs, slopes = map(np.array, zip(*map(setting.evaluate, points), strict=True))
    if (usable := np.isfinite(logs) & np.isfinite(slopes).all(axis=1)).sum() < 8:
        return shape
    return fisher_shape(centred(points[None, usable]), centred(slopes[None, usable]), shape, kind)


def warm_up_hamiltonian(
    driver: Driver,
    walkers: Sequence[Hamiltonian],
    shape: Shape,
    total: int | None,
    kind: str,
    rate: float | None,
    check: Callable[[Floats, Floats], None],
    sets_length: bool,
) -> Shape:
    """Without a `total`, go on until the metric and the log densities have settled."""
    d, last = len(shape.scales), LAST_WINDOW if total is None else min(total, max(LAST_WINDOW, total // 8))
    depths = [walker.max_depth for walker in walkers if isinstance(walker, Nuts)]
    earlier: tuple[Floats, Floats, Floats] | None = None
    has_changed, after = True, 0.0
    centre: Floats | None = None

    def adopt(shape: Shape, most_depth: int) -> None:
        metric = shape.metric()
        for walker in walkers:
            walker.use(metric)
            walker.turn_about(centre)
            if has_changed:
                walker.find_step_size()
            if isinstance(walker, Nuts):
                walker.max_depth = min(depths[0], most_depth)
            elif isinstance(walker, Hmc):
                walker.most_steps = 1 << most_depth

    sizes = list(windows(max(5, 20 // len(walkers)), (MOST_WARM_UP if total is None else total) - last))
    for i, size in enumerate(sizes):  # which may shorten them
        adopt(shape, min(3 + i, 10))  # long paths under a poor metric teach little
        rows, logs = tuned(driver, walkers, size, min(rate or USUAL_RATE, USUAL_RATE), BOLD if has_changed else CALM)
        if i == 2:  # by now the chains are neither at a mode nor far out
            check(rows[0, -1, :d].copy(), shape.scales)
        offsets, slopes = centred(rows[..., :d]), centred(rows[..., d:])
        is_steady = earlier is not None and is_level(earlier[2], logs)
        known = offsets, slopes
        if earlier is not None and is_steady:
            known = np.vstack([earlier[0], offsets]), np.vstack([earlier[1], slopes])
        with serial_blas(d), np.errstate(over="ignore", invalid="ignore"):
            before = shape.divergence(offsets, slopes)
            shape = fisher_shape(*known, shape, kind)
            after = shape.divergence(offsets, slopes)
            centre = _centre_if_normal(shape, *np.hsplit(rows.reshape(-1, 2 * d), 2)) if is_steady else None
            if sets_length:
                _set_path_lengths(walkers, shape.whitened(offsets))
        has_changed, earlier = not before < 2 * after + d, (offsets, slopes, logs)
        has_enough = after < d / 4 or kind == "diagonal" or len(offsets) > 1.5 * min(d, WIDEST_IN_FULL)
        has_settled = is_steady and has_enough and before < 1.15 * after + 0.05 * d + 0.1
        if has_settled and driver.info["warmup"] >= LEAST_WARM_UP:
            # More windows would only find the same metric, so what remains of a given total is one.
            sizes[i + 1 :] = [] if total is None or i + 1 == len(sizes) else [sum(sizes[i + 1 :])]
    adopt(shape, max([10, *depths]))
    if last:
        tuned(driver, walkers, last, rate or (CAREFUL_RATE if after > MISFIT * d else USUAL_RATE), CALM)
        pool_step_sizes(walkers)
    return shape


def _centre_if_normal(shape: Shape, points: Floats, gradients: Floats) -> Floats | None:
    centre = shape.centre(points, gradients)
    return centre if shape.divergence(points - centre, gradients) < NEARLY_NORMAL * len(centre) else None


def _set_path_lengths(walkers: Sequence[Hamiltonian], white: Floats) -> None:
    """The usual path, in the widest direction. Noise alone widens a sample by the second factor."""
    n, d = white.shape
    widest = np.linalg.norm(white[:200], 2) / (math.sqrt(min(n, 200)) + math.sqrt(d))
    for walker in walkers:
        if isinstance(walker, Hmc):
            walker.path_length = USUAL_PATH * min(max(1, widest), 1e3)


def warm_up_random_walk(driver: Driver, walkers: Sequence[Walker], setting: Setting, total: int | None) -> None:
    d = setting.dim
    rate, ideal = 0.234 + 0.21 / d, 2.38 / math.sqrt(d)  # the best rate and step for a standard normal
    shape, last = Shape.diagonal(_probed_scales(setting)), 200 if total is None else total // 10
    earlier = None

    def adopt(shape: Shape) -> None:
        metric = shape.metric()
        for walker in walkers:
            walker.use(metric)
            walker.step_size = ideal

    for size in windows(30 + 5 * d, (5000 + 500 * d if total is None else total) - last):
        adopt(shape)
        rows, logs = tuned(driver, walkers, size, rate, 0.5)
        offsets, n_effective = centred(rows[..., :d]), 0.3 * size * len(walkers) / d
        with serial_blas(d):
            log_variances = np.log(shape.whitened(offsets).var(axis=0) + 1e-300)
            trust = n_effective / (n_effective + d / 2 + 1)
            shape = covariance_shape(offsets, shape, pool_step_sizes(walkers) / ideal, trust)
        is_steady, earlier = earlier is not None and is_level(earlier, logs), logs
        if total is None and is_steady and n_effective > 8 * d + 30 and np.abs(log_variances).max() < 0.5:
            break
    adopt(shape)
    if last:
        tuned(driver, walkers, last, rate, 1)
        pool_step_sizes(walkers)


def _probed_scales(setting: Setting) -> Floats:
    """For each coordinate, about the step at which the log density bends by 1."""
    point, scales = setting.starts[0], np.ones(setting.dim)
    centre = setting.evaluate(point)[0]
    for j, unit in enumerate(np.eye(setting.dim, dtype=bool)):
        last = 0.0
        for _ in range(40):
            bend = abs(2 * centre - sum(setting.evaluate(point + side * scales[j] * unit)[0] for side in (-1, 1)))
            factor = 4.0 if bend < 0.2 else 1 if bend < 5 else 0.25
            if factor == 1 or factor * last == 1:
                break
            scales[j], last = scales[j] * factor, factor
    return scales
