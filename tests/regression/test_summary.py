import numpy as np
import pytest
from helpers import tolerance
from numpy.testing import assert_allclose

from probkern._core.intake import as_rows, with_sample_weight
from probkern.regression._observations import Observations
from probkern.regression._summary import Summary


def summarise(table, weights=None):
    rows = with_sample_weight(as_rows(table[:, :-1]), weights)
    return Summary.of(Observations.of(rows, table[:, -1], "test", False))


def assert_summarises(summary, table, weights, tolerance):
    rows = np.column_stack([np.ones(len(table)), table - summary.centre])
    expected = rows.T * weights @ rows
    sizes = np.sqrt(expected.diagonal())
    assert not np.tril(summary.triangle, -1).any()
    assert (abs(summary.triangle.T @ summary.triangle - expected) <= tolerance * np.outer(sizes, sizes)).all()


def test_every_tail_length(isa, dtype, rng):
    for n in range(1, 131):
        table, weights = rng.normal(size=(n, 2 + n % 9)).astype(dtype), rng.uniform(size=n)
        assert_summarises(summarise(table), table, 1, tolerance(dtype, 1e-14, 3e-6))
        assert_summarises(summarise(table, weights), table, weights, tolerance(dtype, 1e-14, 3e-6))


@pytest.mark.parametrize(("n", "width"), [(30_011, 2), (9_001, 7), (5_003, 33), (7_001, 131), (5, 60)])
def test_many_tiles_and_chunks(isa, dtype, rng, n, width):
    table, weights = rng.normal(size=(n, width)).astype(dtype), rng.integers(3, size=n) + (np.arange(n) == 0)
    assert_summarises(summarise(table, weights), table, weights, tolerance(dtype, 1e-13, 1e-5))


def test_copies_of_a_column_do_not_spoil_the_later_ones(isa, dtype, rng):
    """Each copy leaves a remainder that is smaller by a rounding error, until its square underflows."""
    for n in (2, 3, 40):
        table = np.repeat(rng.normal(size=(n, 2)), [50, 1], axis=1).astype(dtype)
        assert_summarises(summarise(table), table, 1, tolerance(dtype, 1e-14, 3e-6))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_noticed_anywhere(isa, dtype, rng, bad):
    for row, column in [(0, 0), (33, 2), (131, 4), (198, 5)]:
        table = rng.normal(size=(199, 6)).astype(dtype)
        table[row, column] = bad
        with pytest.raises(ValueError, match=f"{'y' if column == 5 else 'X'} contains .* in row {row},"):
            summarise(table)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_a_column_that_the_sample_of_rows_misses(dtype, rng, size):
    table = rng.normal(size=(1000, 3)).astype(dtype)
    table[:, 1] = 0
    table[[1, 2], 1] = size, -size
    assert_summarises(summarise(table), table, 1, tolerance(dtype, 1e-14, 3e-6))


def test_weight_on_rows_far_from_the_rest(rng):
    table, weights = rng.normal(size=(1000, 2)), np.full(1000, 1e-40)
    table[1:9] += 1e9
    weights[1:9] = 1
    spread = np.linalg.norm(table[1:9, 0] - 1e9 - np.mean(table[1:9, 0] - 1e9))
    assert abs(summarise(table, weights).triangle[1, 1]) == pytest.approx(spread, rel=1e-13)


def test_merging_loses_nothing_to_a_large_offset(rng):
    table = rng.integers(100, size=(300, 4)).astype(float)
    first, second, third = (summarise(part + 1e14) for part in np.split(table, [1, 120]))
    expected = np.linalg.qr(table - table.mean(axis=0), mode="r")
    for merged in (first.merge(second).merge(third), third.merge(second.merge(first))):
        assert merged.weight == merged.n_rows == 300
        assert_allclose(abs(merged.centred(True).triangle), abs(expected), atol=1e-11)


@pytest.mark.parametrize("n", [256, 2000, 30_000])
@pytest.mark.parametrize("gap", [1, 0.25, 0.2, 0.17, 0.1, 0.05, 1e-2])
def test_the_factor_is_accurate_on_both_sides_of_the_switch_from_products_to_reflections(isa, dtype, rng, n, gap):
    table = rng.normal(size=(n, 6))
    table[:, 3], table[:, 5] = table[:, 2] + gap * table[:, 3], table[:, 0] + gap * table[:, 5]
    table = (table + 3).astype(dtype)
    exact = table.astype(np.longdouble) - table.mean(axis=0, dtype=np.longdouble)
    for j in range(6):  # Gram and Schmidt's way, in extended precision
        exact[:, j + 1 :] -= np.outer(exact[:, j], exact[:, j] @ exact[:, j + 1 :] / (exact[:, j] @ exact[:, j]))
    pivots = abs(summarise(table).triangle.diagonal()[1:])
    assert_allclose(pivots, np.sqrt((exact**2).sum(axis=0)).astype(float), 150 * np.finfo(dtype).eps)


def test_float32_columns_too_small_to_scale_in_float32_give_no_warning(rng):
    table = (1e-41 * rng.normal(size=(50, 3))).astype(np.float32)
    assert_summarises(summarise(table), table.astype(float), np.ones(50), 1e-12)


def test_an_overflow_from_the_weights_is_an_error_without_a_warning(rng):
    with pytest.raises(ValueError, match="overflow float64"):
        summarise(1e300 * rng.normal(size=(50, 3)), np.full(50, 1e300))
