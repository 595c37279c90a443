import datetime
import enum
import os
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats
from numpy.testing import assert_array_equal
from zoo import CHAIN, MODELS, VALUES, X, assigned, behaviour, named, plain, scores

import probkern
from probkern import bayesnet, cluster, markov, mcmc, mixture, stats


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # which would take most of the time
    return tmp_path / "model.probkern"


@pytest.fixture
def reloaded(path):
    def through_a_file(model):
        probkern.save(model, path)
        return probkern.load(path)

    return through_a_file


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_behaves_the_same_to_the_bit(name, reloaded):
    model = MODELS[name]()
    for _ in ("fresh", "used, and fitted further"):
        other = reloaded(model)
        assert type(other) is type(model)
        assert behaviour(other) == behaviour(model)


@pytest.mark.parametrize("name", [name for name in MODELS if name[0].isupper()])
def test_an_estimator_loses_no_state(name, reloaded):
    model = MODELS[name]()
    assert vars(reloaded(model)).keys() - {"_memo"} >= vars(model).keys() - {"_memo"}


def test_wide_factors_keep_their_bits(reloaded, rng):
    """The layout of a matrix decides how the BLAS sums."""
    root = rng.normal(size=(40, 60))
    prior = stats.multivariate_normal(np.zeros(40), stats.Covariance.from_precision(root @ root.T))
    system = stats.LinearGaussian(prior, rng.normal(size=(30, 40)))
    for model in (prior, system, system.joint(), system.posterior(np.ones(30)), prior.condition([3], [1])):
        other = reloaded(model)
        assert_array_equal(scores(other), scores(model))
        if model is not system:
            assert_array_equal(other.rvs(3, rng=0), model.rvs(3, rng=0))
            assert_array_equal(scores(other.condition([1], [2])), scores(model.condition([1], [2])))


def test_the_weights_of_a_mixture_keep_their_bits(reloaded, rng):
    model = mixture.Mixture([stats.norm(i) for i in range(7)], rng.dirichlet(np.ones(7), 200).astype(np.float32))
    assert_array_equal(reloaded(model).weights, model.weights)


def test_an_argument_of_any_listed_type_comes_back(reloaded):
    assert plain(reloaded(mixture.GaussianMixture(means_init=VALUES)).means_init) == plain(VALUES)


@pytest.mark.parametrize("wrap", [named, pl.DataFrame, np.ma.array])
def test_a_table_as_an_argument_comes_back_as_an_array(wrap, reloaded):
    assert_array_equal(reloaded(cluster.KMeans(2, init=wrap(X[:2]))).init, X[:2], strict=True)


def test_random_streams_go_on_where_they_stood(reloaded):
    legacy, modern = np.random.RandomState(1), np.random.default_rng(1)
    legacy.normal(), modern.integers(9, dtype=np.uint32), modern.spawn(1)  # each leaves something half used
    other = reloaded(cluster.KMeans(random_state=legacy, rng=modern))
    assert other.random_state.normal() == legacy.normal()
    assert other.rng.integers(2**30, dtype=np.uint32) == modern.integers(2**30, dtype=np.uint32)
    assert other.rng.spawn(1)[0].random() == modern.spawn(1)[0].random()


@pytest.mark.parametrize("labels", [pd.date_range("2020", periods=2, tz="UTC"), pd.cut([0, 1], 2)])
def test_labels_of_pandas_still_match(labels, reloaded):
    assert reloaded(markov.MarkovChain(CHAIN, states=labels)).logpmf(pd.Series(labels)) == pytest.approx(
        np.log(0.5 * 0.3)
    )


def test_routing_requests_do_not_need_scikit_learn_to_load(path, monkeypatch):
    probkern.save(model := MODELS["KMeans, configured"](), path)
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    assert_array_equal(probkern.load(path).predict(X), model.labels_)


def test_metadata_travels_as_json(path):
    probkern.save(stats.norm(), str(path), {"threshold": np.float32(0.5), "é": (1, None), "edges": np.arange(2)})
    assert probkern.load(path, return_metadata=True)[1] == {"threshold": 0.5, "é": [1, None], "edges": [0, 1]}


def test_the_same_model_gives_the_same_bytes(path):
    probkern.save(MODELS["GaussianMixture"](), path)
    first = path.read_bytes()
    probkern.save(probkern.load(path), path)
    assert path.read_bytes() == first


def test_a_file_with_the_zip_records_of_a_large_one_loads(reloaded, path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    assert_array_equal(reloaded(stats.norm(X)).mean(), X)
    assert b"PK\6\6" in path.read_bytes()


def cyclic():
    (cycle := []).append(cycle)
    return cycle


def changed_after_freezing():
    dist = stats.categorical(p := np.array([0.2, 0.8]))
    p[:] = 0.5
    return dist


@pytest.mark.parametrize("metadata", [{1: 2}, {"a": np.nan}, {"a": {3}}, datetime.date.min, cyclic()], ids=str)
def test_metadata_that_json_would_change_is_refused(metadata, path):
    with pytest.raises(ValueError, match=r"must be JSON|nested deeper"):
        probkern.save(stats.norm(), path, metadata)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cluster.KMeans(init=lambda X, k, random_state: X[:k]), "KMeans.init has <function.*holds no code"),
        (cluster.KMeans(init=cyclic()), "nested deeper"),
        (cluster.KMeans(init=np.ones((8, 1), complex)), "KMeans.init: .*dtype"),
        (cluster.KMeans(init=np.ma.masked_equal([[1, 2]], 1)), "masked"),
        (cluster.KMeans(-1), "n_clusters must be"),
        (assigned(cluster.KMeans(), threshold_=3), "'threshold_' is no part of a KMeans. Move it to metadata"),
        (assigned(cluster.KMeans(), cluster_centers_=[1, 2]), "cluster_centers_ must have shape"),
        (mixture.Mixture([stats.norm(), scipy.stats.norm()]), "probkern.convert"),
        (markov.MarkovChain(CHAIN, states=list(enum.IntEnum("Day", "a b"))), "Use a string or a number"),
        (markov.MarkovChain(CHAIN, states=pd.to_datetime([1, 2])), "to the microsecond"),
        (markov.MarkovChain(CHAIN, states=pd.date_range("2020", periods=2, tz="Asia/Tokyo")), "time zone"),
        (changed_after_freezing(), "changed in place"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_a_file_would_lose_is_refused_and_the_old_file_stays(model, message, path):
    path.write_text("old")
    with pytest.raises(ValueError, match=f"Cannot save to .*{message}"):
        probkern.save(model, path)
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    "thing",
    [stats.norm, scipy.stats.norm(), type("Mine", (bayesnet.BayesianNetwork,), {})(), mcmc.GLM(X, X[:, 0] > 1), "a"],
)
def test_other_things_are_not_models(thing, path):
    with pytest.raises(TypeError, match="save takes one of probkern's models"):
        probkern.save(thing, path)


def test_a_failed_write_leaves_the_old_file_and_no_draft(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    probkern.save(stats.norm(1), path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.probkern"):
        probkern.save(stats.norm(2), path)
    assert probkern.load(path).mean() == 1
    assert list(path.parent.iterdir()) == [path]
