import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from probkern._core.errors import ConvergenceWarning
from probkern.mcmc import _problems, ess, mcse, rhat
from probkern.mcmc._problems import warn_of_problems
from probkern.mcmc._trace import Trace

with warnings.catch_warnings(action="ignore"):
    import arviz  # noqa: F401


def noise(dim, phi=0.0, seed=0):
    return lfilter([1], [1, -phi], np.random.default_rng(seed).normal(size=(4, 1000, dim)), axis=1)


def trace_of(draws, states=None, **stats):
    return Trace(draws, [f"x[{i}]" for i in range(draws.shape[2])], stats, states=states)


def regression(n_draws=1000):
    draws = noise(4)[:, :n_draws]
    draws[..., 3] = draws[..., 3] > 1
    stats = {"diverging": np.zeros((4, n_draws), bool)}
    return Trace(draws, ["beta[1]", "sigma", "beta[0]", "rain"], stats, states={"rain": ["no", "yes", "hail"]})


def test_variables_by_name():
    trace = pickle.loads(pickle.dumps(regression()))
    assert_array_equal(trace["beta"], trace.draws[..., [2, 0]])
    assert_array_equal(trace["beta[1]"], trace.draws[..., 0])
    assert "beta" in trace and "beta[0]" in trace and "gamma" not in trace
    assert repr(trace) == "<Trace of 4 x 1000 draws: beta (2,), sigma, rain>"
    with pytest.raises(KeyError, match=r"Use trace.stats\['diverging'\]"):
        trace["diverging"]
    with pytest.raises(ValueError, match="to match names"):
        Trace(noise(2), ["a"], {})


def test_only_elements_that_fill_an_array_are_grouped():
    trace = Trace(noise(8), ["m[0,0]", "m[1, 0]", "m[0,1]", "m[1,1]", "a", "a[0]", "b[1]", "b[2]"], {})
    assert list(trace) == ["m", "a", "a[0]", "b[1]", "b[2]"]
    assert_array_equal(trace["m"], trace.draws[..., [[0, 2], [1, 3]]])


def test_renaming_keeps_each_coordinate_and_its_states():
    trace = Trace([[[0.5, 1], [1.5, 1]]], ["a", "draw"], {}, states={"draw": ["no", "yes"]})
    trace.names = ["a", "tie"]
    assert trace.marginal("tie") == {"no": 0, "yes": 1}
    with pytest.raises(ValueError, match="'a' more than once"):
        trace.names = ["a", "a"]


def test_marginal():
    trace = regression()
    share = trace["rain"].mean()
    assert trace.marginal("rain") == pytest.approx({"no": 1 - share, "yes": share, "hail": 0})
    with pytest.raises(ValueError, match="'sigma' has no states"):
        trace.marginal("sigma")


def test_summary():
    trace = regression()
    summary, flat = trace.summary(), trace.draws.reshape(-1, 4)
    estimates = [flat.mean(axis=0), flat.std(axis=0, ddof=1), *np.quantile(flat, [0.05, 0.5, 0.95], axis=0)]
    diagnostics = [mcse(trace), mcse(trace, "sd"), ess(trace), ess(trace, "tail"), rhat(trace)]
    assert_allclose(list(summary.values()), estimates + diagnostics, rtol=1e-12)
    assert summary.to_pandas().loc["sigma", "95%"] == summary["95%"][1]
    assert len(set(map(len, repr(summary).splitlines()))) == 1
    assert "and 10 more" in repr(trace_of(noise(70)[:, :9]).summary())


@pytest.mark.parametrize("n_draws", [0, 1, 3, 1000])
def test_a_run_of_any_length_can_be_read(n_draws):
    trace = regression(n_draws)
    warn_of_problems(trace)
    assert "sigma" in repr(trace.summary()) and len(trace.marginal("rain")) == 3
    data = trace.to_arviz()
    assert_array_equal(data.posterior["beta"], trace["beta"])
    assert data.posterior["rain"].dtype == np.int64
    assert data.posterior["rain"].attrs["states"] == ["no", "yes", "hail"]
    assert data.sample_stats["diverging"].shape == (4, n_draws)


def test_arviz_without_statistics():
    assert not hasattr(trace_of(noise(1)).to_arviz(), "sample_stats")


@pytest.mark.parametrize("phi", [-0.5, 0, 0.4])
def test_healthy_runs_raise_no_alarm(phi):
    for seed, dim in enumerate([1, 2, 10, 500]):
        warn_of_problems(trace_of(noise(dim, phi, seed)))


def test_independent_draws_of_any_shape_pass_the_screen(monkeypatch):
    monkeypatch.setattr(_problems, "_poor_mixing", lambda *_: pytest.fail("The screen let them through."))
    x = noise(20)
    draws = np.concatenate([x, 1e9 + x, np.exp(3 * x), 1 / x, x > 2, 0 * x], axis=2)
    warn_of_problems(trace_of(draws, {f"x[{i}]": "ab" for i in range(80, 120)}))


@pytest.mark.parametrize(
    ("stat", "n", "message"),
    [("diverging", 1, "1 transitions diverged"), ("n_nan", 3, "NaN 3 times"), ("reached_max_treedepth", 300, "depth")],
)
def test_mishaps_name_the_chain(stat, n, message):
    counts = np.zeros((4, 1000), int)
    warn_of_problems(trace_of(noise(2), **{stat: counts}))
    counts[2, :n] = 1
    with pytest.warns(ConvergenceWarning, match=f"{message}, most in chain 2"):
        warn_of_problems(trace_of(noise(2), **{stat: counts}))


CHAIN_2 = np.arange(4)[:, None] == 2
FAULTS = {
    "stuck": (lambda x: np.where(CHAIN_2, 0.3, x), r"Chain 2 is stuck: x\[1\]"),
    "constant": (lambda x: 0 * x, "4 of 4 chains"),
    "shifted": (lambda x: x + 0.7 * CHAIN_2, r"R-hat is [\d.]+ for x\[1\]"),
    "wider": (lambda x: x * (1 + CHAIN_2), r"R-hat is [\d.]+ for x\[1\]"),
    "heavy tails": (lambda x: 1 / x + 3 * CHAIN_2, r"R-hat is [\d.]+ for x\[1\]"),
    "tiny": (lambda x: 1e-200 * (x + CHAIN_2), r"R-hat is [\d.]+ for x\[1\]"),
    "slow": (lambda x: lfilter([1], [1, -0.9], x), r"bulk ESS is \d+ for x\[1\]"),
    "infinite": (lambda x: np.where(x > 3, np.inf, x), r"x\[1\] are not finite"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_name_the_coordinate(fault):
    (spoil, message), draws = FAULTS[fault], noise(3)
    draws[..., 1] = spoil(draws[..., 1])
    with pytest.warns(ConvergenceWarning, match=message) as caught:
        warn_of_problems(trace_of(draws))
    assert len(caught) == 1


def test_chains_trapped_in_different_states_warn():
    with pytest.warns(ConvergenceWarning, match="R-hat"):
        warn_of_problems(trace_of(np.zeros((4, 1000, 1)) + CHAIN_2[..., None], {"x[0]": "ab"}))
