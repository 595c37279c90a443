"""NUTS, HMC and Metropolis against closed forms and reference posteriors."""

import os

import numpy as np
import posteriors
import pytest
from helpers import assert_same_bits, random_covariance
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats as scipy_stats

from probkern import mcmc, stats
from probkern.mixture import GaussianMixture, Mixture

each_sampler = pytest.mark.parametrize("sampler", [mcmc.nuts, mcmc.hmc, mcmc.metropolis], ids=lambda f: f.__name__)
unwarned = pytest.mark.filterwarnings("ignore::probkern.exceptions.ConvergenceWarning")


def gaussian(mean, cov):
    sd = np.sqrt(np.diag(cov))
    precision = np.linalg.inv(cov / np.outer(sd, sd))

    def target(x):
        pull = precision @ (z := (x - mean) / sd)
        return -0.5 * z @ pull, -pull / sd

    return target


def assert_moments(draws, mean, sd):
    assert (abs(draws.mean(axis=(0, 1)) - mean) < 4 * mcmc.mcse(draws)).all()
    assert (abs(draws.std(axis=(0, 1)) - sd) < 4 * mcmc.mcse(draws, "sd")).all()


@unwarned
@pytest.mark.parametrize("name", posteriors.NAMES)
def test_reference_posteriors(name, table):
    posterior = posteriors.load(os.environ["PROBKERN_TEST_DATA"], name)
    draws = posterior.reported(mcmc.nuts(posterior, posterior.init, bounds=posterior.bounds, rng=0).draws)
    mean, sd, error, sd_error = np.array(
        [[p[k] for k in ("mean", "sd", "mcse", "mcse_sd")] for p in posterior.reference.values()]
    ).T
    assert (abs(draws.mean(axis=(0, 1)) - mean) < 4 * np.hypot(error, mcmc.mcse(draws))).all()
    assert (abs(draws.std(axis=(0, 1)) - sd) < 4 * np.hypot(sd_error, mcmc.mcse(draws, "sd"))).all()
    assert mcmc.ess(draws).min() > 1000


@each_sampler
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), d=st.integers(1, 5))
def test_gaussians_in_any_units(sampler, seed, d):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.uniform(-5, 5, d)
    mean, cov = rng.normal(size=d) * 10 * units, random_covariance(rng, d) * np.outer(units, units)
    assert_moments(sampler(gaussian(mean, cov), units, rng=seed).draws, mean, np.sqrt(np.diag(cov)))


@unwarned
@each_sampler
@pytest.mark.parametrize(
    "dist",
    [stats.gamma([0.7, 3], 5), stats.beta(0.5, 2, -1, 3), stats.laplace(3, 2), stats.uniform(), stats.lognorm(0.4)],
    ids=repr,
)
def test_long_runs_have_the_whole_distribution_right(sampler, dist):
    draws = sampler(dist, draws=40_000, rng=0).draws
    assert_moments(draws, dist.mean(), dist.std())
    for q in (0.01, 0.3, 0.95):
        assert_moments(1.0 * (draws < dist.ppf(q)), q, np.sqrt(q * (1 - q)))


@pytest.mark.parametrize("sampler", [mcmc.nuts, mcmc.hmc])
def test_steps_that_follow_a_normal_keep_the_targets_skew(sampler):
    dist = stats.gamma([25, 40, 60])
    trace = sampler(dist, draws=100_000, rng=0)
    assert trace.stats["n_steps"].mean() < 3.1
    assert_moments(trace.draws, dist.mean(), dist.std())
    for q in (0.002, 0.5, 0.998):
        assert_moments(1.0 * (trace.draws < dist.ppf(q)), q, np.sqrt(q * (1 - q)))


@unwarned
@each_sampler
def test_vector_distributions_and_mixtures(sampler, rng):
    normal = stats.multivariate_normal([1, -2, 3], random_covariance(rng, 3))
    fitted = GaussianMixture.from_parameters([0.3, 0.7], [[0, 0], [2, 1]], [[1, 1], [1, 0.5]], "diag")
    mixture, shares = Mixture([stats.gamma(2), stats.norm(3, 1)], [0.4, 0.6]), stats.dirichlet([1, 2, 5])
    for target, mean, variance in [
        (normal, normal.mean, np.diag(normal.cov)),
        (stats.multivariate_t([1, 2], np.eye(2), 10), [1, 2], 1.25),
        (fitted, [1.4, 0.7], [1.84, 0.86]),
        (mixture, mixture.mean(), mixture.var()),
        (shares, shares.mean(), shares.var()),
    ]:
        assert_moments(sampler(target, draws=10_000, rng=0).draws, mean, np.sqrt(variance))


