import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from probkern._core._affine import Affine
from probkern._core._rows import Rows


def line_and_rows(rng, n_rows, n_features, dtype, centred=True):
    """Small whole numbers, so that every order of summing is exact."""
    matrix, centre, x = (rng.integers(-9, 10, (n, n_features)).astype(float) for n in (1, 1, n_rows))
    line = Affine(matrix, np.array([0.5]), centre[0] if centred else None, np.dtype(dtype).itemsize)
    return line, x.astype(dtype), 0.5 + (x - centre * centred) @ matrix.T


@pytest.mark.parametrize("centred", [False, True])
def test_one_output_is_right_at_every_width_and_reads_no_neighbour(rng, isa, dtype, centred):
    for n_features in range(1, 50):
        line, x, expected = line_and_rows(rng, 19, n_features, dtype, centred)
        fenced = np.pad(x, 1, constant_values=np.nan)[1:-1, 1:-1]
        for rows in (x, fenced, np.asfortranarray(x), x[::-1].copy()[::-1], x.astype(np.int16)):
            result = line.scores(Rows(rows))
            assert result.dtype == dtype
            assert_array_equal(result, expected)
        assert_array_equal(line.scores(Rows(np.broadcast_to(x[0], x.shape))), expected[[0] * len(x)])
        assert line.scores(Rows(x[:0])).shape == (0, 1)


@pytest.mark.parametrize("n_features", [1, 6, 13])
def test_one_output_of_long_columns_of_any_type(rng, isa, dtype, n_features):
    line, x, expected = line_and_rows(rng, 9001, n_features, dtype)
    types = [dtype, np.int32, np.int64, np.int8, ">f4"]
    columns = [column.astype(types[j % 5]) if j % 6 < 5 else column for j, column in enumerate(x.T)]
    assert_array_equal(line.scores(Rows(columns)), expected)


def test_rows_may_start_at_any_byte(rng, isa, dtype):
    line, x, expected = line_and_rows(rng, 19, 13, dtype)
    records = np.zeros(len(x), [("x", dtype, 13), ("flag", np.uint8)])
    records["x"] = x
    assert_array_equal(line.scores(Rows(records["x"])), expected)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("n_features", [12, 16, 17, 35])
def test_a_cell_that_is_not_finite_spoils_its_row_alone_or_is_refused(rng, isa, dtype, value, n_features):
    line, x, expected = line_and_rows(rng, n_features, n_features, dtype)
    for i in range(n_features):
        spoiled, wanted = x.copy(), expected.copy()
        spoiled[i, i], wanted[i] = value, np.nan
        assert_array_equal(line.scores(Rows(spoiled), infinite_as_nan=True), wanted)
        assert_array_equal(line.scores(Rows(np.asfortranarray(spoiled)), infinite_as_nan=True), wanted)
        with pytest.raises(ValueError, match=f"row {i}"):
            line.scores(Rows(spoiled), refuse_nonfinite=True)


def test_threads_do_not_change_the_bits(rng, dtype, on_thread_counts):
    x, matrix = rng.normal(size=(100_003, 21)).astype(dtype), rng.normal(size=(1, 21))
    line = Affine(matrix, np.zeros(1), None, x.itemsize)
    first, *others = on_thread_counts(lambda: line.scores(Rows(x)))
    assert_allclose(first, x @ matrix.T, atol=100 * np.finfo(dtype).eps)
    assert_array_equal(others, [first, first])


@pytest.mark.parametrize("n", [17, 18, 19, 20, 35])
def test_a_lower_triangle_gives_the_plain_product(rng, isa, dtype, n):
    matrix, x = np.tril(rng.integers(-9, 10, (n, n))).astype(float), rng.integers(-9, 10, (45, n)).astype(dtype)
    assert_array_equal(Affine(matrix, np.ones(n), None, x.itemsize).scores(Rows(x)), 1 + x @ matrix.T)


def test_wide_integers_round_as_in_numpy(rng, isa):
    x = rng.integers(-(2**63), 2**63 - 1, 1000) >> rng.integers(63, size=1000)
    x[:6] = -(2**63), 2**63 - 1, -1, 0, 2**53 + 1, -(2**32)
    assert_array_equal(Affine(np.ones((1, 1)), np.zeros(1), None, 8).scores(Rows([x]))[:, 0], x.astype(float))
