"""Fits on a real cluster of processes equal the local ones."""

import copy
import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from fits import FITS, assert_same_fit, target
from numpy.testing import assert_allclose
from sklearn.base import clone

import probkern
from probkern._core.lazy import Partitions
from probkern.cluster import KMeans
from probkern.mixture import CategoricalMixture, GaussianMixture
from probkern.regression import HeteroscedasticRegression, LinearRegression

pytestmark = pytest.mark.filterwarnings("ignore::probkern.exceptions.ConvergenceWarning")
CHUNKS = ((5000, 1, 0, 6999, 9000), (2, 1))


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def client(cluster, _through_pickles):
    with dask.config.set(scheduler="distributed"):
        yield cluster


def check_fit(name, blobs, chunks=CHUNKS):
    model, table, makers = FITS[name]
    X, per_row = table(blobs), {key: make(blobs) for key, make in makers.items()}
    lazy = {key: da.from_array(value, chunks=8000) for key, value in per_row.items()}
    assert_same_fit(clone(model).fit(da.from_array(X, chunks=chunks), **lazy), clone(model).fit(X, **per_row))


@pytest.mark.parametrize("name", FITS)
def test_a_fit_in_blocks_equals_the_local_one(blobs, name):
    check_fit(name, blobs)


@pytest.mark.parametrize("name", FITS)
def test_a_table_that_is_its_own_sample_gets_the_local_start(blobs, name):
    check_fit(name, blobs[::30], (250, -1))


@pytest.mark.parametrize("name", ["student", "few categories", "k-means", "least squares"])
def test_a_fit_on_workers_equals_the_local_one(client, blobs, name):
    check_fit(name, blobs)


@pytest.mark.parametrize("kind", ["complete", "gaps", "hidden"])
def test_a_network_fitted_on_workers_equals_the_local_one(client, network, rng, kind):
    frame = pd.DataFrame(network.rvs(9000, rng=0)).assign(count=rng.integers(3, size=9000))
    frame.loc[:3000, "count"] = 0
    if kind == "gaps":
        frame.loc[6000::3, "rain"] = None
    frame = frame.drop(columns=["sprinkler"] * (kind == "hidden"))
    options = {"weights": "count", "prior": "uniform", "max_iter": 4, "rng": 0}
    local, ours = (copy.copy(network).fit(rows, **options) for rows in (frame, dd.from_pandas(frame, npartitions=3)))
    for variable in network.variables:
        assert_allclose(ours.cpt(variable), local.cpt(variable), rtol=1e-9)


@pytest.mark.parametrize(("name", "reads"), [("weights", 40), ("k-means to the end", 40), ("least squares", 2)])
def test_a_fit_survives_a_killed_worker(client, blobs, tmp_path, name, reads):
    def read(block):
        with open(tmp_path / "reads", "ab", buffering=0) as log:
            log.write(b".")
            if log.tell() == reads:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    model, _, makers = FITS[name]
    per_row = {key: make(blobs) for key, make in makers.items()}
    X = da.from_array(blobs, chunks=(3000, -1)).map_blocks(read, meta=blobs[:0])
    client.wait_for_workers(2, timeout=60)
    before = set(client.run(os.getpid).values())
    assert_same_fit(clone(model).fit(X, **per_row), clone(model).fit(blobs, **per_row))
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.run(os.getpid).values())) == 1


@pytest.mark.parametrize("name", ["gaussian", "poisson", "k-means", "least squares"])
def test_no_more_than_a_sample_of_the_rows_comes_back(monkeypatch, blobs, name):
    import cloudpickle

    def measured(*arguments):
        sizes.append(len(cloudpickle.dumps(result := reduce(*arguments))))
        return result

    sizes, reduce, (model, table, makers) = [], Partitions.reduce, FITS[name]
    monkeypatch.setattr(Partitions, "reduce", measured)
    many = np.tile(blobs, (10, 1)) + np.random.default_rng(0).normal(size=(10 * len(blobs), 3)) * [1, 10, 0.1]
    clone(model).fit(da.from_array(table(many), chunks=50_000), **{key: make(many) for key, make in makers.items()})
    assert sum(sizes) < many.nbytes / 10


def test_frames_give_their_names_and_their_own_columns_serve_as_y_and_weights(blobs, rng):
    frame = pd.DataFrame(blobs, columns=["a", "b", "c"]).assign(y=target(blobs), w=rng.integers(4, size=len(blobs)))
    lazy, features = dd.from_pandas(frame, npartitions=4), ["a", "b", "c"]
    lazy, frame = lazy[lazy.a < 52], frame[frame.a < 52]  # which leaves Dask ignorant of the lengths
    local = LinearRegression().fit(frame[features], frame.y, frame.w)
    for y in (lazy.y, frame.y, frame.y.to_numpy(), lazy.y.repartition(npartitions=2), lazy.y.to_dask_array()):
        assert_same_fit(LinearRegression().fit(lazy[features], y, lazy.w), local)
    assert local.score(lazy[features], lazy.y, lazy.w) == pytest.approx(local.score(frame[features], frame.y, frame.w))
    assert_same_fit(KMeans(3, rng=0).fit(lazy[features]), KMeans(3, rng=0).fit(frame[features]))


