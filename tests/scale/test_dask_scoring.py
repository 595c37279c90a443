import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from scorers import SCORERS

from probkern import stats
from probkern.cluster import KMeans
from probkern.mixture import GaussianMixture
from probkern.regression import BayesianLinearRegression, HeteroscedasticRegression, LinearRegression

CHUNKS = (700, 1, 0, 1299)


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("This was meant to stay lazy.")


def lazily(function, *args, **kwargs):
    with dask.config.set(scheduler=refuse_to_compute):
        return function(*args, **kwargs)


@pytest.mark.parametrize("held_as", ["array", "frame"])
@pytest.mark.parametrize("name", SCORERS)
def test_scoring_is_lazy_and_gives_the_local_bits(rng, name, held_as):
    method, x = SCORERS[name](rng, sum(CHUNKS))
    if held_as == "array":
        lazy = da.from_array(x, chunks=(CHUNKS, *[1] * (x.ndim - 1)))
    else:
        lazy = dd.from_pandas(pd.Series(x) if x.ndim == 1 else pd.DataFrame(x), npartitions=3)
    result, expected = lazily(method, lazy), method(x)
    assert (result.dtype, result.shape[1:]) == (expected.dtype, expected.shape[1:])
    assert result.numblocks[0] >= 3
    assert_array_equal(result.compute(), expected)


def test_parameters_broadcast_whether_or_not_they_are_lazy(rng):
    x, loc, scale = rng.normal(size=(100, 6)), rng.normal(size=(100, 1)), rng.uniform(1, 2, 6)
    expected = scipy.stats.t.logsf(x, 3, loc, scale)
    lazy_x, lazy_loc = da.from_array(x, chunks=(30, 4)), da.from_array(loc, chunks=45)
    for arguments in [(lazy_x, 3, loc, scale), (x, 3, lazy_loc, scale.tolist()), (lazy_x, 3, lazy_loc, scale)]:
        assert_allclose(lazily(stats.t.logsf, *arguments).compute(), expected)
        assert_allclose(lazily(lambda x, *rest: stats.t(*rest).logsf(x), *arguments).compute(), expected)
    assert stats.norm.pdf(lazy_x, dtype=np.float32).compute().dtype == np.float32


def test_scores_of_a_frame_can_join_it(rng):
    frame = pd.DataFrame({"x": rng.normal(size=90), "count": pd.array([1, None, 3] * 30, dtype="Int64")})
    lazy, model = dd.from_pandas(frame, npartitions=4), GaussianMixture(2, rng=0).fit(frame[["x"]])
    scored = lazily(lambda: lazy.assign(t=stats.t.cdf(lazy.x, lazy["count"]), mixture=model.score_samples(lazy[["x"]])))
    assert_allclose(scored.compute().t, scipy.stats.t.cdf(frame.x, frame["count"].astype(float)))
    assert_array_equal(scored.compute().mixture, model.score_samples(frame[["x"]]))


def test_dirichlet_has_its_points_along_the_last_axis(rng):
    x = rng.dirichlet([1, 2, 3], 50).T
    found = lazily(stats.dirichlet([1, 2, 3]).logpdf, da.from_array(x, chunks=(2, 7)))
    assert_allclose(found.compute(), scipy.stats.dirichlet.logpdf(x, [1, 2, 3]))


def test_totals_merge(rng):
    x, weights = rng.normal(size=(500, 2)), np.repeat([0, 2.5], 250)
    x[0] = np.inf
    for dist, points in [(stats.multivariate_normal([0, 1]), x), (stats.norm(1, 2), x[:, 0])]:
        found = dist.loglik(da.from_array(points, chunks=100), weights=weights)
        assert found == pytest.approx(2.5 * dist.logpdf(points[250:]).sum())


@pytest.mark.parametrize("held_as", ["frame", "dict"])
def test_a_network_scores_lazily(network, held_as):
    frame = pd.DataFrame(network.rvs(300, rng=0))
    frame.loc[299] = ["no", "off", 1]
    lazy = dd.from_pandas(frame, npartitions=3)
    if held_as == "dict":
        lazy = {name: da.from_array(frame[name].to_numpy(), chunks=50 + len(name)) for name in frame}
    chances, states = lazily(network.predict_proba, lazy, ["rain", "wet"]), lazily(network.predict, lazy, "wet")
    assert_array_equal(chances["rain"].compute(), network.predict_proba(frame, ["rain", "wet"])["rain"])
    assert_array_equal(states["wet"].compute(), network.predict(frame, "wet")["wet"])
    with pytest.warns(RuntimeWarning, match="impossible"):
        assert_array_equal(lazily(network.logpmf, lazy).compute(), network.logpmf(frame))


def test_a_lazy_result_is_that_of_the_model_at_the_time_of_the_call(blobs, network):
    model, frame = KMeans(3, rng=0).fit(blobs), pd.DataFrame(network.rvs(10, rng=0))
    expected = model.labels_, network.logpmf(frame)
    found = model.predict(da.from_array(blobs)), network.logpmf(dd.from_pandas(frame, npartitions=1))
    model.cluster_centers_ = model.cluster_centers_[::-1]
    network.set_cpt("rain", [0.5, 0.5])
    for each, before in zip(found, expected, strict=True):
        assert_array_equal(each.compute(), before)


