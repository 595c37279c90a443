import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from probkern import bayesnet
from probkern.bayesnet import _frames


def pair(states, name="smoker"):
    """P(ill = yes | the k-th state) is (k + 1) / 10."""
    chances = np.arange(1, len(states) + 1) / 10
    net = bayesnet.BayesianNetwork().add(name, states, cpt=np.full(len(states), 1 / len(states)))
    return net.add("ill", ["no", "yes"], [name], np.column_stack([1 - chances, chances]))


def risks(net, rows, **options):
    return net.predict_proba(rows, "ill", **options)["ill"][:, 1]


CELLS = ["Low", None, "High", "Medium", "Low"]


@pytest.mark.parametrize("slab", [2, 1000])
@pytest.mark.parametrize(
    "rows",
    [
        {"smoker": CELLS},
        {"smoker": np.array(CELLS)},
        {"smoker": np.array([" low", "", "HIGH", "Medium ", "Low"])},
        {"smoker": np.ma.array(["Low", "Low", "High", "Medium", "Low"], mask=[0, 1, 0, 0, 0])},
        {" Smoker": pd.Series(CELLS, index=[5, 4, 3, 2, 1]), "policy_id": range(5), "ill": ["?"] * 5},
        pd.DataFrame({"smoker": CELLS}),
        pd.DataFrame({"smoker": CELLS}, dtype=object),
        pd.DataFrame({"smoker": CELLS}, dtype="string"),
        pd.DataFrame({"smoker": pd.Categorical(CELLS, ["unused", "Medium", "Low", "High"])}),
        pl.DataFrame({"smoker": CELLS}),
        pl.DataFrame({"smoker": CELLS}, schema={"smoker": pl.Categorical}),
        pl.DataFrame({"smoker": CELLS}, schema={"smoker": pl.Enum(["unused", "Medium", "Low", "High"])}),
        pa.table({"smoker": pa.chunked_array([CELLS[:3], CELLS[3:]])}),
        pa.table({"smoker": pa.chunked_array([pa.array(part).dictionary_encode() for part in (CELLS[:3], CELLS[3:])])}),
        pa.record_batch({"smoker": CELLS}),
    ],
)
def test_every_kind_of_frame_gives_the_clean_result(monkeypatch, rows, slab):
    monkeypatch.setattr(_frames, "LEAST_ROWS_PER_SLAB", slab)
    monkeypatch.setattr(_frames, "CELLS_PER_SLAB", 1)
    assert_allclose(risks(pair(["High", "Medium", "Low"]), rows), [0.3, 0.2, 0.1, 0.2, 0.3])


@pytest.mark.parametrize("states", [["FALSE", "TRUE"], ["0", "1"], [0, 1], [False, True], [0.0, 1.0]])
def test_labels_match_whatever_a_csv_reader_made_of_them(states):
    for cells in ([True, False], [1, 0], [1.0, 0.0], ["1", " 0"], ["true", "False"]):
        for make in (dict, pd.DataFrame, pl.DataFrame, pa.table, lambda c: {"smoker": np.array(c["smoker"])}):
            assert_allclose(risks(pair(states), make({"smoker": cells})), [0.2, 0.1])
    assert_allclose(risks(pair(states), pd.read_csv(io.StringIO("smoker,id\n1,a\n,b\n"))), [0.2, 0.15])


def test_a_label_is_never_an_index():
    net = pair([2, 3])
    assert net.query("ill", {"smoker": 3})["yes"] == pytest.approx(0.2)
    assert_allclose(risks(net, {"smoker": np.array([3])}), [0.2])
    with pytest.raises(ValueError, match="1 is not a state"):
        risks(net, {"smoker": np.array([1])})
    assert net.predict({"ill": ["yes"]})["smoker"].tolist() == [3]
    assert net.rvs(3, rng=0)["smoker"].dtype == np.int64


def test_a_state_that_pandas_reads_as_null():
    net, frame = pair(["None", "Mild"]), pd.read_csv(io.StringIO("smoker\nNone\nMild\n"))
    with pytest.raises(ValueError, match=r"'smoker' has nulls but never the state 'None'.*nulls='state'"):
        risks(net, frame)
    assert_allclose(risks(net, frame, nulls="state"), [0.1, 0.2])
    assert_allclose(risks(net, frame, nulls="missing"), [0.15, 0.2])
    assert_allclose(risks(net, {"smoker": [None, "None"]}), [0.15, 0.1])
    with pytest.raises(ValueError, match="not a state"):
        net.query("ill", {"smoker": np.nan})


