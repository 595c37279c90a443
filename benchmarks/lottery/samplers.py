"""Whole short runs of the samplers. These compare equal work; sampler_ratios.py compares effective draws."""

import emcee
import numba
import numpy as np
from harness import OURS
from sampler_ratios import SIGNATURE, with_nutpie

from lottery.ticket import Race, call
from probkern import mcmc

NUTPIE_DEFAULTS = {"chains": 4, "warmup": 400, "draws": 1000}


@numba.cfunc(SIGNATURE)
def autoregression(dim, point, out, log_density, _):
    """Each coordinate is half the last one, plus a t with 7 degrees of freedom. One compilation serves any dim."""
    x, gradient = numba.carray(point, dim), numba.carray(out, dim)
    log_density[0] = 0
    for j in range(len(x)):
        noise = x[j] - (x[j - 1] / 2 if j else 0)
        log_density[0] -= 4 * np.log1p(noise**2 / 7)
        gradient[j] = -8 * noise / (7 + noise**2)
        if j:
            gradient[j - 1] -= gradient[j] / 2
    return 0


def nuts_race(init):
    """Equal chains, warm-up and draws. Both end in ArviZ's container, as that is what nutpie returns."""
    return {
        OURS: lambda: mcmc.nuts(autoregression, init, rng=0, **NUTPIE_DEFAULTS).to_arviz(),
        "nutpie": lambda: with_nutpie(autoregression, init, seed=0, low_rank=False),
    }


def metropolis_race(t, init):
    """Equally many proposals, of which half are warm-up."""
    n_walkers, n_steps = max(32, 2 * len(init)), t.count("2 x {} steps a walker", 10, 1000)
    starts, per_chain = init + 0.1 * t.rng.normal(size=(n_walkers, len(init))), n_walkers * n_steps // 4

    def log_density(x):
        return -0.5 * float(x @ x)

    def theirs():
        sampler = emcee.EnsembleSampler(n_walkers, len(init), log_density)
        sampler.run_mcmc(starts, 2 * n_steps)
        return sampler.get_chain(discard=n_steps)

    return {OURS: lambda: mcmc.metropolis(log_density, starts[:4], per_chain, warmup=per_chain, rng=0), "emcee": theirs}


@call
def sampler_runs(t):
    sampler, init = t.pick("nuts", "metropolis"), t.rng.normal(size=t.count("{} coordinates", 1, 30))
    return Race(nuts_race(init) if sampler == "nuts" else metropolis_race(t, init), (), None)
