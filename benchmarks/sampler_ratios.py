"""Effective draws per gradient and per second, beside nutpie, BlackJAX and emcee. Prints Markdown.

The figure is the worst coordinate's bulk ESS of 4 x 1,000 draws, with warm-up counted and compilation left out.
Each is a geometric mean over seeds. The reference posteriors need PROBKERN_TEST_DATA.
"""

import argparse
import os
import sys
import time
import timeit
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numba
import numpy as np
from harness import jax
from report import print_table

import probkern
from probkern import mcmc

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import posteriors

DOUBLES = numba.types.CPointer(numba.float64)
SIGNATURE = numba.int64(numba.uint64, DOUBLES, DOUBLES, DOUBLES, numba.types.voidptr)


def compiled(density, data, bounds):
    """On free coordinates, so that all samplers see the same function."""
    inner = numba.njit(density, error_model="numpy", fastmath={"reassoc", "contract"})
    kinds = np.array([(low is not None) + (high is not None) for low, high in bounds])

    @numba.cfunc(SIGNATURE, error_model="numpy")
    def function(dim, free, out, log_density, _):
        u, gradient = numba.carray(free, dim), numba.carray(out, dim)
        x = np.where(kinds == 0, u, np.where(kinds == 1, np.exp(u), 1 / (1 + np.exp(-u))))
        total = inner(x, gradient, data)
        for j in range(dim):
            if kinds[j] > 0:
                slope = x[j] if kinds[j] == 1 else x[j] * (1 - x[j])
                gradient[j] = gradient[j] * slope + (1 if kinds[j] == 1 else 1 - 2 * x[j])
                total += np.log(slope)
        log_density[0] = total
        return 0 if np.isfinite(total + gradient.sum()) else 1

    return function


def with_ours(target, init, seed, sampler=mcmc.nuts):
    trace = sampler(target, init, rng=seed)
    return trace.draws, trace.info["n_evaluations"]


@numba.cfunc(numba.int64(numba.uint64, numba.uint64, DOUBLES, DOUBLES, numba.types.voidptr))
def identity(dim, _, x, out, data):
    numba.carray(out, dim)[:] = numba.carray(x, dim)
    return 0


