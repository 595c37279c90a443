import hmmlearn.hmm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from drawings import legend_of, with_gid
from matplotlib import dates, pyplot
from numpy.testing import assert_allclose, assert_array_equal

from probkern import hmm, plot
from probkern.mcmc import Trace

pytestmark = pytest.mark.usefixtures("figures")

PATH = np.repeat([0, 1, 0, 1], [5, 3, 4, 8])
SERIES = 10.0 * PATH
HOURS = pd.date_range("2024-03-30 20:00", periods=20, freq="h", tz="Europe/Paris", name="when")


def two_states(library=hmm, **arguments):
    model = library.GaussianHMM(2, **arguments)
    model.startprob_, model.transmat_ = np.array([0.5, 0.5]), np.array([[0.9, 0.1], [0.2, 0.8]])
    model.means_, model.covars_ = np.array([[0.0], [10.0]]), np.array([[4.0], [4.0]])
    return model


def thickness(ax, state, x):
    """Of a state's band, as a share of the axes' height."""
    heights, path = np.arange(0.0005, 1, 0.001), with_gid(ax, f"state {state}")[0].get_paths()[0]
    return np.array([path.contains_points(np.column_stack([np.full(1000, at), heights])).mean() for at in x])


def test_the_background_follows_the_path_and_the_line_breaks_between_sequences():
    ax = plot.states(two_states(), SERIES, [8, 0, 12], names=["low", "high"])
    assert_array_equal([thickness(ax, 1, np.arange(20) + shift) for shift in (-0.45, 0.45)], [PATH] * 2)
    assert_array_equal(ax.lines[0].get_ydata(), np.insert(SERIES, 8, np.nan))
    assert legend_of(ax) == ["low", "high", "new sequence"] and ax.collections[-1].get_segments()[0][0, 0] == 7.5


def test_the_strip_has_hmmlearns_probabilities(rng):
    X = rng.normal(5, 1, (20, 1))
    ax = plot.states(two_states(), X, probabilities=True)
    assert_allclose(5 * thickness(ax, 1, range(20)), two_states(hmmlearn.hmm).predict_proba(X)[:, 1], atol=0.006)
    assert (ax.transLimits.transform(ax.lines[0].get_xydata())[:, 1] > 0.2).all()


@pytest.mark.parametrize(
    ("X", "time", "expected"),
    [
        (pd.Series(SERIES, HOURS), None, dates.date2num(HOURS.to_pydatetime())),
        (SERIES, list(HOURS.to_pydatetime()), dates.date2num(HOURS.to_pydatetime())),
        (SERIES, pl.Series(HOURS), dates.date2num(HOURS.to_pydatetime())),
        (pd.DataFrame(SERIES, pd.period_range("1970-01-01", periods=20)), None, np.arange(20)),
        (SERIES, np.arange(20).astype("timedelta64[m]"), 60 * np.arange(20)),
        (SERIES, np.arange(20) ** 2, np.arange(20) ** 2),
        (pd.Series(SERIES, np.arange(20) % 7), None, np.arange(20)),
    ],
)
def test_steps_lie_at_their_times(X, time, expected):
    ax = plot.states(two_states(), X, time=time)
    assert_allclose(ax.lines[0].get_xdata(), expected, rtol=1e-12)
    assert_array_equal(thickness(ax, 1, expected), PATH)


def test_a_long_series_keeps_its_spikes_and_the_states_shares():
    X = np.tile([0.0, 0, 0, 10], 300_000)
    X[777_775], X[1000:3000] = 30, np.nan
    ax = plot.states(two_states(nan_policy="marginalize"), X)
    x, y = ax.lines[0].get_data()
    assert len(x) < 3100 and x[np.nanargmax(y)] == 777_775 and np.isnan(y[(x > 1000) & (x < 3000)]).any()
    assert_allclose(5 * thickness(ax, 1, [500_400]), 0.25, atol=0.01)


def test_a_sequence_without_states_is_left_blank():
    X = np.where(np.arange(20) == 2, np.nan, SERIES)
    ax = plot.states(two_states(nan_policy="propagate"), X, [8, 12])
    assert_array_equal(thickness(ax, 0, range(20)) + thickness(ax, 1, range(20)), np.arange(20) >= 8)


def test_traces_show_each_chain_its_histogram_and_the_divergences(rng):
    draws, diverging = rng.normal(size=(2, 50, 3)), np.zeros((2, 50), bool)
    diverging[0, 7] = diverging[1, [7, 30]] = True
    figure = plot.traces(Trace(draws, ["sigma", "b[0]", "b[1]"], {"diverging": diverging}), "b")
    first, _, series, side = figure.axes
    assert series.get_ylabel() == "b[1]" and legend_of(first) == ["chain 0", "chain 1", "3 diverged"]
    assert_array_equal([line.get_ydata() for line in series.lines], draws[..., 2])
    shares, edges, _ = side.patches[1].get_data()
    assert_allclose([shares.sum(), *shares], [1, *np.histogram(draws[1, :, 2], edges)[0] / 50])
    assert [segment[0, 0] for segment in with_gid(series, "divergences")[0].get_segments()] == [7, 30]


def test_a_long_trace_keeps_its_extremes_in_the_given_axes(rng):
    draws, (figure, axes) = rng.normal(size=(1, 1_000_000, 1)), pyplot.subplots(1, 2)
    assert plot.traces(Trace(draws, ["x"], {}), axes=axes) is figure
    y = axes[0].lines[0].get_ydata()
    assert len(y) < 3100 and (y.min(), y.max()) == (draws.min(), draws.max())


def test_a_wide_trace_says_that_it_is_cut():
    figure = plot.traces(Trace(np.full((1, 3, 12), np.nan), list("abcdefghijkl"), {}))
    assert len(figure.axes) == 20 and figure.axes[0].get_legend().get_title().get_text().startswith(
        "The first 10 of 12"
    )


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: plot.states(two_states(hmmlearn.hmm), SERIES), TypeError, "probkern's hidden"),
        (lambda: plot.states(hmm.GaussianHMM(), SERIES), ValueError, "not fitted"),
        (lambda: plot.states(two_states(), []), ValueError, "no steps"),
        (lambda: plot.states(two_states(), SERIES, names=["a"]), ValueError, "each of the 2 states"),
        (lambda: plot.states(two_states(), SERIES, column=1), ValueError, "no column 1"),
        (lambda: plot.states(two_states(), SERIES, time=[1]), ValueError, "each of the 20 steps"),
        (lambda: plot.states(two_states(), SERIES, time=PATH), ValueError, "never go back"),
        (lambda: plot.states(two_states(), SERIES, time=["a"] * 20), ValueError, "numbers or dates"),
        (lambda: plot.traces(np.ones((1, 5, 1))), TypeError, "mcmc.Trace"),
        (lambda: plot.traces(Trace(np.ones((1, 0, 1)), ["a"], {})), ValueError, "no draws"),
        (lambda: plot.traces(Trace(np.ones((1, 5, 1)), ["a"], {}), "b"), KeyError, "no variable 'b'"),
        (lambda: plot.traces(Trace(np.ones((1, 5, 1)), ["a"], {}), axes=[None]), ValueError, r"shape \(1, 2\)"),
    ],
)
def test_errors_say_what_is_wrong(draw, error, message):
    with pytest.raises(error, match=message):
        draw()
