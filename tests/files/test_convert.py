import numpy as np
import pytest
import scipy.stats
from helpers import run_python
from hmmlearn import hmm, vhmm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, linear_model, mixture, pipeline
from zoo import COV, MEAN, SINGULAR, TRIALS, X, Y, counts, named

import probkern

TYPES = ["full", "tied", "diag", "spherical"]
NEW = X[::-1] + 0.3


@pytest.fixture
def shipped(tmp_path):
    """What is converted must also go into a file."""

    def convert_save_and_load(theirs):
        probkern.save(probkern.convert(theirs), tmp_path / "model.probkern")
        return probkern.load(tmp_path / "model.probkern")

    return convert_save_and_load


@pytest.mark.parametrize("kind", TYPES)
def test_a_gaussian_mixture_scores_as_before(kind, dtype, shipped):
    theirs = mixture.GaussianMixture(2, covariance_type=kind, random_state=0).fit(named(X.astype(dtype)))
    ours, rows, rtol = shipped(theirs), named(NEW), 1e-11 if dtype == np.float64 else 1e-5
    assert_allclose(ours.score_samples(rows), theirs.score_samples(rows), rtol)
    assert_allclose(ours.bic(rows), theirs.bic(rows), rtol)
    assert_allclose(ours.covariances_, theirs.covariances_, 0 if dtype == np.float64 else 1e-4)
    assert ours.get_params().items() >= theirs.get_params().items()
    assert (ours.n_iter_, list(ours.feature_names_in_)) == (theirs.n_iter_, ["x0", "x1", "x2"])


def test_a_gaussian_mixture_goes_by_the_factors_that_score(shipped):
    theirs = mixture.GaussianMixture(2, random_state=0).fit(X)
    theirs.precisions_cholesky_ = 2 * theirs.precisions_cholesky_
    assert_allclose(shipped(theirs).score_samples(NEW), theirs.score_samples(NEW), 1e-11)


@pytest.mark.parametrize("cls", [cluster.KMeans, cluster.MiniBatchKMeans])
def test_kmeans_scores_as_before(cls, shipped):
    theirs = cls(3, random_state=np.random.RandomState(0)).set_output(transform="pandas").fit(X)
    ours = shipped(theirs)
    assert_array_equal(ours.predict(NEW), theirs.predict(NEW))
    assert_allclose(ours.transform(NEW).to_numpy(), theirs.transform(NEW), 1e-10)
    assert_array_equal(ours.labels_, theirs.labels_)


def test_converted_kmeans_goes_on_with_the_weight_of_its_rows(shipped):
    ours = shipped(cluster.KMeans(1).fit(X)).partial_fit(NEW[:7])
    assert_allclose(ours.cluster_centers_[0], np.vstack([X, NEW[:7]]).mean(axis=0))


@pytest.mark.parametrize("y", [Y, Y[:, None], np.column_stack([Y, Y**2])], ids=["vector", "column", "two"])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}], ids=str)
def test_a_linear_regression_predicts_as_before(y, options, shipped):
    theirs = linear_model.LinearRegression(**options).fit(X, y)
    ours = shipped(theirs)
    assert_allclose(ours.predict(NEW), theirs.predict(NEW), 1e-10, strict=True)
    with pytest.raises(ValueError, match="seen no data"):
        ours.predict_dist(NEW)


@pytest.mark.parametrize(
    ("cls", "options", "rows"),
    [
        *((hmm.GaussianHMM, {"covariance_type": kind}, X) for kind in TYPES),
        *((hmm.GMMHMM, {"covariance_type": kind, "n_mix": 2}, X) for kind in TYPES),
        (hmm.CategoricalHMM, {}, counts(60, 1)),
        (hmm.MultinomialHMM, {}, TRIALS),
        (hmm.PoissonHMM, {}, counts(60, 3)),
    ],
)
def test_a_hidden_markov_model_scores_as_before(cls, options, rows, shipped):
    theirs = cls(2, n_iter=2, random_state=0, **options).fit(rows)
    ours = shipped(theirs)
    assert type(ours).__name__ == cls.__name__
    assert_allclose(ours.score(rows[::-1], [25, 35]), theirs.score(rows[::-1], [25, 35]), 1e-11)
    assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-10)
    assert list(ours.monitor_.history) == list(theirs.monitor_.history)
    assert np.isfinite(ours.score(ours.sample(7)[0]))


