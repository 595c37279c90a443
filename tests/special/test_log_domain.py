import mpmath
import numpy as np
import pytest
import scipy.special
from helpers import assert_same_bits, layouts, tolerance
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from probkern import special
from probkern.special import log_softmax, logsumexp, softmax

NAMES = ["logsumexp", "softmax", "log_softmax"]
# One shape for each walk, and for each of its edges.
WALKS = [
    *(((n,), 0) for n in (1, 2, 7, 33, 8193, 131_072, 262_145)),
    *(((m, n), 1) for m, n in ((5, 3), (999, 1), (999, 3), (70, 17), (70, 48), (70, 49), (9, 1000), (2, 270_001))),
    *(((m, n), 0) for m, n in ((3, 5), (3, 2049), (16, 513), (17, 1025), (1025, 67), (40_003, 3), (2100, 600))),
    *((shape, 1) for shape in ((100, 5, 3), (3, 700, 6), (2, 1100, 40))),
]


def check(name, x, **options):
    ours = getattr(special, name)(x, **options)
    with np.errstate(all="ignore"):
        theirs = getattr(scipy.special, name)(x.astype(float), **options)
    assert np.shape(ours) == np.shape(theirs)
    assert ours.dtype == (np.float32 if x.dtype.char == "f" else np.float64)
    rtol = tolerance(ours.dtype, 1e-13, 5e-6)
    assert_allclose(ours, theirs, rtol=rtol, atol=1e-40 if name == "softmax" else rtol)


@pytest.mark.parametrize("name", NAMES)
def test_every_walk_agrees_with_scipy(isa, dtype, rng, name):
    for shape, axis in WALKS:
        check(name, (4 * rng.normal(size=shape)).astype(dtype), axis=axis)


@pytest.mark.parametrize("name", NAMES)
def test_every_tail_length_agrees_with_scipy(isa, dtype, rng, name):
    for n in range(1, 135):
        for axis in (0, 1):
            check(name, rng.normal(size=(9, n)).astype(dtype), axis=axis)


@pytest.mark.parametrize("special_value", [nan, inf, -inf])
@pytest.mark.parametrize("name", NAMES)
def test_non_finite_values_touch_their_own_sum_alone(isa, rng, name, special_value):
    for shape, axis in WALKS:
        x = rng.normal(size=shape)
        x.flat[rng.integers(x.size, size=3)] = special_value
        check(name, x, axis=axis)


@pytest.mark.parametrize("name", NAMES)
def test_layout_and_dtype_do_not_matter(dtype, rng, name):
    for shape in ((40, 3), (300, 1100), (20_000, 2), (20, 513)):
        x = rng.normal(size=shape).astype(dtype)
        for held in (*layouts(x).values(), (5 * x).astype(np.int8), np.broadcast_to(x[0], shape)):
            for axis in (0, 1, None):
                check(name, held, axis=axis)


@given(st.data(), hnp.array_shapes(min_dims=1, max_dims=4, max_side=6), st.sampled_from(NAMES))
def test_any_axes_of_any_transpose(data, shape, name):
    x = data.draw(hnp.arrays(float, shape, elements=st.floats(-50, 50)))
    x = x.transpose(data.draw(st.permutations(range(x.ndim))))
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1) | hnp.valid_tuple_axes(x.ndim))
    check(name, x, axis=axis, **({"keepdims": data.draw(st.booleans())} if name == "logsumexp" else {}))


