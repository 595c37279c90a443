import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fits import FITS, assert_same_fit
from numpy.testing import assert_allclose, assert_array_equal
from scorers import GAUSSIANS, SCORERS
from sklearn.base import clone

from probkern import hmm, stats
from probkern._core import rowwise, shards
from probkern.cluster import KMeans

pytestmark = pytest.mark.filterwarnings("ignore::probkern.exceptions.ConvergenceWarning")
SLICE = 4096


@pytest.fixture(autouse=True)
def _small_slices(monkeypatch):
    for module in (shards, rowwise):
        monkeypatch.setattr(module, "ROWS_PER_SLICE", SLICE)


@pytest.fixture
def mapped(tmp_path):
    def write(array, mode="r"):
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", array)
        return np.load(path, mmap_mode=mode)

    return write


def peak_memory(function, *args, **kwargs):
    tracemalloc.start()
    try:
        function(*args, **kwargs)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", FITS)
def test_a_fit_on_a_map_equals_the_one_in_memory(blobs, mapped, name):
    model, table, makers = FITS[name]
    X, per_row = table(blobs), {key: make(blobs) for key, make in makers.items()}
    assert_same_fit(clone(model).fit(mapped(X), **per_row), clone(model).fit(X, **per_row))


@pytest.mark.parametrize("name", FITS)
def test_a_fit_needs_no_more_memory_for_more_rows(monkeypatch, blobs, mapped, name):
    monkeypatch.setattr("probkern.mixture._discrete_fit.MOST_MERGED_CELLS", SLICE)
    model, table, makers = FITS[name]
    peaks, model = [], clone(model).set_params(**{"max_iter": 2} if hasattr(model, "max_iter") else {})
    for copies in (2, 2, 10):  # the first loads modules
        rows = np.tile(blobs, (copies, 1))
        X, per_row = np.asarray(mapped(table(rows))), {key: mapped(make(rows)) for key, make in makers.items()}
        peaks.append(peak_memory(model.fit, X, **per_row))
    bytes_per_row = (peaks[2] - peaks[1]) / (8 * len(blobs))
    assert bytes_per_row < 1 + 4 * isinstance(model, KMeans)  # not even a mask; labels_ is a result


@pytest.mark.parametrize("kind", ["as the result", "another type", "strided"])
@pytest.mark.parametrize("name", SCORERS)
def test_scoring_into_out_needs_no_memory_per_row(rng, mapped, name, kind):
    method, x = SCORERS[name](rng, 60 * SLICE + 1)
    expected = method(x)
    dtype = expected.dtype if kind != "another type" else {"f": np.float32, "i": np.int8}[expected.dtype.kind]
    out = mapped(np.zeros((*expected.shape, 1 + (kind == "strided")), dtype), "r+")[..., 0]
    x = mapped(x)
    assert peak_memory(method, x, out=out) < 2 * len(x)
    assert_array_equal(out, expected.astype(dtype))
    assert method(x[:10], out=(few := out[:10])) is few


def test_parameters_per_row_and_overlapping_out_are_not_cut_apart(rng):
    x, means = rng.normal(size=(2, 3 * SLICE, 3))
    dist = stats.multivariate_normal(means)
    assert_array_equal(dist.logpdf(x, out=np.empty(len(x))), dist.logpdf(x))
    expected = GAUSSIANS.score_samples(x)
    for hold in (np.asarray, partial(pd.DataFrame, copy=False)):
        cells = x.copy()
        assert_array_equal(GAUSSIANS.score_samples(hold(cells), out=cells[::-1, 0]), expected)


def test_a_bad_out_or_row_is_named(rng):
    X = rng.normal(size=(3 * SLICE, 3))
    with pytest.raises(ValueError, match=r"out has shape \(12287,\), but the result has shape \(12288,\)"):
        GAUSSIANS.score_samples(X, out=np.empty(len(X) - 1))
    with pytest.raises(TypeError, match="signed integers, not float64"):
        GAUSSIANS.predict(X, out=np.empty(len(X)))
    with pytest.raises(ValueError, match="too narrow for 200 labels"):
        KMeans(200, init=X[:200], max_iter=1).fit(X).predict(X, out=np.empty(len(X), np.int8))
    X[9000, 1] = np.nan
    with pytest.raises(ValueError, match="row 9000, column 1"):
        GAUSSIANS.predict_proba(X=pd.DataFrame(X), out=np.empty((len(X), 2)))


def test_a_network_writes_into_out(network, mapped):
    rows = network.rvs(20_000, rng=0)
    logs, chances = (
        mapped(np.zeros(20_000), "r+"),
        {"rain": np.zeros((20_000, 2), np.float32), "wet": np.zeros((20_000, 2))},
    )
    assert network.logpmf(rows, out=logs) is logs
    assert_array_equal(logs, network.logpmf(rows))
    network.predict_proba(rows, ["rain", "wet"], out=chances)
    for name, expected in network.predict_proba(rows, ["rain", "wet"]).items():
        assert_array_equal(chances[name], expected.astype(chances[name].dtype))
    with pytest.raises(ValueError, match=r"an array for each of the targets \['rain'\]"):
        network.predict_proba(rows, "rain", out=chances)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_hmm_writes_into_out(blobs, mapped, dtype):
    model = hmm.GaussianHMM(3, n_iter=2, n_init=1, rng=0).fit(blobs[::10])
    for method in (model.predict_proba, model.filter):
        out = mapped(np.zeros((len(blobs), 3), dtype), "r+")
        assert method(blobs, [1000, 20_000], out=out) is out
        assert_allclose(out, method(blobs, [1000, 20_000]).astype(dtype))
    assert_array_equal(model.predict(blobs, out=np.empty(len(blobs), np.int16)), model.predict(blobs))
