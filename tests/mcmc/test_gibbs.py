import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.special
import scipy.stats
from networks import joint, marginal, naive_bayes, public, random_network, sprinkler

import probkern
from probkern import bayesnet, stats
from probkern.bayesnet._evidence import ImpossibleEvidenceError
from probkern.mcmc import _driver, gibbs
from probkern.mcmc._gibbs_mixture import BayesianGaussianMixture, relabelled

# Short runs and constant coordinates are deliberate here.
pytestmark = pytest.mark.filterwarnings("ignore::probkern.exceptions.ConvergenceWarning")

MEAN, COV = np.array([1.0, -2, 30]), np.array([[1, 1.2, -3], [1.2, 4, 2], [-3, 2, 100]])


def assert_mean(values, expected):
    """Within 5 standard errors, which come from 40 batches of the values (chains, draws, ...)."""
    batches = values.reshape(40, -1, *values.shape[2:]).mean(axis=1)
    errors = batches.std(axis=0, ddof=1) / np.sqrt(40)
    np.testing.assert_array_less(abs(batches.mean(axis=0) - expected), 5 * errors + 1e-12)


def assert_moments(draws, mean, cov):
    assert_mean(draws, mean)
    assert_mean((draws - mean)[..., None] * (draws - mean)[..., None, :], cov)


def standard(x):
    return -0.5 * x @ x


def noise(x, rng):
    return rng.normal()


def clusters(centres, n_each, seed=0):
    centres = np.repeat(centres, n_each, axis=0)
    return centres + np.random.default_rng(seed).normal(size=centres.shape)


# ---- The caller's conditionals ----


@pytest.mark.parametrize("walks", [False, True])
def test_conditionals_give_a_normal_gamma(walks):
    def mean(x, rng):
        return rng.normal(2, x[1] ** -0.5)

    def precision(x, rng):
        return rng.gamma(6.5, 1 / (3 + (x[0] - 2) ** 2 / 2))

    def log_density(x):
        return 5.5 * np.log(x[1]) - x[1] * (3 + (x[0] - 2) ** 2 / 2)

    blocks = [("mu", mean), ("tau", None if walks else precision)]
    trace = gibbs(blocks, [0, 1], 2500, log_density=log_density, bounds=[None, (0, None)], names=["mu", "tau"], rng=0)
    assert_moments(trace.draws, [2, 2], np.diag([3 / 5, 6 / 9]))
    assert set(trace.stats) == ({"acceptance_rate", "n_nan"} if walks else set())


def test_a_metropolis_block_learns_scales_far_apart():
    scales = np.array([1e-3, 1e3])
    trace = gibbs([(slice(2), None)], [0, 0], 2500, log_density=lambda x: standard(x / scales), rng=0)
    assert_moments(trace.draws / scales, np.zeros(2), np.eye(2))
    assert 0.25 < trace.stats["acceptance_rate"].mean() < 0.45


def test_nothing_adapts_after_warm_up():
    trace = gibbs([(0, None)], [0], 500, warmup=0, log_density=lambda x: standard(x / 1e4), rng=0)
    assert trace.stats["acceptance_rate"].min() > 0.99


def test_a_parameter_near_its_bound_stays_inside():
    trace = gibbs([(0, None)], [0.5], 2500, log_density=lambda x: 199 * np.log1p(-x[0]), bounds=[(0, 1)], rng=0)
    assert trace.draws.min() > 0
    assert_moments(trace.draws, 1 / 201, 200 / 201**2 / 202)


@pytest.mark.filterwarnings("ignore:.*NaN")
def test_nan_is_a_counted_rejection():
    trace = gibbs([(0, None)], [1], 2500, log_density=lambda x: standard(x) if x[0] > 0 else np.nan, rng=0)
    assert trace.stats["n_nan"].sum() > 0
    assert_moments(trace.draws, np.sqrt(2 / np.pi), 1 - 2 / np.pi)


def test_an_exception_carries_the_draws_so_far():
    def count(x, rng):
        if x[0] == 300:
            raise KeyboardInterrupt
        return x[0] + 1

    with pytest.raises(KeyboardInterrupt) as caught:
        gibbs([(0, count)], [0], chains=1, warmup=0)
    kept = caught.value.trace.draws.ravel()
    assert len(kept) > 250
    np.testing.assert_array_equal(kept, np.arange(len(kept)) + 1)


def test_a_draw_may_spoil_its_argument():
    def spoil(x, rng):
        x[:] = 99
        return 1

    assert (gibbs([(0, lambda x, rng: 0), (1, spoil)], [5, 5], 10, warmup=0).draws == [0, 1]).all()


