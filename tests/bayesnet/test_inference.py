import itertools
import warnings

import numpy as np
import pytest
import scipy.stats
from helpers import assert_same_bits, run_python
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import EXACT, in_pyagrum, joint, leaves, marginal, naive_bayes, public, pyagrum, random_network, sprinkler
from numpy.testing import assert_allclose, assert_array_equal

from probkern import bayesnet
from probkern.bayesnet import _compiler

seeds = st.integers(0, 10**9)


def random_question(seed):
    rng = np.random.default_rng(seed)
    net = random_network(rng, rng.integers(1, 9), zeros=rng.choice([0, 0.4]))
    evidence = {}
    for name in rng.permutation(net.variables)[: rng.integers(5)].tolist():
        states = net.states(name)
        evidence[name] = states[rng.integers(len(states))] if rng.random() < 0.7 else rng.uniform(0.1, 5, len(states))
    return net, rng.permutation(net.variables)[: rng.integers(1, 4)].tolist(), evidence


@given(seeds)
@settings(max_examples=300)
def test_every_exact_method_agrees_with_brute_force(seed):
    net, asked, evidence = random_question(seed)
    expected = marginal(net, joint(net, evidence), asked)
    for method in EXACT:
        if expected.sum() == 0:
            with pytest.raises(bayesnet.ImpossibleEvidenceError):
                net.query(asked, evidence, method)
        else:
            assert_allclose(
                net.query(asked, evidence, method).values, expected / expected.sum(), rtol=1e-12, strict=True
            )


@given(seeds)
@settings(max_examples=200)
def test_mpe_and_map_agree_with_brute_force(seed):
    net, asked, evidence = random_question(seed)
    table = joint(net, evidence)
    if table.sum() == 0:
        with pytest.raises(bayesnet.ImpossibleEvidenceError):
            net.mpe(evidence)
        return
    hard = {name: value for name, value in evidence.items() if isinstance(value, str)}
    assert net.mpe(evidence).keys() == set(net.variables) - hard.keys()
    for names, found in ((net.variables, net.mpe(evidence) | hard), (asked, net.map(asked, evidence))):
        values = marginal(net, table, names)
        assert values[tuple(net.states(name).index(found[name]) for name in names)] == pytest.approx(
            values.max(), rel=1e-12
        )


@pytest.mark.parametrize("width", [32, 8, 1])
@pytest.mark.parametrize("seed", range(8))
def test_batches_agree_with_brute_force(isa, monkeypatch, width, seed):
    monkeypatch.setattr(_compiler, "WIDTHS", [(width, np.inf)])
    rng = np.random.default_rng(seed)
    net = random_network(rng, 8, most_states=6, most_parents=4, zeros=0.3 * (seed % 2))
    names, n = rng.permutation(net.variables).tolist(), 37
    targets = names[: 1 + seed % 4]
    rows = {name: rng.choice([*net.states(name), *[None] * (i % 2)], n).tolist() for i, name in enumerate(names[4:])}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        posteriors, likeliest, logs = net.predict_proba(rows, targets), net.predict(rows, targets), net.logpmf(rows)
        full = joint(net)
        for i in range(n):
            table = full
            for name, column in rows.items():
                if column[i] is not None:
                    seen = np.array(net.states(name)) == column[i]
                    table = table * np.expand_dims(seen, [j for j in range(8) if j != net.variables.index(name)])
            assert_allclose(logs[i], np.log(table.sum()), rtol=1e-12, atol=1e-14)
            for target in targets:
                expected = marginal(net, table, [target]) / table.sum()
                assert_allclose(posteriors[target][i], expected, rtol=1e-12)
                assert likeliest[target][i] == (net.states(target)[expected.argmax()] if table.sum() else None)