def with_nutpie(function, init, seed, low_rank):
    """Through the class that it has for compiled PyMC models."""
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

    d = len(init)
    model = CompiledPyMCModel(
        dims={},
        compiled_logp_func=function,
        compiled_expand_func=identity,
        initial_point_func=lambda _: np.array(init, float),
        shared_data={},
        shared_var_keys={},
        user_data=np.zeros(1),
        n_expanded=d,
        shape_info=(["x"], [slice(0, d)], [(d,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=d,
        _shapes={"x": (d,)},
        _coords={},
    )
    settings = {"chains": 4, "cores": probkern.get_num_threads(), "seed": seed + 1, "progress_bar": False}
    trace = nutpie.sample(model, low_rank_modified_mass_matrix=low_rank, **settings)
    return trace.posterior.x.values, int(trace.sample_stats.n_steps.sum() + trace.warmup_sample_stats.n_steps.sum())


def blackjax_for(log_density, init, is_diagonal):
    import blackjax

    @jax().jit
    def chain(key):
        warm_up = blackjax.window_adaptation(blackjax.nuts, log_density, is_mass_matrix_diagonal=is_diagonal)
        (state, settings), _ = warm_up.run(key, init, num_steps=500)
        step = blackjax.nuts(log_density, **settings).step
        keys = jax().random.split(jax().random.fold_in(key, 1), 1000)
        return jax().lax.scan(lambda state, key: (new := step(key, state)[0], new.position), state, keys)[1]

    chain(jax().random.key(0)).block_until_ready()
    return lambda seed: (np.array([chain(key) for key in jax().random.split(jax().random.key(seed), 4)]), 1)


def with_emcee(log_density, init, seed):
    """Its walkers are not independent chains, so its own autocorrelation time gives the ESS."""
    import emcee

    np.random.seed(seed)
    n, n_steps = max(32, 2 * len(init)), 800 * len(init)
    sampler = emcee.EnsembleSampler(n, len(init), log_density)
    sampler.run_mcmc(init + 0.1 * np.random.normal(size=(n, len(init))), n_steps // 10, thin_by=10)
    burnt = n_steps // 100
    return (n_steps // 10 - burnt) * n / sampler.get_autocorr_time(discard=burnt, tol=0).max(), n_steps * n


def with_metropolis(log_density, init, seed):
    """About as many steps as emcee, thinned alike. Fewer would be too short for its estimate of its ESS."""
    n_draws = 20 * len(init) * max(32, 2 * len(init))
    return with_ours(log_density, init, seed, partial(mcmc.metropolis, draws=n_draws, thin=10))


def rates(run, n_seeds):
    """ESS per 1,000 evaluations, and per second."""
    results = []
    for seed in range(n_seeds):
        began = time.perf_counter()
        draws, n_evaluations = run(seed)
        seconds, ess = time.perf_counter() - began, mcmc.ess(draws).min() if np.ndim(draws) else draws
        results.append((1e3 * ess / n_evaluations, ess / seconds))
    return [geometric_mean(column) for column in zip(*results, strict=True)]


def nutpie_runs(function, init):
    return [partial(with_nutpie, function, init, low_rank=low_rank) for low_rank in (False, True)]


def reference_posteriors(n_seeds):
    rows = []
    for name in posteriors.NAMES:
        posterior = posteriors.load(os.environ["PROBKERN_TEST_DATA"], name)
        function, init = compiled(*posterior[:3]), np.zeros(len(posterior.bounds))
        ours, default, low_rank = (
            rates(run, n_seeds) for run in (partial(with_ours, function, init), *nutpie_runs(function, init))
        )
        best = np.maximum(default, low_rank)
        rows.append([name, ours[0], default[0], low_rank[0], ours[0] / default[0], *ours / best])
    rows.append(["geometric mean", *(geometric_mean(column) for column in list(zip(*rows, strict=True))[1:])])
    header = ["posterior", "ESS per 1,000 gradients", "nutpie", "nutpie, low rank", "over default", "over the better"]
    print_table([*header, "ESS per second, over the better"], rows)


def glm_density(x, gradient, data):
    X, y, is_logistic = data
    eta = X @ x
    means = 1 / (1 + np.exp(-eta)) if is_logistic else np.exp(eta)
    gradient[:] = (y - means) @ X - x / 6.25
    return y @ eta - (np.logaddexp(0, eta) if is_logistic else means).sum() - x @ x / 12.5


def regressions(n_seeds):
    """The peers get standardised columns and a normal prior about as weak as ours."""
    rows, jnp = [], jax().numpy
    for family, n, d, correlation in [("logistic", 200, 3, 0), ("logistic", 1000, 25, 0.9), ("poisson", 5000, 10, 0.5)]:
        rng, is_logistic = np.random.default_rng(0), family == "logistic"
        X = np.sqrt(1 - correlation) * rng.normal(size=(n, d)) + np.sqrt(correlation) * rng.normal(size=(n, 1))
        eta = X @ rng.normal(size=d) / d**0.5 / (1 if is_logistic else 3)
        y = (rng.random(n) < 1 / (1 + np.exp(-eta)) if is_logistic else rng.poisson(np.exp(eta))).astype(float)
        design, init = np.column_stack([np.ones(n), X]), np.zeros(d + 1)

        def log_density(x, design=design, y=y, is_logistic=is_logistic):
            eta = design @ x
            return y @ eta - (jnp.logaddexp(0, eta) if is_logistic else jnp.exp(eta)).sum() - x @ x / 12.5

        function = compiled(glm_density, (design, y, is_logistic), [(None, None)] * (d + 1))
        ours = rates(lambda seed, X=X, y=y, family=family: with_ours(mcmc.GLM(X, y, family), None, seed), n_seeds)
        same_function = rates(partial(with_ours, function, init), n_seeds)[1]
        nutpie = max(rates(run, n_seeds)[1] for run in nutpie_runs(function, init))
        blackjax = max(rates(blackjax_for(log_density, jnp.asarray(init), each), 1)[1] for each in (True, False))
        rows.append(
            [f"{family}, {n} x {d}", *ours, ours[1] / nutpie, ours[1] / blackjax, same_function / max(nutpie, blackjax)]
        )
    header = ["GLM", "ESS per 1,000 gradients", "per second", "over nutpie", "over BlackJAX"]
    print_table([*header, "as a compiled target, over the better"], rows)


def python_targets(n_seeds):
    rows = []
    for d in (2, 10, 30):
        root = np.random.default_rng(0).normal(size=(d, d))
        precision, init = root @ root.T + 0.3 * np.eye(d), np.zeros(d)

        def with_gradient(x, precision=precision):
            gradient = -(precision @ x)
            return 0.5 * float(x @ gradient), gradient

        def log_density(x, precision=precision):
            return -0.5 * float(x @ precision @ x)

        per_gradient, per_second = rates(partial(with_ours, with_gradient, init), n_seeds)
        own = (
            1e3 * per_gradient / per_second - 1e6 * min(timeit.repeat(partial(with_gradient, init), number=1000)) / 1000
        )
        ours = rates(partial(with_metropolis, log_density, init), 1)[1]
        rows.append([str(d), own, ours / rates(partial(with_emcee, log_density, init), 1)[1]])
    print_table(["coordinates", "our µs per evaluation in NUTS", "Metropolis over emcee, ESS per second"], rows)


def main():
    parts = {"posteriors": reference_posteriors, "glm": regressions, "python": python_targets}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=" or ".join(parts))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        parts[name](options.seeds)


if __name__ == "__main__":
    main()
