"""Indices past 2^31. PROBKERN_TEST_HUGE asks for these, which take minutes and write 9 GB to the temporary folder."""

import os

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from probkern import special, stats
from probkern.mixture import GaussianMixture

pytestmark = pytest.mark.skipif(not os.environ.get("PROBKERN_TEST_HUGE"), reason="PROBKERN_TEST_HUGE is not set")

N = 2**31 + 1006
MARKS = {0: 1, 2**31 - 1: 2, 2**31: 3, 2**31 + 500: -4, N - 1: 5}
SAMPLED = np.r_[:2000, 2**31 - 2000 : N]  # the start too, where an index that wrapped would land


@pytest.fixture
def sparse_array(tmp_path):
    """Makes arrays of zeros that take no room until they are written."""
    yield lambda dtype, shape: np.memmap(tmp_path / f"{len(os.listdir(tmp_path))}.bin", dtype, "w+", shape=shape)
    for path in tmp_path.iterdir():
        path.unlink()


@pytest.fixture
def x(sparse_array):
    values = sparse_array(np.int8, N)
    values[list(MARKS)] = list(MARKS.values())
    return values


def test_a_density_is_written_to_a_memory_map(x, sparse_array):
    out = stats.norm.logpdf(x, 1, 2, out=sparse_array(np.float32, N), dtype=np.float32)
    assert_allclose(out[SAMPLED], scipy.stats.norm.logpdf(x[SAMPLED], 1, 2), rtol=1e-6)


def test_logsumexp_counts_every_element(x):
    x[-2] = 22  # as heavy as all the zeros
    expected = np.log(N - len(MARKS) - 1 + np.exp([22.0, *MARKS.values()]).sum())
    assert_allclose(special.logsumexp(x), expected, rtol=1e-13)


def test_a_multivariate_normal_scores_rows_whose_cells_lie_past_the_limit(x):
    X, rows, cov = x.reshape(-1, 6), np.unique(SAMPLED // 6), np.eye(6) + 0.5
    scores = stats.multivariate_normal.logpdf(X, np.arange(6), cov)
    assert_allclose(scores[rows], scipy.stats.multivariate_normal.logpdf(X[rows], np.arange(6), cov), rtol=1e-12)


def test_a_mixture_scores_rows_past_the_limit(sparse_array):
    X = sparse_array(np.float32, (N, 1))
    X[list(MARKS), 0] = list(MARKS.values())
    model = GaussianMixture.from_parameters([0.25, 0.75], [[-1], [2]], [[[1]], [[4]]])
    scores = model.score_samples(X, out=sparse_array(np.float32, N))
    expected = np.log(scipy.stats.norm.pdf(X[SAMPLED], [-1, 2], [1, 2]) @ [0.25, 0.75])
    assert_allclose(scores[SAMPLED], expected, rtol=1e-6)