@pytest.mark.parametrize(
    "name",
    [
        "asia",
        "cancer",
        "sachs",
        "child",
        "alarm",
        "insurance",
        "hailfinder",
        "andes",
        "pigs",
        "water",
        "barley",
        "munin",
    ],
)
def test_public_networks_agree_with_pyagrum(name):
    net = public(name)
    observed = leaves(net)
    rows = {leaf: column for leaf, column in net.rvs(5, rng=0).items() if leaf in observed}
    rows[observed[0]][-1] = None
    posteriors, evidence = net.predict_proba(rows, nulls="missing"), {leaf: rows[leaf][-1] for leaf in observed[1:]}
    theirs = pyagrum().LazyPropagation(in_pyagrum(net))
    theirs.setEvidence({leaf: net.states(leaf).index(state) for leaf, state in evidence.items()})
    for target, values in posteriors.items():
        assert_allclose(values[-1], theirs.posterior(target).toarray(), atol=1e-11, err_msg=target)
    assert net.logpmf(rows, nulls="missing")[-1] == pytest.approx(np.log(theirs.evidenceProbability()), rel=1e-10)
    for method in ("elimination", "junction_tree"):
        assert_allclose(net.query(target, evidence, method).values, values[-1], atol=1e-12)


def test_a_wide_network_is_easy_where_most_is_observed():
    net = public("link")
    rows = net.rvs(50, rng=0)
    codes = {name: np.array([net.states(name).index(state) for state in rows[name]]) for name in rows}
    expected = sum(np.log(net.cpt(name)[tuple(codes[each] for each in (*net.parents(name), name))]) for name in rows)
    assert_allclose(net.logpmf(rows), expected, rtol=1e-13)
    assert_allclose(net.predict_proba(rows, net.variables[9])[net.variables[9]].sum(axis=1), 1)


@pytest.mark.parametrize("method", EXACT)
def test_known_answers(method):
    posterior = sprinkler().query("rain", {"sprinkler": "yes", "wet": "no"}, method)
    assert posterior["no"] == pytest.approx(0.996948, abs=1e-6)
    net = naive_bayes([0.3, 0.7], [(1e-10, 2e-10), (2e-10, 1e-10)] * 20)
    evidence = dict.fromkeys(leaves(net), "seen")
    assert_allclose(net.query("root", evidence, method).values, [0.3, 0.7], rtol=1e-12)
    assert net.logpmf({name: ["seen"] for name in evidence})[0] == pytest.approx(20 * np.log(2e-20), rel=1e-14)


@pytest.mark.parametrize("n_rows", [1, 40])
def test_a_state_is_not_lost_to_underflow(isa, n_rows):
    """The first children make state b 1e-1000 as likely as a, and the last one rules a out."""
    net = naive_bayes([0.5, 0.5], [(0.5, 0.5e-10)] * 100 + [(0, 0.5)])
    net.add("other", ["a", "b"], ["root"], [[0.9, 0.1], [0.2, 0.8]])
    rows = {name: ["seen"] * n_rows for name in leaves(net)[:-1]}
    assert_allclose(net.logpmf(rows), 102 * np.log(0.5) - 1000 * np.log(10), rtol=1e-14)
    assert_allclose(net.predict_proba(rows)["other"], [[0.2, 0.8]] * n_rows, rtol=1e-12)
    for method in EXACT:
        assert_array_equal(net.query("root", dict.fromkeys(rows, "seen"), method).values, [0, 1])


def test_thousands_of_variables(rng):
    net, p = bayesnet.BayesianNetwork().add("h0", [0, 1], cpt=[0.5, 0.5]), np.array([[0.9, 0.1], [0.3, 0.7]])
    for i in range(1500):
        net.add(f"x{i}", [0, 1], [f"h{i}"], p).add(f"h{i + 1}", [0, 1], [f"h{i}"], p)
    x, belief, log = rng.integers(2, size=1500), np.array([0.5, 0.5]), 0
    for seen in x:
        log += np.log(belief @ p[:, seen])
        belief = belief * p[:, seen] @ p / (belief @ p[:, seen])
    rows = {f"x{i}": [seen] * 9 for i, seen in enumerate(x)}
    assert_allclose(net.logpmf(rows), log, rtol=1e-12)
    assert_allclose(net.predict_proba(rows)["h1500"], [belief] * 9, rtol=1e-12)


