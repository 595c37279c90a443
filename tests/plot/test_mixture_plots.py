import numpy as np
import pandas as pd
import pytest
import scipy.stats
from drawings import legend_of, with_gid
from helpers import blobs, random_covariance
from matplotlib.path import Path
from numpy.testing import assert_allclose, assert_array_equal

from probkern import plot, stats
from probkern.mixture import GaussianMixture, PoissonMixture, StudentMixture

pytestmark = pytest.mark.usefixtures("figures")


@pytest.mark.parametrize("df", [np.inf, 3])
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_each_ellipse_holds_its_share_of_scipys_draws(kind, df, rng):
    full, means = random_covariance(rng, 3), [[0, 0, 0], [1, 2, 3]]
    given, matrix = {
        "full": ([np.eye(3), full], full),
        "tied": (full, full),
        "diag": ([[1, 1, 1], [1, 4, 9]], np.diag([1, 4, 9])),
        "spherical": ([1, 5], 5 * np.eye(3)),
    }[kind]
    if df == np.inf:
        model = GaussianMixture.from_parameters([0.5, 0.5], means, given, kind)
    else:
        model = StudentMixture.from_parameters([0.5, 0.5], means, given, [30, df], kind)
    draws = scipy.stats.multivariate_t(means[1], matrix, df).rvs(20_000, rng)[:, [2, 0]]
    outlines = with_gid(plot.ellipses(model, columns=(2, 0), coverage=(0.9, 0.3)), "component 1")
    assert_allclose(
        [Path(line.get_xydata()).contains_points(draws).mean() for line in outlines], [0.3, 0.9], atol=0.012
    )


def test_an_ellipse_is_exact_in_any_units():
    units, correlation = np.array([1e-9, 1e9]), np.array([[1, -0.8], [-0.8, 1]])
    ax = plot.ellipses(stats.multivariate_normal([0, 0], correlation * np.outer(units, units)), coverage=0.95)
    z = ax.lines[0].get_xydata() / units
    assert_allclose((z @ np.linalg.inv(correlation) * z).sum(axis=1), scipy.stats.chi2.ppf(0.95, 2))


def test_rows_take_the_colour_of_their_component_despite_gaps(rng):
    frame = pd.DataFrame(rng.normal(size=(200, 3)) + 20 * (np.arange(200) % 2)[:, None], columns=list("abc"))
    model = GaussianMixture(2, rng=0).fit(frame)
    frame.loc[:19, "b"] = frame.loc[190:, "a"] = np.nan
    ax = plot.ellipses(model, frame, columns=("c", "a"))
    points, tints = ax.collections[0].get_offsets(), ax.collections[0].get_facecolors()
    assert (ax.get_xlabel(), ax.get_ylabel(), legend_of(ax)[-1]) == ("c", "a", "200 rows\n5% missing")
    assert set(map(tuple, points.tolist())) == set(zip(frame.c[:190], frame.a[:190], strict=True))
    assert_array_equal((tints == tints[0]).all(axis=1), (points[:, 0] > 10) == (points[0, 0] > 10))


def test_many_rows_are_sampled_from_all_over_and_an_outlier_does_not_set_the_view():
    X = np.linspace(0, 1, 2_000_000).reshape(-1, 2)
    X[::100] = 1e6
    ax = plot.ellipses(stats.multivariate_normal([0, 0], 0.01), X)
    assert len(points := ax.collections[0].get_offsets()) == 5000 and abs(np.median(points.data) - 0.5) < 0.03
    assert ax.get_xlim()[1] < 3 and "out of view" in legend_of(ax)[-1]


def test_the_bic_curve_has_each_count_and_rings_the_choice(rng):
    X = blobs(rng, 300, 2, 2, spread=10)[0]
    curve, ring = plot.bic(GaussianMixture(range(1, 4), rng=0).fit(X)).lines
    one = -2 * scipy.stats.multivariate_normal(X.mean(0), np.cov(X.T, ddof=0)).logpdf(X).sum() + 5 * np.log(300)
    assert list(curve.get_xdata()) == [1, 2, 3] and curve.get_ydata()[0] == pytest.approx(one)
    assert_array_equal(ring.get_xydata(), curve.get_xydata()[1:2])
    ax = plot.bic({"full": {2: 5.0, 1: 7.0}, "diag": {1: np.nan, 2: 6.0, 3: 4.0}})
    assert legend_of(ax) == ["full", "diag", "chosen: 3, diag"] and list(ax.lines[0].get_ydata()) == [7, 5]


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: plot.ellipses(PoissonMixture()), TypeError, "normal or t"),
        (lambda: plot.ellipses(stats.norm()), TypeError, "normal or t"),
        (lambda: plot.ellipses(stats.multivariate_normal(0)), ValueError, "plot.density"),
        (lambda: plot.ellipses(stats.multivariate_normal([0, 0]), columns=(1, -1)), ValueError, "two different"),
        (lambda: plot.ellipses(stats.multivariate_normal([0, 0]), columns=np.int64(1)), ValueError, "two different"),
        (lambda: plot.ellipses(stats.multivariate_normal([0, 0]), coverage=95), ValueError, "between 0 and 1"),
        (lambda: plot.ellipses(stats.multivariate_normal([0, 0]), [1, 2]), ValueError, "a vector"),
        (lambda: plot.bic(GaussianMixture().fit([[0], [1]])), ValueError, "n_components=range"),
        (lambda: plot.bic([1, 2]), TypeError, "dict from counts"),
        (lambda: plot.bic({}), ValueError, "no finite BIC"),
    ],
)
def test_errors_say_what_is_wrong(draw, error, message):
    with pytest.raises(error, match=message):
        draw()
