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