def test_impossible_evidence():
    net, evidence = public("asia"), {"either": "yes", "lung": "no", "tub": "no"}
    with pytest.raises(ValueError, match=r"impossible.*either='yes'"):
        net.query("bronc", evidence)
    rows = {name: ["yes", state, state] for name, state in evidence.items()}
    for call, expected in (
        (lambda: net.predict_proba(rows, "bronc")["bronc"][1:], np.nan),
        (lambda: net.logpmf(rows)[1:], -np.inf),
    ):
        with pytest.warns(RuntimeWarning, match="2 of 3 rows, first row 1") as record:
            assert_array_equal(call(), expected)
        assert len(record) == 1


def test_map_is_not_part_of_the_mpe():
    net = bayesnet.BayesianNetwork().add("a", [0, 1], cpt=[3 / 7, 4 / 7]).add("b", [0, 1], ["a"], [[0, 1], [0.5, 0.5]])
    assert (net.map("a"), net.mpe()) == ({"a": 1}, {"a": 0, "b": 1})


def grid(side):
    net, rng = bayesnet.BayesianNetwork(), np.random.default_rng(0)
    for i, j in itertools.product(range(side), repeat=2):
        parents = [f"{i - 1} {j}"] * (i > 0) + [f"{i} {j - 1}"] * (j > 0)
        net.add(f"{i} {j}", ["a", "b", "c"], parents, rng.dirichlet([3] * 3, [3] * len(parents)))
    return net


def test_what_would_not_fit_is_refused_with_the_alternative():
    net, question = grid(30), ("29 29", {"0 0": "a"})
    for call in (lambda: net.query(*question), lambda: net.predict({"29 29": ["a"]}, "0 0"), net.mpe):
        with pytest.raises(MemoryError, match=r"GiB.*likelihood_weighting"):
            call()
    with pytest.raises(ValueError, match="limit is 2\\^32"):
        net.query(*question, method="enumeration")
    assert net.query(*question, method="likelihood_weighting", n_samples=500, rng=0).effective_samples == pytest.approx(
        500
    )
    small = grid(6)
    small.query("5 5")
    small.max_memory = 1000
    with pytest.raises(MemoryError):
        small.query("5 5")


@pytest.mark.parametrize("seed", range(12))
def test_draws_and_likelihood_weighting_follow_the_posterior(seed):
    net, asked, evidence = random_question(seed)
    expected, n = marginal(net, joint(net, evidence), asked), 60_000
    if expected.sum() == 0:
        with pytest.raises(ValueError, match="impossible"):
            net.query(asked, evidence, "likelihood_weighting")
        return
    expected, rows = expected / expected.sum(), net.rvs(n, evidence, rng=seed)
    counts = np.zeros(expected.shape)
    np.add.at(counts, tuple(np.searchsorted(net.states(name), rows[name].astype(str)) for name in asked), 1)
    assert not counts[expected == 0].any()
    assert (expected > 0).sum() == 1 or scipy.stats.chisquare(
        counts[expected > 0], n * expected[expected > 0]
    ).pvalue > 1e-4
    estimate = net.query(asked, evidence, "likelihood_weighting", rng=seed)
    assert_allclose(estimate.values, expected, atol=2.5 / np.sqrt(estimate.effective_samples))


def test_draws_given_rare_evidence_are_exact():
    net = naive_bayes([0.3, 0.7], [(1e-10, 2e-10), (2e-10, 1e-10)] * 20)
    rows = net.rvs(20_000, dict.fromkeys(leaves(net), "seen"), rng=0)
    assert (rows["root"] == "a").mean() == pytest.approx(0.3, abs=0.015)
    assert set(rows["child7"]) == {"seen"}