@pytest.mark.parametrize(
    ("blocks", "options", "message"),
    [
        ([(0, noise)], {}, r"x\[1\] is in no block"),
        ([(0, noise), (2, noise)], {}, "Block 1 must have different coordinates"),
        ([([0, 0, 1], noise)], {}, "Block 0 must have different coordinates"),
        ([("a", noise)], {}, "Block 0 must have different coordinates"),
        ([([0, 1], noise)], {}, "must return 2 values"),
        ([(0, noise), (1, lambda x, rng: np.nan)], {}, "block 1 returned nan in chain 0"),
        ([(0, noise), (1, lambda x, rng: 9)], {"bounds": [None, (0, 2)]}, "within bounds"),
        ([([0, 1], None)], {}, "needs the function log_density"),
        ([([0, 1], None)], {"log_density": lambda x: np.nan}, "nan at the start of chain 0"),
        ([([0, 1], None)], {"log_density": lambda x: -np.inf if x[0] == 4 else 0}, "-inf at the start of chain 1"),
        ([([0, 1], None)], {"log_density": standard, "bounds": [(0, 4), None]}, r"Chain 1 starts with x\[0\] at 4"),
        ([([0, 1], None)], {"log_density": standard, "bounds": [(0, 9)]}, "pair for each of the 2"),
        ([([0, 1], None)], {"log_density": standard, "bounds": [(9, 0), None]}, "no room"),
        ([(0, noise), (1, noise)], {"evidence": {}}, "evidence does not apply"),
        ([(0, noise), (1, noise)], {"thin": 0}, "thin must be"),
    ],
)
def test_bad_blocks_are_named(blocks, options, message):
    with pytest.raises(ValueError, match=message):
        gibbs(blocks, [[1, 1], [4, 1]], chains=2, **options)


def test_other_targets_are_refused():
    with pytest.raises(TypeError, match="target must be a list"):
        gibbs(standard, [0])
    with pytest.raises(TypeError, match="Block 0 must be a pair"):
        gibbs([noise], [0])


# ---- Multivariate normal ----


@pytest.mark.parametrize("library", [stats, scipy.stats])
def test_normal_moments(library):
    assert_moments(gibbs(library.multivariate_normal(MEAN, COV), draws=20_000, rng=0).draws, MEAN, COV)


def test_normal_starts_from_init():
    normal = stats.multivariate_normal([0, 0], [[1, 0.9999], [0.9999, 1]])
    np.testing.assert_allclose(gibbs(normal, [50, 50], 1, warmup=0, rng=0).draws, 50, atol=0.1)


def test_singular_and_stacked_normals_are_refused():
    with pytest.raises(ValueError, match="singular"):
        gibbs(stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True))
    with pytest.raises(ValueError, match="stack"):
        gibbs(stats.multivariate_normal(np.zeros((3, 2)), np.eye(2)))


# ---- Gaussian mixture ----

PRIOR = {"mean_prior": MEAN, "mean_precision_prior": 0.5, "degrees_of_freedom_prior": 9, "covariance_prior": COV}


def conjugate(X):
    """The posterior's count, degrees of freedom, mean and scatter, and the log evidence up to a constant."""
    count, freedom = 0.5 + len(X), 9 + len(X)
    mean = (0.5 * MEAN + X.sum(axis=0)) / count
    scatter = COV + X.T @ X + 0.5 * np.outer(MEAN, MEAN) - count * np.outer(mean, mean)
    log_evidence = scipy.special.multigammaln(freedom / 2, 3) - freedom / 2 * np.linalg.slogdet(scatter)[1]
    return count, freedom, mean, scatter, log_evidence - 1.5 * np.log(count)


@pytest.mark.parametrize("n", [3, 150])
def test_one_component_has_the_conjugate_posterior(n):
    X = np.random.default_rng(0).multivariate_normal(MEAN + 2, COV, n)
    count, freedom, mean, scatter, _ = conjugate(X)
    draws = gibbs(BayesianGaussianMixture(X, 1, **PRIOR), draws=2500, warmup=10, rng=0).draws
    assert_moments(draws[..., 1:4], mean, scatter / (freedom - 4) / count)
    assert_mean(draws[..., 4:], scatter.ravel() / (freedom - 4))


