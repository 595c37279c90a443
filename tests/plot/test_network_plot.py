from itertools import combinations, pairwise

import numpy as np
import pytest
from drawings import with_gid
from matplotlib import pyplot

from probkern import plot
from probkern.bayesnet import BayesianNetwork, ImpossibleEvidenceError
from probkern.plot._layout import layered

pytestmark = pytest.mark.usefixtures("figures")


def disease():
    net = BayesianNetwork().add("ill", ["no", "yes"], cpt=[0.99, 0.01])
    return net.add("test", ["negative", "positive"], ["ill"], [[0.9, 0.1], [0.2, 0.8]])


def texts(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    ("finding", "odds", "mark"), [("positive", 0.8 / 0.1, "observed"), ([1, 3], 2.6 / 1.2, "soft evidence")]
)
def test_bars_follow_bayes_rule_and_evidence_is_marked(finding, odds, mark):
    ax, chance = plot.network(disease(), {"test": finding}), odds / (odds + 99)
    assert with_gid(ax, "ill=yes")[0].get_width() / with_gid(ax, "ill")[0].get_width() == pytest.approx(chance)
    assert texts(ax)[4:7] == [f"{chance:.1%}", "test", mark]


def test_a_part_of_a_network_keeps_the_posteriors_of_the_whole():
    assert texts(plot.network(disease(), {"test": "positive"}, variables=["ill"])) == [
        "ill",
        "no",
        "92.5%",
        "yes",
        "7.5%",
    ]


def test_unlikely_states_share_a_row_and_nothing_is_rounded_to_certainty():
    net = BayesianNetwork().add("a", range(8), cpt=np.array([1, 9, 2, 8, 3, 7, 4, 6]) / 40)
    shown = texts(plot.network(net.add("b", [0, 1], cpt=[1e-9, 1 - 1e-9])))
    assert shown[1:13:2] == ["1", "3", "5", "6", "7", "3 others"] and shown[12] == "15%"
    assert shown[-3::2] == ["<0.1%", ">99.9%"]


def test_edges_join_their_cards_from_above_and_pass_through_none(rng):
    net = BayesianNetwork()
    for v in range(25):
        parents, n = [f"v{u}" for u in rng.choice(v, min(v, rng.integers(3)), replace=False)], rng.integers(2, 6)
        net.add(f"v{v}", range(n), parents, np.full([*(len(net.states(p)) for p in parents), n], 1 / n))
    ax = plot.network(net)
    boxes = {name: with_gid(ax, name)[0].get_bbox() for name in net.variables}
    assert not any(a.overlaps(b) for a, b in combinations(boxes.values(), 2))
    for (parent, child), edge in zip(net.edges, with_gid(ax, "edge"), strict=True):
        start, *_, end = edge.get_path().vertices
        assert boxes[parent].contains(*start) and boxes[child].contains(end[0], end[1] + 7) and end[1] > start[1]
        points = np.vstack([curve(np.linspace(0, 1, 9)) for curve, _ in edge.get_path().iter_bezier()])
        assert not any(box.padded(-0.1).count_contains(points) for box in boxes.values())


def test_text_fits_its_card_on_small_axes():
    net = BayesianNetwork().add("W" * 40, ["M" * 30, "b"], cpt=[0.5, 0.5])
    ax = plot.network(net, ax=pyplot.subplots(figsize=(2, 2))[1])
    ax.figure.canvas.draw()
    card, (title, state, number, *_) = with_gid(ax, "W" * 40)[0].get_window_extent(), ax.texts
    assert card.x0 < title.get_window_extent().x0 < title.get_window_extent().x1 < card.x1
    assert state.get_window_extent().x1 < number.get_window_extent().x0


def test_a_shuffled_tree_is_laid_out_without_crossings(rng):
    name = rng.permutation(31).tolist()
    layer, x, routes = layered([10] * 31, [(name[(v - 1) // 2], name[v]) for v in range(1, 31)], gap=2)
    assert [layer[v] for v in name] == [int(np.log2(v + 1)) for v in range(31)]
    links = [link for route in routes for link in pairwise(route)]
    assert all((x[a] - x[c]) * (x[b] - x[d]) >= 0 for (a, b), (c, d) in combinations(links, 2) if layer[a] == layer[c])


def test_a_root_sits_just_above_its_child():
    assert layered([1] * 5, [(0, 1), (1, 2), (2, 3), (4, 3)], gap=1).layer == [0, 1, 2, 3, 2]


@pytest.mark.parametrize(
    ("net", "evidence", "error", "message"),
    [
        ("asia.bif", None, TypeError, "BayesianNetwork"),
        (disease(), {"tset": "positive"}, ValueError, "Did you mean 'test'"),
        (disease().do({"ill": "no"}), {"ill": "yes"}, ImpossibleEvidenceError, "impossible"),
        (BayesianNetwork().add("a", [0, 1]), None, ValueError, "no CPT"),
        (BayesianNetwork(), None, ValueError, "from 1 to 250"),
    ],
)
def test_errors_say_what_is_wrong(net, evidence, error, message):
    with pytest.raises(error, match=message):
        plot.network(net, evidence)
