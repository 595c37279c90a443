import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats
from drawings import legend_of, with_gid
from numpy.testing import assert_allclose

from probkern import plot, stats
from probkern.mixture import (
    BernoulliMixture,
    CategoricalMixture,
    GaussianMixture,
    Mixture,
    PoissonMixture,
    StudentMixture,
)

pytestmark = pytest.mark.usefixtures("figures")

WEIGHTS, MEANS = [0.3, 0.7], [[0, 5], [2, -1]]


def curve(ax, which=0):
    return with_gid(ax, "model")[which].get_data()


def bars(ax):
    return ax.patches[0].get_data()[:2]


@pytest.mark.parametrize("library", [stats, scipy.stats], ids=["ours", "scipy"])
def test_the_curve_is_the_density_and_the_bars_count_all_finite_values(library, rng):
    x = rng.standard_cauchy(2000)
    ax = plot.density(library.cauchy(), np.append(x, [np.nan] * 499 + [np.inf]))
    (grid, heights), (found, edges) = curve(ax), bars(ax)
    assert_allclose(heights, scipy.stats.cauchy.pdf(grid))
    assert_allclose(found, np.histogram(x, edges)[0] / 2000 / np.diff(edges))
    hidden = np.count_nonzero((x < edges[0]) | (x > edges[-1]))
    assert edges[-1] < 30 and legend_of(ax)[0] == f"data\n20% missing\n{round(hidden / 25, 1):g}% out of view"


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            GaussianMixture.from_parameters(WEIGHTS, MEANS, [[1, 4], [1, 9]], "diag"),
            scipy.stats.norm([5, -1], [2, 3]).pdf,
        ),
        (
            StudentMixture.from_parameters(WEIGHTS, MEANS, np.diag([1, 4]), [3, 9], "tied"),
            scipy.stats.t([3, 9], [5, -1], 2).pdf,
        ),
        (PoissonMixture.from_parameters(WEIGHTS, [[1, 2], [3, 15]]), scipy.stats.poisson([2, 15]).pmf),
        (BernoulliMixture.from_parameters(WEIGHTS, [[0.5, 0.1], [0.5, 0.8]]), scipy.stats.bernoulli([0.1, 0.8]).pmf),
    ],
)
def test_a_fitted_mixture_shows_the_marginal_of_a_column(model, expected):
    x, y = curve(plot.density(model, column=1))
    assert_allclose(y, expected(x[:, None]) @ WEIGHTS)


def test_a_narrow_component_is_resolved_and_a_pole_is_cut_off():
    x, y = curve(plot.density(Mixture([stats.norm(1, 1e-6), stats.norm(5, 2)])))
    assert_allclose(y.max(), scipy.stats.norm.pdf(0, 0, 1e-6) / 2, rtol=1e-3)
    assert x[-1] > 10 and plot.density(stats.gamma(0.3)).get_ylim()[1] < 30


def test_wide_counts_are_binned_alike_for_model_and_data(rng):
    ax = plot.density(stats.poisson(1e6), counts := rng.poisson(1e6, 1000))
    heights, edges = bars(ax)
    width = edges[1] - edges[0]
    assert (edges % 1 == 0.5).all() and ax.get_ylabel() == f"mean probability, in bins of {width:.0f}"
    assert_allclose(curve(ax)[1], np.diff(scipy.stats.poisson.cdf(edges, 1e6)) / width, rtol=1e-6)
    assert_allclose(heights, np.histogram(counts, edges)[0] / 1000 / width)


def test_rounded_data_make_no_comb():
    heights, _ = bars(plot.density(stats.uniform(0, 9.9), np.arange(1000) % 100 / 10))
    assert_allclose(heights[:-1], 0.1)