def test_categories_are_found_in_whichever_partition_has_them(network):
    frame = pd.DataFrame(network.rvs(3000, rng=0)).sort_values("rain", ignore_index=True)
    frame.loc[:1000, "sprinkler"] = None
    model = CategoricalMixture(2, nan_policy="marginalize", max_iter=5, rng=0)
    ours, local = clone(model).fit(dd.from_pandas(frame, npartitions=3)), clone(model).fit(frame)
    assert_same_fit(ours, local)
    assert [list(each) for each in ours.categories_] == [["no", "yes"], ["off", "on"], [0, 1]]


@pytest.mark.parametrize("name", ["gaussian", "k-means", "least squares"])
def test_a_batch_may_be_lazy_too(blobs, name):
    model, per_row = FITS[name][0], [target(blobs)] * (name == "least squares")
    local = clone(model).fit(blobs[::7], *(y[::7] for y in per_row))
    ours = copy.deepcopy(local).partial_fit(da.from_array(blobs, chunks=CHUNKS), *per_row)
    assert_same_fit(ours, local.partial_fit(blobs, *per_row))
    assert ours.score(da.from_array(blobs, chunks=CHUNKS), *per_row) == pytest.approx(local.score(blobs, *per_row))


def test_errors_name_the_row_of_the_whole_table(blobs):
    lazy, weights = da.from_array(blobs, chunks=CHUNKS), np.ones(len(blobs))
    weights[15_000] = -1
    with pytest.raises(ValueError, match=r"sample_weight\[15000\] is -1"):
        KMeans(2).fit(lazy, sample_weight=weights)
    with pytest.raises(ValueError, match="n_samples=0 that are finite and have weight"):
        KMeans(2).fit(lazy, sample_weight=0 * weights)
    with pytest.raises(ValueError, match="y has 5 entries, but there are 21000 rows"):
        LinearRegression().fit(lazy, da.ones(5))
    blobs[12_345, 1] = np.nan
    for model in (KMeans(2), GaussianMixture(2), LinearRegression()):
        with pytest.raises(ValueError, match="NaN in row 12345, column 1"):
            model.fit(dd.from_pandas(pd.DataFrame(blobs), npartitions=3), blobs[:, 0])


def test_a_call_that_needs_all_rows_at_once_says_so(blobs):
    with pytest.raises(TypeError, match=r"Call \.compute\(\)"):
        HeteroscedasticRegression().fit(dd.from_pandas(pd.DataFrame(blobs), npartitions=2), target(blobs))


def test_a_few_columns_of_wide_files_fit(wide_files):
    frame, lazy = wide_files
    local = LinearRegression().fit(frame[["x0", "x1"]], frame.x2)
    assert_same_fit(LinearRegression().fit(lazy[["x0", "x1"]], lazy.x2), local)
    assert_same_fit(LinearRegression().fit(lazy[["x0", "x1"]].repartition(npartitions=3), lazy.x2), local)


def test_a_model_is_shipped_without_its_lazy_training_data(blobs, tmp_path):
    model = KMeans(3, rng=0).fit(da.from_array(blobs, chunks=CHUNKS))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("The data were read again.")):
        probkern.save(model, tmp_path / "model")
    assert len(pickle.dumps(model)) < 2000
    for shipped in (probkern.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert not hasattr(shipped, "labels_")
        assert (shipped.predict(blobs) == model.labels_.compute()).all()


def test_x_and_y_stay_matched_after_a_join(blobs, rng):
    frame = pd.DataFrame(blobs[::30], columns=["a", "b", "c"]).assign(y=target(blobs[::30]), key=rng.permutation(700))
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        joined = dd.from_pandas(frame, npartitions=6).merge(dd.from_pandas(frame[["key"]], npartitions=6), on="key")
        ours = LinearRegression().fit(joined[["a", "b", "c"]], joined.y)
    assert_allclose(ours.coef_, LinearRegression().fit(frame[["a", "b", "c"]], frame.y).coef_, rtol=1e-9)


def test_only_the_columns_in_use_are_read(blobs):
    def read(start, columns=("a", "b", "c")):
        assert "c" not in columns
        return frame[list(columns)][start : start + 100]

    frame = pd.DataFrame(blobs[:200], columns=["a", "b", "c"])
    lazy = dd.from_map(read, [0, 100], meta=frame[:0])
    lazy, rows = lazy[lazy.a > 50], frame[frame.a > 50]
    assert_same_fit(LinearRegression().fit(lazy[["a"]], lazy.b), LinearRegression().fit(rows[["a"]], rows.b))
