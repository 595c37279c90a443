from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from helpers import layouts
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from probkern.cluster import KMeans


def model_of(centres):
    model = KMeans(len(centres))
    model.cluster_centers_ = centres
    return model


@pytest.mark.parametrize("d", [*range(1, 19), 33])
def test_tiles_move_every_width_and_tail(isa, dtype, rng, d):
    centres = rng.normal(size=(d, d))
    for n in (1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 1100):
        X = rng.normal(size=(n, d)).astype(dtype)
        for held in (X, np.asfortranarray(X)):
            assert_allclose(model_of(centres).transform(held), cdist(X, centres), atol=40 * np.finfo(dtype).eps)


@pytest.mark.parametrize("d", [1, 3, 11])
def test_layout_does_not_change_a_bit(isa, dtype, rng, d):
    X, model = rng.normal(size=(777, d)).astype(dtype), model_of(rng.normal(size=(3, d)))
    for name, held in layouts(X).items():
        assert_array_equal(model.transform(held), model.transform(X), err_msg=name, strict=True)


@pytest.mark.parametrize("code", [*"?bhilqBHILQeg", ">i2", ">u8", ">f2", "O"])
def test_every_real_dtype_reads_as_float64(rng, code):
    X = rng.integers(-100 if np.dtype(code).kind in "if" else 0, 100, (300, 3)).astype(code)
    model = model_of(rng.normal(size=(2, 3)))
    for held in (X, np.asfortranarray(X), X.tolist()):
        assert_array_equal(model.transform(held), model.transform(X.astype(float)), strict=True)


def test_every_half_precision_value_converts_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)[:, None]
    model = model_of([[-1e5]]).set_params(nan_policy="propagate")
    with np.errstate(invalid="ignore"):
        assert_array_equal(model.transform(halves), model.transform(halves.astype(float)))


def test_memory_maps_broadcasts_and_empty_batches(tmp_path, rng):
    X, model = rng.normal(size=(100, 2)), model_of(rng.normal(size=(3, 2)))
    np.save(tmp_path / "x.npy", X)
    assert_array_equal(model.predict(np.load(tmp_path / "x.npy", mmap_mode="r")), model.predict(X))
    assert_array_equal(model.transform(np.broadcast_to(X[0], (50, 2))), model.transform(X[[0] * 50]))
    assert model.transform(X[:0]).shape == (0, 3)


COLUMNS = {
    "a": [1.5, 2.0, -3.0],
    "b": [4, 5, 6],
    "c": [True, False, True],
    "d": [Decimal("0.25"), Decimal(1), Decimal(2)],
}


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda c: pd.DataFrame(c).convert_dtypes(),
        lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame,
        pa.table,
        pa.RecordBatch.from_pydict,
    ],
)
def test_frames_give_the_clean_result(rng, make):
    model = model_of(rng.normal(size=(2, 4))).set_params(nan_policy="propagate")
    expected = model.transform(np.array(list(COLUMNS.values()), dtype=float).T)
    assert_array_equal(model.transform(make(COLUMNS)), expected)
    for name, values in COLUMNS.items():
        result = model.transform(make(COLUMNS | {name: [values[0], None, values[2]]}))
        assert_array_equal(result, [expected[0], [np.nan] * 2, expected[2]])


def test_a_float32_frame_stays_float32():
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4]}, dtype=np.float32)
    assert model_of([[0, 0], [1, 1]]).transform(frame).dtype == np.float32


def test_column_names_are_checked(rng):
    frame = pd.DataFrame(rng.normal(size=(20, 2)), columns=["u", "v"])
    model = KMeans(2, rng=0).fit(frame)
    assert_array_equal(model.predict(pl.from_pandas(frame)), model.labels_)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["v", "u"]])
    with pytest.raises(ValueError, match="unseen at fit time:\n- w"):
        model.predict(frame.rename(columns={"v": "w"}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(frame.to_numpy())
    assert not hasattr(model.fit(frame.to_numpy()), "feature_names_in_")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ma.masked_equal([[1.0, 2.0]], 2), "masked"),
        ([np.ma.masked_equal([1.0, 2.0], 2)], "masked"),
        (np.ones((2, 2), complex), "Complex"),
        ([["1", "x"]], "real numbers"),
        (np.zeros((2, 2), "datetime64[s]"), "real numbers"),
        (pd.DataFrame({"a": [1.0], "city": ["Oslo"]}), "'city'.*not numeric"),
        (scipy.sparse.eye_array(2).tocsr(), "sparse"),
        ([1.0, 2.0], "Reshape"),
        ([[1.0, 2.0, 3.0]], "3 features.*expecting 2"),
        ([[0, 0], [1, np.nan]], "NaN in row 1, column 1"),
        (pl.DataFrame({"u": [0.0, -np.inf], "v": [0, 0]}), "infinity in row 1, column 'u'"),
    ],
)
def test_bad_input_is_named(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model_of([[0, 0], [1, 1]]).predict(X)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], r"\[1\] is -1"),
        ([1, 1, np.nan], r"\[2\] is nan"),
        ([0, 0, 0], "zero for every"),
        ([1, 1], "one each"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(1).fit(np.eye(3), sample_weight=weights)
