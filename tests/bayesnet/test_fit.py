import copy
import itertools

import numpy as np
import pandas as pd
import pytest
from networks import joint, marginal, naive_bayes, random_network, sprinkler
from numpy.testing import assert_allclose, assert_array_equal

from probkern import bayesnet
from probkern.bayesnet import _grouping
from probkern.exceptions import ConvergenceWarning


def test_counts_with_weights_agree_with_pandas(rng):
    net = random_network(rng, 7)
    frame = pd.DataFrame(net.rvs(3000, rng=rng)).assign(w=rng.uniform(size=3000))
    net.fit(frame, weights="w")
    for name in net.variables:
        family = [*net.parents(name), name]
        counts = np.zeros(net.cpt(name).shape)
        for states, total in frame.groupby(family)["w"]:
            counts[tuple(net.states(each).index(state) for each, state in zip(family, states, strict=True))] = (
                total.sum()
            )
        seen = counts.sum(axis=-1) > 0
        assert_allclose(net.cpt(name)[seen], counts[seen] / counts[seen].sum(axis=-1, keepdims=True), rtol=1e-12)


def test_priors_and_unseen_parents():
    rows = {"rain": ["no"] * 3, "sprinkler": ["no", "no", "yes"], "wet": ["no"] * 3}
    assert_allclose(sprinkler().fit(rows).cpt("sprinkler"), [[2 / 3, 1 / 3], [0.5, 0.5]])
    uniform = sprinkler().fit(rows, prior="uniform", equivalent_sample_size=4)
    assert_allclose(uniform.cpt("sprinkler"), [[3 / 5, 2 / 5], [0.5, 0.5]])
    current = sprinkler().fit(rows, prior="current", equivalent_sample_size=4)
    assert_allclose(current.cpt("sprinkler"), [[2.6 / 5, 2.4 / 5], [0.9, 0.1]])


@pytest.mark.parametrize("seed", range(6))
def test_one_em_step_agrees_with_brute_force(isa, seed):
    rng = np.random.default_rng(seed)
    net = random_network(rng, 6)
    rows, weights = net.rvs(45, rng=rng), rng.uniform(size=45)
    for name in net.variables[seed % 2 :: 2]:
        rows[name][rng.random(45) < 0.4] = None
    tables = (joint(net, {name: column[i] for name, column in rows.items()}) for i in range(45))
    expected = sum(weight * table / table.sum() for weight, table in zip(weights, tables, strict=True))
    with pytest.warns(ConvergenceWarning):
        net.fit(rows, weights=weights, max_iter=1)
    for name in net.variables:
        counts = marginal(net, expected, [*net.parents(name), name])
        seen = counts.sum(axis=-1) > 0
        assert_allclose(net.cpt(name)[seen], counts[seen] / counts[seen].sum(axis=-1, keepdims=True), rtol=1e-10)


@pytest.mark.filterwarnings("ignore::probkern.exceptions.ConvergenceWarning")
def test_the_likelihood_never_falls(rng):
    net = random_network(rng, 8)
    rows = net.rvs(500, rng=rng)
    del rows["v1"]
    for column in rows.values():
        column[rng.random(500) < 0.2] = None
    totals = [net.do({}).fit(rows, max_iter=n, rng=0).logpmf(rows).sum() for n in range(1, 12)]
    assert all(later >= earlier - 1e-9 for earlier, later in itertools.pairwise(totals))


def test_a_hidden_class_reaches_the_published_likelihood(table):
    ratings = table("carcinoma.csv").astype(int)
    net = bayesnet.BayesianNetwork().add("class", ["a", "b"])
    for j in range(7):
        net.add(f"rater {j}", np.unique(ratings), ["class"])
    rows = {f"rater {j}": ratings[:, j] for j in range(7)}
    assert net.fit(rows, rng=0).logpmf(rows).sum() == pytest.approx(-317.2568, abs=0.01)


def test_a_failed_fit_leaves_the_network():
    net = sprinkler()
    for rows, options in (
        ({"rain": ["maybe"]}, {}),
        ({"rain": []}, {}),
        ({"rain": ["no"]}, {"weights": [-1]}),
        ({"rain": ["no"]}, {"prior": "bdeu"}),
    ):
        with pytest.raises(ValueError, match=r"maybe|no rows|weights|prior"):
            net.fit(rows, **options)
    assert_array_equal(net.cpt("rain"), [0.7, 0.3])


def test_a_column_of_nulls_is_a_hidden_variable():
    truth = naive_bayes([0.4, 0.6], [(0.9, 0.1)] * 5)
    rows = truth.rvs(5000, rng=0) | {"root": [None] * 5000}
    net = naive_bayes([0.5, 0.5], [(0.5, 0.5)] * 5).fit(rows, rng=0)
    assert net.logpmf(rows).mean() >= truth.logpmf(rows).mean()


def test_em_leaves_alone_what_the_rows_say_nothing_against():
    rows = sprinkler().rvs(500, rng=0)
    net = sprinkler().fit({"rain": rows["rain"], "sprinkler": rows["sprinkler"]})
    assert_array_equal(net.cpt("wet"), sprinkler().cpt("wet"))
    assert sprinkler().fit({"rain": rows["rain"], "wet": rows["wet"]}).cpt("wet")[0, 0, 1] == 0


def test_em_learns_from_rows_that_its_start_rules_out():
    rows = {"rain": ["no", "no", None], "sprinkler": ["no", "no", "yes"], "wet": ["yes", "no", "yes"]}
    for prior in (None, "uniform"):
        assert_allclose(sprinkler().fit(rows, prior=prior).cpt("wet")[0, 0], [0.5, 0.5])


def test_rows_grouped_by_their_gaps_fit_the_same(rng, monkeypatch):
    net = random_network(rng, 9)
    rows = {v: np.where(rng.random(200) < 0.1, None, column) for v, column in net.rvs(200, rng=rng).items()}
    fit = lambda: copy.copy(net).fit(rows, weights=np.arange(200), tol=1e-2)  # noqa: E731
    shared = fit()
    monkeypatch.setattr(_grouping, "CHEAP_ROW", 0)
    monkeypatch.setattr(_grouping, "PLANNING_PER_VARIABLE", 0)
    grouped = fit()
    for name in net.variables:
        assert_allclose(grouped.cpt(name), shared.cpt(name), atol=1e-12)


def test_few_complete_rows_count_as_a_program_counts_them(rng, monkeypatch):
    rows, weights = sprinkler().rvs(300, rng=rng), rng.uniform(size=300)
    direct = sprinkler().fit(rows, weights=weights)
    monkeypatch.setattr("probkern.bayesnet._learning.FEWEST_TO_PLAN", 0)
    planned = sprinkler().fit(rows, weights=weights)
    for name in direct.variables:
        assert_allclose(direct.cpt(name), planned.cpt(name), 1e-13)
