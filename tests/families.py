"""Everyday parameters for each univariate family that SciPy has too."""

import pytest
from hypothesis import strategies as st

SHAPES = {
    "norm": (),
    "lognorm": (0.6,),
    "laplace": (),
    "cauchy": (),
    "t": (6.5,),
    "uniform": (),
    "expon": (),
    "gamma": (2.5,),
    "chi2": (5.0,),
    "invgamma": (6.5,),
    "beta": (2.5, 4.0),
    "poisson": (4.5,),
    "binom": (12, 0.3),
    "bernoulli": (0.3,),
}
DISCRETE = ("poisson", "binom", "bernoulli")
CONTINUOUS = tuple(name for name in SHAPES if name not in DISCRETE)
each_family = pytest.mark.parametrize("name", SHAPES)


def methods_of(name):
    density = "pmf" if name in DISCRETE else "pdf"
    return density, "log" + density, "cdf", "logcdf", "sf", "logsf", "ppf", "isf"


def parameters(name):
    """A strategy for (*shapes, loc[, scale])."""
    chance, shape = st.floats(0.01, 0.99), st.floats(0.1, 3 if name == "lognorm" else 60)
    if name in DISCRETE:
        shapes = {"poisson": [shape], "binom": [st.integers(1, 80), chance], "bernoulli": [chance]}[name]
        return st.tuples(*shapes, st.integers(-5, 5))
    return st.tuples(*[shape] * len(SHAPES[name]), st.floats(-5, 5), st.floats(0.1, 10))
