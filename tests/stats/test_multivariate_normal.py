import pickle

import mpmath
import numpy as np
import pytest
import scipy.stats
from helpers import assert_same_bits, layouts, random_covariance, run_python, tolerance
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from probkern import stats
from probkern.stats import multivariate_normal as mvn

theirs = scipy.stats.multivariate_normal


@pytest.mark.parametrize("d", [*range(1, 14), 31, 64, 130])
def test_logpdf_agrees_with_scipy(isa, dtype, rng, d):
    mean = rng.normal(size=d)
    for cov in (random_covariance(rng, d), rng.uniform(0.5, 2, d), 2.5):
        for n in (1, 2, 9, 17, 65, 1031):
            x = rng.normal(size=(n, d)).astype(dtype)
            ours = mvn.logpdf(x, mean, cov, dtype=dtype)
            assert ours.dtype == dtype
            assert_allclose(ours, theirs.logpdf(x, mean, cov), rtol=tolerance(dtype, 1e-13, 2e-6))


@pytest.mark.parametrize(
    ("x", "parameters"),
    [
        (0.5, ()),
        ([0.5, 1, 2], (1, 2)),
        ([[0.5], [1]], ([1], [[2]])),
        ([0.5, 1], ([0, 1],)),
        ([[0.5, 1]], ([0, 0], [1, 2])),
        (0, (None, np.eye(2))),
        (np.ones((4, 1, 3, 2)), ([0, 1], 3)),
        (np.ones((4, 5, 2))[::2, ::2], ([0, 1], 3)),
        (np.ones((0, 2)), ([0, 1], 3)),
        (np.float32([[1, 2], [3, 4]]), ([0, 1], None)),
    ],
)
def test_shapes_and_types_are_scipys(x, parameters):
    for method in ("logpdf", "pdf"):
        expected = getattr(theirs, method)(x, *parameters)
        for result in (getattr(mvn, method)(x, *parameters), getattr(mvn(*parameters), method)(x)):
            assert type(result) is type(expected)
            assert_allclose(result, expected, rtol=1e-14, strict=True)
    assert mvn.entropy(*parameters) == pytest.approx(theirs.entropy(*parameters))
    for size in (1, 3, (2, 1), None, 0):
        assert np.shape(mvn(*parameters).rvs(size)) == np.shape(theirs(*parameters).rvs(size))


def test_layouts_and_out(dtype, rng):
    frozen, x = mvn(rng.normal(size=3), random_covariance(rng, 3)), rng.normal(size=(500, 3)).astype(dtype)
    for held in layouts(x).values():
        assert_array_equal(frozen.logpdf(held), frozen.logpdf(x.astype(float)), strict=True)
    for out in (np.empty(500), np.empty(1000)[::2], np.empty(500, np.float32)):
        assert frozen.pdf(x, out=out) is out
        assert_array_equal(out, frozen.pdf(x).astype(out.dtype))


def test_badly_scaled_is_not_singular():
    assert mvn.logpdf([0, 0], cov=np.diag([1, 1e-10])) == pytest.approx(9.675048, abs=1e-6)
    scales, correlation = np.array([1e-120, 1, 1e120]), np.full((3, 3), 0.5) + 0.5 * np.eye(3)
    scaled = mvn.logpdf(scales, cov=correlation * np.outer(scales, scales))
    assert scaled == pytest.approx(theirs.logpdf(np.ones(3), cov=correlation), rel=1e-13)


def test_a_nearly_singular_matrix_agrees_with_mpmath():
    rho, x = 1 - 2.0**-34, [0.5, 0.50001]
    with mpmath.workdps(50):
        det = 1 - mpmath.mpf(rho) ** 2
        u, v = map(mpmath.mpf, x)
        exact = -(u * u - 2 * u * v * rho + v * v) / det / 2 - mpmath.log(2 * mpmath.pi * mpmath.sqrt(det))
    assert mvn.logpdf(x, cov=[[1, rho], [rho, 1]]) == pytest.approx(float(exact), rel=1e-9)


def test_float32_keeps_a_mean_that_it_cannot_hold(isa, rng):
    mean, x = np.full(6, 100000.003), (100000 + 0.05 * rng.normal(size=(99, 6))).astype(np.float32)
    for cov in (0.0025, 0.0025 * random_covariance(rng, 6)):
        assert_allclose(mvn.logpdf(x, mean, cov, dtype=np.float32), theirs.logpdf(x, mean, cov), atol=2e-5)
    assert mvn.logpdf(np.float32([0]), 0, 1e-100, dtype=np.float32) == pytest.approx(114.21032)