def test_a_posterior_prints_as_a_table():
    posterior = sprinkler().query(["sprinkler", "rain"], {"wet": {"yes": 1, "no": 1}})
    assert repr(posterior).splitlines()[:3] == [
        "sprinkler  rain  probability",
        "no         no    0.21",
        "no         yes   0.27",
    ]
    assert posterior["yes", "no"] == np.asarray(posterior)[1, 0] == pytest.approx(0.49)


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        ("rian", {}, "'rian' is not a variable.*Did you mean 'rain'"),
        (["rain", "rain"], {}, "twice"),
        ([], {}, "at least one"),
        ("rain", {"evidence": {"wet": "damp"}}, "'damp' is not a state of 'wet', whose states are 'no', 'yes'"),
        ("rain", {"evidence": {"wet": 1}}, "1 is not a state"),
        ("rain", {"evidence": {"wet": [1, 2, 3]}}, "shape"),
        ("rain", {"evidence": {"wet": [0, 0]}}, "all zero"),
        ("rain", {"method": "gibbs"}, "method must be"),
    ],
)
def test_a_bad_question_is_named(variables, options, message):
    with pytest.raises(ValueError, match=message):
        sprinkler().query(variables, **options)


def test_threads_do_not_change_a_bit(rng, on_thread_counts):
    net = random_network(rng, 25)

    def results():
        rows = {name: column for name, column in net.rvs(40_000, rng=0).items() if name in leaves(net)}
        fitted = net.do({}).fit(rows, tol=1, rng=0)
        return *net.predict_proba(rows).values(), net.logpmf(rows), *map(fitted.cpt, net.variables)

    assert_same_bits(on_thread_counts(results))


def test_working_memory_does_not_grow_with_the_rows():
    code = """
        import tracemalloc, numpy as np
        from probkern import bayesnet
        net = bayesnet.BayesianNetwork().add("root", [0, 1], cpt=[0.5, 0.5])
        for i in range(10):
            net.add(f"c{i}", [0, 1], ["root"], [[0.9, 0.1], [0.3, 0.7]])
        rows = dict.fromkeys(net.children("root"), np.ones(5_000_000, np.int8))
        tracemalloc.start()
        result = net.predict_proba(rows)["root"]
        print((tracemalloc.get_traced_memory()[1] - result.nbytes) / 2**20)
    """
    assert float(run_python(code)) < 32


def dense_network(rng, n=60):
    net = bayesnet.BayesianNetwork(max_memory=2**24)
    for v in range(n):
        parents = [f"v{u}" for u in rng.permutation(v)[:3]]
        net.add(f"v{v}", ["a", "b", "c"], parents, rng.dirichlet([1, 1, 1], [3] * len(parents)))
    return net


def test_scattered_nulls_do_not_make_a_dense_network_intractable(rng):
    net = dense_network(rng)
    rows = net.rvs(70, rng=rng)
    for i, column in enumerate(rows.values()):
        column[i] = None
    posteriors, logs = net.predict_proba(rows, "v7")["v7"], net.logpmf(rows)
    for i in (0, 30, 69):
        row = {name: column[i] for name, column in rows.items()}
        assert_allclose(posteriors[i], net.query("v7", row | {"v7": None}, "enumeration").values, rtol=1e-12)
        assert_allclose(logs[i], net.logpmf({name: [state] for name, state in row.items() if state}), rtol=1e-12)


def test_targets_that_fit_in_memory_only_apart(rng):
    net = dense_network(rng, 45)
    for name, values in net.predict_proba({"v0": ["a"]}).items():
        assert_allclose(values[0], net.query(name, {"v0": "a"}).values, rtol=1e-12)


@pytest.mark.parametrize("method", EXACT)
def test_likelihoods_of_any_range(method):
    evidence = {"rain": "no", "sprinkler": "no", "wet": [1e-200, 1e200]}
    assert_array_equal(sprinkler().query("wet", evidence, method).values, [1, 0])


def test_a_joint_may_have_more_axes_than_numpys_iterators_take():
    net = bayesnet.BayesianNetwork()
    for i in range(40):
        net.add(f"v{i}", ["only"], cpt=[1])
    assert net.query(net.variables).values.item() == 1