def test_two_components_agree_with_a_sum_over_all_labellings():
    X, logs, expected = np.random.default_rng(1).multivariate_normal(MEAN, COV / 2, 7), [], []
    for labels in itertools.product([0, 1], repeat=len(X)):
        logs.append(0)
        expected.append(0)
        for rows in (X[np.equal(labels, c)] for c in (0, 1)):
            _, freedom, mean, scatter, log_evidence = conjugate(rows)
            logs[-1] += log_evidence + scipy.special.gammaln(2 + len(rows))
            expected[-1] += (2 + len(rows)) / 11 * np.r_[(3 + len(rows)) / 12, mean, scatter.ravel() / (freedom - 4)]
    target = BayesianGaussianMixture(X, 2, weight_concentration_prior=2, **PRIOR)
    weights, means, covariances = np.split(gibbs(target, draws=10_000, thin=3, rng=0).draws, [2, 8], axis=-1)
    by_component = np.concatenate([part.reshape(4, 10_000, 2, -1) for part in (weights, means, covariances)], axis=-1)
    assert_mean((weights[..., None] * by_component).sum(axis=2), scipy.special.softmax(logs) @ expected)


def test_chains_agree_on_labels_where_no_column_sorts_the_components():
    X = clusters([[0, 0], [0, 12], [12, 0]], 100)
    trace = gibbs(BayesianGaussianMixture(X, 3), draws=300, chains=8, warmup=100, rng=0)
    assert trace.names[3:5] == ("means[0, 0]", "means[0, 1]")
    assert trace.names[-1] == "covariances[2, 1, 1]"
    centres = X.reshape(3, 100, 2).mean(axis=1)
    assert abs(trace.draws[..., 3:9] - centres[centres[:, 0].argsort()].ravel()).max() < 1


def test_relabelling_tells_components_apart_by_spread_alone():
    rng = np.random.default_rng(0)
    variances = rng.permuted([1, 25] * rng.uniform(0.8, 1.2, (200, 2)), axis=1)
    found = relabelled(np.full((200, 2), 0.5), rng.normal(0, 0.1, (200, 2, 1)), variances[..., None, None])[2]
    assert len(np.unique(found[:, 0] > found[:, 1])) == 1


def test_the_default_posterior_follows_the_units_of_the_data():
    X, scales = clusters([[0, 0], [9, 9]], 50), np.array([2.0**-30, 2.0**20])
    plain, scaled = (gibbs(BayesianGaussianMixture(Y, 2), draws=20, warmup=5, rng=0).draws for Y in (X, X * scales))
    np.testing.assert_allclose(scaled, plain * np.r_[1, 1, scales, scales, np.tile(np.outer(scales, scales).flat, 2)])


def test_spare_components_stay_finite():
    target = BayesianGaussianMixture(clusters([[0, 0]], 50), 6, weight_concentration_prior=1e-3)
    assert np.isfinite(gibbs(target, draws=200, rng=0).draws).all()


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[0, 1], [np.nan, 2]], {}, "NaN in row 1"),
        ([[0, 1], [1, 1]], {}, "constant in column 1"),
        (1e-170 * np.eye(2), {}, "variances of X underflow"),
        (1e170 * np.eye(2), {}, "column 0 of X overflows"),
        ([[0, 1]], {}, "fewer than n_components"),
        (np.eye(2), {"covariance_prior": [[1, 2], [2, 1]]}, "positive definite"),
        (np.eye(2), {"degrees_of_freedom_prior": 1}, "at least 2"),
        (np.eye(2), {"mean_precision_prior": 0}, "above 0"),
    ],
)
def test_bad_mixtures_are_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        BayesianGaussianMixture(X, 2, **options)


# ---- Bayesian network ----


def assert_marginals(trace, exact):
    for i, name in enumerate(trace.names):
        assert_mean(trace.draws[..., i, None] == np.arange(len(trace.states[name])), exact(name))


@pytest.mark.parametrize("seed", range(60))
def test_random_networks_with_zeros(seed):
    rng = np.random.default_rng(seed)
    net = random_network(rng, 7, most_states=3, zeros=(0, 0.3, 0.6)[seed % 3])
    evidence = {name: str(rng.choice(net.states(name))) for name in ("v6", f"v{rng.integers(6)}")}
    evidence["v5"] = rng.permutation([1, 0.3, 0][: len(net.states("v5"))])
    if (table := joint(net, evidence)).sum() == 0:
        with pytest.raises(ImpossibleEvidenceError):
            gibbs(net, evidence=evidence)
        return
    trace = gibbs(net, draws=20_000, evidence=evidence, rng=seed)
    assert_marginals(trace, lambda name: marginal(net, table, [name]) / table.sum())
    possible = marginal(net, table, trace.names)
    assert possible[tuple(trace.draws.astype(int).T)].all()
    assert possible[tuple(gibbs(net, draws=1, warmup=0, evidence=evidence, rng=seed).draws.astype(int).T)].all()


@pytest.mark.parametrize("evidence", [None, {"xray": "yes", "dysp": "yes"}, {"either": "yes"}, {"either": "no"}])
def test_asia(evidence):
    net = public("asia")
    assert_marginals(gibbs(net, draws=20_000, evidence=evidence, rng=0), lambda v: net.query(v, evidence).values)