def test_small_terms_survive(isa):
    assert logsumexp([0, -40]) == pytest.approx(4.248354255291589e-18, rel=1e-15, abs=0)
    assert log_softmax([40, 0])[0] == pytest.approx(-4.248354255291589e-18, rel=1e-15, abs=0)
    assert logsumexp([0, -720]) == float(mpmath.exp(-720))
    for shape, axis in WALKS:
        x = np.full(shape, -60.0)
        np.moveaxis(x, axis, 0)[shape[axis] // 2] = 0
        assert_allclose(logsumexp(x, axis), (shape[axis] - 1) * np.exp(-60), rtol=1e-12)


def test_edges(isa):
    cases = [[-inf, -inf], [0, inf], [inf, inf, -inf], [0, nan], [inf, nan], [], [1e308, 1e308], 3]
    assert_array_equal([logsumexp(x) for x in cases], [-inf, inf, inf, nan, nan, -inf, 1e308, 3])
    assert_array_equal(logsumexp(np.empty((2, 0)), axis=1), [-inf, -inf])
    assert_array_equal(logsumexp(np.full((40_000, 3), -inf), axis=0), [-inf] * 3)
    assert softmax(np.empty((0, 3)), axis=1).shape == (0, 3)
    assert softmax(5.0) == 1


def test_a_long_float32_sum_does_not_drift():
    x = np.full(20_000_000, -1, np.float32)
    x[0] = 0
    assert logsumexp(x) == pytest.approx(np.log1p((len(x) - 1) / np.e), rel=3e-7)


def test_weights_and_signs_agree_with_scipy(isa, rng):
    for shape, axis in WALKS:
        a, b = rng.normal(size=shape), rng.choice([-1, 0, 0.5, 3], size=shape[-1])
        with np.errstate(all="ignore"):
            expected, signs = scipy.special.logsumexp(a, axis, b, return_sign=True)
        assert_allclose(logsumexp(a, axis, b, return_sign=True), (expected, signs), rtol=1e-9, atol=1e-12)
        assert_allclose(logsumexp(a, axis, b), np.where(signs < 0, nan, expected), rtol=1e-9, atol=1e-12)


def test_weight_edges():
    assert logsumexp([inf, nan, 1], b=[0, 0, 1]) == 1
    assert logsumexp([1, 1], b=[1, -1], return_sign=True) == (-inf, 0)
    assert logsumexp([0, 0, -50], b=[1, -1, 1]) == pytest.approx(-50, rel=1e-15)
    assert logsumexp([1, 2], b=0, return_sign=True) == (-inf, 0)
    assert logsumexp([inf, 1], b=[-1, 1], return_sign=True) == (inf, -1)
    assert logsumexp(0, b=[1, 2]) == pytest.approx(np.log(3))
    assert logsumexp(np.float32([0, 1]), b=2).dtype == np.float32


@pytest.mark.parametrize("name", NAMES)
def test_out_may_be_anything_of_the_right_shape(rng, name):
    function = getattr(special, name)
    for shape, axis in WALKS:
        x = rng.normal(size=shape)
        expected = np.asarray(function(x, axis))
        for out in (np.empty_like(expected), np.empty((*expected.shape, 2))[..., 0], np.empty(expected.shape, "f4")):
            assert function(x, axis, out=out) is out
            assert_array_equal(out, expected.astype(out.dtype))
        overlapping = x if name != "logsumexp" else x.reshape(-1)[x.size - expected.size :].reshape(expected.shape)
        assert_array_equal(function(x, axis, out=overlapping), expected)
    with pytest.raises(ValueError, match="out has shape"):
        function(x, 0, out=np.empty(7))


def test_threads_do_not_change_a_bit(dtype, rng, on_thread_counts):
    x = rng.normal(size=(3001, 700)).astype(dtype)
    assert_same_bits(on_thread_counts(lambda: [getattr(special, n)(x, axis) for n in NAMES for axis in (0, 1, None)]))


def test_bad_input_is_refused():
    for bad, message in ((np.ma.masked_equal([1, 2], 2), "masked"), (["a"], "real numbers"), ([1j], "Complex")):
        with pytest.raises(ValueError, match=message):
            logsumexp(bad)
    with pytest.raises(np.exceptions.AxisError):
        softmax(np.ones(3), axis=1)


def test_other_names_are_scipys():
    assert special.gammaln is scipy.special.gammaln
    assert not hasattr(special, "no_such_function")


@pytest.mark.parametrize("axis", [0, 1])
def test_terms_too_small_to_be_normal_still_count_and_impossible_ones_do_not(isa, dtype, axis):
    low = float(np.log(np.finfo(dtype).tiny)) - 3
    x = np.full((2, 5001), [[low], [-np.inf]], dtype)
    x[:, 0] = 0
    found = logsumexp(x if axis else x.T.copy(), axis)
    assert found[0] == pytest.approx(np.exp(float(x[0, 1]) + np.log(5000)), rel=1e-5, abs=0)
    assert found[1] == 0