def test_an_unknown_state():
    net, rows = pair(["no", "yes"]), {"smoker": ["yes", "often"]}
    with pytest.raises(ValueError, match="row 1, 'often' is not a state of 'smoker', whose states are 'no', 'yes'"):
        risks(net, rows)
    assert_allclose(risks(net, rows, on_unknown="missing"), [0.2, 0.15])
    with pytest.raises(ValueError, match="ambiguous"):
        risks(pair(["ab", "AB"]), {"smoker": ["Ab"]})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"smokr": ["yes"], "ill": ["no"]}, "'smokr'.*close to 'smoker'"),
        ({"policy_id": [1]}, "None of the columns"),
        ({"smoker": ["yes"], "ill": ["no", "no"]}, "differ in length"),
        ({"smoker": "yes"}, "one value per row"),
        ({"Smoker": ["yes"], "SMOKER": ["no"]}, "ambiguous"),
        (np.zeros((2, 2)), "dict of columns"),
    ],
)
def test_a_bad_frame_is_named(rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        risks(pair(["no", "yes"]), rows)


def test_no_rows_and_no_evidence():
    net = pair(["no", "yes"])
    assert risks(net, {"smoker": []}).shape == net.logpmf({"smoker": []}).shape == (0,)
    assert_allclose(risks(net, {"ill": ["yes"] * 5}), 0.15)
    assert_array_equal(net.logpmf({"smoker": [None] * 5}), 0)


@pytest.mark.parametrize(
    ("states", "column"),
    [
        ([0.1, 0.2], np.array([0.2, np.nan], np.float32)),
        ([0.1, 0.2], pl.Series([0.2, None], dtype=pl.Float32)),
        ([0.1, 0.2], pa.array([0.2, None], pa.float32())),
        (["a", "b"], np.array([b"b", b""])),
        (["a", "b"], pl.Series(["b", None], dtype=pl.Object)),
        (["a", "b"], pa.chunked_array([pa.array([x], pa.string()).dictionary_encode("encode") for x in ("b", None)])),
    ],
)
def test_rarer_kinds_of_column(states, column):
    assert_allclose(risks(pair(states), {"smoker": column}), [0.2, 0.15])


def test_only_labels_that_occur_can_be_ambiguous():
    net = pair(["01", "001", "2"])
    assert_allclose(risks(net, {"smoker": np.array([2])}), [0.3])
    with pytest.raises(ValueError, match="row 1, 1 is ambiguous"):
        risks(net, {"smoker": np.array([2, 1])}, on_unknown="missing")


def test_two_states_that_pandas_reads_as_null():
    net = pair(["None", "NA", "x"])
    with pytest.raises(ValueError, match="never the state 'NA'"):
        risks(net, {"smoker": ["None", None]})
    with pytest.raises(ValueError, match="could be any of"):
        risks(net, {"smoker": [None]}, nulls="state")


def test_a_slip_in_a_short_name_is_an_error_and_a_longer_name_is_not():
    net = pair(["a", "b"], "lung")
    for name in ("lang", "lnug"):
        with pytest.raises(ValueError, match="close to 'lung'"):
            net.logpmf({"ill": ["no"], name: ["a"]})
    assert_allclose(pair(["a", "b"], "sprinkler").logpmf({"ill": ["no"], "sprinkler_id": [7]}), np.log([0.85]))


def test_pandas_tables_go_by_their_labels():
    net, shares = pair(["no", "yes"]), pd.Series({"yes": 0.9, "no": 0.1})
    assert_allclose(list(net.query("smoker", {"smoker": shares})), [0.1, 0.9])
    assert_array_equal(net.set_cpt("smoker", shares).cpt("smoker"), [0.1, 0.9])
    assert_array_equal(net.set_cpt("smoker", pd.Series([0.3, 0.7])).cpt("smoker"), [0.3, 0.7])
    table = pd.DataFrame([[0.6, 0.4], [0.2, 0.8]], index=["yes", "no"], columns=["yes", "no"])
    assert_array_equal(net.set_cpt("ill", table).cpt("ill"), [[0.8, 0.2], [0.4, 0.6]])
    with pytest.raises(ValueError, match="each state of 'smoker' once"):
        net.set_cpt("smoker", pd.Series({"yes": 1.0}))


def test_a_name_that_was_cut_short_is_an_error():
    with pytest.raises(ValueError, match="close to 'hypovolemia'"):
        pair(["a", "b"], "hypovolemia").logpmf({"ill": ["no"], "hypovole": ["a"]})


def test_pandas_names_and_categories_are_reported_as_they_were_written():
    net = bayesnet.BayesianNetwork()
    net.add("a", [0, 1], [], [0.5, 0.5])
    with pytest.raises(ValueError, match="In row 2, 5 is not a state"):
        net.logpmf(pd.DataFrame({"a": pd.Categorical([0, 1, 5])}))
    with pytest.raises(ValueError, match=r"columns \[\('b', 0\)\]"):
        net.logpmf(pd.DataFrame([[0]], columns=pd.MultiIndex.from_tuples([("b", 0)])))
