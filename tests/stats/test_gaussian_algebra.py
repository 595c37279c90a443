import pickle
import tracemalloc

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

from probkern import stats

mvn = stats.multivariate_normal


def random_cov(rng, d, stack=()):
    root = rng.normal(size=(*stack, d, d + 2))
    return root @ root.mT


def exact(array):
    return mp.matrix(np.asarray(array, dtype=float).tolist())


def floats(matrix):
    return np.array(matrix.tolist(), dtype=float)


@mp.workdps(120)
def exact_conditional(mean, cov, given, values):
    rest = np.delete(np.arange(len(mean)), given)
    gain = exact(cov[np.ix_(rest, given)]) * exact(cov[np.ix_(given, given)]) ** -1
    centre = exact(mean[rest]) + gain * (exact(values) - exact(mean[given]))
    return floats(centre)[:, 0], floats(exact(cov[np.ix_(rest, rest)]) - gain * exact(cov[np.ix_(given, rest)]))


@mp.workdps(120)
def exact_posterior(mean, cov, W, b, noise, y):
    mean, cov, W, b, noise, y = map(exact, (mean, cov, W, b, noise, y))
    spread, surprise = W * cov * W.T + noise, y - W * mean - b
    gain = cov * W.T * spread**-1
    evidence = -(mp.log(mp.det(2 * mp.pi * spread)) + (surprise.T * spread**-1 * surprise)[0]) / 2
    return floats(mean + gain * surprise)[:, 0], floats(cov - gain * W * cov), float(evidence)


def assert_is_normal(dist, mean, cov, tolerance=1e-12):
    """Errors are in standard deviations, beyond the rounding of the mean itself."""
    sd = np.sqrt(np.diagonal(cov))
    assert (np.abs(dist.mean - mean) <= tolerance * (sd + 0.01 * np.abs(mean))).all()
    assert (np.abs(dist.cov - cov) <= tolerance * np.outer(sd, sd)).all()


