import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import probkern
from probkern._core._dispatch import current_isa, select_isa, usable_isas

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(params=usable_isas())
def isa(request):
    before = current_isa()
    select_isa(request.param)
    yield request.param
    select_isa(before)


@pytest.fixture(params=[np.float64, np.float32], ids=["f64", "f32"])
def dtype(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture
def on_thread_counts():
    """Calls a function on 1, 2 and 7 threads, and returns the three results."""
    before = probkern.get_num_threads()

    def call(function):
        results = []
        for n in (1, 2, 7):
            probkern.set_num_threads(n)
            results.append(function())
        return results

    yield call
    probkern.set_num_threads(before)


@pytest.fixture
def table():
    """Reads a public reference table, or skips the test where they are not at hand."""
    folder = os.environ.get("PROBKERN_TEST_DATA")
    if not folder:
        pytest.skip("PROBKERN_TEST_DATA is not set")
    return lambda name: np.loadtxt(Path(folder, "tables", name), delimiter=",", skiprows=1, ndmin=2)


@pytest.fixture
def figures():
    """Draws without a display, and closes the figures afterwards."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")