@pytest.mark.parametrize(
    ("mean", "cov", "message"),
    [
        (None, [[1, 99], [0, 1]], r"not symmetric: cov\[0, 1\] is 99 but cov\[1, 0\] is 0"),
        (None, [[1, 1.5], [1.5, 1]], "not positive semidefinite"),
        (None, [[0, 1], [1, 1]], "not positive semidefinite"),
        (None, [[1, nan], [nan, 1]], r"cov\[0, 1\] is nan"),
        (None, [[1, 1], [1, 1]], "singular.*allow_singular"),
        (None, [1, 0], "singular"),
        (None, -1, "variance -1"),
        (None, np.ones((2, 3)), "square"),
        ([0, 0, 0], np.eye(2), "mean has shape"),
        (np.zeros((3, 2)), [np.eye(2)] * 4, "stacks do not broadcast"),
        ([], 1, "empty"),
    ],
)
def test_bad_parameters_are_named(mean, cov, message):
    with pytest.raises(ValueError, match=message):
        mvn(mean, cov)


def test_rank_is_not_left_to_cholesky(rng):
    candidates = [root @ root.T for root in rng.normal(size=(200, 3, 2))]
    fooled = [cov for cov in candidates if scipy.linalg.lapack.dpotrf(cov)[1] == 0]
    assert len(fooled) > 20
    for cov in fooled:
        with pytest.raises(np.linalg.LinAlgError, match="rank 2 of 3"):
            mvn(cov=cov)


def test_non_finite_points(isa, dtype):
    huge = np.finfo(dtype).max
    x = np.array([[inf, 0], [inf, inf], [-inf, inf], [huge, -huge], [nan, 0], [inf, nan], [0, 0]], dtype)
    for cov in ([[1, 0.5], [0.5, 1]], 1):
        expected = [-inf] * 4 + [nan] * 2 + [theirs.logpdf([0, 0], [0, 0], cov)]
        assert_allclose(mvn.logpdf(x, [0, 0], cov, dtype=dtype), expected, rtol=1e-6)
        stack = [np.eye(2) if cov == 1 else cov] * 7
        assert_allclose(mvn.logpdf(x, np.zeros((7, 2)), stack, dtype=dtype), expected, rtol=1e-6)
    assert np.isnan(mvn.logpdf([0, 0], [nan, 0]))


@pytest.mark.parametrize(("d", "rank"), [(2, 1), (5, 3), (20, 7)])
def test_singular_densities_live_on_their_support(rng, d, rank):
    root, mean = rng.normal(size=(d, rank)), rng.normal(size=d)
    ours, reference = (family(mean, root @ root.T, allow_singular=True) for family in (mvn, theirs))
    x = ours.rvs(200, rng=rng)
    assert ours.cov_object.rank == rank
    assert_allclose(ours.logpdf(x), reference.logpdf(x), rtol=1e-10)
    assert np.isfinite(ours.logpdf(x.astype(np.float32))).all()
    assert ours.entropy() == pytest.approx(reference.entropy())
    assert (ours.pdf(x + 1e-3 * rng.normal(size=d)) == 0).all()


def test_the_support_does_not_depend_on_units():
    for unit in (1e-20, 1, 1e20):
        density = mvn.pdf(
            unit * np.array([[1, -1], [1, 1], [inf, inf]]), cov=np.full((2, 2), unit**2), allow_singular=True
        )
        assert_allclose(density * unit, [0, scipy.stats.norm.pdf(1) / np.sqrt(2), 0])
    for cov in ([2, 0], np.diag([2, 0])):
        expected = [scipy.stats.norm.logpdf(1, 0, np.sqrt(2)), -inf]
        assert_allclose(mvn.logpdf([[1, 5], [1, 5 + 1e-12]], [0, 5], cov, allow_singular=True), expected)
    assert_array_equal(mvn.pdf([[0, 0], [0, 1]], cov=np.zeros((2, 2)), allow_singular=True), [1, 0])


@given(hnp.mutually_broadcastable_shapes(num_shapes=3, max_dims=3, max_side=9), st.integers(2, 3))
def test_stacks_broadcast(shapes, d):
    rng = np.random.default_rng(0)
    x, mean, root = (rng.normal(size=(*s, *core)) for s, core in zip(shapes[0], [(d,), (d,), (d, d)], strict=True))
    cov = root @ root.mT + np.eye(d)
    offsets = (x - mean)[..., None]
    expected = -0.5 * ((offsets.mT @ np.linalg.solve(cov, offsets))[..., 0, 0] + np.linalg.slogdet(2 * np.pi * cov)[1])
    stacked = mean.ndim + cov.ndim > 3
    assert_allclose(mvn.logpdf(x, mean, cov), expected if stacked else expected.squeeze(), rtol=1e-12, strict=True)