def test_what_can_be_refused_at_once_is(blobs):
    model, lazy = GaussianMixture(2, rng=0).fit(blobs), da.from_array(blobs, chunks=(5000, -1))
    with pytest.raises(ValueError, match="X has 2 features"):
        lazily(model.predict, lazy[:, :2])
    with pytest.raises(TypeError, match="no out="):
        lazily(model.score_samples, lazy, out=np.empty(len(blobs)))
    with pytest.raises(ValueError, match="parameters none of their own"):
        lazily(stats.multivariate_normal(np.zeros((4, 1, 3))).logpdf, lazy)


def test_a_bad_row_is_named(blobs):
    model = GaussianMixture(2, rng=0).fit(blobs)
    blobs[7010, 2] = np.inf
    with pytest.raises(ValueError, match="row 7010, column 2"):
        model.predict(da.from_array(blobs, chunks=(5000, -1))).compute()
    with pytest.raises(ValueError, match=r"(?s)row 10, column 2.*start of partition 1"):
        model.predict(dd.from_pandas(pd.DataFrame(blobs), npartitions=3)).compute()


def test_a_few_columns_of_wide_files_score(wide_files):
    frame, lazy = wide_files
    model = GaussianMixture(2, rng=0).fit(frame[["x0"]])
    scored = lazy.assign(norm=stats.norm.cdf(lazy.x0, lazy.x1), mixture=model.score_samples(lazy[["x0"]])).compute()
    assert_allclose(scored.norm, scipy.stats.norm.cdf(frame.x0, frame.x1))
    assert_array_equal(scored.mixture, model.score_samples(frame[["x0"]]))


def test_a_statistic_of_a_column_may_be_a_parameter(rng):
    x = dd.from_pandas(pd.Series(values := rng.normal(size=90)), npartitions=3)
    found = lazily(stats.norm.cdf, x, x.mean(), x.std())
    assert_allclose(found.compute(), scipy.stats.norm.cdf(values, values.mean(), values.std(ddof=1)))


def test_input_that_cannot_be_cut_or_matched_is_explained():
    x, series = da.ones((9, 2)), dd.from_pandas(pd.Series(np.ones(9)), npartitions=3)
    model = KMeans(1).fit(np.eye(2))
    for call, arguments, message in [
        (stats.norm.pdf, (series, np.ones(9)), r"\(nan,\), \(9,\) do not broadcast. Put the columns in one"),
        (stats.norm.pdf, (x, np.ones(9)), r"\(9, 2\), \(9,\) do not broadcast"),
        (stats.multivariate_normal(np.ones((9, 2))).pdf, (x,), "Only univariate families"),
        (model.predict, (dask.delayed(np.eye)(2),), "Expected a Dask array or frame with rows"),
        (model.predict, (x[:, x[0] > 0],), "number of this array's columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            lazily(call, *arguments)
    with pytest.raises(ValueError, match="weights is zero for every observation"):
        stats.norm.loglik(series, weights=0 * series)


@pytest.mark.parametrize("held_as", ["array", "series"])
def test_a_distribution_with_lazy_parameters_stays_lazy(rng, held_as):
    values = rng.uniform(1, 2, 90)
    a = da.from_array(values, chunks=40) if held_as == "array" else dd.from_pandas(pd.Series(values), npartitions=3)
    ours, theirs = lazily(stats.gamma, a, 1, rate=a.max()), scipy.stats.gamma(values, 1, 1 / values.max())
    assert lazily(repr, ours).startswith("gamma(<Dask ")
    assert_allclose(dask.compute(*lazily(ours.stats, "mvsk")), theirs.stats("mvsk"))
    assert_allclose(lazily(ours.moment, order=2).compute(), theirs.moment(2))
    assert_allclose(lazily(ours.prob_between, upper=3, lower=a).compute(), theirs.cdf(3) - theirs.cdf(values))
    assert_allclose(lazily(stats.bernoulli.mean, logits=a).compute(), 1 / (1 + np.exp(-values)))


def test_draws_load_lazy_parameters(rng):
    loc = rng.normal(size=9)
    assert_array_equal(stats.norm(da.from_array(loc, chunks=4)).rvs(rng=0), stats.norm(loc).rvs(rng=0))


@pytest.mark.parametrize("kind", [LinearRegression, BayesianLinearRegression, HeteroscedasticRegression])
def test_a_predictive_distribution_is_lazy(rng, kind):
    frame = pd.DataFrame(rng.normal(size=(90, 3)), columns=["a", "b", "y"])
    model, lazy = kind().fit(frame[["a", "b"]], frame.y), dd.from_pandas(frame, npartitions=3)
    ours, local = lazily(model.predict_dist, lazy[["a", "b"]]), model.predict_dist(frame[["a", "b"]])
    assert_allclose(dask.compute(*lazily(ours.interval, 0.9)), local.interval(0.9))
    assert_allclose(lazily(ours.logpdf, lazy.y).compute(), local.logpdf(frame.y))
