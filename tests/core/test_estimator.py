import copy
import pickle
import warnings

import numpy as np
import pytest
import sklearn.exceptions
from helpers import blobs, run_python
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from probkern import exceptions
from probkern.cluster import KMeans
from probkern.mixture import GaussianMixture, StudentMixture

each_estimator = pytest.mark.parametrize("Estimator", [KMeans, GaussianMixture])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        KMeans(3),
        KMeans(2, nan_policy="propagate"),
        GaussianMixture(2, covariance_type="tied"),
        GaussianMixture(),
        StudentMixture(2, nan_policy="marginalize"),
    ],
    ids=repr,
)
def test_scikit_learn_checks_pass(model):
    reason = "a weighted row and its copies draw different random starts, as in scikit-learn's KMeans"
    may_fail = (
        {} if getattr(model, "n_components", 0) == 1 else {"check_sample_weight_equivalence_on_dense_data": reason}
    )
    results = estimator_checks.check_estimator(model, expected_failed_checks=may_fail)
    assert sum(result["status"] == "passed" for result in results) > 35
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.parametrize("readonly_memmap", [False, True])
def test_check_clustering_passes(readonly_memmap):
    estimator_checks.check_clustering("KMeans", KMeans(), readonly_memmap=readonly_memmap)


def test_a_grid_search_over_a_pipeline_finds_the_number_of_components(rng):
    X, _ = blobs(rng, 600, 2, 3, spread=20)
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(random_state=0))
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2, 3]}).fit(X)
    assert search.best_params_ == {"gaussianmixture__n_components": 3}
    search = GridSearchCV(make_pipeline(StandardScaler(), KMeans(random_state=0)), {"kmeans__n_clusters": [1, 3]})
    assert len(set(search.fit(X).predict(X))) == 3


@pytest.mark.filterwarnings("ignore:X does not have valid feature names", "ignore:X has feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_transform_can_return_named_frames(check):
    getattr(estimator_checks, check)("KMeans", KMeans(3))


@each_estimator
def test_metadata_routing_delivers_weights(rng, Estimator):
    X, weights = rng.normal(size=(100, 2)), rng.uniform(size=100)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = sklearn.clone(make_pipeline(Estimator(2, rng=0).set_fit_request(sample_weight=True)))
        score = routed.fit(X, sample_weight=weights).score(X)
    assert score == Estimator(2, rng=0).fit(X, sample_weight=weights).score(X)


def test_estimators_run_without_scikit_learn():
    code = """
        import sys; sys.modules["sklearn"] = None
        import numpy as np, probkern
        X = np.random.default_rng(0).normal(size=(99, 2))
        for model in (probkern.cluster.KMeans(2), probkern.mixture.GaussianMixture(2)):
            try:
                model.predict(X)
            except probkern.exceptions.NotFittedError:
                print(len(model.fit(X).predict(X)))
    """
    assert run_python(code).split() == ["99", "99"]


def test_errors_and_warnings_are_scikit_learns_too():
    with pytest.raises(sklearn.exceptions.NotFittedError) as caught:
        KMeans().predict([[0]])
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), exceptions.NotFittedError)
    with pytest.warns(sklearn.exceptions.ConvergenceWarning) as record:
        KMeans(2).fit([[0], [0]])
    assert record[0].filename == __file__


@each_estimator
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_scores_the_same_and_cannot_go_stale(rng, Estimator, duplicate):
    X, _ = blobs(rng, 200, 2, 2, spread=10)
    model = Estimator(2, rng=0).fit(X)
    labels, twin = model.predict(X), duplicate(model)
    assert twin.score(X) == model.score(X)
    name = "means_" if Estimator is GaussianMixture else "cluster_centers_"
    with pytest.raises(ValueError, match="read-only"):
        getattr(twin, name)[0] = 0
    setattr(twin, name, getattr(twin, name)[::-1])
    assert_array_equal(twin.predict(X), 1 - labels)
    assert_array_equal(model.predict(X), labels)


@each_estimator
def test_a_failed_fit_leaves_the_model(rng, Estimator):
    X, _ = blobs(rng, 200, 2, 2)
    model = Estimator(2, rng=0).fit(X)
    before = pickle.dumps(model)
    for bad in (np.full((9, 3), np.nan), np.ones((9, 3))):
        with warnings.catch_warnings(action="error"), pytest.raises((ValueError, Warning)):
            model.fit(bad)
        assert pickle.dumps(model) == before


@each_estimator
def test_every_kind_of_seed_repeats(rng, Estimator):
    X = rng.uniform(size=(300, 2))

    def seeded_globally():
        np.random.seed(3)
        return {}

    for seed in (
        lambda: {"rng": 3},
        lambda: {"rng": np.random.default_rng(3)},
        lambda: {"random_state": 3},
        lambda: {"random_state": np.random.RandomState(3)},
        seeded_globally,
    ):
        assert Estimator(6, **seed()).fit(X).score(X) == Estimator(6, **seed()).fit(X).score(X)
    assert Estimator(6, rng=1).fit(X).score(X) != Estimator(6, rng=2).fit(X).score(X)


@each_estimator
@pytest.mark.parametrize(
    "bad", [{"tol": -1}, {"max_iter": 2.5}, {"n_init": 0}, {"nan_policy": "omit"}, {"random_state": "x"}]
)
def test_a_bad_argument_is_named(rng, Estimator, bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        Estimator(2, **bad).fit(rng.normal(size=(20, 2)))


@each_estimator
def test_propagate_passes_over_bad_rows(rng, Estimator):
    X, means = blobs(rng, 300, 2, 2)
    start = {"init": means} if Estimator is KMeans else {"means_init": means}
    dirty = np.insert(X, [0, 150, 300], [[np.nan, 0], [np.inf, 0], [1, -np.inf]], axis=0)
    clean, model = Estimator(2, **start).fit(X), Estimator(2, nan_policy="propagate", **start)
    assert_array_equal(model.fit_predict(dirty), np.insert(clean.predict(X), [0, 150, 300], -1))
    assert model.score(X) == pytest.approx(clean.score(X), rel=1e-12)
    assert np.isnan(model.score(dirty))


@pytest.mark.parametrize("default", [2, -1])
def test_a_subclass_may_have_a_signature_and_defaults_of_its_own(rng, default):
    class Fixed(KMeans):
        def __init__(self, k=3, max_iter=default):
            super().__init__(k, max_iter=max_iter)

    X = rng.normal(size=(30, 2))
    if default > 0:
        assert Fixed().fit(X).cluster_centers_.shape == (3, 2)
    else:
        with pytest.raises(ValueError, match="max_iter must be"):
            Fixed().fit(X)