def test_a_stack_member_is_singular_or_invalid_on_its_own(rng):
    covs, x = np.array([np.eye(2), np.ones((2, 2)), [[1, 9], [0, 1]], np.diag([1, 0])]), np.ones((10, 1, 2))
    regular, on_line = (theirs.logpdf([1, 1], cov=covs[0]), theirs.logpdf([1, 1], cov=covs[1], allow_singular=True))
    for points in (x, x[:1]):
        assert_allclose(mvn.logpdf(points, cov=covs)[0], [regular, nan, nan, nan])
        assert_allclose(mvn.logpdf(points, cov=covs, allow_singular=True)[0], [regular, on_line, nan, -inf])
    draws = mvn.rvs(cov=covs, size=5, rng=rng)
    assert draws.shape == (5, 4, 2)
    assert_allclose(draws[:, 1, 0], draws[:, 1, 1])
    assert_allclose(mvn.entropy(cov=covs)[[0, 1, 3]], [theirs.entropy(cov=cov) for cov in covs[[0, 1, 3]]])


def decompositions(cov):
    values, vectors = np.linalg.eigh(cov)
    return [
        ("from_diagonal", np.diag(cov)),
        ("from_diagonal", np.diag(cov) * [1, 0, 1, 1]),
        ("from_cholesky", np.linalg.cholesky(cov)),
        ("from_precision", np.linalg.inv(cov)),
        ("from_eigendecomposition", (values, vectors)),
        ("from_eigendecomposition", (values * [0, 1, 1, 1], vectors)),
    ]


@pytest.mark.parametrize("case", range(6))
def test_covariance_objects_agree_with_scipys(rng, case):
    method, argument = decompositions(random_covariance(rng, 4))[case]
    ours, reference = (getattr(module.Covariance, method)(argument) for module in (stats, scipy.stats))
    for name in ("covariance", "log_pdet", "rank", "shape"):
        assert_allclose(getattr(ours, name), getattr(reference, name), atol=1e-13)
    z = rng.normal(size=(20, 4))
    assert_allclose(ours.whiten(z), reference.whiten(z), atol=1e-13)
    assert_allclose(ours.colorize(z), reference.colorize(z), atol=1e-13)
    x = np.vstack([1 + reference.colorize(z), z])
    for cov in (ours, reference, theirs(None, reference.covariance, True).cov_object):
        assert_allclose(mvn.logpdf(x, np.ones(4), cov), theirs.logpdf(x, np.ones(4), reference), rtol=1e-11)
        assert_allclose(np.cov(mvn.rvs(None, cov, 40_000, rng=rng).T), reference.covariance, atol=0.08)


def test_draws_follow_the_distribution(rng):
    mean, cov = rng.normal(size=5), random_covariance(rng, 5)
    offsets = mvn(mean, cov).rvs(50_000, random_state=1) - mean
    distances = (offsets * np.linalg.solve(cov, offsets.T).T).sum(axis=1)
    assert scipy.stats.kstest(distances, "chi2", (5,)).pvalue > 0.01
    assert_array_equal(mvn(mean, cov, seed=4).rvs(3), mvn.rvs(mean, cov, 3, rng=4))


@pytest.mark.parametrize("d", [1, 3, 7, 22])
def test_fit_agrees_with_scipy(isa, rng, d):
    x = rng.normal(size=(1003, d)) + 5
    for fixed in ({}, {"fix_mean": np.zeros(d)}, {"fix_cov": np.eye(d)}):
        for ours, expected in zip(mvn.fit(x, **fixed), theirs.fit(x, **fixed), strict=True):
            assert_allclose(ours, expected, rtol=1e-12, atol=1e-13, strict=True)
    x[7, 0] = nan
    with pytest.raises(ValueError, match="x contains NaN in row 7"):
        mvn.fit(x)


def test_a_frozen_distribution_is_its_own_and_pickles():
    mean, cov = np.zeros(2), np.eye(2)
    frozen = mvn(mean, cov)
    before = frozen.logpdf(np.ones(2))
    mean += 1
    cov *= 2
    assert pickle.loads(pickle.dumps(frozen)).logpdf([1, 1]) == frozen.logpdf([1, 1]) == before
    assert repr(frozen) == "multivariate_normal(mean=[0., 0.], cov=[[1., 0.], [0., 1.]])"
    with pytest.raises(AttributeError):
        frozen.mean = mean


def test_threads_do_not_change_a_bit(rng, on_thread_counts):
    x, cov = rng.normal(size=(9001, 40)), random_covariance(rng, 40)
    assert_same_bits(on_thread_counts(lambda: (mvn.logpdf(x, cov=cov), *mvn.fit(x), mvn.rvs(None, cov, 9000, 0))))


def test_blas_threads_do_not_change_a_bit():
    code = """
        import hashlib, numpy as np
        from probkern.stats import multivariate_normal as mvn
        frozen = mvn(cov=0.9 ** np.abs(np.arange(300) - np.arange(300)[:, None]))
        print(hashlib.sha1(frozen.logpdf(frozen.rvs(500, rng=0))).hexdigest())
    """
    assert run_python(code, OPENBLAS_NUM_THREADS="1") == run_python(code, OPENBLAS_NUM_THREADS="2")


def test_other_names_are_scipys():
    assert stats.kstest is scipy.stats.kstest
