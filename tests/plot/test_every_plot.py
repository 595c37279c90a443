import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import run_python

from probkern import bayesnet, hmm, mcmc, plot, stats
from probkern.mixture import CategoricalMixture, GaussianMixture

pytestmark = pytest.mark.usefixtures("figures")

A, B = r"_$\no$", r"_$b^$"  # neither would parse as a formula
FRAME = pd.DataFrame({A: [0.0, 1, 3, 7], B: [1.0, 5, 2, 3]})
LABELS = pd.DataFrame({A: [B, "x"]})
PLOTS = {
    "density": lambda: plot.density(stats.norm(), FRAME[A], label=B),
    "categories": lambda: plot.density(CategoricalMixture().fit(LABELS), LABELS),
    "ellipses": lambda: plot.ellipses(GaussianMixture().fit(FRAME), FRAME),
    "bic": lambda: plot.bic({A: {1: 2.0}, B: {1: 3.0}}),
    "states": lambda: plot.states(hmm.GaussianHMM(1).fit(FRAME), FRAME, names=[B]),
    "traces": lambda: plot.traces(mcmc.Trace(np.zeros((1, 4, 1)), [A], {}, states={A: [B]})),
    "network": lambda: plot.network(bayesnet.BayesianNetwork().add(A, [B], cpt=[1])),
}


@pytest.mark.parametrize("name", PLOTS)
def test_names_are_drawn_as_they_are(name):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        PLOTS[name]().figure.savefig(file := io.StringIO(), format="svg")
    assert f">{A}</text>" in file.getvalue() and f">{B}</text>" in file.getvalue()


def test_without_matplotlib_the_error_names_the_extra():
    message = run_python("import sys; sys.modules['matplotlib'] = None; import probkern.plot")
    assert "ModuleNotFoundError: probkern.plot needs matplotlib" in message and "probkern[plot]" in message