def test_the_trace_holds_the_unobserved_variables():
    trace = gibbs(sprinkler(), draws=5, evidence={"wet": "yes"}, names=["r", "s"])
    assert {name: list(states) for name, states in trace.states.items()} == {"r": ["no", "yes"], "s": ["no", "yes"]}
    with pytest.raises(ValueError, match="nothing to sample"):
        gibbs(sprinkler(), evidence=dict.fromkeys(["rain", "sprinkler", "wet"], "yes"))


def test_a_blanket_whose_product_underflows():
    net = naive_bayes([0.3, 0.7], [(0.5, 1e-100), (1e-100, 0.5)] * 5)
    assert_marginals(gibbs(net, evidence=dict.fromkeys(net.variables[1:], "seen"), rng=0), lambda _: [0.3, 0.7])


def test_too_large_a_block_is_drawn_by_elimination():
    net, xor = bayesnet.BayesianNetwork().add("sum0", ["0", "1"], cpt=[0.5, 0.5]), np.eye(2)[[[0, 1], [1, 0]]]
    for i in range(1, 21):
        net.add(f"bit{i}", ["0", "1"], cpt=[0.5, 0.5]).add(f"sum{i}", ["0", "1"], [f"sum{i - 1}", f"bit{i}"], xor)
    trace = gibbs(net, evidence={"sum20": "1"}, rng=0)
    assert trace.info["exact"]
    assert_marginals(trace, lambda _: [0.5, 0.5])
    assert ((trace["sum19"] + trace["bit20"]) % 2 == 1).all()
    assert_marginals(gibbs(net, rng=0), lambda _: [0.5, 0.5])  # without evidence, nothing ties


def test_entries_near_zero_do_not_trap_the_chain():
    net, copying = bayesnet.BayesianNetwork(), np.abs(np.eye(2) - 1e-9)
    for i in range(8):
        net.add(f"a{i}", ["0", "1"], cpt=[0.2, 0.8]).add(f"b{i}", ["0", "1"], [f"a{i}"], copying)
        net.add(f"c{i}", ["0", "1"], [f"b{i}"], np.full((2, 2), 0.5))
    assert_marginals(gibbs(net, evidence={f"c{i}": "0" for i in range(8)}, rng=0), lambda _: [0.2, 0.8])


# ---- Every target ----

RUNS = {
    "blocks": ([(0, noise), (1, None)], {"init": [0, 0], "log_density": standard}),
    "normal": (stats.multivariate_normal(MEAN, COV), {}),
    "mixture": (BayesianGaussianMixture(clusters([[0, 0], [3, 3]], 500), 2), {}),
    "network": (sprinkler(), {"evidence": {"wet": "yes"}}),
}


@pytest.mark.parametrize(("target", "options"), RUNS.values(), ids=RUNS)
def test_draws_depend_on_the_seed_alone(target, options, monkeypatch):
    def run(n_threads, seed=0):
        probkern.set_num_threads(n_threads)
        return gibbs(target, draws=100, warmup=30, rng=seed, **options).draws

    before = probkern.get_num_threads()
    try:
        expected = run(1)
        assert not np.array_equal(expected[0], expected[1])
        assert not np.array_equal(run(1, seed=1), expected)
        np.testing.assert_array_equal(run(3), expected)
        monkeypatch.setattr(_driver, "SECONDS_PER_ROUND", 1e-9)  # one draw per call
        np.testing.assert_array_equal(run(3), expected)
    finally:
        probkern.set_num_threads(before)


@pytest.mark.parametrize("kind", ["blocks", "normal", "network"])
def test_thinning_keeps_every_third_sweep(kind):
    target, options = RUNS[kind]
    thinned = gibbs(target, draws=20, warmup=10, thin=3, rng=0, **options)
    np.testing.assert_array_equal(thinned.draws, gibbs(target, draws=60, warmup=30, rng=0, **options).draws[:, 2::3])


def test_counts_may_be_narrow_integers():
    narrow, plain = (
        gibbs([(0, None)], [0], 50, warmup=kind(200), thin=kind(2), log_density=standard, rng=0)
        for kind in (np.uint8, int)
    )
    assert np.array_equal(narrow.draws, plain.draws)


def test_a_long_warm_up_is_a_longer_run_less_its_start_and_is_not_stored():
    target = stats.multivariate_normal(np.zeros(20), np.eye(20) + 0.1)
    whole = gibbs(target, draws=21_000, warmup=0, rng=0).draws
    tracemalloc.start()
    kept = gibbs(target, draws=1000, warmup=20_000, rng=0).draws
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (kept == whole[:, 20_000:]).all()
    assert peak < whole.nbytes / 3