def test_a_point_mass_is_kept_apart_from_the_density(rng):
    ax = plot.density(Mixture([stats.bernoulli(0), stats.expon()], [0.7, 0.3]), np.append([0] * 600, rng.random(400)))
    (x, y), (heights, edges), side = curve(ax), bars(ax), ax.figure.axes[1]
    assert_allclose(y, 0.3 * scipy.stats.expon.pdf(x))
    assert_allclose(heights @ np.diff(edges), 0.4)
    assert_allclose(side.lines[0].get_xydata(), [[0, 0.7]])
    assert_allclose(side.collections[0].get_segments(), [[[0, 0], [0, 0.6]]])


def test_counts_stay_counts_beside_a_continuous_component_without_weight():
    x, masses = curve(plot.density(Mixture([stats.poisson(3), stats.norm()], [1, 0]), [1, 2, 3]))
    assert_allclose(masses, scipy.stats.poisson(3).pmf(x))


def test_categories_are_counted_by_label():
    frame = pd.DataFrame({"size": ["S", "L", "S", None, "S"], "kind": list("ababa")})
    ax = plot.density(CategoricalMixture(nan_policy="marginalize").fit(frame), frame, column="size")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["L", "S"]
    assert_allclose([bars(ax)[0], curve(ax)[1]], [[0.25, 0.75]] * 2)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_a_frame_is_read_by_name(table):
    model = GaussianMixture().fit(pd.DataFrame({"a": [0, 1, 5], "b": [1, 2, 4]}))
    frame = table({"id": list("wxyz"), "b": [0.5, None, 1.5, 1.6], "a": [9, 9, 9, 9]})
    ax = plot.density(model, frame, column="b", limits=(0, 2), bins=2)
    assert ax.get_xlabel() == "b"
    assert_allclose(bars(ax)[0], [1 / 3, 2 / 3])


def test_a_second_model_spans_the_first_and_joins_its_legend():
    ax = plot.density(stats.t(3), label="t", log=True)
    limits = ax.get_xlim()
    assert plot.density(stats.norm(), label="normal", log=True, ax=ax) is ax
    assert legend_of(ax) == ["t", "normal"] and ax.get_yscale() == "log"
    assert_allclose([ax.get_xlim(), curve(ax, 1)[0][[0, -1]]], [limits] * 2)


def test_millions_of_values_are_not_copied(rng):
    x, ax = rng.standard_normal(4_000_000, np.float32), plot.density(stats.norm())
    tracemalloc.start()
    plot.density(stats.norm(), x, ax=ax)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    heights, edges = bars(ax)
    assert peak < x.nbytes / 2
    assert_allclose(heights, np.diff(scipy.stats.norm.cdf(edges)) / np.diff(edges), atol=0.005)


@pytest.mark.parametrize(
    ("model", "arguments", "error", "message"),
    [
        (stats.norm, {}, TypeError, "model"),
        (stats.norm([0, 1]), {}, ValueError, "batch"),
        (GaussianMixture(), {}, ValueError, "not fitted"),
        (stats.dirichlet([1, 2]), {"column": 0}, TypeError, "normal or t"),
        (stats.multivariate_normal([0, 0]), {}, ValueError, "Choose one with column="),
        (stats.multivariate_normal([0, 0]), {"column": "a"}, ValueError, "no column 'a'"),
        (stats.norm(), {"data": np.ones((5, 2))}, ValueError, "2 columns, but the model has 1"),
        (stats.norm(), {"data": [np.nan]}, ValueError, "no finite value"),
        (stats.norm(), {"data": ["a"]}, ValueError, "real numbers"),
        (stats.norm(), {"data": np.ma.masked_less([1, 2], 2)}, ValueError, "masked"),
        (stats.norm(), {"limits": (1, 1)}, ValueError, "low < high"),
        (stats.norm(), {"bins": 0}, ValueError, "bins must be"),
        (stats.norm(), {"ax": [None]}, TypeError, "one matplotlib Axes"),
    ],
)
def test_errors_say_what_is_wrong(model, arguments, error, message):
    with pytest.raises(error, match=message):
        plot.density(model, **arguments)
