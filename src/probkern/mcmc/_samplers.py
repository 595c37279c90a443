"""NUTS, HMC and Metropolis-Hastings: their arguments, and the order of a run."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import AUTO, BOOLEAN, POSITIVE, Domain, integer_between, one_of
from probkern._core.threads import serial_blas
from probkern._core.types import Floats, Seed
from probkern.mcmc import _gradient_check
from probkern.mcmc._arguments import THIN, WARM_UP
from probkern.mcmc._driver import Driver
from probkern.mcmc._hamiltonian import Hamiltonian, Hmc, Nuts
from probkern.mcmc._random_walk import Proposing, RandomWalk
from probkern.mcmc._setting import Setting
from probkern.mcmc._trace import Trace
from probkern.mcmc._walker import Walker
from probkern.mcmc._warm_up import USUAL_PATH, first_shape, warm_up_hamiltonian, warm_up_random_walk

RATE = Domain("a number between 0 and 1", lambda x: isinstance(x, Real) and 0 < float(x) < 1)


def nuts(
    target: Any,
    init: ArrayLike | None = None,
    draws: int = 1000,
    chains: int = 4,
    bounds: Any = None,
    names: Sequence[str] | None = None,
    rng: Seed = None,
    *,
    warmup: int | str = "auto",
    target_accept: float | str = "auto",
    max_depth: int = 10,
    metric: str = "auto",
    data: Any = None,
    check_gradient: bool = True,
    progress: bool | str = "auto",
) -> Trace:
    """Draw by the No-U-Turn sampler.

    `target` is a function x -> (log density, gradient), a compiled function (with its `data`), a `GLM`, or a
    continuous distribution or mixture of probkern's. `init` is one point or one per chain; only functions need it.
    `bounds` has a (low, high) pair per coordinate, with None for no limit.

    `warmup="auto"` lasts until the metric and the log densities have settled, or for 1,000 transitions. `metric` is
    "diagonal", "low_rank", or by "auto" whichever fits held-out draws better. A trajectory has at most
    2 ** `max_depth` steps. `target_accept="auto"` is 0.8, or 0.95 for a target that is far from normal.
    """
    integer_between(1, 30).check("max_depth", max_depth)
    setting = Setting(target, init, chains, bounds, names, data, rng, wants_gradient=True)
    build = partial(Nuts, max_depth=max_depth)
    return _hamiltonian(setting, build, draws, warmup, target_accept, metric, check_gradient, progress, False)


def hmc(
    target: Any,
    init: ArrayLike | None = None,
    draws: int = 1000,
    chains: int = 4,
    bounds: Any = None,
    names: Sequence[str] | None = None,
    rng: Seed = None,
    *,
    warmup: int | str = "auto",
    target_accept: float | str = "auto",
    path_length: float | str = "auto",
    metric: str = "auto",
    data: Any = None,
    check_gradient: bool = True,
    progress: bool | str = "auto",
) -> Trace:
    """Draw by Hamiltonian Monte Carlo. The arguments are those of `nuts`, but for `path_length`.

    That is in standard deviations under the metric, and by "auto" 1.8 of the widest direction's. Each path is from
    0.3 to 1.7 times as long, in at most 1,024 steps.
    """
    (AUTO | POSITIVE).check("path_length", path_length)
    setting = Setting(target, init, chains, bounds, names, data, rng, wants_gradient=True)
    sets_length = isinstance(path_length, str)
    build = partial(Hmc, path_length=USUAL_PATH if sets_length else float(path_length))
    return _hamiltonian(setting, build, draws, warmup, target_accept, metric, check_gradient, progress, sets_length)


def metropolis(
    target: Any,
    init: ArrayLike | None = None,
    draws: int = 5000,
    chains: int = 4,
    bounds: Any = None,
    names: Sequence[str] | None = None,
    rng: Seed = None,
    *,
    warmup: int | str = "auto",
    thin: int = 1,
    proposal: Callable[..., Any] | None = None,
    data: Any = None,
    progress: bool | str = "auto",
) -> Trace:
    """Draw by Metropolis-Hastings. The arguments are those of `nuts`, but a function may return its log density alone.

    By default a step is normal, with a covariance that is learnt during warm-up. Or else proposal(x, rng) returns
    (new x, log q(x | new x) - log q(new x | x)), or an array with new x alone if q is symmetric. A proposal outside
    `bounds` is rejected. Each draw takes `thin` steps.
    """
    THIN.check("thin", thin)
    if not (proposal is None or callable(proposal)):
        raise TypeError(f"proposal must be a function (x, rng) -> (new x, log ratio), not {type(proposal).__name__}.")
    total, has_proposal = _total(warmup), proposal is not None
    setting = Setting(target, init, chains, bounds, names, data, rng, wants_gradient=False, keeps_bounds=has_proposal)
    build: Any = RandomWalk if proposal is None else partial(Proposing, proposal=proposal, bounds=setting.bounds)
    walkers = _walkers(setting, setting.first_states(), build)
    driver = _driver(setting, walkers, draws, progress, calls_python=has_proposal)
    with driver.recoverable():
        if has_proposal:
            driver.info["warmup"] = 1000 if total is None else total
            driver.burn_in(driver.info["warmup"])
        else:
            warm_up_random_walk(driver, walkers, setting, total)
        for walker in walkers:
            walker.thin = thin
        return _sampled(driver, setting, walkers)


def _hamiltonian(
    setting: Setting,
    build: Callable[..., Hamiltonian],
    draws: int,
    warmup: int | str,
    target_accept: float | str,
    metric: str,
    check_gradient: bool,
    progress: bool | str,
    sets_length: bool,
) -> Trace:
    (AUTO | RATE).check("target_accept", target_accept)
    rate = None if isinstance(target_accept, str) else target_accept
    one_of("auto", "diagonal", "low_rank").check("metric", metric)
    BOOLEAN.check("check_gradient", check_gradient)

    def check(point: Floats, scales: Floats) -> None:
        if check_gradient and setting.native is None:
            _gradient_check.check_gradient(setting, point, scales)

    total, states = _total(warmup), setting.first_states()
    walkers = _walkers(setting, states, build)
    driver = _driver(setting, walkers, draws, progress, calls_python=False)
    with serial_blas(setting.dim):
        shape = first_shape(setting, np.array([gradient for _, gradient, _ in states]), metric)
    check(setting.starts[0], shape.scales)
    with driver.recoverable():
        shape = warm_up_hamiltonian(driver, walkers, shape, total, metric, rate, check, sets_length)
        driver.info["metric_rank"] = len(shape.stretches)
        return _sampled(driver, setting, walkers)


def _total(warmup: int | str) -> int | None:
    (AUTO | WARM_UP).check("warmup", warmup)
    return None if isinstance(warmup, str) else int(warmup)


def _walkers(setting: Setting, states: list[Any], build: Callable[..., Any]) -> list[Any]:
    alarm: list[BaseException] = []
    return [build(setting.target, *state, stream, alarm) for state, stream in zip(states, setting.streams, strict=True)]


def _driver(
    setting: Setting, walkers: Sequence[Walker], draws: int, progress: bool | str, calls_python: bool
) -> Driver:
    release_gil = not (calls_python or setting.target.needs_gil)
    driver = Driver(walkers, setting.names, walkers[0].stat_types, draws, release_gil, progress)
    driver.info["warmup"], driver.finish, driver.log_jacobians = 0, setting.finish, setting.log_jacobians
    return driver


def _sampled(driver: Driver, setting: Setting, walkers: Sequence[Walker]) -> Trace:
    trace = driver.sample()
    trace.info["n_evaluations"] = setting.n_evaluations + sum(walker.n_evaluations for walker in walkers)
    return trace
