"""Gibbs sampling: from a target to its chains, and from those to a trace."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import checked_floats
from probkern._core.threads import serial_blas
from probkern._core.types import Floats, Seed
from probkern.bayesnet._network import BayesianNetwork
from probkern.mcmc._arguments import THIN, WARM_UP, checked_init, checked_names
from probkern.mcmc._driver import Chain, Driver, streams
from probkern.mcmc._gibbs_conditionals import METROPOLIS_STATS, ConditionalChain, Conditionals
from probkern.mcmc._gibbs_mixture import BayesianGaussianMixture
from probkern.mcmc._gibbs_network import ExactChain, network_chains
from probkern.mcmc._gibbs_sweeps import NormalSweeper, Sweeper
from probkern.mcmc._trace import Trace
from probkern.stats._multivariate_normal import as_multivariate_normal


def gibbs(
    target: Any,
    init: ArrayLike | None = None,
    draws: int = 1000,
    *,
    chains: int = 4,
    warmup: int = 1000,
    thin: int = 1,
    evidence: Mapping[str, Any] | None = None,
    log_density: Callable[[Floats], float] | None = None,
    bounds: Any = None,
    names: Sequence[str] | None = None,
    rng: Seed = None,
    progress: bool | str = "auto",
) -> Trace:
    """Draw each block of coordinates in turn, given the rest. `target` is one of:

    - A list of blocks (coordinates, draw), where `draw(x, rng)` returns the block's new values. A block whose draw
      is None takes a Metropolis step on `log_density`, within `bounds`. It needs `init`: a point, or one per chain.
    - A frozen multivariate normal. `init` is optional.
    - A `BayesianGaussianMixture`.
    - A `BayesianNetwork`, with `evidence` as for its `query`. The trace has the unobserved variables' state codes.

    Each of the `warmup` discarded draws and the `draws` kept ones takes `thin` sweeps.
    """
    WARM_UP.check("warmup", warmup)
    THIN.check("thin", thin)
    *sources, shared = streams(rng, chains)
    options = {"init": init, "evidence": evidence, "log_density": log_density, "bounds": bounds}

    def allow(kind: str, *allowed: str) -> None:
        for name, value in options.items():
            if value is not None and name not in allowed:
                raise ValueError(f"{name} does not apply to {kind}.")

    def native(sweepers: Sequence[Chain], own_names: list[str]) -> Driver:
        chosen = checked_names(own_names if names is None else names, len(own_names))
        alarm: list[BaseException] = []
        for sweeper in sweepers:
            if isinstance(sweeper, Sweeper):
                sweeper.alarm = alarm
        return Driver(sweepers, chosen, {}, draws, True, progress)

    if isinstance(target, BayesianNetwork):
        allow("a network, which takes its observations as evidence=", "evidence")
        model = target._inference.model
        sweepers, free = network_chains(target, evidence, sources, shared, thin)
        driver = native(sweepers, [model.names[v] for v in free])
        driver.states = {name: model.nodes[v].states for name, v in zip(driver.names, free, strict=True)}
        driver.info["exact"] = isinstance(sweepers[0], ExactChain)
        warmup = 0 if driver.info["exact"] else warmup
    elif isinstance(target, BayesianGaussianMixture):
        allow("a BayesianGaussianMixture")
        driver = native([target._chain(source, thin) for source in sources], target.names)
        driver.finish = target._finish
    elif as_multivariate_normal(target) is not None:
        allow("a multivariate normal", "init")
        with serial_blas(dim := np.shape(target.mean)[-1]):
            driver = native(_normal_chains(target, init, sources, thin), checked_names(None, dim))
    elif isinstance(target, list | tuple):
        allow("a list of blocks", "init", "log_density", "bounds")
        starts = _starts(init, chains)
        blocks = Conditionals(target, checked_names(names, starts.shape[1]), log_density, bounds)
        walkers = [ConditionalChain(blocks, i, starts[i], source, thin, warmup) for i, source in enumerate(sources)]
        driver = Driver(walkers, blocks.names, METROPOLIS_STATS if blocks.walks else {}, draws, False, progress)
    else:
        raise TypeError(
            "target must be a list of (coordinates, draw) blocks, a frozen multivariate normal, a "
            f"BayesianGaussianMixture or a BayesianNetwork, not {type(target).__name__}."
        )
    with driver.recoverable():
        driver.burn_in(warmup)
        return driver.sample()


def _starts(init: ArrayLike | None, n_chains: int, dim: int | None = None) -> Floats:
    if init is None:
        raise ValueError("A list of blocks needs init: a starting point, or one for each chain.")
    return checked_floats(checked_init(init, n_chains), "init", (n_chains, dim))


def _normal_chains(normal: Any, init: ArrayLike | None, sources: list[np.random.Generator], thin: int) -> list[Chain]:
    """They run on standardised coordinates, and start from exact draws unless told otherwise."""
    if np.ndim(normal.mean) != 1 or np.ndim(normal.cov) != 2:
        raise ValueError("target must be one multivariate normal, not a stack of them.")
    mean = checked_floats(normal.mean, "mean", (None,))
    scales, dim = np.sqrt(np.diag(normal.cov)), len(mean)
    divisors = np.where(scales > 0, scales, 1)
    variances, axes = np.linalg.eigh(normal.cov / divisors / divisors[:, None])
    if variances[0] <= 1e-14 * dim * variances[-1]:
        raise ValueError("The covariance is singular, so no coordinate could move alone. Use rvs for exact draws.")
    precision = (axes / variances) @ axes.T
    slopes, spreads = np.eye(dim) - precision / np.diag(precision)[:, None], np.diag(precision) ** -0.5
    if init is None:
        starts = np.array([axes @ source.normal(0, np.sqrt(variances)) for source in sources])
    else:
        starts = (_starts(init, len(sources), dim) - mean) / scales
    return [NormalSweeper(s, thin, mean, scales, slopes, spreads, z) for s, z in zip(sources, starts, strict=True)]