@pytest.mark.parametrize("seed", range(12))
def test_conditioning_is_right_in_any_units_and_at_any_offset(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(2, 9)
    units = 10.0 ** rng.integers(-30, 30, d)
    mean, cov = rng.normal(size=d) * units * 10.0 ** (seed % 3 * 5), random_cov(rng, d) * np.outer(units, units)
    given = rng.permutation(d)[: rng.integers(1, d)]
    values = mvn(mean, cov).rvs(3, rng=rng)[:, given]
    result = mvn.condition(given, values, mean, cov)
    for row, centre in zip(values, result.mean, strict=True):
        assert_is_normal(mvn(centre, result.cov), *exact_conditional(mean, cov, given, row))


def test_the_conditional_density_is_the_joint_over_the_marginal(rng, isa):
    mean, cov, x = rng.normal(size=5), random_cov(rng, 5), rng.normal(size=(101, 5))
    expected = scipy.stats.multivariate_normal.logpdf(x, mean, cov)
    expected -= scipy.stats.multivariate_normal.logpdf(x[:, [4, 1]], mean[[4, 1]], cov[np.ix_([4, 1], [4, 1])])
    assert_allclose(mvn(mean, cov).condition([-1, 1], x[:, [4, 1]]).logpdf(x[:, [0, 2, 3]]), expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("dimensions", "shape", "stack"),
    [(0, (), ()), ([0], (1,), ()), (0, (4,), (4,)), ([0, 1], (2,), ()), ([0, 1], (1, 2), (1,)), ([0, 1], (0, 2), (0,))],
)
def test_rows_of_values_become_a_stack(dimensions, shape, stack):
    result = mvn(cov=[1, 2, 3]).condition(dimensions, np.ones(shape, int))
    assert result.mean.shape == (*stack, 3 - np.size(dimensions))
    assert result.marginal([0]).mean.shape == (*stack, 1)


def test_a_stack_conditions_member_by_member(rng):
    means, covs, values = rng.normal(size=(3, 4)), random_cov(rng, 4, (3,)), rng.normal(size=(5, 1, 2))
    covs[1] = np.nan
    result = mvn(means, covs).condition([0, 2], values)
    assert np.isnan(result.mean[:, 1]).all() and np.isnan(result.entropy()[:, 1]).all()
    for k in (0, 2):
        assert_is_normal(
            mvn(result.mean[4, k], result.cov[k]), *exact_conditional(means[k], covs[k], [0, 2], values[4, 0])
        )


def test_singular_covariances_condition_on_their_support():
    root = np.array([[1, 0, 0], [0, 1e6, 0], [1e-6, 1e-6, 0], [1, 0, 2], [0, 0, 0]])
    dist = mvn([0, 0, 0, 0, 7], root @ root.T, allow_singular=True)
    determined = dist.condition([0, 1], [1, 2e6])
    assert_allclose(determined.mean, [3e-6, 1, 7], rtol=1e-13)
    assert_allclose(determined.cov, np.diag([0, 4, 0]), rtol=1e-13)
    redundant = dist.condition([0, 1, 2, 4], [[1, 2e6, 3e-6, 7], [1, 2e6, 4e-6, 7], [1, 2e6, 3e-6, 8]])
    assert_allclose(redundant.mean[:, 0], [1, np.nan, np.nan], rtol=1e-13)
    assert_allclose(redundant.cov, [[4]], rtol=1e-13)
    assert dist.condition(2, 0.0).cov_object.rank == 2
    stacked = mvn(cov=[np.ones((2, 2)), [[1, 0.5], [0.5, 1]]], allow_singular=True).condition(0, 2.0)
    assert_allclose([stacked.mean[:, 0], stacked.cov[:, 0, 0]], [[2, 1], [0, 0.75]], rtol=1e-13)


def test_a_bad_row_spoils_only_itself_and_frames_are_read():
    frame = pd.DataFrame({"a": [1, np.nan, np.inf], "b": [0, 0, 0]})
    result = mvn(cov=[[1, 0, 0.5], [0, 1, 0], [0.5, 0, 1]]).condition([0, 1], frame)
    assert_allclose(result.logpdf([0.5]), [scipy.stats.norm.logpdf(0, 0, 0.75**0.5), np.nan, np.nan])


def test_conditioning_holds_the_means_once(rng):
    dist, values = mvn(cov=random_cov(rng, 6)), rng.normal(size=(100_000, 2))
    tracemalloc.start()
    result = dist.condition([0, 1], values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.05 * result.mean.nbytes


def test_corr_is_numpys(rng):
    x = rng.normal(size=(9, 4)) * [1e-100, 1, 1e100, 5]
    assert_allclose(mvn(cov=np.cov(x.T)).corr, np.corrcoef(x.T), rtol=1e-14)
    assert_array_equal(mvn.corr(cov=[2, 0]), [[1, np.nan], [np.nan, np.nan]])


@pytest.mark.parametrize(("n_latent", "n_observed"), [(1, 1), (2, 5), (5, 2), (4, 4)])
@pytest.mark.parametrize(("prior_scale", "noise_scale"), [(1, 1), (1e20, 1), (1, 1e-20), (1e30, 1e-10), (1e-20, 1)])
def test_the_posterior_is_right_however_vague_the_prior(rng, n_latent, n_observed, prior_scale, noise_scale):
    mean, cov = rng.normal(size=n_latent), prior_scale * random_cov(rng, n_latent)
    W, b = rng.normal(size=(n_observed, n_latent)), rng.normal(size=n_observed)
    noise = noise_scale * random_cov(rng, n_observed)
    y = W @ rng.normal(size=n_latent) + b + mvn(cov=noise).rvs(rng=rng)
    system = stats.LinearGaussian(mvn(mean, cov), W, b, noise)
    assert_is_normal(system.posterior(y), *exact_posterior(mean, cov, W, b, noise, y)[:2])


def test_one_precise_sensor_of_a_vague_correlated_prior():
    parameters = np.zeros(2), 1e24 * np.array([[1, 0.9], [0.9, 1]]), [[0, 1]], [0], [[1e-12]]
    system = stats.LinearGaussian(mvn(*parameters[:2]), *parameters[2:])
    assert_is_normal(system.posterior(3.0), *exact_posterior(*parameters, [3])[:2])


def test_the_evidence_survives_a_prior_that_swamps_the_noise(rng):
    parameters = np.zeros(2), 1e18 * np.eye(2), rng.normal(size=(5, 2)), np.ones(5), random_cov(rng, 5)
    system, y = stats.LinearGaussian(mvn(*parameters[:2]), *parameters[2:]), rng.normal(size=5)
    for marginal in (system.marginal(), system.joint().marginal(range(2, 7))):
        assert_allclose(marginal.logpdf(y), exact_posterior(*parameters, y)[2], rtol=1e-12)


def test_joint_marginal_and_posterior_obey_bayes_rule(rng):
    prior = scipy.stats.multivariate_normal(rng.normal(size=3), random_cov(rng, 3))
    W, b, noise, z, y = rng.normal(size=(2, 3)), [1, 2], random_cov(rng, 2), *(rng.normal(size=(7, d)) for d in (3, 2))
    system = pickle.loads(pickle.dumps(stats.LinearGaussian(prior, W, b, noise)))
    expected = prior.logpdf(z) + scipy.stats.multivariate_normal.logpdf(y - z @ W.T, b, noise)
    assert_allclose(system.joint().logpdf(np.hstack((z, y))), expected, rtol=1e-12)
    assert_allclose(system.marginal().logpdf(y) + system.posterior(y).logpdf(z), expected, rtol=1e-12)
    assert repr(system).startswith("LinearGaussian(multivariate_normal(mean=[")


def test_pooled_rows_are_one_long_observation_or_a_chain_of_updates(rng):
    mean, cov, W, noise, y = (
        np.ones(3),
        random_cov(rng, 3),
        rng.normal(size=(2, 3)),
        np.diag([1, 2]),
        rng.random((4, 2)),
    )
    system = stats.LinearGaussian(mvn(mean, cov), W, 0, [1, 2])
    expected = exact_posterior(mean, cov, np.tile(W, (4, 1)), np.zeros(8), np.kron(np.eye(4), noise), y.ravel())[:2]
    assert_is_normal(system.posterior(y, pooled=True), *expected)
    assert_is_normal(system.posterior(y[:0], pooled=True), mean, cov)
    belief = system.prior
    for row in y:
        belief = stats.LinearGaussian(belief, W, 0, noise).posterior([row, row])
    assert_is_normal(belief, *expected)


def test_singular_priors_and_noiseless_sensors(rng):
    root, W, y = rng.normal(size=(3, 2)).round(1) * 10, rng.normal(size=(3, 3)), rng.normal(size=3)
    for cov, noise in (root @ root.T, np.eye(3)), (1e16 * np.eye(3), np.diag([0, 1, 2])), (np.eye(3), root @ root.T):
        system = stats.LinearGaussian(mvn(np.ones(3), cov, allow_singular=True), W, 0, noise)
        assert_is_normal(system.posterior(y), *exact_posterior(np.ones(3), cov, W, np.zeros(3), noise, y)[:2])


@pytest.mark.parametrize("vague", [1, 1e13, 1e20, 1e30])
def test_a_vague_prior_hides_no_noise_beside_a_noiseless_sensor(vague):
    system = stats.LinearGaussian(mvn(0, vague), np.ones((3, 1)), 0, [0, 1, 4])
    expected = scipy.stats.norm.logpdf([1, 2, 9], [0, 1, 1], [vague**0.5, 1, 2]).sum()
    assert_allclose(system.marginal().logpdf([1, 2, 9]), expected, rtol=1e-12)
    assert_allclose(system.posterior([1, 2, 9]).mean, [1], rtol=1e-12)
    # Each copy of a coordinate stretches the support.
    assert_allclose(system.joint().logpdf([1, 1, 2, 9]), expected - np.log(2) / 2, rtol=1e-12)
    twice = stats.LinearGaussian(mvn(0, vague), np.ones((4, 1)), 0, [0, 0, 1, 4])
    assert_allclose(twice.marginal().logpdf([1, 1, 2, 9]), expected - np.log(2) / 2, rtol=1e-12)
    assert_allclose(
        twice.posterior([[1, 1, 2, 9], [1, 1 + max(1, 1e-12 * vague**0.5), 2, 9]]).mean[:, 0], [1, np.nan], rtol=1e-12
    )


@pytest.mark.parametrize(("W", "noise"), [([[1, 0], [1, 1]], [0, 0]), ([[1, 1]], [0]), ([[1, 1], [1, 0]], [0, 1])])
def test_noiseless_sensors_see_a_narrow_direction_beside_a_vague_one(W, noise):
    parameters, y = (np.zeros(2), np.diag([1e20, 1]), W, np.zeros(len(W)), np.diag(noise)), [3, 5][: len(W)]
    system = stats.LinearGaussian(mvn(*parameters[:2]), *parameters[2:])
    mean, cov, evidence = exact_posterior(*parameters, y)
    assert_allclose(system.posterior(y).mean, mean, atol=1e-13)
    assert_allclose(system.posterior(y).cov, cov, atol=1e-13)
    assert_allclose(system.marginal().logpdf(y), evidence, rtol=1e-12)


@pytest.mark.parametrize("seed", range(60))
def test_singular_systems_agree_with_the_pseudoinverse(seed):
    rng = np.random.default_rng(seed)
    d, m = rng.integers(1, 5, 2)
    prior, noise = (rng.integers(-1, 2, (n, rng.integers(n + 1))) for n in (d, m))
    W, cov = rng.integers(-1, 2, (m, d)), prior @ prior.T
    root = np.hstack((W @ prior, noise))
    y, spread = root @ rng.integers(-2, 3, root.shape[1]), root @ root.T
    gain = cov @ W.T @ np.linalg.pinv(spread, 1e-10)
    system = stats.LinearGaussian(mvn(cov=cov, allow_singular=True), W, 0, noise @ noise.T)
    assert_allclose(system.posterior(y).mean, gain @ y, atol=1e-11)
    assert_allclose(system.posterior(y).cov, cov - gain @ W @ cov, atol=1e-11)
    assert_allclose(system.marginal().logpdf(y), mvn(cov=spread, allow_singular=True).logpdf(y), atol=1e-11)


def test_a_sensor_read_twice_counts_once_and_must_agree():
    system = stats.LinearGaussian(mvn(0, 1), [[1], [1]], 0, np.ones((2, 2)))
    result = system.posterior([[2, 2], [2, 3]])
    assert_allclose(result.mean[:, 0], [1, np.nan])
    assert_allclose(result.cov, [[0.5]])
    assert np.isnan(system.posterior([[2, 3], [3, 2]], pooled=True).mean)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mvn(cov=[1, 1]).condition([0, 1], [0, 0]), "Leave at least one"),
        (lambda: mvn(cov=[1, 1, 1]).condition([0, 0], [0, 0]), "different coordinates"),
        (lambda: mvn(cov=[1, 1, 1]).condition([0, 1], [0, 0, 0]), "values has shape"),
        (lambda: mvn(np.zeros((3, 2))).condition(0, np.zeros(4)), r"values\[:, None\]"),
        (lambda: stats.LinearGaussian(stats.norm(), 1), "prior must be"),
        (lambda: stats.LinearGaussian(mvn([0, 0]), np.ones((2, 3))), "W must have shape"),
        (lambda: stats.LinearGaussian(mvn(0), 1, [0, 0]), "b must have shape"),
        (lambda: stats.LinearGaussian(mvn(0), 1, 0, [1, 1]), "noise_cov has shape"),
        (lambda: stats.LinearGaussian(mvn(0), 1, 0, -1), "noise_cov has variance -1"),
        (lambda: stats.LinearGaussian(mvn(cov=np.ones((2, 1, 1))), 1), "stack of covariances"),
    ],
)
def test_errors_name_the_argument(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
