import pickle

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from networks import random_network, sprinkler
from numpy.testing import assert_allclose, assert_array_equal

from probkern import bayesnet


@given(st.integers(0, 10**9))
def test_the_graph_agrees_with_networkx(seed):
    rng = np.random.default_rng(seed)
    net = random_network(rng, 12, most_parents=2)
    graph, moral = net.to_networkx(), networkx.moral_graph(net.to_networkx())
    for name in net.variables:
        assert set(net.ancestors(name)) == networkx.ancestors(graph, name)
        assert set(net.descendants(name)) == networkx.descendants(graph, name)
        assert set(net.markov_blanket(name)) == set(moral[name])
    for _ in range(20):
        x, y, z, _ = (
            set(part.tolist())
            for part in np.split(rng.permutation(net.variables), np.cumsum(rng.integers([1, 1, 0], [3, 3, 6])))
        )
        assert net.is_d_separated(x, y, z) == networkx.is_d_separator(graph, x, y, z)


def test_do_cuts_the_parents_and_leaves_the_original():
    net = sprinkler()
    forced = net.do({"sprinkler": "yes"})
    assert (forced.parents("sprinkler"), net.parents("sprinkler")) == ([], ["rain"])
    assert_allclose(forced.query("rain", {"sprinkler": "yes"}).values, [0.7, 0.3])
    assert forced.query("wet")["no"] == pytest.approx(0.7 * 0.2 + 0.3 * 0.01)


def test_a_change_takes_effect_and_nothing_goes_stale():
    net, table = sprinkler(), np.array([0.1, 0.9])
    net.query("rain")
    net.set_cpt("rain", table)
    table[:] = 0.5
    twin = pickle.loads(pickle.dumps(net))
    for each in (net, twin):
        assert_allclose(each.query("rain").values, [0.1, 0.9])
        with pytest.raises(ValueError, match="read-only"):
            each.cpt("rain")[0] = 1
    assert net.add("slip", [0, 1], "wet", np.eye(2)).children("wet") == ["slip"] != twin.children("wet")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda net: net.add("rain", [0, 1]), "already"),
        (lambda net: net.add("x", [0, 1], ["y"]), "Add 'y' before"),
        (lambda net: net.add("x", [0, 1], ["x"]), "cycle"),
        (lambda net: net.set_cpt("rain", np.eye(2), parents=["wet"]), "cycle.*'rain'"),
        (lambda net: net.add("x", ["a", "a"]), "different"),
        (lambda net: net.add("x", "ab"), "list of labels"),
        (lambda net: net.add("x", [0, 1, 2], ["rain"], np.ones((3, 2)) / 3), r"axes \['rain', 'x'\].*\(2, 3\)"),
        (lambda net: net.add("x", [0, 1], ["rain"], [[0.5, 0.5], [0.2, 0.7]]), r"P\(x \| rain='yes'\)"),
        (lambda net: net.add("x", [0, 1], cpt=[1.5, -0.5]), "probabilities"),
        (lambda net: net.add("x", [0, 1], cpt=[np.nan, 1]), "nan"),
    ],
)
def test_a_bad_change_is_named_and_changes_nothing(change, message):
    net = sprinkler()
    with pytest.raises((ValueError, TypeError), match=message):
        change(net)
    assert pickle.dumps(net) == pickle.dumps(sprinkler())


def test_a_variable_without_a_cpt_stops_inference():
    with pytest.raises(ValueError, match="'x' has no CPT"):
        sprinkler().add("x", [0, 1]).query("x")


def test_names_stay_text_in_dot():
    net = bayesnet.BayesianNetwork().add('a" -> "\\N&lt;', [0]).add("b", [0], ['a" -> "\\N&lt;'])
    assert net.to_dot().splitlines()[-2] == r'    "a\" -> \"\\N&amp;lt;" -> "b";'


def test_files_round_trip_and_a_cycle_is_refused(tmp_path):
    net = sprinkler()
    net.write(tmp_path / "net.bif.gz")
    assert_array_equal(bayesnet.read(tmp_path / "net.bif.gz").query("wet").values, net.query("wet").values)
    (tmp_path / "loop.uai").write_text("BAYES 2 1 1 2 2 0 1 2 1 0 1 1 1 1")
    with pytest.raises(ValueError, match=r"loop\.uai.*cycle"):
        bayesnet.read(tmp_path / "loop.uai")


def test_parents_in_no_order_are_refused():
    net = bayesnet.BayesianNetwork().add("a", [0, 1], cpt=[0.5, 0.5]).add("b", [0, 1], cpt=[0.5, 0.5])
    with pytest.raises(TypeError, match="order of the CPT's axes"):
        net.add("c", [0, 1], {"a", "b"}, np.full((2, 2, 2), 0.5))