@pytest.mark.parametrize("name", sorted(set(probkern.stats.__all__) & set(scipy.stats._continuous_distns.__all__)))
def test_a_continuous_distribution_has_the_same_density(name, shipped):
    family = getattr(scipy.stats, name)
    theirs = family(*[2.5] * family.numargs, loc=[0, -0.5], scale=3)
    assert_allclose(shipped(theirs).logpdf([[1], [2]]), theirs.logpdf([[1], [2]]), 1e-12)


@pytest.mark.parametrize(
    ("theirs", "points"),
    [
        (scipy.stats.bernoulli(0.3), [0, 1]),
        (scipy.stats.binom(7, p=0.3, loc=1), [0, 1, 5]),
        (scipy.stats.poisson([1, 2]), [3, 0]),
        (scipy.stats.multinomial(20, [0.2, 0.3, 0.5]), TRIALS),
        (scipy.stats.dirichlet([1, 2, 3]), [0.2, 0.3, 0.5]),
        (scipy.stats.multivariate_normal(MEAN, COV), X),
        (scipy.stats.multivariate_normal(MEAN, scipy.stats.Covariance.from_precision(COV)), X),
        (scipy.stats.multivariate_normal(MEAN, SINGULAR, allow_singular=True), [MEAN, MEAN + SINGULAR[0], X[0]]),
        (scipy.stats.multivariate_t(MEAN, COV, df=3), X),
        (scipy.stats.multivariate_t(MEAN, COV, df=np.inf), X),
    ],
)
def test_other_distributions_have_the_same_density(theirs, points, shipped):
    ours, method = shipped(theirs), "logpmf" if hasattr(theirs, "logpmf") else "logpdf"
    assert_allclose(getattr(ours, method)(points), getattr(theirs, method)(points), 1e-12)
    assert np.shape(ours.rvs()) == np.shape(theirs.rvs())


def test_nothing_is_shared_with_the_original():
    theirs = scipy.stats.norm(loc := np.zeros(2))
    theirs.random_state = 3
    ours, again = probkern.convert(theirs), probkern.convert(theirs)
    loc += 1
    assert_array_equal(ours.mean(), [0, 0])
    assert_array_equal(ours.rvs(), again.rvs())


class KMeans(cluster.KMeans):
    pass


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        (KMeans(), "subclass of KMeans"),
        (mixture.BayesianGaussianMixture(), "no exact equal of BayesianGaussianMixture"),
        (linear_model.BayesianRidge(), "no exact equal of BayesianRidge"),
        (pipeline.make_pipeline(cluster.KMeans()), "no exact equal of Pipeline"),
        (vhmm.VariationalGaussianHMM(), "no exact equal of VariationalGaussianHMM"),
        (scipy.stats.weibull_min(2), "no exact equal of weibull_min"),
        (scipy.stats.erlang(2), "no exact equal of erlang"),
        (scipy.stats.norm, "frozen distributions"),
    ],
)
def test_a_model_of_other_meaning_is_refused(theirs, message):
    with pytest.raises(TypeError, match=message):
        probkern.convert(theirs)


@pytest.mark.parametrize("cls", [cluster.KMeans, mixture.GaussianMixture, linear_model.LinearRegression, hmm.GMMHMM])
def test_an_unfitted_model_is_refused(cls):
    with pytest.raises(ValueError, match="not fitted"):
        probkern.convert(cls())


def test_a_rank_that_scipy_misjudges_is_refused():
    cov = [[1, 1e-7], [1e-7, 1e-12]]
    with pytest.raises(ValueError, match="rank 1, but its correlations have rank 2"):
        probkern.convert(scipy.stats.multivariate_t([0, 0], cov, allow_singular=True))


def test_files_load_on_first_use_and_without_the_other_libraries():
    code = """
        import sys, probkern
        print("probkern._files" in sys.modules, callable(probkern.convert), callable(probkern.load))
        print([name for name in ("sklearn", "hmmlearn", "scipy.stats", "pandas") if name in sys.modules])
    """
    assert run_python(code) == "False True True\n[]"
