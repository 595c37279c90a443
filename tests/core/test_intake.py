from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from helpers import layouts
from hypothesis import assume, example, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from probkern import stats
from probkern._core._arrays import all_finite, broadcast, common_shape
from probkern._core._cells import factorize
from probkern._core._lists import from_list
from probkern._core.intake import as_rows, real_array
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


@given(st.recursive(st.integers() | st.floats() | st.booleans() | st.none(), lambda x: st.lists(x, max_size=3)))
@example([[1, 2], [3, 4.5]])
@example([2**63, 1])
@example([[1.0], [2.0, 3.0]])
@example([(1.0,), ()])
@example([(), ()])
def test_a_list_is_read_as_numpy_reads_it_or_left_to_numpy(values):
    if (ours := from_list(values)) is not None:
        np.testing.assert_array_equal(ours, np.array(values), strict=True)


def test_plain_lists_do_take_the_short_way():
    assert [from_list(values).dtype for values in ([1, 2], [[1, 2.5]], [[0.5], [2]])] == ["i8", "f8", "f8"]
    assert from_list([(1, 2.5), [3, 4]]).tolist() == [[1, 2.5], [3, 4]]


@pytest.mark.parametrize("dtype", ["<f2", ">f2", ">i2", ">u2"])
@pytest.mark.parametrize("step", [1, -3])
def test_every_value_of_two_bytes_is_read_as_numpy_reads_it(dtype, step):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)[::step]
    with np.errstate(invalid="ignore"):
        wide = x.astype(np.float64)
    assert_array_equal(stats.laplace.logpdf(x, -1), stats.laplace.logpdf(wide, -1))


@given(hnp.arrays(hnp.scalar_dtypes(), st.integers(1, 9)), st.lists(st.integers(0, 8), max_size=300))
def test_labels_of_any_type_are_numbered_in_the_order_that_they_come(distinct, picks):
    cells = distinct[np.array(picks, int) % len(distinct)]
    assume(cells.dtype.kind != "c")
    objects = [cell if cell == cell else None for cell in cells.astype(object)]
    codes, labels = factorize(cells)
    assert labels == list(dict.fromkeys(objects))
    assert [labels[code] for code in codes] == objects


@given(hnp.array_shapes(min_dims=0, min_side=0, max_side=2), hnp.array_shapes(min_dims=0, min_side=0, max_side=2))
def test_our_broadcasting_is_numpys(first, second):
    def outcome(function, *arguments):
        try:
            return np.asarray(function(*arguments)).tolist()
        except ValueError:
            return "refused"

    array = np.arange(np.prod(first, dtype=int)).reshape(first[::-1]).T
    assert outcome(common_shape, first, second) == outcome(np.broadcast_shapes, first, second)
    assert outcome(broadcast, array, second) == outcome(np.broadcast_to, array, second)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_one_bad_value_is_seen_anywhere(bad):
    values = np.full(19, 1e308)
    assert all_finite(values)
    assert not any(all_finite(np.where(np.arange(19) == at, bad, values)) for at in range(19))


def test_frames_of_plain_numbers_keep_their_order_of_columns(rng):
    X = rng.integers(9, size=(5, 6)) * 1.0
    one_block = pd.DataFrame(X)
    scattered = one_block.astype({1: int, 4: np.float32})
    for frame in (one_block, scattered, pl.DataFrame(X), pl.DataFrame(X).cast({"column_2": pl.Int8})):
        assert np.array_equal(real_array(frame, "X"), X)
    for frame in (one_block, scattered):
        assert np.array_equal(real_array(frame[[4, 0, 1, 5]], "X"), X[:, [4, 0, 1, 5]])
        assert np.array_equal(real_array(frame.iloc[::-1, ::-1], "X"), X[::-1, ::-1])
    with_nulls = pl.DataFrame({name: [True, None] for name in "abcde"})
    assert np.array_equal(real_array(with_nulls, "X"), [[1] * 5, [np.nan] * 5], equal_nan=True)


@pytest.mark.parametrize("dtype", ["boolean", "Int64", "Float32", "bool[pyarrow]", object])
def test_a_null_in_a_series_is_nan(dtype):
    assert np.array_equal(real_array(pd.Series([True, None]).astype(dtype), "x"), [1, np.nan], equal_nan=True)


POLARS_COLUMNS = {
    "nulls": lambda: pl.Series([1.5, None, 3]),
    "whole nulls": lambda: pl.Series([1, None, 3]),
    "chunks": lambda: pl.concat([pl.Series([1.5]), pl.Series([2.0, 3])], rechunk=False),
    "a slice": lambda: pl.Series([9.0, None, 1, 2, 3])[2:],
    "booleans": lambda: pl.Series([True, False, True]),
    "decimals": lambda: pl.Series([1, 2, 3]).cast(pl.Decimal(9, 2)),
    "narrow": lambda: pl.Series([1, -2, 3], dtype=pl.Int8),
}


@pytest.mark.parametrize("kind", POLARS_COLUMNS)
def test_a_polars_column_is_read_by_its_values_and_not_its_memory(kind):
    column = POLARS_COLUMNS[kind]()
    expected = [[np.nan if value is None else float(value), 7] for value in column.to_list()]
    assert_array_equal(real_array(pl.DataFrame({"a": column, "b": [7.0] * 3}), "X"), expected)


@pytest.mark.parametrize("kind", ["Date", "Time", "Datetime", "Duration", "Categorical", "Enum", "Array"])
def test_a_polars_column_that_only_rests_on_numbers_is_refused(kind):
    if kind in ("Categorical", "Enum"):
        column = pl.Series(["1", "2"], dtype=pl.Enum(["1", "2"]) if kind == "Enum" else pl.Categorical)
    else:
        column = pl.Series([[1], [2]], dtype=pl.Array(pl.Int64, 1)) if kind == "Array" else pl.Series([1, 2])
        column = column if kind == "Array" else column.cast(getattr(pl, kind))
    with pytest.raises(ValueError, match=r"Column 'a' of X is .* not numeric"):
        real_array(pl.DataFrame({"a": column, "b": [7.0] * 2}), "X")


@pytest.mark.parametrize("values", [[True, False], [[True], [False]], [True, 2], [True, 0.5], [[True], [None]]])
def test_a_list_that_starts_with_a_boolean_reads_as_in_numpy(values):
    expected = np.array(values, float if np.array(values).dtype == object else None)
    assert_array_equal(real_array(values, "x"), expected, strict=True)


@pytest.mark.parametrize("kind", [pl.Int8, pl.UInt16, pl.Int32, pl.Boolean, pl.Float64])
def test_one_row_of_a_frame_with_a_null_keeps_the_precision_of_many(kind):
    row = real_array(pl.DataFrame({"a": [None], "b": [1], "c": [1]}).cast(kind), "X")
    assert_array_equal(row, [[np.nan, 1, 1]])
    assert as_rows(pl.DataFrame({"a": [None], "b": [1]}).cast(kind)).itemsize == 8