@unwarned
@each_sampler
def test_bounds_of_every_kind(sampler):
    bounds = [(0, None), (-np.inf, -3), (1e6, 1e6 + 1e-3), None]
    mean = np.array([-5, 0, 1e6, 0])
    target = gaussian(mean, np.diag([1, 1, 1e-6, 1]))
    trace = sampler(target, [1, -4, 1e6 + 5e-4, 0], bounds=bounds, names=list("abcd"), rng=0)
    truth = scipy_stats.truncnorm([5, -np.inf, 0, -np.inf], [np.inf, -3, 1, np.inf], mean, [1, 1, 1e-3, 1])
    assert_moments(trace.draws, truth.mean(), truth.std())
    assert ((trace.draws > [0, -np.inf, 1e6, -np.inf]) & (trace.draws < [np.inf, -3, 1e6 + 1e-3, np.inf])).all()
    assert_allclose(trace.stats["lp"][1, :50], [target(x)[0] for x in trace.draws[1, :50]], atol=1e-10)
    assert trace.names == tuple("abcd")


@unwarned
def test_mass_piled_at_the_bounds_stays_inside():
    draws = mcmc.nuts(stats.beta(0.05, 0.05), draws=5000, rng=0).draws
    assert 0 < draws.min() < draws.max() < 1
    # Floats cannot show the 8% of that one which lies within 1e-16 of 1.
    assert_moments(mcmc.nuts(stats.beta(0.3, 0.3), draws=5000, rng=0).draws, 0.5, scipy_stats.beta(0.3, 0.3).std())


def test_bounds_cut_a_native_target():
    assert_moments(
        mcmc.nuts(stats.norm(), bounds=[(2, 3)], rng=0).draws,
        *np.sqrt(np.power(scipy_stats.truncnorm(2, 3).stats(), [2, 1])),
    )


def test_the_metric_takes_directions_only_where_they_help(rng):
    spikes = rng.normal(size=(40, 2))
    for cov, rank in [(np.diag(rng.uniform(0.1, 100, 40)), 0), (np.eye(40) + 30 * spikes @ spikes.T, 2)]:
        trace = mcmc.nuts(stats.multivariate_normal(cov=cov), rng=0)
        assert (trace.info["metric_rank"] >= rank) if rank else trace.info["metric_rank"] == 0
        assert mcmc.ess(trace).min() / trace.info["n_evaluations"] > 0.08


def test_a_proposal_of_the_callers_gets_the_hastings_correction():
    def multiply(x, rng):
        step = rng.normal()
        return x * np.exp(step), step

    def log_gamma(x):
        return 2 * np.log(x[0]) - x[0]

    assert_moments(mcmc.metropolis(log_gamma, 1, proposal=multiply, rng=0).draws, 3, 3**0.5)
    trace = mcmc.metropolis(log_gamma, 1, bounds=[(0, None)], proposal=lambda x, rng: x + 4 * rng.normal(), rng=0)
    assert_moments(trace.draws, 3, 3**0.5)


@unwarned
@each_sampler
def test_a_seed_gives_the_same_draws_on_any_threads(sampler, rng, on_thread_counts):
    glm = mcmc.GLM(rng.normal(size=(500, 3)), rng.integers(2, size=500))
    assert_same_bits(on_thread_counts(lambda: [sampler(glm, draws=300, rng=5).draws]))
    assert_array_equal(sampler(glm, draws=50, rng=5).draws, sampler(glm, draws=300, rng=5).draws[:, :50])


@unwarned
@each_sampler
@pytest.mark.parametrize("warmup", [0, 1, 7, 31, 45, 200])
@pytest.mark.parametrize("chains", [1, 3])
def test_any_warm_up_and_number_of_chains(sampler, warmup, chains):
    trace = sampler(gaussian(np.zeros(2), np.eye(2)), [0, 0], 5, chains, warmup=warmup, rng=0)
    assert (trace.draws.shape, trace.info["warmup"]) == ((chains, 5, 2), warmup)
    assert all(values.shape == (chains, 5) for values in trace.stats.values())


@pytest.mark.parametrize("family", ["gaussian", "logistic", "poisson"])
def test_a_glm_in_wild_units_centres_on_its_likelihood(family, rng):
    Z, truth = rng.normal(size=(3000, 3)), np.array([0.5, -0.3, 0.1])
    eta, units = Z @ truth, np.array([1e-6, 1, 1e6])
    y = {
        "gaussian": rng.normal(eta),
        "logistic": rng.random(3000) < 1 / (1 + np.exp(-eta)),
        "poisson": rng.poisson(np.exp(eta)),
    }
    slopes = mcmc.nuts(mcmc.GLM((Z + 1e4) * units, y[family], family), rng=0).draws[..., 1:4] * units
    assert (abs(slopes.mean(axis=(0, 1)) - truth) < 4 * slopes.std(axis=(0, 1))).all()
    assert_allclose(slopes.std(axis=(0, 1)), (2 if family == "logistic" else 1) / 3000**0.5, rtol=0.2)
